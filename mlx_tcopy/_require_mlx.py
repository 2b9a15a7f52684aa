"""Imported first, so that a missing or mismatched MLX is an error that says what to do."""

import sys

from ._built import MLX_VERSION

_PIP = f'"{sys.executable}" -m pip install'
_REMEDY = (
    f'run: {_PIP} "mlx=={MLX_VERSION}"'
    if sys.platform == "darwin"
    else f'run: {_PIP} "mlx[cpu]=={MLX_VERSION}" '
    f'(for an NVIDIA GPU, "mlx[cuda13]=={MLX_VERSION}")'
)

try:
    import mlx.core
except ImportError as error:
    raise ImportError(
        f"mlx_tcopy needs MLX with a working back end ({error}). To mend it, {_REMEDY}"
    ) from error

_found = mlx.core.__version__  # type: ignore[attr-defined]
if _found != MLX_VERSION:
    raise ImportError(
        f"mlx_tcopy was built for MLX {MLX_VERSION}, but MLX {_found} is installed. "
        f"To mend it, {_REMEDY}"
    )
