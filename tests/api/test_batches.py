"""The uses that batches are for, and what a batch refuses."""

import array
import re
from concurrent.futures import ThreadPoolExecutor

import mlx.core as mx
import numpy as np
import pytest
from support import EMULATED, assert_same, lazy, on_gpu

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(1, 9, shape).astype(np.float32)


def test_paged_write_skips_padding():
    pool, k = noise(6, 4, 2, 8), noise(4, 2, 8)
    origin = {0: lazy([5, 0, -1, 5]), 1: lazy([3, 1, 0, 0])}
    result = tc.copy_slices(
        mx.array(pool), mx.array(k), dst_origin=origin, bounds="clip"
    )
    pool[[5, 0, 5], [3, 1, 0]] = k[[0, 1, 3]]
    assert_same(result, pool)


@pytest.mark.parametrize("tokens", [(), (1,), (3,)])
def test_an_offset_for_each_row(tokens):
    cache, k, offsets = noise(3, 2, 9, 4), noise(3, 2, *tokens, 4), [6, 0, 2]
    result = tc.copy_slices(
        mx.array(cache), mx.array(k), dst_origin={0: mx.arange(3), 2: mx.array(offsets)}
    )
    for row, offset in enumerate(offsets):
        cache[row, :, slice(offset, offset + tokens[0]) if tokens else offset] = k[row]
    assert_same(result, cache)


@pytest.mark.parametrize(("a", "b"), [([0, 1], [4, 5]), ([0, 1, 2], [1, 2, 0])])
def test_block_copies_read_the_old_values(a, b):
    values = noise(6, 64, 64)
    pool = mx.array(values)
    pool = tc.copy_slices(
        pool, pool, src_origin={0: lazy(a)}, src_shape={0: 1}, dst_origin={0: lazy(b)}
    )
    values[b] = values[a]
    assert_same(pool, values)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("width", [1, 5, 64])
def test_ragged_pack_and_unpack(threads, width):
    tc.set_num_threads(threads)
    n = 300 if EMULATED else 5000
    lengths = np.random.default_rng(0).geometric(0.2, n).clip(max=13) - 1
    starts, padded = lengths.cumsum() - lengths, noise(n, 12, width)
    mask = np.arange(12) < lengths[:, None]
    packed = tc.copy_slices(
        mx.zeros((lengths.sum(), width)),
        mx.array(padded),
        src_shape={0: lengths},
        dst_origin={0: starts},
    )
    assert_same(packed, padded[mask])
    again = tc.copy_slices(
        mx.zeros(padded.shape),
        packed,
        src_origin={0: starts},
        src_shape={0: lengths},
        dst_origin={0: range(n)},
    )
    assert_same(again, padded * mask[..., None])


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("accumulate", [False, True])
def test_overlaps_keep_their_order_with_any_threads(threads, accumulate):
    if on_gpu():
        pytest.skip("a GPU takes overlapping regions in any order")
    tc.set_num_threads(threads)
    random = np.random.default_rng(1)
    frames, starts = (
        random.random((4000, 300), np.float32),
        random.integers(0, 9700, 4000),
    )
    result = tc.copy_slices(
        mx.zeros(10_000),
        mx.array(frames),
        dst_origin={0: starts},
        accumulate=accumulate,
    )
    expected = np.zeros(10_000, np.float32)
    for start, frame in zip(starts, frames, strict=True):
        expected[start : start + 300] = (
            frame + accumulate * expected[start : start + 300]
        )
    assert_same(result, expected)


def test_crops():
    image, ys, xs = noise(40, 50, 3).astype(np.uint8), [0, 8, 3], [18, 0, 7]
    crops = tc.read_slices(
        mx.array(image),
        origin={0: ys, 1: mx.array(xs)},
        shape={0: 32, 1: 32},
        dtype=mx.float16,
    )
    assert_same(
        crops,
        np.stack(
            [image[y : y + 32, x : x + 32] for y, x in zip(ys, xs, strict=True)]
        ).astype(np.float16),
    )


@pytest.mark.parametrize(
    "rows",
    [
        [2, 0],
        (2, 0),
        range(2, -1, -2),
        [np.int8(2), 0],
        array.array("i", [2, 0]),
        np.arange(3)[::-2],
        np.array([2, 0], ">u2"),
    ],
    ids=repr,
)
def test_spellings_of_an_entry(rows):
    assert tc.read_slices(mx.arange(5, 8), origin={0: rows}, shape=(1,)).tolist() == [
        [7],
        [5],
    ]


def test_stacks():
    def copy(src):
        return tc.copy_slices(
            mx.zeros(5, mx.int32), src, dst_origin={0: [0, 3]}, dst_shape={0: 2}
        ).tolist()

    assert copy(mx.array([[1, 2]])) == [1, 2, 0, 1, 2]
    assert copy(7) == [7, 7, 0, 7, 7]
    assert tc.copy_slices(
        mx.zeros(4), mx.array([1, 2]), dst_origin={0: [2, 0]}
    ).tolist() == [2, 0, 1, 0]


@pytest.mark.parametrize("none", [[], range(0), np.array([]), mx.array([])], ids=repr)
def test_no_regions(none):
    assert tc.copy_slices(
        mx.ones(3), mx.zeros((0, 2)), dst_origin={0: none}
    ).tolist() == [1, 1, 1]
    assert tc.read_slices(mx.ones(3), origin={0: none}, shape=(2,)).shape == (0, 2)


