"""The ordinary tests on both emulated GPUs, and faults that they must catch."""

import pytest
from toolchain import sanitized_tests

pytestmark = [pytest.mark.toolchain, pytest.mark.parametrize("api", ["metal", "cuda"])]


def test_the_ordinary_tests(api):
    # Those of memory use 64 MB arrays, which the emulator would copy for each launch.
    done = sanitized_tests(
        "--ignore=tests/api/test_memory.py", TCOPY_EMULATED=api, TCOPY_EXAMPLES="150"
    )
    assert " passed" in done.stdout


def test_the_memory_of_a_gradient(api):
    done = sanitized_tests(
        "tests/api/test_memory.py", "-k", "gradient", TCOPY_EMULATED=api
    )
    assert " passed" in done.stdout


@pytest.mark.parametrize("fault", ["index", "grid", "launch-barrier", "group-barrier"])
def test_a_planted_fault_is_caught(api, fault):
    if (api, fault) == ("cuda", "grid"):
        pytest.skip("our kernels loop over any grid, and CUDA runs no others")
    done = sanitized_tests(
        "tests/api/test_properties.py",
        "-k",
        "test_values",
        check=False,
        TCOPY_EMULATED=api,
        TCOPY_PLANT=fault,
    )
    assert done.returncode != 0
    assert any(
        sign in done.stdout
        for sign in (
            "AssertionError",
            "IndexError",
            "Sanitizer",
            "runtime error",
            "emulator: ",
        )
    ), done.stdout
