"""Picks out the user's pip and uv settings that say how to fetch and build packages.

Both tools are given these and no others. The rest could send the output to the user's files
(`output-file`, `prefix`), or replace the release that was asked for (`override-dependencies`).
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ...errors import InputError

# A setting is kept if its name has one of these words, however it is spelt and prefixed.
_KEPT = re.compile(
    r"\b(index|pypi-url|find-links|torch-backend|exclude-newer|uploaded-prior-to|offline|cache"
    r"|host|proxy|certs?|tls|keyring|credentials|https?|timeout|retries|concurrent|git"
    r"|build(?!-backend)|binary|config-settings?|use-feature|preview)\b"
)


def is_kept(name: str) -> bool:
    """Whether a setting, such as `index-url` or `UV_INDEX_URL`, is passed on."""
    return bool(_KEPT.search(name.lower().replace("_", "-")))


def kept_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Returns an environment without the installers' other settings."""
    return {
        name: value
        for name, value in variables.items()
        if not name.startswith(("PIP_", "UV_")) or is_kept(name)
    }


def write_uv_settings(file: Path, cwd: Path, variables: Mapping[str, str]) -> None:
    """Writes a uv.toml with the kept settings of the files that uv would read in `cwd`."""
    import tomlkit

    general: dict[str, Any] = {}
    for_pip: dict[str, Any] = {}
    for path in _uv_files(cwd, variables):
        settings = _uv_settings(path) or {}
        for merged, table in ((general, settings), (for_pip, settings.get("pip", {}))):
            for name in filter(is_kept, table):
                value = _anchored(name, table[name], path.parent)
                if isinstance(value, list):  # as in uv, lists are joined
                    merged.setdefault(name, []).extend(value)
                else:
                    merged.setdefault(name, value)
    file.write_text(tomlkit.dumps({**general, "pip": for_pip}), "utf-8")


def _uv_files(cwd: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    """Yields the project's, the user's and the system's file, as uv's manual orders them."""
    if named := variables.get("UV_CONFIG_FILE"):
        yield cwd / named
        return
    if variables.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return
    start = _workspace_root(cwd / variables.get("UV_PROJECT", "")) or cwd
    names = ("uv.toml", "pyproject.toml")
    user = variables.get("XDG_CONFIG_HOME") or Path(variables.get("HOME", "/"), ".config")
    system = [*(variables.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    for candidates in (
        [folder / name for folder in (start, *start.parents) for name in names],
        [Path(user, "uv/uv.toml")],
        [Path(folder, "uv/uv.toml") for folder in system],
    ):
        if path := next((path for path in candidates if _uv_settings(path) is not None), None):
            yield path


def _workspace_root(folder: Path) -> Path | None:
    """Returns the root of the nearest project, or of the uv workspace that it is a member of."""
    projects = [each for each in (folder, *folder.parents) if (each / "pyproject.toml").is_file()]
    for root in projects[1:]:
        workspace = (_uv_settings(root / "pyproject.toml") or {}).get("workspace", {})
        is_member, is_excluded = (
            any(projects[0].match(str(root / pattern)) for pattern in workspace.get(key, ()))
            for key in ("members", "exclude")
        )
        if is_member and not is_excluded:
            return root
    return projects[0] if projects else None


def _uv_settings(path: Path) -> dict[str, Any] | None:
    """Returns uv's table in a file, or None if there is no such file or table."""
    import tomlkit

    if not path.is_file():
        return None
    try:
        data = tomlkit.parse(path.read_text("utf-8-sig")).unwrap()
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read uv's settings in {path}: {error}") from None
    return data.get("tool", {}).get("uv") if path.name == "pyproject.toml" else data


def _anchored(name: str, value: Any, folder: Path) -> Any:
    """Makes the path of a local index absolute, because it is relative to its settings file."""
    if isinstance(value, list):
        return [_anchored(name, item, folder) for item in value]
    if name == "index":
        return {key: _anchored(key, item, folder) for key, item in value.items()}
    is_location = name.endswith("url") or name == "find-links"
    return str(folder / value) if is_location and not re.match(r"\w+:|\$", value) else value
