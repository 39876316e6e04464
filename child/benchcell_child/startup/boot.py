"""The entry point of a new interpreter, which becomes a template or a spawned child."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib.util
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
from ..contract.outcomes import Allocator
from ..contract.preloading import Preload, Preloaded
from ..contract.suites import OpenSuite, SuiteOpened
from ..failures import BadModel, failure_message
from ..import_log import fork_hazards, preloading
from ..user_code import loading, packages, relocation
from . import compiler_setup, import_hooks
from .fork_safety import without_starting_cuda
from .forking import fork_children


def main() -> None:
    """Answers the driver's requests until the pipe closes, and then exits the process."""
    channel = Channel(socket.socket(fileno=CHANNEL_FD))
    sys.dont_write_bytecode = True  # leave no __pycache__ in the user's folders
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR2)  # the driver asks for the stack of a child that hangs
    _answer_and_exit(channel)


def _answer_and_exit(channel: Channel) -> None:
    code = 0
    try:
        while (message := channel.receive()) is not None:
            if isinstance(message, Boot):
                channel.send(_boot(message))
            elif isinstance(message, SetUpCompilers):
                compiler_setup.run(message.steps, message.folder)
                # Memory that a child takes from gaps in the heap would be missing from its figure.
                system.release_free_heap()
                channel.send(CompilersReady(threads=len(system.thread_ids())))
            elif isinstance(message, Fork):
                fork_children(channel)
            elif isinstance(message, Preload):
                channel.send(_preload(message))
            elif isinstance(message, OpenSuite):
                _open_suite(message, channel)
            elif isinstance(message, Assign):
                from .serve import serve

                serve(channel, message)
    except SystemExit as stop:
        traceback.print_exc()
        if isinstance(stop.code, int):
            code = stop.code
        elif stop.code is not None:
            code = 1
    except BaseException as error:
        code = 1
        with contextlib.suppress(Exception):  # the model may have closed stderr, or the pipe
            traceback.print_exc()
        with contextlib.suppress(OSError):
            if channel.is_owned:
                channel.send(failure_message(error))
    finally:
        os._exit(code)  # skips the model's exit handlers and threads, which could hang


def _preload(message: Preload) -> Preloaded:
    from ..timing.threads import tell_libraries  # it imports torch

    tell_libraries(message.threads)
    files_before = fork_hazards.open_files()
    with without_starting_cuda(), preloading.WATCH.preloading():
        for name in message.modules:
            importlib.import_module(name)
    system.release_free_heap()
    return Preloaded(fork_hazards.find(files_before))


def _open_suite(message: OpenSuite, channel: Channel) -> None:
    """Has pytest collect a suite. The later requests are answered from inside its session."""
    relocation.enter(message.tree, message.pythonpath)
    if importlib.util.find_spec("pytest") is None:
        raise BadModel(f"{sys.executable} has no pytest; install it there")
    from ..suites import running  # noqa: F401  # so that each child need not import it
    from ..suites.collecting import collect

    def go_on(opened: SuiteOpened) -> None:
        guard.close()
        channel.send(opened)
        _answer_and_exit(channel)

    with contextlib.ExitStack() as guard:
        guard.enter_context(without_starting_cuda())
        collect(message, go_on)


def _boot(message: Boot) -> Build:
    """Imports torch and the libraries that all children share, and returns their versions."""
    overlay = packages.enter(message.overlay)
    relocation.enter(message.tree)
    try:
        import torch
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise BadModel(
            f"{sys.executable} has no torch; install it there, or name another interpreter"
        ) from None
    from ..timing import heap

    allocator = message.allocator
    # On AArch64, torch has an allocator of its own.
    if not heap.can_be_steady(lambda size: torch.empty(size, dtype=torch.uint8)):
        allocator = Allocator.SYSTEM
    if allocator == Allocator.STEADY:
        heap.make_steady()
    with without_starting_cuda():
        libraries = _import_shared(message)
    return Build(
        allocator=allocator,
        python=platform.python_version(),
        torch=str(torch.__version__),
        torch_commit=getattr(torch.version, "git_version", None),
        torch_built=loading.build_stamp(torch),
        libraries=libraries,
        overlay=overlay,
    )


def _import_shared(message: Boot) -> dict[str, str]:
    """Imports what all children share besides torch, and returns each library's version."""
    # These import torch, so they cannot be imported at the top of this file.
    from ..fusers import import_adapters
    from . import serve  # noqa: F401

    import_adapters()
    import_hooks.install()
    with contextlib.suppress(ImportError):
        importlib.import_module("numpy.random")  # every child seeds it
    libraries = {}
    for name in message.libraries:
        with contextlib.suppress(Exception):  # the cell that needs it will say what is wrong
            importlib.import_module(name)
            package = name.partition(".")[0]
            libraries[package] = str(getattr(sys.modules[package], "__version__", ""))
        _forget_half_imported(name.partition(".")[0])
    for name in message.preload:
        importlib.import_module(name)
    return libraries


def _forget_half_imported(package: str) -> None:
    """Removes the submodules that Python keeps when the import of their package fails.

    They would make a child's own import fail with a KeyError, which hides the real cause.
    """
    if package not in sys.modules:
        for name in [name for name in sys.modules if name.startswith(f"{package}.")]:
            del sys.modules[name]
