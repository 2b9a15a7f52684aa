"""The planner and the CPU kernels under sanitizers, and on Arm."""

import pytest
from toolchain import cmake, run, sanitized, sanitized_tests

pytestmark = pytest.mark.toolchain


def test_random_copies_under_asan_and_ubsan():
    assert "20000 copies, 0 failures" in run(sanitized() / "fuzz", 20_000).stdout


def test_the_whole_module_under_asan_and_ubsan():
    assert " passed" in sanitized_tests(TCOPY_EXAMPLES="100").stdout


def test_several_streams_under_tsan():
    folder = cmake(
        "threads",
        "tests/toolchain",
        CMAKE_CXX_COMPILER="g++",
        CMAKE_CXX_FLAGS="-O1 -g1 -fsanitize=thread",
    )
    # TSan cannot map its shadow under some kernels' address randomization.
    assert (
        "6000 copies, 0 failures"
        in run("setarch", "-R", folder / "fuzz", 6000, 100_000, 3).stdout
    )


def test_neon_under_qemu():
    folder = cmake(
        "arm",
        "tests/toolchain",
        CMAKE_SYSTEM_NAME="Linux",
        CMAKE_SYSTEM_PROCESSOR="aarch64",
        CMAKE_BUILD_TYPE="Release",
        CMAKE_CXX_COMPILER="aarch64-linux-gnu-g++",
        CMAKE_EXE_LINKER_FLAGS="-static",
    )
    assert (
        "20000 copies, 0 failures, with neon"
        in run("qemu-aarch64", folder / "fuzz", 20_000, 200_000).stdout
    )
