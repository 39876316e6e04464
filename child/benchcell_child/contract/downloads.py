"""The job of the untimed child that gets a model's files before any cell needs them."""

from dataclasses import dataclass
from typing import Optional

from .codec import Message


@dataclass(frozen=True)
class FindModel(Message):
    """Asks a child to load its model's config, and any real weights that its workload wants."""

    download: bool  # whether it may use the network


@dataclass(frozen=True)
class ModelFound(Message):
    """The reply to FindModel."""

    problem: Optional[str] = None  # why there are no real weights, or not even a config
    has_config: bool = True  # whether it can be built with random weights
    download_may_help: bool = False
