import os
import re
import shutil

import pytest

from adanet_tfx.components.table_example_gen import encoding, spans
from adanet_tfx.components.table_example_gen.accept import accept
from adanet_tfx.errors import InputError
from tests.components.table_example_gen.nightly import Nightly, trips


@pytest.fixture
def nightly(tmp_path):
    nightly = Nightly(tmp_path)
    nightly.deliver("span-1", trips(1))
    nightly.first = nightly.run()
    return nightly


@pytest.fixture
def reads(monkeypatch):
    """The names of the spans that get encoded."""
    names, encode = [], encoding.encode

    def counted(table, *args, **options):
        names.append(table.files[0].path.split("/")[-2])
        return encode(table, *args, **options)

    monkeypatch.setattr(encoding, "encode", counted)
    return names


def names(summary):
    return [span.name for span in summary.spans]


def test_every_unseen_span_is_read_once(nightly, reads):
    nightly.deliver("span-10", trips(10))
    nightly.deliver("span-2", trips(2, fare=range(5, 305)))
    summary = nightly.run()
    assert names(summary) == ["span-1", "span-2", "span-10"]
    assert {type(fare) for fare in nightly.column("train", "fare")} == {float}

    (nightly.data / "span-10").rename(nightly.data / "span-3")
    shutil.copytree(nightly.data / "span-2", nightly.data / "span-4")
    again = nightly.run()
    assert reads == ["span-2", "span-10"]
    assert (again.rows, again.fingerprint) == (summary.rows, summary.fingerprint)
    assert 'Span "span-4" is a copy of "span-2"' in again.warnings[0]


