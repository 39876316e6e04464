"""Which files of another tree a side may read, through the fake runner."""

from pathlib import Path

import pytest
from fake_runner import Script

from benchcell_child.contract.messages import Finished
from benchcell_child.contract.paths import file_stamp


@pytest.fixture
def project(scripted):
    """A repository whose last commit has changed, added and removed a file."""
    scripted.write_manifest("a")
    for name in ("changed.json", "unchanged.json", "removed.json"):
        scripted.write(name, "1")
    scripted.write(".gitignore", "data/\n")
    (scripted.path / "link.json").symlink_to(scripted.path / "changed.json")
    scripted.commit()
    scripted.write("changed.json", "2")
    scripted.write("added.json", "2")
    (scripted.path / "removed.json").unlink()
    scripted.commit()
    scripted.write("data/ignored.bin", "")
    scripted.write("untracked.bin", "")
    return scripted


def compare(project, files_of, *flags):
    """Compares with the parent commit. `files_of` gives the paths that a side's tree reads."""

    def behaviour(member):
        paths = map(str, files_of(member.side.tree))
        return Script(report=Finished(files_read={path: file_stamp(path) for path in paths}))

    project.behaviour = {"a/-/eager": behaviour}
    return project.call("compare", "bench.json", "--base", "HEAD~1", *flags)


@pytest.mark.parametrize("name", ["changed.json", "added.json", "removed.json"])
def test_a_tracked_file_that_differs_must_be_the_sides_own(project, name):
    result = compare(project, lambda tree: [project.path / name])
    assert (result.code, result.comparisons) == (2, {})
    assert f"the base read {project.path / name}" in result.stderr
    assert "relative to the working directory" in result.stderr


def test_a_link_to_the_other_tree_is_followed(project):
    result = compare(project, lambda tree: [Path(tree.root, "link.json")])
    assert (result.code, f"read {project.path}/changed.json" in result.stderr) == (2, True)


def test_the_head_may_not_read_the_bases_checkout(project):
    base = project.git("rev-parse", "HEAD~1")
    result = compare(project, lambda tree: [Path(tree.checkout_dirs[0], base, "changed.json")])
    assert (result.code, "the head read" in result.stderr) == (2, True)


def test_files_that_cannot_hide_a_change_are_no_error(project):
    shared = ["unchanged.json", "untracked.bin", "data/ignored.bin", "absent.json"]
    paths = [project.path / name for name in shared]
    assert compare(project, lambda tree: [*paths, Path(tree.root, "changed.json")]).code == 0


def test_between_two_commits_only_their_own_copies_are_compared(project):
    edited = project.write("unchanged.json", "edited in the working tree")
    assert compare(project, lambda tree: [edited], "--head", "HEAD").code == 0


@pytest.mark.parametrize(("name", "code"), [("added.json", 0), ("changed.json", 2)])
def test_a_borrowed_model_may_read_the_files_that_the_side_lacks(project, name, code):
    project.write("new.py", "def a(): ...")
    project.write("bench.json", {"fusers": "eager", "benchmarks": {"model": "new.py:a"}})
    project.git("add", "new.py")
    result = compare(project, lambda tree: [project.path / "new.py", project.path / name])
    assert result.code == code
