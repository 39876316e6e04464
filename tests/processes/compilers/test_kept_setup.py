"""What inductor's set-up keeps between commands."""

import os
import types
from pathlib import Path

import pytest

from benchcell_child.compilers import inductor_setup


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv(inductor_setup.KEPT_VARIABLE, str(tmp_path / "kept"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "kept/headers"


def command(folder, built):
    """Returns one command's function that finds a header. Like torch's, it builds a missing one."""

    def build(name):
        folder.mkdir(exist_ok=True)
        (folder / name).touch()
        if not (folder / f"{name}.gch").exists():
            built.append(name)
            (folder / f"{name}.gch").write_text("compiled")
        return str(folder / name)

    return inductor_setup._sharing(build, folder)


def test_a_header_is_built_once_for_all_commands(kept, tmp_path):
    built = []
    for name in "ab":
        find = command(tmp_path / name, built)
        assert find("one.h") == find("one.h") == str(tmp_path / name / "one.h")
        assert Path(find("one.h") + ".gch").read_text() == "compiled"
    assert built == ["one.h"]


@pytest.mark.parametrize("value", ["", "/dev/null/nowhere"])
def test_it_works_where_nothing_can_be_kept(kept, tmp_path, monkeypatch, value):
    monkeypatch.setenv(inductor_setup.KEPT_VARIABLE, value)
    built = []
    for name in "ab":
        command(tmp_path / name, built)("one.h")
    assert built == ["one.h"] * 2 and sorted(os.listdir(tmp_path)) == ["a", "b"]


def test_only_headers_that_are_old_and_many_are_removed(kept, tmp_path):
    find = command(tmp_path / "a", [])
    for number in range(6):
        find(f"{number}.h")
    for number in range(4):
        os.utime(next(kept.glob(f"*-{number}.h.gch")), (number, number))
    find("6.h")
    assert sorted(path.name[-7] for path in kept.iterdir()) == list("3456")


def test_only_instructions_that_built_are_remembered(kept):
    asked = []
    check = inductor_setup._remembering(lambda isa, code: asked.append(code) or code == "good")
    isa = types.SimpleNamespace(build_arch_flags=lambda: "-mavx2")
    assert [check(isa, code) for code in ["good", "bad"] * 2] == [True, False] * 2
    assert asked == ["good", "bad", "bad"]


@pytest.mark.parametrize("damage", ["compi", "compilex"])
def test_a_damaged_header_is_built_again(kept, tmp_path, damage):
    built = []
    command(tmp_path / "a", built)("one.h")
    next(kept.iterdir()).write_text(damage)
    for name in "bc":
        assert Path(command(tmp_path / name, built)("one.h") + ".gch").read_text() == "compiled"
    assert built == ["one.h"] * 2


def test_a_command_does_not_need_the_kept_header_once_it_has_found_it(kept, tmp_path):
    command(tmp_path / "a", [])("one.h")
    found = command(tmp_path / "b", [])("one.h")
    next(kept.iterdir()).unlink()
    assert Path(f"{found}.gch").read_text() == "compiled"


def test_two_children_may_take_the_same_kept_header(kept, tmp_path):
    command(tmp_path / "a", [])("one.h")
    inductor_setup._link_kept(tmp_path / "b")
    link = tmp_path / "b/one.h.gch"
    assert inductor_setup._take(link) and inductor_setup._take(link)
    assert link.read_text() == next(kept.iterdir()).read_text() == "compiled"
