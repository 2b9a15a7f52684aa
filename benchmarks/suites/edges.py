"""Padding, rolls, shifted windows, flipped crops, halos, atlases and collation."""

import itertools
import math

import numpy as np

import mlx_tcopy as tc

from ..harness.case import Array, Case, both_ways, itemsize
from . import lists
from .windows import LONGEST_LOOP


def pieces(indices):
    """Slices of a result and of its source, for the parts of a map that run in a line."""
    found, start = [], 0
    while start < len(indices):
        steps = np.diff(indices[start:])
        step = int(steps[0]) if len(steps) and abs(steps[0]) <= 1 else 1
        count = 1 + int(np.argmax(np.append(steps != step, True)))
        first = int(indices[start])
        stop = first + (count * step if step else 1)
        found.append(
            (
                slice(start, start + count),
                slice(first, None if stop < 0 else stop, step or 1),
            )
        )
        start += count
    return found


class Padding:
    """The ways to pad, and to fold a gradient back."""

    def __init__(self, x, widths, mode):
        self.x, self.widths, self.mode = x, widths, mode
        self.shape = tuple(n + sum(w) for n, w in zip(x.shape, widths, strict=True))
        self.centre = tuple(
            slice(a, a + n) for n, (a, _) in zip(x.shape, widths, strict=True)
        )
        self.margins = []  # each is an axis, a slice outside, and the one inside that it repeats
        for axis, (n, (a, b)) in enumerate(zip(x.shape, widths, strict=True)):
            source = np.pad(np.arange(n) + a, (a, b), mode)
            for start, stop in [(0, a), (a + n, a + n + b)] * (mode != "constant"):
                for outside, inside in pieces(source[start:stop]):
                    self.margins.append(
                        (
                            axis,
                            slice(outside.start + start, outside.stop + start),
                            inside,
                        )
                    )

    def native(self, lib, _, x):
        return lib.pad(x, self.widths, self.mode)

    def by_slices(self, lib, _, x):
        start = lib.zeros if self.mode == "constant" else lib.empty
        out = lib.assign(start(self.shape, self.x.dtype), self.centre, x)
        for axis, outside, inside in self.margins:
            before = (slice(None),) * axis
            out = lib.assign(out, (*before, outside), lib.slice(out, (*before, inside)))
        return out

    def by_joining(self, lib, _, x):
        for axis, (a, b) in enumerate(self.widths):
            if self.mode != "wrap":
                return None
            if a:
                before = (slice(None),) * axis
                x = lib.concatenate(
                    [x[(*before, slice(-a, None))], x, x[(*before, slice(b))]], axis
                )
        return x

    def fold(self, lib, cotangent, _):
        out = lib.fresh(cotangent[self.centre])
        for parts in itertools.product(*map(self._parts, range(len(self.shape)))):
            outside, inside, summed = zip(*parts, strict=True)
            if outside != self.centre:
                part = cotangent[outside]
                axes = tuple(np.flatnonzero(summed).tolist())
                out = lib.add(
                    out, inside, part.sum(axes, keepdims=True) if axes else part
                )
        return out

    def _parts(self, axis):
        yield self.centre[axis], slice(None), False
        a = self.widths[axis][0]
        for _, outside, inside in (m for m in self.margins if m[0] == axis):
            stop = None if inside.stop is None or inside.stop < a else inside.stop - a
            yield (
                outside,
                slice(inside.start - a, stop, inside.step),
                self.mode == "edge",
            )

    @property
    def forward(self):
        return [self.native, self.by_slices, self.by_joining]


def size_of(shape, x):
    return math.prod(shape) * itemsize(x.dtype)


def padding(name, x, widths, mode):
    ways = Padding(x, widths, mode)
    arguments = {
        "origin": [-a for a, _ in widths],
        "shape": ways.shape,
        "bounds": "clip" if mode == "constant" else mode,
    }
    case = Case(
        f"{name} {x.shape}, {mode}",
        "read_slice",
        None,
        x,
        lambda: arguments,
        ways.forward,
        size_of(ways.shape, x),
    )
    return both_ways(case, ways.shape, [ways.fold], [ways.native, ways.by_joining])


def roll(x, shifts):
    axes, amounts = tuple(shifts), tuple(shifts.values())
    arguments = {
        "origin": {a: -s for a, s in shifts.items()},
        "shape": x.shape,
        "bounds": "wrap",
    }

    def ways(sign):
        maps = [
            pieces(np.roll(np.arange(n), sign * shifts.get(a, 0)))
            for a, n in enumerate(x.shape)
        ]

        def native(lib, cotangent, v):
            return lib.roll(
                v if sign > 0 else cotangent, tuple(sign * s for s in amounts), axes
            )

        def by_slices(lib, cotangent, v):
            out = lib.empty(x.shape, x.dtype)
            for parts in itertools.product(*maps):
                to, start = zip(*parts, strict=True)
                out = lib.assign(out, to, (v if sign > 0 else cotangent)[start])
            return out

        return [native, by_slices]

    case = Case(
        f"roll {x.shape} on {axes}",
        "read_slice",
        None,
        x,
        lambda: arguments,
        ways(1),
        size_of(x.shape, x),
    )
    return both_ways(case, x.shape, ways(-1), [])


