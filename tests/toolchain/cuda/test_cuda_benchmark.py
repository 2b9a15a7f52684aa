"""benchmarks/cuda, with the emulator in place of a GPU and NumPy in place of PyTorch."""

import ctypes
import shutil

import numpy as np
import pytest
from programs import Program
from toolchain import BUILD, ROOT, run

from benchmarks.cuda import device, measure, script
from benchmarks.harness.case import Array
from benchmarks.harness.libraries import NumPy
from benchmarks.suites import batch, single, views

pytestmark = [
    pytest.mark.toolchain,
    pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH"),
]


class Emulated:
    def __init__(self):
        sources = [
            ROOT / "tests/toolchain/emulator" / name
            for name in ("kernel.cpp", "our_kernels.cpp")
        ]
        BUILD.mkdir(exist_ok=True)
        run(
            "g++",
            "-std=c++20",
            "-O1",
            "-fno-strict-aliasing",
            "-shared",
            "-fPIC",
            "-Icsrc",
            "-o",
            BUILD / "emulator.so",
            *sources,
        )
        self.emulate = ctypes.CDLL(BUILD / "emulator.so").emulate

    def launcher(self, source, function, groups, threads, parameters):
        places = (ctypes.c_void_p * len(parameters))(
            ctypes.addressof(parameters[0]), *parameters[1:]
        )
        places.keeps = parameters
        return lambda: self.emulate(source.encode(), function.encode(), groups, places)

    def seconds(self, call):
        return 1


def test_each_kind_of_case_agrees_with_its_peer():
    random = np.random.default_rng(0)
    cases = [
        single.permutation((70, 3, 90), (2, 1, 0), "bfloat16"),
        single.region(
            "read",
            Array((30, 40), "uint8"),
            dtype="float16",
            src_step=(1, -1),
            read=True,
        ),
        single.region(
            "reshape", Array((21, 16)), (15, 24), shape=(21, 15), dst_shape=(15, 21)
        ),
        views.retile("retile", 96, 96, (24, 24), (32, 32), margin=(7, 3)),
        views.pitched("pitched", (3, 30, 30), 32, "float32"),
        *(family(random, 20, False) for family, *_ in batch.FAMILIES),
    ]
    emulated = Emulated()
    assert [measure.measure(emulated, NumPy(), case) for case in cases] == [
        (1, 1, 1)
    ] * 15


def test_the_cases_have_a_gpus_sizes():
    sizes = [case.bytes / 1e6 for case in measure.cases()]
    assert len(sizes) >= 60
    assert 50 < min(sizes) < max(sizes) < 1200


def test_nvcc_compiles_a_kernel():
    script.BUILD.mkdir(parents=True, exist_ok=True)
    assert device.cubin(
        Program("copy_tiles", "f32", "f16", 4).source("cuda"), 90
    ).startswith(b"\x7fELF")
