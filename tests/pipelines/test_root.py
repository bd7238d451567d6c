"""Rollback, retention and recovery, on roots of records alone."""

import pytest

from adanet_tfx import InputError, files
from adanet_tfx.pipelines import changes, display, retention
from adanet_tfx.pipelines.history import Run
from adanet_tfx.pipelines.rollback import roll_back
from adanet_tfx.pipelines.root import Root, numbered


def root_with(folder, statuses, anchors=(1,)):
    root = Root(str(folder))
    for number, status in enumerate(statuses.split(), 1):
        run = Run(
            number=number,
            finished="2030-01-01T02:00:00+00:00",
            status=status,
            reasons=("A reason.",),
            fingerprint=f"inputs {number}",
            split_id="split",
            label="y",
            task="binary",
            spans=("span-1",),
            rows={"train": 9, "eval": 1},
            is_anchor=number in anchors,
        )
        files.write_record(root.folder(number) / "run.json", run)
        files.write_bytes(root.folder(number) / "report.html", b"")
        files.write_bytes(root.folder(number) / "search/state.json", b"")
        files.write_bytes(root.artifacts / f"Trainer/model/{number}/file", b"")
        if status == "pushed":
            files.write_bytes(root.serving / f"{number}/saved_model.pb", b"")
    return root


def test_a_push_that_was_recorded_but_never_landed_does_not_count(tmp_path):
    root = root_with(tmp_path, "pushed pushed")
    (root.serving / "2").rmtree()
    assert [run.number for run in root.runs()] == [1]
    assert root.next_number() == 2
    assert changes.repeated_run(root, "inputs 2") is None


def test_versions_from_another_pusher_are_never_shadowed(tmp_path):
    root = root_with(tmp_path, "pushed")
    (root.serving / "1700000000").mkdir()
    assert root.next_number() == 1700000001


def test_rollback_goes_back_a_push_at_a_time_or_to_a_version(tmp_path):
    root = root_with(tmp_path, "pushed pushed pushed pushed rejected pushed", anchors=(1, 3))
    assert roll_back(root) == [6]
    assert (root.served_version(), root.anchor_version()) == (4, 3)
    with pytest.raises(InputError, match="earlier ones are 1, 2, 3"):
        roll_back(root, to=5)
    assert roll_back(root, to=2) == [3, 4]
    assert (root.served_version(), root.anchor_version(), root.next_number()) == (2, 1, 7)
    assert [run["number"] for run in display.history_json(root) if run["withdrawn"]] == [3, 4, 6]


def test_the_inputs_of_a_withdrawn_model_are_never_new(tmp_path):
    root = root_with(tmp_path, "pushed pushed rejected")
    assert changes.repeated_run(root, "inputs 2") is None
    roll_back(root)
    repeated = changes.repeated_run(root, "inputs 2")
    assert (repeated.status, repeated.version) == ("unchanged", 1)


def test_retention_spares_what_is_served_and_what_it_needs(tmp_path):
    root = root_with(tmp_path, "pushed " * 5 + "rejected held rejected", anchors=(1, 2))
    retention.prune(root, keep_runs=2)
    assert root.versions() == [2, 4, 5]
    whole = [number for number in root.run_numbers() if (root.folder(number) / "search").exists()]
    assert whole == [2, 4, 5, 7, 8]
    assert len(root.runs()) == 8
    assert numbered(root.artifacts / "Trainer/model") == [7, 8]


@pytest.mark.parametrize("file", ["root.json", "runs/1/run.json"])
def test_a_newer_format_is_refused(tmp_path, file):
    root_with(tmp_path, "pushed")
    (tmp_path / "root.json").write_text('{"format_version": 1}')
    (tmp_path / file).write_text('{"format_version": 99}')
    with pytest.raises(InputError, match=f"{file} has format version 99"):
        Root.existing(str(tmp_path)).runs()
