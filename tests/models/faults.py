"""Ways to go wrong. `strike` is a fuser, so the baseline beside it stays healthy."""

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

_STUBBORN = """
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
os.setsid()
if os.fork():
    os._exit(0)
time.sleep(300)
"""


def segv():
    print("about to fall")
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
    time.sleep(300)


def stops_itself():
    os.kill(os.getpid(), signal.SIGSTOP)


def stubborn():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    subprocess.run([sys.executable, "-c", _STUBBORN], check=True)


def stubborn_hang():
    stubborn()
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
    eat = "import time; food = b'x' * 900_000_000; time.sleep(60)"
    subprocess.run([sys.executable, "-c", eat])


def _in_a_turn():
    frame = sys._getframe()
    while frame and frame.f_code.co_name != "turn":
        frame = frame.f_back
    return frame is not None


def strike(model, inputs, fault, phase):
    calls, struck = itertools.count(1), []

    def call(x):
        now = {1: "compile", 4: "check", 5: "warmup"}.get(next(calls))
        if not struck and (now == phase or (phase == "measure" and _in_a_turn())):
            struck.append(1)
            globals()[fault]()
        return model(x)

    return call


def at_build(fault):
    globals()[fault]()
    return torch.sin, torch.ones(4)


def gated(n):
    """Waits while a file called gate-N exists, and fails while one called fail-N does."""
    Path(f"reached-{n}").touch()
    while Path(f"gate-{n}").exists():
        time.sleep(0.02)
    assert not Path(f"fail-{n}").exists()
    return torch.sin, torch.ones(4)


if os.environ.get("AT_IMPORT"):
    globals()[os.environ["AT_IMPORT"]]()
