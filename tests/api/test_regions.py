"""Defaults, spellings and refusals of one region."""

import doctest
import re
from collections import deque
from types import MappingProxyType

import mlx.core as mx
import numpy as np
import pytest
from support import assert_same, lazy

import mlx_tcopy as tc
from mlx_tcopy import _ops, _runtime, _view

pytestmark = pytest.mark.usefixtures("device")


def counting(*shape):
    return np.arange(1, 1 + np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)


def written(shape, index, value):
    result = np.zeros(shape, np.int32)
    result[index] = value
    return result


def into_zeros(shape, src, **options):
    src = mx.array(src) if isinstance(src, np.ndarray) else src
    return tc.copy_slice(mx.zeros(shape, mx.int32), src, **options)


@pytest.mark.parametrize(
    "module", [tc, _ops, _runtime, _view], ids=lambda m: m.__name__
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module, extraglobs={"mx": mx, "tc": tc})
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize(
    "origin",
    [
        (1, 2),
        [1, 2],
        range(1, 3),
        {0: 1, 1: 2},
        {-1: 2, -2: 1},
        {np.int64(0): 1, 1: 2},
        MappingProxyType({0: 1, 1: 2}),
        deque([1, 2]),
        (np.uint8(1), np.int64(2)),
        (np.array(1), 2),
        np.array([1, 2]),
        np.array([1, 2], np.uint64),
        np.array([1, 2], ">i4"),
        mx.array([1, 2]),
        mx.array([1, 2], mx.uint8),
        (mx.array(1), 2),
        {0: mx.array([1]), 1: 2},
    ],
    ids=repr,
)
def test_spellings_of_an_origin(origin):
    src = counting(2, 2)
    assert_same(
        into_zeros((4, 5), src, dst_origin=origin),
        written((4, 5), np.s_[1:3, 2:4], src),
    )


@pytest.mark.parametrize(
    ("options", "index"),
    [
        ({}, np.s_[:]),
        ({"origin": {1: 2}}, np.s_[:, 2:]),
        ({"origin": {1: 5}}, np.s_[:, 5:]),
        ({"step": (2, 3)}, np.s_[::2, ::3]),
        ({"step": {1: -2}}, np.s_[:, ::-2]),
        ({"origin": (2, 3), "step": (-1, -2)}, np.s_[2::-1, 3::-2]),
        ({"shape": {0: 1}}, np.s_[:1]),
        ({"shape": (None, 2)}, np.s_[:, :2]),
        ({"shape": (0, 2)}, np.s_[:0, :2]),
    ],
)
def test_default_source_region(options, index):
    src = counting(4, 5)
    assert_same(tc.read_slice(mx.array(src), **options), src[index])


@pytest.mark.parametrize(
    ("src_shape", "options", "index"),
    [
        ((5,), {}, np.s_[0, 0]),
        ((5,), {"dst_origin": (1, 2, 0)}, np.s_[1, 2]),
        ((4,), {"dst_origin": {0: 1, 2: 3}}, np.s_[1, :, 3]),
        ((3, 5), {"dst_origin": {1: 2}}, np.s_[:, 2]),
        ((2, 2), {"dst_origin": {0: 1, 2: 3}}, np.s_[1, :2, 3:]),
        ((1, 1, 2, 2, 2), {}, np.s_[:2, :2, :2]),
        ((3, 4, 5), {"dst_step": {2: -1}}, np.s_[..., ::-1]),
        ((5,), {"dst_shape": (3, 4, 5)}, np.s_[:]),
        ((4, 1), {"dst_shape": (2, 4, 5)}, np.s_[:2]),
    ],
)
def test_default_destination_region(src_shape, options, index):
    src = counting(*src_shape)
    assert_same(into_zeros((3, 4, 5), src, **options), written((3, 4, 5), index, src))


def test_equal_counts_reshape_and_never_transpose():
    src = counting(2, 3)
    assert_same(into_zeros((3, 2), src, dst_shape=(3, 2)), src.reshape(3, 2))