def row_rolls(random, n, width):
    x = Array((n, width))

    def ways(backward):
        def along(lib, cotangent, v, rows, starts):
            places = (
                lib.arange(width) + (width - starts if backward else starts)[:, None]
            ) % width
            return lib.take_along(cotangent if backward else v, places, 1)

        def doubled(lib, cotangent, v, rows, starts):
            v = cotangent if backward else v
            windows = lib.strided(
                lib.concatenate([v, v], 1).reshape(-1),
                (2 * n * width - width + 1, width),
                (1, 1),
            )
            return windows[rows * 2 * width + (width - starts if backward else starts)]

        return [doubled, along]

    def ours(_, v, rows, starts):
        return tc.at(v)[rows, tc.span(starts, width)].get(bounds={1: "wrap"})

    tables = {"rows": np.arange(n), "starts": random.integers(0, width, n)}
    case = Case(
        f"a roll for each row {x.shape}",
        ours,
        None,
        x,
        None,
        ways(False),
        size_of(x.shape, x),
        tables,
        regions=n,
    )
    return both_ways(case, x.shape, ways(True), [])


def shifted_windows(images, side, channels, window=7):
    x, across, shift = (
        Array((images, side, side, channels)),
        side // window,
        window // 2,
    )
    result = (images, across, across, window, window, channels)
    split = (images, across, window, across, window, channels)
    pixels = np.roll(
        np.arange(images * side * side).reshape(x.shape[:3]), (-shift, -shift), (1, 2)
    )
    order = pixels.reshape(split[:5]).transpose(0, 1, 3, 2, 4).ravel()
    starts = np.arange(across) * window + shift
    tables = {
        "b": np.arange(images)[:, None, None],
        "y": starts[:, None],
        "x": starts,
        "order": order,
        "inverse": np.argsort(order),
    }

    def ours(_, v, b, y, x, **__):
        return tc.at(v)[b, tc.span(y, window), tc.span(x, window)].get(
            bounds={1: "wrap", 2: "wrap"}
        )

    def rolled(lib, _, v, **__):
        return lib.fresh(
            lib.permute(
                lib.roll(v, (-shift, -shift), (1, 2)).reshape(split), (0, 1, 3, 2, 4, 5)
            )
        )

    def taken(lib, _, v, order, **__):
        return lib.take(v.reshape((-1, channels)), order).reshape(result)

    def taken_back(lib, cotangent, _, inverse, **__):
        return lib.take(cotangent.reshape((-1, channels)), inverse).reshape(x.shape)

    case = Case(
        f"shifted windows {x.shape}",
        ours,
        None,
        x,
        None,
        [taken, rolled],
        size_of(x.shape, x),
        tables,
        regions=images * across**2,
    )
    return both_ways(case, result, [taken_back], [rolled])


def flipped_crops(random, x, side, margin, channels_last):
    """Where there is a margin, crops reach that far into a reflection."""
    n, first = x.shape[0], 1 if channels_last else 2
    widths = [
        (margin, margin) if axis in (first, first + 1) else (0, 0) for axis in range(4)
    ]
    pad = Padding(x, widths, "reflect")
    result = tuple(
        side if axis in (first, first + 1) else size
        for axis, size in enumerate(x.shape)
    )
    y, left = random.integers(0, pad.shape[first] - side + 1, (2, n))
    signs = random.choice([-1, 1], n)
    starts = left + (side - 1) * (signs < 0)
    tables = {
        "rows": np.arange(n),
        "y": y - margin,
        "x": starts - margin,
        "signs": signs,
    }
    between = (slice(None),) * (first - 1)
    crops = [
        (
            *between,
            slice(a, a + side),
            slice(b, b + side)
            if s > 0
            else slice(b, b - side if b >= side else None, -1),
        )
        for a, b, s in zip(y.tolist(), starts.tolist(), signs.tolist(), strict=True)
    ]

    def ours(_, v, rows, y, x, signs):
        return tc.at(v)[
            (rows, *between, tc.span(y, side), tc.span(x, side, signs))
        ].get(bounds="reflect" if margin else "raise")

    def loop(lib, _, v, **__):
        v = pad.native(lib, _, v) if margin else v
        return lib.stack([lib.slice(v[i], crop) for i, crop in enumerate(crops)])

    def places(lib, rows, y, x_, signs):
        last, k = x.shape[first] - 1, lib.arange(side)
        down, across = (
            last - abs(last - abs(i))
            for i in (y[:, None] + k, x_[:, None] + signs[:, None] * k)
        )
        planes = (
            rows[:, None]
            if channels_last
            else rows[:, None] * x.shape[1] + lib.arange(x.shape[1])
        )
        return (
            (planes[:, :, None] * (last + 1) + down[:, None])[..., None] * (last + 1)
            + across[:, None, None]
        ).reshape(-1)

    def gather(lib, _, v, rows, y, x, signs):
        flat = v.reshape((-1, v.shape[3]) if channels_last else (-1,))
        return lib.take(flat, places(lib, rows, y, x, signs)).reshape(result)

    def loop_back(lib, cotangent, _, **__):
        out = lib.zeros(pad.shape, x.dtype)
        for i, crop in enumerate(crops):
            out = lib.assign(out, (slice(i, i + 1), *crop), cotangent[i : i + 1])
        return pad.fold(lib, out, _) if margin else out

    loops = n <= LONGEST_LOOP
    name = f"flipped crops of {side} from {x.shape}" + ", reflected" * bool(margin)
    case = Case(
        name,
        ours,
        None,
        x,
        None,
        [loop] * loops + [gather],
        size_of(result, x),
        tables,
        regions=n,
    )
    return both_ways(case, result, [loop_back] * loops, [gather])


