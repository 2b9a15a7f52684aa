"""The CPU benchmark's cases at a GPU's sizes, each checked against a peer and timed."""

import itertools
import math

import numpy as np

from ..suites import batch, single, views
from .script import Script


def cases(sizes=(64, 256, 1000)):
    """Each case is grown to about one of these many megabytes, in turn."""
    random = np.random.default_rng(0)
    for suite in (single, views):
        grown = [
            list(suite.cases(lambda mb, size=size: max(1, math.ceil(size / mb))))
            for size in sizes
        ]
        yield from (
            each[i % len(sizes)] for i, each in enumerate(zip(*grown, strict=True))
        )
    yield from single.large_permutations()
    for (family, *_), size in zip(batch.FAMILIES, itertools.cycle(sizes[:2])):
        count = math.ceil(size * 1e6 / family(random, 64, False).bytes * 64)
        case = family(random, count, False)
        case.name += f", n={count}"
        case.group = "batch"
        yield case


def measure(device, lib, case):
    """Seconds for ours, the peer's best idiom and a plain copy of the same traffic."""
    tables = {name: lib.array(table) for name, table in case.tables.items()}
    src = case.src and lib.sample(case.src, 2)
    if case.src and case.src.axes:
        src = lib.permute(src, case.src.axes)

    def new_dst():
        return case.dst and lib.sample(case.dst, 1)

    ours = Script(device, lib, case, new_dst(), src)
    result, peer = ours(), math.inf
    for idiom in case.idioms:
        dst = new_dst()
        expected = idiom(lib, dst, src, **tables)
        if expected is None:
            continue
        if expected.shape != result.shape or not (expected == result).all():
            raise AssertionError(f"{case.name}: {lib.name} and mlx_tcopy disagree")
        peer = min(
            peer,
            device.seconds(lambda idiom=idiom, dst=dst: idiom(lib, dst, src, **tables)),
        )
    a, b = (lib.zeros((int(case.bytes),), "uint8") for _ in range(2))
    return device.seconds(ours), peer, device.seconds(lambda: lib.assign(a, (...,), b))
