"""Random calls of every kind, against the NumPy reference."""

import mlx.core as mx
import numpy as np
import pytest
import reference
from generator import Generator
from hypothesis import given, note
from hypothesis import strategies as st
from support import assert_same, on_gpu, to_mlx, to_numpy

import mlx_tcopy as tc
from mlx_tcopy import _core

randoms = st.randoms(use_true_random=True)
each_function = pytest.mark.parametrize(
    "function", ["copy_slice", "copy_slices", "read_slice", "read_slices"]
)


def draw(random, function, **options):
    _core.use_tiny_thresholds(random.random() < 0.7)
    tc.set_num_threads(random.choice([1, 2, 3, 8]))
    case = Generator(random, **options).case(function)
    note(case)
    return case


def draw_valid(random, function):
    """A float32 case without errors, whose result is the same on every device."""
    while True:
        case = draw(random, function, types=[mx.float32])
        moves = case.moves()
        if None not in moves:
            return case, moves


def is_determined(case, moves):
    targets = np.concatenate([[], *(target for _, target in filter(None, moves))])
    return not on_gpu() or case.accumulate or len(np.unique(targets)) == len(targets)


def assert_result(result, case, moves, dst=None, src=None):
    dst = case.initial() if dst is None else dst
    src = case.src.storage if src is None else src
    expected = reference.apply(dst, src, moves, case.accumulate)
    repeats = any(len(set(target)) < len(target) for _, target in filter(None, moves))
    if (
        (on_gpu() or repeats)
        and case.accumulate
        and case.dtype.size == 2
        and expected.size
    ):
        # Sums in a half type depend on their order once they stop being exact.
        exact = (
            reference.apply(
                dst.astype(np.float32), reference.convert(src, dst.dtype), moves, True
            )
            <= 256
        )
        return assert_same(to_numpy(result)[exact], expected[exact])
    if is_determined(case, moves):
        return assert_same(result, expected)
    actual = to_numpy(result).reshape(-1)
    values = reference.convert(src.reshape(-1), dst.dtype)
    explained = actual == expected.reshape(-1)
    for source, target in filter(None, moves):
        explained[target] |= actual[target] == values[source]
    assert explained.all()


def run_and_compare(case, random, src_values=None, **extra):
    moves = case.moves()
    dst = None if case.reads else case.dst.array()
    src = case.src.array()
    keeps_dst = random.random() < 0.5
    if random.random() < 0.5:
        mx.eval(src, [] if case.reads else dst)
    try:
        result = case.call(dst, src, **extra)
    except IndexError:
        assert None in moves
        return
    if not keeps_dst:
        dst = None
    if None in moves:
        with pytest.raises(IndexError):
            mx.eval(result)
    else:
        assert_result(result, case, moves, src=src_values)
    assert_same(src, case.src.storage)
    if dst is not None:
        assert_same(dst, case.dst.storage)


@each_function
@given(randoms)
def test_values(engine, function, random):
    run_and_compare(draw(random, function), random)


@pytest.mark.parametrize("function", ["copy_slice", "copy_slices"])
@given(randoms)
def test_transform(device, function, random):
    case = draw(random, function, types=[mx.int16, mx.float32, mx.uint8])
    storage = case.src.storage
    run_and_compare(
        case,
        random,
        storage + storage + np.ones_like(storage),
        transform=lambda x: 2 * x + 1,
    )


@pytest.mark.parametrize("function", ["copy_slice", "copy_slices"])
@given(randoms)
def test_inplace_writes_through_an_alias(device, function, random):
    case, moves = draw_valid(random, function)
    alias = to_mlx(case.dst.storage)
    result = case.call(alias, case.src.array(), inplace=True)
    assert_result(result, case, moves)
    assert_same(alias, result)


def primals_of(case):
    arrays = [] if case.reads or case.shared else [case.dst.array()]
    return [*arrays, case.src.array()]


