"""A real kube-apiserver and scheduler, with nodes labelled and tainted as GKE's pools are."""

import contextlib
import subprocess

import requests
import yaml

from tests.pipelines.kubeflow.cluster.servers import REPOSITORY, free_port, serving, tool, until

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


@contextlib.contextmanager
def control_plane(folder):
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
    api.kubeconfig = folder / "kubeconfig"
    api.kubeconfig.write_text(yaml.safe_dump(kubeconfig))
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
