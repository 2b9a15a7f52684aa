"""tc.at against NumPy, on Hypothesis's own indices."""

import re

import hypothesis.extra.numpy as npst
import mlx.core as mx
import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same, lazy, on_gpu, to_numpy

import mlx_tcopy as tc
from mlx_tcopy import _core

pytestmark = pytest.mark.usefixtures("device")
shapes = npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=7)
full_shapes = npst.array_shapes(min_dims=1, max_dims=4, max_side=7)
spellings = st.sampled_from(
    [np.asarray, mx.array, lazy, lambda a: a.tolist() if a.size and a.ndim else a]
)


def ramp(shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape) + 1


@st.composite
def mixed_indices(draw, shape):
    """A basic index, in which arrays that broadcast take the place of some entries."""
    batch = draw(npst.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4))
    entries = []
    for extent in shape:
        if draw(st.booleans()):
            own = draw(
                npst.broadcastable_shapes(
                    batch, max_dims=len(batch), min_side=0, max_side=1
                )
            )
            own = batch if draw(st.booleans()) or 0 in own else own
            entries.append(
                draw(npst.arrays(np.int32, own, elements=st.integers(0, extent - 1)))
            )
        else:
            entries.append(draw(st.slices(extent) | st.integers(-extent, extent - 1)))
    if draw(st.booleans()):
        start = draw(st.integers(0, len(entries)))
        entries[start : draw(st.integers(start, len(entries)))] = [...]
    for _ in range(draw(st.integers(0, 2))):
        entries.insert(draw(st.integers(0, len(entries))), None)
    return tuple(entries)


@st.composite
def indexings(draw):
    """A shape, an index for NumPy, and the same index in some spelling."""
    _core.use_tiny_thresholds(draw(st.booleans()))
    kind = draw(st.sampled_from(["basic", "arrays", "mixed", "mixed"]))
    shape = draw(shapes if kind == "basic" else full_shapes)
    if kind == "basic":
        index = draw(npst.basic_indices(shape, allow_newaxis=True))
        return shape, index, index
    if kind == "arrays":
        arrays = draw(npst.integer_array_indices(shape))
        index = tuple(a % n for a, n in zip(arrays, shape, strict=True))
    else:
        index = draw(mixed_indices(shape))
    return (
        shape,
        index,
        tuple(draw(spellings)(e) if isinstance(e, np.ndarray) else e for e in index),
    )


def draw_value(data, shape):
    own = [1 if data.draw(st.integers(0, 3)) == 0 else n for n in shape]
    return np.asarray(
        -ramp(own[data.draw(st.integers(0, len(own))) * data.draw(st.booleans()) :])
    )


@given(indexings())
def test_get_and_its_gradient(indexing):
    shape, index, ours = indexing
    x = np.asarray(ramp(shape))
    weights, expected = np.asarray(ramp(np.shape(x[index]))), np.zeros_like(x)
    np.add.at(expected, index, weights)
    (result,), (gradient,) = mx.vjp(
        lambda a: tc.at(a)[ours].get(), [mx.array(x)], [mx.array(weights)]
    )
    assert_same(result, x[index])
    assert_same(gradient, expected)
    assert_same(
        tc.at(mx.array(x.T).T)[ours].get(dtype=mx.int16), x[index].astype(np.int16)
    )


@given(indexings(), st.data(), st.sampled_from(["set", "add"]))
def test_writes_and_their_gradients(indexing, data, method):
    shape, index, ours = indexing
    x = np.asarray(ramp(shape))
    places = np.asarray(np.arange(x.size).reshape(shape)[index])
    value = draw_value(data, places.shape)
    sources = np.broadcast_to(np.arange(value.size).reshape(value.shape), places.shape)
    moves = [([s], [p]) for s, p in zip(sources.flat, places.flat, strict=True)]
    expected = x.copy()
    np.add.at(
        expected, index, np.broadcast_to(value, places.shape).copy()
    ) if method == "add" else expected.__setitem__(index, value)

    def write(a, v):
        return getattr(tc.at(a)[ours], method)(v)

    if method == "add" or not on_gpu() or len(set(places.flat)) == places.size:
        assert_same(write(mx.array(x), mx.array(value)), expected)
    _, gradients = mx.vjp(write, [mx.array(x), mx.array(value)], [mx.array(x)])
    for actual, wanted in zip(
        gradients,
        reference.gradients(x, value.shape, moves, method == "add"),
        strict=True,
    ):
        assert_same(actual, wanted)


