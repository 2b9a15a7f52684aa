"""Prints ratios from one run. Above 1, mlx_tcopy is the faster, except against memcpy."""

import argparse
import dataclasses
import json
import re
import statistics
from pathlib import Path

import mlx.core as mx

import mlx_tcopy as tc

from .harness.measure import PEERS, Timing, measure, round_trip
from .suites import batch, decode, edges, indexing, lists, single, soak, sweep, views

SUITES = {
    "single": single.cases,
    "permutations": single.large_permutations,
    "batch": batch.cases,
    "views": views.cases,
    "edges": edges.cases,
    "lists": lists.cases,
    "indexing": indexing.cases,
}


def summarize(title: str, timings: list[Timing], peers: tuple[str, ...]) -> None:
    if not timings:
        return

    def mean(*names: str) -> float:
        return statistics.geometric_mean(t.over(*names) for t in timings)

    slowest = max(1 / t.over("memcpy") for t in timings)
    print(f"\n{title}: {len(timings)} cases")
    print(
        f"  time over memcpy's: geometric mean {1 / mean('memcpy'):.2f}, worst {slowest:.2f}"
    )
    if not peers:
        return
    each = ", ".join(f"{name} {mean(name):.2f}x" for name in peers)
    print(f"  geometric mean: best peer {mean(*peers):.2f}x, {each}")
    ratios = sorted(t.over(*peers) for t in timings)
    spread = ", ".join(
        f"{p}% {ratios[(len(ratios) - 1) * p // 100]:.2f}x"
        for p in (0, 5, 25, 50, 75, 95, 100)
    )
    print(f"  over the best peer: {spread}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suite", choices=[*SUITES, "decode", "random", "soak"])
    parser.add_argument("--only", default="", help="a pattern for the names of cases")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--count", type=int, default=40, help="of random cases")
    parser.add_argument(
        "--seed", type=int, help="of random cases; by default a new one"
    )
    parser.add_argument("--smallest", type=float, default=1, help="random case, in MB")
    parser.add_argument("--largest", type=float, default=200, help="random case, in MB")
    parser.add_argument("--json", type=Path, help="where to write the times")
    options = parser.parse_args()
    peers, trip = tuple(options.peers), round_trip()
    print(
        f"{mx.default_device()}, {tc.get_num_threads()} threads, mx.eval round trip {trip * 1e6:.0f} us"
    )
    if options.suite in ("decode", "soak"):
        return (decode if options.suite == "decode" else soak).main()

    if options.suite == "random":
        cases = sweep.cases(
            options.count, options.seed, options.smallest * 1e6, options.largest * 1e6
        )
    else:
        cases = SUITES[options.suite]()
    print(
        f"{'case':68}{'MB':>8}{'ms':>9}{'/memcpy':>8}"
        + "".join(f"{p:>8}" for p in peers)
    )
    timings = []
    for case in cases:
        if re.search(options.only, case.name):
            timings.append(t := measure(case, peers))
            row = f"{t.name:68}{t.bytes / 1e6:8.1f}{t.times['ours'] * 1e3:9.3f}{1 / t.over('memcpy'):8.2f}"
            print(row + "".join(f"{t.over(p):8.2f}" for p in peers), flush=True)
    summarize(options.suite, timings, peers)
    for least in (256, 4096) if options.suite == "batch" else ():
        summarize(
            f"from {least} regions up",
            [t for t in timings if t.regions >= least],
            peers,
        )
    if any(t.bytes < 1e6 for t in timings):
        summarize("from 1 MB up", [t for t in timings if t.bytes >= 1e6], peers)
    print()
    for t in sorted(timings, key=lambda t: t.over(*peers)) if peers else ():
        if ahead := [f"{p} {t.over(p):.2f}x" for p in peers if t.is_behind(p)]:
            print(f"behind {', '.join(ahead)}: {t.name} ({t.bytes / 1e6:.2f} MB)")
    if options.json:
        options.json.write_text(json.dumps([dataclasses.asdict(t) for t in timings]))


main()
