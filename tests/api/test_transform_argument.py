"""`transform` gives the same values and gradients however its regions are spelled."""

import math

import mlx.core as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import lazy

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")
each_spelling = pytest.mark.parametrize("spell", [int, mx.array, lazy])
each_trace = pytest.mark.parametrize(
    "wrap",
    [lambda f: f, mx.compile, lambda f: mx.compile(f, shapeless=True)],
    ids=["plain", "compiled", "shapeless"],
)


@each_spelling
@each_trace
def test_the_region_comes_in_its_own_order(spell, wrap):
    def copy(size):
        weights = mx.array([1, 10, 100])
        return tc.copy_slice(
            mx.zeros(3),
            mx.array([1, 2, 3]),
            src_step=(-1,),
            src_shape=(size,),
            transform=lambda v: v * weights,
        )

    assert wrap(copy)(spell(3)).tolist() == [3, 20, 100]


@each_spelling
@each_trace
@pytest.mark.parametrize(
    ("options", "kept"),
    [
        (lambda n: {"src_shape": (n,)}, [1, 2]),
        (lambda n: {"src_shape": (n - 2,)}, []),
        (
            lambda n: {"src_origin": (n - 3,), "src_shape": (3,), "bounds": "clip"},
            [1, 2],
        ),
        (lambda n: {"dst_origin": (n,), "bounds": "clip"}, [1, 2]),
    ],
)
def test_no_value_outside_reaches_a_gradient(options, kept, spell, wrap):
    def loss(w, src, n):
        return tc.copy_slice(
            mx.zeros(4), src, transform=lambda v: w * mx.log(v), **options(n)
        ).sum()

    w, src = wrap(mx.grad(loss, (0, 1)))(
        mx.array(3.0), mx.array([1.0, 2, 0, -4]), spell(2)
    )
    assert w.item() == pytest.approx(sum(map(math.log, kept)))
    assert src.tolist() == [3 / v for v in kept] + [0] * (4 - len(kept))


def evaluated(x):
    mx.eval(x)
    return x


@pytest.mark.parametrize(
    "function",
    [
        lambda v, w: mx.square(w / v),
        lambda v, w: v**w,
        lambda v, w: w * w * evaluated(mx.log(v)),
        lambda v, w: evaluated(w * v) / v,
        mx.compile(lambda v, w: w * w * mx.log(v)),
        lambda v, w: (w * w * mx.log(v[:, None]))[:, 0],
        lambda v, w: (w * w * mx.stack([mx.log(v), v])).sum(0),
        lambda v, w: (w * w * mx.arange(5.0))[mx.stop_gradient(v.astype(mx.int32))] / v,
    ],
)
@pytest.mark.parametrize(
    "options",
    [lambda: {"src_shape": (lazy(2),)}, lambda: {"dst_origin": (2,), "bounds": "clip"}],
)
def test_functions_of_any_make(function, options):
    src, w = mx.array([2.0, 3, 0, np.nan]), mx.array(1.5)

    def ours(w, src):
        return tc.copy_slice(
            mx.zeros(4), src, transform=lambda v: function(v, w), **options()
        ).sum()

    def derivatives(loss):
        first = mx.grad(loss)
        return first(w, src), mx.jvp(lambda w: first(w, src), [w], [w])[1][0]

    np.testing.assert_allclose(
        derivatives(ours),
        derivatives(lambda w, src: function(src[:2], w).sum()),
        rtol=1e-5,
    )


def test_a_value_that_is_safe_only_at_its_own_position():
    def loss(floors):
        return tc.copy_slice(
            mx.zeros(3),
            mx.array([2.0, 7, 0]),
            src_shape=(lazy(2),),
            transform=lambda v: mx.sqrt(v - floors),
        ).sum()

    assert mx.grad(loss)(mx.array([1.0, 6, 9])).tolist() == [-0.5, -0.5, 0]


def test_an_error_names_its_side():
    with pytest.raises(
        IndexError, match=r"dst region \[0, 7\) does not fit axis 0 of size 6"
    ):
        mx.eval(
            tc.copy_slice(
                mx.zeros(6), mx.ones(8), src_shape=(lazy(7),), transform=mx.exp
            )
        )