@pytest.mark.parametrize(
    "value", [7, 7.9, True, np.int8(7), np.float32(7.9), mx.array(7.9)], ids=repr
)
def test_fill(value):
    assert_same(
        into_zeros((3, 4), value, dst_origin=(1, 1), dst_step={1: 2}),
        written((3, 4), np.s_[1:, 1::2], int(value)),
    )


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (0.1, mx.bfloat16),
        (2**40 + 1, mx.int64),
        (1 + 2j, mx.complex64),
        (-3, mx.bool_),
        (float("inf"), mx.float16),
    ],
)
def test_a_fill_converts_as_full_does(value, dtype):
    assert_same(tc.copy_slice(mx.zeros(3, dtype), value), mx.full(3, value, dtype))


def test_a_fill_beyond_int64():
    assert tc.copy_slice(mx.zeros(1, mx.uint64), 2**64 - 1).tolist() == [2**64 - 1]
    with pytest.raises(ValueError, match="overflows a 64-bit integer"):
        tc.copy_slice(mx.zeros(1, mx.int64), 2**63)


def test_clip_defaults_to_the_intersection():
    src = counting(2, 7)
    assert_same(
        into_zeros((4, 5), src, bounds="clip"), written((4, 5), np.s_[:2], src[:, :5])
    )


@pytest.mark.parametrize("rank", [0, 16, 20])
def test_ranks(rank):
    src = counting(*[2] * rank)
    reversed_axes = mx.transpose(mx.array(src))
    assert_same(tc.read_slice(reversed_axes, step=[-1] * rank), np.flip(src.T))
    assert_same(
        into_zeros([2] * rank, reversed_axes, dst_origin=lazy([0] * rank)), src.T
    )


def test_transform_sees_the_region_in_the_source_dtype():
    seen = []

    def halve(x):
        seen.append((x.shape, x.dtype))
        return x / 2

    src = mx.array([1, 2, 3, 5], mx.uint8)
    result = tc.copy_slice(mx.zeros(3), src, src_origin=(2,), transform=halve)
    assert (result.tolist(), seen) == ([1.5, 2.5, 0], [((2,), mx.uint8)])


def test_on_another_stream(device):
    stream = mx.new_stream(device)
    result = into_zeros((3,), mx.arange(2) + 5, stream=stream)
    assert tc.read_slice(result + 1, stream=device).tolist() == [6, 7, 1]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"dst_origin": (0, 6)},
            IndexError,
            "[copy_slice] dst region [6, 10) does not fit axis 1 of size 8.",
        ),
        (
            {"dst_origin": (-1, 0)},
            IndexError,
            "dst region [-1, 1) does not fit axis 0 of size 4.",
        ),
        (
            {"src_origin": (0, 5)},
            IndexError,
            "src region [5, 5) does not fit axis 1 of size 4.",
        ),
        ({"src_origin": (0, -1)}, IndexError, "does not fit axis 1 of size 4."),
        ({"src_shape": (2, -1)}, IndexError, "of size -1 from 0"),
        (
            {"dst_step": (1, 3)},
            IndexError,
            "of size 4 from 0 by step 3 does not fit axis 1",
        ),
        ({"dst_origin": (0, 2**70)}, IndexError, "does not fit any axis"),
        (
            {"dst_origin": mx.array([0, 6])},
            IndexError,
            "dst region [6, 10) does not fit axis 1",
        ),
        ({"dst_step": (0, 1)}, ValueError, "dst_step is 0 on axis 0"),
        (
            {"dst_origin": (0,)},
            ValueError,
            "dst_origin has 1 entry, but dst has 2 axes",
        ),
        ({"dst_origin": 1}, ValueError, "name axes as in {0: entry}"),
        ({"dst_origin": {2: 0}}, ValueError, "names axis 2, but dst has 2 axes"),
        ({"dst_origin": {1: 0, -1: 0}}, ValueError, "names axis 1 twice"),
        ({"dst_origin": [[0, 0], [0, 0]]}, ValueError, "list of lists"),
        ({"dst_origin": {0: [0, 1]}}, ValueError, "use the batched function"),
        ({"src_origin": {0: mx.array(0)}}, ValueError, "Pass src_shape={0: size}"),
        (
            {"dst_shape": (3, 3)},
            ValueError,
            "Cannot reshape or broadcast the src region (2, 4) to the dst region (3, 3)",
        ),
        (
            {"dst_shape": (4, 2), "dst_origin": (1, 0), "bounds": "clip"},
            ValueError,
            "cannot be used with a reshape on axis 0",
        ),
        (
            {"src_shape": (2, mx.array(4)), "dst_shape": (4, 2)},
            ValueError,
            "no reshape or broadcast",
        ),
        ({"bounds": "pad"}, ValueError, "bounds has the unknown mode 'pad'"),
        ({"transform": mx.transpose}, ValueError, "transform must be elementwise"),
        (
            {"transform": lambda x: 1},
            TypeError,
            "transform must return an mx.array, not int",
        ),
        (
            {"dst_origin": (0, 1.0)},
            TypeError,
            "has the entry 1.0, which is not a host integer",
        ),
        ({"dst_origin": (0, True)}, TypeError, "not a host integer"),
        ({"dst_origin": (0, slice(1))}, TypeError, "not a host integer"),
        ({"dst_origin": mx.zeros(2)}, TypeError, "must hold integers"),
        ({"dst_step": {0: mx.array(1)}}, ValueError, "axis 0 needs an origin"),
        (
            {"accumulate": "max"},
            TypeError,
            "accumulate must be True or False, not 'max'",
        ),
        ({"accumulate": mx.maximum}, TypeError, "accumulate must be True or False"),
        ({"inplace": "no"}, TypeError, "inplace must be True or False, not 'no'"),
        (
            {"dst_origin": mx.zeros([1] * 71, mx.int32)},
            ValueError,
            "an array of 71 axes",
        ),
        (
            {"dst_origin": {0: mx.zeros([1] * 71, mx.int32)}},
            ValueError,
            "an array of 71 axes",
        ),
        *(
            ({"dst_origin": spell(entry)}, TypeError, "which is not a host integer")
            for spell in (lambda x: x, lambda x: {0: x})
            for entry in (
                np.int32,
                b"\0\0",
                bytearray(2),
                np.ma.array([0, 0], mask=[0, 1]),
                np.ma.array(0, mask=True),
                "é" * 99,
                "aé" * 99,
            )
        ),
        ({"transform": 2}, TypeError, "transform must be a function, not int"),
        ({"stream": "cpu"}, TypeError, "stream must be an mx.Stream or an mx.Device"),
    ],
)
def test_refusals(options, error, message):
    dst = mx.zeros((4, 8))
    mx.eval(dst)
    with pytest.raises(error, match=re.escape(message)):
        mx.eval(tc.copy_slice(dst, mx.ones((2, 4)), **{"inplace": True} | options))
    assert not dst.any()


