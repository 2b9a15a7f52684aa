"""When buffers are reused, and arrays past 2**31 elements."""

import mlx.core as mx
import numpy as np
import pytest
from support import assert_same, lazy, on_gpu

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")
MB = 1 << 20


def extra_bytes(update):
    """The most that MLX allocates while `update` replaces a 64 MB pool."""
    pool = mx.zeros((1024, 128, 128))
    mx.eval(pool)
    mx.synchronize()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    pool = update(pool)
    mx.eval(pool)
    return mx.get_peak_memory() - before


def chain(pool):
    for i in range(20):
        pool = tc.copy_slice(pool, mx.ones((8, 128)), dst_origin={0: i})
    return pool


def blocks(pool, **options):
    return tc.copy_slices(
        pool,
        pool,
        src_origin={0: lazy([1, 2])},
        src_shape={0: 1},
        dst_origin={0: lazy([2, 1])},
        **options,
    )


@pytest.mark.parametrize(
    "update",
    [
        chain,
        blocks,
        mx.compile(blocks),
        lambda pool: blocks(pool, accumulate=True),
        lambda pool: tc.copy_slice(pool, 1),
        lambda pool: tc.copy_slice(pool, mx.ones(128, mx.uint8), dst_shape=pool.shape),
        lambda pool: tc.copy_slice(pool, mx.ones(4), transform=mx.exp),
        lambda pool: tc.copy_slice(pool, pool, src_origin={0: 512}),
        lambda pool: tc.copy_slice(
            pool, tc.View(pool, (8, 8), (1, 8)), dst_origin={0: 5}
        ),
        lambda pool: tc.copy_slice(tc.View(pool, tiling=(2, 1)), mx.ones((3, 3))),
        lambda pool: tc.copy_slice(pool.T, mx.ones((3, 3))),
    ],
)
def test_a_buffer_that_nothing_else_holds_is_reused(update):
    assert extra_bytes(update) < MB


def test_an_overlapping_self_copy_takes_its_region_at_most():
    def reverse(pool):
        return tc.copy_slice(pool, pool, src_origin={0: 63}, src_step={0: -1})

    def slide(pool):
        return tc.copy_slice(pool, pool, src_origin={0: 1}, src_shape={0: 64})

    assert 4 * MB <= extra_bytes(reverse) < 5 * MB
    assert extra_bytes(slide) < (5 if on_gpu() else 1) * MB


def test_ragged_regions_are_staged_end_to_end():
    if on_gpu():
        pytest.skip("a GPU stages ragged regions at their greatest size")
    sizes = lazy([16] + [1] * 15)
    assert (
        31 * MB / 16
        <= extra_bytes(
            lambda pool: tc.copy_slices(
                pool,
                pool,
                src_origin={0: range(0, 1024, 64)},
                src_shape={0: sizes},
                dst_origin={0: range(1, 1024, 64)},
            )
        )
        < 3 * MB
    )


def test_regions_that_turn_out_to_be_apart_are_not_staged():
    if on_gpu():
        pytest.skip("a GPU is not stalled to look at its origins")
    rows = mx.arange(0, 512, 2)
    assert (
        extra_bytes(
            lambda pool: tc.copy_slices(
                pool,
                pool,
                src_origin={0: rows},
                src_shape={0: 1},
                dst_origin={0: rows + 1},
            )
        )
        < MB
    )


def test_a_held_buffer_is_left_alone():
    held = []
    assert extra_bytes(lambda pool: held.append(pool) or chain(pool)) >= 64 * MB
    assert not held[0].any()


def test_a_read_does_not_keep_its_source_alive():
    mx.synchronize()
    before = mx.get_active_memory()
    row = tc.read_slice(mx.ones((4096, 4096)), shape={0: 1})
    mx.eval(row)
    mx.synchronize()
    assert mx.get_active_memory() - before < MB


def test_a_broadcast_destination_is_not_written_through():
    dst = mx.broadcast_to(mx.array(1.0), (3, 3)) * 2
    assert tc.copy_slice(dst, 5, dst_shape=(1, 1)).sum().item() == 21