def test_higher_derivatives_and_vmap():
    src = mx.array([2.0, 3, 0, -1])

    def loss(w, size):
        return tc.copy_slice(
            mx.zeros(4),
            src,
            src_shape=(size,),
            transform=lambda v: mx.exp(w * mx.log(v)),
        ).sum()

    w, sizes, logs = mx.array(1.0), mx.array([0, 1, 2]), np.log([1, 2, 3])
    first, second = np.cumsum([0, 2, 3] * logs), np.cumsum([0, 2, 3] * logs**2)
    mapped = mx.vmap(loss, (None, 0))
    for actual, expected in [
        (mx.vmap(mx.grad(mx.grad(loss)), (None, 0))(w, sizes), second),
        (mx.grad(lambda w: mapped(w, sizes).sum())(w), first.sum()),
        (mx.jvp(lambda w: mapped(w, sizes), [w], [w])[1][0], first),
    ]:
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


@given(st.randoms(use_true_random=True))
def test_weights_by_position_and_by_region(random):
    n, length, step = (
        random.randint(1, 4),
        random.randint(1, 5),
        random.choice([1, -1, 2]),
    )
    sizes = [length, *(random.randint(0, length) for _ in range(n - 1))]
    sizes = sizes if random.random() < 0.5 else [length] * n
    sources, targets = ([random.randint(-4, 9) for _ in range(n)] for _ in range(2))
    src, weights = (
        np.full(8, np.nan, np.float32),
        np.arange(1.0, 1 + n * length, dtype=np.float32).reshape(n, length),
    )
    expected, gradient = np.zeros(7, np.float32), np.zeros_like(weights)
    for r, k in np.ndindex(n, length):
        i, j = sources[r] + k * step, targets[r] + k
        if k < sizes[r] and 0 <= i < 8 and 0 <= j < 7:
            src[i] = i + 1
            expected[j] += src[i] ** 2 * weights[r, k]
            gradient[r, k] = src[i] ** 2

    def copy(w):
        return tc.copy_slices(
            mx.zeros(7),
            mx.array(src),
            src_origin={0: random.choice([list, mx.array, lazy])(sources)},
            src_shape={
                0: length if sizes == [length] * n and random.random() < 0.7 else sizes
            },
            src_step={0: step},
            dst_origin={0: random.choice([list, mx.array, lazy])(targets)},
            transform=lambda v: v * v * w,
            accumulate=True,
            bounds="clip",
        )

    (result,), (actual,) = mx.vjp(copy, [mx.array(weights)], [mx.ones(7)])
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(actual, gradient)


def test_a_shared_item_may_have_a_weight_for_each_region():
    n, length = 3, 400_000

    def loss(w, item):
        return tc.copy_slices(
            mx.zeros(length),
            item,
            dst_origin={0: [0, -length, 2]},
            bounds="clip",
            accumulate=True,
            transform=lambda v: v * w[:, None],
        ).sum()

    value, (w, item) = mx.value_and_grad(loss, (0, 1))(
        mx.arange(1.0, n + 1), mx.ones((1, length))
    )
    assert (value.item(), w.tolist()) == (4 * length - 6, [length, 0, length - 2])
    assert item[0, -3:].tolist() == [4, 1, 1]


