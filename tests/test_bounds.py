"""Errors that are found while a copy runs, and values at the integer limits."""

import itertools
import subprocess
import sys
import threading

import mlx.core as mx
import numpy as np
import pytest
from support import INTEGER_TYPES, lazy

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")
MESSAGE = r"\[copy_slice\] dst region \[7, 9\) does not fit axis 0 of size 8\."


def late_fault():
    return tc.copy_slice(mx.zeros(8), mx.ones(2), dst_origin={0: lazy(7)})


def test_the_region_is_skipped_and_raised_once():
    result = late_fault()
    assert result.tolist() == [0] * 8
    with pytest.raises(IndexError, match=MESSAGE):
        tc.check()
    tc.check()


def test_the_other_regions_are_still_copied():
    result = tc.read_slices(mx.arange(1, 5), origin={0: lazy([0, 3, 2])}, shape=(2,))
    assert result.tolist() == [[1, 2], [0, 0], [3, 4]]
    with pytest.raises(IndexError, match=r"Region 1: src region \[3, 5\)"):
        tc.check()


def test_check_waits_for_pending_work():
    slow = (mx.ones((300, 300)) @ mx.ones((300, 300))).max().astype(mx.int32)
    mx.async_eval(tc.copy_slice(mx.zeros(8), mx.ones(2), dst_origin={0: slow - 293}))
    with pytest.raises(IndexError, match=MESSAGE):
        tc.check()


def test_the_next_call_raises():
    mx.eval(late_fault())
    mx.synchronize()
    with pytest.raises(IndexError, match=MESSAGE):
        tc.read_slice(mx.zeros(1))


def test_the_next_evaluation_raises_and_can_be_repeated():
    innocent = tc.read_slice(mx.arange(3))
    mx.eval(late_fault())
    mx.synchronize()
    with pytest.raises(IndexError, match=MESSAGE):
        mx.eval(innocent)
    assert innocent.tolist() == [0, 1, 2]


def test_numpy_cannot_lose_the_error():
    innocent = tc.read_slice(mx.arange(3))
    mx.eval(late_fault())
    mx.synchronize()
    with pytest.raises(IndexError, match=MESSAGE):
        np.array(innocent)
        tc.check()


def test_only_the_thread_that_made_the_copy_sees_it():
    mx.eval(late_fault())
    outcomes = []
    other = threading.Thread(target=lambda: outcomes.append(tc.check()))
    other.start()
    other.join()
    assert outcomes == [None]
    with pytest.raises(IndexError, match=MESSAGE):
        tc.check()


def test_an_error_pending_at_exit_is_printed(device):
    code = f"""
import mlx.core as mx, mlx_tcopy as tc
mx.async_eval(tc.read_slice(mx.zeros(8), origin=(mx.array(4) + 4,), shape=(1,), stream=mx.{device.name}))
"""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "src region [8, 9) does not fit axis 0 of size 8" in done.stderr


def test_a_thousand_errors_leave_mlx_usable():
    for _ in range(1000):
        np.array(late_fault())
        with pytest.raises(IndexError, match=MESSAGE):
            tc.check()
    assert tc.read_slice(mx.arange(4) * 2, origin=(2,)).tolist() == [4, 6]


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
        fits = sum(row) == size and 0 <= origin <= 4

        def fill(bounds, origin=origin, size=size):
            result = tc.copy_slice(
                mx.zeros((3, 4), mx.bool_),
                True,
                dst_origin=(1, spell(origin)),
                dst_shape=(1, spell(size)),
                dst_step=(1, step),
                bounds=bounds,
            ).tolist()
            tc.check()
            return result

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
    mx.eval(tc.read_slice(mx.arange(9), origin={0: origins[0]}, shape=(1,)))
    with pytest.raises(IndexError, match=str(most)):
        tc.check()