@pytest.mark.parametrize("wrap", [lambda f: f, mx.compile], ids=["plain", "compiled"])
def test_inplace_keeps_one_buffer_while_running_ahead(wrap):
    @wrap
    def one_step(pool, step):
        pool = tc.copy_slices(
            pool, mx.ones((1, 128)), dst_origin={0: [3, 4], 1: step}, inplace=True
        )
        return pool, tc.read_slices(pool, origin={0: [3]}, shape={0: 1}).sum()

    def decode(pool):
        totals = []
        for step in range(30):
            pool, total = one_step(pool, mx.array(step))
            totals.append(total)
            mx.async_eval(total)
            mx.eval(totals[-2:-1])
        assert [total.item() for total in totals] == [
            128 * (step + 1) for step in range(30)
        ]
        return pool

    assert extra_bytes(decode) < MB


def peak_of(compute):
    mx.synchronize()
    mx.reset_peak_memory()
    before = mx.get_active_memory()
    result = compute()
    mx.eval(result)
    return result, mx.get_peak_memory() - before


@pytest.mark.parametrize("rows", [[5, 9], [5, 5]], ids=["apart", "overlapping"])
@pytest.mark.parametrize(
    "wrap", [lambda x: x, lambda x: tc.View(x, (1 << 24,))], ids=["array", "view"]
)
def test_the_gradient_of_a_small_write_follows_the_regions(rows, wrap):
    pool = mx.zeros(1 << 24)
    gradient = mx.grad(
        lambda k: tc.copy_slices(
            wrap(pool), k, dst_origin={0: lazy(rows) * 1_000_000}
        ).sum()
    )
    result, peak = peak_of(lambda: gradient(mx.ones((2, 128))))
    assert result.sum(1).tolist() == [128 * (rows[0] != rows[1]), 128]
    assert peak < MB / 16


@pytest.mark.parametrize("spell", [np.array, lazy])
@pytest.mark.parametrize("sizes", [100_000, [100_000] * 5000], ids=["host", "ragged"])
def test_a_shared_item_is_transformed_once(spell, sizes):
    item, origins = mx.arange(100_000.0)[None], spell(np.arange(5000) % 7 - 99_999)
    result, peak = peak_of(
        lambda: tc.copy_slices(
            mx.zeros(100_000),
            item,
            src_shape={0: sizes},
            dst_origin={0: origins},
            bounds="clip",
            transform=mx.negative,
            accumulate=True,
        )
    )
    assert result[6].item() == pytest.approx(-99_999 * 714, rel=1e-4)
    assert peak < 3 * MB


@pytest.mark.parametrize("spell", [int, mx.array, lazy])
@pytest.mark.parametrize(
    ("length", "options"),
    [
        (4, lambda spell: {"dst_origin": {0: spell(-1000)}, "bounds": "clip"}),
        (4, lambda spell: {"src_shape": {0: spell(10**8)}, "bounds": "clip"}),
        (10**7, lambda spell: {"dst_origin": {0: spell(10**7 - 4)}, "bounds": "clip"}),
        (10**7, lambda spell: {"src_shape": {0: spell(4)}}),
    ],
)
def test_a_transform_takes_room_for_what_is_kept(length, options, spell):
    src = mx.broadcast_to(mx.array(2, mx.uint8), (10**8,))
    result, peak = peak_of(
        lambda: tc.copy_slice(
            mx.zeros(length, mx.uint8), src, transform=mx.square, **options(spell)
        )
    )
    assert result.sum() == 16
    assert peak < length + MB


@pytest.mark.large
def test_past_two_to_the_31_elements():
    rows, columns = 2**16 + 9, 2**15
    patch = np.arange(60, dtype=np.uint8).reshape(6, 10)
    big = mx.broadcast_to(mx.array(9, mx.uint8), (rows, columns))
    big = tc.copy_slice(big, mx.array(patch), dst_origin=(rows - 6, columns - 10))
    big = tc.copy_slices(
        big,
        mx.array(patch)[None],
        dst_origin=lazy([[2**16 - 3, 0], [7, 7]]),
        accumulate=True,
    )
    assert_same(tc.read_slice(big, origin=(rows - 6, columns - 10)), patch)
    assert_same(
        tc.read_slice(big.T, origin=lazy([0, 2**16 - 3]), shape=(10, 6)), patch.T + 9
    )
    flat = tc.View(big, (rows * columns,))
    assert tc.read_slice(flat, origin=(rows * columns - 2,)).tolist() == [58, 59]
    assert (
        tc.read_slices(flat, origin={0: lazy([2**31 + 1], mx.int64)}, shape=(1,)).item()
        == 40
    )
    if not on_gpu():
        big = tc.copy_slice(big, big, src_origin={0: 1})
        assert_same(
            tc.read_slice(big, origin=(rows - 7, columns - 10), shape=(6, 10)), patch
        )
