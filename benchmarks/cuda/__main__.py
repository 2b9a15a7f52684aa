"""Prints each case's share of a device-to-device copy's speed, and its lead over PyTorch."""

import argparse
import re
from statistics import geometric_mean

from ..harness.libraries import Torch
from .device import Gpu
from .measure import cases, measure


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.cuda", description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of cases")
    options = parser.parse_args()
    lib = Torch("cuda")
    if not lib.torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")
    device, groups = Gpu(lib.torch), {}
    print(f"{device.name:56}{'MB':>7}{'TB/s':>7}{'of copy':>9}{'torch':>7}")
    for case in cases():
        if re.search(options.only, case.name):
            ours, peer, copy = measure(device, lib, case)
            groups.setdefault(case.group, []).append((copy / ours, peer / ours))
            print(
                f"{case.name:56}{case.bytes / 1e6:7.0f}{2 * case.bytes / ours / 1e12:7.2f}{copy / ours:9.0%}{peer / ours:7.2f}",
                flush=True,
            )
    for group, rows in groups.items():
        shares, leads = zip(*rows, strict=True)
        print(
            f"{group}: {geometric_mean(shares):.0%} of copy (least {min(shares):.0%}), {geometric_mean(leads):.2f}x PyTorch (least {min(leads):.2f}x)"
        )


main()
