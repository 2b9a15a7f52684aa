"""One region: crops, permutations, conversions and reshapes."""

import math

from ..harness.case import Array, Case, traffic


def _span(origin, size, step):
    stop = origin + size * step
    return slice(origin, stop if stop >= 0 else None, step)


def _index(origin, shape, step):
    return tuple(map(_span, origin, shape, step))


def region(
    name,
    src,
    dst=None,
    *,
    dtype=None,
    shape=None,
    src_origin=None,
    src_step=None,
    dst_origin=None,
    dst_shape=None,
    dst_step=None,
    accumulate=False,
    bounds="raise",
    backward=False,
    read=False,
    group="",
):
    """A copy into `dst`, by default an array of the region's shape; or a read."""
    rank = len(src.shape)
    shape = shape or src.seen_shape
    src_step = src_step or (1,) * rank
    src_origin = src_origin or tuple(
        0 if s > 0 else n - 1 for n, s in zip(src.seen_shape, src_step, strict=True)
    )
    dst_shape = dst_shape or shape
    dst = dst if isinstance(dst, Array) else Array(dst or dst_shape, dtype or src.dtype)
    dst_origin, dst_step = (
        dst_origin or (0,) * len(dst_shape),
        dst_step or (1,) * len(dst_shape),
    )
    source, target = (
        _index(src_origin, shape, src_step),
        _index(dst_origin, dst_shape, dst_step),
    )
    reshapes = shape != dst_shape and math.prod(shape) == math.prod(dst_shape)

    # MLX answers a copy of all of an array, unchanged, with that array itself.
    unchanged = (
        src.dtype == dst.dtype
        and math.prod(src.shape) == math.prod(dst.shape) == math.prod(shape)
        and min(src_step + dst_step) > 0
    )
    unchanged &= [a for a in src.axes or () if src.shape[a] > 1] == [
        a for a in sorted(src.axes or ()) if src.shape[a] > 1
    ]

    def forward(lib, out, x):
        if unchanged and not accumulate and lib.name == "mlx":
            return lib.duplicate(x).reshape(dst.shape)
        part = lib.slice(x, source)
        if read:
            return lib.fresh(part, dst.dtype)
        part = part.reshape(dst_shape) if reshapes else part
        return (lib.add if accumulate else lib.assign)(out, target, part)

    def gradient(lib, cotangent, x):
        if unchanged and lib.name == "mlx":
            return lib.duplicate(cotangent).reshape(shape)
        part = lib.slice(cotangent, target).reshape(shape)
        if shape == src.seen_shape and min(src_step) > 0:
            return lib.fresh(part, src.dtype)
        return lib.assign(lib.zeros(src.seen_shape, src.dtype), source, part)

    if read:
        arguments = {
            "origin": src_origin,
            "shape": shape,
            "step": src_step,
            "dtype": dst.dtype,
        }
    else:
        arguments = {
            "src_origin": src_origin,
            "src_shape": shape,
            "src_step": src_step,
            "dst_origin": dst_origin,
            "dst_shape": dst_shape,
            "dst_step": dst_step,
            "accumulate": accumulate,
        }
    return Case(
        name,
        "read_slice" if read else "copy_slice",
        None if read else dst,
        src,
        lambda: {**arguments, "bounds": bounds},
        [gradient if backward else forward],
        traffic(math.prod(dst_shape), src.dtype, dst.dtype),
        cotangent=dst if backward else None,
        group=group,
    )


def permutation(shape, axes, dtype="float32", group="permutation", **options):
    name = f"{dtype} {'x'.join(map(str, shape))} to {''.join(map(str, axes))}"
    return region(name, Array(shape, dtype, axes), group=group, **options)


