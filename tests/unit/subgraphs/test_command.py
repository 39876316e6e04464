"""`narrow` on the fake runner: stages, fixed costs, remedies, limits and resuming."""

import json
from pathlib import Path

import pytest
from fake_runner import FakeHost, Script

from benchcell_child.contract import subgraphs
from benchcell_child.contract.subgraphs import Change, Operation

OPERATIONS = tuple(
    Operation(f"aten.op{i}.default", "", (f"t{i - 1}",), (f"t{i}",), 1, f"m.py:{i}", f"m.py:{i}")
    for i in range(40)
)
CHANGES = (Change("helps", "good"), Change("does not", "idle"), Change("excludes", "out", True))


@pytest.fixture
def narrow(scripted, monkeypatch):
    """Runs the command. `lost_s` gives each backend's loss, and operator 27 has inductor's."""
    run_job, written = FakeHost.run_job, []

    def answer(host, member, log, job, reply):
        if isinstance(job, subgraphs.RecordGraphs):
            return reply(OPERATIONS)
        if isinstance(job, subgraphs.WriteScript):
            written.append(job.positions)
            for name in (subgraphs.SCRIPT, subgraphs.TENSORS):
                Path(job.folder, name).write_text(str(job.positions))
            return reply("def subgraph(): ...", False, CHANGES)
        if isinstance(job, subgraphs.CheckScript):
            return reply("slower", "twice as long")
        return run_job(host, member, log, job, reply)

    def run(lost_s, *words, eager_s=0.001, gain=None, is_scattered=False):
        def script(member):
            cell = member.cell
            size = cell.workload.enlarged * cell.workload.shape.get("batch", 1)
            lost = lost_s.get(cell.fuser.use.removeprefix("dynamo:"), 0)
            if subgraphs.SCRIPT in cell.workload.model and 27 not in written[-1]:
                lost = 0
            lost *= {"good": -0.1, "out": 0.5}.get(cell.fuser.prelude, 1)
            lost = lost * size if gain is None else lost - gain * eager_s * (size - 1)
            if is_scattered and cell.id.endswith("(eager)") and member.side.allocator != "steady":
                return Script(lambda child, _: eager_s * (1, 9)[child % 2])
            return Script(eager_s * size + (0 if cell.fuser.use == "eager" else lost), prepare_s=1)

        scripted._script = script
        result = scripted.call("narrow", "mlp", *words)
        return result, json.loads(Path("../out/narrow.json").read_text())

    monkeypatch.setattr(FakeHost, "run_job", answer)
    run.written = written
    return run


def test_a_loss_is_narrowed_and_only_the_changes_that_help_are_offered(narrow):
    result, (found,) = narrow({"eager": 1e-5, "aot_eager": 3e-5, "inductor": 0.002})
    assert (result.code, found["finding"], found["stage"]) == (0, "slower", "inductor")
    assert (found["operators"], found["locations"]) == (["aten.op27"], ["m.py:27"])
    assert [(x["change"], round(x["speedup"], 2)) for x in found["remedies"]] == [
        ("helps", 1.25),
        ("excludes", 0.5),
    ]
    assert Path("../out", found["reproducer"]).read_text() == "(27,)"
    assert "real weights, inputs" in Path("../out", found["report"]).read_text()
    assert "1 operator remains" in result.stderr and "beats eager" not in result.stdout


def test_the_stage_is_the_one_that_adds_most_of_the_time_that_stays_lost(narrow):
    _, (found,) = narrow({"eager": 0.0003, "aot_eager": 0.005, "inductor": 0.002})
    assert found["stage"] == "aot_autograd"


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        (0.2, "Compiling pays from batch=32"),
        (0, "still does not pay at batch="),
        (-0.3, "narrow batch=64"),
    ],
)
def test_a_fixed_cost_is_named_with_the_size_from_which_compiling_pays(narrow, gain, words):
    losses = {"eager": 3e-5, "aot_eager": 4e-5, "inductor": 4e-5}
    result, (found,) = narrow(losses, "--shape=batch=1", eager_s=1e-5, gain=gain)
    assert (result.code, found["stage"], found["operators"]) == (0, "dynamo", [])
    assert found["fixed_cost_s"] == pytest.approx(4e-5) and words in " ".join(result.stdout.split())


def test_a_loss_is_narrowed_though_later_processes_scatter(narrow):
    _, (found,) = narrow({"inductor": 0.002}, is_scattered=True)
    assert (found["stage"], found["operators"]) == ("inductor", ["aten.op27"])


def test_a_model_that_is_not_slower_gets_no_finding(narrow):
    result, found = narrow({"inductor": 1e-6})
    assert (result.code, found, narrow.written) == (3, [], [])


def test_a_time_limit_keeps_what_is_known_and_resuming_repeats_no_step(narrow):
    losses = {"inductor": 0.002}
    result, (found,) = narrow(losses, "--time-limit", "25s")
    assert not found["finished"] and 1 < len(found["operators"]) < 40
    assert "--resume" in result.stderr and Path("../out", found["reproducer"]).exists()
    first = set(narrow.written[:-1])
    narrow.written.clear()
    _, (found,) = narrow(losses, "--resume")
    assert found["finished"] and found["operators"] == ["aten.op27"]
    assert not first & set(narrow.written)
    narrow.written.clear()
    assert narrow(losses, "--resume")[1] == [found] and not narrow.written


def test_a_selection_without_torch_compile_is_refused(scripted):
    result = scripted.call("narrow", "mlp", "--fusers", "eager,jit")
    assert result.code == 2 and "--fusers eager,inductor" in result.stderr


def test_run_suggests_it_only_for_a_fault_of_torch_compiles(scripted):
    scripted.behaviour = {"mlp/-/eager": 1, "mlp/-/jit": 3, "mlp/-/inductor": 0.5}
    words = ("run", "mlp", "--fusers", "eager,jit,inductor")
    assert " narrow " not in scripted.call(*words).stderr
    scripted.behaviour["mlp/-/inductor"] = 2
    assert "narrow mlp --cell mlp/-/inductor " in scripted.call(*words, out="again").stderr