@given(indexings())
def test_vmap_and_compile(indexing):
    shape, index, ours = indexing
    x = np.stack([ramp(shape), -ramp(shape)], -1)

    def double(a):
        return tc.at(a)[ours].set(2 * tc.at(a)[ours].get())

    expected = np.moveaxis(x, -1, 0).copy()
    for i in range(2):
        expected[i, ...][index] *= 2
    assert_same(mx.compile(mx.vmap(double, -1))(mx.array(x)), expected)


@given(
    st.data(),
    st.sampled_from(["raise", "clip", "wrap", "edge", "reflect", "symmetric"]),
)
def test_ragged_spans(data, mode):
    batch = data.draw(npst.array_shapes(min_dims=0, max_dims=2, max_side=3))
    extent, length = data.draw(st.integers(1, 9)), data.draw(st.integers(0, 6))
    wide = 0 if mode == "raise" else 9

    def table(values):
        own = data.draw(st.sampled_from([batch, batch[1:], ()]))
        return data.draw(npst.arrays(np.int32, own, elements=values))

    starts = data.draw(
        npst.arrays(np.int32, batch, elements=st.integers(-wide, extent + wide))
    )
    sizes, steps = (
        table(st.integers(0, length + (mode == "clip"))),
        table(st.sampled_from([1, 1, -1, 2])),
    )
    x, value = ramp((2, extent)), -ramp((*batch, 2, length))
    read, added, is_valid = np.full_like(value, 0.5), x.copy(), True
    for place in np.ndindex(batch):
        start, size, step = (
            int(np.broadcast_to(a, batch)[place]) for a in (starts, sizes, steps)
        )
        for k, (i, fate) in enumerate(
            reference.positions(extent, start, size, step, mode)
        ):
            is_valid &= fate != reference.OUTSIDE
            if fate == reference.MOVED and k < length:
                read[place][:, k] = x[:, i]
                added[:, i] += value[place][:, k]

    def run():
        spell = data.draw(st.sampled_from([mx.array, lazy]))
        span = [spell(a) for a in (starts, sizes, steps)]
        at = tc.at(mx.array(x))
        assert_same(
            at[:, tc.span(*span, pad_to=length)].get(bounds={1: mode}, fill=0.5), read
        )
        assert_same(at[:, tc.span(*span)].add(mx.array(value), bounds={1: mode}), added)

    if is_valid:
        run()
    else:
        with pytest.raises(IndexError):
            run()


def test_a_cache_with_an_offset_for_each_row():
    cache, k, offsets = (
        np.zeros((3, 2, 9, 4), np.float32),
        ramp((3, 2, 2, 4)),
        [7, 0, 3],
    )
    result = tc.at(mx.array(cache))[mx.arange(3), :, tc.span(lazy(offsets), 2)].set(
        mx.array(k)
    )
    for row, offset in enumerate(offsets):
        cache[row, :, offset : offset + 2] = k[row]
    assert_same(result, cache)


def test_python_integers_count_from_the_end_and_arrays_do_not():
    at = tc.at(mx.arange(4))
    assert (
        at[-1].get().item(),
        at[np.int64(-2)].get().item(),
        at[-3:].get().tolist(),
    ) == (3, 2, [1, 2, 3])
    for index in ([-1], mx.array(-1), np.array([-1]), tc.span(-1, 1), -5, 4):
        with pytest.raises(IndexError, match="does not fit axis 0 of size 4"):
            at[index].get()
    assert at[[-1, 4]].get(bounds="wrap").tolist() == [3, 0]
    assert at[[-1, 2]].get(bounds="clip", fill=7).tolist() == [7, 2]


def test_vmap_over_the_index():
    x, rows = ramp((5, 6)), np.array([[0, 4], [2, 2], [1, 3]])
    result = mx.vmap(lambda r, s: tc.at(mx.array(x))[r, tc.span(s, 2)].get())(
        mx.array(rows), mx.array([0, 4, 1])
    )
    assert_same(
        result,
        np.stack([x[r, s : s + 2] for r, s in zip(rows, [0, 4, 1], strict=True)]),
    )


