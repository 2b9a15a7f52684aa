"""A piece of work: our call, and the ways to do the same with any peer library."""

import functools
import math
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np


def numpy_type(name: str) -> np.dtype:
    if name == "bfloat16":
        import ml_dtypes  # which the CUDA benchmark does without

        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(name)


def itemsize(name: str) -> int:
    return 2 if name == "bfloat16" else np.dtype(name).itemsize


@dataclass
class Array:
    """Row-major storage, which a case sees permuted or through a View."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    axes: tuple[int, ...] | None = None
    view: dict | None = None

    @property
    def seen_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[a] for a in self.axes) if self.axes else self.shape

    def values(self, seed: int) -> np.ndarray:
        """Small integers, so that every conversion and most sums are exact."""
        pattern = np.random.default_rng(seed).integers(0, 8, 100_003)
        pattern = pattern.astype(np.float32).astype(numpy_type(self.dtype))
        size = math.prod(self.shape)
        return np.tile(pattern[:size], -(-size // len(pattern)))[:size].reshape(
            self.shape
        )


@dataclass
class Items:
    """A list of separate arrays."""

    shapes: list[tuple[int, ...]]
    dtype: str = "float32"
    axes = view = None

    def values(self, seed: int) -> list[np.ndarray]:
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])
        parts = np.split(Array((ends[-1],), self.dtype).values(seed), ends[:-1])
        return [part.reshape(s) for part, s in zip(parts, self.shapes, strict=True)]


# idiom(library, dst, src, **tables) gives the result, and may overwrite dst. In a
# backward case, dst is the cotangent and the result is the gradient of src.
Idiom = Callable[..., object]


@dataclass
class Case:
    name: str
    function: str | Callable  # one of ours by name, or a call(dst, src, **tables)
    dst: Array | None  # None in a read
    src: Array | Items | None  # None where src is dst
    arguments: Callable[..., dict] | None  # from the tables to a named function's
    idioms: list[Idiom]
    bytes: float  # as many as a memcpy with the same traffic moves
    tables: dict[str, np.ndarray] = field(default_factory=dict)
    cotangent: Array | None = None  # set in a backward case
    regions: int = 1
    group: str = ""


def differentiated(idiom: Idiom) -> Idiom:
    """The gradient of a forward idiom that has no dst, as each library derives it."""
    forwards: dict[object, Callable | None] = weakref.WeakKeyDictionary()

    def gradient(lib, cotangent, src, **tables):
        if lib not in forwards:
            forward = functools.partial(idiom, weakref.proxy(lib), None, **tables)
            forwards[lib] = None if forward(src) is None else forward
        result = forwards[lib] and lib.gradient(forwards[lib], src, cotangent)
        return result if result is None or isinstance(src, list) else lib.fresh(result)

    return gradient


def both_ways(
    case: Case, result: tuple[int, ...], by_hand: list[Idiom], derived: list[Idiom]
) -> Iterator[Case]:
    """A case, and where it has one its gradient: by hand, and of some forward idioms."""
    yield case
    if "float" in case.src.dtype:
        idioms = [*by_hand, *map(differentiated, derived)]
        cotangent = Array(result, case.src.dtype)
        yield replace(
            case, name=f"{case.name}, backward", idioms=idioms, cotangent=cotangent
        )


def traffic(elements: int, source: str, target: str) -> float:
    return elements * (itemsize(source) + itemsize(target)) / 2
