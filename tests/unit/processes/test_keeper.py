"""The keeper freezes and kills only the processes that belong to its run."""

import psutil

from benchcell.processes.keeper_link import KeeperLink
from benchcell.processes.keeper_messages import Adopt, Adopted, End, Ended, Freeze
from benchcell.processes.scratch import Scratch


def test_the_keeper_refuses_to_signal_a_process_that_is_not_its_own():
    unrelated, scratch = psutil.Popen(["sleep", "3600"]), Scratch()
    try:
        keeper = KeeperLink(scratch)
        assert keeper.ask(Adopt(tokens=(1,), pids=(unrelated.pid,)), Adopted).count == 0
        keeper.tell(Freeze(token=1))
        keeper.ask(End(tokens=(1,)), Ended)
        keeper.close()
        assert unrelated.status() not in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE)
    finally:
        unrelated.kill()
        unrelated.wait()
        scratch.close()
