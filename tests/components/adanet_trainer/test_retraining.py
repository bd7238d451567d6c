import numpy as np
import pytest

from adanet_tfx.components.adanet_trainer.options import SearchOptions
from adanet_tfx.components.adanet_trainer.retraining import Base, Lineage, choose

HASHES = np.arange(2000, dtype=np.uint64)
FIRST = Lineage(mode="search", reason="", settings="same", searched_rows=1000)


def chosen(retrain, lineage=FIRST, settings="same", rows=2000, **options):
    base = Base(folder="base", lineage=lineage, report=None, seen=HASHES[:1000])
    options = SearchOptions(retrain=retrain, **options)
    return choose(base, options, settings=settings, rows=rows, hashes=HASHES[:rows])


@pytest.mark.parametrize(
    ("retrain", "changes", "mode", "reason"),
    [
        ("search", {}, "search", ""),
        ("replay", {}, "replay", ""),
        ("grow", {}, "grow", ""),
        ("replay", {"settings": "other"}, "search", "changed"),
        ("grow", {"rows": 4001}, "search", "as many rows"),
        ("grow", {"rows": 1050}, "replay", "no member has trained on"),
    ],
)
def test_the_mode_asked_for_gives_way_only_for_a_reason(retrain, changes, mode, reason):
    lineage = chosen(retrain, **changes)
    assert lineage.mode == mode
    assert reason in lineage.reason
    assert bool(lineage.reason) == bool(reason)


def test_a_fresh_search_comes_round():
    lineage, modes = FIRST, []
    for _ in range(6):
        lineage = chosen("grow", lineage, search_every=3)
        modes.append(lineage.mode)
    assert modes == ["grow", "grow", "search"] * 2
