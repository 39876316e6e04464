"""Where a manifest's paths lead on one side of a comparison."""

import pytest

from benchcell.sides.revisions.paths import SidePathResolver
from benchcell_child.contract.workload import Tree


@pytest.fixture
def trees(tmp_path):
    """The working tree and an older checkout, which lacks `lib/new.py` and all of `bench`."""
    working, side = tmp_path / "working", tmp_path / "checkouts/old"
    files = [working / "lib/old.py", working / "lib/new.py", working / "bench/nets.py"]
    for path in [*files, side / "lib/old.py"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    tree = Tree(str(side), str(working), (str(side.parent),))
    return working, side, SidePathResolver(tree, [working], lambda text: None)


def test_a_file_that_the_side_has_is_its_own(trees):
    working, side, paths = trees
    assert (paths.file(working / "lib/old.py"), paths.borrowed) == (side / "lib/old.py", ())


@pytest.mark.parametrize(
    ("name", "borrowed"), [("lib/new.py", "lib/new.py"), ("bench/nets.py", "bench")]
)
def test_a_missing_file_is_borrowed_with_its_folder_only_if_that_is_new(trees, name, borrowed):
    working, _, paths = trees
    assert paths.file(working / name) == working / name
    assert paths.borrowed == (str(working / borrowed),)


def test_a_folder_is_never_borrowed(trees):
    working, side, paths = trees
    assert paths.folder(working / "bench") == side / "bench"
    assert paths.folder(working / "nowhere") is None


def test_only_the_paths_into_the_working_tree_change_in_a_variable(trees):
    working, side, paths = trees
    assert paths.variable(f"/usr/lib:{working}/lib") == f"/usr/lib:{side}/lib"
