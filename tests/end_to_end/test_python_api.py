"""benchcell.run and benchcell.load, from a process that has used torch."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas
import pytest
import torch

import benchcell


def test_run_works_beside_a_used_torch_and_its_records_make_a_data_frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.ones(1 << 20).sum()
    shapes = [{"batch": 2, "width": 8}]
    options = {"shape": shapes, "fusers": ["eager", "jit"], "threads": 2, "profile": True}
    with ThreadPoolExecutor() as pool:  # where no signal handler can be set
        records = pool.submit(benchcell.run, "mlp", quick=True, out="out", **options).result()
    assert records == benchcell.load(tmp_path / "out")
    frame = pandas.DataFrame(records)
    assert list(frame["status"] == "ok") == [True] * 2
    assert frame["id"][1] == "mlp/batch=2,width=8/jit/threads=2"
    assert frame["speedup"].notna().sum() == 1
    profiles = sorted((tmp_path / "out/profiles").iterdir())
    assert len(profiles) == 2
    assert "aten::addmm" in (profiles[0] / "operators.txt").read_text()
    assert json.loads((profiles[0] / "trace.json").read_text())["traceEvents"]


def test_bad_input_raises_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="'inductor'"):
        benchcell.run("mlp", fusers="inductr")
    with pytest.raises(ValueError, match="nowhere"):
        benchcell.load("nowhere")
    assert list(tmp_path.iterdir()) == []


NOTEBOOK = """
import functools, torch

class Block(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) * SCALE

def net(batch, dtype=None):
    return Block(4, 4), torch.ones(batch, 4)

SCALE = 2
"""


def test_a_factory_from_a_notebook_needs_no_file_and_its_results_show_as_a_table(project):
    cells = {"__name__": "__main__"}
    exec(NOTEBOOK, cells)
    with project.entered():
        options = {"shape": {"batch": 2}, "fusers": ["eager", "jit"]}
        records = benchcell.run(cells["net"], quick=True, **options)
        answers = benchcell.fastest(lambda: cells["net"](3), fusers="eager", budget=0)
    assert [(r.id, r.status) for r in records] == [
        ("net/batch=2/eager", "ok"),
        ("net/batch=2/jit", "ok"),
    ]
    assert (answers[0].benchmark, answers[0].fuser) == ("lambda", "eager")
    for shown in (records, answers):
        assert "eager" in str(shown) and "<table>" in shown._repr_html_()


def test_what_cannot_be_a_factory_is_refused():
    lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be sent to another process"):
        benchcell.run(lambda: lock)
    with pytest.raises(ValueError, match="is a Linear; give a function"):
        benchcell.run(torch.nn.Linear(1, 1))
    with pytest.raises(ValueError, match="its own copy"):
        benchcell.compare(lambda: None, base="HEAD")
