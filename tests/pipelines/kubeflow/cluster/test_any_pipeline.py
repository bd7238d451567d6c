"""A user's pipeline, run from its compiled package against MySQL."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig
from adanet_tfx.pipelines.kubeflow.runner import KubeflowRunner
from tests.pipelines.kubeflow import backend, tiny_pipeline
from tests.pipelines.kubeflow.cluster.pods import CREDENTIALS, Node

pytestmark = pytest.mark.cluster

TEXT = "--a=é '😀' $(d)"  # 14 characters that a shell, a parser or MySQL could mangle


@pytest.fixture(scope="module")
def cluster(mysql, tmp_path_factory):
    volume, image = tmp_path_factory.mktemp("volume"), tmp_path_factory.mktemp("image")
    module = Path(image, *tiny_pipeline.__name__.split(".")).with_suffix(".py")
    module.parent.mkdir(parents=True)
    (image / "tests/__init__.py").touch()  # else IPython's `tests`, which Beam brings in, wins
    shutil.copy(tiny_pipeline.__file__, module)
    config = KubeflowConfig(
        image="tiny:1", volume={"claim": "c", "mount_path": str(volume)}, metadata={"mysql": mysql}
    )
    runner = KubeflowRunner(config, displays={"TinyTrainer": tiny_pipeline.show_score})
    tasks = backend.tasks_of(runner.run(tiny_pipeline.build(str(volume))))
    return SimpleNamespace(
        tasks=tasks, node=Node(tmp_path_factory.mktemp("pods"), image), diary=volume / "diary"
    )


@pytest.fixture(scope="module")
def runs(cluster):
    node, tasks = cluster.node, list(cluster.tasks.values())
    # Two pods at once meet an empty database, as they do on a cluster.
    for pod in [node.start(task, "first", input_text=TEXT) for task in tasks[:2]]:
        assert pod.exit_status == 0, pod.log
    fault = cluster.diary.with_suffix(".fault")
    fault.touch()
    [failed] = node.run(tasks[2:3], "first").values()
    fault.unlink()
    first = node.run(tasks[2:], "first")
    first_diary = cluster.diary.read_text().splitlines()
    cluster.diary.unlink()
    second = node.run(tasks, "second", input_text=TEXT, rate=1.5)
    return SimpleNamespace(
        failed=failed,
        first=first,
        first_diary=first_diary,
        second=second,
        second_diary=cluster.diary.read_text().splitlines(),
    )


def test_parameters_arrive_intact_and_a_true_condition_runs_its_nodes(runs):
    assert runs.first_diary == [f"read {TEXT}", "scored 28.0 against 0.0", "pushed", "announced"]


def test_a_failing_node_fails_its_pod_and_can_be_retried(runs):
    assert runs.failed.exit_status == 1
    assert "the node was preempted" in runs.failed.log
    assert runs.first["TinyTrainer"].exit_status == 0


def test_a_second_run_uses_the_cache_resolves_the_first_and_skips_the_push(runs):
    assert runs.second_diary == ["scored 21.0 against 28.0"]
    for name in ("Push", "Announce"):
        assert runs.second[name].exit_status == 0
        assert "Skipped" in runs.second[name].log


def test_a_display_becomes_metrics_and_a_page(runs):
    assert runs.second["TinyTrainer"].metrics == {"score": 21.0}
    assert "1 &lt; 2" in runs.second["TinyTrainer"].page


def test_a_wrong_password_is_explained_and_not_repeated(cluster):
    wrong = CREDENTIALS | {"password": "tr0ub4dor"}
    pod = cluster.node.start(cluster.tasks["served"], "third", credentials=wrong)
    assert pod.exit_status == 2
    assert 'Cannot open MySQL database "churn"' in pod.log
    assert "tr0ub4dor" not in pod.log
    assert "Traceback" not in pod.log
