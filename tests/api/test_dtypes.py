"""Conversions and sums against stock MLX and NumPy, bit for bit."""

import mlx.core as mx
import numpy as np
import pytest
import reference
from support import NUMPY_TYPES, assert_same, dtypes, on_gpu, to_mlx, to_numpy

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("engine")
each_half = pytest.mark.parametrize("half", [mx.float16, mx.bfloat16], ids=str)


def every_value(half):
    return np.arange(65_536, dtype=np.uint16).view(NUMPY_TYPES[half])


def converted(values, dtype):
    """With an origin that is an array, which keeps a GPU on our own kernels."""
    return to_numpy(
        tc.read_slices(
            to_mlx(values), origin={0: [0]}, shape=values.shape, dtype=dtype
        )[0]
    )


def assert_converts(values, dtype):
    """Wherever astype specifies the value."""
    with np.errstate(all="ignore"):
        real = reference.convert(values, np.float64)
        if mx.issubdtype(dtype, mx.integer) and values.dtype.kind not in "biu":
            values = values[
                (real > mx.iinfo(dtype).min - 1) & (real < mx.iinfo(dtype).max)
            ]
        actual, expected = (
            converted(values, dtype),
            to_numpy(to_mlx(values).astype(dtype)),
        )
        nan = expected != expected
        assert_same(actual != actual, nan)
        assert_same(actual[~nan], expected[~nan])


@each_half
def test_every_half_value_to_every_dtype(half):
    for dtype in dtypes():
        assert_converts(every_value(half), dtype)


@each_half
def test_float32_rounds_to_the_nearest_even_half(half):
    with np.errstate(all="ignore"):
        exact = every_value(half).astype(np.float32)
        exact = np.sort(exact[np.isfinite(exact)])
        ties = (exact[1:].astype(np.float64) / 2 + exact[:-1] / 2).astype(np.float32)
        near = [np.nextafter(ties, np.float32(way)) for way in (-np.inf, np.inf)]
        values = np.concatenate(
            [exact, ties, *near, np.float32([65520, 3.4e38, np.inf])]
        )
        assert_same(converted(values, half), values.astype(NUMPY_TYPES[half]))


@each_half
def test_every_half_value_in_a_sum(half):
    a = every_value(half)
    b = np.random.default_rng(0).permutation(a)
    actual = to_numpy(tc.copy_slice(to_mlx(a), to_mlx(b), accumulate=True))
    with np.errstate(all="ignore"):
        expected = (a.astype(np.float32) + b.astype(np.float32)).astype(a.dtype)
        # A GPU may flush subnormal float32 values to zero.
        normal = (
            np.minimum.reduce([abs(x.astype(np.float32)) for x in (a, b, expected)])
            > 2e-38
        )
        compared = normal if on_gpu() else expected == expected
    assert_same(actual[compared], expected[compared])


def random_bits(dtype, count):
    raw = np.random.default_rng(0).integers(0, 256, count * dtype.size, np.uint8)
    return raw > 127 if dtype == mx.bool_ else raw.view(NUMPY_TYPES[dtype])


def test_every_pair_of_dtypes():
    for source in dtypes():
        small = reference.convert(
            np.linspace(-300, 300, 1001, dtype=np.float32), NUMPY_TYPES[source]
        )
        for dtype in dtypes():
            assert_converts(np.concatenate([random_bits(source, 1001), small]), dtype)


def test_the_same_dtype_keeps_every_bit():
    for dtype in dtypes():
        values = random_bits(dtype, 120 * 170).reshape(120, 170)
        assert_same(tc.read_slice(to_mlx(values).T), values.T)
        assert_same(tc.read_slice(to_mlx(values), step=(1, -1)), values[:, ::-1])


def test_integer_sums_wrap_and_bools_or():
    for dtype in [t for t in dtypes() if not mx.issubdtype(t, mx.inexact)]:
        rows = random_bits(dtype, 5 * 37).reshape(5, 37)
        result = tc.copy_slices(mx.zeros(37, dtype), to_mlx(rows), accumulate=True)
        assert_same(result, np.add.reduce(rows, dtype=rows.dtype))
