import os

import mlx.core as mx
import pytest
from hypothesis import HealthCheck, settings
from support import DEVICES, EMULATED

import mlx_tcopy as tc
from mlx_tcopy import _core

settings.register_profile(
    "seeded",
    max_examples=int(os.environ.get("TCOPY_EXAMPLES", 300)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

if "TCOPY_SANITIZED" in os.environ:
    assert "sanitized" in _core.__file__
    mx.set_cache_limit(0)  # so that ASan sees each buffer's size and life


@pytest.fixture(autouse=True)
def clean_state():
    """Restores the settings, and fails a test that leaves an error unraised."""
    threads = tc.get_num_threads()
    yield
    try:
        tc.check()
    finally:
        tc.set_num_threads(threads)
        _core.use_instruction_set(_core.instruction_sets()[0])
        _core.use_tiny_thresholds(False)


@pytest.fixture(params=DEVICES, ids=lambda device: device.name)
def device(request):
    with mx.stream(request.param):
        yield request.param


ENGINES = [EMULATED] if EMULATED else _core.instruction_sets()


@pytest.fixture(params=ENGINES + ["gpu"] * (mx.gpu in DEVICES))
def engine(request):
    """Each set of CPU kernels that this machine can run, and its GPU."""
    if request.param in _core.instruction_sets():
        _core.use_instruction_set(request.param)
    with mx.stream(mx.gpu if request.param == "gpu" else mx.cpu):
        yield request.param
