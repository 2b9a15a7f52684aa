"""Lists of arrays: against concatenate and stack, and for the edges suite."""

import math

import mlx.core as mx
import numpy as np

import mlx_tcopy as tc

from ..harness.case import Array, Case, Items, both_ways, itemsize


def bytes_of(items):
    return sum(map(math.prod, items.shapes)) * itemsize(items.dtype)


def atlas(random, n, most, dtype):
    """Sprites of many sizes, each in a cell of its own."""
    across = math.isqrt(n - 1) + 1
    sizes = random.integers(most // 4, most + 1, (n, 2)).tolist()
    sprites, sheet = (
        Items([(*size, 4) for size in sizes], dtype),
        Array((across * most, across * most, 4), dtype),
    )
    y, x = (cell * most for cell in divmod(random.permutation(n), across))
    boxes = [
        (slice(a, a + h), slice(b, b + w))
        for a, b, (h, w) in zip(y.tolist(), x.tolist(), sizes, strict=True)
    ]

    def loop(lib, out, items, **_):
        for box, item in zip(boxes, items, strict=True):
            out = lib.assign(out, box, item)
        return out

    def cut(lib, cotangent, _, **__):
        return [lib.fresh(cotangent[box]) for box in boxes]

    case = Case(
        f"atlas of {n} {dtype} sprites up to {most}",
        "copy_slices",
        sheet,
        sprites,
        lambda y, x: {"dst_origin": {0: y, 1: x}},
        [loop],
        bytes_of(sprites),
        {"y": y, "x": x},
        regions=n,
    )
    return both_ways(case, sheet.shape, [cut], [])


def collation(random, n, most, dtype):
    """Items that vary on all axes but a last one of several, padded to one shape."""
    varying = max(len(most) - 1, 1)
    shapes = [
        (
            *(int(random.integers(m // 4, m + 1)) for m in most[:varying]),
            *most[varying:],
        )
        for _ in range(n)
    ]
    boxes = [(i, *map(slice, shape[:varying])) for i, shape in enumerate(shapes)]
    result = (n, *most)

    def loop(lib, _, items):
        out = lib.zeros(result, dtype)
        for box, item in zip(boxes, items, strict=True):
            out = lib.assign(out, box, item)
        return out

    def padded(lib, _, items):
        widths = (
            [(0, m - s) for m, s in zip(most, shape, strict=True)] for shape in shapes
        )
        return (
            lib.stack(
                [
                    lib.pad(item, w, "constant")
                    for item, w in zip(items, widths, strict=True)
                ]
            )
            if lib.name == "mlx"
            else None
        )

    rows = np.concatenate(
        [i * most[0] + np.arange(shape[0]) for i, shape in enumerate(shapes)]
    )

    def scattered(lib, _, items, rows):
        out = lib.zeros((n * most[0], *most[1:]), dtype)
        return lib.put(out, rows, lib.concatenate(items)).reshape(result)

    def cut(lib, cotangent, _, **__):
        return [lib.fresh(cotangent[box]) for box in boxes]

    ways = [lambda *a, rows, way=way: way(*a) for way in (loop, padded)] + [
        scattered
    ] * (varying == 1)
    case = Case(
        f"collation of {n} {dtype} items up to {most}",
        "read_slices",
        None,
        Items(shapes, dtype),
        lambda rows: {"shape": most, "bounds": "clip"},
        ways,
        math.prod(result) * itemsize(dtype),
        {"rows": rows},
        regions=n,
    )
    return both_ways(case, result, [cut], [])


def stack(n, shape):
    items = Items([shape] * n)

    def native(lib, _, items):
        return lib.stack(items)

    case = Case(
        f"stack {n} of {shape}",
        "read_slices",
        None,
        items,
        dict,
        [native],
        bytes_of(items),
        regions=n,
    )
    return both_ways(case, (n, *shape), [], [native])


def concatenation(random, n, shape, axis):
    lengths = random.integers(1, 2 * shape[axis], n)
    items = Items([(*shape[:axis], int(m), *shape[axis + 1 :]) for m in lengths])
    result = (*shape[:axis], int(lengths.sum()), *shape[axis + 1 :])

    def ours(_, items, starts):
        return tc.copy_slices(mx.zeros(result), items, dst_origin={axis: starts})

    def native(lib, _, items, starts):
        return lib.concatenate(items, axis)

    tables = {"starts": np.cumsum(lengths) - lengths}
    case = Case(
        f"concatenate {n} of about {shape} on axis {axis}",
        ours,
        None,
        items,
        None,
        [native],
        bytes_of(items),
        tables,
        regions=n,
    )
    return both_ways(case, result, [], [native])


def cases():
    random = np.random.default_rng(12)
    for n in (2, 10, 100, 1000, 10_000):
        for shape in [(4, 16), (32, 128), (512, 512)]:
            if n * math.prod(shape) <= 1 << 25:
                yield from stack(n, shape)
                yield from concatenation(random, n, shape, 0)
                yield from concatenation(random, n, shape, 1)
