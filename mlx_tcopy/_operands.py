"""Views and scalars, checked and put as the core takes them."""

from __future__ import annotations

import numbers
from typing import Any

import mlx.core as mx

from . import _core
from ._view import QuantizedView, View


def unwrap(
    function: str, name: str, operand: object
) -> tuple[_core.Operand, str | None]:
    """The core's operand, and the format of a view that only moves bits."""
    if isinstance(operand, View):
        return operand._operand, operand._format
    if isinstance(operand, mx.array):
        return operand, None
    raise TypeError(
        f"[{function}] {name} must be an mx.array or a View, not "
        f"{type(operand).__name__}. Convert it with mx.array({name})."
    )


def _scale_guard(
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


def _scalar(value: Any) -> Any:
    """A Python or NumPy scalar as a Python one; anything else as None."""
    if isinstance(value, mx.array | View) or hasattr(value, "mask"):
        return None
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        return value.item()
    return value if isinstance(value, numbers.Complex) else None


def _fill(function: str, value: Any, dtype: mx.Dtype, stream: Any) -> mx.array:
    if (
        isinstance(value, int) and not -(2**63) <= value < 2**63
    ):  # which mx.full cannot take
        if dtype != mx.uint64 or not 0 < value < 2**64:
            raise ValueError(
                f"[{function}] The fill value {value} overflows a 64-bit integer."
            )
        return mx.array(value - 2**64, mx.int64).astype(dtype, stream=stream)
    return mx.full((), value, dtype, stream=stream)


def _own_dtype(value: Any, dtype: mx.Dtype) -> mx.Dtype:
    """The type in which a scalar is transformed: its own kind, and no narrower than dst's."""
    if isinstance(value, bool):
        return mx.bool_
    if isinstance(value, int):
        return mx.uint64 if dtype == mx.uint64 and value >= 0 else mx.int64
    if isinstance(value, complex):
        return mx.complex64
    return mx.float64 if dtype == mx.float64 else mx.float32


def for_copy(
    function: str,
    dst: mx.array | View,
    src: object,
    transform: object,
    accumulate: object,
    stream: Any,
    names: tuple[str, str] = ("dst", "src"),
) -> tuple[_core.Operand, _core.Operand, mx.array | None]:
    """The destination, the source, and an array that forbids the copy unless it is 0."""
    target, dst_format = unwrap(function, names[0], dst)
    if (scalar := _scalar(src)) is not None:
        dtype = dst.dtype if transform is None else _own_dtype(scalar, dst.dtype)
        src = _fill(function, scalar, dtype, stream)
    source, src_format = unwrap(function, names[1], src)
    if (dst_format or src_format) and (
        scalar is not None or transform is not None or accumulate
    ):
        raise ValueError(
            f"[{function}] Packed and quantized views move bits and nothing else: "
            "no fill, transform or accumulate."
        )
    if dst_format != src_format:
        raise ValueError(
            f"[{function}] {names[0]} is {dst_format or 'plain'}, but {names[1]} is "
            f"{src_format or 'plain'}. Both sides must have the same format."
        )
    if isinstance(dst, QuantizedView) and isinstance(src, QuantizedView):
        return target, source, _scale_guard(function, dst, src, stream)
    return target, source, None


def for_list(function: str, dst: object) -> _core.Operand:
    """The destination of a list, whose items are plain."""
    target, bit_format = unwrap(function, "dst", dst)
    if bit_format:
        raise ValueError(
            f"[{function}] dst is {bit_format}, but a list src is plain. "
            "Both sides must have the same format."
        )
    return target


def for_read(
    function: str, src: Any, dtype: object, fill: Any, stream: Any
) -> tuple[_core.Operand, mx.array | None]:
    """The source, and the fill unless it is 0."""
    source, bit_format = unwrap(function, "src", src)
    if dtype is not None and not isinstance(dtype, mx.Dtype):
        raise TypeError(f"[{function}] dtype must be an mx.Dtype, not {dtype!r}.")
    scalar = fill if type(fill) is int else _scalar(fill)
    if bit_format and (dtype is not None or scalar != 0):
        raise ValueError(
            f"[{function}] Packed and quantized views move bits and nothing else: "
            "no dtype or fill."
        )
    if bit_format or (type(scalar) is int and scalar == 0):
        return source, None
    if scalar is not None:
        return source, _fill(function, scalar, dtype or src.dtype, stream)
    if not isinstance(fill, mx.array):
        raise TypeError(
            f"[{function}] fill must be a scalar or a 0-d mx.array, not "
            f"{type(fill).__name__}."
        )
    if fill.ndim:
        raise ValueError(f"[{function}] fill must be 0-d, not of shape {fill.shape}.")
    return source, fill
