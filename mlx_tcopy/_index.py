"""NumPy's indexing, as lazy and checked operations."""

# A quantized view is a View whose results are tuples, which overloads can only overlap.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Generic, SupportsIndex, TypeVar, overload

import mlx.core as mx

from . import _core, _operands
from ._types import Bounds, NumPyArray, Planes, Stream
from ._view import QuantizedView, View

Result = TypeVar("Result", mx.array, Planes)
Integers = SupportsIndex | mx.array | NumPyArray | Sequence[Any]


def span(
    start: Integers,
    size: Integers,
    step: Integers = 1,
    *,
    pad_to: SupportsIndex | None = None,
) -> _core.Span:
    """A slice for ``at``, whose start, size and step may be arrays.

    Those broadcast with the index's other arrays, and if one has an axis, the array axes
    come first in the result. A start never counts from the end.

    Args:
        start: The first index.
        size: How many indices. If it is an array, a write takes that many positions from
            the value's axis.
        step: From one index to the next, and never 0.
        pad_to: The axis's length in the result. ``get`` needs it with an array ``size``.

    >>> rows = tc.span([0, 2], [2, 3], pad_to=3)
    >>> tc.at(mx.arange(5))[rows].get(fill=-1).tolist()
    [[0, 1, -1], [2, 3, 4]]
    """
    return _core.Span(start, size, step, pad_to)


class Indexed(Generic[Result]):
    """What ``at(x)[index]`` gives. Each method is one operation, and leaves ``x`` as it is."""

    __slots__ = ("_index", "_x")
    _x: mx.array | View
    _index: object

    def get(
        self,
        *,
        dtype: mx.Dtype | None = None,
        bounds: Bounds = "raise",
        fill: complex | mx.array = 0,
        stream: Stream = None,
    ) -> Result:
        """Return ``x[index]`` as a new row-major array. The keywords are ``read_slice``'s."""
        x, gaps = _operands.for_read("at.get", self._x, dtype, fill, stream)
        result: Result = _core.get(x, self._index, dtype, bounds, gaps, stream)
        return result

    def set(
        self,
        value: mx.array | View | complex,
        *,
        bounds: Bounds = "raise",
        inplace: bool = False,
        stream: Stream = None,
    ) -> Result:
        """Return ``x`` after ``x[index] = value``. Among repeats, the last wins on the CPU."""
        x = self._x
        target, source, guard = (
            (x, value, None)
            if type(x) is type(value) is mx.array
            else _operands.for_copy("at.set", x, value, None, False, stream, _NAMES)
        )
        result: Result = _core.set(
            target, source, guard, self._index, False, bounds, inplace, stream
        )
        return result

    def add(
        self,
        value: mx.array | View | complex,
        *,
        bounds: Bounds = "raise",
        inplace: bool = False,
        stream: Stream = None,
    ) -> Result:
        """Return ``x`` after ``np.add.at(x, index, value)``, so that repeats count."""
        operands = _operands.for_copy(
            "at.add", self._x, value, None, True, stream, _NAMES
        )
        result: Result = _core.set(
            *operands, self._index, True, bounds, inplace, stream
        )
        return result


_NAMES = ("x", "value")


class Indexer(Generic[Result]):
    """What ``at(x)`` gives."""

    __slots__ = ("_x",)
    _x: mx.array | View
    __iter__ = None  # or Python would index it for ever

    def __getitem__(self, index: object) -> Indexed[Result]:
        # A decode step makes hundreds of these, and __init__ would double their cost.
        indexed: Indexed[Result] = Indexed()
        indexed._x, indexed._index = self._x, index
        return indexed


@overload
def at(x: QuantizedView) -> Indexer[Planes]: ...
@overload
def at(x: mx.array | View) -> Indexer[mx.array]: ...
def at(x: mx.array | View) -> Indexer[Any]:
    """Index ``x`` as NumPy does: ``at(x)[index].get()``, ``.set(value)`` or ``.add(value)``.

    The index holds integers, slices, ``...``, ``None``, integer arrays and ``span``s.
    Python's integers and slices count from the end when negative. Values in arrays never
    do: ``bounds``, a mode or ``{axis of x: mode}``, says what they mean.

    >>> x = tc.at(mx.zeros((2, 3), mx.int32))[[0, 1], [2, 0]].set(7)
    >>> x.tolist(), tc.at(x)[:, [-1, 3]].get(bounds="wrap").tolist()
    ([[0, 0, 7], [7, 0, 0]], [[7, 0], [0, 7]])
    """
    if type(x) is not mx.array:
        _operands.unwrap("at", "x", x)
    indexer: Indexer[Any] = Indexer()
    indexer._x = x
    return indexer
