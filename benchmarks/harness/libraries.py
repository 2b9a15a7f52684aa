"""The peers behind one interface, each with its fastest spelling of every step."""

import numpy as np

from .case import numpy_type


class NumPy:
    name = "numpy"

    def array(self, values):
        return values.copy()

    def sample(self, array, seed):
        return array.values(seed)

    def address(self, x):
        return x.ctypes.data

    def numpy(self, x):
        return x

    def finish(self, x):
        pass

    def permute(self, x, axes):
        return x.transpose(axes)

    def slice(self, x, index):
        return x[index]

    def broadcast(self, x, shape):
        return np.broadcast_to(x, shape)

    def assign(self, dst, index, value):
        dst[index] = value
        return dst

    def add(self, dst, index, value):
        part = dst[index]
        np.add(part, value.astype(dst.dtype, copy=False), out=part)
        return dst

    def fresh(self, x, dtype=None):
        return x.astype(numpy_type(dtype) if dtype else x.dtype, order="C")

    def cast(self, x, dtype):
        return x.astype(numpy_type(dtype), copy=False)

    def zeros(self, shape, dtype):
        return np.zeros(shape, numpy_type(dtype))

    def arange(self, count):
        return np.arange(count)

    def stack(self, arrays):
        return np.stack(arrays)

    def strided(self, x, shape, strides):
        return np.lib.stride_tricks.as_strided(
            x, shape, [s * x.itemsize for s in strides]
        )

    def take(self, x, rows):
        return x.take(rows, axis=0)

    def put(self, dst, rows, values):
        return self.assign(dst, rows, values)

    def add_at(self, dst, rows, values):
        np.add.at(dst, rows, values)
        return dst

    def empty(self, shape, dtype):
        return np.empty(shape, numpy_type(dtype))

    def concatenate(self, arrays, axis=0):
        return np.concatenate(arrays, axis)

    def take_along(self, x, places, axis):
        return np.take_along_axis(x, places, axis)

    def roll(self, x, shifts, axes):
        return np.roll(x, shifts, axes)

    def pad(self, x, widths, mode):
        """None where the library has no such padding."""
        return np.pad(x, widths, mode)

    def gradient(self, forward, x, cotangent):
        """The library's own backward pass, for an array or a list. None if it has none."""


class Torch(NumPy):
    name = "torch"

    def __init__(self, device="cpu"):
        import torch

        self.torch, self.device, self.graphs = torch, device, {}

    def array(self, values):
        if values.dtype.name == "bfloat16":
            return self.array(values.view(np.int16)).view(self.torch.bfloat16)
        if values.dtype.kind == "i" and values.dtype.itemsize == 8:
            values = values.astype(np.int64)
        return self.torch.from_numpy(values).to(self.device, copy=True)

    def sample(self, array, seed):
        self.torch.manual_seed(seed)
        values = self.torch.randint(
            8, array.shape, dtype=self.torch.uint8, device=self.device
        )
        return self.cast(values, array.dtype)

    def address(self, x):
        return x.data_ptr()

    def numpy(self, x):
        if x.dtype == self.torch.bfloat16:
            return x.view(self.torch.int16).cpu().numpy().view(numpy_type("bfloat16"))
        return x.cpu().numpy()

    def permute(self, x, axes):
        return x.permute(axes)

    def _forwards(self, x, index):
        """PyTorch has no negative steps: the same elements, and the axes to flip."""
        if not isinstance(index, tuple) or not any(
            isinstance(s, slice) and (s.step or 1) < 0 for s in index
        ):
            return index, []
        spans = [range(n)[s] for n, s in zip(x.shape, index, strict=False)]
        flips = [axis for axis, span in enumerate(spans) if span.step < 0]
        spans = [span[::-1] if span.step < 0 else span for span in spans]
        return tuple(slice(span.start, span.stop, span.step) for span in spans), flips

    def slice(self, x, index):
        index, flips = self._forwards(x, index)
        return x[index].flip(flips) if flips else x[index]

    def broadcast(self, x, shape):
        return x.expand(shape)

    def assign(self, dst, index, value):
        index, flips = self._forwards(dst, index)
        dst[index] = value.flip(flips) if flips else value
        return dst

    def add(self, dst, index, value):
        index, flips = self._forwards(dst, index)
        dst[index].add_((value.flip(flips) if flips else value).to(dst.dtype))
        return dst

    def fresh(self, x, dtype=None):
        dtype = getattr(self.torch, dtype) if dtype else x.dtype
        if x._base is None and x.is_contiguous() and x.dtype == dtype:
            return x  # already made by flip or by indexing
        return x.to(dtype, copy=True, memory_format=self.torch.contiguous_format)

    def cast(self, x, dtype):
        return x.to(getattr(self.torch, dtype))

    def zeros(self, shape, dtype):
        return self.torch.zeros(
            shape, dtype=getattr(self.torch, dtype), device=self.device
        )

    def arange(self, count):
        return self.torch.arange(count, device=self.device)

    def stack(self, arrays):
        return self.torch.stack(arrays)

    def strided(self, x, shape, strides):
        return x.as_strided(shape, strides)

    def take(self, x, rows):
        return x.index_select(0, rows)

    def put(self, dst, rows, values):
        return dst.index_copy_(0, rows, values)

    def add_at(self, dst, rows, values):
        return dst.index_add_(0, rows, values)

    def empty(self, shape, dtype):
        return self.torch.empty(
            shape, dtype=getattr(self.torch, dtype), device=self.device
        )

    def concatenate(self, arrays, axis=0):
        return self.torch.cat(arrays, axis)

    def take_along(self, x, places, axis):
        return x.gather(axis, places)

    def roll(self, x, shifts, axes):
        return x.roll(shifts, axes)

    def pad(self, x, widths, mode):
        padded = [axis for axis, pair in enumerate(widths) if any(pair)]
        is_last = padded[-1] == x.ndim - 1
        if mode == "constant":
            return self.torch.nn.functional.pad(x, sum(widths[::-1], ()))
        if mode == "symmetric" or not (is_last or x.ndim == 4):
            return None
        name = {"wrap": "circular", "edge": "replicate"}.get(mode, mode)
        amounts = sum((widths[axis] for axis in reversed(padded)), ())
        if not is_last:  # channels last, which it keeps
            return (
                self.torch.nn.functional.pad(x.permute(0, 3, 1, 2), amounts, name)
                .permute(0, 2, 3, 1)
                .contiguous()
            )
        return (
            self.torch.nn.functional.pad(x[None], amounts, name)[0]
            if padded[0] == 0
            else self.torch.nn.functional.pad(x, amounts, name)
        )

    def gradient(self, forward, x, cotangent):
        is_list = isinstance(x, list)
        if forward not in self.graphs:  # so that only the backward pass is timed
            leaves = [
                item.detach().requires_grad_() for item in (x if is_list else [x])
            ]
            self.graphs[forward] = forward(leaves if is_list else leaves[0]), leaves
        result, leaves = self.graphs[forward]
        gradients = self.torch.autograd.grad(
            result, leaves, cotangent, retain_graph=True
        )
        return gradients if is_list else gradients[0]


