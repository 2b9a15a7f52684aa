"""The four operations."""

# A quantized view is a View whose results are tuples, which overloads can only overlap.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Sequence
from typing import (
    TYPE_CHECKING,
    TypedDict,
    overload,
)

import mlx.core as mx

from . import _core, _operands
from ._types import Axes, Bounds, Mode, Planes, Stream, Transform
from ._view import QuantizedView, View

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _CopyOptions(TypedDict, total=False):
    dst_origin: Axes
    dst_shape: Axes
    dst_step: Axes
    src_origin: Axes
    src_shape: Axes
    src_step: Axes
    transform: Transform
    accumulate: bool
    bounds: Mode
    dst_bounds: Bounds | None
    src_bounds: Bounds | None
    inplace: bool
    stream: Stream


class _ReadOptions(TypedDict, total=False):
    origin: Axes
    shape: Axes
    step: Axes
    dtype: mx.Dtype | None
    bounds: Bounds
    fill: complex | mx.array
    stream: Stream


@overload
def copy_slice(
    dst: QuantizedView, src: QuantizedView, **options: Unpack[_CopyOptions]
) -> Planes: ...
@overload
def copy_slice(
    dst: mx.array | View,
    src: mx.array | View | complex,
    **options: Unpack[_CopyOptions],
) -> mx.array: ...
def copy_slice(
    dst: mx.array | View,
    src: mx.array | View | complex,
    *,
    dst_origin: Axes = None,
    dst_shape: Axes = None,
    dst_step: Axes = None,
    src_origin: Axes = None,
    src_shape: Axes = None,
    src_step: Axes = None,
    transform: Transform = None,
    accumulate: bool = False,
    bounds: Mode = "raise",
    dst_bounds: Bounds | None = None,
    src_bounds: Bounds | None = None,
    inplace: bool = False,
    stream: Stream = None,
) -> mx.array | Planes:
    """Return ``dst`` with a region of ``src`` written into it.

    Origins, shapes and steps are sequences with an entry for each axis, or dicts
    ``{axis: entry}``. An entry may be an MLX integer array, which is read
    when the copy runs. ``dst``'s buffer is reused where nothing else holds it.

    Args:
        dst: The array or view to write into. The result has its array's shape and dtype.
        src: An array or view, or a scalar that fills the region.
        dst_origin: Default 0, or the last index where the step is negative.
        dst_shape: In elements copied. By default the source region's shape; another
            shape reshapes or broadcasts the source region.
        dst_step: Default 1, and never 0.
        src_origin: As ``dst_origin``.
        src_shape: By default the rest of ``src`` from its origin.
        src_step: As ``dst_step``.
        transform: An elementwise function applied to the source region.
        accumulate: Add to ``dst`` instead of replacing.
        bounds: What an index outside its axis means. ``"raise"`` an ``IndexError``;
            ``"clip"`` it away; or map it as ``np.pad`` does, with ``"wrap"``,
            ``"edge"``, ``"reflect"`` or ``"symmetric"``. ``dst`` takes the last three
            only with ``accumulate``.
        dst_bounds: A mode in place of ``bounds``, or ``{axis: mode}``, whose other axes raise.
        src_bounds: As ``dst_bounds``.
        inplace: Write into ``dst``'s buffer whoever else holds it. Not under grad or vmap.
        stream: The stream or device to run on.

    >>> cache = mx.zeros((2, 4), mx.int32)
    >>> tc.copy_slice(cache, mx.array([7, 8]), dst_origin={1: mx.array(2)}).tolist()
    [[0, 0, 7, 0], [0, 0, 8, 0]]
    """
    target, source, guard = (
        (dst, src, None)
        if type(dst) is type(src) is mx.array
        else _operands.for_copy("copy_slice", dst, src, transform, accumulate, stream)
    )
    return _core.copy(
        False,
        target,
        source,
        None,
        guard,
        dst_origin,
        dst_shape,
        dst_step,
        src_origin,
        src_shape,
        src_step,
        transform,
        accumulate,
        bounds,
        dst_bounds,
        src_bounds,
        inplace,
        stream,
    )


