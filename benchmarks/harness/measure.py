"""Times one case with every library, and checks that all results agree."""

import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import mlx.core as mx
import numpy as np

import mlx_tcopy as tc

from .case import Case, Items
from .libraries import Mlx, NumPy, Torch

PEERS = ("mlx", "numpy", "torch")


def seconds(
    run: Callable[[], object],
    budget: float = 0.12,
    to_beat: float = np.inf,
    pause: float = 0.01,
) -> float:
    """The lower quartile of the times of a call, after a warm-up. Hopeless ones are timed once."""
    time.sleep(pause)  # lets the last library's threads stop spinning
    times: list[float] = []
    while len(times) < 4 or (sum(times[1:]) < budget and len(times) < 400):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        if times[-1] > min(max(4 * to_beat, 0.05), 1):
            return min(times)
    return sorted(times[1:])[(len(times) - 1) // 4]


def race(budget: float = 1.5, **runs: Callable[[], object]) -> dict[str, float]:
    """Median seconds of each, taking turns so that all see the same machine."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    deadline = time.perf_counter() + budget
    while time.perf_counter() < deadline:
        for name, run in runs.items():
            run()
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each) for name, each in times.items()}


def round_trip() -> float:
    """What mx.eval costs for an operation on one element."""
    x = mx.zeros(1)
    return seconds(lambda: mx.eval(-x), pause=0)


@dataclass
class Timing:
    name: str
    group: str
    bytes: float
    regions: int
    times: dict[str, float]  # ours, memcpy, the round trip and each peer

    def over(self, *names: str) -> float:
        """How many times as fast we are as the best of these."""
        return min(self.times[name] for name in names) / self.times["ours"]

    def is_behind(self, peer: str) -> bool:
        """MLX pays the round trip too. The eager libraries are compared without it, from 1 MB up."""
        if peer == "mlx":
            return self.over(peer) < 1
        return (
            self.bytes >= 1e6
            and self.times["ours"] - self.times["trip"] > self.times[peer]
        )


def our_call(case: Case, tables: dict, **extra: object) -> Callable[..., mx.array]:
    if callable(case.function):
        return functools.partial(case.function, **tables)
    function = getattr(tc, case.function)
    arguments = case.arguments(**tables) | extra
    if "dtype" in arguments:
        arguments["dtype"] = getattr(mx, arguments["dtype"])

    def call(dst: mx.array, src: mx.array | None) -> mx.array:
        if case.src is None:
            return function(dst, dst, **arguments)
        src = tc.View(src, **case.src.view) if case.src.view else src
        if case.dst is None:
            return function(src, **arguments)
        return function(
            tc.View(dst, **case.dst.view) if case.dst.view else dst,
            src,
            **arguments,
        )

    return call


class Run:
    """The arrays of a case in one library, and calls that keep the updated dst."""

    def __init__(self, case: Case, lib: NumPy, values: tuple):
        self.case, self.lib, self.values = case, lib, values
        self.tables = {name: lib.array(table) for name, table in case.tables.items()}
        if isinstance(case.src, Items):
            self.src = [lib.array(item) for item in values[1]]
        else:
            self.src = None if case.src is None else lib.array(values[1])
        if case.src is not None and case.src.axes:
            self.src = lib.permute(self.src, case.src.axes)
        self.dst = None

    def first_result(self, call: Callable[[], object]) -> np.ndarray | None:
        self.dst = None if self.values[0] is None else self.lib.array(self.values[0])
        result = call()
        if isinstance(result, list | tuple):
            return np.concatenate([self.lib.numpy(x).ravel() for x in result])
        return None if result is None else self.lib.numpy(result)

    def keep(self, result: object) -> object:
        if result is not None:
            if self.case.dst is not None and self.case.cotangent is None:
                self.dst = result
            self.lib.finish(result)
        return result

    def peer(self, idiom: Callable) -> Callable[[], object]:
        return lambda: self.keep(idiom(self.lib, self.dst, self.src, **self.tables))

    def ours(self) -> Callable[[], object]:
        case, call = self.case, our_call(self.case, self.tables)

        def backward() -> mx.array | list:
            if case.src is None:
                return mx.vjp(lambda x: call(x, None), [self.dst], [self.dst])[1][0]
            return self.lib.gradient(forward, self.src, self.dst)

        def forward(src: mx.array | list) -> mx.array:
            return call(self.dst, src)

        if case.cotangent is not None:
            return lambda: self.keep(backward())
        return lambda: self.keep(call(self.dst, self.src))


def memcpy_seconds(size: float) -> float:
    """One thread, between buffers that are already mapped."""
    a, b = np.ones((2, max(int(size), 1)), np.uint8)
    return seconds(lambda: np.copyto(a, b))


def same(a: np.ndarray, b: np.ndarray) -> bool:
    bits = f"u{a.itemsize}"
    return a.dtype == b.dtype and np.array_equal(a.view(bits), b.view(bits))


def measure(case: Case, peers: tuple[str, ...] = PEERS) -> Timing:
    first = case.cotangent or case.dst
    values = (first and first.values(1), case.src and case.src.values(2))
    run = Run(case, Mlx(), values)
    expected = run.first_result(ours := run.ours())
    times = {
        "ours": seconds(ours),
        "trip": round_trip(),
        "memcpy": memcpy_seconds(case.bytes),
    }
    for name in peers:
        if case.bytes > 1e7:
            ours = run = call = None  # frees their arrays
        run = Run(case, {"mlx": Mlx, "numpy": NumPy, "torch": Torch}[name](), values)
        times[name] = np.inf
        for idiom in case.idioms:
            result = run.first_result(call := run.peer(idiom))
            if result is None:
                continue
            if not same(result, expected):
                raise AssertionError(f"{case.name}: {name} and mlx_tcopy disagree")
            del result
            taken = seconds(call, to_beat=times[name])
            if ours and name == "mlx" and taken < min(times[name], 3e-4):
                # Both are mostly the round trip, which drifts by more than they differ.
                both = race(0.1, ours=ours, peer=call)
                taken = times["ours"] * both["peer"] / both["ours"]
            times[name] = min(times[name], taken)
    return Timing(case.name, case.group, case.bytes, case.regions, times)
