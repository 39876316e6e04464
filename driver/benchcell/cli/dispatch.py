"""The command line. Only this file exits."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import os
import signal
import sys
import textwrap
import traceback
from types import ModuleType
from typing import NoReturn

from .. import __version__
from ..errors import ExitCode, InputError, Interrupted, MachineError, nearest

COMMANDS = {
    "run": "time the cells and print the table",
    "list": "show the planned cells and declared skips, without torch",
    "doctor": "say which fusers and devices work here, and why the others do not",
    "compare": "time two revisions or interpreters in turns, and give each cell a verdict",
    "diff": "compare the statuses and graph breaks of two saved runs",
    "bisect": "find the commit or interpreter that made cells slower, or broke them",
    "bisect-step": "judge the working tree, for git bisect run",
    "report": "render saved runs and comparisons, as HTML, Markdown, CSV and more",
    "merge": "join the folders of shards into one run",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments: -"):
            word = message.split()[2].partition("=")[0]
            message = f"unknown option {word}; {nearest(word, self._option_string_actions)}"
        raise InputError(f"{message} (see {self.prog} --help)")


def _overview() -> str:
    lines = [f"  {name:<12} {summary}" for name, summary in COMMANDS.items()]
    return (
        "usage: benchcell COMMAND [options]\n\n"
        "Times PyTorch models in isolated processes that take turns.\n\n"
        + "\n".join(["commands:", *lines])
        + "\n\nexample:\n  benchcell run models.py:net --shape batch=1,8\n\n"
        "benchcell COMMAND --help lists a command's options.\n"
    )


def parse(argv: list[str]) -> tuple[ModuleType, argparse.Namespace]:
    command = importlib.import_module(f".{argv[0].replace('-', '_')}", __package__)
    parser = _Parser(
        prog=f"benchcell {argv[0]}",
        usage=f"%(prog)s {getattr(command, 'USAGE', '[TARGET...] [options]')}",
        description=COMMANDS[argv[0]][0].upper() + COMMANDS[argv[0]][1:] + ".",
        epilog="examples:\n" + textwrap.indent(command.EXAMPLES, "  "),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would break when an option is added
    )
    command.add_arguments(parser)
    return command, parser.parse_intermixed_args(argv[1:], argparse.Namespace(argv=argv))


def _dispatch(argv: list[str]) -> int:
    from .. import signals
    from ..reports.console import Console, write_result

    if not argv:
        raise InputError(f"name a command\n\n{_overview()}")
    if argv[0] in ("-h", "--help", "--version"):
        write_result(f"benchcell {__version__}\n" if argv[0] == "--version" else _overview())
        return ExitCode.OK
    if argv[0] not in COMMANDS:
        raise InputError(f"there is no command {argv[0]!r}; {nearest(argv[0], COMMANDS)}")
    console = Console()
    with signals.raising():
        command, args = parse(argv)
        try:
            return int(command.execute(args, console))
        finally:
            console.clear()


def _outcome(argv: list[str]) -> tuple[int, str]:
    if sys.platform == "win32":
        return ExitCode.BAD_INPUT, "Windows cannot freeze processes as benchcell needs; use WSL"
    try:
        return _dispatch(argv), ""
    except InputError as error:
        return ExitCode.BAD_INPUT, str(error)
    except (MachineError, OSError) as error:
        return ExitCode.INTERNAL, str(error)
    except (Interrupted, KeyboardInterrupt) as stop:
        number = getattr(stop, "signal_number", signal.SIGINT)
        return 128 + number, f"stopped by {signal.Signals(number).name}"
    except Exception:
        return ExitCode.INTERNAL, f"internal error; please report it\n{traceback.format_exc()}"


def main() -> NoReturn:
    # A closed stdin, stdout or stderr would hand its number to one of our pipes.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    code, message = _outcome(sys.argv[1:])
    # git reads 2 and 4 as "bad". That goes for a misspelt command too.
    for_git = any(word.startswith(("bisect-", "bisect_")) for word in sys.argv[1:2])
    if for_git and code in (ExitCode.BAD_INPUT, ExitCode.INTERNAL):
        code = ExitCode.ABORT_BISECT
    if message:
        from ..reports.console import Console

        Console().notice(message.rstrip())
    for number, stream in ((1, sys.stdout), (2, sys.stderr)):
        with contextlib.suppress(AttributeError):
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and change the code to 120
                os.dup2(spare, number)
    sys.exit(int(code))
