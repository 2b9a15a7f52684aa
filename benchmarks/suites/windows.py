"""Batches of boxes of one shape, and every way that a peer can read or write them."""

import math

import numpy as np

from ..harness.case import Array, Case, traffic

LONGEST_LOOP = 20_000  # beyond this no Python loop is a peer's best
MOST_INDICES = 40_000_000


def _row_major(shape):
    return [math.prod(shape[i + 1 :]) for i in range(len(shape))]


class Windows:
    """Boxes of one shape in an array, with a table of origins for each leading axis."""

    def __init__(self, array, box, count):
        self.shape, self.box, self.count = array.shape, box, count
        self.rest = array.shape[len(box) :]
        self.item = (*box, *self.rest)

    def gathers(self):
        """The ways to read the boxes as [n, *item]."""

        def rows(lib, x, origins):
            flat = x.reshape((-1, *self.rest))
            return lib.take(flat, self.indices(lib, origins)).reshape((-1, *self.item))

        def windows(lib, x, origins):
            return self.windows(lib, x)[tuple(origins)]

        def loop(lib, x, origins):
            return lib.stack([x[index] for index in self.slices(origins)])

        return (
            [rows] * self.indexable
            + [windows]
            + [loop] * (self.count <= LONGEST_LOOP or not self.indexable)
        )

    def scatters(self, add):
        """The ways to write or add [n, *item] to the boxes."""

        def rows(lib, x, origins, values):
            if lib.name == "mlx":  # where a reshape of dst would cost its buffer
                index = self.grids(lib, origins)
                return x.at[index].add(values) if add else lib.assign(x, index, values)
            flat, values = x.reshape((-1, *self.rest)), values.reshape((-1, *self.rest))
            (lib.add_at if add else lib.put)(flat, self.indices(lib, origins), values)
            return x

        def windows(lib, x, origins, values):
            if lib.name == "mlx":
                return None
            self.windows(lib, x)[tuple(origins)] = values
            return x

        def loop(lib, x, origins, values):
            for i, index in enumerate(self.slices(origins)):
                x = (lib.add if add else lib.assign)(x, index, values[i])
            return x

        return (
            [rows] * self.indexable
            + [windows] * (not add)
            + [loop] * (self.count <= LONGEST_LOOP or not self.indexable)
        )

    @property
    def indexable(self):
        return self.count * math.prod(self.box) <= MOST_INDICES * (
            1 if self.count <= LONGEST_LOOP else 4
        )

    def grids(self, lib, origins):
        grids = []
        for axis, (origin, size) in enumerate(zip(origins, self.box, strict=True)):
            grid = origin.reshape((-1,) + (1,) * len(self.box))
            if size > 1:
                grid = grid + lib.arange(size).reshape(
                    (size,) + (1,) * (len(self.box) - 1 - axis)
                )
            grids.append(grid)
        return tuple(grids)

    def indices(self, lib, origins):
        flat, *others = self.grids(lib, origins)
        for grid, extent in zip(others, self.shape[1:], strict=False):
            flat = flat * extent + grid
        return flat.reshape(-1)

    def windows(self, lib, x):
        strides = _row_major(self.shape)
        places = [n - size + 1 for n, size in zip(self.shape, self.box, strict=False)]
        return lib.strided(
            x, (*places, *self.item), (*strides[: len(places)], *strides)
        )

    def slices(self, origins):
        for corner in zip(*(origin.tolist() for origin in origins), strict=True):
            yield tuple(
                slice(o, o + size) for o, size in zip(corner, self.box, strict=True)
            )


def _tables(origins):
    return {
        f"axis{i}": np.asarray(origin, np.int64) for i, origin in enumerate(origins)
    }


def _by_axis(tables):
    return dict(enumerate(tables.values()))


def _gathering(windows, dtype):
    return [
        lambda lib, x, _, way=way, **t: lib.cast(way(lib, x, list(t.values())), dtype)
        for way in windows.gathers()
    ]


def write(
    name, dst, box, origins, *, dtype=None, add=False, bounds="raise", backward=False
):
    """Boxes from a stack. They may overlap only where they are added."""
    count = len(origins[0])
    windows = Windows(dst, box, count)
    src = Array((count, *windows.item), dtype or dst.dtype)
    forward = [
        lambda lib, x, values, way=way, **t: way(
            lib, x, list(t.values()), lib.cast(values, dst.dtype)
        )
        for way in windows.scatters(add)
    ]
    return Case(
        name,
        "copy_slices",
        dst,
        src,
        lambda **t: {"dst_origin": _by_axis(t), "accumulate": add, "bounds": bounds},
        _gathering(windows, src.dtype) if backward else forward,
        traffic(math.prod(src.shape), src.dtype, dst.dtype),
        _tables(origins),
        dst if backward else None,
        count,
    )


def read(name, src, box, origins, *, dtype=None, bounds="raise", backward=False):
    count = len(origins[0])
    windows = Windows(src, box, count)
    result = Array((count, *windows.item), dtype or src.dtype)
    gradient = [
        lambda lib, values, _, way=way, **t: way(
            lib,
            lib.zeros(src.shape, src.dtype),
            list(t.values()),
            lib.cast(values, src.dtype),
        )
        for way in windows.scatters(True)
    ]
    forward = [
        lambda lib, _, x, way=way, **t: way(lib, x, None, **t)
        for way in _gathering(windows, result.dtype)
    ]
    return Case(
        name,
        "read_slices",
        None,
        src,
        lambda **t: {
            "origin": _by_axis(t),
            "shape": dict(enumerate(box)),
            "dtype": result.dtype,
            "bounds": bounds,
        },
        gradient if backward else forward,
        traffic(math.prod(result.shape), src.dtype, result.dtype),
        _tables(origins),
        result if backward else None,
        count,
    )
