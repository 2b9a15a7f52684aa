"""Draws docs/speed.svg from the files that `python -m benchmarks SUITE --json` wrote."""

import json
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
import numpy as np

from .harness.measure import Timing

GROUPS = {
    "rows": "Crops and rows",
    "channels": "Channel shuffles",
    "permutation": "Permutations",
    "conversion": "Conversions",
    "reshape": "Reshapes",
    "view": "Tiled and pitched views",
    "batch": "Batches, 256 regions up",
}
PEERS = {"mlx": "stock MLX", "numpy": "NumPy", "torch": "PyTorch"}


def main():
    timings = [
        Timing(**t) for path in sys.argv[1:] for t in json.loads(Path(path).read_text())
    ]
    timings = [t for t in timings if t.group != "batch" or t.regions >= 256]
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7.5, 4.4), layout="constrained")
    for i, (peer, label) in enumerate(PEERS.items()):
        ratios = [
            geometric_mean(t.over(peer) for t in timings if t.group == group)
            for group in GROUPS
        ]
        bars = axes.barh(
            np.arange(len(GROUPS)) + 0.27 * (i - 1), ratios, 0.27, label=f"over {label}"
        )
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(GROUPS)), GROUPS.values())
    axes.invert_yaxis()
    axes.set_xlabel("Times as fast: geometric mean, on two x86-64 cores")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(
        Path(__file__).parents[1] / "docs/speed.svg",
        metadata={"Date": None, "Creator": None},
    )


main()
