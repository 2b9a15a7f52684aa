"""The kernels as NVRTC compiles them for users, and their machine code."""

import ctypes
import functools
import re

import pytest
from programs import PROGRAMS, VECTORIZED
from toolchain import PACKAGES, run

pytestmark = pytest.mark.toolchain
NVIDIA = PACKAGES / "nvidia/cu13"


@functools.cache
def nvrtc():
    ctypes.CDLL(next((NVIDIA / "lib").glob("libnvrtc-builtins.so.*")))
    return ctypes.CDLL(NVIDIA / "lib/libnvrtc.so.13")


def compiled(program, architecture):
    """The machine code and the compiler's report."""
    unit = ctypes.c_void_p()
    nvrtc().nvrtcCreateProgram(
        ctypes.byref(unit), program.source("cuda").encode(), b"tcopy.cu", 0, None, None
    )
    options = [
        b"--gpu-architecture=sm_%d" % architecture,
        b"--std=c++17",
        b"--ptxas-options=-v",
        b"--no-cache",
    ]
    status = nvrtc().nvrtcCompileProgram(
        unit, len(options), (ctypes.c_char_p * len(options))(*options)
    )

    def fetch(what):
        size = ctypes.c_size_t()
        getattr(nvrtc(), f"nvrtcGet{what}Size")(unit, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc(), f"nvrtcGet{what}")(unit, buffer)
        return buffer.raw

    report = fetch("ProgramLog").decode()
    assert status == 0, report
    return fetch("CUBIN"), report


@pytest.mark.parametrize("architecture", [80, 90])
@pytest.mark.parametrize("program", PROGRAMS, ids=str)
def test_machine_code(program, architecture, tmp_path):
    code, report = compiled(program, architecture)
    assert " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" in report
    assert "warning" not in report
    if program in VECTORIZED:
        (tmp_path / "kernel.cubin").write_bytes(code)
        listing = run(NVIDIA / "bin/nvdisasm", tmp_path / "kernel.cubin").stdout
        for instruction, dtype in (("LDG", program.src), ("STG", program.dst)):
            bits = program.lanes * int(re.sub(r"\D", "", dtype))
            assert f"{instruction}.E.{bits}" in listing