def cases(scale=1):
    """`scale(megabytes)` multiplies the first axis of a case of that size."""

    def n(first, megabytes):
        return first * (scale(megabytes) if callable(scale) else scale)

    u8, f16, bf16 = "uint8", "float16", "bfloat16"
    yield region(
        "crop 1080p RGB",
        Array((n(1080, 3), 1920, 3), u8),
        shape=(n(801, 3), 1333, 3),
        src_origin=(101, 207, 0),
        group="rows",
    )
    yield region(
        "paste into an atlas",
        Array((n(1000, 4), 1001)),
        (n(2048, 4), 4096),
        dst_origin=(513, 1027),
        group="rows",
    )
    yield region(
        "crop a 64 MB plane",
        Array((n(4608, 64), 4608)),
        shape=(n(4096, 64), 4096),
        src_origin=(256, 256),
        group="rows",
    )
    yield region(
        "3-D brick of a volume",
        Array((n(256, 8), 256, 256)),
        shape=(n(128, 8), 128, 128),
        src_origin=(64, 64, 64),
        group="rows",
    )
    yield region(
        "3-D brick, odd and narrow",
        Array((n(301, 4), 299, 203), "int16"),
        (n(320, 4), 320, 64),
        shape=(n(257, 4), 251, 27),
        src_origin=(7, 11, 13),
        dst_origin=(3, 5, 7),
        group="rows",
    )
    yield region(
        "KV prefill from BLHD",
        Array((n(1, 4), 2047, 8, 128), f16, (0, 2, 1, 3)),
        (n(1, 4), 8, 4096, 128),
        dst_origin=(0, 0, 17, 0),
        group="permutation",
    )
    yield region(
        "KV prefill, batch of 8",
        Array((n(8, 67), 2048, 32, 64), bf16, (0, 2, 1, 3)),
        (n(8, 67), 32, 2304, 64),
        group="permutation",
    )
    yield region(
        "KV prefill, transposed keys",
        Array((n(4, 12), 1500, 8, 128), f16, (0, 2, 3, 1)),
        (n(4, 12), 8, 128, 2048),
        group="permutation",
    )
    yield region(
        "RGB into RGBA, 4K",
        Array((n(2160, 25), 3840, 3), u8),
        (n(2160, 25), 3840, 4),
        group="channels",
    )
    yield region(
        "RGBA to RGB, 1080p",
        Array((n(1080, 6), 1920, 4), u8),
        shape=(n(1080, 6), 1920, 3),
        group="channels",
    )
    yield region(
        "BGR to RGB, 1080p",
        Array((n(1080, 6), 1920, 3), u8),
        src_step=(1, 1, -1),
        group="channels",
    )
    yield region(
        "mirror a float image",
        Array((n(1333, 11), 2001)),
        src_step=(1, -1),
        group="channels",
    )
    yield region(
        "every other pixel",
        Array((n(2160, 6), 3840, 3), u8),
        shape=(n(1080, 6), 1920, 3),
        src_step=(2, 2, 1),
        group="channels",
    )
    yield region(
        "HWC uint8 to CHW float",
        Array((n(1080, 16), 1920, 3), u8, (2, 0, 1)),
        dtype="float32",
        group="permutation",
    )
    yield region(
        "NHWC uint8 to NCHW half",
        Array((n(64, 14), 224, 224, 3), u8, (0, 3, 1, 2)),
        dtype=f16,
        group="permutation",
    )
    yield region(
        "CHW float to HWC uint8",
        Array((3, n(1201, 14), 1601), "float32", (1, 2, 0)),
        dtype=u8,
        group="permutation",
    )
    yield permutation((n(4096, 17), 4096), (1, 0), u8)
    yield permutation((n(3001, 12), 2003), (1, 0), f16)
    yield permutation((n(512, 1), 512), (1, 0))
    yield permutation((n(4096, 67), 4096), (1, 0))
    yield permutation((n(2501, 40), 1999), (1, 0), "int64")
    yield permutation((n(255, 17), 257, 259), (2, 0, 1), u8)
    yield permutation((n(32, 26), 64, 56, 56), (0, 2, 3, 1))
    yield permutation((n(16, 10), 57, 57, 96), (0, 3, 1, 2), bf16)
    yield permutation((n(24, 26), 17, 20, 21, 19), (3, 0, 4, 2, 1), "int64")
    yield permutation((n(8, 10), 3, 28, 16, 28, 16), (0, 2, 4, 3, 5, 1), f16)
    yield permutation((n(12, 30), 13, 14, 15, 16, 14), (5, 1, 3, 0, 4, 2))
    yield region(
        "float32 to float16", Array((n(4096, 50), 4096)), dtype=f16, group="conversion"
    )
    yield region(
        "bfloat16 to float32, crop",
        Array((n(2100, 12), 2100), bf16),
        dtype="float32",
        shape=(n(2001, 12), 1999),
        src_origin=(5, 3),
        group="conversion",
    )
    yield region(
        "float16 to bfloat16",
        Array((n(2048, 8), 2048), f16),
        dtype=bf16,
        group="conversion",
    )
    yield region(
        "transpose float32 to bfloat16",
        Array((n(3072, 38), 4096), "float32", (1, 0)),
        dtype=bf16,
        group="permutation",
    )
    yield region(
        "int16 stereo to planar float",
        Array((n(2_646_000, 16), 2), "int16", (1, 0)),
        dtype="float32",
        group="permutation",
    )
    yield region(
        "reshape, extents divide",
        Array((n(2048, 16), 2100)),
        (n(4096, 16), 1100),
        shape=(n(2048, 16), 2048),
        dst_shape=(n(4096, 16), 1024),
        group="reshape",
    )
    yield region(
        "reshape, extents do not",
        Array((n(2001, 12), 1600)),
        (n(1499, 12), 2048),
        shape=(n(2001, 12), 1499),
        dst_shape=(n(1499, 12), 2001),
        group="reshape",
    )
    yield region(
        "read a crop, 100 MB",
        Array((n(5200, 100), 5200)),
        shape=(n(5001, 100), 5003),
        src_origin=(99, 101),
        read=True,
        group="rows",
    )
    yield region(
        "read a KV window",
        Array((n(4, 8), 8, 4096, 128), f16),
        shape=(n(4, 8), 8, 1001, 128),
        src_origin=(0, 0, 333, 0),
        read=True,
        group="rows",
    )
    yield region(
        "read a transpose, 48 MB",
        Array((n(3000, 48), 4000), "float32", (1, 0)),
        read=True,
        group="permutation",
    )
    yield region(
        "read HWC uint8 as CHW half",
        Array((n(2160, 37), 3840, 3), u8, (2, 0, 1)),
        dtype=f16,
        read=True,
        group="permutation",
    )


