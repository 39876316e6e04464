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
from ..contract.channel import CHANNEL_FD, Channel
from ..contract.messages import Assign, Boot, Build, CompilersReady, Fork, SetUpCompilers
from ..failures import BadModel, failure_message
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
            if isinstance(message, Boot):
                channel.send(_boot(message))
            elif isinstance(message, SetUpCompilers):
                compiler_setup.run(message.steps, message.folder)
                channel.send(CompilersReady(threads=len(system.thread_ids())))
            elif isinstance(message, Fork):
                channel, owner = template.fork_children(channel), os.getpid()
            elif isinstance(message, Assign):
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
                channel.send(failure_message(error))
    finally:
        os._exit(code)  # a model's exit handlers and threads get no chance to hang


def _boot(message: Boot) -> Build:
    steady = message.allocator == "steady" and system.steady_allocator()
    relocation.enter(message.tree)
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
    for name in message.libraries:
        with contextlib.suppress(Exception):  # the cell that needs it will say what is wrong
            importlib.import_module(name)
            top = name.partition(".")[0]
            libraries[top] = str(getattr(sys.modules[top], "__version__", ""))
    for name in message.preload:
        importlib.import_module(name)
    return Build(
        allocator="steady" if steady else "system",
        python=platform.python_version(),
        torch=str(torch.__version__),
        torch_commit=getattr(torch.version, "git_version", None),
        torch_built=loading.build_stamp(torch),
        libraries=libraries,
    )
