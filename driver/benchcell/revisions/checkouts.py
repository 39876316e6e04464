"""Checks out commits into folders of their own, and builds each one once."""

from __future__ import annotations

import fcntl
from collections.abc import Callable
from pathlib import Path

from benchcell_child.contract.outcomes import Phase
from benchcell_child.contract.workload import Tree

from ..errors import InputError
from ..measure.runner import Host, Progress
from ..processes.log import Log
from ..processes.scratch import remove_tree
from . import git

_CANDIDATES_KEPT = 4
_BUILD_LOG_LINES = 15


class Untestable(InputError):
    """This side cannot be checked out or built."""


class Checkouts:
    """The trees of a comparison or a bisect. They are temporary unless there is a `work_dir`."""

    def __init__(
        self,
        repository: git.Repository | None,
        host: Host,
        build: str | None,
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
            if not self._working_tree_built:
                self._progress("the working tree", Phase.BUILD)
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

    def _checkout(self, commit: str, name: str, build: str | None) -> Path:
        """Checks out and builds a commit, unless that was already done with the same command."""
        assert self._repository is not None
        self._progress(commit[:10], Phase.BUILD)
        root, stamp = self._checkout_dir / name, f"built with: {build}\n"
        with (self._checkout_dir / f"{name}.ready").open("a+") as ready:
            fcntl.flock(ready, fcntl.LOCK_EX)  # jobs may share a --work-dir
            ready.seek(0)
            if ready.read() != stamp or not root.is_dir():
                ready.truncate(0)
                remove_tree(root)  # a build that was interrupted, or made by another command
                try:
                    self._repository.check_out(commit, root)
                except git.GitError as error:
                    raise Untestable(f"cannot check out {commit[:10]}: {error}") from None
                self._run_build(root, commit[:10], build)
                ready.write(stamp)
        return root

    def _run_build(self, root: Path, name: str, build: str | None) -> None:
        if build is None:
            return
        self._notice(f"building {name}")
        log = Log()
        code = self._host.run_command(build, root, {**git.environment(), "PWD": str(root)}, log)
        if code != 0:
            last_lines = log.text().splitlines()[-_BUILD_LOG_LINES:]
            ending = "".join(f"\n  {line}" for line in last_lines)
            raise Untestable(f"--build failed in {name}, with code {code}{ending}")
