"""`doctor`, through the real code and the fake runner."""

from benchcell.cli.dispatch import run_command


def test_fusers_are_tried_only_on_the_devices_where_eager_works(scripted, capsys):
    scripted.behaviour = {"eager on cuda": "skipped by the machine", "te on cpu": "fallback"}
    words = ["doctor", "--fusers", "eager,jit,te", "--devices", "cpu,cuda"]
    assert run_command(words, scripted.make_host) == 0
    assert scripted.measured == ["eager on cpu", "eager on cuda", "jit on cpu", "te on cpu"]
    rows = [" ".join(line.split()[:2]) for line in capsys.readouterr().out.splitlines()[:5]]
    assert rows == ["cpu ok", "eager ok", "jit ok", "te fallback", "cuda skipped"]
