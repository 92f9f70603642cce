import pytest

from stemsep.engine.models import Models, narrowed
from stemsep.progress import Watcher


@pytest.mark.parametrize(
    ("wanted", "residual", "networks"),
    [
        (["vocals"], "other", [3]),
        (["drums", "bass"], "other", [0, 1]),
        (["other"], "other", [0, 1, 3]),
        (["other"], "none", [2]),
        (["drums", "bass", "other", "vocals"], "other", [0, 1, 3]),
        (["drums", "bass", "other", "vocals"], "none", [0, 1, 2, 3]),
    ],
)
def test_a_bag_runs_only_the_networks_that_it_needs(wanted, residual, networks):
    bag = Models(None).load("htdemucs_ft", Watcher())
    assert narrowed(bag, wanted, residual).networks == tuple(bag.networks[i] for i in networks)
