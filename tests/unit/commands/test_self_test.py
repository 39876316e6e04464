"""`doctor --self-test` judges scripted answers, so that each check is seen to be able to fail."""

import pytest
from fake_runner import Script

from benchcell.cli.dispatch import run_command
from benchcell_child.contract.checks import CheckResult
from benchcell_child.contract.messages import Finished, ModelFacts, Quantity

KNOWN = Script(call_s=0.002, report=Finished({Quantity.DEVICE_TIME: 0.002}))
RIGHT_ANSWERS = {
    "known_length/eager": KNOWN,
    "known_length/on_a_side_thread": Script(facts=ModelFacts(work_after_call=0.5)),
    "on_a_side_stream/eager": KNOWN,
    "products/planted": 1.05,
    "products/two_percent_off": Script(check=CheckResult(problem="it differs")),
    "allocates/eager": Script(memory_bytes=128 << 20),
    "listens/eager": 2,
    "listens/keeps_writing": 22,
}


@pytest.fixture
def self_test(scripted, capsys):
    """Gives a function that returns the exit code, and the checks that failed."""

    def run(devices, **changes):
        scripted.behaviour = RIGHT_ANSWERS | changes
        code = run_command(["doctor", "--self-test", "--devices", devices], scripted.make_host)
        lines = capsys.readouterr().out.splitlines()
        return code, [line.partition("FAILED")[0].strip() for line in lines if "FAILED" in line]

    return run


def test_right_answers_exit_0(self_test):
    assert self_test("cpu,cuda") == (0, [])


@pytest.mark.parametrize(
    ("device", "cell", "answer", "check"),
    [
        ("cpu", "known_length/eager", 2.2, "a call of known length"),
        ("cuda", "known_length/eager", 2, "its device time"),
        ("cpu", "products/twin", 1.03, "twins"),
        ("cuda", "products/twin", 1.015, "twins"),
        ("cpu", "products/planted", 1, "a planted 5%"),
        ("cpu", "allocates/eager", Script(memory_bytes=64 << 20), "a known allocation"),
        ("cpu", "allocates/eager", "crash", "a known allocation"),
        ("cuda", "on_a_side_stream/eager", 0.01, "work on a side stream"),
        ("cpu", "known_length/on_a_side_thread", 0.01, "work on a side thread"),
        ("cpu", "products/two_percent_off", 1, "a wrong fuser"),
        ("cpu", "listens/eager", 22, "a frozen sibling"),
        ("cpu", "listens/keeps_writing", 2, "a frozen sibling"),
    ],
)
def test_a_wrong_answer_fails_its_own_check_and_exits_1(self_test, device, cell, answer, check):
    assert self_test(device, **{cell: answer}) == (1, [check])


def test_an_absent_device_exits_3_unless_a_check_fails(self_test):
    absent = {"eager on cuda": "skipped by the machine"}
    assert self_test("cuda", **absent) == (3, [])
    assert self_test("cpu,cuda", **absent, **{"products/twin": 2}) == (1, ["twins"])
    assert self_test("cuda", **{"eager on cuda": "crash"}) == (1, [])
