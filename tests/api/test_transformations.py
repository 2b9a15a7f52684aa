"""grad, vmap and compile against stock MLX. test_properties.py has the random cases."""

import itertools

import mlx.core as mx
import numpy as np
import pytest
from support import assert_same, lazy

import mlx_tcopy as tc
from mlx_tcopy import _core

pytestmark = pytest.mark.usefixtures("device")


def noise(*shape):
    return mx.array(np.random.default_rng(sum(shape)).integers(1, 5, shape), mx.float32)


def assigned(dst, index, value):
    dst = dst * 1
    dst[index] = value
    return dst


ROWS = mx.array([4, 0, 2])


@pytest.mark.parametrize(
    ("ours", "stock"),
    [
        (
            lambda d, s: tc.copy_slice(d, s, dst_origin=(1, 2)),
            lambda d, s: assigned(d, np.s_[1:4, 2:6], s),
        ),
        (
            lambda d, s: tc.copy_slice(d, s, dst_origin=lazy([1, 2])),
            lambda d, s: assigned(d, np.s_[1:4, 2:6], s),
        ),
        (
            lambda d, s: tc.copy_slice(d, s, dst_step=(2, -1)),
            lambda d, s: assigned(d, np.s_[::2, :1:-1], s),
        ),
        (
            lambda d, s: tc.copy_slice(d, s, dst_shape=(2, 6)),
            lambda d, s: assigned(d, np.s_[:2], s.reshape(2, 6)),
        ),
        (
            lambda d, s: tc.copy_slice(d, s[0], dst_shape=(5, 4)),
            lambda d, s: assigned(d, np.s_[:, :4], s[0]),
        ),
        (
            lambda d, s: tc.copy_slice(d, s[0, 0], dst_origin={0: 3}),
            lambda d, s: assigned(d, np.s_[3:], s[0, 0]),
        ),
        (
            lambda d, s: tc.copy_slice(d, s, transform=mx.square),
            lambda d, s: assigned(d, np.s_[:3, :4], s * s),
        ),
        (
            lambda d, s: tc.copy_slice(d, s.astype(mx.float16)),
            lambda d, s: assigned(d, np.s_[:3, :4], s),
        ),
        (
            lambda d, s: tc.copy_slice(d, d, src_origin={0: 1}),
            lambda d, s: assigned(d, np.s_[:4], d[1:]),
        ),
        (
            lambda d, s: tc.copy_slices(d, s, dst_origin={0: ROWS}, accumulate=True),
            lambda d, s: d.at[ROWS].add(mx.pad(s, [(0, 0), (0, 2)])),
        ),
        (
            lambda d, s: (
                tc.read_slice(d, origin=(-1, 0), shape=(3, 4), bounds="clip") * s
            ),
            lambda d, s: mx.pad(d[:2, :4], [(1, 0), (0, 0)]) * s,
        ),
        (
            lambda d, s: tc.read_slices(d, origin={0: ROWS}, shape=(1, 4))[:, 0] * s,
            lambda d, s: d[ROWS, :4] * s,
        ),
    ],
)
def test_first_and_second_gradients_match_stock(ours, stock):
    def derivatives(function):
        first = mx.grad(lambda d, s: (function(d, s) ** 2).sum(), (0, 1))
        second = mx.grad(lambda d, s: sum((g * g).sum() for g in first(d, s)), (0, 1))
        return [*first(noise(5, 6), noise(3, 4)), *second(noise(5, 6), noise(3, 4))]

    for actual, expected in zip(derivatives(ours), derivatives(stock), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3)


def test_the_gradient_of_a_half_fill_counts_every_element():
    gradient = mx.grad(
        lambda x: (
            tc.copy_slice(mx.zeros((64, 64), mx.bfloat16), x).astype(mx.float32).sum()
        )
    )
    assert gradient(mx.array(1, mx.bfloat16)).item() == 4096


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float16])
@pytest.mark.parametrize(
    "use",
    [
        lambda x: tc.read_slices(x, origin={0: lazy([0] * 3000)}, shape=(2,)),
        lambda x: tc.read_slice(tc.View(x, (3000, 2), (0, 1))),
        lambda x: mx.vmap(lambda o: tc.read_slice(x, origin=(o,), shape=(2,)))(
            lazy([0] * 3000)
        ),
        lambda x: tc.copy_slices(
            mx.zeros((3000, 2)),
            x,
            src_origin={0: [0] * 3000},
            src_shape=(2,),
            dst_origin={0: range(3000)},
        ),
    ],
)
def test_half_gradients_of_overlapping_reads_count_every_one(use, dtype):
    gradient = mx.grad(lambda x: use(x).astype(mx.float32).sum())(mx.ones(3, dtype))
    assert gradient.tolist() == mx.array([3000, 3000, 0], dtype).tolist()


def test_the_gradient_of_a_read_of_the_highest_rank():
    x = mx.ones((3,) + (1,) * 31)
    gradient = mx.grad(
        lambda x: tc.read_slices(x, origin={0: [2, 2]}, shape={0: 1}).sum()
    )
    assert gradient(x).flatten().tolist() == [0, 0, 2]


