"""Where a new interpreter starts, to become a template or a spawned child."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import os
import platform
import resource
import signal
import socket
import sys
import traceback

from ..contract import system
from ..contract.channel import CHANNEL_FD, Channel, Message
from ..failures import BadModel, refusal
from ..user_code import loading, relocation
from . import compiler_setup, template


def main() -> None:
    channel = Channel(socket.socket(fileno=CHANNEL_FD))
    sys.dont_write_bytecode = True  # the user's tree is not ours to write to
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2)  # the driver asks for the stack of a child that hangs
    owner, code = os.getpid(), 0
    try:
        while (message := channel.receive()) is not None:
            if message["type"] == "boot":
                channel.send(_boot(message))
            elif message["type"] == "groundwork":
                compiler_setup.do(message["needs"], message["folder"])
                channel.send({"type": "done", "threads": len(system.thread_ids())})
            elif message["type"] == "fork":
                channel, owner = template.fork_children(channel), os.getpid()
            else:
                from .serve import serve

                serve(channel, message)
    except SystemExit as stop:
        traceback.print_exc()
        code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException as error:
        code = 1
        with contextlib.suppress(Exception):  # the model may have closed stderr, or the pipe
            traceback.print_exc()
        with contextlib.suppress(OSError):
            if os.getpid() == owner:
                channel.send(refusal(error))
    finally:
        os._exit(code)  # a model's exit handlers and threads get no chance to hang


def _boot(message: Message) -> Message:
    steady = message["allocator"] == "steady" and system.steady_allocator()
    relocation.enter(message["tree"])
    try:
        import torch
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise BadModel(
            f"{sys.executable} has no torch; install it there, or name another interpreter"
        ) from None
    for name in (
        "startup.serve",
        "fusers.eager",
        "fusers.torchscript",
        "fusers.dynamo",
        "fusers.user",
    ):
        importlib.import_module(f"..{name}", __package__)
    with contextlib.suppress(ImportError):
        importlib.import_module("numpy.random")  # every child seeds it
    libraries = {}
    for name in message["libraries"]:
        with contextlib.suppress(Exception):  # the cell that needs it will say what is wrong
            importlib.import_module(name)
            top = name.partition(".")[0]
            libraries[top] = str(getattr(sys.modules[top], "__version__", ""))
    for name in message["preload"]:
        importlib.import_module(name)
    return {
        "type": "booted",
        "allocator": "steady" if steady else "system",
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "torch_commit": getattr(torch.version, "git_version", None),
        "torch_built": loading.build_stamp(torch),
        "libraries": libraries,
    }
