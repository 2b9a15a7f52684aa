"""Running out of memory or threads, interrupts, and exit."""

import os
import sys

import pytest
from support import script

pytestmark = pytest.mark.skipif(
    "TCOPY_SANITIZED" in os.environ,
    reason="sanitizers need the address space, and their own fork",
)
on_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="macOS does not enforce RLIMIT_AS"
)

LIMIT = """
import resource
mx.set_default_device(mx.cpu)

def leave(room):
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (-1 if room is None else used + room, -1))
"""

# A copy that waits for seconds behind other work on its stream.
SLOW = """
mx.set_default_device(mx.cpu)
slow = mx.ones((4000, 4000), mx.int32).astype(mx.float32)
for _ in range(3):
    slow = mx.sort(mx.sin(slow * mx.arange(4000)))
result = tc.read_slice(slow, shape=(1, 1))
"""


def assert_prints(code, expected):
    done = script(code)
    assert (done.returncode, done.stdout.strip()) == (0, expected), done.stderr


@on_linux
def test_no_memory_for_staging():
    assert_prints(
        LIMIT
        + """
x = mx.arange(50_000_000)
mx.eval(x)
x = tc.copy_slice(x, x, src_step=(-1,))
leave(20 << 20)
for _ in range(2):
    try:
        mx.eval(x)
    except (MemoryError, RuntimeError):
        print("raised", end=" ")
leave(None)
print(x[0].item())
""",
        "raised raised 49999999",
    )


@on_linux
def test_no_room_for_a_worker():
    assert_prints(
        LIMIT
        + """
tc.set_num_threads(1)
x = mx.ones(1 << 20)
mx.eval(tc.read_slice(x))
tc.set_num_threads(8)
leave(6 << 20)
y = tc.read_slice(x)
mx.eval(y)
leave(None)
print(y.sum().item())
""",
        "1048576.0",
    )


def test_a_forked_child_exits():
    assert_prints(
        SLOW
        + """
import os, sys
mx.async_eval(result)
if (child := os.fork()) == 0:
    tc.check()
    sys.exit(3)
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
os._exit(0)
""",
        "3",
    )


def test_exit_beside_a_thread_that_keeps_copying():
    assert_prints(
        """
import atexit, os, threading
x, started = mx.ones((2000, 2000)), threading.Event()
mx.eval(x)

def copy():
    while True:
        mx.async_eval(tc.read_slice(x.T))
        started.set()

threading.Thread(target=copy, daemon=True).start()
started.wait()
atexit._run_exitfuncs()
print("exited", flush=True)
os._exit(0)
""",
        "exited",
    )


@pytest.mark.parametrize(
    "wait", ["mx.async_eval(result); tc.check()", "tc.check(result)"]
)
def test_ctrl_c_interrupts_check(wait):
    assert_prints(
        SLOW
        + f"""
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    {wait}
except KeyboardInterrupt:
    print("finished" if tc._core.is_readable(result) else "interrupted", flush=True)
os._exit(0)
""",
        "interrupted",
    )
