"""Our side of a case: the library's own plan, replayed on a device."""

import ast
import ctypes
import functools
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build/cuda-benchmark"
FAULT_BUFFER = -2
TYPES = [
    "bool",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
    "bfloat16",
    "complex64",
]


@functools.cache
def planner():
    BUILD.mkdir(parents=True, exist_ok=True)
    csrc, library = ROOT / "csrc", BUILD / "planner.so"
    sources = [
        Path(__file__).with_name("planner.cpp"),
        *csrc.glob("plan/*.cpp"),
        *csrc.glob("gpu/*.cpp"),
    ]
    subprocess.run(
        [
            "nvcc",
            "-std=c++20",
            "-shared",
            "-Xcompiler=-fPIC",
            "-cudart=none",
            f"-I{csrc}",
            "-o",
            library,
            *sources,
        ],
        check=True,
    )
    plan = ctypes.CDLL(library).plan
    plan.restype = ctypes.c_char_p
    return plan


def _list(values):
    return [-1] if values is None else [len(values), *values]


def _by_axis(argument):
    return argument if isinstance(argument, dict) else dict(enumerate(argument or ()))


def describe(lib, case, dst, src, arguments):
    """The words that planner.cpp reads, and the tables that they refer to."""
    reads, batch, tables = case.dst is None, case.function.endswith("s"), []

    def value(entry):
        if entry is None or isinstance(entry, int):
            return [-1 if entry is None else 0, entry or 0]
        tables.append(lib.arange(len(entry)) if isinstance(entry, range) else entry)
        return [1, len(tables) - 1]

    def side(prefix, array, stack=False):
        view = array.view or {}
        origin, shape, step = (
            _by_axis(arguments.get(prefix + name))
            for name in ("origin", "shape", "step")
        )
        rank = len(view.get("tiling") or view.get("shape") or array.shape) - stack
        words = [
            bool(view),
            *_list(view.get("shape")),
            *_list(view.get("strides")),
            *_list(view.get("tiling", ())),
            rank,
        ]
        for axis in range(rank):
            named = (
                isinstance(arguments.get(prefix + "origin"), dict) and axis in origin
            )
            words += [
                *value(origin.get(axis)),
                *value(shape.get(axis)),
                step.get(axis, 1),
                named,
            ]
        return words

    def operand(buffer, x):
        return [
            buffer,
            TYPES.index(str(x.dtype).rpartition(".")[2]),
            *_list(x.shape),
            *_list(lib.strides(x)),
        ]

    stack = (
        batch
        and not reads
        and all(
            isinstance(e, int) for e in _by_axis(arguments.get("src_origin")).values()
        )
    )
    words = [0, -1, -1, 0, 0] if reads else side("dst_", case.dst)
    words += side("" if reads else "src_", case.src or case.dst, stack)
    words += [
        reads,
        batch,
        stack,
        arguments.get("bounds") == "clip",
        arguments.get("accumulate", False),
    ]
    words += [1, TYPES.index(arguments["dtype"]), 0, 0] if reads else operand(1, dst)
    words += [*operand(1 if src is dst else 2, src), len(tables)]
    for i, table in enumerate(tables):
        words += operand(3 + i, table)
    return words, tables


class Script:
    """Calling it writes `result`, which is `dst` unless the case is a read."""

    def __init__(self, device, lib, case, dst, src, tables):
        arguments = case.arguments(**tables)
        src = dst if src is None else src
        words, inputs = describe(lib, case, dst, src, arguments)
        shape, first, second, *launches = ast.literal_eval(
            planner()((ctypes.c_int64 * len(words))(*words)).decode()
        )
        self.result = lib.zeros(shape, arguments["dtype"]) if dst is None else dst
        buffers = [
            self.result,
            self.result,
            src,
            *inputs,
            *(lib.zeros((size + 3,), "uint8") for size in first + second),
        ]
        self.buffers = dict(enumerate(buffers)) | {
            FAULT_BUFFER: lib.zeros((64,), "uint8")
        }

        def parameter(argument):
            if isinstance(argument, list):
                return ctypes.create_string_buffer(bytes(argument))
            return ctypes.c_void_p(lib.address(self.buffers[argument[0]]) + argument[1])

        self.launches = [
            device.launcher(
                source, function, groups, threads, [parameter(a) for a in bound]
            )
            for source, function, groups, threads, bound in launches
        ]

    def __call__(self):
        for launch in self.launches:
            launch()
        return self.result