@overload
def copy_slices(
    dst: QuantizedView, src: QuantizedView, **options: Unpack[_CopyOptions]
) -> Planes: ...
@overload
def copy_slices(
    dst: mx.array | View,
    src: mx.array | View | complex | Sequence[mx.array],
    **options: Unpack[_CopyOptions],
) -> mx.array: ...
def copy_slices(
    dst: mx.array | View,
    src: mx.array | View | complex | Sequence[mx.array],
    *,
    dst_origin: Axes = None,
    dst_shape: Axes = None,
    dst_step: Axes = None,
    src_origin: Axes = None,
    src_shape: Axes = None,
    src_step: Axes = None,
    transform: Transform = None,
    accumulate: bool = False,
    bounds: Mode = "raise",
    dst_bounds: Bounds | None = None,
    src_bounds: Bounds | None = None,
    inplace: bool = False,
    stream: Stream = None,
) -> mx.array | Planes:
    """Return ``dst`` with ``n`` regions written into it, in one operation.

    The parameters are those of ``copy_slice``, but an entry may hold ``n`` values.
    Unless ``src_origin`` does, ``src`` is a stack: region ``i`` comes from ``src[i]``.
    A list of arrays is a stack whose items may differ in shape. Where destinations
    overlap, the last region wins on the CPU.

    >>> rows = mx.array([[1, 2, 0], [3, 0, 0]])
    >>> packed = mx.zeros(3, mx.int32)
    >>> tc.copy_slices(packed, rows, src_shape={0: [2, 1]}, dst_origin={0: [0, 2]}).tolist()
    [1, 2, 3]
    """
    target: _core.Operand
    source: _core.Operand | None
    items = guard = None
    if type(dst) is type(src) is mx.array:
        target, source = dst, src
    elif isinstance(src, list | tuple):
        target, source, items = _operands.for_list("copy_slices", dst), None, src
    else:
        target, source, guard = _operands.for_copy(
            "copy_slices", dst, src, transform, accumulate, stream
        )
    return _core.copy(
        True,
        target,
        source,
        items,
        guard,
        dst_origin,
        dst_shape,
        dst_step,
        src_origin,
        src_shape,
        src_step,
        transform,
        accumulate,
        bounds,
        dst_bounds,
        src_bounds,
        inplace,
        stream,
    )


@overload
def read_slice(src: QuantizedView, **options: Unpack[_ReadOptions]) -> Planes: ...
@overload
def read_slice(src: mx.array | View, **options: Unpack[_ReadOptions]) -> mx.array: ...
def read_slice(
    src: mx.array | View,
    *,
    origin: Axes = None,
    shape: Axes = None,
    step: Axes = None,
    dtype: mx.Dtype | None = None,
    bounds: Bounds = "raise",
    fill: complex | mx.array = 0,
    stream: Stream = None,
) -> mx.array | Planes:
    """Return a region of ``src`` as a new row-major array.

    ``origin``, ``shape`` and ``step`` are as ``copy_slice``'s ``src_*``, but the shape
    is made of host values. ``dtype`` converts the result. ``bounds`` is as
    ``src_bounds``, and what ``"clip"`` drops reads as ``fill``, a scalar or 0-d array.

    >>> tc.read_slice(mx.arange(1, 4), origin=(-1,), shape=(3,), bounds="clip").tolist()
    [0, 1, 2]
    """
    source, gaps = _operands.for_read("read_slice", src, dtype, fill, stream)
    return _core.read(
        False, source, None, origin, shape, step, dtype, bounds, gaps, stream
    )


@overload
def read_slices(src: QuantizedView, **options: Unpack[_ReadOptions]) -> Planes: ...
@overload
def read_slices(
    src: mx.array | View | Sequence[mx.array], **options: Unpack[_ReadOptions]
) -> mx.array: ...
def read_slices(
    src: mx.array | View | Sequence[mx.array],
    *,
    origin: Axes = None,
    shape: Axes = None,
    step: Axes = None,
    dtype: mx.Dtype | None = None,
    bounds: Bounds = "raise",
    fill: complex | mx.array = 0,
    stream: Stream = None,
) -> mx.array | Planes:
    """Return ``n`` regions of ``src`` as a new array of shape ``[n, *shape]``.

    The parameters are those of ``read_slice``, but an origin or step may hold ``n``
    values, and ``src`` may be a list of arrays, with one region from each.

    >>> tc.read_slices(mx.arange(10), origin={0: mx.array([6, 1])}, shape={0: 3}).tolist()
    [[6, 7, 8], [1, 2, 3]]
    """
    if not isinstance(src, list | tuple):
        source, gaps = _operands.for_read("read_slices", src, dtype, fill, stream)
        return _core.read(
            True, source, None, origin, shape, step, dtype, bounds, gaps, stream
        )
    gaps = None
    if src and isinstance(src[0], mx.array):  # or else the core says what is wrong
        _, gaps = _operands.for_read("read_slices", src[0], dtype, fill, stream)
    return _core.read(True, None, src, origin, shape, step, dtype, bounds, gaps, stream)
