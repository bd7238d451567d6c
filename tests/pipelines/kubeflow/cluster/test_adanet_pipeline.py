"""The AdaNet pipeline's life on a cluster, lived from its compiled package against MySQL."""

import contextlib
import csv
import io
import json
import random
from types import SimpleNamespace

import pytest
import yaml

from adanet_tfx.pipelines import cli
from tests.pipelines.kubeflow.backend import tasks_of
from tests.pipelines.kubeflow.cluster.pods import CREDENTIALS, Node
from tests.pipelines.kubeflow.cluster.servers import until

pytestmark = pytest.mark.cluster


def write_span(folder, *, rows, columns=("tenure", "charge", "plan", "Churn")):
    dice = random.Random(folder.name)
    folder.mkdir(parents=True)
    with (folder / "rows.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for _ in range(rows):
            tenure, charge, plan = dice.gauss(0, 1), dice.gauss(0, 1), dice.choice("abc")
            leaves = 2 * (charge - tenure) + (plan == "a") + dice.gauss(0, 1) > 0
            churn = "Yes" if leaves else "No"
            writer.writerow({"tenure": tenure, "charge": charge, "plan": plan, "Churn": churn})


class Cluster:
    def __init__(self, folder, mysql):
        self.volume, self.file = folder / "volume", folder / "churn.yaml"
        self.data, self.root = self.volume / "churn", self.volume / "root"
        self.node, self.mysql = Node(folder), mysql

    def command(self, name, *options):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            assert cli.main([name, "--config", str(self.file), *options]) == 0
        return output.getvalue()

    def compile(self, **settings):
        volume = {"claim": "pipeline-data", "mount_path": str(self.volume)}
        config = {
            "name": "churn",
            "data": str(self.volume / "replaced-at-run-time"),
            "label": "Churn",
            "root": str(self.root),
            "search": {"networks": False, "max_iterations": 2, "max_iteration_steps": 30},
            "kubeflow": {"image": "churn:1", "volume": volume, "metadata": {"mysql": self.mysql}},
        }
        self.file.write_text(yaml.safe_dump(config | settings))
        package = self.file.with_name("package.yaml")
        self.command("compile", "--output", str(package))
        return list(tasks_of(package.read_text()).values())

    def run(self, tasks, run_id):
        return self.node.run(tasks, run_id, data=str(self.data))

    def served(self):
        return sorted(path.name for path in (self.root / "serving").iterdir())


@pytest.fixture(scope="module")
def cluster(mysql, tmp_path_factory):
    return Cluster(tmp_path_factory.mktemp("cluster"), mysql)


@pytest.fixture(scope="module")
def first(cluster):
    """A first run, whose Trainer loses its node once."""
    write_span(cluster.data / "span-1", rows=300)
    *before, trainer, evaluator, pusher = cluster.compile()
    pods = cluster.run(before, "first")
    evicted = cluster.node.start(trainer, "first")
    until(lambda: "iteration 0" in evicted.log or evicted.process.poll() is not None, "a search")
    evicted.process.kill()
    evicted.process.wait()
    pods |= cluster.run([trainer, evaluator, pusher], "first")
    return SimpleNamespace(pods=pods, evicted=evicted, served=cluster.served())


@pytest.fixture(scope="module")
def second(cluster, first):
    write_span(cluster.data / "span-2", rows=3000)
    pods = cluster.run(cluster.compile(), "second")
    return SimpleNamespace(pods=pods, served=cluster.served())


@pytest.fixture(scope="module")
def rejected(cluster, second):
    tasks = cluster.compile(evaluator={"thresholds": [{"metric": "accuracy", "min": 0.999}]})
    return SimpleNamespace(pods=cluster.run(tasks, "third"), served=cluster.served())


@pytest.fixture(scope="module")
def held(cluster, rejected):
    write_span(cluster.data / "span-3", rows=3000, columns=("tenure", "plan", "Churn"))
    pods = cluster.run(cluster.compile(), "fourth")
    return SimpleNamespace(pods=pods, served=cluster.served())


def test_the_first_run_trains_and_pushes(first):
    assert first.pods["Pusher"].exit_status == 0, first.pods["Pusher"].log
    assert first.served == ["1"]
    assert first.pods["Pusher"].metrics == {"pushed": 1, "rejected": 0, "held": 0, "unchanged": 0}
    metrics = first.pods["AdaNetEvaluator"].metrics
    assert metrics["blessed"] == 1
    assert metrics["auc"] > 0.75
    assert "baseline_loss" not in metrics


def test_a_retried_trainer_resumes_its_search(first):
    assert first.evicted.exit_status != 0
    assert "iteration 0" in first.evicted.log
    assert "resuming" in first.pods["AdaNetTrainer"].log
    assert "iteration 0" not in first.pods["AdaNetTrainer"].log


def test_a_run_with_a_new_span_has_the_first_as_its_baseline(cluster, second):
    assert second.served == ["1", "2"]
    run = json.loads(cluster.command("history", "--json"))[1]
    assert (run["baseline"], run["spans"]) == (1, ["span-1", "span-2"])
    evaluator = second.pods["AdaNetEvaluator"]
    assert evaluator.metrics["loss"] == run["metrics"]["loss"] < evaluator.metrics["baseline_loss"]
    assert evaluator.page == (cluster.root / "runs/2/report.html").read_text()


def test_a_rejected_model_is_not_pushed_and_its_run_fails(rejected):
    assert rejected.served == ["1", "2"]
    assert rejected.pods["AdaNetEvaluator"].metrics["blessed"] == 0
    assert rejected.pods["Pusher"].exit_status == 3
    assert "Rejected." in rejected.pods["Pusher"].log


def test_a_held_run_trains_nothing_and_fails_with_the_cause(held):
    assert held.served == ["1", "2"]
    assert "Skipped" in held.pods["AdaNetTrainer"].log
    assert "Skipped" in held.pods["AdaNetEvaluator"].page
    assert held.pods["Pusher"].exit_status == 3
    assert "charge" in held.pods["Pusher"].log.partition("Held.")[2]


def test_history_rollback_and_accept_work_on_the_clusters_state(cluster, held):
    runs = json.loads(cluster.command("history", "--json"))
    assert [run["status"] for run in runs] == ["pushed", "pushed", "rejected", "held"]
    cluster.command("rollback")
    assert cluster.served() == ["1"]
    assert "charge" in cluster.command("accept")


def test_the_password_is_in_no_package_log_or_file(cluster, held):
    files = [path for path in cluster.node.folder.rglob("*") if path.is_file()]
    assert sum(path.name == "log" for path in files) > 30
    assert not [path for path in files if CREDENTIALS["password"].encode() in path.read_bytes()]