@each_trace
def test_packed_regions_of_unknown_size_share_one_stage(wrap):
    n = 2000
    sizes = np.arange(n) % 4
    starts = sizes.cumsum() - sizes
    src = mx.arange(1.0, 2 * int(starts[-1]) + 9)
    taken = np.concatenate(
        [2 * s + np.arange(k) for s, k in zip(starts, sizes, strict=True)]
    )

    def loss(w, src, sizes):
        return tc.copy_slices(
            mx.zeros(len(taken)),
            src,
            src_origin={0: 2 * starts},
            src_shape={0: sizes},
            dst_origin={0: starts},
            transform=lambda v: w * v,
        ).sum()

    w, gradient = wrap(mx.grad(loss, (0, 1)))(mx.array(2.0), src, lazy(sizes))
    assert w.item() == (taken + 1).sum()
    np.testing.assert_array_equal(gradient, 2 * np.isin(np.arange(len(src)), taken))


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda v: v * mx.arange(3), "varies along axis 0"),
        (lambda v: mx.arange(3), "varies along axis 0"),
        (lambda v: v * mx.arange(2), r"failed on an input of shape \(3,\)"),
        (lambda v: v - v.mean(keepdims=True), "reduces or slices axis 0"),
        (lambda v: v - v.mean(), "reduces or slices axis 0"),
    ],
)
def test_what_cannot_be_had_is_refused(transform, message):
    with pytest.raises(ValueError, match=message):
        tc.copy_slice(
            mx.zeros(3),
            mx.ones(3),
            src_origin=(-1,),
            src_shape=(lazy(3),),
            bounds="clip",
            transform=transform,
        )


@pytest.mark.parametrize(
    "transform",
    [
        lambda v: mx.array([0, 2, 4])[v],
        lambda v: mx.where(v > 0, 2 * v, mx.zeros_like(v)),
    ],
)
def test_a_function_of_values_alone_needs_no_positions(transform):
    result = tc.copy_slice(
        mx.zeros(3),
        mx.array([2, 1, 0]),
        src_origin=(-1,),
        src_shape=(lazy(3),),
        bounds="clip",
        transform=transform,
    )
    assert result.tolist() == [0, 4, 2]


def test_sizes_too_uneven_for_any_stage_are_refused():
    with pytest.raises(ValueError, match="for regions that hold 101999"):
        tc.copy_slices(
            mx.zeros(100_000),
            mx.zeros((2000, 100_000)),
            src_shape={0: [100_000] + [1] * 1999},
            transform=mx.exp,
        )


@pytest.mark.parametrize(
    ("dtype", "value", "transform", "expected"),
    [
        (mx.int32, 2.5, lambda v: v * 2, 5),
        (mx.uint8, 1000, lambda v: v // 10, 100),
        (mx.float16, 1e6, lambda v: v / 1000, 1000),
        (mx.bool_, 2, lambda v: v - 2, False),
        (mx.float32, 3 + 4j, mx.abs, 5),
    ],
)
def test_a_fill_is_transformed_and_then_converted(dtype, value, transform, expected):
    assert (
        tc.copy_slice(mx.zeros(2, dtype), value, transform=transform).tolist()
        == [expected] * 2
    )


def test_a_function_may_transpose_its_input_and_back():
    result = tc.copy_slices(
        mx.zeros(8),
        mx.ones((2, 4)),
        src_shape={0: [2, 3]},
        dst_origin={0: [0, 4]},
        transform=lambda v: (2 * v.T).T,
    )
    assert result.tolist() == [2, 2, 0, 0, 2, 2, 2, 0]


@pytest.mark.parametrize("mode", ["raise", "wrap", "edge", "reflect", "symmetric"])
def test_the_padding_of_a_traced_input_is_a_value_that_is_kept(mode):
    seen = []

    def loss(src):
        return tc.copy_slices(
            mx.zeros(8),
            src,
            src_origin={0: [1, 2] if mode == "raise" else [-50, 40]},
            src_shape={0: [3, 2]},
            dst_origin={0: [0, 4]},
            src_bounds=mode,
            transform=lambda v: seen.append(v) or v,
        ).sum()

    value, gradient = mx.value_and_grad(loss)(mx.full(16, 5.0))
    assert (value.item(), gradient.sum().item()) == (25, 5)
    assert seen[0].tolist() == [[5] * 3] * 2


def test_a_traced_size_that_nothing_limits():
    def spread(src, n):
        return tc.copy_slice(
            mx.zeros(4),
            src,
            src_shape={0: n},
            bounds="wrap",
            accumulate=True,
            transform=mx.negative,
        )

    assert spread(mx.ones(3), lazy(6)).tolist() == [-2, -2, -1, -1]
    with pytest.raises(ValueError, match="needs a limit on the size on src axis 0"):
        mx.compile(spread)(mx.ones(3), mx.array(6))
