import numpy as np

from stemsep.backends.execution.recycling import RecycledArrays


def test_memory_is_used_again_only_when_its_last_view_is_gone():
    arrays = RecycledArrays()
    view = arrays.empty((4, 2, 100)).reshape(8, 100)[:, :10][0]
    address = view.ctypes.data
    other = arrays.empty((4, 2, 100))
    assert not np.shares_memory(view, other)
    del view
    assert arrays.empty((8, 100)).ctypes.data == address
