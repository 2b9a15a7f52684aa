"""inplace=True under MLX's transformations."""

import mlx.core as mx
import pytest

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")


def bump(x, by=1):
    return tc.copy_slice(x, by, accumulate=True, inplace=True)


def ready(*shape):
    x = mx.zeros(shape)
    mx.eval(x)
    return x


@pytest.mark.parametrize("shapeless", [False, True])
@pytest.mark.parametrize(
    ("step", "gain"),
    [
        (bump, 1),
        (lambda x: bump(bump(x)), 2),
        (lambda x: bump(x.T), 1),
        (lambda x: (bump(x), bump(x)), 2),
    ],
)
def test_each_call_of_a_compiled_function_writes_once(step, gain, shapeless):
    pool, compiled = ready(2, 2), mx.compile(step, shapeless=shapeless)
    for calls in (1, 2, 3):
        mx.eval(compiled(pool))
        assert pool.tolist() == [[gain * calls] * 2] * 2


def test_compiled_state():
    state = [ready(2)]
    alias = mx.array(state[0])
    step = mx.compile(
        lambda by: state.append(bump(state.pop(), by)), inputs=state, outputs=state
    )
    for by in (1.0, 2.0):
        step(mx.array(by))
    assert state[0].tolist() == alias.tolist() == [3, 3]


def test_an_argument_that_a_gradient_has_used():
    @mx.compile
    def step(x):
        return bump(x, mx.grad(lambda y: (y * (x + 1)).sum())(mx.ones(2)))

    assert step(ready(2)).tolist() == [1, 1]


@pytest.mark.parametrize("shape", [lambda x: x, lambda x: x.reshape(2, 1)[:, 0]])
def test_equal_intermediates_keep_their_own_buffers(shape):
    def step(x):
        keys, values, other = (shape((x + 1) * 0) for _ in range(3))
        keys, values = bump(keys), bump(values, 5)
        return keys, values, keys * values + other

    assert [x.tolist() for x in mx.compile(step)(ready(2))] == [[1, 1], [5, 5], [5, 5]]


@pytest.mark.parametrize("evaluated", [False, True])
def test_a_captured_result_is_written_once(evaluated):
    pool = ready(2) if evaluated else mx.zeros(2)
    result = bump(bump(pool))
    for function in (
        mx.compile(lambda x: x + result),
        mx.compile(lambda x: result + x),
    ):
        for _ in range(3):
            assert function(mx.zeros(2)).tolist() == [2, 2]
    assert result.tolist() == pool.tolist() == [2, 2]


@pytest.mark.parametrize(
    "make", [lambda: mx.zeros(2), lambda: mx.array(0.0), lambda: mx.array(0.0)[None]]
)
def test_a_captured_result_keeps_its_own_buffer(make):
    a, b, c = bump(make()), bump(make(), 5), make()
    results = mx.compile(lambda x: [a + x, b + x, a * b * 0.0 + c + x, a + make()])(
        mx.zeros(2)
    )
    assert [x.tolist() for x in results[:3]] == [[1, 1], [5, 5], [0, 0]]
    assert (results[3] == 1).all()


@pytest.mark.parametrize(
    "step", [lambda pool, x: bump(pool, x), lambda pool, x: bump(pool) + x]
)
def test_a_captured_destination_is_refused(step):
    pool = ready(2)
    with pytest.raises(ValueError, match="This dst is captured"):
        mx.compile(lambda x: step(pool, x))(mx.array(1.0))
    assert not pool.any()


@pytest.mark.parametrize(
    "traced",
    [
        mx.vmap(bump),
        mx.grad(lambda x: bump(x).sum()),
        mx.grad(lambda x: (x * x * mx.stop_gradient(bump(x))).sum()),
        lambda x: mx.grad(lambda y: (y * y * mx.stop_gradient(bump(y + x))).sum())(
            ready(2, 2)
        ),
        lambda x: mx.jvp(bump, [x], [x]),
        lambda x: mx.grad(lambda by: bump(x, by).sum())(mx.array(1.0)),
    ],
)
@pytest.mark.parametrize("wrap", [lambda f: f, mx.compile], ids=["plain", "compiled"])
def test_grad_and_vmap_refuse(traced, wrap):
    pool = ready(2, 2)
    with pytest.raises(
        ValueError, match="inplace=True cannot be used under grad or vmap"
    ):
        mx.eval(wrap(traced)(pool))
    assert not pool.any()


def test_elements_that_share_memory_are_refused():
    one = mx.array(1.0)
    with pytest.raises(ValueError, match="its elements share memory"):
        mx.eval(tc.copy_slice(mx.broadcast_to(one, (3, 3)), 5, inplace=True))
    assert one.item() == 1
