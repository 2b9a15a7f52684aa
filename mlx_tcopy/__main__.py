"""Checks real copies on each device, and prints their speed beside stock MLX."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version

import mlx.core as mx

import mlx_tcopy as tc

from . import _core

Update = Callable[[mx.array], mx.array]


def _noise(*shape: int, dtype: mx.Dtype = mx.float16) -> mx.array:
    values = mx.random.randint(0, 250, shape).astype(dtype)
    mx.eval(values)
    return values


def _assign(index: object, value: mx.array) -> Update:
    def update(dst: mx.array) -> mx.array:
        dst[index] = value
        return dst

    return update


def _cases() -> Iterator[tuple[str, tuple[int, ...], mx.Dtype, Update, Update]]:
    """A name, the destination's shape and dtype, our call and stock MLX's."""
    keys = _noise(1, 2000, 8, 128).transpose(0, 2, 3, 1)
    yield (
        "KV prefill, transposed",
        (1, 8, 128, 2048),
        mx.float16,
        lambda dst: tc.copy_slice(dst, keys, dst_origin={3: 48}),
        _assign((..., slice(48, None)), keys),
    )
    image = _noise(1080, 1920, 3, dtype=mx.uint8)
    yield (
        "RGB into RGBA",
        (1080, 1920, 4),
        mx.uint8,
        lambda dst: tc.copy_slice(dst, image),
        _assign((..., slice(3)), image),
    )
    tokens, slots = _noise(2048, 8, 128), mx.random.permutation(4096)[:2048]
    block, slot = slots // 16, slots % 16
    yield (
        "paged KV write, 2048 tokens",
        (256, 16, 8, 128),
        mx.float16,
        lambda dst: tc.copy_slices(dst, tokens, dst_origin={0: block, 1: slot}),
        _assign((block, slot), tokens),
    )
    frames, hops = _noise(2000, 1024, dtype=mx.float32), mx.arange(2000) * 256
    samples = hops[:, None] + mx.arange(1024)
    yield (
        "overlap-add, 2000 frames",
        (2003 * 256,),
        mx.float32,
        lambda dst: tc.copy_slices(dst, frames, dst_origin={0: hops}, accumulate=True),
        lambda dst: dst.at[samples].add(frames),
    )
    sprites = [_noise(8 + i % 25, 32, 4, dtype=mx.uint8) for i in range(64)]
    yield (
        "a list of 64, reflected",
        (64, 32, 36, 4),
        mx.uint8,
        lambda _: tc.read_slices(
            sprites, origin={1: -2}, shape=(32, 36, 4), bounds={0: "clip", 1: "reflect"}
        ),
        lambda _: mx.pad(
            mx.stack([mx.pad(x, [(0, 32 - len(x)), (0, 0), (0, 0)]) for x in sprites]),
            [(0, 0), (0, 0), (2, 2), (0, 0)],
            "reflect",
        ),
    )
    rows, lengths = _noise(512, 64, 64), mx.random.randint(0, 65, (512,))
    starts = mx.cumsum(lengths, inclusive=False)
    places = mx.where(
        mx.arange(64) < lengths[:, None], starts[:, None] + mx.arange(64), -1
    )
    rows = rows * (places >= 0)[..., None]  # so that stock MLX's padding writes zeros
    yield (
        "ragged pack, 512 rows",
        (512 * 64 + 1, 64),
        mx.float16,
        lambda dst: tc.copy_slices(
            dst, rows, src_shape={0: lengths}, dst_origin={0: starts}
        ),
        _assign(places, rows),
    )


def _run(
    update: Update, shape: tuple[int, ...], dtype: mx.Dtype
) -> tuple[mx.array, float]:
    """The result after several updates, and the median seconds of one."""
    dst, times = mx.zeros(shape, dtype), []
    for _ in range(9):
        start = time.perf_counter()
        dst = update(dst)
        mx.eval(dst)
        times.append(time.perf_counter() - start)
    return dst, statistics.median(times)


def _catches_a_late_offset() -> bool:
    late = mx.array([0, 2]) + 1
    try:
        tc.check(tc.copy_slice(mx.zeros((4, 4)), mx.ones((2, 2)), dst_origin=late))
    except IndexError:
        return True
    return False


def _check(device: mx.DeviceType) -> bool:
    detail = f" ({_core.instruction_set()}, {tc.get_num_threads()} threads)"
    print(
        f"\n{device.name + detail * (device == mx.cpu):32}{'ms':>8}{'stock':>9}{'faster':>9}"
    )
    passed = True
    for name, shape, dtype, ours, stock in _cases():
        (result, seconds), (expected, stock_seconds) = (
            _run(ours, shape, dtype),
            _run(stock, shape, dtype),
        )
        same = bool(mx.array_equal(result, expected))
        print(
            f"{name:32}{seconds * 1e3:8.2f}{stock_seconds * 1e3:9.2f}{stock_seconds / seconds:8.1f}x  {'ok' if same else 'WRONG'}"
        )
        passed &= same
    caught = _catches_a_late_offset()
    print(f"{'a bad offset is caught':58}  {'ok' if caught else 'WRONG'}")
    return passed and caught


def main() -> int:
    print(f"mlx_tcopy {version('mlx-tcopy')} with MLX {version('mlx')}")
    passed = True
    for device in (mx.cpu, mx.gpu):
        if mx.is_available(mx.Device(device)):
            with mx.stream(mx.Device(device)):
                passed &= _check(device)
    print("\nAll checks passed." if passed else "\nSome checks FAILED.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
