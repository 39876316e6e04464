"""The warnings of a cell on an accelerator, from scripted reports."""

import pytest
from fake_runner import Script

from benchcell_child.contract.messages import DeviceReport, Finished, Quantity


def warnings_of(record):
    return {warning.code: warning.message for warning in record.warnings}


@pytest.mark.parametrize(
    ("busy_s", "codes"), [(0.0002, {"launch-bound"}), (0.0009, set()), (None, set())]
)
def test_a_device_that_is_idle_for_much_of_a_call_is_launch_bound(measure, busy_s, codes):
    report = Finished({Quantity.DEVICE_TIME: busy_s} if busy_s else {})
    record = measure({"eager": Script(call_s=0.001, report=report)})["eager"]
    assert (record.device_time_s, warnings_of(record).keys()) == (busy_s, codes)


def test_launch_bound_says_when_each_call_was_timed_by_itself(measure):
    report = Finished({Quantity.DEVICE_TIME: 0.0002}, mutated_inputs=("input 0",))
    record = measure({"eager": Script(call_s=0.001, report=report)})["eager"]
    assert "because its inputs are restored" in warnings_of(record)["launch-bound"]


@pytest.mark.parametrize(
    ("device", "codes"),
    [
        (DeviceReport(processes=2), set()),  # the group's own two children
        (DeviceReport(processes=3), {"device-shared"}),
        (DeviceReport(allocation_retries=1), {"device-full"}),
        (DeviceReport(throttled_by=("its temperature",)), {"throttled"}),
    ],
)
def test_a_later_childs_report_warns_only_for_its_own_cell(measure, device, codes):
    script = Script(report=lambda child: Finished(device=device if child == 1 else DeviceReport()))
    records = measure({"eager": Script(), "jit": script})
    assert (warnings_of(records["eager"]), warnings_of(records["jit"]).keys()) == ({}, codes)


def test_the_warning_of_throttling_gives_the_clocks(measure):
    clocks = {"sm": 1900, "sm_under_load": 1400, "sm_limit": 1980}
    device = DeviceReport(clocks_mhz=clocks, throttled_by=("its power limit",))
    record = measure({"eager": Script(report=Finished(device=device))})["eager"]
    message = warnings_of(record)["throttled"]
    assert all(text in message for text in ("its power limit", "1900", "1400", "1980"))
    assert record.evidence["clocks_mhz"] == clocks


def test_the_device_is_held_from_before_the_first_child_until_after_the_last(measure, host):
    class Reservation:
        def __enter__(self):
            children.append(host.children_of.total())

        def __exit__(self, *error):
            children.append(host.children_of.total())

    children = []
    host.reserve_devices = lambda members: Reservation()
    measure({"eager": Script(), "jit": Script()})
    assert children == [0, host.children_of.total()]
