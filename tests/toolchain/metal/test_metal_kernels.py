"""What can be known of the Metal kernels without a Metal compiler."""

import re
from pathlib import Path

import pytest
from programs import KERNELS, Program
from toolchain import ROOT, mlx_wheel, run, sanitized

pytestmark = pytest.mark.toolchain
PRELUDE = (ROOT / "csrc/gpu/preludes/metal.h").read_text()


def test_every_name_that_we_ask_for_is_in_the_metallib():
    library = (
        mlx_wheel("mlx-metal", "macosx_14_0_arm64") / "lib/mlx.metallib"
    ).read_bytes()
    present = {
        name.decode()
        for name in re.findall(rb"NAME..(\w+_copy\w+)\0", library, re.DOTALL)
    }
    asked = set(run(sanitized() / "catalogue", "stock").stdout.split())
    assert len({name.partition("_copy")[0] for name in asked}) == 24
    assert asked - present == set()


def as_opencl(source, tmp_path):
    path = tmp_path / "kernel.clcpp"
    path.write_text(
        source.replace(
            PRELUDE, Path(__file__).with_name("opencl_prelude.h").read_text()
        )
    )
    return run(
        "python-zig",
        "clang",
        "-cl-std=clc++2021",
        "-cl-no-stdinc",
        "--target=spir64",
        "-fsyntax-only",
        "-Wall",
        "-Werror",
        path,
        check=False,
    )


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_address_spaces(kernel, wide, tmp_path):
    program = Program(kernel, "f32", "f16", 4, wide=wide, bends=wide, lists=wide)
    done = as_opencl(program.source("metal"), tmp_path)
    assert done.returncode == 0, done.stdout


def test_a_planted_address_space_is_caught(tmp_path):
    source = (
        Program("copy_rows")
        .source("metal")
        .replace("load_pack(TC_DEVICE", "load_pack(TC_THREAD")
    )
    assert "address space" in as_opencl(source, tmp_path).stdout


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_shared_text_keeps_to_the_subset(kernel):
    source = Program(kernel).source("metal")
    code = re.sub(r"//.*", "", source.replace(PRELUDE, ""))
    reserved = {
        "constant",
        "device",
        "double",
        "fragment",
        "goto",
        "half",
        "kernel",
        "namespace",
        "new",
        "ray_data",
        "sampler",
        "static",
        "thread",
        "threadgroup",
        "vertex",
        "virtual",
        "visible",
    }
    # OpenCL has a generic address space for pointers that name none, and Metal has not.
    spaces = re.findall(r"(\w*) ?(?:const )?\b\w+[*&][ )]", code)
    assert spaces and set(spaces) <= {"TC_DEVICE", "TC_CONSTANT", "TC_THREAD"}
    assert source.isascii()
    assert reserved & set(re.findall(r"\w+", code)) == set()
