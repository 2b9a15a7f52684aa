"""The GPU, through nvcc and the CUDA driver, on PyTorch's stream."""

import ctypes
import hashlib
import statistics
import subprocess

from .script import BUILD


def cubin(source, architecture):
    path = (
        BUILD
        / f"{hashlib.sha256(source.encode()).hexdigest()[:16]}-{architecture}.cubin"
    )
    if not path.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".cu").write_text(source)
        subprocess.run(
            [
                "nvcc",
                "-std=c++17",
                "-cubin",
                "-lineinfo",
                f"-arch=sm_{architecture}",
                "-o",
                path,
                path.with_suffix(".cu"),
            ],
            check=True,
        )
    return path.read_bytes()


class Gpu:
    def __init__(self, torch):
        self.cuda, self.driver = torch.cuda, ctypes.CDLL("libcuda.so.1")
        torch.zeros(1, device="cuda")  # makes PyTorch's context current
        self.name = self.cuda.get_device_name()

    def call(self, name, *arguments):
        if status := getattr(self.driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with status {status}")

    def launcher(self, source, function, groups, threads, parameters):
        major, minor = self.cuda.get_device_capability()
        module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
        self.call(
            "cuModuleLoadData", ctypes.byref(module), cubin(source, 10 * major + minor)
        )
        self.call(
            "cuModuleGetFunction", ctypes.byref(kernel), module, function.encode()
        )
        stream = ctypes.c_void_p(self.cuda.current_stream().cuda_stream)
        places = (ctypes.c_void_p * len(parameters))(*map(ctypes.addressof, parameters))
        places.keeps = parameters
        return lambda: self.call(
            "cuLaunchKernel",
            kernel,
            groups,
            1,
            1,
            threads,
            1,
            1,
            0,
            stream,
            places,
            None,
        )

    def seconds(self, run):
        """The median over three bursts of calls, or over one call where that is slow."""

        def burst(count):
            start, end = (self.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            for _ in range(count):
                run()
            end.record()
            end.synchronize()
            return start.elapsed_time(end) / 1e3 / count

        once = burst(1)
        return once if once > 0.02 else statistics.median(burst(10) for _ in range(3))
