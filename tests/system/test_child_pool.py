import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event

import psutil
import pytest

from stemsep.errors import Cancelled, StemsepError
from stemsep.progress import Monitor, Progress
from stemsep.system.child_pool import SHORT_AUDIO, ChildPool
from tests.system.test_child_process import Function

GET_PID = Function("__import__('os').getpid()")


@pytest.fixture
def pool():
    pool = ChildPool()
    pool.is_used = True
    return pool


def test_users_share_the_children_and_the_last_one_ends_them(pool):
    others = set(psutil.Process().children())
    with pool:
        pool.prepare(2, "os")
        pool.prepare(2, "os")
        children = {child.pid for child in set(psutil.Process().children()) - others}
        with ThreadPoolExecutor(2) as threads:
            assert set(threads.map(pool.call, 8 * [os.getpid])) <= children
        assert len(children) == 2 and all(map(psutil.pid_exists, children))
    assert not any(map(psutil.pid_exists, children))


def test_neither_an_error_nor_a_death_stops_later_calls(pool):
    with pool:
        with pytest.raises(FileNotFoundError):
            pool.call(partial(open, "no/such/file"))
        with pytest.raises(StemsepError, match="died with status 7"):
            pool.call(partial(os._exit, 7))
        assert pool.call(partial(abs, -3)) == 3


def test_only_long_audio_goes_to_a_child_and_only_if_there_are_cores(pool):
    assert pool.work_on_audio(GET_PID, SHORT_AUDIO, Monitor()) != os.getpid()
    assert pool.work_on_audio(lambda _: os.getpid(), SHORT_AUDIO - 1, Monitor()) == os.getpid()
    pool.is_used = False
    assert pool.work_on_audio(lambda _: os.getpid(), SHORT_AUDIO, Monitor()) == os.getpid()
    assert pool.call(os.getpid) == os.getpid()


def test_the_first_and_the_last_report_arrive(pool):
    seen, work = [], Function("[w.report('write', done, 9) for done in range(10)] and 42")
    assert pool.work_on_audio(work, SHORT_AUDIO, Monitor(seen.append)) == 42
    assert (seen[0], seen[-1]) == (Progress("write", 0, 9), Progress("write", 9, 9))


def test_a_cancel_ends_the_child_where_it_reported(pool, tmp_path):
    cancel, late = Event(), tmp_path / "late"
    work = Function(f"w.report('write', 0, 1) or open({str(late)!r}, 'w').close()")
    with pool:
        child = pool.call(os.getpid)
        with pytest.raises(Cancelled):
            pool.work_on_audio(work, SHORT_AUDIO, Monitor(lambda _: cancel.set(), cancel))
        assert not psutil.pid_exists(child) and not late.exists()
        assert pool.call(partial(abs, -3)) == 3
