"""Recorded errors and the number of threads."""

import atexit
import operator
import os
import sys
import threading
from collections.abc import Iterator

import mlx.core as mx

from . import _core

_MOST_THREADS = 1024


def check(*trees: object) -> None:
    """Evaluate the arrays in ``trees``, and raise the errors of this thread's copies.

    On a CPU stream, a bad origin or size fails the evaluation that needs the copy. A GPU
    is not stalled for that: it skips the region, and unless a blocking evaluation on the
    main thread raises the error, it waits for this call.

    Args:
        trees: Arrays, or lists, tuples and dicts of them, as ``mx.eval`` takes.

    >>> late = mx.array(3) + 4
    >>> tc.check(tc.copy_slice(mx.zeros(8), mx.ones(2), dst_origin={0: late}))
    Traceback (most recent call last):
    IndexError: [copy_slice] dst region [7, 9) does not fit axis 0 of size 8.
    """
    _core.check(list(_arrays(trees)))


def _arrays(tree: object) -> Iterator[mx.array]:
    if isinstance(tree, mx.array):
        yield tree
    elif isinstance(tree, dict | list | tuple):
        for branch in dict.values(tree) if isinstance(tree, dict) else tree:
            yield from _arrays(branch)


def get_num_threads() -> int:
    """Return the most threads that one CPU copy uses.

    >>> tc.get_num_threads() >= 1
    True
    """
    return _core.thread_count()


def set_num_threads(count: int) -> None:
    """Set the most threads that one CPU copy uses, for all streams.

    The default is ``MLX_TCOPY_NUM_THREADS``, or else the available cores, up to 8.
    Small copies use one thread whatever this is.

    >>> tc.set_num_threads(tc.get_num_threads())
    """
    if not 1 <= operator.index(count) <= _MOST_THREADS:
        raise ValueError(
            f"[set_num_threads] The count must be from 1 to {_MOST_THREADS}, not {count}."
        )
    _core.set_thread_count(operator.index(count))


def _error_type(message: str) -> type[Exception]:
    """Python raises only classes in a thread, so this one makes the error to raise."""
    return type(
        "RuntimeError", (RuntimeError,), {"__new__": lambda _: RuntimeError(message)}
    )


_core.start_raising(threading.main_thread().ident, _error_type)


@atexit.register
def _print_unraised() -> None:
    for message in _core.take_all_mail():
        print(f"mlx_tcopy: an error was never raised: {message}", file=sys.stderr)


if _setting := os.environ.get("MLX_TCOPY_NUM_THREADS", "").strip():
    if not _setting.isdecimal() or not 1 <= int(_setting) <= _MOST_THREADS:
        raise ValueError(
            f"MLX_TCOPY_NUM_THREADS must be a number from 1 to {_MOST_THREADS}, "
            f"not {_setting!r}."
        )
    set_num_threads(int(_setting))
