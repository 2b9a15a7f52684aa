"""The other builds of the source. They are kept in build/ between runs."""

import functools
import os
import subprocess
import sys
import sysconfig
import zipfile
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build"
PACKAGES = Path(sysconfig.get_path("purelib"))


def run(*command, check=True, env=None, **options):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | {"PATH": path} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **{"cwd": ROOT} | options,
    )
    assert not check or done.returncode == 0, done.stdout[-8000:]
    return done


def cmake(name, source, **settings):
    folder = BUILD / name
    settings["Python_EXECUTABLE"] = sys.executable
    run(
        "cmake",
        "-S",
        source,
        "-B",
        folder,
        "-G",
        "Ninja",
        *(f"-D{k}={v}" for k, v in settings.items()),
    )
    run("cmake", "--build", folder)
    return folder


@functools.cache
def sanitized():
    """The fuzzer, and the module with the GPU emulator, under ASan and UBSan."""
    flags = "-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -Wno-maybe-uninitialized"
    return cmake(
        "sanitized",
        "tests/toolchain",
        TCOPY_EMULATOR="ON",
        CMAKE_CXX_COMPILER="g++",
        CMAKE_CXX_FLAGS=flags,
    )


def sanitized_tests(*arguments, check=True, **variables):
    """Runs the ordinary tests on that module."""
    libraries = [
        run("g++", f"-print-file-name={name}").stdout.strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    env = {
        "PYTHONPATH": str(sanitized()),
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0:max_malloc_fill_size=16777216:malloc_context_size=2:quarantine_size_mb=32",
        "TCOPY_SANITIZED": "1",
        **variables,
    }
    quiet = [
        "-x",
        "-q",
        "--capture=sys",
        "-p",
        "no:cacheprovider",
        "-m",
        "not (toolchain or examples or large)",
    ]
    return run(sys.executable, "-m", "pytest", *quiet, *arguments, env=env, check=check)


@functools.cache
def mlx_wheel(package, platform=None):
    """The unpacked wheel of another of MLX's back ends, at the installed version."""
    folder = BUILD / f"{package}-{version('mlx')}"
    if not (folder / "mlx").exists():
        target = ["--platform", platform] if platform else []
        run(
            sys.executable,
            "-m",
            "pip",
            "download",
            "--no-deps",
            "-d",
            folder,
            *target,
            f"{package}=={version('mlx')}",
        )
        with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
            wheel.extractall(folder)
    return folder / "mlx"