BY_ORIGIN = {
    "copy_slice": lambda d, s, o: tc.copy_slice(d, s[0], dst_origin=o[0]),
    "copy_slices": lambda d, s, o: tc.copy_slices(d, s, dst_origin=o, accumulate=True),
    "ragged": lambda d, s, o: tc.copy_slices(
        d, s, src_shape={1: o[:, 1]}, dst_origin={0: [0, 3]}
    ),
    "clipped": lambda d, s, o: tc.copy_slice(
        d, s[0], dst_origin=2 * o[1] - 1, bounds="clip", transform=mx.square
    ),
    "within": lambda d, s, o: tc.copy_slice(
        d, d, src_origin=o[0], src_shape=(2, 3), dst_origin=o[1]
    ),
    "read_slice": lambda d, s, o: tc.read_slice(d, origin={1: o[0, 1]}, shape={1: 2}),
    "read_slices": lambda d, s, o: tc.read_slices(d, origin=o, shape=(2, 2)),
}
ORIGINS = np.random.default_rng(0).integers(0, 4, (4, 2, 2))


@pytest.mark.parametrize("name", BY_ORIGIN)
@pytest.mark.parametrize(
    ("dst_axis", "src_axis"), list(itertools.product([None, 0], repeat=2))
)
def test_vmap_over_origins(name, dst_axis, src_axis):
    function, axes = BY_ORIGIN[name], (dst_axis, src_axis, 0)
    dst = noise(*[4] * (dst_axis == 0), 5, 6)
    src = noise(*[4] * (src_axis == 0), 2, 2, 3)

    def looped(*arrays):
        return mx.stack(
            [
                function(
                    *(
                        x if axis is None else x[i]
                        for x, axis in zip(arrays, axes, strict=True)
                    )
                )
                for i in range(4)
            ]
        )

    def outcomes(mapped):
        gradients = mx.grad(
            lambda d, s: (mapped(d, s, lazy(ORIGINS)) ** 2).sum(), (0, 1)
        )
        return mapped(dst, src, lazy(ORIGINS)), *gradients(dst, src)

    for actual, expected in zip(
        outcomes(mx.vmap(function, axes)), outcomes(looped), strict=True
    ):
        np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_nested_vmap():
    values, origins = noise(3, 8), np.array([[0, 5], [6, 2]])
    inner = mx.vmap(
        lambda x, o: tc.read_slices(x, origin={0: o}, shape=(2,)), (None, 1)
    )
    expected = np.array(values)[:, origins.T[..., None] + np.arange(2)]
    assert_same(mx.vmap(inner, (0, None))(values, mx.array(origins)), expected)


@pytest.mark.parametrize("n", [3, 300])
def test_tables_that_differ_in_their_vmap_levels(n):
    random = np.random.default_rng(n)
    starts, sizes = random.integers(0, 4, (2, n)), random.integers(0, 5, (3, n))

    def count(starts, sizes):
        return tc.copy_slices(
            mx.zeros(7),
            1,
            dst_origin={0: starts},
            dst_shape={0: sizes},
            accumulate=True,
        )

    mapped = mx.vmap(mx.vmap(count, (None, 0)), (0, None))
    offsets = np.arange(7) - starts[:, None, :, None]
    expected = ((offsets >= 0) & (offsets < sizes[..., None])).sum(2)
    np.testing.assert_array_equal(mapped(lazy(starts), lazy(sizes)), expected)
    starts[1, -1], sizes[:, -1] = 4, [0, 0, 4]
    with pytest.raises(IndexError, match=rf"Region {n - 1}: dst region \[4, 8\)"):
        mx.eval(mapped(lazy(starts), lazy(sizes)))


@pytest.mark.parametrize("levels", [1, 2])
@pytest.mark.parametrize(
    "axes", [(None, 0, 0), (None, 0, None), (0, None, 0), (None, None, 0), (0, 0, None)]
)
@pytest.mark.parametrize("derivative", ["vjp", "jvp"])
def test_shapeless_compile_of_vmap_of_a_derivative(derivative, axes, levels):
    def copy(d, s):
        return tc.copy_slice(d, s, dst_origin=(1,))

    def function(d, s, c):
        if derivative == "vjp":
            return mx.vjp(copy, [d, s], [c])[1]
        return mx.jvp(lambda d: copy(d, s), [d], [c])[1]

    for _ in range(levels):
        function = mx.vmap(function, axes)
    compiled = mx.compile(function, shapeless=True)
    for n in (3, 4):
        arrays = [
            noise(*[2] * levels * (axis == 0), size)
            for axis, size in zip(axes, (n + 2, n, n + 2), strict=True)
        ]
        assert [x.tolist() for x in compiled(*arrays)] == [
            x.tolist() for x in function(*arrays)
        ]


