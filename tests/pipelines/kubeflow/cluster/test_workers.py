"""A Trainer's Job, under the real API server, scheduler, Job controller and garbage collector."""

import sys

import pytest
import yaml
from kubernetes import client
from tfx.dsl.components.common.importer import Importer
from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline
from tfx.types import standard_artifacts

from adanet_tfx import InputError, files, saved_model
from adanet_tfx.components.adanet_trainer.component import AdaNetTrainer
from adanet_tfx.components.adanet_trainer.options import SearchOptions
from adanet_tfx.components.artifacts import SubnetworkReports
from adanet_tfx.pipelines.kubeflow import job, job_spec, metadata_store, pod
from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig
from adanet_tfx.pipelines.kubeflow.runner import KubeflowRunner
from adanet_tfx.reports import SearchReport
from tests.components.adanet_trainer.test_run_fn import SCHEMA, write_split
from tests.pipelines.customers import QUICK_SEARCH
from tests.pipelines.kubeflow.backend import tasks_of
from tests.pipelines.kubeflow.cluster.control_plane import GKE, TPU, V6E
from tests.pipelines.kubeflow.cluster.kubelet import Kubelet
from tests.pipelines.kubeflow.cluster.servers import REPOSITORY, serving

pytestmark = pytest.mark.cluster

ACCOUNT = "adanet-tfx"


def jobs_as(api, account):
    settings = client.Configuration(host=api.url, api_key={"authorization": "Bearer admin"})
    settings.ssl_ca_cert = api.session.verify
    user = f"system:serviceaccount:default:{account}"
    return job.Jobs(client.ApiClient(settings, "Impersonate-User", user), "default", "launcher")


