"""Small appends, and how cost grows with the regions and with the pool."""

import mlx.core as mx
import numpy as np

import mlx_tcopy as tc

from ..harness.measure import race

STEPS = 64


def chain(step, state):
    """A run of 64 steps in one graph, on state that it keeps."""

    def run():
        nonlocal state
        for i in range(STEPS):
            state = step(state, i)
        mx.eval(state)
        return state

    return run


def compare(title, make_state, ours, stock):
    runs = {"ours": chain(ours, make_state()), "stock": chain(stock, make_state())}
    results = [run() for run in runs.values()]
    if not all(
        mx.array_equal(a, b)
        for a, b in zip(
            *(r if isinstance(r, tuple) else (r,) for r in results), strict=True
        )
    ):
        raise AssertionError(f"{title}: the results disagree")
    del results
    times = race(**runs)
    print(
        f"{title:44}{times['ours'] / STEPS * 1e6:8.2f} us {times['stock'] / times['ours']:6.2f}x stock"
    )


def appends():
    k = mx.random.normal((1, 8, 1, 128)).astype(mx.float16)
    positions = [mx.array([i]) for i in range(STEPS)]

    def cache():
        return mx.zeros((1, 8, 1024, 128), mx.float16)

    def assign(cache, i):
        cache[..., i : i + 1, :] = k
        return cache

    compare(
        "one-token append, int origin",
        cache,
        lambda c, i: tc.copy_slice(c, k, dst_origin={2: i}),
        assign,
    )
    compare(
        "one-token append, tc.at",
        cache,
        lambda c, i: tc.at(c)[..., i : i + 1, :].set(k),
        assign,
    )
    compare(
        "one-token append, array origin",
        cache,
        lambda c, i: tc.copy_slice(c, k, dst_origin={2: positions[i]}),
        lambda c, i: mx.slice_update(c, k, positions[i], (2,)),
    )
    compare(
        "one-token append, origin computed once",
        cache,
        *computed_origins(k, STEPS),
    )
    compare(
        "one-token append, origin computed each time",
        cache,
        *computed_origins(k, 1),
    )


def computed_origins(k, uses):
    """Our step and stock MLX's, with an origin that the same evaluation computes."""
    start, position = mx.array([0]), None

    def origin(i):
        nonlocal position
        if i % uses == 0:
            position = start + i
        return position

    return (
        lambda c, i: tc.copy_slice(c, k, dst_origin={2: origin(i)}),
        lambda c, i: mx.slice_update(c, k, origin(i), (2,)),
    )


def quantized_appends(tokens):
    form = {"group_size": 64, "bits": 4}
    new = mx.quantize(mx.random.normal((1, 8, tokens, 128)).astype(mx.float16), **form)
    source = tc.View.quantized(*new, **form)

    def planes():
        return tuple(
            mx.zeros((1, 8, STEPS * tokens, p.shape[-1]), p.dtype) for p in new
        )

    def ours(cache, i):
        return tc.copy_slice(
            tc.View.quantized(*cache, **form), source, dst_origin={2: i * tokens}
        )

    def stock(cache, i):
        for plane, part in zip(cache, new, strict=True):
            plane[..., i * tokens : (i + 1) * tokens, :] = part
        return cache

    compare(f"quantized KV append, {tokens} tokens", planes, ours, stock)


def paged_write(blocks, count):
    pool = mx.zeros((blocks, 16, 8, 128), mx.float16)
    slots = np.random.default_rng(0).choice(blocks * 16, count, replace=False)
    origin = {0: mx.array(slots // 16), 1: mx.array(slots % 16)}
    k = mx.ones((count, 8, 128), mx.float16)
    mx.eval(pool, k)

    def run():
        nonlocal pool
        pool = tc.copy_slices(pool, k, dst_origin=origin)
        mx.eval(pool)

    return run


def scaling():
    sizes = [(2000, 2000), (2000, 20_000), (20_000, 2000)]
    for blocks, count in sizes:
        run = paged_write(blocks, count)
        mx.synchronize()
        mx.reset_peak_memory()
        seconds = race(run=run)["run"]
        extra = max(mx.get_peak_memory() - mx.get_active_memory(), 0)
        print(
            f"paged write, {count:6} regions, {blocks * 32768 / 1e6:4.0f} MB pool {seconds * 1e3:7.3f} ms, {extra} more bytes"
        )


def running_ahead(blocks):
    pool = mx.zeros((blocks, 16, 8, 128), mx.float16)
    k, table = mx.ones((4, 8, 128), mx.float16), mx.arange(4) * 100

    def run():
        nonlocal pool
        last = None
        for i in range(STEPS):
            pool = tc.copy_slices(
                pool, k, dst_origin={0: table, 1: i % 16}, inplace=True
            )
            total = tc.read_slices(pool, origin={0: table}, shape={0: 1})[..., 0].sum()
            mx.async_eval(total)
            if last is not None:
                last.item()
            last = total
        last.item()

    return run


def main():
    appends()
    for tokens in (1, 16, 256):
        quantized_appends(tokens)
    scaling()
    for name, seconds in race(
        **{"16 MB": running_ahead(500), "1.6 GB": running_ahead(50_000)}
    ).items():
        print(
            f"write then read, one step ahead, {name:6} pool {seconds / STEPS * 1e6:7.1f} us a step"
        )
