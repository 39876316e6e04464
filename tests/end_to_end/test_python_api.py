"""benchcell.run and benchcell.load, from a process that has used torch."""

import json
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
