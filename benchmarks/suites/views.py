"""Views: tiling, untiling, retiling, blocked channels and pitched frames."""

import math

from ..harness.case import Array, Case, traffic


def tiled(rows, columns, tile, dtype):
    if tile is None:
        return Array((rows, columns), dtype)
    shape = (rows // tile[0], columns // tile[1], *tile)
    return Array(shape, dtype, view={"tiling": (2, 2)})


def _as_rows(lib, x):
    """A tiled array as [tile rows, rows in a tile, tile columns, columns in a tile]."""
    return lib.permute(x, (0, 2, 1, 3))


def retile(name, rows, columns, source, target, dtype="float32", margin=(0, 0)):
    """Between two tilings, or none. A margin shifts the region off the tile grid."""
    src, dst = tiled(rows, columns, source, dtype), tiled(rows, columns, target, dtype)
    height, width = rows - margin[0], columns - margin[1]

    def flat(lib, x, tile):
        return _as_rows(lib, x).reshape((rows, columns)) if tile else x

    def into(lib, out, x):
        if not target:
            return lib.assign(out, (...,), x)
        blocks = x.reshape(
            (rows // target[0], target[0], columns // target[1], target[1])
        )
        return lib.assign(out, (...,), _as_rows(lib, blocks))

    # Tiles as wide as the array leave it row-major, which MLX would only relabel.
    unchanged = not any(margin) and all(
        not tile or tile[1] == columns for tile in (source, target)
    )

    def through_rows(lib, out, x):
        if unchanged and lib.name == "mlx":
            return lib.duplicate(x).reshape(dst.shape)
        x = flat(lib, x, source)
        if any(margin):
            x = lib.assign(
                flat(lib, out, target),
                (slice(height), slice(width)),
                x[margin[0] :, margin[1] :],
            )
            if lib.name != "mlx" and lib.address(x) == lib.address(out):
                return out  # flat() gave a view, which has been written
        return x if x is out else into(lib, out, x)

    def in_one_step(lib, out, x):
        """Splits both sides into common digits, where the tiles divide each other."""
        a, b = source or (1, 1), target or (1, 1)
        fine, coarse = [tuple(map(pick, a, b)) for pick in (min, max)]
        if unchanged or any(margin) or coarse[0] % fine[0] or coarse[1] % fine[1]:
            return None
        digits = [
            (n // c, c // f, f)
            for n, c, f in zip((rows, columns), coarse, fine, strict=True)
        ]

        def order(tile):
            outer = [[3 * i, 3 * i + 1][: 1 + (tile[i] == fine[i])] for i in range(2)]
            inner = [d for d in range(6) if d not in outer[0] + outer[1]]
            return outer[0] + outer[1] + inner

        src_order, dst_order = (
            order(t) if given else list(range(6))
            for t, given in ((a, source), (b, target))
        )
        sizes = [*digits[0], *digits[1]]
        x = lib.permute(
            x.reshape([sizes[d] for d in src_order]),
            [src_order.index(d) for d in dst_order],
        )
        if lib.name == "mlx":
            return lib.fresh(x).reshape(dst.shape)
        lib.assign(out.reshape(x.shape), (...,), x)
        return out

    return Case(
        name,
        "copy_slice",
        dst,
        src,
        lambda: {"src_origin": margin},
        [through_rows, in_one_step],
        traffic(height * width, dtype, dtype),
        group="view",
    )


def _whole_array_into(dst, name, shape, idiom):
    return Case(
        name,
        "copy_slice",
        dst,
        Array(shape, dst.dtype),
        dict,
        [idiom],
        traffic(math.prod(shape), dst.dtype, dst.dtype),
        group="view",
    )


def blocked(name, shape, lanes, dtype):
    """NCHW to NC/xHWx."""
    n, c, h, w = shape
    dst = Array((n, c // lanes, h, w, lanes), dtype, view={"tiling": (1, 2, 1, 1)})

    def idiom(lib, out, x):
        return lib.assign(
            out,
            (...,),
            lib.permute(x.reshape((n, c // lanes, lanes, h, w)), (0, 1, 3, 4, 2)),
        )

    return _whole_array_into(dst, name, shape, idiom)


def pitched(name, shape, pitch, dtype):
    frames, rows, columns = shape
    view = {"shape": shape, "strides": (rows * pitch, pitch, 1)}

    def idiom(lib, out, x):
        return lib.assign(out, (..., slice(columns)), x)

    dst = Array((frames, rows, pitch), dtype, view=view)
    return _whole_array_into(dst, name, shape, idiom)


def cases(scale=1):
    def n(first, megabytes):
        return first * (scale(megabytes) if callable(scale) else scale)

    yield retile("tile 32x32 float32", n(4096, 67), 4096, None, (32, 32))
    yield retile("tile 16x16 float16", n(2048, 8), 2048, None, (16, 16), "float16")
    yield retile("tile 8x8 uint8", n(2160, 8), 3840, None, (8, 8), "uint8")
    yield retile("untile 32x32 bfloat16", n(4096, 25), 3072, (32, 32), None, "bfloat16")
    yield retile("untile 4x4 float32", n(1500, 12), 2000, (4, 4), None)
    yield retile("retile 32x32 to 16x64", n(4096, 67), 4096, (32, 32), (16, 64))
    yield retile(
        "retile 8x8 to 32x32 float16", n(2048, 12), 3072, (8, 8), (32, 32), "float16"
    )
    yield retile(
        "retile 32x32 to 16x64, unaligned",
        n(4096, 67),
        4096,
        (32, 32),
        (16, 64),
        margin=(5, 11),
    )
    yield retile(
        "retile 24x24 to 32x32, unaligned",
        n(1920, 15),
        1920,
        (24, 24),
        (32, 32),
        margin=(7, 3),
    )
    yield blocked("NCHW to NC/4HW4 int8", (n(32, 13), 128, 56, 56), 4, "int8")
    yield blocked("NCHW to NC/8HW8 float16", (n(16, 6), 256, 28, 28), 8, "float16")
    yield blocked("NCHW to NC/32HW32 float32", (n(32, 27), 64, 57, 57), 32, "float32")
    yield pitched("pitched 1080p frames", (n(16, 33), 1080, 1920), 2048, "uint8")
    yield pitched("pitched small matrices", (n(4096, 15), 30, 30), 32, "float32")
