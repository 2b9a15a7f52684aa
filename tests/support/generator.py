"""Random calls: first their meaning, and then one of the many ways to spell it."""

import math

import mlx.core as mx
import numpy as np
import reference
from cases import Case, Items, Side, Table
from reference import Region
from support import INTEGER_TYPES, NUMPY_TYPES, dtypes

FAR = [-(2**63), -(2**40), -(2**31) - 1, 2**31, 2**32 + 1, 2**63 - 1]
FOLDS = ["wrap", "edge", "reflect", "symmetric"]


class Generator:
    def __init__(self, random, types=None, views=0.3, faults=0.15):
        self.random = random
        self.types = types or dtypes()
        self.views = views
        self.stray = 0.25 if random.random() < faults else 0
        self.budget = random.choice([30, 30, 300, 300, 6000])
        self.bounds = random.choice(["raise", "clip"])
        self.has_edges = random.random() < 0.45
        self.order = random.choice([None, None, "rising", "falling", "few"])

    def chance(self, probability):
        return self.random.random() < probability

    def sizes(self, rank):
        sizes = [
            self.random.choice([1, 1, 2, 3, 3, 4, 5, 8, 17, 33, 70, 150])
            for _ in range(rank)
        ]
        while math.prod(sizes) > self.budget:
            sizes[self.random.randrange(rank)] = self.random.randint(1, 3)
        if rank and self.chance(0.03):
            sizes[self.random.randrange(rank)] = 0
        return sizes

    def steps(self, rank):
        plain = self.chance(0.5)
        return [
            1 if plain else self.random.choice([1, 1, 1, -1, -1, 2, -2, 3])
            for _ in range(rank)
        ]

    def modes(self, rank, folds=FOLDS):
        if not self.has_edges:
            return [self.bounds] * rank
        choices = ["raise", "clip", *folds, *folds]
        if self.chance(0.4):
            return [self.random.choice(choices)] * rank
        return [self.random.choice(choices) for _ in range(rank)]

    def spell_modes(self, modes):
        if len(set(modes)) == 1 and self.chance(0.8):
            return modes[0]
        return {
            axis - len(modes) * self.chance(0.3): mode
            for axis, mode in enumerate(modes)
            if mode != "raise"
        }

    def shorten(self, extents, modes):
        """So that regions make several laps."""
        for axis, mode in enumerate(modes):
            if mode in FOLDS and self.chance(0.4):
                extents[axis] = -(-extents[axis] // self.random.choice([2, 3, 7, 50]))

    def vary_steps(self, steps, modes, count, batch, may_vary=True):
        """The steps of each region, and their entries."""
        rows, entries = [list(steps) for _ in range(count)], list(steps)
        for axis, step in enumerate(steps if self.has_edges and may_vary else []):
            choices = [1, -1, step, -step]
            if modes[axis] != "raise" and self.chance(0.2):
                choices = [5, -7, 12, self.random.choice(FAR)]
            column = [self.random.choice(choices) for _ in range(count)]
            if self.chance(0.25):
                entries[axis] = self.table(column if batch else column[0])
            elif self.chance(0.3):
                entries[axis] = self.random.choice(choices)
                column = [entries[axis]] * count
            else:
                continue
            for row, value in zip(rows, column, strict=True):
                row[axis] = value
        return rows, entries

    def items(self, count, extents, modes, dtype, free=()):
        """A list whose items have at least these extents, but on axes that take any."""
        shapes = [list(extents) for _ in range(count)]
        for axis, mode in enumerate(modes):
            if self.chance(0.6):
                least = (
                    0
                    if axis in free or mode == "clip"
                    else 1
                    if mode in FOLDS
                    else extents[axis] - self.chance(self.stray)
                )
                for shape in shapes:
                    shape[axis] = self.random.randint(
                        max(least, 0),
                        extents[axis]
                        + 2 * (axis not in free)
                        + (least > extents[axis]),
                    )
        sizes = [math.prod(shape) for shape in shapes]
        offsets = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])
        rank = len(extents)
        return Items(
            self.side([sum(sizes)], dtype, plain=True).storage,
            [part.reshape(shape) for part, shape in zip(offsets, shapes, strict=True)],
            [
                self.random.sample(range(rank), rank) if self.chance(0.4) else None
                for _ in shapes
            ],
        )

    def extents(self, sizes, steps):
        extents = [
            max(n - 1, 0) * abs(s) + (n > 0) for n, s in zip(sizes, steps, strict=True)
        ]
        for axis in self.random.sample(range(len(sizes)), len(sizes)):
            if math.prod(extents) < 8 * self.budget:
                extents[axis] += self.random.choice([0, 0, 1, 3, 9])
        return extents

    def side(self, shape, dtype, may_alias=False, plain=False):
        view, stored = None, shape
        offsets = np.arange(math.prod(shape)).reshape(shape)
        if not plain and shape and 0 not in shape and self.chance(self.views):
            view, offsets = self.view(shape, may_alias)
            stored = self.random.choice([[1], [2], [3, 1]])
            stored = [*stored, -(-(int(offsets.max()) + 1) // stored[0])]
        values = np.random.default_rng(self.random.getrandbits(32)).integers(
            0, 4, stored
        )
        values = values + (
            np.arange(values.size).reshape(stored) % 7 * 4 if dtype != mx.bool_ else -1
        )
        layout = self.random.choice(["plain", "plain", "permuted", "sliced"])
        if not stored or 2 ** len(stored) * values.size > 200_000:
            layout = "plain"
        order = self.random.sample(range(len(stored)), len(stored))
        storage = np.asarray(values).astype(np.float32).astype(NUMPY_TYPES[dtype])
        return Side(storage, offsets, view, layout, order)

    def view(self, shape, may_alias):
        digits = []
        for extent in shape:
            digits.append([extent])
            while self.chance(0.5) and len(digits[-1]) < 3 and len(shape) < 6:
                inner = self.random.choice(
                    [d for d in range(1, 33) if digits[-1][-1] % d == 0][-3:]
                )
                digits[-1][-1:] = [digits[-1][-1] // inner, inner]
        physical = [d[level] for level in range(3) for d in digits if level < len(d)]
        strides, span = [0] * len(physical), 1
        order = list(range(len(physical)))[::-1]
        if self.chance(0.5):
            self.random.shuffle(order)
        for axis in order:
            strides[axis] = -span if self.chance(0.15) else span
            span = span * physical[axis] + (self.chance(0.2) and span < 1000)
        if may_alias and self.chance(0.2):
            strides[self.random.randrange(len(strides))] = self.random.choice([0, 1])
        offset = self.random.randint(0, 3) - sum(
            min(s, 0) * (n - 1) for s, n in zip(strides, physical, strict=True)
        )
        tiling = [len(d) for d in digits]
        offsets = reference.untiled(
            reference.strided_offsets(physical, strides, offset), tiling
        )
        return {
            "shape": physical,
            "strides": strides,
            "offset": offset,
            "tiling": tiling,
        }, offsets

    def origin(self, extent, size, step, mode):
        if self.chance(0.1 if mode in FOLDS else self.stray / 2):
            return self.random.choice(
                [-1, -2, extent, extent - 1, extent + 1, self.random.choice(FAR)]
            )
        reach = max(size - 1, 0) * abs(step)
        reach = reach if reach < 2**30 else 0
        if mode != "raise" and (
            reach >= extent or self.chance(0.5 if mode in FOLDS else 0.15)
        ):
            lowest = self.random.randint(-reach - 1, extent)
        else:
            lowest = self.random.randint(0, max(extent - 1 - reach, 0))
        return lowest + (reach if step < 0 else 0)

    def arranged(self, origins):
        if self.order == "few":
            few = origins[: self.random.randint(1, 3)]
            return [self.random.choice(few) for _ in origins]
        return (
            sorted(origins, reverse=self.order == "falling") if self.order else origins
        )

    def table(self, values):
        flat = np.array(values, object).reshape(-1).tolist() or [0]
        fitting = [
            t
            for t in INTEGER_TYPES
            if mx.iinfo(t).min <= min(flat) and max(flat) <= mx.iinfo(t).max
        ]
        forms = ["lazy", "lazy", "ready", "strided"] + ["numpy"] * (np.ndim(values) > 0)
        return Table(values, self.random.choice(fitting), self.random.choice(forms))

    def origins(self, extents, sizes, steps, modes, per_region):
        """For each axis: its origin in each region, and its entry."""
        columns, entries = [], []
        count = len(sizes)
        for axis, (extent, mode) in enumerate(zip(extents, modes, strict=True)):
            if axis in per_region:
                column = [
                    self.origin(extent, sizes[r][axis], steps[r][axis], mode)
                    for r in range(count)
                ]
                column = (
                    self.arranged(column)
                    if len({row[axis] for row in steps}) == 1
                    else column
                )
                entries.append(self.table(column))
            else:
                largest = max((row[axis] for row in sizes), default=0)
                origin = self.origin(
                    extent, largest, steps[0][axis] if steps else 1, mode
                )
                column = [origin] * count
                entries.append(self.table(origin) if self.chance(0.2) else origin)
            columns.append(column)
        return [[column[r] for column in columns] for r in range(count)], entries

    def spell(self, entries, defaults):
        """As a tuple, or as a dict that leaves out some defaults."""
        if self.chance(0.4):
            return tuple(entries)
        return {
            axis - len(entries) * self.chance(0.3): entry
            for axis, (entry, default) in enumerate(zip(entries, defaults, strict=True))
            if entry != default or self.chance(0.2)
        }

    def spell_origin(self, rows, entries, extents, steps, per_region):
        if (
            entries
            and rows
            and all(isinstance(e, Table) for e in entries)
            and self.chance(0.5)
        ):
            return self.table(rows if per_region else rows[0])
        ends = [
            None if isinstance(s, Table) or n is None else 0 if s > 0 else max(n - 1, 0)
            for n, s in zip(extents, steps, strict=True)
        ]
        return self.spell(entries, ends)

    def some_axes(self, rank, batch, at_least=0):
        if not batch:
            return set()
        return set(
            self.random.sample(range(rank), min(rank, self.random.randint(at_least, 3)))
        )

    def stepped(self, entries, batch):
        """The axes that need an origin for each region, to suit its step."""
        return {
            axis
            for axis, entry in enumerate(entries)
            if batch and isinstance(entry, Table)
        }

    def count(self, batch):
        most = self.random.choice([9] * 6 + [40, 40, 700]) if self.budget == 30 else 9
        return self.random.randint(0, most) if batch else 1

    def rank(self, least=0):
        return max(least, self.random.choice([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 7]))

    def read(self, batch):
        rank, count = self.rank(batch), self.count(batch)
        shape, steps = self.sizes(rank), self.steps(rank)
        extents = self.extents(shape, steps)
        if rank and self.chance(self.stray):
            extents[self.random.randrange(rank)] //= 2
        modes = self.modes(rank)
        self.shorten(extents, modes)
        source = self.random.choice(self.types)
        dtype = self.random.choice(self.types) if self.chance(0.4) else source
        is_list = batch and 0 < count <= 40 and self.chance(0.25)
        step_rows, step_entries = self.vary_steps(steps, modes, count, batch)
        varying = self.some_axes(rank, batch, 1) | self.stepped(step_entries, batch)
        rows, entries = self.origins(
            extents, [shape] * count, step_rows, modes, varying
        )
        known = [None] * rank if is_list else extents
        arguments = {
            "origin": self.spell_origin(rows, entries, known, step_entries, varying),
            "shape": tuple(shape),
            "step": self.spell(step_entries, [1] * rank),
            "dtype": dtype,
            "bounds": self.spell_modes(modes),
            "_shape": shape,
        }
        if self.chance(0.4):
            arguments["fill"] = self.random.choice([1, self.table(1)])
            arguments["_fill"] = 1
        items = self.random.choice([count, count, count, 1])
        regions = [
            (
                r % items if is_list else None,
                Region(rows[r], shape, step_rows[r], modes),
                None,
            )
            for r in range(count)
        ]
        src = (
            self.items(items, extents, modes, source)
            if is_list
            else self.side(extents, source, may_alias=True)
        )
        return Case(
            "read_slices" if batch else "read_slice",
            None,
            src,
            regions,
            arguments,
            dtype,
        )

    def shapes(self, kind, batch):
        """The source and destination shapes of a region."""
        target = self.sizes(self.rank(batch))
        if kind == "broadcast":
            source = [1 if self.chance(0.4) else n for n in target]
            return source[self.random.randint(0, max(len(source) - 1, 0)) :], target
        if kind == "reshape" and 0 not in target:
            source, left = [], math.prod(target)
            while left > 1:
                source.append(
                    self.random.choice([d for d in range(2, left + 1) if left % d == 0])
                )
                left //= source[-1]
            return source or [1], target
        return list(target), target

    def copy(self, batch):
        kinds = ["same"] * 3 + ["ragged"] * 2 + ["reshape"] * 2 + ["broadcast", "fill"]
        kind, count = self.random.choice(kinds), self.count(batch)
        src_shape, dst_shape = (
            ([], self.sizes(self.rank(batch)))
            if kind == "fill"
            else self.shapes(kind, batch)
        )
        src_steps, dst_steps = self.steps(len(src_shape)), self.steps(len(dst_shape))
        src_extents = self.extents(src_shape, src_steps)
        dst_extents = self.extents(dst_shape, dst_steps)
        shared = kind in ("same", "ragged") and self.chance(0.25)
        if shared:
            src_steps = (
                dst_steps
                if self.chance(0.6)
                else [self.random.choice([1, -1]) for _ in dst_steps]
            )
            src_extents = dst_extents
        stack = batch and kind != "fill" and not shared and self.chance(0.6)
        items = self.random.choice([count, count, 1])
        is_list = stack and 0 < count <= 40 and self.chance(0.45)
        accumulate = self.chance(0.3)
        src_modes = self.modes(len(src_shape))
        dst_modes = self.modes(len(dst_shape), FOLDS if accumulate else ["wrap"])
        if not shared:
            self.shorten(src_extents, src_modes)
        if kind != "reshape" or accumulate:
            self.shorten(dst_extents, dst_modes)
        if kind == "reshape":
            for shape, modes in ((src_shape, src_modes), (dst_shape, dst_modes)):
                modes[:] = [
                    "raise" if m == "clip" and n > 1 else m
                    for n, m in zip(shape, modes, strict=True)
                ]
        elif self.bounds == "clip" and dst_shape and self.chance(0.4):
            # Regions several times as long as an array.
            extents = self.random.choice([dst_extents, src_extents or dst_extents])
            axis = self.random.randrange(len(extents))
            extents[axis] = -(-extents[axis] // self.random.randint(2, 6))

        src_sizes = [list(src_shape) for _ in range(count)]
        dst_sizes = [list(dst_shape) for _ in range(count)]
        size_entries = list(dst_shape)
        if kind == "ragged" or (kind == "fill" and self.chance(0.3)):
            dst_sizes = dst_sizes if kind == "fill" else src_sizes
            for axis in self.some_axes(len(dst_shape), True, 1):
                column = [self.random.randint(0, dst_shape[axis]) for _ in range(count)]
                for r in range(count):
                    dst_sizes[r][axis] = column[r] = (
                        -2 if self.chance(self.stray / 4) else column[r]
                    )
                size_entries[axis] = self.table(column if batch else column[0])

        src_steps, src_step_entries = self.vary_steps(
            src_steps, src_modes, count, batch
        )
        dst_steps, dst_step_entries = self.vary_steps(
            dst_steps, dst_modes, count, batch, kind != "reshape" or accumulate
        )
        dtype = self.random.choice(self.types)
        dst = self.side(dst_extents, dtype)
        if dst.storage.size and self.chance(0.15):
            dst.layout, dst.storage[...] = "full", self.random.choice([0, 3])
        source = self.random.choice(self.types) if self.chance(0.4) else dtype
        # On these axes each item is taken whole, by default.
        whole = [
            axis
            for axis, step in enumerate(src_step_entries)
            if is_list and kind == "same" and step in (1, -1) and self.chance(0.6)
        ]
        src = (
            dst
            if shared
            else self.items(items, src_extents, src_modes, source, whole)
            if is_list
            else self.side([items] * stack + src_extents, source, may_alias=True)
        )
        for axis in whole:
            for r in range(count):
                src_sizes[r][axis] = dst_sizes[r][axis] = src.offsets[r % items].shape[
                    axis
                ]

        src_varying = self.some_axes(
            len(src_shape), batch and (is_list or not stack), not stack
        )
        src_varying |= self.stepped(src_step_entries, is_list or (batch and not stack))
        dst_varying = self.some_axes(len(dst_shape), batch, 1) | self.stepped(
            dst_step_entries, batch
        )
        src_rows, src_entries = self.origins(
            src_extents, src_sizes, src_steps, src_modes, src_varying
        )
        dst_rows, dst_entries = self.origins(
            dst_extents, dst_sizes, dst_steps, dst_modes, dst_varying
        )
        src_size_entries = list(size_entries if kind == "ragged" else src_shape)
        for axis in whole:
            src_entries[axis] = src_size_entries[axis] = None
            for row, sizes, steps in zip(src_rows, src_sizes, src_steps, strict=True):
                row[axis] = max(sizes[axis] - 1, 0) * (steps[axis] < 0)
        arguments = {
            "dst_origin": self.spell_origin(
                dst_rows, dst_entries, dst_extents, dst_step_entries, dst_varying
            ),
            "dst_step": self.spell(dst_step_entries, [1] * len(dst_shape)),
            "accumulate": accumulate,
        }
        if {*src_modes, *dst_modes} <= {self.bounds}:
            arguments["bounds"] = self.bounds
        else:
            arguments["src_bounds"] = self.spell_modes(src_modes)
            arguments["dst_bounds"] = self.spell_modes(dst_modes)
        if kind != "fill":
            known = [None] * len(src_shape) if is_list else src_extents
            arguments["src_origin"] = self.spell_origin(
                src_rows, src_entries, known, src_step_entries, src_varying
            )
            arguments["src_step"] = self.spell(src_step_entries, [1] * len(src_shape))
            arguments["src_shape"] = tuple(src_size_entries)
        if kind not in ("same", "ragged"):
            arguments["dst_shape"] = tuple(size_entries)

        regions = [
            (
                r % items if stack else None,
                Region(src_rows[r], src_sizes[r], src_steps[r], src_modes),
                Region(dst_rows[r], dst_sizes[r], dst_steps[r], dst_modes),
            )
            for r in range(count)
        ]
        return Case(
            "copy_slices" if batch else "copy_slice",
            dst,
            src,
            regions,
            arguments,
            dtype,
            shared,
        )

    def case(self, function):
        batch = function.endswith("s")
        return self.read(batch) if function.startswith("read") else self.copy(batch)