def test_a_shapeless_compile_counts_from_each_new_end():
    traces = []

    def step(x, rows):
        traces.append(x.shape)
        return tc.at(x)[-1, 1:-1].set(0), tc.at(x)[rows, ::-2].get()

    compiled = mx.compile(step, shapeless=True)
    for shape, rows in [((3, 5), [1]), ((6, 4), [5, 0, 5]), ((2, 9), [0, 1])]:
        x = ramp(shape)
        written, read = compiled(mx.array(x), mx.array(rows))
        assert_same(read, x[rows, ::-2])
        x[-1, 1:-1] = 0
        assert_same(written, x)
    assert len(traces) == 1


@given(mixed_indices((4, 6)))
def test_a_tiled_view(index):
    storage = ramp((2, 2, 2, 3))
    places = reference.untiled(np.arange(24).reshape(storage.shape), [2, 2])
    view = tc.View(mx.array(storage), tiling=[2, 2])
    assert_same(tc.at(view)[index].get(), storage.ravel()[places[index]])
    storage.ravel()[places[index]] = 0
    assert_same(tc.at(view)[index].set(0), storage)


def test_a_quantized_pool_through_a_block_table():
    form, table = {"group_size": 32, "bits": 3}, np.array([[4, 0], [1, 1], [2, 3]])
    pool = mx.quantize(mx.random.normal((5, 2, 96)), **form)
    planes = tc.at(tc.View.quantized(*pool, **form))[lazy(table), :, 32:].get()
    assert_same(
        mx.dequantize(*planes, **form),
        to_numpy(mx.dequantize(*pool, **form))[table, :, 32:],
    )


def test_a_value_that_is_part_of_x_is_read_first():
    x = mx.arange(6)
    mx.eval(x)
    assert tc.at(x)[::-1].set(x, inplace=True).tolist() == [5, 4, 3, 2, 1, 0]
    assert tc.at(x)[x].set(x, inplace=True).tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("index", "error", "message"),
    [
        (np.array([True, False]), TypeError, "Boolean masks are refused"),
        (mx.array([True, False]), TypeError, "Boolean masks are refused"),
        ([True, False], TypeError, "Boolean masks are refused"),
        (True, TypeError, "Boolean masks are refused"),
        (mx.array([0.0]), TypeError, "must hold integers"),
        ("a", TypeError, "not a host integer"),
        (slice(mx.array(0), 1), TypeError, "Write tc.span(start, size)"),
        ((0, 0, 0), IndexError, "too many entries: 3, but x has 2 axes"),
        ((..., ...), IndexError, "more than one ellipsis"),
        (
            ([0, 1], [0, 1, 2]),
            IndexError,
            "do not broadcast together: they have shapes (2,) (3,)",
        ),
        (
            ([0, 2], 0),
            IndexError,
            "Region 1: x region [2, 3) does not fit axis 0 of size 2",
        ),
        (([[0, 0], [2, 0]], slice(3)), IndexError, "Region (1, 0): "),
        ([[0, 1], [0]], ValueError, "rows differ in length"),
        (slice(None, None, 0), ValueError, "steps must not be zero"),
        (tc.span(0, 2, [1, 0]), ValueError, "must not be zero"),
        (
            (0, slice(2)),
            ValueError,
            "Cannot broadcast a value of shape (3,) to the shape (2,)",
        ),
        ((0, tc.span([0], [4])), IndexError, "value region [0, 4) does not fit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(index, error, message):
    x = mx.zeros(
        (2, 4 if "value region" in message or message.startswith("Region (") else 3)
    )
    mx.eval(x)
    value = mx.ones(()) if "Region 1" in message else mx.ones(3)
    with pytest.raises(error, match=re.escape(message)):
        mx.eval(tc.at(x)[index].set(value, inplace=True))
    assert not x.any()


def test_a_ragged_read_needs_room():
    at = tc.at(mx.arange(9))
    with pytest.raises(ValueError, match="pad_to is needed on axis 0"):
        at[tc.span([0], [2])].get()
    with pytest.raises(IndexError, match="pad_to"):
        at[tc.span([0], [3], pad_to=2)].get()


def test_a_ragged_write_repeats_only_a_value_without_that_axis():
    at = tc.at(mx.zeros(5, mx.int32))[tc.span([0, 3], [1, 2])]
    assert at.set(7).tolist() == [7, 0, 0, 7, 7]
    with pytest.raises(IndexError, match="Region 1: value region"):
        at.set(mx.array([[7], [8]]))