def test_one_primitive_whatever_n(tmp_path):
    result = tc.copy_slices(
        mx.array(noise(999)), mx.array(noise(500, 2)), dst_origin={0: range(500)}
    )
    mx.export_to_dot(str(tmp_path / "graph"), result)
    assert re.findall(r'label ="(\w+)"', (tmp_path / "graph").read_text()) == [
        "CopyRegions"
    ]


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"dst_origin": {0: [0, 1], 1: [0, 1, 2]}},
            ValueError,
            "unequal lengths 2 and 3",
        ),
        (
            {"dst_origin": {0: [0, 1, 2]}},
            ValueError,
            "src is a stack of 2 items, but there are 3 regions",
        ),
        (
            {"dst_origin": [[0, 1], [2, 3]]},
            ValueError,
            "Write mx.array(rows) for the first, or {0: values, 1: values}",
        ),
        (
            {"dst_origin": mx.zeros((2, 3), mx.int32)},
            ValueError,
            "has 3 entries, but dst has 2 axes",
        ),
        (
            {"dst_origin": {0: mx.zeros((2, 2), mx.int32)}},
            ValueError,
            "an entry of shape (2, 2)",
        ),
        ({"dst_origin": {0: [0, 1.5]}}, TypeError, "has the entry 1.5"),
        (
            {"dst_origin": {0: np.array([0.0, 1.0])}},
            TypeError,
            "must hold integers, not float64",
        ),
        ({"dst_origin": {0: mx.array([True, False])}}, TypeError, "must hold integers"),
        (
            {"dst_origin": {0: [0, 4]}},
            IndexError,
            "Region 1: dst region [4, 5) does not fit axis 0 of size 4.",
        ),
        (
            {"src_shape": {0: [2, -3]}},
            IndexError,
            "Region 1: src region of size -3 from 0",
        ),
        (
            {"dst_origin": {1: np.array([0, 2**64 - 1], np.uint64)}},
            IndexError,
            "Region 1: dst region of size 1 from 18446744073709551615",
        ),
        (
            {"dst_origin": {1: [-(2**63), 0]}},
            IndexError,
            "Region 0: dst region [-9223372036854775808, ",
        ),
    ],
)
def test_refusals(options, error, message):
    dst = mx.zeros((4, 8))
    mx.eval(dst)
    with pytest.raises(error, match=re.escape(message)):
        mx.eval(tc.copy_slices(dst, mx.ones((2, 4)), inplace=True, **options))
    assert not dst.any()


def test_a_bad_region_is_never_written_in_place():
    dst = mx.zeros((3, 4))
    mx.eval(dst)
    with pytest.raises(IndexError, match="Region 1"):
        mx.eval(
            tc.copy_slices(
                dst,
                mx.ones((2, 2)),
                dst_origin={0: lazy([0, 1]), 1: lazy([0, 3])},
                src_shape=(2,),
                dst_shape=(1, 2),
                inplace=True,
            )
        )
    assert dst.tolist() == [[on_gpu()] * 2 + [0] * 2, [0] * 4, [0] * 4]


@pytest.mark.parametrize(
    "shape", [(8, 8, 1, 4), (4, 2, 1, 4), (8, 8, 3, 4), (8, 1, 1, 4)]
)
def test_offsets_for_rows_need_the_rows(shape):
    cache, k = mx.zeros((*shape[:2], 16, 4)), mx.ones(shape)
    rows = len(k)
    with pytest.raises(
        ValueError, match=rf"{{0: range\({rows}\), 2: offsets}}.*dst_shape={{2: 1}}"
    ):
        tc.copy_slices(cache, k, dst_origin={2: mx.arange(rows)})
    for options in (
        {"dst_origin": {0: range(rows), 2: mx.arange(rows)}},
        {"dst_origin": {2: mx.arange(rows)}, "dst_shape": {2: 1}},
    ):
        assert tc.copy_slices(cache, k, **options).sum() == k.size


def test_time_steps_for_as_many_rows_are_not_refused():
    steps = noise(3, 3, 4)
    result = tc.copy_slices(
        mx.zeros((3, 5, 4)), mx.array(steps), dst_origin={1: [4, 0, 2]}
    )
    assert_same(result[:, mx.array([4, 0, 2])], steps.transpose(1, 0, 2))


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
@pytest.mark.parametrize("sizes", [400_000, [400_000] * 4], ids=["host", "ragged"])
@pytest.mark.parametrize("early", ["src", "dst"])
def test_regions_that_start_far_before_an_axis(early, sizes, threads):
    tc.set_num_threads(threads)
    origins = {"dst_origin": {0: [-200_000] * 4}}
    src = mx.ones((4, 400_000))
    if early == "src":
        origins, src = (
            {"src_origin": {0: [-100_000] * 4}, "dst_origin": {0: [0] * 4}},
            mx.ones(50_000),
        )
    result = tc.copy_slices(
        mx.zeros(100_000 if early == "dst" else 150_000),
        src,
        src_shape={0: sizes},
        bounds="clip",
        accumulate=True,
        **origins,
    )
    assert result.sum() == 4 * (100_000 if early == "dst" else 50_000)


def test_python_threads_on_their_own_streams(device):
    tc.set_num_threads(3)
    rows = 20 if EMULATED else 600

    def work(seed):
        random, expected = (
            np.random.default_rng(seed),
            np.zeros((2 * rows, 512), np.float32),
        )
        with mx.stream(mx.new_stream(device)):
            pool = mx.array(expected)
            for step in range(20):
                where = random.choice(2 * rows, rows, replace=False)
                pool = tc.copy_slices(
                    pool,
                    mx.full((rows, 512), step + seed),
                    dst_origin={0: where},
                    accumulate=True,
                )
                mx.eval(pool)
                expected[where] += step + seed
            with pytest.raises(IndexError, match=rf"^[^\n]*region \[{-seed}, [^\n]*$"):
                tc.check(tc.read_slice(pool, origin={0: lazy(-seed)}, shape={0: 1}))
            assert_same(pool, expected)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))
