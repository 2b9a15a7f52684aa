"""Boundary modes, fills and steps by region, against np.pad and np.roll."""

import re

import mlx.core as mx
import numpy as np
import pytest
import reference
from support import assert_same, dtypes, lazy, on_gpu, to_numpy

import mlx_tcopy as tc
from mlx_tcopy import _core

pytestmark = pytest.mark.usefixtures("device")
each_fold = pytest.mark.parametrize("mode", ["wrap", "edge", "reflect", "symmetric"])
each_spelling = pytest.mark.parametrize("spell", [tuple, lazy])


def ramp(*shape, dtype=np.float32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


@each_fold
@pytest.mark.parametrize("extent", [1, 2, 3, 7])
def test_the_reference_folds_as_numpy_pads(mode, extent):
    padded = np.pad(np.arange(extent), 30, mode)
    assert [reference.fold(i - 30, extent, mode) for i in range(len(padded))] == list(
        padded
    )


@each_fold
@each_spelling
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("shape", "widths"),
    [
        ((1, 2), [(5, 9), (11, 4)]),
        ((90, 130), [(3, 4), (1, 2)]),
        ((41, 37, 3), [(9, 0), (50, 90), (0, 0)]),
        ((9, 10, 11), [(1, 1)] * 3),
        ((3,) * 5, [(1, 2)] * 5),
    ],
)
def test_padding_and_its_gradient(mode, spell, threads, shape, widths):
    _core.use_tiny_thresholds(True)
    tc.set_num_threads(threads)
    places = np.pad(ramp(*shape, dtype=int), widths, mode)

    def pad(x):
        origin = spell([-before for before, _ in widths])
        return tc.read_slice(x, origin=origin, shape=places.shape, bounds=mode)

    weights = ramp(*places.shape) % 5
    (result,), (gradient,) = mx.vjp(pad, [mx.array(ramp(*shape))], [mx.array(weights)])
    assert_same(result, places.astype(np.float32))
    assert_same(
        gradient,
        np.bincount(places.ravel(), weights.ravel()).reshape(shape).astype(np.float32),
    )


@each_fold
@pytest.mark.parametrize("step", [1, -1, 3, 2**63 - 1, -(2**63)])
@pytest.mark.parametrize("extent", [1, 2, 5])
def test_origins_and_steps_at_the_limits(mode, step, extent):
    for dtype, origins in [
        (mx.int64, [-(2**63), 2**63 - 1, -(2**40)]),
        (mx.uint64, [2**64 - 1, 2**63]),
    ]:
        table = mx.array(np.array(origins, str(dtype).split(".")[-1])) + mx.array(
            0, dtype
        )
        for size in (1, 12):
            result = tc.read_slices(
                mx.arange(extent),
                origin={0: table},
                shape=(size,),
                step=(step,),
                bounds=mode,
            )
            assert result.tolist() == [
                [reference.fold(origin + k * step, extent, mode) for k in range(size)]
                for origin in origins
            ]


@each_spelling
def test_the_cost_of_a_ring_write_follows_the_ring(spell):
    size = 2**31 - 1
    long = mx.broadcast_to(mx.array([1.0]), (size,))
    result = tc.copy_slice(mx.zeros(4), long, dst_origin=spell([3]), dst_bounds="wrap")
    assert result.tolist() == [1] * 4


@each_spelling
@pytest.mark.parametrize("length", [1, 3, 5, 6, 17])
def test_a_ring_keeps_the_last_lap(spell, length):
    expected = np.zeros((2, 5), np.float32)
    values = ramp(2, length) + 1
    for k in range(length):
        expected[:, (3 + k) % 5] = values[:, k]
    result = tc.copy_slice(
        mx.zeros((2, 5)),
        mx.array(values),
        dst_origin=spell([0, 3]),
        dst_bounds={1: "wrap"},
    )
    assert_same(result, expected)


