"""Many regions: paged pools, ragged batches, crops and overlap-add, forward and backward."""

import math

import numpy as np

from ..harness.case import Array, Case
from .windows import LONGEST_LOOP, read, write


def paged_append(random, n, backward, token=(8, 128)):
    blocks = max(64, n // 8)
    slots = random.choice(blocks * 16, n, replace=False)
    pool = Array((blocks, 16, *token), "float16")
    return write("paged KV append", pool, (1, 1), divmod(slots, 16), backward=backward)


def row_append(random, n, backward, heads=8, length=32):
    cache = Array((n, heads, length, 64), "float16")

    def forward(lib, x, k, rows, offsets):
        return lib.assign(x, (rows, slice(None), offsets), k)

    def gradient(lib, x, _, rows, offsets):
        return x[rows, :, offsets]

    return Case(
        "per-row cache append",
        "copy_slices",
        cache,
        Array((n, heads, 64), "float16"),
        lambda rows, offsets: {"dst_origin": {0: rows, 2: offsets}},
        [gradient if backward else forward],
        n * heads * 128,
        {"rows": np.arange(n), "offsets": random.integers(0, length, n)},
        cache if backward else None,
        n,
    )


def block_copies(random, n, backward, block=(16, 8, 64)):
    pool = Array((max(3 * n, 64), *block), "float16")
    a, b = random.choice(pool.shape[0], (2, n), replace=False)

    def forward(lib, x, _, a, b):
        return lib.assign(x, b, lib.take(x, a))

    def put(lib, x, _, a, b):
        return lib.put(x, b, lib.take(x, a))

    def gradient(lib, x, _, a, b):
        moved = lib.take(x, b)
        result = lib.assign(lib.fresh(x[:], None) if lib.name != "mlx" else x[:], b, 0)
        return lib.assign(result, a, lib.take(result, a) + moved)

    return Case(
        "block copies in a pool",
        "copy_slices",
        pool,
        None,
        lambda a, b: {"src_origin": {0: a}, "src_shape": {0: 1}, "dst_origin": {0: b}},
        [gradient] if backward else [forward, put],
        n * math.prod(block) * 2,
        {"a": a, "b": b},
        pool if backward else None,
        n,
    )


def ragged(random, n, backward, unpack, longest=64, width=64):
    lengths = np.minimum(random.geometric(3 / longest, n), longest)
    starts = np.cumsum(lengths) - lengths
    padded, packed = Array((n, longest, width)), Array((int(lengths.sum()), width))
    dst, src = (padded, packed) if unpack else (packed, padded)

    def rows_of(lib, starts, lengths):
        """The row of the padded array for each row of the packed one."""
        shifts = lib.arange(n) * longest - starts
        if lib.name == "mlx":  # which has no repeat by counts
            marks = lib.zeros(packed.shape[:1], "int32").at[starts[1:]].add(1)
            return lib.arange(packed.shape[0]) + shifts[marks.cumsum()]
        repeat = shifts.repeat if lib.name == "numpy" else shifts.repeat_interleave
        return lib.arange(packed.shape[0]) + repeat(lengths)

    def spans(starts, lengths):
        return enumerate(zip(starts.tolist(), lengths.tolist(), strict=True))

    def pack_rows(lib, _, x, **t):
        return lib.take(x.reshape((-1, width)), rows_of(lib, **t))

    def pack_loop(lib, out, x, **t):
        for i, (start, length) in spans(**t):
            out = lib.assign(out, slice(start, start + length), x[i, :length])
        return out

    def unpack_rows(lib, out, x, **t):
        rows = rows_of(lib, **t)
        if lib.name == "mlx":
            return lib.assign(out, (rows // longest, rows % longest), x)
        lib.put(out.reshape((-1, width)), rows, x)
        return out

    def unpack_loop(lib, out, x, **t):
        for i, (start, length) in spans(**t):
            out = lib.assign(out, (i, slice(length)), x[start : start + length])
        return out

    ways = [unpack_rows, unpack_loop] if unpack != backward else [pack_rows, pack_loop]
    ways = ways if n <= LONGEST_LOOP else ways[:1]
    if backward:
        ways = [
            lambda lib, x, _, way=way, **t: way(
                lib,
                None if way is pack_rows else lib.zeros(src.shape, src.dtype),
                x,
                **t,
            )
            for way in ways
        ]

    def arguments(starts, lengths):
        if unpack:
            return {
                "src_origin": {0: starts},
                "src_shape": {0: lengths},
                "dst_origin": {0: range(n)},
            }
        return {"src_shape": {0: lengths}, "dst_origin": {0: starts}}

    return Case(
        "ragged unpack" if unpack else "ragged pack",
        "copy_slices",
        dst,
        src,
        arguments,
        ways,
        math.prod(packed.shape) * 4,
        {"starts": starts, "lengths": lengths},
        dst if backward else None,
        n,
    )


def roll(random, n, backward, length=1024):
    """Each row is two ragged regions."""
    n = max(n // 2, 1)
    rows, shifts = Array((n, length)), random.integers(0, length, n)
    zeros, ids = np.zeros(n, np.int64), np.arange(n)
    tables = {
        "shifts": shifts,
        "rows": np.concatenate([ids, ids]),
        "source": np.concatenate([zeros, length - shifts]),
        "target": np.concatenate([shifts, zeros]),
        "size": np.concatenate([length - shifts, shifts]),
    }

    def doubled(lib, a, b, shifts, **_):
        x = a if backward else b
        twice = lib.permute(lib.broadcast(x, (2, n, length)), (1, 0, 2)).reshape(
            (n, 2 * length)
        )
        windows = lib.strided(twice, (n, length + 1, length), (2 * length, 1, 1))
        return windows[lib.arange(n), shifts if backward else length - shifts]

    def loop(lib, a, b, shifts, **_):
        x, out = (a, lib.zeros(rows.shape, rows.dtype)) if backward else (b, a)
        for i, shift in enumerate(shifts.tolist()):
            shift = length - shift if backward else shift
            out = lib.assign(out, (i, slice(shift, None)), x[i, : length - shift])
            out = lib.assign(out, (i, slice(shift)), x[i, length - shift :])
        return out

    return Case(
        "per-row roll",
        "copy_slices",
        rows,
        rows,
        lambda rows, source, target, size, **_: {
            "src_origin": (rows, source),
            "src_shape": (1, size),
            "dst_origin": (rows, target),
        },
        [doubled] + [loop] * (n <= LONGEST_LOOP),
        n * length * 4,
        tables,
        rows if backward else None,
        2 * n,
    )


def crops(random, n, backward, side=32):
    image = Array((1024, 1024, 3), "float32" if backward else "uint8")
    corners = random.integers(0, 1024 - side + 1, (2, n))
    return read(
        "random crops", image, (side, side), corners, dtype="float32", backward=backward
    )


def paste(random, n, backward, side=16):
    across = math.isqrt(2 * n) + 1
    cells = np.array(divmod(random.choice(across**2, n, replace=False), across))
    corners = cells * (side + 3) + random.integers(0, 4, (2, n))
    canvas = Array((across * (side + 3),) * 2 + (3,))
    return write("patch paste", canvas, (side, side), corners, backward=backward)


def audio(random, n, backward, frame=1024):
    hop = frame // 4
    signal = Array(((n + 3) * hop,))
    case = write(
        "audio overlap-add",
        signal,
        (frame,),
        [np.arange(n) * hop],
        add=True,
        backward=backward,
    )

    def by_quarters(lib, x, frames, **_):
        for k in range(4):
            x = lib.add(
                x,
                slice(k * hop, (k + n) * hop),
                frames[:, k * hop : (k + 1) * hop].reshape(-1),
            )
        return x

    if not backward:
        case.idioms.append(by_quarters)  # which only a constant hop allows
    return case


def blend(random, n, backward, side=32):
    across = math.isqrt(n - 1) + 1
    corners = np.array(divmod(np.arange(n), across)) * (side * 3 // 4)
    canvas = Array((int(corners.max()) + side,) * 2 + (3,))
    return write(
        "image overlap-add", canvas, (side, side), corners, add=True, backward=backward
    )


# The options keep the larger batches within a few hundred megabytes.
FAMILIES = [
    (paged_append, {}, {"token": (2, 64)}, {"token": (2, 16)}),
    (block_copies, {}, {"block": (8, 2, 16)}, {"block": (2, 16)}),
    (row_append, {}, {"heads": 2, "length": 16}, {"heads": 1, "length": 4}),
    (
        lambda *a, **k: ragged(*a, False, **k),
        {},
        {"longest": 32, "width": 16},
        {"longest": 16, "width": 4},
    ),
    (
        lambda *a, **k: ragged(*a, True, **k),
        {},
        {"longest": 32, "width": 16},
        {"longest": 16, "width": 4},
    ),
    (roll, {}, {"length": 256}, {"length": 32}),
    (crops, {}, {"side": 8}, {"side": 2}),
    (paste, {}, {"side": 8}, {"side": 2}),
    (audio, {}, {"frame": 256}, {"frame": 32}),
    (blend, {}, {"side": 8}, {"side": 4}),
]


def cases(counts=(1, 16, 256, 4096, 65_536, 1_000_000), directions=(False, True)):
    random = np.random.default_rng(0)
    for family, *options in FAMILIES:
        for n in counts:
            for backward in directions:
                case = family(
                    random, n, backward, **options[(n > 20_000) + (n > 200_000)]
                )
                case.name += f", n={n}" + " backward" * backward
                case.group = "batch"
                yield case
