"""Picks the command, runs it, and turns its result or its error into an exit code.

This is the only module that exits.
"""

from __future__ import annotations

import argparse
import errno
import functools
import importlib
import os
import signal
import sys
import textwrap
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NoReturn

from .. import masking, signals
from ..commands.starting import read_request, require_supported_platform, session_on
from ..errors import ExitCode, InputError, Interrupted, MachineError, nearest
from ..execute.session import HostFactory, process_host
from ..reports.console import Console, write_result
from ..requests.options import Form, Option
from ..version import __version__

# Each command is a module of this package with USAGE, EXAMPLES, REQUEST and execute.
COMMANDS = {
    "run": "time the cells and print the table",
    "fastest": "find the fastest correct way to run a model, and write it to a file",
    "narrow": "find the operators with which torch.compile is slower or wrong, and a remedy",
    "list": "show the planned cells and declared skips, without torch",
    "doctor": "say which fusers and devices work here, and why the others do not",
    "compare": "time two revisions or interpreters in turns, and give each cell a verdict",
    "diff": "compare the statuses and graph breaks of two saved runs",
    "bisect": "find the commit or interpreter that slowed, broke or changed cells",
    "bisect-step": "judge the working tree, for git bisect run",
    "report": "render saved runs and comparisons, as HTML, Markdown, CSV and more",
    "merge": "join the folders of shards into one result",
}


class _Parser(argparse.ArgumentParser):
    """A parser that raises InputError where argparse would print and exit."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def add_options(self, options: Sequence[Option]) -> None:
        section = functools.cache(self.add_argument_group)
        for option in options:
            details: dict[str, Any] = {"metavar": option.metavar, "choices": option.choices or None}
            if option.form is Form.SWITCH:
                details = {"action": "store_true"}
            elif option.form is Form.REPEATED:
                details["action"] = "append"
            elif option.form is Form.SEVERAL:
                details["nargs"] = "+" if option.flag or option.is_required else "*"
            if option.flag:
                details |= {"dest": option.keyword, "required": option.is_required}
            (section(option.section) if option.section else self).add_argument(
                option.flag or option.keyword, help=option.help.replace("%", "%%"), **details
            )

    def with_gates_joined(self, words: list[str]) -> list[str]:
        """Writes `--gate -memory` as one word, since argparse would take it for two options."""
        joined: list[str] = []
        for word in words:
            is_option = word.startswith("--") or word in self._option_string_actions
            if joined[-1:] == ["--gate"] and not is_option:
                joined[-1] += f"={word}"
            else:
                joined.append(word)
        return joined

    def reject(self, leftovers: list[str]) -> NoReturn:
        """Raises for words that no option took, with a hint if the first is a misspelt option."""
        if not leftovers[0].startswith("-"):
            self.error(f"unrecognized arguments: {' '.join(leftovers)}")
        option = leftovers[0].partition("=")[0]
        if key := _manifest_only_key(option):
            self.error(f"{option} is not an option of any command; set `{key}` in a manifest")
        self.error(f"unknown option {option}; {nearest(option, self._option_string_actions)}")


def _manifest_only_key(option: str) -> str | None:
    """Returns the setting that this option is named after, if the setting has no option."""
    from ..manifest.settings import SETTINGS

    return next((row.name for row in SETTINGS if row.option == option and not row.flag), None)


def _overview() -> str:
    lines = [f"  {name:<12} {summary}" for name, summary in COMMANDS.items()]
    return (
        "usage: benchcell COMMAND [options]\n\n"
        "Times PyTorch models in isolated processes that take turns.\n\n"
        + "\n".join(["commands:", *lines])
        + "\n\nexample:\n  benchcell run models.py:net --shape batch=1,8\n\n"
        "benchcell COMMAND --help lists a command's options.\n"
    )


def parse(argv: list[str]) -> tuple[ModuleType, dict[str, Any]]:
    """Returns the command's module, and its options by keyword. `argv` starts with its name."""
    name, summary = argv[0], COMMANDS[argv[0]]
    command = importlib.import_module(f".{name.replace('-', '_')}", __package__)
    parser = _Parser(
        prog=f"benchcell {name}",
        usage=f"%(prog)s {command.USAGE}",
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog="examples:\n" + textwrap.indent(command.EXAMPLES, "  "),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would break when an option is added
    )
    parser.add_options(command.REQUEST.options())
    args, leftovers = parser.parse_known_intermixed_args(parser.with_gates_joined(argv[1:]))
    if leftovers:
        parser.reject(leftovers)
    return command, {keyword: value for keyword, value in vars(args).items() if value != []}


def _execute(argv: list[str], make_host: HostFactory) -> int:
    require_supported_platform(InputError)
    if not argv:
        raise InputError(f"name a command\n\n{_overview()}")
    if argv[0] in ("-h", "--help", "--version"):
        write_result(f"benchcell {__version__}\n" if argv[0] == "--version" else _overview())
        return ExitCode.OK
    if argv[0] not in COMMANDS:
        raise InputError(f"there is no command {argv[0]!r}; {nearest(argv[0], COMMANDS)}")
    console = Console()
    with signals.raising():
        command, keywords = parse(argv)
        with session_on(console, make_host) as session:
            request = read_request(command.REQUEST, keywords, console.notice)
            return int(command.execute(request, console, session))


def _outcome(argv: list[str], make_host: HostFactory = process_host) -> tuple[int, str]:
    """Runs a command. Returns its exit code and, if an error ended it, the message to show."""
    try:
        return _execute(argv, make_host), ""
    except InputError as error:
        return ExitCode.BAD_INPUT, str(error)
    except (MachineError, OSError) as error:
        if isinstance(error, OSError) and error.errno == errno.EMFILE:
            return ExitCode.INTERNAL, "too many open files; raise the limit with `ulimit -n 4096`"
        return ExitCode.INTERNAL, str(error)
    except (Interrupted, KeyboardInterrupt) as stop:
        number = stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT
        return 128 + number, f"stopped by {signal.Signals(number).name}"
    except Exception:
        import traceback

        return ExitCode.INTERNAL, f"internal error; please report it\n{traceback.format_exc()}"


def run_command(argv: list[str], make_host: HostFactory = process_host) -> int:
    """Runs a command line, prints any error, and returns the exit code without exiting."""
    masking.note_command(argv)
    code, message = _outcome(argv, make_host)
    if message:
        Console().notice(message.rstrip())
    # `git bisect run` would take exit codes 2 and 4 to mean that the commit is bad, so it is told
    # to abort instead. Only the start of the name is tested, to cover a misspelt bisect-step too.
    is_run_by_git = bool(argv) and argv[0].startswith(("bisect-", "bisect_"))
    if is_run_by_git and code in (ExitCode.BAD_INPUT, ExitCode.INTERNAL):
        return ExitCode.ABORT_BISECT
    return code


def _open_null_device() -> int:
    """Opens /dev/null, after putting it in place of a closed stdin, stdout or stderr.

    Otherwise one of benchcell's own pipes would get the closed stream's file descriptor.
    """
    descriptor = os.open(os.devnull, os.O_RDWR)
    while descriptor <= 2:
        os.set_inheritable(descriptor, True)
        descriptor = os.open(os.devnull, os.O_RDWR)
    return descriptor


def main() -> NoReturn:
    """The entry point of the `benchcell` command."""
    null_device = _open_null_device()
    code = run_command(sys.argv[1:])
    for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
        try:
            if stream is not None:
                stream.flush()
        except OSError:  # Python would flush again as it exits, fail, and change the code to 120
            os.dup2(null_device, descriptor)
    sys.exit(int(code))
