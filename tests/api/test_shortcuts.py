"""The very edges of what the planner and the threads take for granted."""

import mlx.core as mx
import numpy as np
import pytest
from support import assert_same, on_gpu

import mlx_tcopy as tc
from mlx_tcopy import _core

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture(autouse=True, params=[1, 2, 3])
def threads(request):
    _core.use_tiny_thresholds(True)
    tc.set_num_threads(request.param)


def assert_gradient_of_reads(starts, sizes, total, step=1):
    """Each element's gradient is the number of regions that hold it."""

    def spread(x):
        return tc.copy_slices(
            mx.zeros((len(sizes), 4)),
            x,
            src_origin={0: starts},
            src_shape={0: sizes},
            src_step=(step,),
            dst_origin={0: range(len(sizes))},
        ).sum()

    held = np.concatenate(
        [s + step * np.arange(n) for s, n in zip(starts, sizes, strict=True)]
    )
    mx.eval(
        [mx.full(total, 7.0) for _ in range(4)]
    )  # leaves dirty buffers in MLX's cache
    assert (
        mx.grad(spread)(mx.ones(total)).tolist()
        == np.bincount(held, minlength=total).tolist()
    )


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("shift", [-1, 1], ids=["overlap", "gap"])
@pytest.mark.parametrize("sizes", [[2, 3, 1, 4] * 6, [2, 3], [4, 1]], ids=len)
def test_regions_that_lie_end_to_end_but_for_one_element(sizes, shift, step):
    sizes = np.array(sizes)
    for place in range(1, len(sizes)):
        lowest = sizes.cumsum() - sizes + shift * (np.arange(len(sizes)) >= place)
        assert_gradient_of_reads(
            lowest + (sizes - 1) * (step < 0), sizes, int(sizes.sum()) + shift, step
        )


@pytest.mark.parametrize("longest", [0, 1, 255, 256, 511])
def test_one_long_region_among_short_ones_keeps_its_turn(longest):
    if on_gpu():
        pytest.skip("a GPU takes overlapping regions in any order")
    starts, sizes = np.repeat([900, 500, 0, 0], 256), np.ones(1024, int)
    sizes[512 + longest] = 1000
    for _ in range(20):
        result = tc.copy_slices(
            mx.zeros(1000),
            mx.broadcast_to(mx.arange(1024)[:, None], (1024, 1000)),
            dst_origin={0: starts},
            dst_shape={0: sizes},
        )
        assert result.tolist() == [1023] + [512 + longest] * 999


@pytest.mark.parametrize("column", [0, 63, 64, 127, 128, 199])
def test_the_gradient_of_wide_rows_of_which_a_later_region_hides_a_corner(column):
    rows, columns = [0, 3], [0, column]

    def write(tiles):
        origin = {0: rows, 1: columns}
        return tc.copy_slices(mx.zeros((9, 400)), tiles, dst_origin=origin).sum()

    seen = np.ones((2, 6, 200), np.float32)
    seen[0, 3:, column:] = 0
    assert_same(mx.grad(write)(mx.ones(seen.shape)), seen)


def test_a_ragged_column_that_crosses_the_row_it_goes_to():
    values = np.arange(200 * 200, dtype=np.int32).reshape(200, 200)
    x, size = mx.array(values), mx.array(100)
    x = tc.copy_slice(
        x,
        x,
        src_origin=(1, 0),
        src_shape=(size, 1),
        src_step=(2, 1),
        dst_origin=(199, 0),
        dst_shape=(1, size),
        dst_step=(2, 1),
    )
    values[199, :100] = values[1::2, 0].copy()
    assert_same(x, values)


@pytest.mark.parametrize("shift", [-3, -2, -1, 1, 2, 3])
def test_a_slide_through_rows_that_interleave(shift):
    values = np.arange(2000, dtype=np.int32)
    x, places = mx.array(values), 3 + 2 * np.arange(900) + 3 * np.arange(2)[:, None]
    x = tc.copy_slice(
        tc.View(x, (2, 900), (3, 2), 3 + shift), tc.View(x, (2, 900), (3, 2), 3)
    )
    values[places + shift] = values[places]
    assert_same(x, values)


def test_origins_that_turn_bad_after_they_were_checked():
    if on_gpu():
        pytest.skip("a GPU skips the regions, and keeps no record for checked origins")
    origins = mx.array(np.arange(1024))
    result = tc.copy_slices(mx.zeros(1024), 1, dst_origin={0: origins}, dst_shape=(1,))
    np.asarray(origins)[:256] = -9
    with pytest.raises(IndexError, match="Region 0"):
        tc.check(result)
    assert result.tolist() == [0] * 256 + [1] * 768
