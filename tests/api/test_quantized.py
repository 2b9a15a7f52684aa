"""Packed views against unpacked bits, and quantized views against dequantized values."""

import math
import re

import mlx.core as mx
import numpy as np
import pytest
from support import assert_same, lazy

import mlx_tcopy as tc

pytestmark = pytest.mark.usefixtures("device")


def unpacked(storage, bits):
    stream = np.unpackbits(np.array(storage).view(np.uint8), axis=-1, bitorder="little")
    count = stream.shape[-1] // bits
    return stream[..., : count * bits].reshape(*stream.shape[:-1], count, bits) @ (
        1 << np.arange(bits)
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
@pytest.mark.parametrize("bits", range(1, 9))
def test_packed(bits, dtype):
    unit = 8 // math.gcd(bits, 8)
    a, b = (
        np.random.default_rng(bits)
        .integers(0, 256, (2, 4, 8 * bits), np.uint8)
        .view(dtype)
    )
    dst, src = (tc.View.packed(mx.array(x), bits) for x in (a, b))
    assert dst.shape == (4, 64)
    expected = unpacked(a, bits)
    expected[1:3, 3 * unit : 8 * unit] = part = unpacked(b, bits)[2:, unit : 6 * unit]
    for spell in (tuple, lazy):
        result = tc.copy_slice(
            dst,
            src,
            src_origin=spell([2, unit]),
            src_shape=spell([2, 5 * unit]),
            dst_origin=spell([1, 3 * unit]),
        )
        assert_same(unpacked(result, bits), expected)
        read = unpacked(
            tc.read_slice(src, origin=spell([2, unit]), shape=(2, 5 * unit)), bits
        )
        assert_same(read[:, : 5 * unit], part)
        assert not read[:, 5 * unit :].any()
        read = tc.read_slice(
            src, origin=spell([0, -unit]), shape=(4, 64), bounds="clip"
        )
        assert_same(
            unpacked(read, bits),
            np.pad(unpacked(b, bits)[:, :-unit], [(0, 0), (unit, 0)]),
        )


FORMS = [
    *(
        {"mode": "affine", "group_size": g, "bits": b}
        for g in (32, 64, 128)
        for b in (1, 2, 3, 4, 5, 6, 8)
    ),
    {"mode": "mxfp4", "group_size": 32, "bits": 4},
    {"mode": "mxfp8", "group_size": 32, "bits": 8},
    {"mode": "nvfp4", "group_size": 16, "bits": 4},
]


def quantized(shape, seed, form, **options):
    planes = mx.quantize(mx.random.normal(shape, key=mx.random.key(seed)), **form)
    view = tc.View.quantized(
        *planes, group_size=form["group_size"], bits=form["bits"], **options
    )
    return view, np.array(mx.dequantize(*planes, **form).astype(mx.float32))


@pytest.mark.parametrize(
    "form", FORMS, ids=lambda form: "-".join(map(str, form.values()))
)
def test_copying_commutes_with_dequantizing(form):
    g = form["group_size"]
    (dst, before), (src, values) = (
        quantized((3, 6, 4 * g), 0, form),
        quantized((2, 4, 3 * g), 1, form),
    )
    assert dst.shape == before.shape

    def assert_holds(planes, expected):
        assert isinstance(planes, tuple)
        np.testing.assert_array_equal(
            mx.dequantize(*planes, **form).astype(mx.float32), expected
        )

    expected = before.copy()
    expected[1:, 2:, 2 * g :] = values[:, ::-1, g:]
    assert_holds(
        tc.copy_slice(
            dst, src, src_origin={2: g}, src_step={1: -1}, dst_origin=(1, 2, 2 * g)
        ),
        expected,
    )

    expected = before.copy()
    expected[2, 4:, g:], expected[0, :3, : 2 * g] = values[0, :2], values[1, :3, g:]
    origins = lazy([[2, 4, g], [0, 0, -g]])
    assert_holds(
        tc.copy_slices(
            dst, src, dst_origin=origins, src_shape={0: lazy([4, 3])}, bounds="clip"
        ),
        expected,
    )

    assert_holds(tc.read_slice(src, origin=(1, 1, g)), values[1:, 1:, g:])
    assert_holds(
        tc.read_slices(src, origin={2: lazy([2 * g, 0])}, shape={2: g}),
        np.stack([values[..., 2 * g :], values[..., :g]]),
    )


@pytest.mark.parametrize("bounds", ["raise", "clip"])
def test_a_misaligned_array_origin_copies_no_plane(bounds):
    form = FORMS[3]
    (dst, _), (src, _) = quantized((2, 128), 0, form), quantized((2, 32), 1, form)
    before = [plane.tolist() for plane in tc.read_slice(dst)]
    for plane in tc.copy_slice(
        dst, src, dst_origin={1: lazy(8)}, bounds=bounds, inplace=True
    ):
        with pytest.raises(
            ValueError,
            match=r"^[^\n]*dst origin 8 on axis 1 must be a multiple of 32[^\n]*$",
        ):
            mx.eval(plane)
    assert [plane.tolist() for plane in tc.read_slice(dst)] == before


def test_nvfp4_sides_share_their_global_scale():
    form = FORMS[-1]

    def copy(a, b):
        (dst, before), (src, values) = (
            quantized((2, 32), i, form, global_scale=s) for i, s in enumerate((a, b))
        )
        return (
            np.array(
                mx.dequantize(*tc.copy_slice(dst, src), **form).astype(mx.float32)
            ),
            before,
            values,
        )

    for a, b in [(2.0, mx.array(2.0)), (mx.array(1.0) + 1, 2.0)]:
        result, _, values = copy(a, b)
        assert_same(result, values)
    for a, b in [(2.0, 3.0), (None, 3.0)]:
        with pytest.raises(ValueError, match=f"dst has {a} and src has 3.0"):
            copy(a, b)
    with pytest.raises(ValueError, match="must share one global scale"):
        copy(mx.array(1.0) + 1, 3.0)


def nibbles(bits=4):
    return tc.View.packed(mx.zeros((2, 12), mx.uint8), bits)


def groups(bits=4, **wrong):
    planes = mx.quantize(mx.ones((2, 128)), group_size=64, bits=bits)
    return tc.View.quantized(*planes, **{"group_size": 64, "bits": bits} | wrong)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nibbles(9), "bits must be from 1 to 8, not 9"),
        (
            lambda: tc.View.packed(mx.zeros(2), 4),
            "needs an unsigned array, not float32",
        ),
        (
            lambda: tc.read_slice(nibbles(), origin=(0, 1), shape=(1, 2)),
            "src origin 1 on axis 1 must be a multiple of 2",
        ),
        (
            lambda: tc.read_slice(nibbles(3), shape=(1, 4)),
            "src size 4 on axis 1 must be a multiple of 8",
        ),
        (lambda: tc.read_slice(nibbles(), step=(1, 2)), "have step 1"),
        (lambda: tc.read_slice(nibbles(), dtype=mx.float32), "no dtype"),
        (
            lambda: tc.copy_slice(nibbles(), nibbles(2)),
            "dst is packed with bits 4, but src is packed with bits 2",
        ),
        (
            lambda: tc.copy_slice(mx.zeros((2, 24)), nibbles()),
            "dst is plain, but src is packed",
        ),
        (lambda: tc.copy_slice(nibbles(), 0), "no fill, transform or accumulate"),
        (
            lambda: tc.copy_slice(nibbles(), nibbles(), transform=mx.abs),
            "no fill, transform or accumulate",
        ),
        (
            lambda: tc.copy_slice(groups(), groups(), accumulate=True),
            "no fill, transform or accumulate",
        ),
        (
            lambda: tc.copy_slice(groups(), groups(8)),
            "bits 4 and float32 scales, but src is quantized with group_size 64, bits 8",
        ),
        (
            lambda: tc.read_slice(groups(), origin=(0, 32), shape=(1, 64)),
            "must be a multiple of 64",
        ),
        (
            lambda: groups(group_size=32),
            "w (2, 16) and scales (2, 2) do not fit group_size 32",
        ),
        (
            lambda: tc.View.quantized(
                *mx.quantize(mx.ones((2, 64)))[:2], group_size=64, bits=4
            ),
            "come with biases",
        ),
        (
            lambda: mx.grad(
                lambda x: tc.read_slice(
                    tc.View.quantized(
                        mx.zeros((1, 8), mx.uint32), x, x, group_size=64, bits=4
                    )
                )[1].sum()
            )(mx.ones((1, 1))),
            "Gradients do not pass through",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()
