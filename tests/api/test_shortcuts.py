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


@pytest.mark.parametrize("rows", [16, 17, 32, 49])
@pytest.mark.parametrize("width", [1, 3])
def test_columns_that_are_taken_a_few_rows_at_a_time(rows, width):
    x = np.arange(rows * 30 * width, dtype=np.int32).reshape(rows, 30, width)
    index = np.s_[:, np.random.default_rng(rows).integers(0, 30, 300)]
    ours, values = tc.at(mx.array(x))[index], x[index].copy()
    assert_same(ours.get(dtype=mx.float32), values.astype(np.float32))
    np.add.at(x, index, values)
    assert_same(ours.add(mx.array(values)), x)


def test_tall_regions_that_meet_in_different_rows_keep_their_turns():
    if on_gpu():
        pytest.skip("a GPU takes overlapping regions in any order")
    values = np.arange(20 * 80, dtype=np.int32).reshape(20, 80)
    starts, expected = np.arange(20) % 5, np.zeros(84, np.int32)
    for start, row in zip(starts, values, strict=True):
        expected[start : start + 80 : 2] = row[::2]
    source = mx.array(values.T.copy()).T
    result = tc.copy_slices(
        mx.zeros(84, mx.int32), source, src_step=2, dst_origin={0: starts}, dst_step=2
    )
    assert_same(result, expected)


@pytest.mark.parametrize("size", [2, 7, 8])
def test_each_start_on_a_ring(size):
    starts = np.arange(-9, 18)
    rows = np.arange(len(starts))
    x = np.arange(len(rows) * 8, dtype=np.int32).reshape(-1, 8)
    index = (rows[:, None], (starts[:, None] + np.arange(size)) % 8)
    ours = tc.at(mx.array(x))[rows, tc.span(starts, size)]
    assert_same(ours.get(bounds={1: "wrap"}), x[index])
    x[index] = values = -x[:, :size]
    assert_same(ours.set(mx.array(values), bounds={1: "wrap"}), x)


@pytest.mark.parametrize("accumulate", [False, True])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    "starts",
    [[0, 3], [0, 2], [1, 5], [-1, 3]],
    ids=["apart", "overlap", "cut", "cut first"],
)
def test_gradients_of_items_that_are_nearly_slices(accumulate, step, starts):
    def paste(*items):
        return tc.copy_slices(
            mx.zeros(7),
            items,
            dst_origin={0: starts},
            src_step=(step,),
            bounds="clip",
            accumulate=accumulate,
        )

    _, gradients = mx.vjp(paste, [mx.ones(3), mx.ones(3)], [mx.arange(1.0, 8)])
    left = np.pad(np.arange(1.0, 8), 1)
    for start, gradient in zip(starts[::-1], gradients[::-1], strict=True):
        assert gradient.tolist() == left[start + 1 : start + 4][::step].tolist()
        left[start + 1 : start + 4] *= accumulate


def test_the_gradient_of_a_fill_whose_one_possible_element_is_left_out():
    def fill(value, size):
        return tc.copy_slice(
            mx.zeros(2), value, dst_origin=1, dst_shape=(size,), bounds="clip"
        )

    values, sizes = mx.ones(4), mx.array([0, 1, 0, 5])
    mx.eval([mx.full(4, 7.0) for _ in range(8)])  # leaves dirty buffers in MLX's cache
    assert mx.grad(lambda v: mx.vmap(fill)(v, sizes).sum())(values).tolist() == [
        0,
        1,
        0,
        1,
    ]
