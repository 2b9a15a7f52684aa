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
    assert (
        extra_bytes(
            lambda pool: tc.copy_slice(pool, pool, src_origin={0: 1}, src_shape={0: 64})
        )
        < 5 * MB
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


def test_inplace_keeps_one_buffer_while_running_ahead():
    def decode(pool):
        totals = []
        for step in range(30):
            pool = tc.copy_slices(
                pool, mx.ones((1, 128)), dst_origin={0: [3, 4], 1: step}, inplace=True
            )
            totals.append(tc.read_slices(pool, origin={0: [3]}, shape={0: 1}).sum())
            mx.async_eval(totals[-1])
            mx.eval(totals[-2:-1])
        assert [total.item() for total in totals] == [
            128 * (step + 1) for step in range(30)
        ]
        return pool

    assert extra_bytes(decode) < MB


@pytest.mark.parametrize("trace", [mx.grad, mx.vmap, mx.compile])
def test_inplace_refuses_traced_inputs(trace):
    with pytest.raises(
        ValueError, match="inplace=True cannot be used under grad, vmap or compile"
    ):
        trace(lambda x: tc.copy_slice(x, 1, inplace=True).sum())(mx.zeros((2, 2)))


def test_inplace_refuses_elements_that_share_memory():
    one = mx.array(1.0)
    with pytest.raises(ValueError, match="its elements share memory"):
        mx.eval(tc.copy_slice(mx.broadcast_to(one, (3, 3)), 5, inplace=True))
    assert one.item() == 1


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
