"""Random calls: first their meaning, and then one of the many ways to spell it."""

import math

import mlx.core as mx
import numpy as np
import reference
from cases import Case, Side, Table
from reference import Region
from support import INTEGER_TYPES, NUMPY_TYPES, dtypes

FAR = [-(2**63), -(2**40), -(2**31) - 1, 2**31, 2**32 + 1, 2**63 - 1]


class Generator:
    def __init__(self, random, types=None, views=0.3, faults=0.15):
        self.random = random
        self.types = types or dtypes()
        self.views = views
        self.stray = 0.25 if random.random() < faults else 0
        self.budget = random.choice([30, 30, 300, 300, 6000])
        self.bounds = random.choice(["raise", "clip"])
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

    def origin(self, extent, size, step, stray):
        if self.chance(stray):
            return self.random.choice(
                [-1, -2, extent, extent - 1, extent + 1, self.random.choice(FAR)]
            )
        reach = max(size - 1, 0) * abs(step)
        if self.bounds == "clip" and (reach >= extent or self.chance(0.15)):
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

    def origins(self, extents, sizes, steps, count, per_region):
        """For each axis: its origin in each region, and its entry."""
        columns, entries = [], []
        for axis, (extent, step) in enumerate(zip(extents, steps, strict=True)):
            if axis in per_region:
                column = [
                    self.origin(extent, sizes[r][axis], step, self.stray / 2)
                    for r in range(count)
                ]
                column = self.arranged(column)
                entries.append(self.table(column))
            else:
                largest = max((row[axis] for row in sizes), default=0)
                origin = self.origin(extent, largest, step, self.stray / 2)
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
            0 if s > 0 else max(n - 1, 0) for n, s in zip(extents, steps, strict=True)
        ]
        return self.spell(entries, ends)

    def some_axes(self, rank, batch, at_least=0):
        if not batch:
            return set()
        return set(
            self.random.sample(range(rank), min(rank, self.random.randint(at_least, 3)))
        )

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
        source = self.random.choice(self.types)
        dtype = self.random.choice(self.types) if self.chance(0.4) else source
        varying = self.some_axes(rank, batch, 1)
        rows, entries = self.origins(extents, [shape] * count, steps, count, varying)
        arguments = {
            "origin": self.spell_origin(rows, entries, extents, steps, varying),
            "shape": tuple(shape),
            "step": self.spell(steps, [1] * rank),
            "dtype": dtype,
            "bounds": self.bounds,
            "_shape": shape,
        }
        regions = [(None, Region(row, shape, steps), None) for row in rows]
        src = self.side(extents, source, may_alias=True)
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
        if kind == "reshape":
            self.bounds = "raise"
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

        src_varying = self.some_axes(len(src_shape), batch and not stack, 1)
        dst_varying = self.some_axes(len(dst_shape), batch, 1)
        src_rows, src_entries = self.origins(
            src_extents, src_sizes, src_steps, count, src_varying
        )
        dst_rows, dst_entries = self.origins(
            dst_extents, dst_sizes, dst_steps, count, dst_varying
        )
        arguments = {
            "dst_origin": self.spell_origin(
                dst_rows, dst_entries, dst_extents, dst_steps, dst_varying
            ),
            "dst_step": self.spell(dst_steps, [1] * len(dst_steps)),
            "accumulate": self.chance(0.3),
            "bounds": self.bounds,
        }
        if kind != "fill":
            arguments["src_origin"] = self.spell_origin(
                src_rows, src_entries, src_extents, src_steps, src_varying
            )
            arguments["src_step"] = self.spell(src_steps, [1] * len(src_steps))
            arguments["src_shape"] = tuple(
                size_entries if kind == "ragged" else src_shape
            )
        if kind not in ("same", "ragged"):
            arguments["dst_shape"] = tuple(size_entries)

        dtype = self.random.choice(self.types)
        dst = self.side(dst_extents, dtype)
        source = self.random.choice(self.types) if self.chance(0.4) else dtype
        src = (
            dst
            if shared
            else self.side([items] * stack + src_extents, source, may_alias=True)
        )
        regions = [
            (
                r % items if stack else None,
                Region(src_rows[r], src_sizes[r], src_steps),
                Region(dst_rows[r], dst_sizes[r], dst_steps),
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