@pytest.mark.parametrize("name", BY_ORIGIN)
def test_one_trace_whatever_the_origins_and_sizes(name):
    traces = []
    compiled = mx.compile(lambda *x: traces.append(1) or BY_ORIGIN[name](*x))
    for origins in ORIGINS:
        arrays = noise(5, 6), noise(2, 2, 3), mx.array(origins)
        assert_same(compiled(*arrays), BY_ORIGIN[name](*arrays))
    assert len(traces) == 1


def test_compile_keeps_unlike_copies_apart():
    options = [
        {},
        {"dst_origin": (1,)},
        {"dst_step": (2,)},
        {"accumulate": True},
        {"src_step": (-1,)},
        {"src_shape": (1,)},
    ]

    def copies(dst, src):
        return [tc.copy_slice(dst, src, **each) for each in options]

    arrays = mx.ones(4), mx.array([5.0, 6.0])
    assert [x.tolist() for x in mx.compile(copies)(*arrays)] == [
        x.tolist() for x in copies(*arrays)
    ]


@pytest.mark.parametrize(
    "function",
    [
        lambda d, s, o: tc.copy_slice(d, s, dst_origin={0: 1}, dst_step={1: -1}),
        lambda d, s, o: tc.copy_slice(d, s, transform=mx.negative),
        lambda d, s, o: tc.copy_slice(d, 3, dst_origin=(1, 1)),
        lambda d, s, o: tc.copy_slices(d, s, dst_origin={0: o}),
        lambda d, s, o: tc.read_slice(d, origin={1: 1}, step=(-1, 2)),
        lambda d, s, o: tc.read_slices(d, origin={0: o}, shape={0: 1}),
    ],
)
def test_shapeless_compile_follows_each_new_shape(function):
    compiled = mx.compile(function, shapeless=True)
    for n in (2, 5, 3):
        arrays = noise(n + 2, 2 * n), noise(n, n + 1), mx.arange(n)[::-1]
        assert_same(compiled(*arrays), function(*arrays))


def test_shapeless_compile_checks_each_new_shape():
    compiled = mx.compile(
        lambda d, s: tc.copy_slice(d, s, dst_origin=(2,)), shapeless=True
    )
    assert compiled(mx.zeros(4), mx.ones(2)).tolist() == [0, 0, 1, 1]
    with pytest.raises(
        IndexError, match=r"dst region \[2, 5\) does not fit axis 0 of size 4"
    ):
        compiled(mx.zeros(4), mx.ones(3))


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("side", ["src", "dst"])
@pytest.mark.parametrize("flaw", [None, "gap", "repeat", "outside"])
def test_gradient_of_regions_that_all_but_tile_an_array(flaw, side, shuffled, threads):
    _core.use_tiny_thresholds(True)
    tc.set_num_threads(threads)
    random = np.random.default_rng(0)
    sizes = random.integers(1, 4, 700)
    sizes[0] = sizes[-1] = 2
    total = int(sizes.sum())
    starts = np.cumsum(sizes) - sizes
    if shuffled:
        order = np.r_[0, 1 + random.permutation(698), 699]
        starts, sizes = starts[order], sizes[order]
    origins = {"src": starts.copy(), "dst": starts.copy()}
    sizes[-1] -= flaw == "gap"
    origins[side][-1] = {"repeat": 0, "outside": total - 1}.get(flaw, starts[-1])

    cotangent = noise(total, 3)
    source_of = np.full(total, -1)
    for src, dst, size in zip(origins["src"], origins["dst"], sizes, strict=True):
        size = min(size, total - src, total - dst)
        source_of[dst : dst + size] = range(src, src + size)
    expected = np.zeros((total, 3), np.float32)
    np.add.at(expected, source_of[source_of >= 0], np.array(cotangent)[source_of >= 0])

    def move(x):
        return tc.copy_slices(
            mx.zeros_like(x),
            x,
            src_origin={0: origins["src"]},
            src_shape={0: sizes},
            dst_origin={0: origins["dst"]},
            bounds="clip",
        )

    mx.eval([cotangent + i for i in range(4)])  # leaves dirty buffers in MLX's cache
    assert_same(mx.vjp(move, [cotangent], [cotangent])[1][0], expected)


@pytest.mark.parametrize("step", [1, -1, 3])
@pytest.mark.parametrize("length", [3, 150])
def test_gradient_of_a_few_overlapping_writes_in_a_large_array(length, step):
    random = np.random.default_rng(length)
    places = random.integers(500, 400_000, 40)
    origins = random.choice(places, 120) + random.integers(0, length, 120)
    weights = random.integers(1, 9, 401_000).astype(np.float32)
    expected, left = np.zeros((120, length), np.float32), weights.copy()
    for r in reversed(range(120)):
        held = origins[r] + step * np.arange(length)
        expected[r], left[held] = left[held], 0

    def write(rows):
        return tc.copy_slices(
            mx.zeros(401_000), rows, dst_origin={0: lazy(origins)}, dst_step=(step,)
        )

    assert_same(
        mx.vjp(write, [mx.ones((120, length))], [mx.array(weights)])[1][0], expected
    )
