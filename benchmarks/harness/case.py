"""A piece of work: our call, and the ways to do the same with any peer library."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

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


# idiom(library, dst, src, **tables) gives the result, and may overwrite dst. In a
# backward case, dst is the cotangent and the result is the gradient of src.
Idiom = Callable[..., object]


@dataclass
class Case:
    name: str
    function: str
    dst: Array | None  # None in a read
    src: Array | None  # None where src is dst
    arguments: Callable[..., dict]  # from the tables to our keyword arguments
    idioms: list[Idiom]
    bytes: float  # as many as a memcpy with the same traffic moves
    tables: dict[str, np.ndarray] = field(default_factory=dict)
    cotangent: Array | None = None  # set in a backward case
    regions: int = 1
    group: str = ""


def traffic(elements: int, source: str, target: str) -> float:
    return elements * (itemsize(source) + itemsize(target)) / 2
