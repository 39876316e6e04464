"""Requirements as sides and `bisect --package`, with a scripted installer."""

import dataclasses
import json
from pathlib import Path

import pytest
from fake_runner import Script
from packaging.version import Version

from benchcell.sides.releases import overlays
from benchcell.sides.releases.commands import IndexUnreachable, Interpreter, NotInstallable, Release
from benchcell_child.contract.messages import Finished


class Index:
    """The releases of `lib`, each with its behaviour. "no build" and "offline" do not install."""

    def __init__(self):
        self.behaviour = {"1.0": 1, "1.1": 1, "1.2rc1": 2, "1.2": 1, "1.10": 2, "2.0": 2}
        self.interpreter = Interpreter(
            "python", "3", {"torch": Release("2", ())}, frozenset(), False
        )
        self.installed = []
        self.instead = None  # the release that is installed, whichever is asked for

    def releases(self, name, oldest, newest):
        return list(map(Version, self.behaviour)) if name == "lib" else []

    def resolve(self, requirements, options, beside=None):
        name, _, version = requirements[0].partition("==")
        behaviour = self.behaviour.get(version or "2.0") if name == "lib" else None
        if behaviour == "offline":
            raise IndexUnreachable("refused", "pip")
        if behaviour in (None, "no build"):
            raise NotInstallable(requirements, "scripted")
        is_there = self.interpreter.packages.get(name) == version
        return [] if is_there else [f"lib=={version or '2.0'}"]

    def install(self, exact, options, folder):
        self.installed += exact
        version = self.instead or exact[0].partition("==")[2]
        (folder / "version").write_text(version)
        (folder / "lib.dist-info").mkdir()
        (folder / "lib.dist-info/METADATA").write_text(f"Name: lib\nVersion: {version}\n")

    def cell(self, member):
        file = member.side.overlay and Path(member.side.overlay.folder, "version")
        return self.behaviour[file.read_text()] if file and file.exists() else 1


@pytest.fixture
def index(scripted, monkeypatch):
    index = Index()
    monkeypatch.setattr(overlays, "installer_for", lambda *_: index)
    monkeypatch.setattr(overlays, "inspect_interpreter", lambda *_: index.interpreter)
    scripted.write_manifest("a", check=False)
    scripted.behaviour["a/-/eager"] = index.cell
    return index


def bisect(scripted, *words, package="lib", good="1.0", bad="2.0"):
    ends = ("--package", package, "--good", good, "--bad", bad)
    return scripted.call("bisect", "bench.json", *ends, *words)


def test_bisect_names_the_release_and_passes_over_those_that_do_not_work(scripted, index):
    index.behaviour |= {"1.0.1": "no build", "1.1": "crash", "1.0.2": "no build"}
    result = bisect(scripted, good="v1")
    saved = json.loads((result.out / "bisect.json").read_text())
    assert (result.code, saved["culprits"], saved["good"]) == (0, ["1.10"], "1.0")
    assert "Culprit: lib 1.10\n  against lib 1.2:" in result.stdout
    assert "lib==1.2rc1" not in index.installed
    assert len(index.installed) == len(set(index.installed))


def test_a_release_that_does_not_install_can_hide_the_culprit(scripted, index):
    index.behaviour["1.10"] = "no build"
    result = bisect(scripted)
    assert result.code == 3 and "untestable releases hide the culprit" in result.stdout
    assert "passed over: cannot install lib==1.10: scripted" in result.stderr


def test_a_lost_index_stops_the_bisect_and_is_not_held_against_the_release(scripted, index):
    index.behaviour["1.10"] = "offline"
    assert bisect(scripted).code == 2
    index.behaviour["1.10"] = 2
    resumed = bisect(scripted, "--resume")
    assert "ends (saved)" in resumed.stderr and "Culprit: lib 1.10" in resumed.stdout


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"package": "lip"}, "--package: the index has no lip 1.0"),
        ({"package": "lib==1"}, "write it without a version"),
        ({"bad": "1.5"}, "--bad: lib has no release 1.5 for this Python; the nearest are 1.1, 1.2"),
        ({"good": "main"}, "--good: 'main' is not a version"),
        ({"good": "2.0", "bad": "1.0"}, "--good 2.0 must be an older release"),
    ],
)
def test_a_mistaken_range_is_one_line_and_leaves_no_folder(scripted, index, given, message):
    result = bisect(scripted, **given)
    assert result.code == 2 and message in result.stderr
    assert len(result.stderr.splitlines()) == 1 and not result.out.exists()


