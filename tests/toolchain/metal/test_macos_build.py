"""The project's own CMake build, for macOS arm64, against the real mlx-metal wheel."""

import functools
from pathlib import Path

import pytest
from toolchain import cmake, mlx_wheel

pytestmark = pytest.mark.toolchain
HERE = Path(__file__).parent


@functools.cache
def module():
    import lief

    folder = cmake(
        "macos",
        ".",
        CMAKE_SYSTEM_NAME="Darwin",
        CMAKE_SYSTEM_PROCESSOR="arm64",
        CMAKE_CXX_COMPILER=HERE / "zig-c++",
        CMAKE_AR=HERE / "zig-ar",
        CMAKE_RANLIB="true",
        CMAKE_INSTALL_NAME_TOOL="true",
        CMAKE_BUILD_WITH_INSTALL_RPATH="ON",
        MLX_HOME=mlx_wheel("mlx-metal", "macosx_14_0_arm64"),
        TCOPY_WERROR="ON",
    )
    return lief.parse(next(folder.glob("_core.*so")))


def test_only_pythons_symbols_are_left_to_find_at_run_time():
    flat_lookup = -2
    open_names = [
        b.symbol.name for b in module().bindings if b.library_ordinal == flat_lookup
    ]
    assert open_names
    assert [name for name in open_names if not name.lstrip("_").startswith("Py")] == []
    from_mlx = " ".join(
        b.symbol.name
        for b in module().bindings
        if b.has_library and b.library.name == "@rpath/libmlx.dylib"
    )
    assert "dispatch_threads" in from_mlx
    assert "get_library" in from_mlx


def test_it_loads_beside_mlx_on_macos_14():
    assert [rpath.path for rpath in module().rpaths] == ["@loader_path/../mlx/lib"]
    assert list(module().build_version.minos) == [14, 0, 0]
    _itself, *needed = module().libraries
    assert all(library.name.startswith(("@rpath/", "/usr/lib/")) for library in needed)
