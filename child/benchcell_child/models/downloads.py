"""Keeps the libraries of the models by name off the network, except in the child that downloads."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from ..failures import BadModel, describe, is_out_of_memory

# Without these, transformers starts threads that outlive the loading. One of them asks the hub to
# convert the checkpoint.
_NO_THREADS = {"DISABLE_SAFETENSORS_CONVERSION": "1", "HF_DEACTIVATE_ASYNC_LOAD": "1"}
_HUB_SETTINGS = "huggingface_hub.constants"


class NotLoaded(BadModel):
    """A model's config or weights could not be loaded."""

    def __init__(self, what: str, cause: str, download_may_help: bool) -> None:
        super().__init__(f"its {what} could not be loaded ({cause})")
        self.what, self.download_may_help = what, download_may_help


@contextlib.contextmanager
def loading(what: str, download: bool, is_local: bool = False) -> Iterator[None]:
    """Surrounds a library's call that loads the `config` or the `weights`. Raises NotLoaded."""
    hub: Any = sys.modules.get(_HUB_SETTINGS)
    is_offline = bool(hub and hub.HF_HUB_OFFLINE)
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _NO_THREADS))
        if not download or is_offline:
            stack.enter_context(mock.patch.object(torch.hub, "download_url_to_file", _refuse))
            if hub:
                stack.enter_context(mock.patch.object(hub, "HF_HUB_OFFLINE", True))
        try:
            yield
        except Exception as error:  # each library and each file format has errors of its own
            if is_out_of_memory(error) or isinstance(error, ImportError):
                raise
            may_help = not (download or is_local or is_offline)
            raise NotLoaded(what, describe(error).rstrip("."), may_help) from error


def _refuse(url: str, *args: Any, **kwargs: Any) -> None:
    raise FileNotFoundError(f"{url} has not been downloaded")
