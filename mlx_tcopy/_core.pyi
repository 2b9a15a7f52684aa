from collections.abc import Callable, Sequence
from typing import Any

import mlx.core as mx

class View:
    @staticmethod
    def strided(
        shape: Sequence[int] | None,
        strides: Sequence[int] | None,
        offset: int,
        dtype: mx.Dtype | None,
        tiling: Sequence[int],
        /,
    ) -> View: ...
    @staticmethod
    def packed(bits: int, /) -> View: ...
    @staticmethod
    def grouped(size: int, width: int, /) -> View: ...
    def shape_over(self, array: mx.array, /) -> list[int] | None: ...

class Span:
    def __init__(
        self, start: object, size: object, step: object, pad_to: object, /
    ) -> None: ...

Operand = mx.array | tuple[mx.array, View] | list[tuple[mx.array, View]]

def copy(
    batch: bool,
    dst: Operand,
    src: Operand | None,
    items: Sequence[mx.array] | None,
    guard: mx.array | None,
    dst_origin: object,
    dst_shape: object,
    dst_step: object,
    src_origin: object,
    src_shape: object,
    src_step: object,
    transform: Callable[[mx.array], mx.array] | None,
    accumulate: bool,
    bounds: str,
    dst_bounds: object,
    src_bounds: object,
    inplace: bool,
    stream: object,
    /,
) -> mx.array | tuple[mx.array, ...]: ...
def read(
    batch: bool,
    src: Operand | None,
    items: Sequence[mx.array] | None,
    origin: object,
    shape: object,
    step: object,
    dtype: mx.Dtype | None,
    bounds: object,
    fill: mx.array | None,
    stream: object,
    /,
) -> mx.array | tuple[mx.array, ...]: ...
def set(
    x: Operand,
    value: Operand,
    guard: mx.array | None,
    index: object,
    adds: bool,
    bounds: object,
    inplace: bool,
    stream: object,
    /,
) -> Any: ...
def get(
    x: Operand,
    index: object,
    dtype: mx.Dtype | None,
    bounds: object,
    fill: mx.array | None,
    stream: object,
    /,
) -> Any: ...
def check(arrays: list[mx.array], /) -> None: ...
def start_raising(
    main_thread: int | None, error_type: Callable[[str], type[Exception]], /
) -> None: ...
def cuda_launches(
    result: mx.array, /
) -> tuple[list[mx.array], list[int], list[tuple[object, ...]]]: ...
def take_all_mail() -> list[str]: ...
def is_readable(array: mx.array, /) -> bool: ...
def thread_count() -> int: ...
def set_thread_count(count: int, /) -> None: ...
def instruction_set() -> str: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str, /) -> None: ...
def use_tiny_thresholds(tiny: bool, /) -> None: ...
