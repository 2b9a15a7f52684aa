"""Calls with views, scalars or planes, as calls on plain arrays and layouts."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import mlx.core as mx

from . import _core
from ._view import QuantizedView, View

Region = tuple[object, object, object]  # origin, shape and step
Plane = tuple[mx.array, _core.Layout | None]
Result = mx.array | tuple[mx.array, ...]


def _planes(function: str, name: str, operand: object) -> Sequence[Plane]:
    if isinstance(operand, mx.array):
        return [(operand, None)]
    if isinstance(operand, QuantizedView):
        return operand._planes
    if isinstance(operand, View):
        return [(operand._array, operand._layout)]
    raise TypeError(
        f"[{function}] {name} must be an mx.array or a View, not "
        f"{type(operand).__name__}. Convert it with mx.array({name})."
    )


def _bit_format(operand: object) -> str | None:
    return operand._format() if isinstance(operand, View) else None


def _scale_veto(
    function: str, dst: QuantizedView, src: QuantizedView, stream: Any
) -> mx.array | None:
    """Compare the global scales now, or return an array that is 1 if they differ."""
    a, b = dst._global_scale, src._global_scale
    if a is b:
        return None
    if a is not None and b is not None:
        a, b = (
            x if isinstance(x, mx.array) else mx.array(x, mx.float32) for x in (a, b)
        )
        if not (_core.is_readable(a) and _core.is_readable(b)):
            differ = mx.any(mx.not_equal(a, b, stream=stream), stream=stream)
            return differ.astype(mx.uint8, stream=stream)
        if a.item() == b.item():
            return None
    raise ValueError(
        f"[{function}] The two sides of an nvfp4 copy must share one global scale, "
        f"but dst has {_scale_text(a)} and src has {_scale_text(b)}."
    )


def _scale_text(scale: mx.array | float | None) -> str:
    if isinstance(scale, mx.array):
        return str(scale.item()) if _core.is_readable(scale) else "an array"
    return str(scale)


def _scalar(value: object) -> Any:
    """A Python or NumPy scalar as a Python one; anything else as None."""
    if (
        not isinstance(value, mx.array)
        and getattr(value, "shape", None) == ()
        and hasattr(value, "item")
    ):
        return value.item()
    return value if isinstance(value, numbers.Complex) else None


def copy(
    batch: bool,
    dst: object,
    dst_region: Region,
    src: object,
    src_region: Region,
    transform: Callable[[mx.array], mx.array] | None,
    accumulate: bool,
    bounds: str,
    inplace: bool,
    stream: Any,
) -> Result:
    if type(dst) is mx.array and type(src) is mx.array:
        return _core.copy(
            batch,
            dst,
            None,
            *dst_region,
            src,
            None,
            *src_region,
            transform,
            bool(accumulate),
            bounds,
            bool(inplace),
            stream,
            True,
            None,
        )

    function = "copy_slices" if batch else "copy_slice"
    targets = _planes(function, "dst", dst)
    if (scalar := _scalar(src)) is not None:
        dtype = dst.dtype if isinstance(dst, View) else targets[0][0].dtype
        src = mx.full((), scalar, dtype, stream=stream)
    sources = _planes(function, "src", src)

    formats = _bit_format(dst), _bit_format(src)
    if any(formats) and (scalar is not None or transform is not None or accumulate):
        raise ValueError(
            f"[{function}] Packed and quantized views move bits and nothing else: "
            "no fill, transform or accumulate."
        )
    if formats[0] != formats[1]:
        raise ValueError(
            f"[{function}] dst is {formats[0] or 'plain'}, but src is "
            f"{formats[1] or 'plain'}. Both sides must have the same format."
        )
    veto = None
    if isinstance(dst, QuantizedView) and isinstance(src, QuantizedView):
        veto = _scale_veto(function, dst, src, stream)

    options = transform, bool(accumulate), bounds, bool(inplace), stream
    results = tuple(
        _core.copy(
            batch, *target, *dst_region, *source, *src_region, *options, i == 0, veto
        )
        for i, (target, source) in enumerate(zip(targets, sources, strict=True))
    )
    return results if isinstance(dst, QuantizedView) else results[0]


def read(
    batch: bool,
    src: object,
    region: Region,
    dtype: mx.Dtype | None,
    bounds: str,
    stream: Any,
) -> Result:
    if type(src) is mx.array and dtype is None:
        return _core.read(batch, src, None, *region, src.dtype, bounds, stream, True)

    function = "read_slices" if batch else "read_slice"
    sources = _planes(function, "src", src)
    if dtype is not None and not isinstance(dtype, mx.Dtype):
        raise TypeError(f"[{function}] dtype must be an mx.Dtype, not {dtype!r}.")
    if dtype is not None and _bit_format(src):
        raise ValueError(
            f"[{function}] Packed and quantized views move bits and nothing else: no dtype."
        )
    if dtype is None and isinstance(src, View) and not _bit_format(src):
        dtype = src.dtype
    results = tuple(
        _core.read(
            batch,
            array,
            layout,
            *region,
            array.dtype if dtype is None else dtype,
            bounds,
            stream,
            i == 0,
        )
        for i, (array, layout) in enumerate(sources)
    )
    return results if isinstance(src, QuantizedView) else results[0]
