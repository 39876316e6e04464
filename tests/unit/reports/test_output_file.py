"""--output replaces only what benchcell wrote for that purpose, and never leaves half a file."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from project import ROOT

from benchcell.errors import InputError
from benchcell.reports.formats import FORMATS
from benchcell.results.outputs import CODE, REPORT, check_output, write_output

FIXTURES = ROOT / "tests/fixtures"
RUN = FIXTURES / "format-1"
USERS_FILES = {
    "models.py": '"""My models.\n\nResults: see below.\n"""\n',
    "index.html": "<!doctype html>\n<title>My page</title>",
    "README.md": "# Mine\n\n### benchcell results\n",
    "shapes.csv": "batch,width\n1,2\n",
    "bench.json": '[\n{"model": "mlp"}\n]\n',
    "pytest.xml": '<?xml version="1.0" encoding="utf-8"?><testsuites></testsuites>',
}


@pytest.mark.parametrize("name", USERS_FILES)
def test_a_file_of_the_users_is_not_replaced_even_through_a_link(project, name):
    project.write(name, USERS_FILES[name])
    (project.path / "link").symlink_to(name)
    for output in (name, "link"):
        result = project.call("report", RUN, "--output", output)
        assert (result.code, "is not a report that benchcell wrote" in result.stderr) == (2, True)
    assert (project.path / name).read_text() == USERS_FILES[name]


@pytest.mark.parametrize(
    ("text", "purpose"),
    [
        ('"""The fastest way that benchcell found to run it."""\n', CODE),
        ("### benchcell: ok\n", REPORT),
    ],
)
@pytest.mark.parametrize(
    "edit", [lambda text: text + "mine\n", lambda text: text.replace("\n", "\nmine\n", 1)]
)
def test_what_the_user_has_added_to_is_not_replaced(tmp_path, text, purpose, edit):
    file = tmp_path / "file"
    write_output(file, text, purpose)
    file.write_text(file.read_text(), newline="\r\n")
    write_output(file, text, purpose)
    file.write_text(edit(file.read_text()))
    with pytest.raises(InputError, match="has been edited"):
        write_output(file, text, purpose)


@pytest.mark.parametrize("name", ["run.json", "summary.md", "fastest.json"])
def test_a_file_of_the_users_in_the_results_folder_is_not_replaced(scripted, name):
    scripted.write_manifest("a")
    scripted.out.mkdir()
    (scripted.out / name).write_text('{"mine": 1}')
    result = scripted.call("compare", "bench.json", "--self")
    assert (result.code, "benchcell did not write" in result.stderr) == (2, True)
    assert [file.read_text() for file in result.out.iterdir()] == ['{"mine": 1}']


@pytest.mark.parametrize("name", ["fastest.json", "run.json", "comparison.jsonl", "summary.md"])
def test_saved_results_are_not_replaced(project, name):
    shutil.copytree(FIXTURES / "format-1-comparison", project.path / "saved")
    result = project.call("report", "saved", "--output", f"saved/{name}")
    assert (result.code, "the name of saved results" in result.stderr) == (2, True)


@pytest.mark.parametrize("kind", ["", "-comparison", "-bisect", "-run -shard-1"])
def test_every_report_can_be_replaced_but_not_by_code(project, kind):
    folders = [f"{RUN}{suffix}" for suffix in kind.split(" ")]
    for name, row in FORMATS.items():
        if row.shows_bisects or kind != "-bisect":
            assert project.call("report", *folders, "--format", name, "--output", name).code == 0
            check_output(project.path / name, REPORT)
            with pytest.raises(InputError, match="is not code that benchcell wrote"):
                check_output(project.path / name, CODE)


@pytest.mark.parametrize(
    "text",
    [
        "  fuser    time\n  -----  ------\nnet\n  eager  1.0 ms\n\n1 cell: 1 ok\nResults: out\n",
        (FIXTURES / "format-1-diff/summary.md").read_text(),
        "good: a\nbad:  b\n\nCulprit: b\n",
        "No step or creep found in 2 runs of 14 cells; 3 gaps.\n",
        "",
    ],
    ids=["table", "markdown", "bisect", "history", "empty"],
)
def test_a_report_of_an_earlier_release_is_replaced_and_keeps_its_permissions(tmp_path, text):
    (path := tmp_path / "old").write_text(text)
    path.chmod(0o640)
    write_output(path, "new", REPORT)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_full_disk_leaves_the_earlier_report(project, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    project.write("pages/report.md", "### benchcell: earlier\n")
    monkeypatch.setattr(os, "fsync", fail)
    result = project.call("report", RUN, "--output", "pages/report.md")
    assert (result.code != 0, "No space left" in result.stderr) == (True, True)
    left = [path.read_text() for path in (project.path / "pages").iterdir()]
    assert left == ["### benchcell: earlier\n"]


def test_a_pipe_is_written_to_and_not_replaced():
    reader, writer = os.pipe()
    with open(reader) as incoming:
        write_output(Path(f"/dev/fd/{writer}"), "text", REPORT)
        os.close(writer)
        assert incoming.read() == "text"


def test_fastest_refuses_a_file_of_the_users_before_it_measures(scripted):
    scripted.write("utils.py", "def helper(): ...\n")
    result = scripted.call("fastest", "nets.py:a", "--output", "utils.py")
    assert (result.code, "is not code that benchcell wrote" in result.stderr) == (2, True)
    assert not result.out.exists()
