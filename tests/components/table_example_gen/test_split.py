import numpy as np
import pytest

from adanet_tfx.components.table_example_gen import split
from adanet_tfx.errors import InputError
from tests.components.table_example_gen.nightly import Nightly, trips


@pytest.fixture
def nightly(tmp_path):
    return Nightly(tmp_path)


def test_every_labelled_row_is_in_one_split_with_its_values(nightly):
    columns = trips(0, 2000)
    columns["tipped"][:7] = ""
    columns["payment"][7] = ""
    nightly.deliver("", columns)
    summary = nightly.run()
    train, held_out = nightly.examples("train"), nightly.examples("eval")
    assert summary.rows == {"train": len(train), "eval": len(held_out)}
    assert summary.unlabeled_rows == 7
    assert 175 <= len(held_out) <= 225
    written = zip(*(cells[7:] for cells in columns.values()), strict=True)
    assert sorted(
        (row["fare"], row["meters"], row["payment"] or b"", row["tipped"])
        for row in train + held_out
    ) == sorted((float(np.float32(f)), m, p.encode(), t.encode()) for f, m, p, t in written)


def test_a_row_keeps_its_split_however_it_comes_again(nightly):
    first = trips(0)
    nightly.deliver("", first)
    before = nightly.run()
    was_eval = set(nightly.column("eval", "meters"))

    more = trips(1)
    again = {name.upper(): [*more[name], *first[name][::-1]] for name in reversed(first)}
    again["TIPPED"].reverse()
    again["METERS"] = [f"{meters}.0" for meters in again["METERS"]]
    nightly.deliver("", again | {"extra": range(600)})
    after = nightly.run(columns={"types": {"fare": "category"}, "drop": ["payment"]})
    assert set(nightly.column("eval", "meters")) & set(first["meters"]) == was_eval
    assert after.split_id == before.split_id


def test_the_hash_is_splitmix64():
    # The first two outputs of the reference generator from seed 0.
    states = np.array([0, 0x9E3779B97F4A7C15], np.uint64)
    assert split._mix(states).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


def test_copies_of_a_row_stay_together(nightly):
    nightly.deliver("", {name: np.tile(cells, 2) for name, cells in trips(0).items()})
    nightly.run()
    assert set(nightly.column("eval", "meters")).isdisjoint(nightly.column("train", "meters"))


def test_a_table_of_few_different_rows_is_split_fairly_and_for_good(nightly):
    def eval_rows():
        nightly.run()
        return sorted((row["payment"], row["tipped"]) for row in nightly.examples("eval"))

    columns = trips(0, 2000, fare=None, meters=None)
    nightly.deliver("", columns)
    first = eval_rows()
    assert 175 <= len(first) <= 225
    assert len(set(first)) == 4
    nightly.deliver("", {name: cells[::-1] for name, cells in columns.items()})
    assert eval_rows() == first


@pytest.mark.parametrize("seed", range(8))
def test_a_tiny_table_has_an_eval_row_and_trains_on_every_class(nightly, seed):
    nightly.deliver("", trips(seed, 10, tipped=list("aaabbcdefg")))
    summary = nightly.run()
    assert summary.rows == {"train": 9, "eval": 1}
    assert len(set(nightly.column("train", "tipped"))) == len(summary.layout.classes) == 7


def test_groups_are_never_divided(nightly):
    for seed in (0, 1):
        drivers = np.random.default_rng(seed).integers(0, 60, 300)
        nightly.deliver(f"span-{seed}", trips(seed, driver=drivers))
    summary = nightly.run(group="driver", columns={"include": ["driver"]})
    assert set(nightly.column("eval", "driver")).isdisjoint(nightly.column("train", "driver"))
    assert 45 <= summary.rows["eval"] <= 75
    assert nightly.run(group="driver").layout.left_out == {"driver": "group"}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (trips(0, 0), {}, "is empty"),
        (trips(0, 9, tipped="ababababa"), {}, "has 9 rows, and training needs at least 10"),
        (trips(0), {"label": "tiped"}, 'Did you mean "tipped"'),
        (trips(0, tipped=["no"] * 300), {}, "a single class"),
        (trips(0, tipped=[0, 1] * 149 + ["1x", 1]), {}, 'line 300: column "tipped" holds "1x"'),
        (trips(0, w=[1, -1] * 150), {"columns": {"weight": "w"}}, "line 3.* a weight of zero"),
    ],
)
def test_bad_input_at_the_first_run_leaves_nothing(nightly, tmp_path, columns, options, message):
    path = nightly.deliver("", columns)
    with pytest.raises(InputError, match=message):
        nightly.run(**options)
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [path]
