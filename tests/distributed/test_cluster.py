"""Real worker processes on loopback."""

import json
import signal
from pathlib import Path

import pytest

from tests.distributed import processes

pytestmark = pytest.mark.cluster

SCENARIOS = {
    2: ["restarted", "tabular_timed", "tabular_round_robin", "timed", "flagged", "preempted"],
    3: ["dnn", "dnn_round_robin", "counted", "keras"],
}


@pytest.fixture(scope="module")
def on(tmp_path_factory):
    """Two workers lose one of their number, and are started again. Three end with a failure."""
    pair, trio = tmp_path_factory.mktemp("pair"), tmp_path_factory.mktemp("trio")
    with processes.scenarios(pair, "killed", workers=2) as workers:
        found = {"killed": ([w.wait(timeout=120) for w in workers], processes.log(pair, 0))}
    found[2] = processes.results(pair, *SCENARIOS[2], workers=2)
    with processes.scenarios(trio, *SCENARIOS[3], "failing", workers=3) as workers:
        statuses = [worker.wait(timeout=300) for worker in workers]
    found["failing"] = [(status, processes.log(trio, i)) for i, status in enumerate(statuses)]
    found[3] = [json.loads((trio / f"results-{i}.json").read_text()) for i in range(3)]
    return found


@pytest.mark.parametrize(
    ("count", "name", "reference"),
    [
        (2, "tabular_round_robin", "tabular"),
        (3, "dnn", "dnn"),
        (3, "dnn_round_robin", "dnn"),
        (3, "keras", "keras"),
        (3, "counted", "counted"),
        (2, "flagged", "flagged"),
        (2, "restarted", "dnn"),
        (2, "preempted", "dnn"),
    ],
)
def test_workers_find_what_one_device_finds(on, alone, count, name, reference):
    found = on[count][0][name]
    assert found["winners"] == alone(reference)["winners"]
    assert found["loss"] == pytest.approx(alone(reference)["loss"], rel=1e-3)


def test_workers_replicate_by_default(on):
    described = "3 CPU devices, with MultiWorkerMirroredStrategy, as worker 2 of 3"
    assert on[3][2]["dnn"]["devices"] == described


@pytest.mark.parametrize(("count", "name"), [(n, s) for n in SCENARIOS for s in SCENARIOS[n]])
def test_every_worker_ends_with_the_same_search(on, count, name):
    assert len({results[name]["report"] for results in on[count]}) == 1


@pytest.mark.parametrize("name", ["tabular_timed", "tabular_round_robin", "timed"])
def test_every_worker_ends_with_the_same_weights(on, name):
    chief, other = (results[name]["loss"] for results in on[2])
    assert chief == pytest.approx(other, rel=1e-6)


def test_candidates_are_dealt_out_and_none_is_left_untrained(on):
    dealt = [results["counted"]["trained"] for results in on[3]]
    assert dealt == [["t0_linear0", "t0_linear3"], ["t0_linear1"], ["t0_linear2"]]
    assert on[3][0]["counted"]["steps"] == [[20, 20, 20, 20, 0]]


def test_selection_is_shared_and_counts_each_row_once(on):
    assert [results["counted"]["scored"] for results in on[3]] == [334, 334, 333]
    # Five subnetworks and five ensembles are measured, each by one worker and on all rows.
    measured = [results["counted"]["measured"] for results in on[3]]
    assert measured == [[1001] * 4, [1001] * 4, [1001] * 2]


def test_only_the_chief_exports(on):
    chief, *others = (results["dnn"]["export"] for results in on[3])
    assert others == ["", ""]
    assert list(Path(chief).parent.iterdir()) == [Path(chief)]


def test_a_flag_that_one_worker_sees_stops_all(on):
    assert [results["flagged"]["steps"] for results in on[2]] == [[[6]], [[6]]]


def test_sigterm_to_one_worker_stops_all_cleanly(on):
    assert [results["preempted"]["stopped"] for results in on[2]] == [{"finished": False}] * 2


def test_after_a_kill_the_survivor_says_so_and_a_restart_resumes(on):
    statuses, log = on["killed"]
    assert statuses == [1, -signal.SIGKILL]
    assert "WorkerLostError: A worker died" in log
    iteration, step = on[2][0]["restarted"]["first_step"]
    assert iteration == 1
    assert step > 20


def test_one_workers_error_is_told_to_the_rest(on):
    assert [status for status, _ in on["failing"]] == [1, 1, 1]
    for _, log in on["failing"][::2]:
        assert "WorkerLostError: Worker 1 failed with ZeroDivisionError" in log


def test_a_frozen_worker_is_given_up_on(tmp_path):
    with processes.scenarios(tmp_path, "frozen", workers=2) as (chief, _):
        assert chief.wait(timeout=120) == 1
    assert "WorkerLostError: A worker died, or stopped answering" in processes.log(tmp_path, 0)