def test_a_correction_that_keeps_size_and_time_is_read(nightly, reads):
    path = nightly.data / "span-1" / "trips.csv"
    assert spans.fingerprint(str(nightly.data), nightly.store) == nightly.first.fingerprint
    stat = path.stat()
    path.write_bytes(path.read_bytes().replace(b"cash", b"coin"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert spans.fingerprint(str(nightly.data), nightly.store) != nightly.first.fingerprint
    nightly.run()
    assert set(nightly.column("train", "payment")) == {b"card", b"coin"}
    assert len(os.listdir(f"{nightly.store}/spans")) == 1


def test_a_file_that_changes_while_it_is_read_is_not_half_used(nightly, monkeypatch):
    nightly.deliver("span-2", trips(2, 200))
    encode = encoding.encode

    def overtaken(*args, **options):
        encoded = encode(*args, **options)
        nightly.deliver("span-2", trips(2, 300))
        return encoded

    with monkeypatch.context() as patch:
        patch.setattr(encoding, "encode", overtaken)
        summary = nightly.run()
    assert names(summary) == ["span-1"]
    assert "changed while it was read" in summary.held[0]
    assert sum(nightly.run().rows.values()) == 600


def test_the_window_and_the_recent_rows_are_the_newest(nightly):
    for number in range(2, 6):
        nightly.deliver(f"span-{number}", trips(number))
    summary = nightly.run(window=3, recent_eval_rows=45)
    assert names(summary) == ["span-3", "span-4", "span-5"]
    assert len(nightly.examples("train") + nightly.examples("eval")) == 900
    assert summary.recent_eval_files == (
        *summary.spans[1].files["eval"],
        *summary.spans[2].files["eval"],
    )


CHANGES = {
    "missing": ({"fare": None}, 'has no column "fare"', '"fare" is no longer used'),
    "emptied": ({"fare": [""] * 300}, '"fare" is empty', '"fare" is no longer used'),
    "retyped": ({"fare": ["low", "high"] * 150}, '"low" where numbers', "float to category"),
    "label": ({"tipped": ["no", "yes", "maybe"] * 100}, 'line 4.*"maybe"', "new class"),
    "collapse": ({"rows": 20}, "has 20 with a label, where about 300", "Accepted"),
}


@pytest.mark.parametrize(("change", "cause", "_"), CHANGES.values(), ids=CHANGES)
def test_a_bad_span_holds_the_run_until_a_good_one_follows(nightly, change, cause, _):
    nightly.deliver("span-2", trips(2, **change))
    held = nightly.run()
    assert re.search(cause, held.held[0])
    assert nightly.run().held == held.held
    nightly.deliver("span-3", trips(3))
    summary = nightly.run()
    assert (summary.held, names(summary)) == ((), ["span-1", "span-3"])
    assert summary.set_aside == {"span-2": held.held}


@pytest.mark.parametrize(("change", "_", "said"), CHANGES.values(), ids=CHANGES)
def test_an_accepted_change_stands_for_later_spans(nightly, change, _, said):
    nightly.deliver("span-2", trips(2, **change))
    held = nightly.run()
    assert said in accept(nightly.store)[0]
    assert spans.fingerprint(str(nightly.data), nightly.store) != held.fingerprint
    nightly.deliver("span-3", trips(3, **change))
    summary = nightly.run()
    assert (summary.held, names(summary)) == ((), ["span-1", "span-2", "span-3"])


def test_after_the_key_changes_only_unseen_spans_decide(nightly):
    nightly.deliver("span-2", trips(2, fare=None))
    nightly.run()
    accept(nightly.store, "span-2")
    summary = nightly.run()
    assert summary.split_id != nightly.first.split_id
    assert summary.recent_eval_files == summary.spans[1].files["eval"]


def test_codes_in_place_of_words_are_a_change_of_type(nightly):
    nightly.deliver("span-2", trips(2, payment=[1, 2] * 150))
    assert '"payment" holds numbers; it held words' in nightly.run().held[0]


def test_a_span_that_cannot_be_read_cannot_be_accepted(nightly):
    with pytest.raises(InputError, match="nothing to accept"):
        accept(nightly.store)
    with nightly.deliver("span-2", trips(2)).open("a") as file:
        file.write("1,2,cash,no,5\n")
    assert "line 302 has more cells" in nightly.run().held[0]
    with pytest.raises(InputError, match="correct or remove it"):
        accept(nightly.store)


def test_a_lone_file_is_held_to_its_last_good_version(nightly):
    for rows in (30, 31):
        nightly.deliver("span-1", trips(1, rows))
        assert "where about 300 are usual" in nightly.run().held[0]
    nightly.deliver("span-1", trips(1))
    assert nightly.run().rows == nightly.first.rows


def test_a_broken_span_among_the_first_does_not_shape_the_schema(tmp_path):
    nightly = Nightly(tmp_path)
    nightly.deliver("2024-01-31", trips(0, fare=["low", "high"] * 150, month=[1] * 300))
    for month in (2, 3):
        nightly.deliver(f"2024-0{month}-01", trips(month, month=[month] * 300))
    summary = nightly.run()
    kinds = {feature.name: feature.kind for feature in summary.layout.features}
    assert (kinds["fare"], kinds["month"]) == ("float", "float")
    assert (summary.held, list(summary.set_aside)) == ((), ["2024-01-31"])


def test_the_remedies_that_messages_name_work(nightly):
    nightly.deliver("span-2", trips(2, fare=["tbd", *range(299)], toll=[0, 5] * 150))
    assert "format.missing" in nightly.run().held[0]
    summary = nightly.run(format={"missing": ["tbd"]})
    assert not summary.held
    assert '"toll" is new' in summary.warnings[0]
    summary = nightly.run(format={"missing": ["tbd"]}, columns={"include": ["toll"]})
    tolls = nightly.column("train", "toll") + nightly.column("eval", "toll")
    assert (tolls.count(None), tolls.count(5)) == (300, 150)


def test_loose_tables_are_the_oldest_span_and_other_folders_are_none(nightly):
    nightly.deliver("", trips(0))
    nightly.deliver("rejected", trips(5))
    (nightly.data / "root2").mkdir()
    (nightly.data / "root2" / "run.json").write_text("{}")
    assert [span.name for span in spans.find_spans(str(nightly.data))] == [".", "span-1"]
    nightly.deliver("01-02-2024", trips(2))
    with pytest.raises(InputError, match="write dates as in 2024-03-31"):
        nightly.run()