def test_operands_must_be_arrays():
    with pytest.raises(
        TypeError, match=r"src must be an mx.array or a View, not ndarray"
    ):
        tc.copy_slice(mx.zeros(2), np.ones(2))
    with pytest.raises(TypeError, match=r"dst must be an mx.array or a View, not list"):
        tc.copy_slice([0], mx.ones(1))
    with pytest.raises(TypeError, match=r"dtype must be an mx.Dtype"):
        tc.read_slice(mx.ones(1), dtype=np.float32)
    with pytest.raises(TypeError, match="sets the result's shape"):
        tc.read_slice(mx.ones(2), shape=mx.array([1]))
    with pytest.raises(ValueError, match="33 axes, but the limit is 32"):
        tc.read_slice(mx.ones([1] * 33))


@pytest.mark.parametrize("step", [1, -1])
def test_calls_that_differ_only_in_host_origins(step):
    values = np.arange(8)
    x, reads, writes = mx.array(values), [], []
    origins = [5, 3, 0 if step > 0 else 7, 5]
    for i in origins:
        reads.append(tc.read_slice(x, origin=(i,), shape=(2,), step=(step,)))
        reads.append(tc.read_slice(x, origin=(i,), step=(step,)))
        writes.append(
            tc.copy_slice(x, x, src_origin=(7 - i,), src_shape=(1,), dst_origin=(i,))
        )
        writes.append(tc.copy_slice(x, -1, dst_origin=(i,)))
    with pytest.raises(IndexError, match="of size 8"):
        tc.read_slice(x, origin=(9,), shape=(2,), step=(step,))
    for n, i in enumerate(origins):
        assert reads[2 * n].tolist() == values[i::step][:2].tolist()
        assert reads[2 * n + 1].tolist() == values[i::step].tolist()
        assert writes[2 * n].tolist() == np.where(values == i, 7 - i, values).tolist()
        assert writes[2 * n + 1].tolist() == np.where(values >= i, -1, values).tolist()
