"""A root's life over several runs. Each test carries on from a copy of the same two."""

import errno
import json
import shutil
import signal
import subprocess
import sys
import threading

import pytest
import yaml

from adanet_tfx import files, pipelines
from adanet_tfx.pipelines import definition, rollback
from adanet_tfx.pipelines.cli import main
from tests.pipelines import customers
from tests.pipelines.customers import add_span, config


@pytest.fixture(scope="module")
def two_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_runs")
    for number in (1, 2):
        add_span(folder, number)
        pipelines.run(config(folder))
    return folder


@pytest.fixture
def folder(two_runs, tmp_path):
    return shutil.copytree(two_runs, tmp_path / "copy")


@pytest.fixture
def root(folder):
    return pipelines.Root(str(folder / "root"))


def config_file(folder, **changes):
    (folder / "adanet.yaml").write_text(yaml.safe_dump(customers.settings(folder, **changes)))
    return str(folder / "adanet.yaml")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_span_replays_the_served_architecture_and_faces_it(root):
    first, second = root.runs()
    assert (first.mode, first.baseline_metrics) == ("search", None)
    assert (second.mode, second.baseline, second.spans) == ("replay", 1, ("span-1", "span-2"))
    assert second.baseline_metrics["loss"] != second.metrics["loss"]
    assert sum(second.rows.values()) == 2 * sum(first.rows.values())
    assert root.versions() == [1, 2]
    assert not root.checkpoints.exists()


def test_any_runner_finds_by_itself_that_nothing_is_new(folder, root):
    from tfx.orchestration import metadata
    from tfx.orchestration.local.local_dag_runner import LocalDagRunner

    store = metadata.sqlite_metadata_connection_config(str(root.metadata))
    LocalDagRunner().run(definition.build_pipeline(config(folder), metadata=store))
    outcomes = [
        json.loads(p.read_text()) for p in folder.glob("root/pipeline/Pusher/run/*/run.json")
    ]
    assert sorted(outcome["status"] for outcome in outcomes) == ["pushed", "pushed", "unchanged"]
    assert len(list(folder.glob("root/pipeline/AdaNetTrainer/model/*"))) == 2
    assert root.versions() == root.run_numbers() == [1, 2]


def test_a_rejected_model_is_not_pushed_and_its_verdict_repeats(folder, root, capfd):
    before = contents(folder / "root/serving")
    path = config_file(folder, evaluator={"thresholds": [{"metric": "accuracy", "min": 0.999}]})
    for _ in range(2):
        assert main(["run", "--config", path]) == 3
        assert "Rejected." in capfd.readouterr().out
    assert [run.status for run in root.runs()] == ["pushed", "pushed", "rejected"]
    assert contents(folder / "root/serving") == before


def test_a_renamed_column_holds_runs_until_it_is_accepted(folder, root, capfd):
    add_span(folder, 3, customers.customers(seed=3).rename(columns={"charge": "fee"}))
    path = config_file(folder)
    for _ in range(2):
        assert main(["run", "--config", path, "--json"]) == 3
        out, err = capfd.readouterr()
        assert json.loads(out)["status"] == "held"
        assert "Evaluating" not in err
    assert main(["history", "--config", path]) == 0
    assert "charge" in capfd.readouterr().out.splitlines()[-1]
    assert root.versions() == [1, 2]

    assert main(["accept", "--config", path]) == 0
    run = pipelines.run(config(folder))
    assert (run.status, run.mode, run.baseline_metrics) == ("pushed", "search", None)
    assert any("no baseline" in warning for warning in run.warnings)


def test_a_rollback_lasts_and_becomes_the_baseline(folder, root):
    assert main(["rollback", "--root", str(root.path)]) == 0
    again = pipelines.run(config(folder))
    assert (again.status, again.version, root.versions()) == ("unchanged", 1, [1])
    assert main(["rollback", "--root", str(root.path)]) == 2

    add_span(folder, 3)
    run = pipelines.run(config(folder, search=customers.QUICK_SEARCH | {"retrain": "grow"}))
    assert (run.mode, run.baseline, root.versions()) == ("grow", 1, [1, 3])
    evaluation = json.loads((root.folder(3) / "evaluation.json").read_text())
    assert evaluation["baseline_id"] == root.run(1).model_id


def test_a_full_disk_during_the_push_loses_neither_model_nor_search(
    folder, root, monkeypatch, capfd
):
    add_span(folder, 3)
    before, copy_tree = contents(folder / "root/serving"), files.copy_tree

    def fill_disk(source, target):
        copy_tree(source, target)
        if "staging/version" in str(target):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(files, "copy_tree", fill_disk)
        assert main(["run", "--config", config_file(folder)]) == 1
    err = capfd.readouterr().err
    assert "No space left" in err
    assert "Traceback" not in err
    assert contents(folder / "root/serving") == before
    assert not root.staging.exists()

    assert main(["run", "--config", config_file(folder)]) == 0
    err = capfd.readouterr().err
    assert "resuming" in err
    assert "iteration" not in err
    assert root.versions() == [1, 2, 3]


def test_a_rollback_during_a_run_voids_its_verdict(folder, root, monkeypatch):
    add_span(folder, 3)
    copy_tree = files.copy_tree

    def roll_back_from_another_machine(source, target):
        copy_tree(source, target)
        if str(target).endswith("staging/version"):
            root.withdrawn.mkdir()
            (root.serving / "2").rename(root.withdrawn / "2")

    monkeypatch.setattr(files, "copy_tree", roll_back_from_another_machine)
    with pytest.raises(RuntimeError, match="verdict is void"):
        pipelines.run(config(folder))
    assert root.versions() == [1]


def test_sigterm_checkpoints_and_the_next_run_resumes(tmp_path, capfd):
    add_span(tmp_path, 1)
    path = config_file(tmp_path, search=customers.QUICK_SEARCH | {"max_iterations": 4})
    argv = [sys.executable, "-m", "adanet_tfx.pipelines", "run", "--config", path]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "iteration 0" in line)
        process.send_signal(signal.SIGTERM)
        rest = process.stderr.read()
    assert process.returncode == 1
    assert "Stopped by SIGTERM" in rest
    assert not (tmp_path / "root/serving").exists()

    assert main(["run", "--config", path]) == 0
    err = capfd.readouterr().err
    assert "resuming" in err
    assert "iteration 0" not in err


@pytest.mark.parametrize(
    "second", [pipelines.run, lambda c: rollback.roll_back(pipelines.Root(c.root))]
)
def test_a_second_command_waits_for_the_first(folder, root, second):
    outcomes = []
    thread = threading.Thread(target=lambda: outcomes.append(second(config(folder))))
    with root.locked():
        thread.start()
        thread.join(0.5)
        assert not outcomes
    thread.join()
    assert outcomes
