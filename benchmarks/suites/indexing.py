"""tc.at, against each library's own indexing of the same expression."""

import numpy as np

import mlx_tcopy as tc

from ..harness.case import Array, Case, both_ways, itemsize


def expression(name, x, index, **tables):
    """A read, a write and a sum, with the gradients of the first two. `index` is a function of the tables."""
    shape = np.broadcast_to(np.uint8(0), x.shape)[index(**tables)].shape
    size, value = np.prod(shape) * itemsize(x.dtype), Array(shape, x.dtype)

    def get(lib, _, v, **t):
        return lib.fresh(lib.slice(v, index(**t)))

    def assign(lib, out, v, **t):
        return lib.assign(out, index(**t), v)

    def add(lib, out, v, **t):
        return (
            lib.add(out, index(**t), v)
            if lib.name == "mlx" or not t
            else lib.assign(out, index(**t), out[index(**t)] + v)
        )

    def case(method, dst, src, idiom):
        def ours(out, v, **t):
            indexed = tc.at(v if dst is None else out)[index(**t)]
            return indexed.get() if dst is None else getattr(indexed, method)(v)

        return Case(
            f"{name} of {x.shape}, {method}",
            ours,
            dst,
            src,
            None,
            [idiom],
            float(size),
            tables,
        )

    yield from both_ways(case("get", None, x, get), shape, [], [get])
    yield from both_ways(
        case("set", x, value, assign),
        x.shape,
        [lambda lib, c, _, **t: get(lib, _, c, **t)],
        [],
    )
    yield case("add", x, value, add)


def cases():
    random = np.random.default_rng(12)

    def some(extent, *shape):
        return random.permutation(extent)[: np.prod(shape)].reshape(shape)

    for n in (1, 64, 640):  # some 30 KB, 2 MB and 20 MB
        yield from expression(
            "x[:, :, 7:71]",
            Array((n, 2, 128, 128), "float16"),
            lambda: np.s_[:, :, 7:71],
        )
        yield from expression(
            "x[:, ::2, ::-1]", Array((n, 128, 128)), lambda: np.s_[:, ::2, ::-1]
        )
        yield from expression("x[..., 1]", Array((n, 90, 90, 3)), lambda: np.s_[..., 1])
        yield from expression(
            "x[i]", Array((200 * n, 96)), lambda i: i, i=some(200 * n, 80 * n)
        )
        yield from expression(
            "x[table]",
            Array((16 * n, 16, 2, 64), "float16"),
            lambda table: table,
            table=some(16 * n, n, 8),
        )
        yield from expression(
            "x[:, i]", Array((8 * n, 2000)), lambda i: np.s_[:, i], i=some(2000, 1000)
        )
        yield from expression(
            "x[:, i]",
            Array((8, 64 * n, 64), "float16"),
            lambda i: np.s_[:, i],
            i=some(64 * n, 32 * n),
        )
        i, j = divmod(some(32_000 * n, 8000 * n), 500)
        yield from expression(
            "x[i, j]", Array((64 * n, 500)), lambda i, j: (i, j), i=i, j=j
        )
        yield from expression(
            "x[i[:, None], j]",
            Array((32 * n, 1000)),
            lambda i, j: (i[:, None], j),
            i=some(32 * n, 16 * n),
            j=some(1000, 500),
        )
        yield from expression(
            "x[i, :, j]",
            Array((16 * n, 8, 4, 128), "float16"),
            lambda i, j: np.s_[i, :, j],
            i=np.arange(16 * n),
            j=random.integers(0, 4, 16 * n),
        )
