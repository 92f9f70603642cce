import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from stemsep.engine.turns import Turns
from stemsep.errors import Cancelled


def test_the_lowest_place_goes_next_unless_it_was_cancelled():
    turns, order, cancel = Turns(), [], Event()

    def take(place):
        with turns.taking(place, cancel if place == 1 else None):
            order.append(place)

    with ThreadPoolExecutor(4) as pool, turns.taking(9, None):
        waits = {}
        for place in (4, 2, 1, 3):
            waits[place] = pool.submit(take, place)
            while len(turns._waiting) < len(waits):
                time.sleep(0.001)
        cancel.set()
        with pytest.raises(Cancelled):
            waits[1].result()
    assert order == [2, 3, 4]


def test_so_many_go_at_once_and_no_more():
    turns, cancel = Turns(2), Event()
    with ThreadPoolExecutor(1) as pool, turns.taking(1, None):
        with turns.taking(2, None):
            third = pool.submit(turns.taking(0, cancel).__enter__)
            while not turns._waiting:
                time.sleep(0.001)
            cancel.set()
            with pytest.raises(Cancelled):
                third.result()
        with turns.taking(3, None):  # the one that gave up has taken nothing along
            assert not turns._free
