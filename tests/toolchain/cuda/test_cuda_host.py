"""The installed module against the real mlx-cuda-13 library and NVIDIA's headers."""

import re
from pathlib import Path

import pytest
from toolchain import PACKAGES, ROOT, mlx_wheel, run

from mlx_tcopy import _core

pytestmark = pytest.mark.toolchain
NVIDIA = PACKAGES / "nvidia/cu13"


def symbols(path, which):
    return {
        line.split()[-1].partition("@")[0]
        for line in run("nm", "-D", which, path).stdout.splitlines()
    }


def test_no_symbol_is_missing():
    needed = symbols(_core.__file__, "--undefined-only")
    of_mlx = {name for name in needed if "3mlx" in name}
    assert any("add_kernel_node_raw" in name for name in of_mlx)
    assert (
        of_mlx - symbols(mlx_wheel("mlx-cuda-13") / "lib/libmlx.so", "--defined-only")
        == set()
    )
    of_nvrtc = {name for name in needed if name.startswith("nvrtc")}
    assert of_nvrtc and of_nvrtc <= symbols(
        NVIDIA / "lib/libnvrtc.so.13", "--defined-only"
    )


def test_only_mlx_brings_cuda_into_the_process():
    def needed(path):
        return set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", path).stdout))

    assert {"libcuda.so.1", "libnvrtc.so.13"} <= needed(
        mlx_wheel("mlx-cuda-13") / "lib/libmlx.so"
    )
    assert "libmlx.so" in needed(_core.__file__)
    assert not any(re.search("cuda|nvrtc", name) for name in needed(_core.__file__))


def test_our_declarations_are_theirs(tmp_path):
    ours = "".join(
        (ROOT / "csrc/backends/cuda" / name).read_text()
        for name in ("driver.h", "encoder.h")
    )
    ours = re.sub(r'#include.*|#pragma once|struct \w+;|extern "C"', "", ours).replace(
        "\n {", '\nextern "C++" {'
    )
    ours = ours.replace(
        "namespace mlx::core::cu {", "namespace cu { using namespace ::mlx::core;"
    )
    (tmp_path / "ours.h").write_text(f"namespace ours {{{ours}}}")
    includes = [tmp_path, mlx_wheel("mlx-cuda-13") / "include", NVIDIA / "include"]
    done = run(
        "g++",
        "-std=c++20",
        "-DNDEBUG",
        "-fsyntax-only",
        *(f"-isystem{path}" for path in includes),
        Path(__file__).with_name("abi.cpp"),
        check=False,
    )
    assert done.returncode == 0, done.stdout
