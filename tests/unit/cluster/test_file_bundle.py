"""Which files are sent to a cluster's workers."""

from pathlib import Path

from benchcell.execute.cluster import file_bundle


def packed(planner, files, manifest):
    for name, text in files.items():
        (planner.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (planner.folder / name).write_text(text)
    bundle = file_bundle.pack(planner.groups(manifest), planner.notices.append)
    return bundle, {str(Path(path).relative_to(planner.folder)) for path in bundle.files}


def test_what_a_model_imports_or_names_is_sent_and_nothing_else(planner):
    wanted = {
        "m.py": "import near, pkg.deep\nopen('a.json'); '.env'; '.a/b'; '..'\ndef net(data): ...",
        "near.py": "from far import x",
        "far.py": "",
        "pkg/deep.py": "",
        "pkg/table.bin": "",
        "a.json": "",
        "b.pt": "",
        "src/lib.py": "",
    }
    others = ["other.py", ".env", ".a/b", "src/.git/config", "src/env/pyvenv.cfg", "src/env/x.py"]
    manifest = "pythonpath: src\nbenchmarks: {model: m.py:net, shapes: {data: b.pt}}"
    assert packed(planner, {**wanted, **dict.fromkeys(others, "")}, manifest)[1] == set(wanted)


def test_a_folder_that_is_too_large_is_used_in_place_and_never_written_to(planner, monkeypatch):
    monkeypatch.setattr(file_bundle, "MOST_BYTES", 100)
    files = {"src/big.so": "x" * 200, "src/m.py": "def net(): ..."}
    bundle, _ = packed(planner, files, "pythonpath: src\nbenchmarks: {model: src/m.py:net}")
    assert bundle.too_large == {str(planner.folder / "src"): True}
    assert "is not sent to the workers" in planner.notices[0]
    (planner.folder / "src/m.py").write_text("edited since")
    bundle.unpack(root := str(planner.folder / "worker"))
    assert Path(f"{root}{planner.folder}/src/m.py").read_text() == "edited since"


def test_relative_imports_are_sent_with_their_packages(planner):
    wanted = {
        "pkg/__init__.py": "",
        "pkg/shared.py": "",
        "pkg/nets/model.py": "from .layers import x\nfrom .. import shared\ndef net(): ...",
        "pkg/nets/layers.py": "",
    }
    manifest = "benchmarks: {model: pkg/nets/model.py:net}"
    assert packed(planner, {**wanted, "pkg/other.py": ""}, manifest)[1] == set(wanted)
