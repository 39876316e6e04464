"""`doctor`, through the real code and the fake runner."""

from fake_runner import Script

from benchcell.cli.dispatch import run_command
from benchcell_child.contract.messages import DeviceReport, Finished


def test_fusers_are_tried_only_on_the_devices_where_eager_works(scripted, capsys):
    scripted.behaviour = {"eager on cuda": "skipped by the machine", "te on cpu": "fallback"}
    words = ["doctor", "--fusers", "eager,jit,te", "--devices", "cpu,cuda"]
    assert run_command(words, scripted.make_host) == 0
    assert scripted.measured == ["eager on cpu", "eager on cuda", "jit on cpu", "te on cpu"]
    rows = [" ".join(line.split()[:2]) for line in capsys.readouterr().out.splitlines()[:5]]
    assert rows == ["cpu ok", "eager ok", "jit ok", "te fallback", "cuda skipped"]


def test_it_names_the_gpus_driver_and_what_disturbs_the_gpu(scripted, capsys):
    device = DeviceReport(driver="580.1", processes=5, throttled_by=("its temperature",))
    scripted.behaviour = {"eager on cuda": Script(report=Finished(device=device))}
    assert (
        run_command(["doctor", "--fusers", "eager", "--devices", "cuda"], scripted.make_host) == 0
    )
    text = " ".join(capsys.readouterr().out.split())
    assert "driver 580.1" in text
    assert "- cuda: the GPU lowered its clock because of its temperature" in text
    assert "- cuda: another process was using the same GPU" in text
