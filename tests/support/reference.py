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


def select(offsets, region):
    """The region's storage positions, with -1 outside, and whether it fits."""
    fits, indices = True, []
    for extent, origin, size, step in zip(
        offsets.shape, region.origin, region.shape, region.step, strict=True
    ):
        positions = [origin + k * step for k in range(size)]
        indices.append([i if 0 <= i < extent else extent for i in positions])
        fits &= (
            size >= 0 and extent not in indices[-1] and -(step < 0) <= origin <= extent
        )
    padded = np.full([n + 1 for n in offsets.shape], -1, np.int64)
    padded[tuple(slice(n) for n in offsets.shape)] = offsets
    return np.asarray(padded[np.ix_(*(np.array(i, np.int64) for i in indices))]), fits


def moves(src_offsets, src_region, dst_offsets, dst_region, clip):
    """The (source, destination) positions of one region, or None if it is an error."""
    source, src_fits = select(src_offsets, src_region)
    target, dst_fits = select(dst_offsets, dst_region)
    if not (clip or (src_fits and dst_fits)):
        return None
    if source.size == target.size:
        source = source.reshape(target.shape)
    source = np.broadcast_to(source, target.shape)
    kept = (source >= 0) & (target >= 0)
    return source[kept], target[kept]


def convert(values, dtype):
    if values.dtype.kind == "c" and np.dtype(dtype).kind not in "cb":
        values = values.real
    with np.errstate(all="ignore"):
        return values.astype(dtype)


def apply(dst, src, all_moves, accumulate=False):
    result = dst.copy().reshape(-1)
    values = convert(src.reshape(-1), dst.dtype)
    for source, target in filter(None, all_moves):
        result[target] = (
            result[target] + values[source] if accumulate else values[source]
        )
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
