"""A call as data, which both the library and the reference can run."""

from dataclasses import dataclass, field

import mlx.core as mx
import numpy as np
import reference
from reference import Region
from support import NUMPY_TYPES, to_mlx

import mlx_tcopy as tc


@dataclass
class Side:
    """An array, or a view of one."""

    storage: np.ndarray = field(repr=False)
    offsets: np.ndarray = field(repr=False)
    view: dict | None
    layout: str  # how MLX holds the storage
    order: list

    def array(self, values=None):
        if self.layout == "full" and values is None:
            return mx.full(self.storage.shape, to_mlx(np.asarray(self.storage.flat[0])))
        values = self.storage if values is None else values
        if self.layout == "permuted":
            held = to_mlx(values.transpose(self.order).copy())
            return mx.transpose(held, np.argsort(self.order).tolist())
        if self.layout == "sliced":
            held = np.zeros([2 * n + 1 for n in values.shape], values.dtype)
            index = tuple(
                slice(2 * n - 1, None, -2) if n and axis % 2 else slice(1, n + 1)
                for n, axis in zip(values.shape, self.order, strict=True)
            )
            held[index] = values
            return to_mlx(held)[index]
        return to_mlx(values)

    def operand(self, array):
        return array if self.view is None else tc.View(array, **self.view)


@dataclass
class Items:
    """A list, whose items are cut from one array so that it can stand for a Side."""

    storage: np.ndarray = field(repr=False)
    offsets: list = field(repr=False)
    orders: list  # of each item's axes in a buffer of its own, or None

    def array(self, values=None):
        return to_mlx(self.storage if values is None else values)

    def operand(self, array):
        items, start = [], 0
        for offsets, order in zip(self.offsets, self.orders, strict=True):
            item = array[start : (start := start + offsets.size)].reshape(offsets.shape)
            if order:
                held = mx.contiguous(item[::-1].transpose(order))
                item = held.transpose(np.argsort(order).tolist())[::-1]
            items.append(item)
        return items


@dataclass
class Case:
    function: str
    dst: Side | None
    src: Side
    regions: list  # of (item of the stack or None, source Region, destination Region)
    arguments: dict  # with each integer array as a Table
    dtype: mx.Dtype
    shared: bool = False  # src is dst

    @property
    def reads(self):
        return self.dst is None

    @property
    def accumulate(self):
        return self.arguments.get("accumulate", False)

    def initial(self):
        """What the result starts as."""
        if not self.reads:
            return self.dst.storage
        count = [len(self.regions)] if self.function == "read_slices" else []
        shape, dtype = count + self.arguments["_shape"], NUMPY_TYPES[self.dtype]
        return np.full(shape, self.arguments.get("_fill", 0), np.float32).astype(dtype)

    def moves(self):
        start = self.initial()
        everything = np.arange(start.size).reshape(start.shape)
        result = []
        for i, (item, source, target) in enumerate(self.regions):
            offsets = (
                self.src.offsets if item is None else np.asarray(self.src.offsets[item])
            )
            if not self.reads:
                places = self.dst.offsets
            else:
                places = (
                    everything[i, ...] if self.function == "read_slices" else everything
                )
                target = Region([0] * places.ndim, places.shape, [1] * places.ndim)
            result.append(
                reference.moves(offsets, source, places, target, self.accumulate)
            )
        return result

    def call(self, dst, src, **extra):
        options = {k: _build(v) for k, v in self.arguments.items() if k[0] != "_"}
        operands = [] if self.reads else [self.dst.operand(dst)]
        operands.append(self.src.operand(dst if self.shared else src))
        return getattr(tc, self.function)(*operands, **options, **extra)


@dataclass
class Table:
    values: object
    dtype: mx.Dtype
    form: str

    def build(self):
        if self.form == "numpy":
            return np.array(self.values, NUMPY_TYPES[self.dtype])
        array = to_mlx(np.array(self.values, NUMPY_TYPES[self.dtype]))
        if self.form == "strided":
            return mx.stack([array, array], axis=-1)[..., 1]
        return array + mx.array(0, self.dtype) if self.form == "lazy" else array


def _build(value):
    if isinstance(value, dict):
        return {k: _build(v) for k, v in value.items()}
    if isinstance(value, tuple):
        return tuple(_build(v) for v in value)
    return value.build() if isinstance(value, Table) else value
