"""Recorded errors and the number of threads."""

import atexit
import operator
import os
import sys

from . import _core

_MOST_THREADS = 1024


def check() -> None:
    """Wait for this thread's scheduled copies, then raise what they recorded.

    A region whose origin or size is only known when the copy runs is skipped if it
    does not fit, and its ``IndexError`` is raised later. Copies that have not been
    evaluated are not run.

    >>> late = mx.array(3) + 4
    >>> mx.eval(tc.copy_slice(mx.zeros(8), mx.ones(2), dst_origin={0: late}))
    >>> tc.check()
    Traceback (most recent call last):
    IndexError: [copy_slice] dst region [7, 9) does not fit axis 0 of size 8.
    """
    _core.check()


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
