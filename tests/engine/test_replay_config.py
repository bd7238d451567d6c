from adanet_tfx.replay import Config
from adanet_tfx.reports import MaterializedReport


def test_side_by_side_keeps_every_member_and_parts_only_those_of_one_name():
    groups = [
        [MaterializedReport(iteration_number=t, name=name) for name in names]
        for t, names in enumerate(["ab", "c", "a"])
    ]
    merged = Config(members=groups).side_by_side().members
    assert [[r.member_name for r in group] for group in merged] == [
        ["t2_a", "t1_c", "t0_b"],
        ["t0_a"],
    ]