def noise(random, shape):
    return (
        np.random.default_rng(random.getrandbits(32))
        .integers(-3, 4, shape)
        .astype(np.float32)
    )


def expected_gradients(case, moves, cotangent, scale=1):
    dst, src = reference.gradients(
        cotangent, case.src.storage.shape, moves, case.accumulate
    )
    src = src * scale
    return [src] if case.reads else [dst + src] if case.shared else [dst, src]


@each_function
@given(randoms)
def test_vjp(device, function, random):
    case, moves = draw_valid(random, function)
    extra = (
        {"transform": lambda x: 3 * x}
        if not case.reads and random.random() < 0.2
        else {}
    )
    cotangent = noise(random, case.initial().shape)
    held = mx.array(cotangent) if case.reads else case.dst.array(cotangent)
    _, gradients = mx.vjp(
        lambda *x: case.call(x[0], x[-1], **extra), primals_of(case), [held]
    )
    expected = expected_gradients(case, moves, cotangent, 3 if extra else 1)
    for actual, wanted in zip(gradients, expected, strict=True):
        np.testing.assert_array_equal(to_numpy(actual), wanted)


@each_function
@given(randoms)
def test_jvp_of_any_subset(device, function, random):
    case, moves = draw_valid(random, function)
    primals = primals_of(case)
    chosen = sorted(random.sample(range(len(primals)), random.randint(1, len(primals))))
    tangents = [
        np.abs(noise(random, p.shape)) * (i in chosen) for i, p in enumerate(primals)
    ]

    def call(*varied):
        x = [
            varied[chosen.index(i)] if i in chosen else p for i, p in enumerate(primals)
        ]
        return case.call(x[0], x[-1])

    _, (result,) = mx.jvp(
        call, [primals[i] for i in chosen], [mx.array(tangents[i]) for i in chosen]
    )
    start = 0 * case.initial() if case.reads else np.asarray(tangents[0])
    assert_result(result, case, moves, start, np.asarray(tangents[-1]))


@each_function
@given(randoms)
def test_vjp_of_the_vjp_is_the_copy(device, function, random):
    case, moves = draw_valid(random, function)
    primals = primals_of(case)

    def backward(cotangent):
        return mx.vjp(lambda *x: case.call(x[0], x[-1]), primals, [cotangent])[1]

    _, (result,) = mx.vjp(backward, [mx.ones(case.initial().shape)], primals)
    assert_result(result, case, moves, 0 * case.initial() if case.reads else None)


@each_function
@given(randoms)
def test_vmap_and_its_gradient(device, function, random):
    case, moves = draw_valid(random, function)
    primals = primals_of(case)
    axes = [random.choice([None, *range(p.ndim + 1)]) for p in primals]
    axes[-1] = 0 if axes.count(None) == len(axes) else axes[-1]
    items = [
        [
            np.asarray(to_numpy(p) + (0 if axis is None else b))
            for p, axis in zip(primals, axes, strict=True)
        ]
        for b in range(3)
    ]
    stacked = [
        mx.array(
            items[0][i] if axis is None else np.stack([item[i] for item in items], axis)
        )
        for i, axis in enumerate(axes)
    ]
    mapped = mx.vmap(
        lambda *x: case.call(x[0], x[-1]),
        in_axes=tuple(axes) if len(axes) > 1 else axes[0],
    )
    cotangent = noise(random, (3, *case.initial().shape))
    (result,), gradients = mx.vjp(mapped, stacked, [mx.array(cotangent)])

    for b, item in enumerate(items):
        assert_result(result[b], case, moves, None if case.reads else item[0], item[-1])
    parts = [expected_gradients(case, moves, np.asarray(c)) for c in cotangent]
    for i, axis in enumerate(axes):
        each = [part[i] for part in parts]
        np.testing.assert_array_equal(
            to_numpy(gradients[i]), sum(each) if axis is None else np.stack(each, axis)
        )
