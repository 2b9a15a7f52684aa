"""What a copy means, in NumPy and Python integers, with no code of the library's.

A side is its storage and `offsets`, the storage position of every logical coordinate.
"""

import math
from dataclasses import dataclass

import numpy as np


@dataclass
class Region:
    origin: list
    shape: list
    step: list
    modes: list | None = None  # by default all raise


def strided_offsets(shape, strides, offset=0):
    result = np.full(shape, offset, np.int64)
    for index, stride in zip(np.indices(shape), strides, strict=True):
        result += index * stride
    return result


def untiled(physical, tiling):
    """Reads an array of fragments, ordered by level, as its logical axes."""
    order = sorted(
        (level, axis) for axis, count in enumerate(tiling) for level in range(count)
    )
    by_axis = sorted(range(len(order)), key=lambda i: order[i][::-1])
    shape = [
        math.prod(
            n for n, (_, a) in zip(physical.shape, order, strict=True) if a == axis
        )
        for axis in range(len(tiling))
    ]
    return physical.transpose(by_axis).reshape(shape)


# What becomes of a position. An element has the greatest of those of its coordinates.
# An empty axis has one position that is never moved, but may be outside or clipped.
MOVED, UNMOVED, OUTSIDE, CLIPPED = range(4)


def fold(index, extent, mode):
    """As np.pad, which test_edges.py compares it with."""
    if mode == "edge" or extent == 1:
        return min(max(index, 0), extent - 1)
    if mode == "wrap":
        return index % extent
    length = extent - (mode == "reflect")
    lap, rest = divmod(index, length)
    return extent - 1 - rest if lap % 2 else rest


def positions(extent, origin, size, step, mode):
    """The index and the fate of each position on an axis."""
    missing = CLIPPED if mode == "clip" else OUTSIDE
    if size <= 0:
        fits = mode != "raise" or -(step < 0) <= origin <= extent
        return [(0, UNMOVED if fits and size == 0 and mode != "clip" else missing)]
    indices = [origin + k * step for k in range(size)]
    if mode not in ("raise", "clip") and extent:
        indices = [fold(i, extent, mode) for i in indices]
    return [(i, MOVED) if 0 <= i < extent else (0, missing) for i in indices]


def select(offsets, region):
    """The storage position and the fate of each element of a region."""
    modes = region.modes or ["raise"] * offsets.ndim
    axes = [
        np.array(positions(*each), np.int64).T
        for each in zip(
            offsets.shape, region.origin, region.shape, region.step, modes, strict=True
        )
    ]
    offsets = (
        offsets if offsets.size else np.zeros([n + 1 for n in offsets.shape], np.int64)
    )
    places = np.asarray(offsets[np.ix_(*(indices for indices, _ in axes))])
    fates = np.zeros(places.shape, np.int64)
    for along in np.ix_(*(fate for _, fate in axes)):
        fates = np.maximum(fates, along)
    return places, fates


def moves(src_offsets, src_region, dst_offsets, dst_region, accumulate=False):
    """The (source, destination) positions of one region, or None if it is an error."""
    target, fates = select(dst_offsets, dst_region)
    source, src_fates = (
        x.reshape(target.shape)
        if x.size == target.size
        else np.broadcast_to(x, target.shape)
        for x in select(src_offsets, src_region)
    )
    fates = np.maximum(fates, src_fates)
    if (fates == OUTSIDE).any():
        return None
    source, target = source[fates == MOVED], target[fates == MOVED]
    if accumulate:
        return source, target
    _, last = np.unique(target[::-1], return_index=True)
    return source[::-1][last], target[::-1][last]


def convert(values, dtype):
    if values.dtype.kind == "c" and np.dtype(dtype).kind not in "cb":
        values = values.real
    with np.errstate(all="ignore"):
        return values.astype(dtype)


def apply(dst, src, all_moves, accumulate=False):
    result = dst.copy().reshape(-1)
    values = convert(src.reshape(-1), dst.dtype)
    for source, target in filter(None, all_moves):
        if accumulate:
            np.add.at(result, target, values[source])
        else:
            result[target] = values[source]
    return result.reshape(dst.shape)


def gradients(cotangent, src_shape, all_moves, accumulate):
    """With respect to dst and src."""
    left = cotangent.copy().reshape(-1)
    src = np.zeros(math.prod(src_shape), cotangent.dtype)
    for source, target in filter(None, reversed(all_moves)):
        np.add.at(src, source, left[target])
        if not accumulate:
            left[target] = 0
    return left.reshape(cotangent.shape), src.reshape(src_shape)
