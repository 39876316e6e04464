"""Makes a command's session and request, for the command line and the Python API."""

from __future__ import annotations

import contextlib
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from .. import masking
from ..errors import InputError
from ..execute.session import HostFactory, Session
from ..reports.console import Console
from ..reports.wall_time import time_split_text
from ..requests.commands import LongRequest, Sharded
from ..requests.options import AnyRequest, Request


def require_supported_platform(error: type[Exception]) -> None:
    """Raises on Windows. Call it before importing a command, whose modules Windows lacks."""
    if sys.platform == "win32":
        raise error("Windows cannot freeze processes as benchcell needs; use WSL")


@contextlib.contextmanager
def session_on(console: Console, make_host: HostFactory) -> Iterator[Session]:
    """Gives a session that shows its progress, and at the end where the wall time went."""
    session = Session(console, make_host)
    try:
        yield session
    finally:
        console.clear()
    if session.most_at_once:
        console.notice(time_split_text(session.timesheet.seconds(), session.most_at_once))


def read_request(
    kind: type[AnyRequest], keywords: Mapping[str, object], notice: Callable[[str], None]
) -> AnyRequest:
    """Returns the request that the options make.

    A `--resume` that does not name its work takes the options that it lacks from the saved request.
    """
    request = kind.from_keywords(keywords)
    if not (isinstance(request, LongRequest) and request.resume):
        return request
    saved = _saved_request(request)
    if saved and not request.names_its_work:
        notice(f"resuming the saved command: {shlex.join(['benchcell', *saved.to_words()])}")
        given = {name: value for name, value in keywords.items() if value not in (None, False)}
        if given.keys() & {"jobs", "cluster"}:  # they exclude each other
            saved = replace(saved, jobs=1, cluster=None)
        keywords = {**saved.to_keywords(), "out": None, **given}
    complete = kind.from_keywords(keywords)
    _require_no_masks(complete)
    masking.note_command(complete.to_words())
    return complete


def _require_no_masks(request: Request) -> None:
    """Raises for a value that was saved or printed without its secret."""
    keywords = request.to_keywords()
    masked = [one for one in request.options() if masking.is_masked(keywords.get(one.keyword))]
    if masked:
        names = " and ".join(one.flag or str(one.metavar) for one in masked)
        raise InputError(
            f"--resume: a secret in {names} was not saved; give that option again, with the secret "
            f"in place of {masking.MASK}"
        )


def _saved_request(request: LongRequest) -> LongRequest | None:
    """Reads the folder's request. Raises if it is another command's, or is needed and absent."""
    from ..results.folder import FASTEST, LATEST
    from ..results.run_info import read_info

    folder = request.out or LATEST
    info = read_info(folder)
    command = "fastest" if (folder / FASTEST).exists() else next(iter(info.command or ()), None)
    if command not in (None, request.command):
        raise InputError(
            f"--resume: {folder} holds the results of `{command}`, not of `{request.command}`; "
            "use another --out"
        )
    saved = info.saved_request()
    if saved is None and not request.names_its_work:
        if not folder.exists():
            raise InputError(
                f"--resume: there is no {folder}; name the folder with --out, or a target"
            )
        raise InputError(f"--resume: {folder} does not say what it ran; name the target")
    if isinstance(saved, Sharded) and info.shard is None:  # a merged folder has its first shard's
        return replace(saved, shard=None)
    return saved
