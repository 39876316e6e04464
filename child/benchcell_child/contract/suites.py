"""The messages with which a pytest suite is collected, and each of its tests is ended.

A process that has torch    OpenSuite -> SuiteOpened. It is then a template or a child
A child                     its job runs inside the test's call of `benchmark`,
                            and then EndTest -> TestEnded
"""

from dataclasses import dataclass, field
from typing import Any, Optional

from .codec import Message
from .workload import Tree


@dataclass(frozen=True)
class Suite:
    """One pytest command line."""

    paths: tuple[str, ...]  # absolute
    arguments: tuple[str, ...] = ()


@dataclass(frozen=True)
class OpenSuite(Message):
    """Asks a process to start pytest, and to stop where it would run the first test."""

    suite: Suite
    tree: Optional[Tree]
    pythonpath: tuple[str, ...]
    only: Optional[str] = None  # a node id; the files that do not hold it are not imported


@dataclass(frozen=True)
class Test:
    """A test that uses the `benchmark` fixture."""

    node_id: str
    path: str  # of its file


@dataclass(frozen=True)
class SuiteOpened(Message):
    """The reply to OpenSuite. A collection error gives Failed in its place."""

    tests: tuple[Test, ...] = ()
    why_not_fork: Optional[str] = None
    skipped: tuple[str, ...] = ()  # each file that skips itself as a whole, with its reason


@dataclass(frozen=True)
class EndTest(Message):
    """Asks a child to run the rest of its test, and to tear the fixtures down."""


@dataclass(frozen=True)
class TestEnded(Message):
    """The reply to EndTest, if the test has passed."""

    details: dict[str, Any] = field(default_factory=dict)  # such as `group` and `extra_info`
