"""Watches what a template and its children import after torch."""

from __future__ import annotations

import contextlib
import importlib.machinery
import sys
from types import ModuleType
from typing import Any

from ..compilers import dynamo_internals, inductor_setup
from ..contract.paths import is_installed
from ..import_log import library_imports, opened_files, preloading, sources


def install() -> None:
    """Records the user's files, counts the cost of libraries, and watches dynamo once it is there.

    Dynamo is not imported here, because a user's file may first set the variables that it reads.
    """
    sources.record_imports()
    opened_files.watch_imported_modules()
    if dynamo_internals.PACKAGE in sys.modules:
        dynamo_internals.watch_graph_breaks()
    loader_class: Any = importlib.machinery.SourceFileLoader
    execute = loader_class.exec_module

    def exec_module(loader: Any, module: ModuleType) -> None:
        package = loader.name.partition(".")[0]
        is_shared = package in library_imports.PACKAGES and not sources.is_users(loader.path)
        is_shared = is_shared or sources.is_in_standard_library(loader.path)
        with contextlib.ExitStack() as tallies:
            if is_shared or is_installed(loader.path):
                tallies.enter_context(library_imports.INSTALLED.counting())
            if is_shared:
                tallies.enter_context(library_imports.SHARED.counting())
            tallies.enter_context(preloading.WATCH.executing(loader.name, loader.path))
            execute(loader, module)
        opened_files.watch(loader.name)
        inductor_setup.after_import(loader.name)
        if loader.name == dynamo_internals.PACKAGE:
            dynamo_internals.watch_graph_breaks()

    loader_class.exec_module = exec_module