def block_halos(side, block, halo=1):
    x, across, wide = Array((side,) * 3), side // block, block + 2 * halo
    pad = Padding(x, [(halo, halo)] * 3, "wrap")
    result, pitch = (
        (across,) * 3 + (wide,) * 3,
        [(side + 2 * halo) ** p for p in (2, 1, 0)],
    )
    starts = np.arange(across) * block - halo

    def ours(_, v, i, j, k):
        return tc.at(v)[tuple(tc.span(s, wide) for s in (i, j, k))].get(bounds="wrap")

    def windows(way):
        return lambda lib, _, v, **__: lib.fresh(
            lib.strided(way(lib, _, v), result, [block * p for p in pitch] + pitch)
        )

    def add_back(lib, cotangent, _, **__):
        out = lib.zeros(pad.shape, x.dtype)
        for place in np.ndindex(result[:3]):
            out = lib.add(
                out,
                tuple(slice(p * block, p * block + wide) for p in place),
                cotangent[place],
            )
        return pad.fold(lib, out, _)

    ways = [windows(pad.by_slices), windows(pad.by_joining)]
    tables = {"i": starts[:, None, None], "j": starts[:, None], "k": starts}
    case = Case(
        f"blocks of {block} with periodic halos {x.shape}",
        ours,
        None,
        x,
        None,
        ways,
        size_of(result, x),
        tables,
        regions=across**3,
    )
    return both_ways(case, result, [add_back], ways[1:])


def cases():
    random = np.random.default_rng(12)
    for scale in (0, 1, 12):  # a few kilobytes, a few megabytes, and tens
        count = {0: 1, 1: 4, 12: 48}[scale]
        side = 56 if scale else 14
        for mode in ("constant", "wrap", "edge", "reflect", "symmetric"):
            yield from padding(
                "feature maps",
                Array((count, 32, side, side)),
                [(0, 0), (0, 0), (1, 1), (1, 1)],
                mode,
            )
            yield from padding(
                "photographs",
                Array((2 * count, 4 * side, 4 * side, 3), "uint8"),
                [(0, 0), (16, 16), (16, 16), (0, 0)],
                mode,
            )
            yield from padding(
                "audio",
                Array((2 * count, 48_000 if scale else 4000)),
                [(0, 0), (200, 200)],
                mode,
            )
        yield from roll(Array((count, 64, side, side)), {2: 3, 3: -5})
        yield from roll(Array((32 * count, 200 * side), "float16"), {1: 1001})
        for width in (32, 1000):
            yield from row_rolls(random, (scale * 500_000 or 8000) // width, width)
        yield from shifted_windows(max(2 * scale, 1), side, 96)
        yield from flipped_crops(
            random, Array((3 * count, 256, 256, 3), "uint8"), 4 * side, 0, True
        )
        yield from flipped_crops(
            random, Array((count, 3, 256, 256)), 4 * side, 0, False
        )
        yield from flipped_crops(
            random, Array((128 * scale or 8, 32, 32, 3)), 32, 4, True
        )
        grid = {0: 16, 1: 80, 12: 176}[scale]
        yield from padding("halo", Array((grid,) * 3), [(2, 2)] * 3, "wrap")
        yield from block_halos(grid, 16 if scale else 8)
        yield from lists.atlas(
            random, 1024 if scale else 16, {0: 16, 1: 32, 12: 112}[scale], "uint8"
        )
        yield from lists.atlas(random, 256 * scale or 8, 32, "float32")
        yield from lists.collation(random, 64 * scale or 4, (200, 80), "float32")
        yield from lists.collation(
            random, 4096 if scale else 32, (64 * scale + 64,), "int32"
        )
        yield from lists.collation(random, 3 * count, (6 * side, 6 * side, 3), "uint8")
