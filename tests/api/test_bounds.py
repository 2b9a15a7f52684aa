"""Values at the integer limits."""

import itertools

import mlx.core as mx
import numpy as np
import pytest
from support import INTEGER_TYPES, lazy

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")

LIMITS = [
    -(2**63),
    -(2**63) + 1,
    -(2**32),
    -(2**31),
    -1,
    0,
    1,
    3,
    4,
    2**31 - 1,
    2**31,
    2**32 + 1,
    2**63 - 1,
]


def filled(origin, size, step):
    """Which of 4 indices a region holds, in exact arithmetic."""
    return [
        (i - origin) % step == 0 and 0 <= (i - origin) // step < size for i in range(4)
    ]


@pytest.mark.parametrize(
    "spell", [int, lambda x: lazy(x, mx.int64)], ids=["host", "array"]
)
@pytest.mark.parametrize("step", [s for s in LIMITS if s])
def test_origins_sizes_and_steps_at_the_limits(spell, step):
    for origin, size in itertools.product(LIMITS, LIMITS):
        row = filled(origin, size, step)
        fits = sum(row) == size and -(step < 0) <= origin <= 4

        def fill(bounds, origin=origin, size=size):
            return tc.copy_slice(
                mx.zeros((3, 4), mx.bool_),
                True,
                dst_origin=(1, spell(origin)),
                dst_shape=(1, spell(size)),
                dst_step=(1, step),
                bounds=bounds,
            ).tolist()

        assert fill("clip") == [[False] * 4, row, [False] * 4], (origin, size)
        if fits:
            assert fill("raise")[1] == row
        else:
            with pytest.raises(IndexError):
                fill("raise")


@pytest.mark.parametrize("dtype", INTEGER_TYPES, ids=str)
def test_the_extremes_of_each_dtype_stay_exact(dtype):
    least, most = mx.iinfo(dtype).min, mx.iinfo(dtype).max
    origins = mx.array(
        np.array([most, least, 1] * 4, object).astype(str(dtype).rpartition(".")[2])
    )
    result = tc.read_slices(
        mx.arange(1, 9),
        origin={0: mx.maximum(origins, origins)},
        shape=(1,),
        bounds="clip",
    )
    assert result.tolist() == [[0], [int(least == 0)], [2]] * 4
    with pytest.raises(IndexError, match=str(most)):
        mx.eval(tc.read_slice(mx.arange(9), origin={0: origins[0]}, shape=(1,)))


@pytest.mark.parametrize("spell", [int, mx.array, lazy])
def test_reversing_a_row_of_length_0(spell):
    row = tc.read_slice(mx.arange(3), origin=(spell(-1),), shape=(0,), step=(-1,))
    assert row.tolist() == []
    with pytest.raises(IndexError):
        mx.eval(tc.read_slice(mx.arange(3), origin=(spell(-1),), shape=(0,)))