class Mlx(NumPy):
    name = "mlx"

    def __init__(self):
        import mlx.core as mx

        self.mx = mx

    def array(self, values):
        if values.dtype.name == "bfloat16":
            result = self.array(values.view(np.uint16)).view(self.mx.bfloat16)
        else:
            result = self.mx.array(values, getattr(self.mx, values.dtype.name))
        self.mx.eval(result)
        return result

    def numpy(self, x):
        if x.dtype == self.mx.bfloat16:
            return np.array(x.view(self.mx.uint16)).view(numpy_type("bfloat16"))
        return np.array(x)

    def finish(self, x):
        self.mx.eval(x)

    def broadcast(self, x, shape):
        return self.mx.broadcast_to(x, shape)

    def assign(self, dst, index, value):
        dst[index] = value
        # Assigning to all of an array only relabels the value, and moves nothing yet.
        return self.mx.contiguous(dst) if getattr(value, "size", 0) == dst.size else dst

    def add(self, dst, index, value):
        return dst.at[index].add(value.astype(dst.dtype))

    def fresh(self, x, dtype=None):
        return self.mx.contiguous(self.cast(x, dtype) if dtype else x)

    def duplicate(self, x):
        flat = x.reshape(-1)
        return self.mx.concatenate([flat[:1], flat[1:]])

    def cast(self, x, dtype):
        return x.astype(getattr(self.mx, dtype))

    def zeros(self, shape, dtype):
        return self.mx.zeros(shape, getattr(self.mx, dtype))

    def arange(self, count):
        return self.mx.arange(count)

    def stack(self, arrays):
        return self.mx.stack(arrays)

    def strided(self, x, shape, strides):
        return self.mx.as_strided(x, shape, strides)

    def take(self, x, rows):
        return self.mx.take(x, rows, axis=0)

    def add_at(self, dst, rows, values):
        return dst.at[rows].add(values)

    empty = zeros

    def concatenate(self, arrays, axis=0):
        return self.mx.concatenate(arrays, axis)

    def take_along(self, x, places, axis):
        return self.mx.take_along_axis(x, places, axis)

    def roll(self, x, shifts, axes):
        return self.mx.roll(x, shifts, axes)

    def pad(self, x, widths, mode):
        return None if mode == "wrap" else self.mx.pad(x, widths, mode)

    def gradient(self, forward, x, cotangent):
        if isinstance(x, list):
            return self.mx.vjp(lambda *items: forward(items), x, [cotangent])[1]
        return self.mx.vjp(forward, [x], [cotangent])[1][0]
