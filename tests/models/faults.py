"""Ways for a model to fail, and a fuser and a factory that trigger one by its name."""

import atexit
import ctypes
import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import torch
from timed_turn import in_a_timed_turn

# A grandchild that ignores SIGTERM, and leaves both its session and its parent.
_ESCAPING_PROCESS = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.setsid()
if os.fork():
    os._exit(0)
time.sleep(3600)
"""


def segv():
    print("about to crash")
    ctypes.string_at(0)


def exit0():
    os._exit(0)


def sys_exit():
    sys.exit(0)


def half_message():
    os.write(3, b'{"type": "turn", "time')
    os._exit(0)


def garbage_message():
    os.write(3, b"\xff\xfe not a message\n")
    hang()


def closes_pipe():
    os.close(3)
    hang()


def sigkill():
    os.kill(os.getpid(), signal.SIGKILL)


def exit_behind_a_fork():
    if os.fork() == 0:  # it holds the pipe open
        hang()
    os._exit(3)


def hang():
    print("about to hang")
    time.sleep(3600)


def stops_itself():
    print("about to hang")
    os.kill(os.getpid(), signal.SIGSTOP)


def escapes():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    subprocess.run([sys.executable, "-c", _ESCAPING_PROCESS], check=True)


def escapes_and_hangs():
    escapes()
    Path("hanging").touch()
    hang()


def noisy():
    for fd in (1, 2):
        os.write(fd, b'first words {"type": "finished"}\n\xff\xfe\n')
        for _ in range(50):
            os.write(fd, b"x" * 999_999 + b"\n")
    print("last words")


def hangs_at_exit():
    atexit.register(hang)
    threading.Thread(target=hang).start()


def kills_its_group():
    os.killpg(0, signal.SIGTERM)


def kills_its_parent():
    os.kill(os.getppid(), signal.SIGKILL)
    hang()


def kills_its_siblings():
    """Ends the template, and the children that wait to be used."""
    parent = os.getppid()
    for pid in map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split()):
        if pid != os.getpid():
            os.kill(pid, signal.SIGKILL)


def reads_stdin():
    input()


def cannot_allocate():
    torch.empty(2**50)


def device_out_of_memory():
    raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB")


def hungry_grandchild():
    eat = "import time; food = b'x' * 300_000_000; time.sleep(3600)"
    subprocess.run([sys.executable, "-c", eat])


def fails_in_phase(model, inputs, fault, phase):
    """A fuser that triggers the fault once. The baseline beside it stays healthy."""
    calls = itertools.count(1)
    triggered = False

    def call(x):
        nonlocal triggered
        # Three calls compile and profile the model, two are checked, and then it warms up.
        current = {1: "compile", 4: "check", 6: "warmup"}.get(next(calls))
        if in_a_timed_turn():
            current = "measure"
        if current == phase and not triggered:
            triggered = True
            globals()[fault]()
        return model(x)

    return call


def at_build(fault):
    """A factory that triggers the fault while it builds its model."""
    globals()[fault]()
    return torch.sin, torch.ones(4)


def gated(n):
    """Waits while a file called gate-N exists, and fails while one called fail-N does."""
    Path(f"reached-{n}").touch()
    while Path(f"gate-{n}").exists():
        time.sleep(0.02)
    assert not Path(f"fail-{n}").exists()
    return torch.sin, torch.ones(4)
