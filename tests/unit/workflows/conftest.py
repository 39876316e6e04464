"""The fixture with which these tests run commands on the fake runner."""

import pytest
from scripted_project import ScriptedProject


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    path = tmp_path / "project"
    path.mkdir()
    monkeypatch.chdir(path)
    monkeypatch.setattr("sys.argv", ["__main__.py"])
    return ScriptedProject(path)
