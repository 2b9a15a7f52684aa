"""The types of arguments and results."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, SupportsIndex

import mlx.core as mx


class NumPyArray(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


Entry = SupportsIndex | mx.array | NumPyArray | Sequence[SupportsIndex] | None
Axes = Mapping[int, Entry] | Sequence[Entry] | Entry
Mode = Literal["raise", "clip", "wrap", "edge", "reflect", "symmetric"]
Bounds = Mode | Mapping[int, Mode]
Transform = Callable[[mx.array], mx.array] | None
Stream = mx.Stream | mx.ThreadLocalStream | mx.Device | mx.DeviceType | None
Planes = tuple[mx.array, ...]
