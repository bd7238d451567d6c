"""The examples' packages and deploy/'s manifests, before the newest SDK and real Kubernetes."""

import contextlib
import subprocess
from pathlib import Path

import pytest
import requests
import yaml

from adanet_tfx.pipelines import config
from adanet_tfx.pipelines.kubeflow.adanet_package import compile_package
from tests.pipelines.kubeflow.backend import tasks_of
from tests.pipelines.kubeflow.cluster.servers import REPOSITORY, free_port, serving, tool, until

pytestmark = pytest.mark.cluster

GKE = "cloud.google.com/gke-"
GPU, TPU = "nvidia.com/gpu", "google.com/tpu"
V6E = {"tpu-accelerator": "tpu-v6e-slice"}
# GKE's labels, the taint and the accelerators. Decoys are roomiest, so only a rule keeps pods off.
NODES = {
    "cpu": ({}, None, {}),
    "spot": ({"spot": "true"}, (f"{GKE}spot", "true"), {}),
    "gpu": ({"accelerator": "nvidia-l4"}, (GPU, "present"), {GPU: 1}),
    "tpu": (V6E | {"tpu-topology": "2x2"}, (TPU, "present"), {TPU: 4}),
    "decoy-gpu": ({"accelerator": "nvidia-tesla-t4"}, (GPU, "present"), {GPU: 8}),
    "decoy-tpu": (V6E | {"tpu-topology": "2x4"}, (TPU, "present"), {TPU: 8}),
}


def judged(package):
    command = [tool("kfp-judge/bin/python"), "-I", str(Path(__file__).with_name("judge.py"))]
    return subprocess.run(command, input=package, capture_output=True, text=True)


def test_the_newest_sdk_parses_the_example_strictly(example):
    verdict = judged(compile_package(config.load(str(example))))
    assert verdict.stdout == "churn\n", verdict.stderr


@pytest.mark.parametrize("field", ["resourceCount", "tolerations"])
def test_the_newest_sdk_would_notice_an_unknown_field(write_config, field):
    package = compile_package(config.load(write_config()))
    assert 'no field named "slip"' in judged(package.replace(f"{field}:", "slip:")).stderr


