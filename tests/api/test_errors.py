"""When a bad origin or size that is an array is raised, on each kind of device."""

import time
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest
from support import EMULATED, lazy, on_gpu, script

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")
MESSAGE = r"\[copy_slice\] dst region \[7, 9\) does not fit axis 0 of size 8\."
EARLIER = "belongs to an earlier copy: " + MESSAGE


@pytest.fixture
def cpu(device):
    if on_gpu():
        pytest.skip("a GPU is not stalled to check its origins")


@pytest.fixture(params=[None, "20"], ids=["prompt", "late handlers"])
def gpu(request, device, monkeypatch):
    if not on_gpu():
        pytest.skip("a CPU stream raises from the evaluation")
    if request.param:
        monkeypatch.setenv("TCOPY_HANDLER_DELAY_MS", request.param)


def write_at(origin):
    return tc.copy_slice(mx.zeros(8, mx.int32), mx.ones(2), dst_origin={0: origin})


def in_a_thread(function):
    device = mx.default_device()

    def work():
        with mx.stream(device):
            return function()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


each_thread = pytest.mark.parametrize(
    "run", [lambda f: f(), in_a_thread], ids=["main", "other"]
)
each_read = pytest.mark.parametrize(
    "read",
    [
        mx.eval,
        tc.check,
        np.array,
        np.asarray,
        repr,
        mx.array.tolist,
        lambda x: x.sum().item(),
        lambda x: int(np.arange(3)[x[0]]),
    ],
)


@each_thread
@pytest.mark.parametrize("evaluate", [mx.eval, mx.async_eval, np.array])
def test_an_argument_of_a_compiled_function(evaluate, run):
    def work():
        compiled = mx.compile(write_at)
        assert compiled(mx.array(6)).tolist() == [0] * 6 + [1, 1]
        result = compiled(mx.array(7))
        for _ in range(2):
            with pytest.raises(IndexError, match=MESSAGE):
                evaluate(result)
        tc.check()

    run(work)


@each_read
def test_a_blocking_read_on_the_main_thread(read):
    with pytest.raises(IndexError, match=MESSAGE):
        read(write_at(lazy(7)))
    assert write_at(lazy(0)).sum() == 2


@each_thread
@each_read
def test_no_value_is_handed_out(cpu, read, run):
    def work():
        result = write_at(lazy(7))
        for array in (result, result, result * 2):
            with pytest.raises(IndexError, match=MESSAGE):
                read(array)
        assert write_at(lazy(0)).sum() == 2
        tc.check()

    run(work)


def test_a_short_buffer_is_not_saved(cpu, tmp_path):
    lengths = mx.array([8, 2, 5])
    packed = tc.copy_slices(
        mx.zeros((14, 4)),
        mx.ones((3, 8, 4)),
        src_shape={0: lengths},
        dst_origin={0: mx.cumsum(lengths, inclusive=False)},
    )
    with pytest.raises(IndexError, match=r"Region 2: dst region \[10, 15\)"):
        mx.save(tmp_path / "packed.npy", packed)
    assert not any(path.stat().st_size for path in tmp_path.iterdir())


def test_in_a_pool_only_the_bad_job_fails(cpu):
    with ThreadPoolExecutor(1) as pool:
        jobs = [
            pool.submit(lambda i: write_at(lazy(i)).sum().item(), i) for i in (7, 0)
        ]
    assert isinstance(jobs[0].exception(), IndexError)
    assert jobs[1].result() == 2


def test_a_table_from_another_stream(device):
    with mx.stream(mx.new_stream(device)):
        late = (mx.ones((300, 300)) @ mx.ones((300, 300))).max().astype(mx.int32) - 293
    with pytest.raises(IndexError, match=MESSAGE):
        tc.check(
            {
                "result": [
                    tc.copy_slice(
                        mx.zeros(8),
                        1,
                        dst_shape=(2,),
                        dst_origin={0: late},
                        stream=mx.cpu,
                    )
                ]
            }
        )


@pytest.mark.parametrize("transformation", [mx.grad, lambda f: mx.vmap(mx.grad(f))])
def test_a_gradient_alone(transformation):
    gradient = transformation(
        lambda x: tc.copy_slice(
            mx.zeros(8), x.sum(), dst_shape=(2,), dst_origin={0: lazy(7)}
        ).sum()
    )
    with pytest.raises(IndexError, match=MESSAGE):
        mx.eval(gradient(mx.ones((2, 2))))


@pytest.mark.parametrize("read", [np.array, mx.eval, mx.async_eval])
def test_a_thousand_errors_leave_mlx_usable(read):
    for _ in range(1000):
        with pytest.raises(IndexError, match=MESSAGE):
            read(write_at(lazy(7)))
            tc.check()
    assert tc.read_slice(mx.arange(4) * 2, origin=(2,)).tolist() == [4, 6]


def test_a_gpu_skips_the_region_and_raises_once(gpu):
    result = tc.read_slices(mx.arange(1, 5), origin={0: lazy([0, 3, 2])}, shape=(2,))
    with pytest.raises(IndexError, match=r"Region 1: src region \[3, 5\)"):
        mx.eval(result)
    assert result.tolist() == [[1, 2], [0, 0], [3, 4]]
    tc.check()


@pytest.mark.parametrize(
    ("run", "evaluate"), [(lambda f: f(), mx.async_eval), (in_a_thread, mx.eval)]
)
def test_otherwise_check_raises(gpu, run, evaluate):
    def work():
        evaluate(write_at(lazy(7)))
        in_a_thread(tc.check)
        with pytest.raises(IndexError, match=MESSAGE):
            tc.check()
        tc.check()

    run(work)


@each_thread
@pytest.mark.parametrize(
    "meet",
    [
        lambda _: tc.read_slice(mx.zeros(1)),
        mx.eval,
        np.array,
        lambda x: int(np.arange(3)[x]),
    ],
)
def test_what_meets_the_error_first_disowns_it(gpu, meet, run):
    def work():
        innocent = tc.read_slice(mx.array(2))
        mx.async_eval(write_at(lazy(7)))
        mx.synchronize()
        time.sleep(0.2)  # for the completion handler
        with pytest.raises(RuntimeError, match=EARLIER):
            meet(innocent)
        assert innocent.item() == 2
        tc.check()

    run(work)


def test_an_unraised_error_fails_the_process(gpu):
    done = script(
        "mx.async_eval(tc.read_slice(mx.zeros(8), origin=(mx.array(4) + 4,), shape=(1,))); print('done')"
    )
    assert (done.returncode, done.stdout) == (1, "done\n")
    assert "src region [8, 9) does not fit axis 0 of size 8" in done.stderr


@pytest.mark.skipif(
    not EMULATED, reason="only an emulator's compiler can be made to fail"
)
def test_a_kernel_that_does_not_compile_takes_no_buffer(monkeypatch):
    result = tc.copy_slice(mx.arange(1 << 14), 1, dst_shape=(2,), accumulate=True)
    with monkeypatch.context() as patch:
        patch.setenv("TCOPY_NO_COMPILER", "1")
        with pytest.raises(RuntimeError, match="does not compile"):
            mx.eval(result)
    before = mx.get_active_memory()
    mx.reset_peak_memory()
    mx.eval(result)
    assert mx.get_peak_memory() < before + 1000
    assert result[:3].tolist() == [1, 2, 2]
