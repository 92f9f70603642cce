"""A RoFormer on a made-up AMD machine."""

import shutil

from stemsep import Runtime, Separator
from tests.support.seeded_roformer import MEL, write_roformer
from tests.support.signals import match_db, music


def test_studio_compiles_both_networks_and_matches_the_cpu(radeon, tiny_repo, tmp_path):
    repo = write_roformer(shutil.copytree(tiny_repo, tmp_path / "repo"), "roformer_vocals", MEL)

    def separate(device):
        with Separator("studio", Runtime(device=device, precision="fp32", repo=repo)) as separator:
            return separator.separate_array(music(12000), 44100)

    stems, expected = separate("migraphx"), separate("cpu")
    assert len(radeon.events("compile")) == 2
    assert min(match_db(expected[name], stems[name]) for name in expected) > 60
