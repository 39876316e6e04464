"""Checks out commits into folders of their own, and builds each one once."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchcell_child.contract.outcomes import Phase
from benchcell_child.contract.paths import bytes_digest
from benchcell_child.contract.workload import Tree

from ...errors import InputError
from ...manifest.reading.quantities import duration_text
from ...measure.runner import Host, Progress
from ...processes.log import Log
from ...processes.scratch import remove_tree
from ...processes.shell_command import ShellCommand
from . import git

_CANDIDATES_KEPT = 4
_LOG_LINES = 15
_LONGEST_SHOWN_LINE = 100


class Untestable(InputError):
    """This side cannot be checked out or built."""


@contextlib.contextmanager
def locked(file: Path, subject: str, notice: Callable[[str], None]) -> Iterator[None]:
    """Makes the jobs that share a --work-dir build something in turn. A dead job holds no lock."""
    from filelock import FileLock, Timeout  # here, because it imports asyncio, which is slow

    lock = FileLock(file)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            notice(f"waiting for another job that is building {subject}")
            lock.acquire()
    except OSError as error:
        raise InputError(f"cannot write to {file.parent}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def ignored_folder(folder: Path) -> Path:
    """Makes a folder that git ignores, since a --work-dir may be inside the user's repository."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise InputError(f"--work-dir: cannot write to {folder}: {error.strerror}") from None
    return folder


@dataclass(frozen=True)
class BuildCommand:
    """The values of --build and --build-timeout."""

    text: str
    limit_s: float

    def run(self, root: Path, name: str, host: Host, progress: Progress) -> str | None:
        """Builds the tree that is called `name`. Returns what went wrong, or None."""
        log = Log()

        def show_last_line() -> None:
            for line in _last_lines(log, 1):
                progress(f"{name}: {line.strip()[:_LONGEST_SHOWN_LINE]}", Phase.BUILD)

        env = {**git.environment(), "PWD": str(root)}
        command = ShellCommand(self.text, root, env, self.limit_s)
        code = host.run_command(command, log, show_last_line)
        if code == 0:
            return None
        ending = "".join(f"\n  {line}" for line in _last_lines(log, _LOG_LINES))
        if code is None:
            return (
                f"--build was still running in {name} after {duration_text(self.limit_s)}; "
                f"--build-timeout sets the limit{ending}"
            )
        return f"--build failed in {name}, with code {code}{ending}"


def _last_lines(log: Log, count: int) -> list[str]:
    return log.text().rstrip().splitlines()[-count:]


class Checkouts:
    """The trees of a comparison or a bisect. They are temporary unless there is a `work_dir`."""

    def __init__(
        self,
        repository: git.Repository | None,
        host: Host,
        build: BuildCommand | None,
        work_dir: Path | None,
        notice: Callable[[str], None],
        progress: Progress,
    ) -> None:
        self._repository, self._host = repository, host
        self._build, self._notice, self._progress = build, notice, progress
        self.origin = repository.root if repository else Path.cwd()
        self._temp_dir = host.new_folder()
        self._checkout_dir = ignored_folder(
            work_dir.resolve() / "trees" if work_dir else self._temp_dir
        )
        self._working_tree_built = False
        self._retired: list[str] = []

    def tree(self, commit: str | None) -> Tree:
        """Returns the built tree of a commit, or for None the built working tree."""
        if commit is not None:
            root = self._checkout(commit, commit, self._build)
        else:
            root = self.origin
            if self._build and not self._working_tree_built:
                with self._locked(f"working-tree-{_digest(str(root))}", "the working tree"):
                    self._run_build(root, "the working tree", self._build)
            self._working_tree_built = True
        return Tree(str(root), str(self.origin), (str(self._checkout_dir), str(self._temp_dir)))

    def sources(self, commit: str) -> Path:
        """Returns a folder with a commit's files, without building them."""
        return self._checkout(commit, f"{commit}-sources", None)

    def retire(self, commit: str) -> None:
        """Notes that a bisect has tried a commit, and removes older checkouts to save disk space.

        The latest few stay, because the culprit and its parent are probably among them and will
        be compared again. Nothing is removed from a --work-dir.
        """
        self._retired.append(commit)
        if self._checkout_dir == self._temp_dir and len(self._retired) > _CANDIDATES_KEPT:
            remove_tree(self._checkout_dir / self._retired.pop(0))

    def _checkout(self, commit: str, name: str, build: BuildCommand | None) -> Path:
        """Checks out and builds a commit, unless that was already done with the same command."""
        assert self._repository is not None
        root = self._checkout_dir / name
        stamp = f"built with: {_digest(build.text) if build else None}\n"  # it may hold a secret
        ready = self._checkout_dir / f"{name}.ready"
        with self._locked(name, commit[:10]):
            is_built = root.is_dir() and ready.exists()
            finished_stamp = ready.read_text(errors="replace") if is_built else ""
            if not finished_stamp:
                ready.unlink(missing_ok=True)
                remove_tree(root)  # a build that was interrupted
                try:
                    self._repository.check_out(commit, root)
                except git.GitError as error:
                    raise Untestable(f"cannot check out {commit[:10]}: {error}") from None
                if build:
                    self._run_build(root, commit[:10], build)
                ready.write_text(stamp)
        if finished_stamp in ("", stamp):
            return root
        # Another command built this tree. It is left as it is, because a job may be timing it.
        return self._checkout(commit, f"{name}-{_digest(stamp)}", build)

    def _locked(self, name: str, subject: str) -> contextlib.AbstractContextManager[None]:
        self._progress(subject, Phase.BUILD)
        return locked(self._checkout_dir / f"{name}.lock", subject, self._notice)

    def _run_build(self, root: Path, name: str, build: BuildCommand) -> None:
        self._notice(f"building {name}")
        if problem := build.run(root, name, self._host, self._progress):
            raise Untestable(problem)


def _digest(text: str) -> str:
    return bytes_digest(os.fsencode(text))