def test_compare_names_each_sides_requirements_and_resumes_only_with_the_same(scripted, index):
    words = ("compare", "bench.json", "--base-with", "Lib == 1.0", "--head-with")
    result = scripted.call(*words, "lib==2.0")
    assert result.code == 1 and "base: the working tree, with lib==1.0" in result.stdout
    assert "keeping 1 cell" in scripted.call(*words, "lib==2.0", "--resume").stderr
    assert scripted.call(*words, "lib==1.1", "--resume").code == 0
    assert "two sides are the same" in scripted.call(*words, "lib==1.0", out="other").stderr


def test_a_work_dir_keeps_only_what_will_mean_the_same_next_time(scripted, index):
    words = ("compare", "bench.json", "--base-with=lib==1.0", "--head-with=lib", "--work-dir=kept")
    for out in ("first", "second"):
        scripted.call(*words, out=out)
    assert index.installed == ["lib==1.0", "lib==2.0", "lib==2.0"]
    index.interpreter = dataclasses.replace(index.interpreter, releases={"torch": Release("3", ())})
    scripted.call(*words, out="third")
    assert index.installed[3] == "lib==1.0"


@pytest.mark.parametrize(("editable", "installed"), [([], []), (["lib"], ["lib==1.0"])])
def test_an_editable_install_does_not_pass_for_its_release(scripted, index, editable, installed):
    index.interpreter = Interpreter(
        "python", "3", {"lib": Release("1.0", ())}, frozenset(editable), False
    )
    scripted.call("compare", "bench.json", "--base-with", "lib==1.0")
    assert index.installed == installed


def test_the_report_names_the_versions_that_were_imported(scripted, index):
    def script(member):
        version = "2.0" if member.side.overlay else "1.7"
        return Script(report=Finished(evidence={"packages": {"lib": version, "helper": "3"}}))

    scripted.behaviour["a/-/eager"] = script
    result = scripted.call("compare", "bench.json", "--head-with", "lib")
    assert "Imported: lib 1.7 -> 2.0\n" in result.stdout


def test_a_package_that_no_side_imports_is_pointed_out(scripted, index):
    scripted.behaviour["a/-/eager"] = Script(report=Finished(evidence={"packages": {}}))
    result = scripted.call("compare", "bench.json", "--head-with", "lib==2.0")
    assert result.comparisons["a/-/eager"]["reason"] == "neither side imported lib"


def test_a_bisect_of_a_package_that_is_not_imported_says_so(scripted, index):
    scripted.behaviour["a/-/eager"] = Script(report=Finished(evidence={"packages": {}}))
    result = bisect(scripted)
    assert (result.code, "neither side imported lib" in result.stdout) == (3, True)


def test_a_bisect_whose_good_end_does_not_run_does_not_say_that_nothing_is_slower(scripted, index):
    index.behaviour["1.0"] = "crash"
    result = bisect(scripted)
    assert (result.code, "No cell could be compared" in result.stdout) == (3, True)


def test_a_variant_has_its_own_release_whatever_the_side_has(scripted, index):
    pinned = {"name": "pinned", "use": "eager", "with": ["lib==1.0"]}
    scripted.write_manifest("a", check=False, fusers=["eager", pinned])
    scripted.behaviour["a/-/pinned"] = index.cell
    result = scripted.call("compare", "bench.json", "--head-with", "lib==2.0")
    verdicts = [line["verdict"] for line in result.comparisons.values()]
    assert verdicts == ["slower", "same"], result.stderr


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("-r requirements.txt", "with: '-r requirements.txt' is not a requirement"),
        ("dist/lib-1.0-py3-none-any.whl", "there is no"),
        ("lib==9", "cannot install lib==9"),
    ],
)
def test_a_variants_bad_requirement_stops_a_run_at_once(scripted, index, wanted, message):
    scripted.write_manifest("a", fusers=["eager", {"name": "v", "use": "eager", "with": wanted}])
    result = scripted.call("run", "bench.json")
    assert result.code == 2 and message in result.stderr and not result.out.exists()


def test_another_release_than_was_asked_for_is_never_timed(scripted, index):
    index.instead = "2.0"
    result = bisect(scripted)
    assert result.code == 2
    assert "cannot install lib==1.0: the installer gave lib 2.0 instead" in result.stderr
