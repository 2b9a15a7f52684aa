"""Strided, pitched and tiled views against each layout's offset formula."""

import itertools
import re

import mlx.core as mx
import numpy as np
import pytest
from support import assert_same, lazy

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")

# Each is a view of 12 x 24 elements, and the offset of element [i, j].
MATRICES = {
    "row-major": ({"shape": (12, 24)}, lambda i, j: i * 24 + j),
    "column-major": ({"shape": (12, 24), "strides": (1, 13)}, lambda i, j: j * 13 + i),
    "backwards": (
        {"shape": (12, 24), "strides": (-25, 1), "offset": 280},
        lambda i, j: 280 - i * 25 + j,
    ),
    "row-major interleaved": (
        {"shape": (3, 24, 4), "tiling": (2, 1)},
        lambda i, j: i // 4 * 96 + j * 4 + i % 4,
    ),
    "column-major interleaved": (
        {"shape": (12, 8, 3), "strides": (3, 36, 1), "tiling": (1, 2)},
        lambda i, j: j // 3 * 36 + i * 3 + j % 3,
    ),
    "block-linear": (
        {"shape": (3, 3, 4, 8), "tiling": (2, 2)},
        lambda i, j: (i // 4 * 3 + j // 8) * 32 + i % 4 * 8 + j % 8,
    ),
    "three levels": (
        {"shape": (2, 2, 3, 4, 2, 3), "tiling": (3, 3)},
        lambda i, j: (
            (i // 6 * 2 + j // 12) * 72
            + (i % 6 // 2 * 4 + j % 12 // 3) * 6
            + i % 2 * 3
            + j % 3
        ),
    ),
}
TENSORS = {
    "NHWC": (
        {"shape": (2, 8, 3, 5), "strides": (120, 1, 40, 8)},
        lambda n, c, h, w: ((n * 3 + h) * 5 + w) * 8 + c,
    ),
    "NC/4HW4": (
        {"shape": (2, 2, 3, 5, 4), "tiling": (1, 2, 1, 1)},
        lambda n, c, h, w: (((n * 2 + c // 4) * 3 + h) * 5 + w) * 4 + c % 4,
    ),
}
LAYOUTS = MATRICES | TENSORS


def layout(name, storage):
    options, formula = LAYOUTS[name]
    view = tc.View(storage, **options)
    return view, formula(*np.indices(view.shape))


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_index(name):
    view, offsets = layout(name, mx.arange(320))
    assert (view.size, view.dtype) == (offsets.size, mx.int32)
    assert tc.read_slice(view).tolist() == offsets.tolist()
    expected = np.arange(320, dtype=np.int32)
    expected[offsets] = -offsets
    assert_same(tc.copy_slice(view, mx.array(-offsets)), expected)


@pytest.mark.parametrize(
    ("source", "target"), list(itertools.product(MATRICES, repeat=2))
)
def test_unaligned_regions_between_any_two(source, target):
    src, src_offsets = layout(source, mx.arange(320))
    dst, dst_offsets = layout(target, mx.zeros(320))
    expected = np.zeros(320, np.float32)
    expected[dst_offsets[3:12, 1:18]] = src_offsets[1:10, 5:22]
    for spell in (tuple, lazy):
        assert_same(
            tc.copy_slice(
                dst,
                src,
                src_origin=spell([1, 5]),
                src_shape=(9, 17),
                dst_origin=spell([3, 1]),
            ),
            expected,
        )


def test_matrices_in_a_buffer_of_the_least_size():
    least = 2 * 60 + 3 * 12 + 5 * 2
    raw = np.random.default_rng(0).integers(0, 256, least, np.uint8)
    form = {"dtype": mx.uint16, "row_bytes": 12, "matrices": 3, "matrix_bytes": 60}
    k, i, j = np.indices((3, 4, 5))
    at = k * 60 + i * 12 + j * 2
    view = tc.View.matrix(mx.array(raw), 4, 5, **form)
    assert_same(tc.read_slice(view), raw[at] + raw[at + 1] * np.uint16(256))
    raw[at], raw[at + 1] = 1, 2
    assert_same(tc.copy_slice(view, 0x0201), raw)
    with pytest.raises(
        ValueError, match=r"reaches elements \[0, 83\), but must lie inside the 82"
    ):
        tc.View.matrix(mx.array(raw[:-1]), 4, 5, **form)


@pytest.mark.parametrize("skip", range(4))
def test_reinterpreting_at_any_address(skip):
    raw = np.arange(40, dtype=np.uint8)
    view = tc.View(mx.array(raw)[skip : skip + 32], dtype=mx.uint32)
    assert_same(
        tc.read_slice(view, step=(-1,)), raw[skip : skip + 32].view(np.uint32)[::-1]
    )
    raw[skip + 4 : skip + 8] = [7, 0, 0, 0]
    assert_same(
        tc.copy_slice(view, 7, dst_origin=(1,), dst_shape=(1,)), raw[skip : skip + 32]
    )


def test_a_view_takes_the_elements_in_row_major_order():
    turned = mx.arange(6).reshape(2, 3).T
    assert tc.read_slice(tc.View(turned, (6,))).tolist() == [0, 3, 1, 4, 2, 5]
    assert tc.copy_slice(tc.View(turned, (6,)), 9, dst_shape=(3,)).tolist() == [
        [9, 9],
        [9, 4],
        [2, 5],
    ]


def test_a_view_without_an_extent():
    columns = tc.View(mx.arange(12), strides=(1, 4))
    assert (columns.shape, columns.size) == (None, None)
    assert tc.read_slice(columns, shape=(2, 3)).tolist() == [[0, 4, 8], [1, 5, 9]]
    assert tc.copy_slice(mx.zeros((2, 2)), columns).tolist() == [[0, 4], [1, 5]]
    assert tc.copy_slice(columns, -mx.ones((1, 3))).tolist() == [
        -1,
        1,
        2,
        3,
        -1,
        5,
        6,
        7,
        -1,
        9,
        10,
        11,
    ]
    assert tc.read_slices(
        columns, origin={0: lazy([3, 4])}, shape=(1, 3), bounds="clip"
    ).tolist() == [[[3, 7, 11]], [[0, 0, 0]]]
    with pytest.raises(ValueError, match="must lie inside the 12"):
        tc.read_slice(columns, shape=(2, 4))
    with pytest.raises(ValueError, match="the view has no extent"):
        tc.copy_slice(columns, columns)


def test_repr():
    view = tc.View(mx.zeros((2, 3, 4)), tiling=(2, 1))
    assert repr(view) == "View(shape=(8, 3), dtype=float32, tiling=(2, 1))"


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (
            lambda a: tc.View(a, (5, 5)),
            ValueError,
            "reaches elements [0, 25), but must lie inside the 24",
        ),
        (lambda a: tc.View(a, (4,), (-1,), 2), ValueError, "reaches elements [-1, 3)"),
        (lambda a: tc.View(a, (4, -1)), ValueError, "has a negative size"),
        (lambda a: tc.View(a, (4, 2), (1,)), ValueError, "one entry for each axis"),
        (lambda a: tc.View(a, (2, 2), (2**62, 2**62)), ValueError, "overflows"),
        (lambda a: tc.View(a, (2**40, 2**40), (0, 0)), ValueError, "overflows"),
        (
            lambda a: tc.View(a, (2,), offset=2**64),
            ValueError,
            "overflows a 64-bit integer",
        ),
        (
            lambda a: tc.View(a, (2, 3, 4), tiling=(2, 2)),
            ValueError,
            "tiling (2, 2) does not fit 3 physical axes",
        ),
        (
            lambda a: tc.View(a, (2, 3), tiling=(2, 0)),
            ValueError,
            "counts must be at least 1",
        ),
        (lambda a: tc.View(a, (1,) * 33), ValueError, "at most 32 axes"),
        (
            lambda a: tc.View(a[:3], dtype=mx.int64),
            ValueError,
            "must hold a whole number",
        ),
        (lambda a: tc.View(a, (2.0,)), TypeError, "shape takes host integers"),
        (lambda a: tc.View([1, 2]), TypeError, "a must be an mx.array, not list"),
        (
            lambda a: tc.View.matrix(a, 2, 3, row_bytes=8),
            ValueError,
            "row_bytes 8 must be a multiple of the item size 4 and hold a row of 3",
        ),
        (
            lambda a: tc.View.matrix(a, 2, 3, row_bytes=14),
            ValueError,
            "row_bytes 14 must be a multiple",
        ),
        (
            lambda a: tc.View.matrix(a, 2, 3, matrices=2, matrix_bytes=28),
            ValueError,
            "matrix_bytes 28 must be a multiple of row_bytes 12",
        ),
        (
            lambda a: tc.View.matrix(a, 2, 3, matrices=2, matrix_bytes=12),
            ValueError,
            "hold 2 rows, which is 24 bytes",
        ),
        (
            lambda a: tc.copy_slice(tc.View(a, (3, 3), (2, 1)), 0),
            ValueError,
            "with strides (2, 1), share an element",
        ),
        (
            lambda a: tc.copy_slice(tc.View(a, (4, 3), (2, 3)), 0),
            ValueError,
            "share an element",
        ),
        (
            lambda a: mx.grad(
                lambda x: tc.read_slice(tc.View(x, dtype=mx.float16)).sum()
            )(a),
            ValueError,
            "Gradients do not pass through a reinterpreted",
        ),
    ],
)
def test_refusals(make, error, message):
    with pytest.raises(error, match=re.escape(message)):
        make(mx.zeros(24))


def test_entangled_strides_do_not_hang():
    strides = 2**43 + np.random.default_rng(0).integers(0, 2**43, 30)
    view = tc.View(
        mx.broadcast_to(mx.array(0, mx.uint8), (2**25, 2**25)), (2,) * 30, strides
    )
    with pytest.raises(ValueError, match="must not overlap itself"):
        tc.copy_slice(view, 1)


def test_interleaved_strides_that_never_meet_are_a_destination():
    result = tc.copy_slice(tc.View(mx.zeros(8, mx.int32), (3, 2), (2, 3)), 1)
    assert result.tolist() == [1, 0, 1, 1, 1, 1, 0, 1]


@pytest.mark.parametrize("bounds", ["raise", "clip"])
def test_a_stride_of_0_has_room_for_any_array_size(bounds):
    rows = tc.View(mx.array([1, 2]), strides=(0, 1))
    result = tc.copy_slice(
        mx.zeros((4, 2)), rows, dst_shape=(mx.array(3), 2), bounds=bounds
    )
    assert result.tolist() == [[1, 2]] * 3 + [[0, 0]]
    with pytest.raises(ValueError, match="must not overlap itself"):
        tc.copy_slice(rows, mx.ones((4, 2)), dst_shape=(mx.array(3), 2), bounds=bounds)


def test_a_view_follows_an_array_that_is_reshaped_in_place():
    a = mx.ones(3, mx.int32)
    view = tc.View(a)
    a += mx.ones((2, 3))
    result = tc.read_slice(view)
    assert (view.shape, view.size, view.dtype) == (result.shape, 6, result.dtype)
