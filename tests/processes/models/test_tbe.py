"""Table-batched embeddings, with real FBGEMM, in real children."""

import importlib.util

import pytest

TABLES = [[1000, 16], [50000, 64]]


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("fbgemm_gpu"), reason="no FBGEMM")
def test_both_kinds_run_from_fbgemms_shapes_file(project):
    project.write("data/tables.json", TABLES)
    shapes = {"tables": "data/tables.json", "weights": "fp32", "output": "fp32"}
    manifest = {"fusers": "eager", "modes": ["eval", "train"], "shapes": shapes}
    manifest["benchmarks"] = [{"model": "tbe:torch"}, {"model": "tbe:fbgemm"}]
    records = project.run(manifest).records
    assert [(r["status"], r["launch"]) for r in records] == [("ok", "fork")] * 4
    moved = [round(record["bytes_per_s"] * record["time_s"]) for record in records]
    assert moved == [2 * 71680, 6 * 71680] * 2