class Kubernetes:
    def __init__(self, url, certificate):
        self.url = url
        self.session = requests.Session()
        self.session.trust_env = False
        self.session.verify = certificate
        self.session.headers["Authorization"] = "Bearer admin"

    def get(self, path):
        return self.session.get(self.url + path, timeout=60)

    def create(self, manifest, *, namespaced=True):
        group, kind = manifest["apiVersion"], manifest["kind"]
        path = "/api/v1" if group == "v1" else f"/apis/{group}"
        known = self.get(path).json()["resources"]
        plural = next(resource["name"] for resource in known if resource["kind"] == kind)
        path += f"/namespaces/default/{plural}" if namespaced else f"/{plural}"
        answer = self.session.post(
            self.url + path, json=manifest, params={"fieldValidation": "Strict"}, timeout=60
        )
        assert answer.status_code == 201, answer.text
        return answer.json()

    def scheduled(self, pod):
        """The node that the scheduler chose, or None once it has found that none fits."""

        def verdict():
            found = self.get(f"/api/v1/namespaces/default/pods/{pod}").json()
            return found["status"].get("conditions") and found

        return until(verdict, f"a verdict on {pod}")["spec"].get("nodeName")


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, certificate = free_port(), str(folder / "apiserver.crt")
    api = Kubernetes(f"https://127.0.0.1:{port}", certificate)
    (folder / "tokens").write_text("admin,admin,admin,system:masters\n")
    subprocess.run([tool("cluster/bin/openssl"), "genrsa", "-out", "key"], cwd=folder, check=True)
    kubeconfig = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [
            {"name": "c", "cluster": {"server": api.url, "certificate-authority": certificate}}
        ],
        "users": [{"name": "u", "user": {"token": "admin"}}],
    }
    (folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    etcd = [
        *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
        *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
        *(f"--initial-cluster=default={peer}", "--unsafe-no-fsync"),
    ]
    apiserver = [
        *(f"--etcd-servers={store}", f"--secure-port={port}", "--bind-address=127.0.0.1"),
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *("--cert-dir=.", "--token-auth-file=tokens", "--authorization-mode=RBAC"),
        *("--service-account-key-file=key", "--service-account-signing-key-file=key"),
        *(f"--service-account-issuer={api.url}", "--service-cluster-ip-range=10.0.0.0/24"),
        # No controller runs that would create accounts or lift a new node's taint.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    ]
    scheduler = ["--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false"]

    def ready():
        return api.get("/readyz").ok and api.get("/api/v1/namespaces/default").ok

    with contextlib.ExitStack() as stack:
        stack.enter_context(serving("etcd", etcd, folder=folder))
        stack.enter_context(serving("kube-apiserver", apiserver, folder=folder, ready=ready))
        add_nodes(api)
        add_volume(api)
        stack.enter_context(serving("kube-scheduler", scheduler, folder=folder))
        yield api


def add_nodes(api):
    for name, (labels, taint, accelerators) in NODES.items():
        size = 1000 if name.startswith("decoy") else 100
        capacity = {"cpu": size, "memory": f"{4 * size}Gi", "pods": size} | accelerators
        taints = [{"key": taint[0], "value": taint[1], "effect": "NoSchedule"}] if taint else []
        node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": {GKE + k: v for k, v in labels.items()}},
            "spec": {"taints": taints},
            "status": {"capacity": capacity, "allocatable": capacity},
        }
        api.create(node, namespaced=False)


def add_volume(api):
    """Creates deploy/'s claim, bound as a storage provisioner would bind it."""
    claim = next(yaml.safe_load_all((REPOSITORY / "deploy/volume.yaml").read_text()))
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    claim["spec"]["volumeName"] = "share"
    spec = {"accessModes": ["ReadWriteMany"], "capacity": {"storage": "1Ti"}}
    volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "share"}}
    api.create(volume | {"spec": spec | {"hostPath": {"path": "/share"}}}, namespaced=False)
    api.create(claim)


def test_the_scheduler_puts_each_step_on_its_pool(kubernetes, example):
    pool, placed = example.stem, {}
    for name, task in tasks_of(compile_package(config.load(str(example)))).items():
        pod = kubernetes.create(task.pod(f"{pool}-{name.lower()}"))
        placed[name] = kubernetes.scheduled(pod["metadata"]["name"])
    assert placed.pop("AdaNetTrainer") == pool
    assert set(placed.values()) == {"spot" if pool == "spot" else "cpu"}


def test_a_trainer_without_its_toleration_would_stay_pending(kubernetes, write_config):
    path = write_config(trainer={"gpu": {"type": "nvidia-tesla-t4"}})
    trainer = tasks_of(compile_package(config.load(path)))["AdaNetTrainer"]
    kubernetes.create(trainer.pod("tolerant"))
    del trainer.platform["tolerations"]
    kubernetes.create(trainer.pod("intolerant"))
    assert kubernetes.scheduled("tolerant") == "decoy-gpu"
    assert kubernetes.scheduled("intolerant") is None


def test_the_manifests_are_accepted_and_the_account_cannot_read_the_password(kubernetes):
    for path in sorted((REPOSITORY / "deploy").glob("*.yaml")):
        for manifest in yaml.safe_load_all(path.read_text()):
            if manifest["kind"] != "PersistentVolumeClaim":  # the fixture has created it
                kubernetes.create(manifest)

    def may_read(secret):
        attributes = {"namespace": "default", "verb": "get", "resource": "secrets", "name": secret}
        spec = {
            "user": "system:serviceaccount:default:adanet-tfx",
            "resourceAttributes": attributes,
        }
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
        return kubernetes.create(review | {"spec": spec}, namespaced=False)["status"]["allowed"]

    until(lambda: may_read("mlpipeline-minio-artifact"), "the role to take effect")
    assert not may_read("mlmd-credentials")
