"""Reads the user's repository. Nothing here writes to its index, its HEAD or its working tree."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError

# A hook or `git bisect run` may have set these, and they would send git to the wrong repository.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_PLAIN_CHECKOUT = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "submodule.recurse")


class GitError(InputError):
    pass


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _LOCATING}


def git(folder: Path, *words: str | Path, **env: str) -> str:
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *words],
            cwd=folder,
            env={**environment(), "GIT_TERMINAL_PROMPT": "0", **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise InputError("git is not installed; revisions need it") from None
    if done.returncode:
        raise GitError(f"git failed: {done.stderr.decode(errors='replace').strip()[-500:]}")
    return os.fsdecode(done.stdout).rstrip("\n")


def _maybe(folder: Path, *words: str | Path) -> str | None:
    try:
        return git(folder, *words)
    except GitError:
        return None


@dataclass(frozen=True)
class Repository:
    root: Path

    @staticmethod
    def around(folders: Sequence[Path]) -> Repository | None:
        for folder in filter(Path.is_dir, folders):
            try:
                return Repository(Path(git(folder, "rev-parse", "--show-toplevel")).resolve())
            except GitError as error:
                if "safe.directory" in str(error):  # git's own text has the fix
                    raise
        return None

    def _inner(self, name: str) -> Path:
        return self.root / git(self.root, "rev-parse", "--git-path", name)

    def find(self, revision: str) -> str | None:
        words = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return _maybe(self.root, *words)

    def commit(self, revision: str, option: str) -> str:
        if found := self.find(revision):
            return found
        shallow = self._inner("shallow").exists()
        what = "this shallow clone lacks" if shallow else "this repository has no commit"
        raise InputError(f"{option}: {what} {revision!r}; {self._how_to_fetch(revision, shallow)}")

    def _how_to_fetch(self, revision: str, shallow: bool) -> str:
        remotes = git(self.root, "remote").split()
        if not remotes or (not shallow and re.search(r"[~^]", revision)):
            return "check its spelling"
        remote, _, branch = revision.partition("/")
        depth = " --depth=1" if shallow else ""
        if back := re.fullmatch(r"HEAD(?:~(\d*)|\^)", revision):
            command = f"--deepen={back[1] or 1}"
        elif re.search(r"[~^]", revision) or re.fullmatch(r"[0-9a-f]{7,39}", revision):
            branches = f"'+refs/heads/*:refs/remotes/{remotes[0]}/*'"
            command = f"{'--unshallow' * shallow} {remotes[0]} {branches}"
        elif remote in remotes:
            command = f"{depth} {remote} {branch}:refs/remotes/{remote}/{branch}"
        elif re.fullmatch(r"[0-9a-f]{40,}", revision):
            command = f"{depth} {remotes[0]} {revision}"
        else:
            command = f"{depth} {remotes[0]} {revision}:{revision}"
        return f"fetch it with: git fetch {command.strip()}"

    def title(self, commit: str) -> str:
        return git(self.root, "log", "-1", "--no-show-signature", "--format=%h %s", commit, "--")

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return _maybe(self.root, "merge-base", "--is-ancestor", earlier, later) is not None

    def has_stale_submodules(self) -> bool:
        lines = (_maybe(self.root, "submodule", "status", "--recursive") or "").splitlines()
        return any(line.startswith("+") for line in lines)

    def bisect_start(self) -> str | None:
        """The commit that was checked out when `git bisect` began."""
        note = self._inner("BISECT_START")
        return self.find(note.read_text().strip()) if note.exists() else None

    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        """The commits that may be the first bad one, those that halve the rest best first."""
        lines = git(self.root, "rev-list", "--bisect-all", bad, "--not", *good, "--").splitlines()
        return [line.split()[0] for line in lines]

    def require_history(self, good: str, bad: str) -> None:
        suspects, shallow = self.suspects([good], bad), self._inner("shallow")
        if shallow.exists() and set(shallow.read_text().split()) & set(suspects):
            raise InputError(
                "this shallow clone lacks commits between --good and --bad; "
                "fetch them with: git fetch --unshallow"
            )
        if not suspects:
            raise InputError("--bad is --good, or comes before it; --good must be the older one")

    def check_out(self, commit: str, target: Path) -> None:
        _check_out(
            Path(git(self.root, "rev-parse", "--absolute-git-dir")), self.root, commit, target
        )


def _check_out(git_dir: Path, working_tree: Path, commit: str, target: Path) -> None:
    """Makes a repository that borrows the objects. `git worktree` would leave notes behind."""
    target.mkdir(parents=True, exist_ok=True)
    source = (target, f"--git-dir={git_dir}", f"--work-tree={target}")
    common = target / git(*source, "rev-parse", "--git-common-dir")
    hashes = "sha256" if len(commit) == 64 else "sha1"
    git(target, "init", "--quiet", "--template=", GIT_DEFAULT_HASH=hashes)
    (target / ".git/objects/info/alternates").write_text(f"{common / 'objects'}\n")
    if (common / "shallow").exists():
        shutil.copyfile(common / "shallow", target / ".git/shallow")
    # The user's repository does the writing: it has their filters, and can fetch missing blobs.
    plain = [word for setting in _PLAIN_CHECKOUT for word in ("-c", f"{setting}=false")]
    index = str(target / ".git/index")
    git(*source, *plain, "read-tree", "--reset", "-u", commit, GIT_INDEX_FILE=index)
    git(target, "update-ref", "--no-deref", "HEAD", commit)
    tags = git(*source, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (target / ".git/packed-refs").write_bytes(os.fsencode(tags + "\n" * bool(tags)))  # for describe
    if url := _maybe(*source, "config", "remote.origin.url"):
        git(target, "config", "remote.origin.url", url)  # a submodule's may be relative to it
    _check_out_submodules(common, working_tree, target)


def _check_out_submodules(git_dir: Path, working_tree: Path, target: Path) -> None:
    listed = _maybe(target, "config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$") or ""
    for key, _, path in (entry.partition("\n") for entry in listed.split("\0") if entry):
        mode, commit, *_ = [*git(target, "ls-files", "--stage", "--", path).split(), "", ""]
        if mode != "160000":
            continue
        stores = [git_dir / "modules" / key.removeprefix("submodule.").removesuffix(".path")]
        if (working_tree / path / ".git").exists():
            stores += [Path(git(working_tree / path, "rev-parse", "--absolute-git-dir"))]
        for store in stores:
            where = (f"--git-dir={store}", f"--work-tree={target}")
            if _maybe(target, *where, "cat-file", "-e", commit) is not None:
                _check_out(store, working_tree / path, commit, target / path)
                break
        else:
            git(target, "submodule", "update", "--init", "--recursive", "--", path)
