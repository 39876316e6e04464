"""Children leave nothing in /dev/shm, and are not blamed for what the machine lacks."""

import os
import resource
from pathlib import Path
from types import SimpleNamespace

import pytest

SHARING = """
import multiprocessing, os
from multiprocessing import shared_memory
import torch

kept = []

def note(*names):
    with open("made.txt", "a") as file:
        print(*(name.lstrip("/") for name in names), file=file)

def semaphores(crash=False):
    lock = multiprocessing.get_context("spawn").Lock()
    block = shared_memory.SharedMemory(create=True, size=64)
    kept.extend([lock, block])
    note("sem." + lock._semlock.name.lstrip("/"), block.name)
    if crash:
        os._exit(1)
    return torch.sin, torch.ones(4)

def loader():
    torch.multiprocessing.set_sharing_strategy("file_system")
    kept.append(iter(torch.utils.data.DataLoader(torch.ones(64, 4), num_workers=1)))
    batch = next(kept[-1])
    kept.append(batch)
    note(batch.untyped_storage()._share_filename_cpu_()[1].decode())
    return torch.sin, batch.clone()

def fills_the_disk():
    raise OSError(28, os.strerror(28))
"""


@pytest.mark.parametrize(
    ("model", "shapes", "statuses"),
    [
        ("semaphores", {"crash": [False, True]}, ["ok", "crashed"]),
        pytest.param("loader", {}, ["ok"], marks=pytest.mark.slow),
    ],
)
def test_shared_memory_and_semaphores_are_gone_after_a_run(project, model, shapes, statuses):
    project.write("sharing.py", SHARING)
    benchmark = {"model": f"sharing.py:{model}", "shapes": shapes}
    result = project.run({"fusers": "eager", "check": False, "benchmarks": benchmark})
    assert [record["status"] for record in result.records] == statuses
    made = (project.path / "made.txt").read_text().split()
    assert made and [name for name in made if Path("/dev/shm", name).exists()] == []


def test_a_child_that_finds_the_temp_folder_full_ends_the_run_with_exit_4(project, monkeypatch):
    project.write("sharing.py", SHARING)
    full = SimpleNamespace(f_blocks=1, f_frsize=4096, f_bfree=0, f_bavail=0)
    monkeypatch.setattr(os, "statvfs", lambda path: full)
    result = project.run({"fusers": "eager", "benchmarks": {"model": "sharing.py:fills_the_disk"}})
    assert (result.code, result.records) == (4, [])
    assert "no space is left in the temp folder" in result.stderr


def test_too_few_open_files_is_exit_4_and_one_line(project):
    def lower_the_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    result = project.standalone.call("run", "mlp", preexec_fn=lower_the_limit)
    (line,) = result.stderr.splitlines()
    assert result.code == 4 and "ulimit -n" in line
