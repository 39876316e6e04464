"""Models that share something with other processes: a source file, a port, or a library's cache."""

import socket

import pytest
from project import codes

EDITS_ITSELF = """
import pathlib, torch

FACTOR = 2

def net():
    builds = pathlib.Path("builds")
    builds.write_text(builds.read_text() + "x" if builds.exists() else "x")
    if builds.read_text() == "xxxx":  # in the second replicate
        source = pathlib.Path(__file__)
        source.write_text(source.read_text().replace("FACTOR = 2\\n", "FACTOR = 3\\n"))
    return (lambda x: x * FACTOR), torch.randn(4)
"""

PROCESS_GROUP = """
import torch, torch.distributed as dist

def net(port):
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=0, world_size=1)
    return torch.nn.Linear(4, 4), torch.randn(2, 4)
"""

DECODES = """
import torch, transformers

def net():
    config = transformers.GPT2Config(n_layer=1, n_embd=16, n_head=2, vocab_size=50)
    model = transformers.GPT2LMHeadModel(config).eval()
    with torch.no_grad():
        cache = model(torch.randint(50, (2, 6)), use_cache=True).past_key_values

    def step(ids, cache):
        assert cache.get_seq_length() == 6, "the context has grown"
        return model(ids, past_key_values=cache, use_cache=True)

    return step, (torch.randint(50, (2, 1)), cache)
"""


def test_a_group_whose_model_is_edited_between_replicates_runs_again(project):
    project.write("edits.py", EDITS_ITSELF)
    manifest = {"fusers": ["eager", "jit"], "budget": 0, "benchmarks": {"model": "edits.py:net"}}
    result = project.run(manifest, quick=False)
    assert [record["status"] for record in result.records] == ["ok", "ok"]
    assert "edits.py changed" in result.stderr


def test_a_process_group_on_a_fixed_port_runs_one_fuser_at_a_time(project):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    project.write("ranks.py", PROCESS_GROUP)
    benchmark = {"model": "ranks.py:net", "shapes": {"port": port}, "fusers": ["eager", "jit"]}
    eager, jit = project.run({"benchmarks": benchmark}).records
    assert (eager["status"], jit["status"], codes(jit)) == ("ok", "ok", {"not-interleaved"})


@pytest.mark.slow
def test_a_hugging_face_cache_holds_still(project):
    project.write("decodes.py", DECODES)
    benchmark = {"model": "decodes.py:net", "fusers": ["eager", "jit", "aot_eager"]}
    for record in project.run({"benchmarks": benchmark}).records:
        assert (record["status"], codes(record)) == ("ok", {"mutates-inputs"}), record["reason"]
