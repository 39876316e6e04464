"""A package index in a local folder, filled with wheels that the tests build."""

import io
import os
import tarfile
import textwrap
import zipfile


class Wheels:
    """`variables` point pip and uv at this index, and at no other."""

    def __init__(self, path):
        self.path = path
        self.index = path / "simple"
        self.index.mkdir(parents=True)

    def variables(self, url=None):
        url = url or self.index.as_uri()
        (self.path / "uv.toml").write_text(f'index-url = "{url}"\n')
        return {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": url,
            "PIP_NO_CACHE_DIR": "1",
            "PIP_RETRIES": "0",
            "UV_CONFIG_FILE": str(self.path / "uv.toml"),
            "UV_CACHE_DIR": str(self.path / "uv-cache"),
            "UV_HTTP_RETRIES": "0",
        }

    def use(self, monkeypatch, url=None):
        """Replaces the installers' settings in this process, for one test."""
        for name in list(os.environ):
            if name.startswith(("PIP_", "UV_")) or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        for name, value in self.variables(url).items():
            monkeypatch.setenv(name, value)

    def add(self, name, version, source="", requires=(), yanked=False, files=None):
        """Builds a wheel whose package has this source. Returns its path."""
        module = name.replace("-", "_")
        info = f"{module}-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        contents = {
            **({f"{module}/__init__.py": textwrap.dedent(source)} if files is None else files),
            f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {r}\n" for r in requires),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        contents[f"{info}/RECORD"] = "".join(f"{n},,\n" for n in [*contents, f"{info}/RECORD"])
        path = self._publish(name, f"{module}-{version}-py3-none-any.whl", yanked)
        with zipfile.ZipFile(path, "w") as wheel:
            for member, text in contents.items():
                wheel.writestr(member, text)
        return path

    def add_source(self, name, version, build_requires=()):
        """Adds a source archive whose build fails."""
        contents = {
            "pyproject.toml": f"[build-system]\nrequires = {list(build_requires)}\n"
            'build-backend = "backend"\nbackend-path = ["."]\n',
            "backend.py": "def fail(*args, **kwargs): raise RuntimeError('no compiler')\n"
            "build_wheel = prepare_metadata_for_build_wheel = fail\n",
        }
        with tarfile.open(self._publish(name, f"{name}-{version}.tar.gz"), "w:gz") as archive:
            for member, text in contents.items():
                entry = tarfile.TarInfo(f"{name}-{version}/{member}")
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))

    def _publish(self, name, file_name, yanked=False):
        folder = self.index / name
        folder.mkdir(exist_ok=True)
        with (folder / "index.html").open("a") as page:
            page.write(f'<a href="{file_name}"{" data-yanked=bad" * yanked}>{file_name}</a>\n')
        return folder / file_name
