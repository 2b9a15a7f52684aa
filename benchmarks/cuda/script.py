"""Our side of a case: the launches that the library plans for it, replayed on a device."""

import ctypes
from pathlib import Path

import mlx.core as mx
import numpy as np

from mlx_tcopy import _core

from ..harness.libraries import Mlx
from ..harness.measure import our_call

BUILD = Path(__file__).parents[2] / "build/cuda-benchmark"
FAULT_BUFFER = -2


def plan(case):
    """The result's shape, and what cuda_launches() gives. No value of dst or src is read."""
    mlx = Mlx()
    dst, src = (a and mlx.zeros(a.shape, a.dtype) for a in (case.dst, case.src))
    if case.src and case.src.axes:
        src = src.transpose(case.src.axes)
    tables = {name: mlx.array(table) for name, table in case.tables.items()}
    mx.eval(dst, src)
    result = our_call(case, tables, **{"inplace": True} if case.dst else {})(dst, src)
    return result.shape, *_core.cuda_launches(result)


class Script:
    """Calling it writes `result`, which is `dst` unless the case is a read."""

    def __init__(self, device, lib, case, dst, src):
        shape, tables, temporaries, launches = plan(case)
        self.result = (
            lib.zeros(shape, case.arguments(**case.tables)["dtype"])
            if dst is None
            else dst
        )
        buffers = [
            self.result,
            *(array for array in (dst, src) if array is not None),
            *(lib.array(np.array(table)) for table in tables),
            *(lib.zeros((size + 3,), "uint8") for size in temporaries),
        ]
        self.buffers = dict(enumerate(buffers)) | {
            FAULT_BUFFER: lib.zeros((64,), "uint8")
        }

        def parameter(argument):
            if isinstance(argument, bytes):
                return ctypes.create_string_buffer(argument)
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
