"""The messages of the job that tries a saved package in a new process."""

from dataclasses import dataclass

from .codec import Message


@dataclass(frozen=True)
class TryPackage(Message):
    """Asks a plain eager child to load a package elsewhere, and to judge its outputs."""

    folder: str
    snr_db: float  # that the way had in its check
    is_exact: bool  # whether its integers, such as labels, must equal eager's


@dataclass(frozen=True)
class PackageTried(Message):
    """The reply to TryPackage, if the outputs are right."""

    startup_s: float = 0.0  # from its import to the end of the first call
    memory_bytes: int = 0  # the peak of the whole process
