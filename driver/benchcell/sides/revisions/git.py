"""Reads the user's repository. Nothing here writes to its index, its HEAD or its working tree."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchcell_child.contract.paths import file_digest

from ...errors import InputError

# A hook or `git bisect run` may have set these, and they would send git to the wrong repository.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# These settings of the user's would make a checkout incomplete, or touch their repository.
_SETTINGS_TURNED_OFF = (
    "core.sparseCheckout",
    "core.splitIndex",
    "core.fsmonitor",
    "submodule.recurse",
)
_ACCESS_SETTINGS = r"^(http|url|credential)\.|^core\.sshcommand$"
_LOGIN = re.compile(r"^(https?://)[^/]*@")  # is never written to a checkout, which CI may cache
_OLDEST_GIT = (2, 18)  # for `status --no-renames`
_SUBMODULE_MODE = "160000"  # the file mode that marks a submodule in git's index


class GitError(InputError):
    """A git command failed. The message ends with what git printed."""


def environment() -> dict[str, str]:
    """Returns this process's environment, without the variables that locate a repository."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATION_VARIABLES}


def git(folder: Path, *words: str | Path, **env: str) -> str:
    """Runs git in a folder and returns its output. Raises GitError if it fails."""
    try:
        done = subprocess.run(
            ["git", *words],
            cwd=folder,
            env={**environment(), "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise InputError("git is not installed; revisions need it") from None
    if done.returncode:
        raise GitError(f"git failed: {done.stderr.decode(errors='replace').strip()[-500:]}")
    return os.fsdecode(done.stdout).rstrip("\n")


def _git_or_none(folder: Path, *words: str | Path) -> str | None:
    try:
        return git(folder, *words)
    except GitError:
        return None


def _require_recent_git() -> None:
    version = re.search(r"(\d+)\.(\d+)", git(Path.cwd(), "--version"))
    if version and (int(version[1]), int(version[2])) < _OLDEST_GIT:
        raise InputError(f"git {version[0]} is too old; install git 2.18 or later")


def head_commit(folder: Path) -> str | None:
    """Returns the commit that is checked out in a folder, or None if git cannot say."""
    try:
        return git(folder, "rev-parse", "HEAD")
    except (InputError, OSError):
        return None


@dataclass(frozen=True)
class Repository:
    """The user's git repository. `root` is the top of its working tree."""

    root: Path

    @staticmethod
    def around(folders: Sequence[Path]) -> Repository | None:
        """Returns the repository of the first of these folders that is inside one."""
        _require_recent_git()
        for folder in filter(Path.is_dir, folders):
            try:
                return Repository(Path(git(folder, "rev-parse", "--show-toplevel")).resolve())
            except GitError as error:
                # git uses one exit code for "no repository" and "owned by another user". For the
                # second it names this setting, in every language, and says how to fix it.
                if "safe.directory" in str(error):
                    raise
        return None

    def _git_file(self, name: str) -> Path:
        return self.root / git(self.root, "rev-parse", "--git-path", name)

    def find(self, revision: str) -> str | None:
        """Returns the hash of the commit that a revision names, or None if there is none."""
        if revision.startswith("-"):  # git would read it as an option
            return None
        return _git_or_none(self.root, "rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")

    def commit(self, revision: str, option: str) -> str:
        """Does what `find` does, but raises an error that names `option` if there is none."""
        if commit := self.find(revision):
            return commit
        shallow = self._git_file("shallow").exists()
        what = "this shallow clone lacks" if shallow else "this repository has no commit"
        raise InputError(f"{option}: {what} {revision!r}; {self._how_to_fetch(revision, shallow)}")

    def _how_to_fetch(self, revision: str, shallow: bool) -> str:
        """Returns the advice for a missing revision, which depends on how it was written."""
        remotes = git(self.root, "remote").split()
        if not remotes or (not shallow and re.search(r"[~^]", revision)):
            return "check its spelling"
        remote, _, branch = revision.partition("/")
        depth = " --depth=1" if shallow else ""
        if ancestor_of_head := re.fullmatch(r"HEAD(?:~(\d*)|\^)", revision):
            command = f"--deepen={ancestor_of_head[1] or 1}"
        elif re.search(r"[~^]", revision) or re.fullmatch(r"[0-9a-f]{7,39}", revision):
            # A relative revision or a short hash cannot be fetched by name.
            unshallow = "--unshallow" if shallow else ""
            branches = f"'+refs/heads/*:refs/remotes/{remotes[0]}/*'"
            command = f"{unshallow} {remotes[0]} {branches}"
        elif remote in remotes:
            command = f"{depth} {remote} {branch}:refs/remotes/{remote}/{branch}"
        elif re.fullmatch(r"[0-9a-f]{40,}", revision):
            command = f"{depth} {remotes[0]} {revision}"
        else:
            command = f"{depth} {remotes[0]} {revision}:{revision}"
        return f"fetch it with: git fetch {command.strip()}"

    def title(self, commit: str) -> str:
        """Returns the commit's short hash and subject."""
        return git(self.root, "log", "-1", "--no-show-signature", "--format=%h %s", commit, "--")

    def date(self, commit: str) -> int:
        """Returns when the commit was made, in seconds since 1970."""
        return int(git(self.root, "log", "-1", "--no-show-signature", "--format=%ct", commit, "--"))

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return _git_or_none(self.root, "merge-base", "--is-ancestor", earlier, later) is not None

    def has_stale_submodules(self) -> bool:
        """Whether a submodule is checked out at another commit than the one that is recorded."""
        lines = (_git_or_none(self.root, "submodule", "status", "--recursive") or "").splitlines()
        return any(line.startswith("+") for line in lines)

    def state(self) -> dict[str, object]:
        """Returns the checked-out commit, and a digest of each tracked file that differs."""
        words = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
        changed: dict[str, object] = {}
        for entry in filter(None, git(self.root, *words).split("\0")):
            name = entry[3:]  # after two letters and a space
            path = self.root / name
            is_submodule = (path / ".git").exists() and not path.is_symlink()
            changed[name] = Repository(path).state() if is_submodule else file_digest(str(path))
        return {"commit": head_commit(self.root), "changed": changed}

    def tracked_files(self) -> set[str]:
        """Returns the path of each file that git tracks, in submodules too, from the root."""
        listed = _git_or_none(self.root, "ls-files", "-z", "--recurse-submodules")
        return set((listed or "").split("\0"))

    def bisect_start(self) -> str | None:
        """Returns the commit that was checked out when `git bisect` began."""
        path = self._git_file("BISECT_START")
        return self.find(path.read_text().strip()) if path.exists() else None

    def suspects(self, good: Sequence[str], bad: str) -> list[str]:
        """Returns the commits that may be the first bad one, starting with the best to try."""
        lines = git(self.root, "rev-list", "--bisect-all", bad, "--not", *good, "--").splitlines()
        return [line.split()[0] for line in lines]

    def require_history(self, good: str, bad: str) -> None:
        """Raises unless there are commits between `good` and `bad`, and this clone has them."""
        suspects, shallow = self.suspects([good], bad), self._git_file("shallow")
        if shallow.exists() and set(shallow.read_text().split()) & set(suspects):
            raise InputError(
                "this shallow clone lacks commits between --good and --bad; "
                "fetch them with: git fetch --unshallow"
            )
        if not suspects:
            raise InputError("--bad is --good, or comes before it; --good must be the older one")

    def check_out(self, commit: str, target: Path) -> None:
        """Writes a commit's files, and those of its submodules, into the folder `target`."""
        git_dir = Path(git(self.root, "rev-parse", "--absolute-git-dir"))
        _check_out(git_dir, self.root, commit, target)


def _reading(git_dir: Path, folder: Path) -> tuple[str, str]:
    """Returns the options that make git read a repository, with `folder` as its working tree."""
    return f"--git-dir={git_dir}", f"--work-tree={folder}"


def _check_out(git_dir: Path, working_tree: Path, commit: str, target: Path) -> None:
    """Checks out a commit as a new repository that shares the objects of the user's.

    `git worktree` is not used, because it would leave files behind in the user's .git folder.
    """
    target.mkdir(parents=True, exist_ok=True)
    source = (target, *_reading(git_dir, target))
    common = target / git(*source, "rev-parse", "--git-common-dir")
    hashes = "sha256" if len(commit) == 64 else "sha1"
    # The tags are written to `packed-refs` below, which only the format `files` reads.
    formats = {"GIT_DEFAULT_HASH": hashes, "GIT_DEFAULT_REF_FORMAT": "files"}
    git(target, "init", "--quiet", "--template=", **formats)
    (target / ".git/objects/info/alternates").write_text(f"{common / 'objects'}\n")
    if (common / "shallow").exists():
        shutil.copyfile(common / "shallow", target / ".git/shallow")
    # The files are written through the user's repository, because it has their filters (such as
    # Git LFS) and can fetch the objects that a partial clone lacks.
    settings = [word for name in _SETTINGS_TURNED_OFF for word in ("-c", f"{name}=false")]
    index = str(target / ".git/index")
    git(*source, *settings, "read-tree", "--reset", "-u", commit, GIT_INDEX_FILE=index)
    git(target, "update-ref", "--no-deref", "HEAD", commit)
    tags = git(*source, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    if tags:  # many builds get their version from `git describe`
        (target / ".git/packed-refs").write_bytes(os.fsencode(tags + "\n"))
    if url := _git_or_none(*source, "config", "remote.origin.url"):
        # A submodule's URL may be relative to it.
        git(target, "config", "remote.origin.url", _LOGIN.sub(r"\1", url))
    _check_out_submodules(git_dir, common, working_tree, target)


def _check_out_submodules(git_dir: Path, common: Path, working_tree: Path, target: Path) -> None:
    """Checks out each submodule from the user's own copy if that has its commit, or clones it.

    One that the user has not initialised is left empty, as it is in their working tree.
    """
    listed = _git_or_none(target, "config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$")
    if listed is None:
        return
    for entry in filter(None, listed.split("\0")):  # each is `submodule.NAME.path`, and its value
        key, _, path = entry.partition("\n")
        index_entry = git(target, "ls-files", "--stage", "--", path).split()
        if not index_entry or index_entry[0] != _SUBMODULE_MODE:
            continue  # .gitmodules still lists a submodule that has been removed
        commit = index_entry[1]
        if _is_uninitialised(git_dir, working_tree / path, key.removesuffix(".path")):
            continue
        stores = [common / "modules" / key.removeprefix("submodule.").removesuffix(".path")]
        if (working_tree / path / ".git").exists():
            stores += [Path(git(working_tree / path, "rev-parse", "--absolute-git-dir"))]
        for store in stores:
            if _git_or_none(target, *_reading(store, target), "cat-file", "-e", commit) is not None:
                _check_out(store, working_tree / path, commit, target / path)
                break
        else:
            _clone_submodule(git_dir, target, path)


def _is_uninitialised(git_dir: Path, folder: Path, section: str) -> bool:
    """Whether a submodule's folder is empty, and `git submodule init` has not registered it.

    A submodule that only other commits have has no folder at all, and the user had no say in that.
    """
    if not folder.is_dir() or any(folder.iterdir()):
        return False
    return _git_or_none(folder, *_reading(git_dir, folder), "config", f"{section}.url") is None


def _clone_submodule(git_dir: Path, target: Path, path: str) -> None:
    """Clones a submodule, with the settings by which the user's repository reaches its remotes."""
    # Those that the checkout has too, from the user's global file, must not be given twice.
    entries = _access_settings(target, *_reading(git_dir, target))
    for shared in _access_settings(target):
        if shared in entries:
            entries.remove(shared)
    origin = _git_or_none(target, *_reading(git_dir, target), "config", "remote.origin.url")
    if login := _LOGIN.match(origin or ""):
        host = login.string[login.end() :].partition("/")[0]
        entries.append(f"url.{login[0]}{host}/.insteadOf\n{login[1]}{host}/")
    # They may hold a token, so they go in the variable behind `git -c`, not on the command line.
    words = [os.environ.get("GIT_CONFIG_PARAMETERS", "")]
    for entry in entries:
        key, has_value, value = entry.replace("'", "'\\''").partition("\n")
        equals = "'='" if "=" in key else "="  # the first form needs git 2.31
        words.append(f"'{key}{equals}{value if has_value else 'true'}'")
    update = ("submodule", "update", "--init", "--recursive", "--", path)
    git(target, *update, GIT_CONFIG_PARAMETERS=" ".join(filter(None, words)))


def _access_settings(folder: Path, *options: str) -> list[str]:
    """Returns each setting as its key, a newline and its value. Included files count."""
    listed = _git_or_none(folder, *options, "config", "-z", "--get-regexp", _ACCESS_SETTINGS)
    return list(filter(None, (listed or "").split("\0")))
