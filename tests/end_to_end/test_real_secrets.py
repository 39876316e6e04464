"""Secrets that real models, installers and git handle reach no file and no output."""

import base64
import functools
import http.server
import threading

import pytest
from leaks import leaks
from repository import Repository
from wheels import Wheels

from benchcell.masking import MASK
from benchcell.sides.revisions import git

TOKEN, OWN_KEY, PASSWORD = "Qx7Lm2Vb9Zr4Tk8Wn3Yc", "Ue3Io8Pa2Sd7", "Hj5Gd1Fs6Ap0"
MODEL = """
import os, torch

def net(n=1):
    token = os.environ["HF_TOKEN"]
    os.write(1, token[:9].encode())
    os.write(1, f"{token[9:]} {os.environ.get('OWN_KEY')}\\n".encode())
    if n == 2:
        raise ValueError("." * 385 + token)  # the reason is cut in the middle of it
    if n == 3:
        os._exit(3)

    def call(x):
        with torch.profiler.record_function(token):
            return x + 1

    return call, torch.ones(4)
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `tmp_path` to those who know the password. Gives its URL, with the login."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
            if self.headers["Authorization"] == f"Basic {login}":
                return super().send_head()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="test"')
            self.send_header("Content-Length", "0")
            self.end_headers()
            return None

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as serving:
        threading.Thread(target=serving.serve_forever, daemon=True).start()
        yield f"http://me:{PASSWORD}@127.0.0.1:{serving.server_port}"
        serving.shutdown()


@pytest.mark.parametrize("jobs", ["1", pytest.param("2", marks=pytest.mark.slow)])
def test_what_a_model_prints_raises_or_profiles_is_masked(project, jobs):
    project.write("leaky.py", MODEL)
    benchmark = {"model": "leaky.py:net", "shapes": {"n": [1, 2, 3]}}
    manifest = {"fusers": "eager", "env": {"OWN_KEY": OWN_KEY}, "benchmarks": benchmark}
    options = ["--profile", "--dump-code", "--jobs", jobs]
    result = project.standalone.run(manifest, *options, env={"HF_TOKEN": TOKEN})
    assert [record["status"] for record in result.records] == ["ok", "error", "crashed"]
    assert f"{MASK} {MASK}" in result.log("net/n=1/eager")
    assert MASK in next(result.out.glob("profiles/*/trace.json")).read_text()
    page = project.standalone.call("report", result.out, "--output", result.out / "page.html")
    assert page.code == 0
    assert not leaks([TOKEN[:8], TOKEN[-8:], OWN_KEY], [result.out], result, page)


def test_a_requirement_is_installed_with_its_password_which_is_not_kept(
    scripted, server, tmp_path, monkeypatch
):
    wheels, work = Wheels(tmp_path / "wheels"), tmp_path / "work"
    wheels.use(monkeypatch)
    requirement = f"tinylib @ {server}/{wheels.add('tinylib', '1.0').relative_to(tmp_path)}"
    scripted.write_manifest("a")
    scripted.commit()
    result = scripted.call("compare", "bench.json", "--base-with", requirement, "--work-dir", work)
    assert result.code == 0, result.stderr
    assert "masked" in (result.out / "summary.md").read_text()
    assert not leaks([PASSWORD], [result.out, work], result)


def test_a_submodule_is_cloned_with_the_password_of_origin_which_is_not_kept(
    repo, server, tmp_path
):
    (tmp_path / "library").mkdir()
    library = Repository(tmp_path / "library")
    pinned = library.commit(**{"file.txt": "text"})
    library.git("update-server-info")
    repo.write(".gitmodules", '[submodule "lib"]\npath = lib\nurl = ../library/.git\n')
    repo.git("add", ".gitmodules")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{pinned},lib")
    repo.git("commit", "-q", "-m", "Add a submodule")
    repo.git("remote", "add", "origin", f"{server}/project")
    git.Repository(repo.path).check_out(repo.git("rev-parse", "HEAD"), tmp_path / "tree")
    assert (tmp_path / "tree/lib/file.txt").exists()
    assert not leaks([PASSWORD], [tmp_path / "tree"])


DOTENV = """
import os, pathlib

def net(crashes):
    token = pathlib.Path(f"{crashes}.env").read_text()
    os.environ["SERVICE_TOKEN"] = token
    print(token, flush=True)
    if crashes:
        os._exit(3)
    raise ValueError(token)
"""


def test_a_secret_that_the_model_puts_in_its_own_environment_is_masked(project):
    tokens = {False: "Bn4Xc7Vz1Lk9Jh2Gf5Ds", True: "Po8Iu3Yt6Re0Wq4As7Zx"}
    project.write("loads.py", DOTENV)
    for crashes, token in tokens.items():
        project.write(f"{crashes}.env", token)
    benchmark = {"model": "loads.py:net", "shapes": {"crashes": [False, True]}}
    run = project.run({"fusers": "eager", "benchmarks": benchmark})
    assert all(MASK in record["reason"] for record in run.records)
    saved = "".join(file.read_text() for file in run.out.rglob("*") if file.is_file())
    assert not [token for token in tokens.values() if token in saved + run.stdout + run.stderr]