@pytest.fixture(scope="module")
def jobs(kubernetes, tmp_path_factory):
    """What the launching pod sees, with no more rights than deploy/ gives it."""
    for path in ("deploy/rbac.yaml", "deploy/workers/rbac.yaml"):
        for manifest in yaml.safe_load_all((REPOSITORY / path).read_text()):
            kubernetes.create(manifest)
    spec = {"serviceAccountName": ACCOUNT, "containers": [{"name": "main", "image": "churn:1"}]}
    launcher = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "launcher"}, "spec": spec}
    kubernetes.create(launcher)
    arguments = [f"--kubeconfig={kubernetes.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
    arguments.append("--controllers=job-controller,garbage-collector-controller")
    folder = tmp_path_factory.mktemp("controllers")
    with (
        serving("kube-controller-manager", arguments, folder=folder),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(job, "POLL_SECONDS", 0.1)
        yield jobs_as(kubernetes, ACCOUNT)


def tasks(folder, **trainer):
    examples = Importer(
        str(folder / "examples"),
        standard_artifacts.Examples,
        properties={"split_names": '["train", "eval"]'},
    ).with_id("Examples")
    schema = Importer(str(folder / "schema"), standard_artifacts.Schema).with_id("Schema")
    node = AdaNetTrainer(
        examples=examples.outputs["result"],
        schema=schema.outputs["result"],
        label="y",
        time_budget=None,
        search=SearchOptions(**QUICK_SEARCH, placement="round_robin"),
    )
    config = KubeflowConfig(
        image="churn:1",
        volume={"claim": "pipeline-data", "mount_path": str(folder)},
        metadata={"mysql": {"host": "unused", "database": "churn", "secret": "unused"}},
        trainer=trainer,
    )
    pipeline = Pipeline("churn", str(folder / "root"), components=[examples, schema, node])
    return tasks_of(KubeflowRunner(config).run(pipeline))


def template(folder, **trainer):
    args = tasks(folder, **trainer)["AdaNetTrainer"].container["args"]
    return job_spec.decode(args[args.index("--job") + 1])


def assert_nothing_is_left(api):
    assert not api.get("/apis/batch/v1/namespaces/default/jobs").json()["items"]
    services = api.get("/api/v1/namespaces/default/services").json()["items"]
    assert {service["metadata"]["name"] for service in services} <= {"kubernetes"}
    pods = "/api/v1/namespaces/default/pods?labelSelector=job-name"
    assert "Running" not in [one["status"]["phase"] for one in api.get(pods).json()["items"]]


def test_two_workers_train_a_model_that_the_launcher_publishes(
    kubernetes, jobs, tmp_path, monkeypatch
):
    for split in ("train", "eval"):
        write_split(tmp_path / f"examples/Split-{split}", range(300), lambda x: x / 300)
    files.write_bytes(tmp_path / "schema/schema.pbtxt", SCHEMA.encode())
    store = metadata.Metadata(metadata.sqlite_metadata_connection_config(str(tmp_path / "mlmd")))
    monkeypatch.setattr(metadata_store, "connect", lambda **_: store)
    monkeypatch.setattr(job.Jobs, "from_pod", lambda: jobs)
    monkeypatch.setattr(pod.logging, "basicConfig", lambda **_: None)

    with Kubelet(kubernetes, tmp_path).running() as kubelet:
        for task in tasks(tmp_path, workers=2, memory="1Gi").values():
            monkeypatch.setattr(sys, "argv", task.argv(run_id="1", outputs=tmp_path)[2:])
            assert pod.main() == 0

    for index, name in enumerate(sorted(kubelet.seen)):
        assert f"RoundRobinStrategy, as worker {index} of 2" in kubelet.log(name)
        assert kubelet.seen[name]["spec"]["serviceAccountName"] == ACCOUNT
    with store as handle:
        [model] = handle.store.get_artifacts_by_type("Model")
        [reports] = handle.store.get_artifacts_by_type(SubnetworkReports.TYPE_NAME)
    assert model.state == model.LIVE
    report = files.read_record(f"{reports.uri}/reports.json", SearchReport)
    assert saved_model.read_card(f"{model.uri}/Format-Serving").model_id == report.model_id
    assert all(candidate.steps for candidate in report.iterations[0].subnetworks)
    assert_nothing_is_left(kubernetes)


@pytest.mark.parametrize(
    ("ending", "error", "message"),
    [
        (
            "raise MemoryError('too large')",
            job.JobFailedError,
            "(?s)-1-.* exited with 1.*too large",
        ),
        ("print('InputError: no such label'); exit(2)", InputError, "^no such label$"),
    ],
)
def test_a_workers_failure_is_relayed(kubernetes, jobs, tmp_path, ending, error, message):
    script = (
        f"import os, time\ntime.sleep(600 * (os.environ['JOB_COMPLETION_INDEX'] == '0'))\n{ending}"
    )
    with (
        Kubelet(kubernetes, tmp_path, ["python", "-c", script]).running(),
        pytest.raises(error, match=message),
    ):
        jobs.run(template(tmp_path, workers=2), name=error.__name__.lower(), folder="unused")
    assert_nothing_is_left(kubernetes)


def test_a_multi_host_slice_takes_a_pod_on_each_host(kubernetes, jobs, tmp_path):
    labels = {GKE + key: value for key, value in (V6E | {"tpu-topology": "4x4"}).items()}
    capacity = {"cpu": 100, "memory": "400Gi", "pods": 100, TPU: 4}
    for host in range(4):
        node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": f"slice-{host}", "labels": labels},
            "spec": {"taints": [{"key": TPU, "value": "present", "effect": "NoSchedule"}]},
            "status": {"capacity": capacity, "allocatable": capacity},
        }
        kubernetes.create(node, namespaced=False)
    tpu = {"type": "tpu-v6e-slice", "topology": "4x4"}
    launcher = tasks(tmp_path, tpu=tpu)["AdaNetTrainer"]
    assert (
        kubernetes.scheduled(kubernetes.create(launcher.pod("waits"))["metadata"]["name"]) == "cpu"
    )

    # As on a slice, the first pod ends once all four are up, and the others serve until deleted.
    script = (
        "import glob, os, time\n"
        "while len(glob.glob('slice-*')) < 4 or os.environ['JOB_COMPLETION_INDEX'] != '0':\n"
        "    time.sleep(0.1)"
    )
    with Kubelet(kubernetes, tmp_path, ["python", "-c", script]).running() as kubelet:
        jobs.run(template(tmp_path, tpu=tpu), name="slice", folder="unused")
    hosts = {one["spec"]["nodeName"] for one in kubelet.seen.values()}
    assert hosts == {f"slice-{host}" for host in range(4)}
    assert_nothing_is_left(kubernetes)


def test_an_account_without_the_role_is_told_which_it_needs(kubernetes, jobs, tmp_path):
    with pytest.raises(InputError, match=r"deploy/workers/rbac\.yaml"):
        jobs_as(kubernetes, "default").run(template(tmp_path, workers=2), name="x", folder="unused")
