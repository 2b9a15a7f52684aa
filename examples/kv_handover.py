"""Two processes hand the blocks of a sequence from one paged pool to another.

mlx.launch -n 2 python examples/kv_handover.py
"""

import mlx.core as mx

import mlx_tcopy as tc

POOL = (64, 16, 8, 128)  # blocks, slots, heads, width
SENDER_BLOCKS, RECEIVER_BLOCKS = mx.array([7, 3, 42]), mx.array([0, 9, 1])


def filled_pool() -> mx.array:
    return mx.random.normal(POOL, mx.float16, key=mx.random.key(0))


def send() -> None:
    blocks = tc.read_slices(filled_pool(), origin={0: SENDER_BLOCKS}, shape={0: 1})
    mx.eval(mx.distributed.send(blocks, 1))


def receive() -> None:
    blocks = mx.distributed.recv((len(RECEIVER_BLOCKS), 1, *POOL[1:]), mx.float16, 0)
    pool = tc.copy_slices(
        mx.zeros(POOL, mx.float16), blocks, dst_origin={0: RECEIVER_BLOCKS}
    )
    assert mx.array_equal(pool[RECEIVER_BLOCKS], filled_pool()[SENDER_BLOCKS])
    print(f"received {len(RECEIVER_BLOCKS)} blocks intact")


if __name__ == "__main__":
    group = mx.distributed.init(strict=True)
    (send, receive)[group.rank()]()
    mx.eval(
        mx.distributed.all_sum(mx.array(0))
    )  # neither leaves before the other is done
