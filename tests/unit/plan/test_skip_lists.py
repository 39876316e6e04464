"""PyTorch's skip lists, in both of their formats."""

import pytest

NEW = """\
batch_size:
  training: {a: 4}
heavy: &HEAVY
  - heavy
nothing: &NOTHING
skip:
  all:
    # Too large,
    # even alone
    - a
    - b
    # - disabled
    - c  # see its own note
    - ~
    - *NOTHING
  device:
    cpu: [on_cpu]
    cuda: []
  test:
    training:
      - *HEAVY
  # Needs several processes
  multiprocess:
    - multi
  control_flow: [flow]
  freezing:
    cpu: [frozen]
"""
OLD = "skip:\n  # Too large\n  - a\ndevice:\n  cpu: [on_cpu]\ntest:\n  train: [heavy]\n"
MANIFEST = """\
skip_lists: list.yaml
fusers: [eager, aoti, {name: f, use: inductor, options: {freezing: true}}]
modes: [eval, train]
benchmarks: {model: mlp, name: "%s"}
"""
EVERY = {(fuser, mode) for fuser in ("eager", "aoti", "f") for mode in ("eval", "train")}


def skips(planner, name, text):
    (planner.folder / "list.yaml").write_text(text)
    members = planner.members(MANIFEST % name)
    return {(m.cell.fuser.name, m.cell.workload.mode): m.skip for m in members if m.skip}


@pytest.mark.parametrize(
    ("text", "name", "where", "reason"),
    [
        (NEW, "a", None, "skip.all: Too large, even alone"),
        (NEW, "hf:b", None, "skip.all: Too large, even alone"),
        (NEW, "c", None, "skip.all: see its own note"),
        (NEW, "on_cpu", None, "skip.device.cpu"),
        (NEW, "heavy", "train", "skip.test.training"),
        (NEW, "multi", None, "skip.multiprocess: Needs several processes"),
        (NEW, "flow", "aoti", "skip.control_flow"),
        (NEW, "frozen", "f", "skip.freezing.cpu"),
        (OLD, "a", None, "skip: Too large"),
        (OLD, "on_cpu", None, "device.cpu"),
        (OLD, "heavy", "train", "test.train"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_list_applies_where_it_should_with_its_key_and_comment(
    planner, text, name, where, reason
):
    found = skips(planner, name, text)
    assert set(found) == {cell for cell in EVERY if where is None or where in cell}
    assert {(s.by, s.reason) for s in found.values()} == {("skip-list", f"list.yaml, {reason}")}


def test_unused_keys_and_a_list_that_matches_nothing_get_notices(planner):
    assert skips(planner, "A", NEW) == {}
    assert planner.notices[0].endswith("not used: batch_size, heavy, nothing")
    assert planner.notices[1] == "list.yaml: this skip list matches no benchmark"
