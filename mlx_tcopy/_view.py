"""Views: other layouts over an array's elements."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import mlx.core as mx

from . import _core

_Integers = Iterable[SupportsIndex] | SupportsIndex


def _integer(name: str, value: Any, least: int = -(2**63)) -> int:
    number: int = value
    if type(value) is not int:
        if (
            isinstance(value, bool | type | mx.array)
            or hasattr(value, "mask")
            or not hasattr(value, "__index__")
        ):
            raise TypeError(f"[View] {name} takes host integers, not {value!r}.")
        number = operator.index(value)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"[View] {name} {number} overflows a 64-bit integer.")
    if number < least:
        raise ValueError(f"[View] {name} must be at least {least}, not {number}.")
    return number


def _integers(name: str, values: _Integers | None) -> tuple[int, ...] | None:
    if values is None:
        return None
    if isinstance(values, Iterable) and not isinstance(values, bytes | bytearray):
        return tuple([_integer(name, value) for value in values])
    return (_integer(name, values),)


def _require_array(name: str, value: object) -> None:
    if not isinstance(value, mx.array):
        raise TypeError(
            f"[View] {name} must be an mx.array, not {type(value).__name__}."
        )


def _element_type(a: mx.array, dtype: mx.Dtype | None) -> mx.Dtype:
    _require_array("a", a)
    if dtype is not None and not isinstance(dtype, mx.Dtype):
        raise TypeError(f"[View] dtype must be an mx.Dtype, not {dtype!r}.")
    return a.dtype if dtype is None else dtype


def _dtype_name(dtype: mx.Dtype) -> str:
    return str(dtype).rpartition(".")[2]


class View:
    """Another layout for the elements of ``a``, taken in row-major order.

    A view stands wherever ``src`` or ``dst`` does, and regions are then in its
    coordinates. With a view as ``dst``, the result is the updated ``a``.

    Args:
        a: The array. The view holds it, and copies nothing.
        shape: The physical shape. By default ``a``'s; but with ``strides`` alone the
            view has no extent, and takes the other side's region.
        strides: In the view's own elements, of any sign. By default row-major.
        offset: The first element, in the view's own elements.
        dtype: Reinterprets the bytes.
        tiling: How many physical axes each logical axis is stored as. Physical axes
            are ordered by level, coarsest first.

    >>> columns = tc.View(mx.arange(6), (2, 3), strides=(1, 2))
    >>> tc.read_slice(columns).tolist()
    [[0, 2, 4], [1, 3, 5]]
    >>> tc.View(mx.zeros((4, 2, 32, 32)), tiling=(2, 2)).shape
    (128, 64)
    """

    __slots__ = ("_array", "_dtype", "_form", "_format", "_layout", "_operand")
    _operand: _core.Operand
    _format: (
        str | None
    )  # of a view that only moves bits, which the other side must match

    def __init__(
        self,
        a: mx.array,
        shape: _Integers | None = None,
        strides: _Integers | None = None,
        offset: SupportsIndex = 0,
        *,
        dtype: mx.Dtype | None = None,
        tiling: _Integers | None = None,
    ) -> None:
        element = _element_type(a, dtype)
        steps, counts = _integers("strides", strides), _integers("tiling", tiling)
        first = _integer("offset", offset)
        other = None if element == a.dtype else element
        layout = _core.View.strided(
            _integers("shape", shape), steps, first, other, counts or ()
        )
        self._set(a, layout, other, None, strides=steps, offset=first, tiling=counts)
        if counts == () and self.shape != ():
            raise ValueError("[View] The tiling () does not fit a view that has axes.")

    def _set(
        self,
        a: mx.array,
        layout: _core.View,
        dtype: mx.Dtype | None,
        bit_format: str | None,
        /,
        **form: object,
    ) -> None:
        layout.shape_over(a)  # raises unless the view fits
        self._array, self._layout, self._operand = a, layout, (a, layout)
        self._dtype, self._format, self._form = dtype, bit_format, form

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The logical shape, or ``None`` for a view without an extent."""
        # Not stored, because `a += b` can give the array another shape and dtype.
        shape = self._layout.shape_over(self._array)
        return None if shape is None else tuple(shape)

    @property
    def size(self) -> int | None:
        """The number of logical elements, or ``None`` for a view without an extent."""
        return None if (shape := self.shape) is None else math.prod(shape)

    @property
    def dtype(self) -> mx.Dtype:
        """The element type; for a packed or quantized view, that of its storage."""
        return self._array.dtype if self._dtype is None else self._dtype

    def __repr__(self) -> str:
        form = "".join(f", {key}={value}" for key, value in self._form.items() if value)
        return f"View(shape={self.shape}, dtype={_dtype_name(self.dtype)}{form})"

    @staticmethod
    def matrix(
        a: mx.array,
        rows: SupportsIndex,
        columns: SupportsIndex,
        *,
        dtype: mx.Dtype | None = None,
        row_bytes: SupportsIndex | None = None,
        matrices: SupportsIndex | None = None,
        matrix_bytes: SupportsIndex | None = None,
    ) -> View:
        """View ``a`` as a matrix with a row pitch in bytes, or as several.

        Element ``[k, i, j]`` lies at byte ``k*matrix_bytes + i*row_bytes +
        j*itemsize``. The last row needs no padding.

        >>> raw = mx.arange(6, dtype=mx.uint8)
        >>> tc.read_slice(tc.View.matrix(raw, 2, 2, row_bytes=4)).tolist()
        [[0, 1], [4, 5]]
        """
        item = _element_type(a, dtype).size
        height, width = _integer("rows", rows, 0), _integer("columns", columns, 0)
        pitch = _integer("row_bytes", width * item if row_bytes is None else row_bytes)
        if pitch % item or pitch < width * item:
            raise ValueError(
                f"[View] row_bytes {pitch} must be a multiple of the item size {item} "
                f"and hold a row of {width} elements, which is {width * item} bytes."
            )
        span = _integer(
            "matrix_bytes", height * pitch if matrix_bytes is None else matrix_bytes
        )
        if (pitch and span % pitch) or span < height * pitch:
            raise ValueError(
                f"[View] matrix_bytes {span} must be a multiple of row_bytes {pitch} "
                f"and hold {height} rows, which is {height * pitch} bytes."
            )
        if matrices is None:
            return View(a, (height, width), (pitch // item, 1), dtype=dtype)
        shape = (_integer("matrices", matrices, 0), height, width)
        return View(a, shape, (span // item, pitch // item, 1), dtype=dtype)

    @staticmethod
    def packed(a: mx.array, bits: SupportsIndex) -> View:
        """View the last axis of unsigned ``a`` as a stream of ``bits``-wide elements.

        The least significant bit comes first. On the last axis, origins and sizes
        must fall on byte boundaries. A read returns packed storage.

        >>> nibbles = tc.View.packed(mx.array([0x21, 0x43], mx.uint8), 4)
        >>> nibbles.shape, hex(tc.read_slice(nibbles, origin=(2,)).item())
        ((4,), '0x43')
        """
        _require_array("a", a)
        width = _integer("bits", bits)
        if not 1 <= width <= 8:
            raise ValueError(f"[View] bits must be from 1 to 8, not {width}.")
        if not mx.issubdtype(a.dtype, mx.unsignedinteger):
            raise ValueError(
                f"[View] A packed view needs an unsigned array, not {_dtype_name(a.dtype)}."
            )
        view = View.__new__(View)
        view._set(
            a, _core.View.packed(width), None, f"packed with bits {width}", bits=width
        )
        return view

    @staticmethod
    def quantized(
        w: mx.array,
        scales: mx.array,
        biases: mx.array | None = None,
        *,
        group_size: SupportsIndex,
        bits: SupportsIndex,
        global_scale: mx.array | float | None = None,
    ) -> QuantizedView:
        """View what ``mx.quantize`` returns, in unquantized coordinates.

        All planes are copied together, losslessly, and results are tuples of planes.
        On the last axis, origins and sizes must be multiples of ``group_size``. For
        nvfp4, pass the ``global_scale`` that was used: both sides must share it.

        >>> planes = mx.quantize(mx.ones((8, 128)), group_size=64, bits=4)
        >>> view = tc.View.quantized(*planes, group_size=64, bits=4)
        >>> [plane.shape for plane in tc.read_slice(view, shape=(2, 64))]
        [(2, 8), (2, 1), (2, 1)]
        """
        planes = (w, scales) if biases is None else (w, scales, biases)
        return QuantizedView(planes, group_size, bits, global_scale)


_PlaneType = tuple[tuple[int, ...], mx.Dtype]


@functools.lru_cache(maxsize=256)
def _quantized_form(
    group: int,
    bits: int,
    w: _PlaneType,
    scales: _PlaneType,
    biases: _PlaneType | None = None,
) -> tuple[tuple[_core.View, ...], str]:
    """The layouts of the data and the scales, and the format."""
    (w_shape, w_dtype), (shape, dtype) = w, scales
    if w_dtype != mx.uint32 or bits > 8 or group * bits % 32 or group > 2**20:
        raise ValueError(
            f"[View] A group of {group} {bits}-bit elements in {_dtype_name(w_dtype)} is "
            "not quantized storage: groups fill whole uint32 words, at 8 bits or fewer."
        )
    words = group * bits // 32
    if not shape or w_shape != (*shape[:-1], shape[-1] * words):
        raise ValueError(
            f"[View] w {w_shape} and scales {shape} do not fit group_size {group} "
            f"and bits {bits}: the last axis has {words} words for each scale."
        )
    if biases and biases != scales:
        raise ValueError(
            f"[View] biases {biases[0]} must have the shape and dtype of scales {shape}."
        )
    if mx.issubdtype(dtype, mx.floating) != bool(biases):
        raise ValueError(
            f"[View] Scales of {_dtype_name(dtype)} come {'without' if biases else 'with'} "
            "biases. Pass all that mx.quantize returned."
        )
    return (
        (_core.View.grouped(group, words), *[_core.View.grouped(group, 1)] * 2),
        f"quantized with group_size {group}, bits {bits} and {_dtype_name(dtype)} scales",
    )


class QuantizedView(View):
    """The type of ``View.quantized(...)``."""

    __slots__ = ("_global_scale",)

    def __init__(
        self,
        planes: tuple[mx.array, ...],
        group_size: SupportsIndex,
        bits: SupportsIndex,
        global_scale: mx.array | float | None,
    ) -> None:
        types = []
        for plane in planes:
            if not isinstance(plane, mx.array):
                _require_array(("w", "scales", "biases")[len(types)], plane)
            types.append((plane.shape, plane.dtype))
        if isinstance(global_scale, mx.array) and global_scale.size != 1:
            raise ValueError(
                f"[View] global_scale must be one value, not shape {global_scale.shape}."
            )
        group, width = _integer("group_size", group_size, 2), _integer("bits", bits, 1)
        layouts, self._format = _quantized_form(group, width, *types)
        self._operand = list(zip(planes, layouts))  # noqa: B905 (strict= is slow)
        self._array, self._layout = planes[0], layouts[0]
        self._dtype, self._global_scale = None, global_scale
        self._form = {"group_size": group, "bits": width}
