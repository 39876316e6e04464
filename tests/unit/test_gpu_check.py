"""The script behind `make gpu-check`, with made-up parts."""

import gpu_check


def check(monkeypatch, has_gpu, parts):
    monkeypatch.setattr("sys.argv", ["gpu_check.py"])
    monkeypatch.setattr(gpu_check, "has_gpu", lambda: has_gpu)
    monkeypatch.setattr(gpu_check, "PARTS", parts)
    return gpu_check.main()


def test_it_cannot_pass_without_a_gpu(monkeypatch):
    assert check(monkeypatch, False, {"tests": lambda: 0}) == gpu_check.NO_GPU


def test_a_part_that_raises_fails_and_the_next_still_runs(monkeypatch):
    ran = []
    parts = {"broken": lambda: 1 / 0, "next": lambda: ran.append("next") or 0}
    assert (check(monkeypatch, True, parts), ran) == (1, ["next"])
