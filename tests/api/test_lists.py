"""A list as src. Random ones are in test_properties.py."""

import os
import re

import mlx.core as mx
import numpy as np
import pytest
from support import EMULATED, assert_same, lazy, script

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")


def rows_of(lengths, width=2):
    total = np.arange(sum(lengths) * width, dtype=np.float32).reshape(-1, width)
    return [mx.array(part) for part in np.split(total, np.cumsum(lengths)[:-1])], total


def concatenate(items):
    starts = np.cumsum([0] + [len(item) for item in items])
    return tc.copy_slices(
        mx.full((starts[-1], 2), -1.0), items, dst_origin={0: starts[:-1]}
    )


@pytest.mark.parametrize("count", [1, 2, 23, 24, 25, 49, 300])
def test_concatenation_and_its_gradient(count):
    items, total = rows_of([(3 * i + 2) % 5 for i in range(count)])
    (result,), gradients = mx.vjp(lambda *x: concatenate(x), items, [mx.array(total)])
    assert_same(result, total)
    for gradient, item in zip(gradients, items, strict=True):
        assert_same(gradient, item)


@pytest.mark.large
def test_a_hundred_thousand_items():
    items, total = rows_of([1, 2] * 50_000)
    (result,), gradients = mx.vjp(lambda *x: concatenate(x), items, [mx.array(total)])
    assert_same(result, total)
    assert_same(mx.concatenate(gradients), total)


@pytest.mark.skipif(not EMULATED, reason="counts the launches of an emulated GPU")
def test_items_share_launches():
    done = script(
        "mx.eval(tc.read_slices([mx.array([i]) for i in range(1000)]))",
        env=os.environ | {"MLX_TCOPY_DEBUG": "1"},
    )
    assert 0 < done.stderr.count("kernel:") < 50


def test_an_empty_list_writes_nothing():
    assert tc.copy_slices(mx.ones((2, 2)), [], dst_origin={0: []}).tolist() == [
        [1, 1],
        [1, 1],
    ]


def test_collation_pads_and_flips_each_item_by_its_own_shape():
    items = (mx.array([1, 2, 3]), mx.array([4]), mx.zeros(0, mx.int32))
    result = tc.read_slices(items, shape=(4,), step=(-1,), bounds="clip", fill=-1)
    assert result.tolist() == [[3, 2, 1, -1], [4, -1, -1, -1], [-1] * 4]
    assert tc.read_slices(
        items[:2], origin=(1,), shape=(4,), bounds="reflect"
    ).tolist() == [[2, 3, 2, 1], [4] * 4]


def test_one_array_may_be_several_items_and_dst_too():
    def spread(x):
        return tc.copy_slices(
            x, [x, x, x[:2]], dst_origin={0: [-3, 3, 1]}, bounds="clip"
        )

    x = mx.array([1.0, 2, 3, 4])
    (result,), (gradient,) = mx.vjp(spread, [x], [mx.array([1.0, 10, 100, 1000])])
    assert (result.tolist(), gradient.tolist()) == ([4, 1, 2, 1], [1010, 100, 0, 1])


def test_items_that_an_inplace_write_overwrites_are_read_first():
    x = mx.arange(6)
    halves = [x[3:], x[:3]]
    mx.eval(halves)
    assert tc.copy_slices(x, halves, dst_origin={0: [0, 3]}, inplace=True).tolist() == [
        3,
        4,
        5,
        0,
        1,
        2,
    ]


def test_items_at_odd_addresses():
    raw = np.arange(40, dtype=np.uint8)
    items = [mx.array(raw)[i : i + 16].view(mx.uint32) for i in range(5)]
    assert_same(
        tc.read_slices(items),
        np.stack([raw[i : i + 16].view(np.uint32) for i in range(5)]),
    )


@pytest.mark.parametrize("count", [3, 30])
def test_some_items_under_vmap_and_jvp(count):
    items, total = rows_of([1, 2, 3] * (count // 3))

    def replace(second):
        return concatenate([items[0], second, *items[2:]])

    seconds = mx.arange(12.0).reshape(2, 3, 2)
    (result,), (gradient,) = mx.vjp(
        mx.vmap(replace, 1), [seconds], [mx.array(np.stack([total, -total, total]))]
    )
    for i in range(3):
        assert_same(result[i], np.concatenate([total[:1], seconds[:, i], total[3:]]))
        assert_same(gradient[:, i], total[1:3] * (-1) ** i)
    (tangent,) = mx.jvp(replace, [items[1]], [mx.ones((2, 2))])[1]
    assert tangent[:, 0].tolist() == [0, 1, 1] + [0] * (len(total) - 3)
    each = mx.vmap(mx.grad(lambda x: (replace(x) ** 2).sum()), 1, 1)(seconds)
    assert_same(each, 2 * seconds)


def test_a_shapeless_compile_follows_each_item():
    def loss(items):
        return (tc.read_slices(items, shape=(3, 2), bounds="clip") ** 2).sum()

    compiled = mx.compile(mx.grad(loss), shapeless=True)
    for lengths in ([2, 2, 2], [1, 5, 3], [4, 1, 2]):
        items, _ = rows_of(lengths)
        for gradient, item in zip(compiled(items), items, strict=True):
            assert_same(gradient, 2 * item * (mx.arange(len(item)) < 3)[:, None])


def test_a_computed_origin_is_checked_against_its_own_item():
    items = [mx.zeros(9), mx.zeros(3)]
    with pytest.raises(
        IndexError, match=r"Region 1: src region \[2, 4\) does not fit axis 0 of size 3"
    ):
        mx.eval(tc.read_slices(items, origin={0: lazy([7, 2])}, shape=(2,)))


@pytest.mark.parametrize(
    ("items", "error", "message"),
    [
        (
            [mx.ones(2), mx.ones((1, 2))],
            ValueError,
            "one rank, but item 0 has 1 axes and item 1 has 2",
        ),
        (
            [mx.ones(2), mx.ones(2, mx.int8)],
            ValueError,
            "item 0 is float32 and item 1 is int8",
        ),
        ([mx.ones(2), np.ones(2)], TypeError, "item 1 is ndarray"),
        ([mx.ones(2)] * 3, ValueError, "a list of 3 items, but there are 2 regions"),
        ([mx.ones(2), mx.ones(5)], IndexError, "Region 1: dst region [4, 9)"),
    ],
)
def test_refusals(items, error, message):
    dst = mx.zeros(8)
    mx.eval(dst)
    with pytest.raises(error, match=re.escape(message)):
        tc.copy_slices(dst, items, dst_origin={0: [0, 4]}, inplace=True)
    assert not dst.any()


def test_a_read_needs_one_shape():
    with pytest.raises(ValueError, match="items of src differ on axis 1"):
        tc.read_slices([mx.ones((2, 3)), mx.ones((2, 4))])
    with pytest.raises(ValueError, match="empty list"):
        tc.read_slices([])


def test_the_gradient_of_items_that_are_all_empty():
    items = [mx.zeros((0, 3)), mx.zeros((2, 0))]
    (result,), gradients = mx.vjp(
        lambda *x: tc.read_slices(x, shape=(1, 1), bounds="clip", fill=4),
        items,
        [mx.ones((2, 1, 1))],
    )
    assert (result.tolist(), [g.tolist() for g in gradients]) == (
        [[[4]]] * 2,
        [[], [[], []]],
    )
