"""Checks out commits into folders of their own, and builds each one once."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from benchcell_child.contract.outcomes import Phase
from benchcell_child.contract.paths import bytes_digest
from benchcell_child.contract.workload import Tree

from ...errors import InputError
from ...measure.runner import Host, Progress
from ...processes.scratch import remove_tree
from . import git
from .building import BuildCommand

_CANDIDATES_KEPT = 4


class Untestable(InputError):
    """This side cannot be checked out or built."""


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
        self._checkout_dir = work_dir.resolve() / "trees" if work_dir else self._temp_dir
        self._working_tree_built = False
        self._retired: list[str] = []
        try:
            self._checkout_dir.mkdir(parents=True, exist_ok=True)
            (self._checkout_dir / ".gitignore").write_text("*\n")
        except OSError as error:
            raise InputError(f"--work-dir: cannot write to {work_dir}: {error.strerror}") from None

    def tree(self, commit: str | None) -> Tree:
        """Returns the built tree of a commit, or for None the built working tree."""
        if commit is not None:
            root = self._checkout(commit, commit, self._build)
        else:
            root = self.origin
            if self._build and not self._working_tree_built:
                with self._locked(f"working-tree-{_digest(str(root))}.lock", "the working tree"):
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
        with self._locked(f"{name}.ready", commit[:10]) as ready:
            finished_stamp = ready.read() if root.is_dir() else ""
            if not finished_stamp:
                ready.truncate(0)
                remove_tree(root)  # a build that was interrupted
                try:
                    self._repository.check_out(commit, root)
                except git.GitError as error:
                    raise Untestable(f"cannot check out {commit[:10]}: {error}") from None
                if build:
                    self._run_build(root, commit[:10], build)
                ready.write(stamp)
        if finished_stamp in ("", stamp):
            return root
        # Another command built this tree. It is left as it is, because a job may be timing it.
        return self._checkout(commit, f"{name}-{_digest(stamp)}", build)

    @contextlib.contextmanager
    def _locked(self, file_name: str, subject: str) -> Iterator[TextIO]:
        """Opens and locks a file, so that the jobs that share a --work-dir build a tree in turn."""
        self._progress(subject, Phase.BUILD)
        path = self._checkout_dir / file_name
        with path.open("a+", encoding="utf-8", errors="surrogateescape", newline="") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._notice(f"waiting for another job that is building {subject}")
                fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            yield file

    def _run_build(self, root: Path, name: str, build: BuildCommand) -> None:
        self._notice(f"building {name}")
        if problem := build.run(root, name, self._host, self._progress):
            raise Untestable(problem)


def _digest(text: str) -> str:
    return bytes_digest(os.fsencode(text))
