"""100,000 decode steps, which must not grow the process."""

import contextlib
import resource
import sys

import mlx.core as mx

import mlx_tcopy as tc

STEPS = 100_000


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def main():
    pool = mx.zeros((512, 16, 8, 128), mx.float16)
    k, last, peaks = mx.ones((4, 8, 128), mx.float16), mx.array(0), []
    for step in range(STEPS):
        blocks = (mx.arange(4) * 128 + step // 16) % 512
        pool = tc.copy_slices(
            pool, k, dst_origin={0: blocks, 1: step % 16}, inplace=True
        )
        if step % 50 == 0:
            pool = tc.copy_slices(
                pool,
                pool,
                src_origin={0: blocks},
                src_shape={0: 1},
                dst_origin={0: blocks[::-1]},
                inplace=True,
            )
        total = tc.read_slices(
            pool, origin={0: blocks, 1: step % 16}, shape={0: 1, 1: 1}
        ).sum()
        mx.async_eval(total)
        if last.item() != 4096 * (step > 0):
            raise AssertionError(f"step {step - 1} read {last.item()}")
        last = total
        if step % 100 == 0:
            with contextlib.suppress(IndexError):
                tc.check(tc.read_slice(k, origin={0: blocks[0] + 4}, shape={0: 1}))
        if (step + 1) % (STEPS // 10) == 0:
            mx.synchronize()
            peaks.append(peak_bytes())
            print(
                f"{step + 1:7} steps: {peaks[-1] / 1e6:.1f} MB resident, {mx.get_active_memory() / 1e6:.3f} MB in MLX"
            )
    if peaks[-1] - peaks[0] > 1e6:
        raise AssertionError("memory grew")
