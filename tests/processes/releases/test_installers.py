"""Real pip and real uv, against a local index. The interpreter has a stand-in for torch."""

import os
import socket
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
import uv
from fake_runner import FakeHost
from packaging.version import Version
from wheels import Wheels

from benchcell.cells import Lock
from benchcell.errors import InputError
from benchcell.sides.releases.commands import IndexUnreachable, NotInstallable
from benchcell.sides.releases.installer import releases_between
from benchcell.sides.releases.overlays import Overlays


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    index = Wheels(tmp_path_factory.mktemp("index"))
    index.installed = [index.add(*release) for release in [("torch", "2.5"), ("helper", "2.0")]]
    index.add("torch", "2.6")
    index.add("helper", "1.0")
    index.add("lib", "1.0", requires=["torch>=2", "helper<2"])
    index.add("lib", "1.1", yanked=True)
    index.add("lib", "1.2rc1")
    index.add("lib", "1.2", requires=["torch>=2.6"])
    index.add_source("lib", "1.3")
    index.add_source("lib", "1.4", build_requires=["torch"])
    index.newest = index.add("lib", "1.10")
    return index


class Site:
    """An interpreter, and the overlays over it."""

    def __init__(self, path, wheels):
        venv.create(path / "venv", symlinks=True)
        self.python = str(path / "venv/bin/python")
        self.packages = Path(sysconfig.get_path("purelib", vars={"base": path / "venv"}))
        for wheel in wheels.installed:
            zipfile.ZipFile(wheel).extractall(self.packages)
        for info in self.packages.glob("*.dist-info"):
            (info / "INSTALLER").write_text("pip\n")
        self._host = FakeHost(path / "temp", None)
        self.start_command()

    def start_command(self, work_dir=None):
        """The installers' settings are read once for each command."""
        self.overlays = Overlays(self._host, lambda *_: None, work_dir)

    def install(self, *requirements):
        folder = Path(self.overlays.install(self.python, requirements).folder)
        return sorted(info.stem for info in folder.glob("*.dist-info"))

    def releases(self, name, good, bad):
        installer = self.overlays.installer(self.python)
        return releases_between(installer, name, Version(good), Version(bad))


@pytest.fixture(params=["uv", pytest.param("pip", marks=pytest.mark.slow)])
def site(request, wheels, tmp_path, monkeypatch):
    wheels.use(monkeypatch)
    (tmp_path / "bin").mkdir()
    if request.param == "uv":
        (tmp_path / "bin/uv").symlink_to(uv.find_uv_bin())
    monkeypatch.setenv("PATH", str(tmp_path / "bin") + os.pathsep + os.defpath)
    monkeypatch.chdir(tmp_path)
    return Site(tmp_path, wheels)


def test_an_overlay_gets_only_what_the_interpreter_lacks_and_leaves_it_unchanged(site):
    before = sorted(site.packages.rglob("*"))
    assert site.install("lib==1.0") == ["helper-1.0", "lib-1.0"]
    assert sorted(site.packages.rglob("*")) == before


def test_torch_is_fetched_only_when_it_is_asked_for(site):
    with pytest.raises(NotInstallable, match=r"needs to fetch torch.=2.6 .*interpreter has 2.5"):
        site.install("lib==1.2")
    with pytest.raises(NotInstallable, match="needs to fetch torch"):
        site.install("lib==1.4")  # its build does
    assert site.install("lib==1.2", "torch==2.6") == ["lib-1.2", "torch-2.6"]


def test_a_failed_build_gives_its_own_error_in_one_line(site):
    with pytest.raises(NotInstallable, match=r"^cannot install lib==1.3: .*Error: no compiler$"):
        site.install("lib==1.3")


def test_a_wheel_can_be_named_by_its_url(site, wheels):
    assert site.install(f"lib @ {wheels.newest.as_uri()}") == ["lib-1.10"]


def test_releases_are_in_order_without_yanked_ones_and_pre_releases(site):
    assert site.releases("lib", "1", "1.10.0") == ["1.0", "1.2", "1.3", "1.4", "1.10"]


def test_an_unknown_package_is_told_apart_from_an_index_that_does_not_answer(
    site, wheels, monkeypatch
):
    with pytest.raises(InputError, match="the index has no nothing 1"):
        site.releases("nothing", "1", "2")
    with socket.socket() as closed:  # ours, and not listening
        closed.bind(("127.0.0.1", 0))
        wheels.use(monkeypatch, f"http://127.0.0.1:{closed.getsockname()[1]}/simple")
        site.start_command()
        for attempt in (lambda: site.releases("lib", "1", "2"), lambda: site.install("lib==1.0")):
            with pytest.raises(IndexUnreachable, match=r"^[^\n]*127.0.0.1.*refused[^\n]*$"):
                attempt()


