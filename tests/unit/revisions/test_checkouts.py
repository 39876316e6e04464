"""Checkouts in a shared --work-dir, and their submodules."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fake_runner import FakeHost
from project import wait_until
from repository import Repository

from benchcell.errors import InputError
from benchcell.sides.revisions import git
from benchcell.sides.revisions.checkouts import BuildCommand, Checkouts


@pytest.fixture
def checkouts(repo, tmp_path):
    """Makes the checkouts of one job. All jobs share a work folder."""

    def make(build=None, notice=lambda text: None):
        command = BuildCommand(build, 60) if build else None
        host, repository = FakeHost(tmp_path), git.Repository(repo.path)
        return Checkouts(repository, host, command, tmp_path / "work", notice, lambda *_: None)

    return make


def test_a_job_with_another_build_command_leaves_a_built_tree_as_it_is(repo, checkouts):
    commit = repo.commit()
    roots = [checkouts(f"echo {word} >> built").tree(commit).root for word in ("a", "b", "a", "b")]
    assert [Path(root, "built").read_text() for root in roots] == ["a\n", "b\n", "a\n", "b\n"]


def test_a_job_waits_for_another_that_is_building_the_same_commit(repo, checkouts, tmp_path):
    commit, notices = repo.commit(), []
    build = f"while [ ! -e {tmp_path}/go ]; do sleep 0.01; done; echo once >> built"
    jobs = [checkouts(build, notices.append) for _ in range(2)]
    with ThreadPoolExecutor() as threads:
        trees = [threads.submit(job.tree, commit) for job in jobs]
        try:
            wait_until(lambda: len(notices) == 2)
        finally:
            (tmp_path / "go").touch()
    name = commit[:10]
    assert set(notices) == {f"building {name}", f"waiting for another job that is building {name}"}
    assert [Path(tree.result().root, "built").read_text() for tree in trees] == ["once\n"] * 2


def test_only_the_submodules_that_the_user_has_initialised_are_checked_out(repo, tmp_path):
    (tmp_path / "library").mkdir()
    library = Repository(tmp_path / "library")
    library.commit(**{"file.txt": "text"})
    allowed = ("-c", "protocol.file.allow=always")
    for name in ("wanted", "private"):
        repo.git(*allowed, "submodule", "add", "-q", library.path, name)
    commit, clone = repo.commit(), tmp_path / "clone"
    repo.git("clone", "-q", ".", clone)
    repo.git(*allowed, "-C", clone, "submodule", "update", "--init", "wanted")
    git.Repository(clone).check_out(commit, tmp_path / "tree")
    assert (tmp_path / "tree/wanted/file.txt").exists()
    assert list((tmp_path / "tree/private").iterdir()) == []


@pytest.mark.parametrize("is_included", [False, True])
def test_a_submodule_is_cloned_with_the_repositorys_own_access_settings(
    repo, tmp_path, monkeypatch, is_included
):
    """Only an older commit has the submodule, and its URL works only through `insteadOf`."""
    (tmp_path / "library").mkdir()
    library = Repository(tmp_path / "library")
    pinned = library.commit(**{"file.txt": "text"})
    repo.write(".gitmodules", f'[submodule "lib"]\npath = lib\nurl = file://{tmp_path}/nowhere\n')
    repo.git("add", ".gitmodules")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{pinned},lib")
    repo.git("commit", "-q", "-m", "Add a submodule")
    file = tmp_path / "access" if is_included else repo.path / ".git/config"
    repo.git("config", "-f", file, f"url.{library.path}.insteadOf", f"file://{tmp_path}/nowhere")
    repo.git("config", "-f", file, "http.extraHeader", "X-Name: it's = quoted")
    if is_included:  # as actions/checkout does from version 6
        repo.git("config", f"includeIf.gitdir:{repo.path}/.git.path", file)
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    git.Repository(repo.path).check_out(repo.git("rev-parse", "HEAD"), tmp_path / "tree")
    assert (tmp_path / "tree/lib/file.txt").exists()


def test_tags_reach_a_checkout_where_git_defaults_to_reftable(repo, tmp_path, monkeypatch):
    commit = repo.commit()
    repo.git("tag", "v1.2")
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")  # git reads it from 2.45
    git.Repository(repo.path).check_out(commit, tmp_path / "tree")
    assert repo.git("-C", tmp_path / "tree", "describe", "--tags") == "v1.2"


@pytest.mark.parametrize("version", ["2.25.1", "1.8.3.1"])
def test_an_old_git_finds_revisions_or_is_called_too_old(repo, tmp_path, monkeypatch, version):
    commit, old = repo.commit(), tmp_path / "bin/git"
    old.parent.mkdir()
    old.write_text(
        f'#!/bin/sh\ncase "$*" in --version) echo git version {version};;\n'
        f'*--end-of-options*) exit 1;; *) exec {shutil.which("git")} "$@";; esac\n'
    )
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")
    if version < "2":
        with pytest.raises(InputError, match=r"git 1\.8 is too old; install git 2\.18"):
            git.Repository.around([repo.path])
    else:
        repository = git.Repository.around([repo.path])
        assert (repository.find("main"), repository.find("--all")) == (commit, None)
