"""A variant with its own variables or interpreter must give the baseline's answers."""

MODEL = """
import os, torch

def net():
    scale = float(os.environ.get("SCALE", "1"))
    return (lambda x: x.sin() * scale), torch.randn(64)
"""


def test_other_answers_are_wrong_unless_the_variant_allows_them(project):
    project.write("net.py", MODEL)
    python = str(project.write_interpreter("other", SCALE="1.01"))
    variants = {
        "same": {"env": {"IDLE": "1"}},
        "changed": {"env": {"SCALE": "1.01"}},
        "by_snr": {"env": {"SCALE": "1.01"}, "min_snr_db": 30},
        "elsewhere": {"python": python},
        "allowed": {"python": python, "tolerance": 0.05},
    }
    fusers = ["eager", *({"name": name, "use": "eager", **own} for name, own in variants.items())]
    records = project.run({"fusers": fusers, "benchmarks": {"model": "net.py:net"}}).records
    assert [r["fuser"] for r in records if r["status"] == "wrong"] == ["changed", "elsewhere"]
    assert [r["fuser"] for r in records if r["speedup"]] == ["same", "by_snr", "allowed"]
    assert 39 < records[3]["accuracy"]["snr_db"] < 41
