"""Devices, dtypes and conversions that the tests share."""

import os
import subprocess
import sys
import textwrap

import ml_dtypes
import mlx.core as mx
import numpy as np

# Set for tests/toolchain/emulator, where an emulated GPU runs what is scheduled on the CPU stream.
EMULATED = os.environ.get("TCOPY_EMULATED", "")
DEVICES = [mx.cpu, mx.gpu] if mx.is_available(mx.gpu) else [mx.cpu]

NUMPY_TYPES = {
    mx.bool_: np.bool_,
    mx.uint8: np.uint8,
    mx.uint16: np.uint16,
    mx.uint32: np.uint32,
    mx.uint64: np.uint64,
    mx.int8: np.int8,
    mx.int16: np.int16,
    mx.int32: np.int32,
    mx.int64: np.int64,
    mx.float16: np.float16,
    mx.bfloat16: ml_dtypes.bfloat16,
    mx.float32: np.float32,
    mx.float64: np.float64,
    mx.complex64: np.complex64,
}
INTEGER_TYPES = [t for t in NUMPY_TYPES if mx.issubdtype(t, mx.integer)]


def on_gpu():
    return bool(EMULATED) or mx.default_device() == mx.gpu


def dtypes():
    """Those that the current device has."""
    return [t for t in NUMPY_TYPES if t != mx.float64 or not on_gpu()]


def to_mlx(values):
    """Keeps the dtype and every bit."""
    if values.dtype == ml_dtypes.bfloat16:
        return mx.array(values.view(np.uint16)).view(mx.bfloat16)
    dtype = next(t for t, n in NUMPY_TYPES.items() if n == values.dtype)
    return mx.array(values, dtype)


def to_numpy(array):
    mx.eval(array)
    if array.dtype == mx.bfloat16:
        return np.array(array.view(mx.uint16)).view(ml_dtypes.bfloat16)
    return np.array(array)


def lazy(values, dtype=mx.int32):
    """An array that the host cannot read at the call."""
    return mx.array(values, dtype) + mx.array(0, dtype)


def script(code, **options):
    """Runs code in a new process, on the current device."""
    head = f"import mlx.core as mx, mlx_tcopy as tc\nmx.set_default_device(mx.{mx.default_device().type.name})\n"
    command = [sys.executable, "-c", head + textwrap.dedent(code)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=60, **options
    )


def assert_same(actual, expected):
    """Equal in shape, dtype and bits."""
    actual, expected = (
        to_numpy(x) if isinstance(x, mx.array) else np.asarray(x)
        for x in (actual, expected)
    )
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        raise AssertionError("equal values with different bits")