@pytest.mark.parametrize("shape", [(700, 5), (300, 40), (9, 3000), (50, 7, 3)])
def test_rows_that_each_roll_or_flip(engine, shape):
    x, random = ramp(*shape), np.random.default_rng(0)
    shifts, signs = random.integers(-9999, 9999, len(x)), random.choice([-1, 1], len(x))
    result = tc.read_slices(
        mx.array(x),
        origin={0: range(len(x)), 1: shifts},
        shape={0: 1, 1: shape[1]},
        step={1: signs},
        bounds={1: "wrap"},
    )
    expected = [
        row.take(s + d * np.arange(shape[1]), 0, mode="wrap")
        for row, s, d in zip(x, shifts, signs, strict=True)
    ]
    assert_same(result[:, 0], np.stack(expected))


@pytest.mark.parametrize("spell", [list, lazy])
def test_skipping_on_one_axis_still_checks_another(spell):
    def write(blocks, slots):
        return tc.at(mx.zeros((2, 3)))[spell(blocks), spell(slots)].set(
            1, bounds={0: "clip"}
        )

    assert write([1, -1], [2, 99]).tolist() == [[0, 0, 0], [0, 0, 1]]
    with pytest.raises(
        IndexError, match=r"Region 1: x region \[3, 4\) does not fit axis 1"
    ):
        mx.eval(write([-1, 0], [2, 3]))


def test_a_reshape_can_be_skipped_whole():
    def write(row):
        return tc.copy_slice(
            mx.zeros((1, 2, 2)),
            mx.ones(4),
            dst_origin={0: lazy(row)},
            dst_shape=(1, 2, 2),
            dst_bounds={0: "clip"},
        )

    assert (write(0).sum().item(), write(-1).sum().item()) == (4, 0)


@pytest.mark.parametrize("as_array", [False, True])
@each_spelling
def test_a_fill_of_each_dtype(as_array, spell):
    for dtype in dtypes():
        fill = lazy(3) if as_array else 3
        result = tc.read_slice(
            mx.zeros((2, 20), dtype),
            origin=spell([-1, 2]),
            shape=(4, 21),
            bounds="clip",
            fill=fill,
        )
        expected = np.pad(np.zeros((2, 18)), [(1, 1), (0, 3)], constant_values=3)
        assert_same(result, mx.array(expected).astype(dtype))


@pytest.mark.parametrize("fill", [-0.0, float("-inf"), np.float32(1.5), True])
def test_a_fill_keeps_its_bits(fill):
    result = tc.read_slice(
        mx.ones(1), origin=(-1,), shape=(2,), bounds="clip", fill=fill
    )
    assert_same(result, np.array([fill, 1], np.float32))


def test_a_fill_under_each_transformation():
    def pad(x, fill):
        return tc.read_slices(
            x, origin={0: lazy([-1, 1])}, shape=(4,), bounds="clip", fill=fill
        )

    def expected(fill):
        return [[fill, 1, 2, 3], [2, 3, fill, fill]]

    x, fill = mx.array([1.0, 2, 3]), mx.array(9.0)
    weights = mx.array(ramp(2, 4))
    dx, dfill = mx.grad(lambda *a: (pad(*a) * weights).sum(), (0, 1))(x, fill)
    assert (dx.tolist(), dfill.item()) == ([1, 6, 8], 13)
    (tangent,) = mx.jvp(lambda f: pad(x, f), [fill], [mx.array(2.0)])[1]
    assert tangent.tolist() == [[2, 0, 0, 0], [0, 0, 2, 2]]
    assert mx.vmap(pad, (None, 0))(x, mx.array([7.0, 8])).tolist() == [
        expected(7),
        expected(8),
    ]
    compiled = mx.compile(pad)
    assert [compiled(x, mx.array(f)).tolist() for f in (7.0, 8.0)] == [
        expected(7),
        expected(8),
    ]


@each_fold
def test_a_shapeless_compile_folds_at_each_new_extent(mode):
    pad = mx.compile(
        lambda x: tc.read_slice(x, origin=(2,), shape=(6,), bounds=mode), shapeless=True
    )
    for extent in (9, 3, 5):
        assert_same(
            pad(mx.arange(extent)),
            np.pad(np.arange(extent, dtype=np.int32), (0, 8), mode)[2:8],
        )


