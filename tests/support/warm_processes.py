"""Lets every benchcell command in this process use the same templates.

A template imports torch, which takes seconds, and a child forked from it takes milliseconds. A
command normally starts its own templates and ends them when it is done. Here they stay alive until
the test session ends. Each cell still gets real, fresh children.
"""

import contextlib
from unittest import mock

from benchcell.measure.process_host import ProcessHost
from benchcell.processes.machine.launch_context import LaunchContext

_REAL_INIT, _REAL_ENTER, _REAL_EXIT = (
    ProcessHost.__init__,
    ProcessHost.__enter__,
    ProcessHost.__exit__,
)


class WarmProcesses:
    """One long-lived process host for each launch method, started when it is first needed."""

    def __init__(self, working_folder):
        self._working_folder = working_folder
        self._hosts = {}
        self._notice = print

    def close(self):
        for host in self._hosts.values():
            _REAL_EXIT(host, None, None, None)

    @contextlib.contextmanager
    def serving(self, folder):
        """Gives the long-lived host to any code in the block. Its children run in `folder`."""

        def share(new_host, launch, notice):
            self._notice = notice
            new_host.__dict__ = self._host(launch).__dict__

        with (
            mock.patch.object(ProcessHost, "__init__", share),
            mock.patch.object(ProcessHost, "__enter__", lambda host: host),
            mock.patch.object(ProcessHost, "__exit__", lambda host, *error: None),
            self._working_in(folder),
        ):
            yield

    def _host(self, launch):
        if launch not in self._hosts:
            host = object.__new__(ProcessHost)
            context = LaunchContext(cwd=self._working_folder)
            _REAL_INIT(host, launch, lambda text: self._notice(text), context)
            self._hosts[launch] = _REAL_ENTER(host)
        return self._hosts[launch]

    @contextlib.contextmanager
    def _working_in(self, folder):
        """Makes `folder` the working directory of the templates that are already running.

        Another process's working directory cannot be changed, but it can be renamed. So for the
        length of the block, the templates' directory takes over the name and contents of `folder`.
        """
        original = folder.rename(folder.with_name(f"{folder.name}-original"))
        self._working_folder.rename(folder)
        _move_contents(original, folder)
        self._working_folder.symlink_to(folder)  # for a template that starts during the block
        try:
            yield
        finally:
            self._working_folder.unlink()
            _move_contents(folder, original)
            folder.rename(self._working_folder)
            original.rename(folder)


def _move_contents(source, target):
    for entry in list(source.iterdir()):
        entry.rename(target / entry.name)
