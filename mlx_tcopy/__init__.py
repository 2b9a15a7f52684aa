"""Fast, safe, differentiable region copies for MLX.

>>> import mlx.core as mx, mlx_tcopy as tc
>>> tc.copy_slice(mx.zeros(4), mx.ones(2), dst_origin={0: 1}).tolist()
[0.0, 1.0, 1.0, 0.0]
"""

import pkgutil

# In a source checkout this folder shadows the installed one, which has the binary.
__path__ = pkgutil.extend_path(__path__, __name__)

from . import _require_mlx  # noqa: F401
from ._index import at, span
from ._ops import copy_slice, copy_slices, read_slice, read_slices
from ._runtime import check, get_num_threads, set_num_threads
from ._types import Axes, Bounds
from ._view import QuantizedView, View

__all__ = [
    "Axes",
    "Bounds",
    "QuantizedView",
    "View",
    "at",
    "check",
    "copy_slice",
    "copy_slices",
    "get_num_threads",
    "read_slice",
    "read_slices",
    "set_num_threads",
    "span",
]
