import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier, Event

import psutil
import pytest

from stemsep.errors import Cancelled, StemsepError
from stemsep.progress import Monitor, Progress
from stemsep.system import child_pool
from stemsep.system.child_pool import ChildPool
from tests.system.test_child_process import Function


@pytest.fixture(params=sorted({False, child_pool.FORKS}))
def pool(request, monkeypatch):
    monkeypatch.setattr(child_pool, "FORKS", request.param)
    return ChildPool(is_used=True)


def test_it_grows_with_the_calls_at_once_and_the_last_user_ends_all(pool):
    others, both = set(psutil.Process().children(recursive=True)), Barrier(2)
    work = Function("w.report('write', 0, 1) or __import__('os').getpid()")
    with pool:
        with ThreadPoolExecutor(2) as threads:
            meeting = Monitor(lambda _: both.wait(120))
            pids = set(threads.map(lambda _: pool.run(work, meeting), range(6)))
        assert len(pids) == 2 and pool.call(os.getpid) in pids
    assert set(psutil.Process().children(recursive=True)) == others


@pytest.mark.skipif(not child_pool.FORKS, reason="only Linux has a template")
def test_a_template_that_died_is_replaced():
    with ChildPool(is_used=True) as pool:
        psutil.Process(pool.call(os.getppid)).kill()
        with pytest.raises(StemsepError, match="died"):
            pool.call(partial(os._exit, 7))
        assert pool.call(partial(abs, -3)) == 3


def test_neither_an_error_nor_a_death_stops_later_calls(pool):
    with pool:
        with pytest.raises(FileNotFoundError):
            pool.call(partial(open, "no/such/file"))
        with pytest.raises(StemsepError, match="died with status 7"):
            pool.call(partial(os._exit, 7))
        assert pool.call(partial(abs, -3)) == 3


def test_with_few_cores_calls_run_here():
    pool = ChildPool(is_used=False)
    assert pool.run(lambda _: os.getpid(), Monitor()) == pool.call(os.getpid) == os.getpid()


def test_the_first_and_the_last_report_arrive(pool):
    seen, work = [], Function("[w.report('write', done, 9) for done in range(10)] and 42")
    assert pool.run(work, Monitor(seen.append)) == 42
    assert (seen[0], seen[-1]) == (Progress("write", 0, 9), Progress("write", 9, 9))


def test_a_cancel_ends_the_child_where_it_reported(pool, tmp_path):
    cancel, late = Event(), tmp_path / "late"
    work = Function(f"w.report('write', 0, 1) or open({str(late)!r}, 'w').close()")
    with pool:
        child = pool.call(os.getpid)
        with pytest.raises(Cancelled):
            pool.run(work, Monitor(lambda _: cancel.set(), cancel))
        assert not psutil.pid_exists(child) and not late.exists()
        assert pool.call(partial(abs, -3)) == 3