def large_permutations():
    """About 200 MB of float32, ranks 2 to 6."""
    for shape, axes in [
        ((7168, 7168), (1, 0)),
        ((1201, 41603), (1, 0)),
        ((41603, 1201), (1, 0)),
        ((370, 368, 372), (1, 0, 2)),
        ((370, 368, 372), (0, 2, 1)),
        ((352, 61, 2336), (2, 1, 0)),
        ((80, 90, 72, 96), (2, 1, 0, 3)),
        ((88, 80, 75, 96), (3, 0, 2, 1)),
        ((100, 14, 60, 600), (1, 0, 3, 2)),
        ((84, 85, 83, 84), (3, 2, 1, 0)),
        ((40, 30, 28, 47, 32), (1, 3, 2, 0, 4)),
        ((30, 44, 28, 28, 48), (4, 1, 2, 0, 3)),
        ((26, 320, 30, 5, 40), (2, 0, 4, 1, 3)),
        ((35, 35, 35, 35, 34), (4, 3, 2, 1, 0)),
        ((14, 16, 30, 15, 31, 16), (4, 1, 0, 3, 2, 5)),
        ((15, 16, 32, 14, 15, 32), (1, 4, 0, 5, 3, 2)),
        ((16, 14, 100, 15, 5, 30), (2, 0, 4, 1, 5, 3)),
        ((32, 14, 16, 15, 15, 32), (5, 4, 3, 2, 1, 0)),
    ]:
        yield permutation(shape, axes)
