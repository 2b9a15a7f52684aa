"""Importing, the self-check, the type stubs, and installing from scratch."""

import os
import re
import sys
import zipfile
from importlib.metadata import version

import pytest
from support import script
from toolchain import run

import mlx_tcopy as tc

# Interpreters to install into, separated as in PATH.
PYTHONS = os.environ.get("TCOPY_PYTHONS", sys.executable).split(os.pathsep)
plain_build = pytest.mark.skipif(
    "TCOPY_SANITIZED" in os.environ, reason="too slow under sanitizers"
)


@plain_build
def test_the_self_check():
    output = run(sys.executable, "-m", "mlx_tcopy").stdout
    assert "All checks passed." in output
    assert output.count(" ok\n") in (7, 14)


def test_another_mlx_version_names_the_remedy():
    done = run(
        sys.executable,
        "-c",
        "import mlx.core as mx; mx.__version__ = '0.1'; import mlx_tcopy",
        check=False,
    )
    assert re.search(
        rf"ImportError: .*MLX 0.1 is installed.*pip install \"mlx\S*=={version('mlx')}\"",
        done.stdout,
    )


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ("3", "3\n"),
        (" 3 ", "3\n"),
        ("0", "from 1 to 1024, not '0'.\n"),
        ("many", "not 'many'.\n"),
    ],
)
def test_threads_from_the_environment(setting, expected):
    code = "import mlx_tcopy; print(mlx_tcopy.get_num_threads())"
    assert run(
        sys.executable, "-c", code, env={"MLX_TCOPY_NUM_THREADS": setting}, check=False
    ).stdout.endswith(expected)


def test_set_num_threads():
    tc.set_num_threads(5)
    with pytest.raises(ValueError, match="from 1 to 1024, not 0"):
        tc.set_num_threads(0)
    assert tc.get_num_threads() == 5


@pytest.mark.toolchain
def test_what_a_type_checker_sees(tmp_path):
    (tmp_path / "use.py").write_text("""
import mlx.core as mx, mlx_tcopy as tc
x = mx.zeros(4)
a: mx.array = tc.copy_slices(tc.View(x), 1, dst_origin={0: [1, 2]}, dst_shape=(1,))
q = tc.View.quantized(x, x, group_size=32, bits=4)
b: tuple[mx.array, ...] = tc.read_slice(q, origin=mx.array([0]))
tc.read_slice(x, bounds="mirror")
c: mx.array = tc.at(x)[tc.span([0], 2)].set(1, bounds={0: "wrap"})
d: tuple[mx.array, ...] = tc.at(q)[0].get()
e: mx.array = tc.read_slices([x, x], bounds="reflect", fill=1)
""")
    errors = re.findall(
        r"use.py:(\d+): error", run("mypy", tmp_path / "use.py", check=False).stdout
    )
    assert errors == ["7"]


@pytest.mark.toolchain
def test_a_nanobind_that_does_not_fit_fails_the_build(tmp_path):
    import mlx.core

    (tmp_path / "module").write_bytes(
        b"\0v19_system_libstdcpp_gxx_abi_1xxx_use_cxx11_abi_1\0"
    )
    done = run(
        "cmake",
        f"-DOURS={tmp_path / 'module'}",
        f"-DTHEIRS={mlx.core.__file__}",
        "-P",
        "cmake/check_nanobind.cmake",
        check=False,
    )
    assert done.returncode != 0
    assert "does not fit MLX's" in " ".join(done.stdout.split())


@pytest.fixture(scope="module", params=PYTHONS)
def python(request):
    return request.param


@pytest.fixture(scope="module")
def wheel(python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(python, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "build")
    run(folder / "venv/bin/python", "-m", "build", "--outdir", folder)
    assert len(list(folder.glob("*.tar.gz"))) == 1
    return next(folder.glob("*.whl"))


def install_and_run(python, installer, requirement, folder):
    run(python, "-m", "venv", folder / "venv")
    own = folder / "venv/bin/python"
    command = (
        [own, "-m", "pip", "install"]
        if installer == "pip"
        else ["uv", "pip", "install", "--python", own]
    )
    run(*command, requirement, cwd=folder)
    return run(own, "-m", "mlx_tcopy", cwd=folder, check=False).stdout


@pytest.mark.toolchain
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_wheel_installs_and_runs(python, wheel, installer, tmp_path):
    assert "All checks passed." in install_and_run(
        python, installer, f"{wheel}[cpu]", tmp_path
    )


@pytest.mark.toolchain
@pytest.mark.parametrize(
    "installer", ["pip", "uv"] if "TCOPY_PYTHONS" in os.environ else ["uv"]
)
def test_a_git_url_installs_and_runs(python, wheel, installer, tmp_path):
    # A repository of the sdist's files, so that what is not yet committed is tested too.
    run("tar", "-xf", next(wheel.parent.glob("*.tar.gz")), "-C", tmp_path)
    source = next(tmp_path.iterdir())
    for command in ("init", "add .", "-c user.name=test -c user.email= commit -m test"):
        run("git", *command.split(), cwd=source)
    assert "All checks passed." in install_and_run(
        python, installer, f"mlx-tcopy[cpu] @ git+file://localhost{source}", tmp_path
    )


@pytest.mark.toolchain
def test_the_wheel_requires_its_mlx_and_chooses_no_back_end(python, wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read(
            next(name for name in archive.namelist() if name.endswith("/METADATA"))
        ).decode()
    assert re.findall(r"Requires-Dist: ([^;\n]*)\n", metadata) == [
        f"mlx=={version('mlx')}"
    ]
    output = install_and_run(python, "uv", wheel, tmp_path)
    assert re.search(
        r"ImportError: mlx_tcopy needs MLX with a working back end.*pip install \"mlx\[cpu\]==",
        output,
    )


@pytest.mark.parametrize("setting", ["1", "0"])
def test_debugging_shows_steps_kernels_and_reuse(setting, device):
    code = """
        mx.eval(held := mx.zeros((64, 64)))
        x = tc.copy_slice(held, mx.ones((32, 32), mx.int8))
        x = tc.copy_slices(x, x, src_origin={0: [0, 8]}, src_shape={0: 40}, dst_origin={0: [9, 1]})
        tc.check(x)
    """
    output = script(code, env=os.environ | {"MLX_TCOPY_DEBUG": setting}).stderr
    shown = r"\[copy_slice\] dst is not reused: another array.*step: assign int8 buffer 2 -> float32 result.*kernel: .*\[copy_slices\] dst is reused.*temporary bytes.*kernel: "
    assert re.match(shown, output, re.DOTALL) if setting == "1" else output == ""