@pytest.mark.slow
@pytest.mark.parametrize("site", ["pip"], indirect=True)
def test_an_unknown_version_is_told_apart_from_an_unknown_package(site):
    with pytest.raises(NotInstallable, match=r"matches lib==9; its newest are 1.3, 1.4, 1.10$"):
        site.install("lib==9")
    with pytest.raises(NotInstallable, match="it has none of that name"):
        site.install("nothing==1")


UV_SETTINGS = """
override-dependencies = ["lib==1.10"]
constraint-dependencies = ["helper>=2"]
[{table}pip]
output-file = "requirements.txt"
prefix = "elsewhere"
no-deps = true
no-emit-package = ["lib"]
"""


@pytest.mark.parametrize("site", ["uv"], indirect=True)
@pytest.mark.parametrize(
    "file", ["pyproject.toml", "member/uv.toml", "config/uv/uv.toml", "named.toml"]
)
def test_uv_takes_only_the_index_from_the_users_settings(site, wheels, tmp_path, monkeypatch, file):
    member, path = tmp_path / "member", tmp_path / file
    path.parent.mkdir(parents=True, exist_ok=True)
    member.mkdir(exist_ok=True)
    (member / "pyproject.toml").write_text('[project]\nname = "member"\nversion = "1"\n')
    (member / "requirements.txt").write_text("lib==1.10\n")
    index = os.path.relpath(wheels.index, path.parent)
    settings = f'index = [{{url = "{index}", default = true}}]\n{UV_SETTINGS}'
    if file == "pyproject.toml":
        workspace = '[tool.uv]\nworkspace = {members = ["mem*"]}\n'
        workspace += 'build-backend = {module-name = "root"}\n'  # which a uv.toml may not have
        path.write_text(workspace + settings.replace("{table}", "tool.uv."))
    else:
        path.write_text(settings.replace("{table}", ""))
    monkeypatch.chdir(member)
    monkeypatch.setenv("UV_CONFIG_FILE", str(path))
    if file != "named.toml":
        monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "system"))
    (tmp_path / "system/uv").mkdir(parents=True)
    (tmp_path / "system/uv/uv.toml").write_text("offline = true\n")  # hides the machine's file
    monkeypatch.setenv("UV_OVERRIDE", "requirements.txt")
    site.start_command()
    before = sorted(member.rglob("*"))
    assert site.releases("lib", "1.0", "1.10") == ["1.0", "1.2", "1.3", "1.4", "1.10"]
    assert site.install("lib==1.0") == ["helper-1.0", "lib-1.0"]
    assert (member / "requirements.txt").read_text() == "lib==1.10\n"
    assert sorted(member.rglob("*")) == before


@pytest.mark.parametrize("site", ["pip"], indirect=True)
def test_pip_takes_only_the_index_from_the_users_settings(site, wheels, tmp_path, monkeypatch):
    (tmp_path / "pins.txt").write_text("lib==1.10\n")
    (tmp_path / "pip.conf").write_text(
        f"[global]\nindex-url = {wheels.index.as_uri()}\nquiet = 2\n"
        "[install]\nreport = pins.txt\nroot = elsewhere\nno-deps = true\n"
    )
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    monkeypatch.setenv("PIP_CONSTRAINT", "pins.txt")
    assert site.install("lib==1.0") == ["helper-1.0", "lib-1.0"]
    assert (tmp_path / "pins.txt").read_text() == "lib==1.10\n"
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize("site", ["uv"], indirect=True)
def test_a_kept_overlay_with_another_release_is_installed_again(site, tmp_path):
    site.start_command(tmp_path / "work")
    site.install("lib==1.0")
    (metadata,) = tmp_path.glob("work/packages/*/site-packages/lib-*/METADATA")
    metadata.unlink()  # it is linked to the cache
    metadata.write_text("Name: lib\nVersion: 1.10\n")
    site.start_command(tmp_path / "work")
    site.install("lib==1.0")
    assert "Version: 1.0\n" in metadata.read_text()


def test_mixes_of_pins_install_each_release_once_and_follow_the_lock(site, wheels):
    def mix(*requirements):
        overlay = site.overlays.install(site.python, requirements, Lock(others=("Helper==1",)))
        return sorted(info.stem for info in Path(overlay.folder).glob("*.dist-info"))

    assert mix("LIB==1.0") == ["helper-1.0", "lib-1.0"]
    assert mix("lib==1.0", "torch==2.6") == ["helper-1.0", "lib-1.0", "torch-2.6"]
    assert mix("lib==1.2", "torch==2.6") == ["lib-1.2", "torch-2.6"]
    with pytest.raises(NotInstallable):
        mix("lib==1.0", "helper==2.0")
    installed = " ".join(site._host.notices).lower()
    assert [installed.count(x) for x in ("lib==1.0", "helper==1", "torch==2.6")] == [1, 1, 1]
