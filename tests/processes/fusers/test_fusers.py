"""The named fuser ran, or the record says that it did not."""

import pytest
import torch
from project import codes, variant


@pytest.fixture(scope="module")
def run(shared_project):
    scripted = variant("scripted", "jit", capture="script", freeze=True)
    aot = ["eager", "aot_eager"]
    benchmarks = [
        {"model": "pointwise", "fusers": ["eager", "jit", "te", "old", "nvf", scripted]},
        {"model": "pointwise", "name": "back", "fusers": ["old", "onednn"], "modes": "backward"},
        {
            "model": "mlp",
            "fusers": ["eager", "onednn", "dynamo:eager", "dynamo:egaer", "cudagraphs"],
        },
        {"model": "zoo.py:nothing_to_fuse", "fusers": ["eager", "jit", "old"]},
        {"model": "zoo.py:resets_flags", "fusers": "old"},
        {"model": "zoo.py:changing_string", "fusers": aot},
        {"model": "zoo.py:graph_break", "fusers": aot},
        {
            "model": "zoo.py:compiles_in_a_turn",
            "fusers": ["eager", "dynamo:eager"],
            "shapes": {"every": [True, False]},
        },
        {"model": "zoo.py:compiles_itself", "fusers": "eager"},
        {
            "model": "zoo.py:small",
            "fusers": ["own_fusers.py:faithful", "own_fusers.py:not_callable"],
        },
    ]
    return shared_project.run({"benchmarks": benchmarks})


def assert_no_speedup(record, status, cause):
    assert (record["status"], record["speedup"]) == (status, None)
    assert cause in record["reason"]
    assert (record["time_s"] is not None) == (status == "fallback")


@pytest.mark.skipif(torch._C._llvm_enabled(), reason="this torch has LLVM")
def test_te_without_llvm_is_skipped(run):
    assert_no_speedup(run["pointwise/-/te"], "skipped", "LLVM")


@pytest.mark.parametrize(
    ("cell", "status", "cause"),
    [
        ("pointwise/-/nvf", "skipped", "nvFuser"),
        ("mlp/-/cudagraphs", "skipped", "only on the device cuda"),
        ("mlp/-/dynamo:egaer", "skipped", "did you mean dynamo:eager"),
        ("back/-/onednn/mode=backward", "skipped", "only in mode eval"),
        ("nothing_to_fuse/-/old", "fallback", "nothing to fuse"),
        ("resets_flags/-/old", "fallback", "profiling_executor"),
        ("changing_string/-/aot_eager", "fallback", "recompile limit"),
        ("compiles_in_a_turn/every=true/dynamo:eager", "fallback", "during timed turns"),
        ("small/-/own_fusers.py:not_callable", "error", "must return the callable"),
    ],
)
def test_a_fuser_that_did_not_do_the_work_gets_no_speedup(run, cell, status, cause):
    assert_no_speedup(run[cell], status, cause)


@pytest.mark.parametrize(
    ("cell", "executor", "on", "fuses"),
    [
        ("pointwise/-/jit", "profiling", {"texpr"}, False),
        ("pointwise/-/scripted", "profiling", {"texpr"}, False),
        ("nothing_to_fuse/-/jit", "profiling", {"texpr"}, False),
        ("pointwise/-/old", "legacy", {"fuse_on_cpu_legacy"}, True),
        ("back/-/old/mode=backward", "legacy", {"fuse_on_cpu_legacy"}, True),
        ("mlp/-/onednn", "profiling", {"onednn"}, True),
    ],
)
def test_a_torchscript_fuser_sets_its_executor_and_no_other_fuser(run, cell, executor, on, fuses):
    evidence = run[cell]["evidence"]
    assert (run[cell]["status"], evidence["executor"]) == ("ok", executor)
    assert {f for f in ("texpr", "fuse_on_cpu_legacy", "onednn") if evidence["flags"][f]} == on
    assert (evidence["fusion_groups"] > 0) == fuses
    assert fuses or not (evidence["flags"]["fuse_on_cpu"] or evidence["flags"]["fuse_on_gpu"])


def test_a_graph_break_is_counted_with_its_cause(run):
    record = run["graph_break/-/aot_eager"]
    assert (record["status"], record["evidence"]["graph_breaks"]) == ("ok", 1)
    assert "print" in record["evidence"]["graph_break_reasons"][0]


def test_a_turn_that_compiled_is_taken_again(run):
    record = run["compiles_in_a_turn/every=false/dynamo:eager"]
    assert (record["status"], record["evidence"]["recompiles"]) == ("ok", 1)


def test_an_eager_cell_that_compiles_says_so(run):
    assert codes(run["compiles_itself/-/eager"]) == {"not-eager"}


def test_any_backend_and_the_users_function_run(run):
    assert run["mlp/-/dynamo:eager"]["evidence"]["graphs"] == 1
    assert run["small/-/own_fusers.py:faithful"]["status"] == "ok"


def test_a_variable_that_turns_a_fuser_off_is_named(project):
    manifest = {"fusers": ["eager", "aot_eager", "jit"], "benchmarks": {"model": "mlp"}}
    result = project.standalone.run(manifest, env={"TORCHDYNAMO_DISABLE": "1", "PYTORCH_JIT": "0"})
    assert_no_speedup(result["mlp/-/aot_eager"], "fallback", "TORCHDYNAMO_DISABLE")
    assert_no_speedup(result["mlp/-/jit"], "fallback", "PYTORCH_JIT")
    assert result.code == 0


def test_doctor_gives_the_answers_that_a_run_gives(project, run):
    result = project.call("doctor", "--fusers", "jit,te,old,nvf")
    lines = {line.split()[0]: line for line in result.stdout.splitlines() if line}
    for fuser in ("jit", "te", "old", "nvf"):
        record = run[f"pointwise/-/{fuser}"]
        assert lines[fuser].split()[1] == record["status"]
        assert (record["reason"] or "")[:60] in lines[fuser]
    assert ("ok" in lines["cuda"].split()) == torch.cuda.is_available()
    assert result.code == 0