def test_a_quantized_ring():
    form = {"group_size": 32, "bits": 4}
    ring, new = (mx.quantize(mx.random.normal((2, n, 64)), **form) for n in (5, 3))
    result = tc.at(tc.View.quantized(*ring, **form))[:, tc.span(lazy(4), 3)].set(
        tc.View.quantized(*new, **form), bounds={1: "wrap"}
    )
    for plane, before, written in zip(result, ring, new, strict=True):
        expected = to_numpy(before)
        expected[:, [4, 0, 1]] = to_numpy(written)
        assert_same(plane, expected)


@each_spelling
def test_packed_rows_wrap_by_whole_bytes_and_never_mirror(spell):
    storage = ramp(2, 4, dtype=np.uint8)
    view = tc.View.packed(mx.array(storage), 4)
    assert_same(
        tc.read_slice(view, origin=spell([-1, -2]), shape=(2, 8), bounds="wrap"),
        np.roll(storage, (1, 1), (0, 1)),
    )
    with pytest.raises(IndexError, match="axis 1"):
        mx.eval(
            tc.read_slice(view, origin=spell([0, -2]), shape=(2, 8), bounds="reflect")
        )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"bounds": "mirror"}, ValueError, "unknown mode 'mirror'"),
        ({"dst_bounds": {0: None}}, ValueError, "dst_bounds has the unknown mode None"),
        ({"src_bounds": {1: "wrap"}}, ValueError, "src_bounds names axis 1"),
        (
            {"bounds": {0: "wrap"}},
            ValueError,
            "Give a dict as src_bounds or dst_bounds",
        ),
        ({"bounds": "reflect"}, ValueError, "Pass accumulate=True"),
        (
            {"dst_step": {0: [1, 0]}},
            ValueError,
            "Region 1: The dst step on axis 0 must not be zero",
        ),
        ({"src_step": {0: [1, -1]}}, ValueError, "src axis 0 needs an origin"),
        (
            {"src_step": {0: [1, -1]}, "src_origin": {0: 1}},
            ValueError,
            "needs an explicit size",
        ),
        (
            {"dst_origin": {0: [0, 2**64]}, "bounds": "wrap"},
            IndexError,
            "overflows a 64-bit integer",
        ),
    ],
)
def test_refusals(options, error, message):
    dst = mx.zeros(8)
    mx.eval(dst)
    options = {"dst_origin": {0: [0, 4]}, "inplace": True} | options
    with pytest.raises(error, match=re.escape(message)):
        mx.eval(tc.copy_slices(dst, mx.ones((2, 3)), **options))
    assert not dst.any()


def test_a_computed_step_of_zero():
    dst = mx.zeros(8)
    mx.eval(dst)
    with pytest.raises(ValueError, match="must not be zero"):
        mx.eval(tc.at(dst)[tc.span([0, 4], 2, lazy([1, 0]))].set(1, inplace=True))
    assert not dst[2 * on_gpu() :].any()


@each_fold
def test_an_empty_axis_has_nothing_to_repeat(mode):
    with pytest.raises(IndexError, match="An empty axis"):
        tc.read_slice(mx.zeros(0), shape=(1,), bounds=mode)


def test_a_fill_keeps_its_gradient_after_an_inner_gradient():
    def outer(fill):
        inner = mx.grad(lambda x: x * fill)(mx.array(1.0))
        read = tc.read_slice(mx.ones(1), shape=(3,), bounds="clip", fill=fill)
        return inner + read.sum() + tc.at(mx.full((5,), fill))[0].set(0).sum()

    assert mx.grad(outer)(mx.array(1.0)).item() == 1 + 2 + 4


def test_a_sum_onto_zeros_has_no_negative_zero():
    assert_same(
        tc.at(mx.zeros(2))[:].add(mx.array([-0.0, 1])), np.array([0, 1], np.float32)
    )
