"""The Indexed Job of a Trainer on several machines, and the Service that names its pods."""

import base64
import copy
import json
from typing import Any

from adanet_tfx.pipelines.kubeflow.accelerators import Gpu, Tpu
from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig, Step

Manifest = dict[str, Any]

LABEL = "adanet-tfx/job"
PORT = 8470
_INDEX = "JOB_COMPLETION_INDEX"


def template(
    step: Step, accelerator: Gpu | Tpu | None, pods: int, config: KubeflowConfig
) -> Manifest:
    """Returns all of the Job that is known when the pipeline is compiled."""
    limits: Manifest = {"memory": step.memory} if step.memory else {}
    environment = {}
    if accelerator:
        limits[accelerator.RESOURCE] = accelerator.count
        environment = accelerator.environment
    mounts = [{"name": "data", "mountPath": v.mount_path} for v in [config.volume] if v]
    claims = [{"claimName": v.claim} for v in [config.volume] if v]
    container = {
        "name": "worker",
        "image": step.image,
        "command": ["python", "-m", "adanet_tfx.pipelines.kubeflow.worker"],
        "env": [{"name": name, "value": value} for name, value in environment.items()],
        "resources": {"limits": limits, "requests": {"cpu": step.cpu} if step.cpu else {}},
        "volumeMounts": mounts,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    pod = {
        "restartPolicy": "Never",
        "containers": [container],
        "nodeSelector": step.node_selector,
        "tolerations": step.pod_tolerations,
        "imagePullSecrets": [{"name": secret} for secret in config.image_pull_secrets],
        "volumes": [{"name": "data", "persistentVolumeClaim": claim} for claim in claims],
    }
    # A sidecar, which Kubeflow's namespaces inject, would keep the Job from ever completing.
    annotations = {"sidecar.istio.io/inject": "false"} | step.annotations
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "spec": {
            "completionMode": "Indexed",
            "completions": pods,
            "parallelism": pods,
            # A worker cannot rejoin. KFP retries the step, and all resume from the checkpoint.
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": 24 * 3600,
            "template": {"metadata": {"annotations": annotations}, "spec": pod},
        },
    }


def encode(job_template: Manifest) -> str:
    """KFP would read braces in an argument as its own placeholders."""
    return base64.b64encode(json.dumps(job_template, sort_keys=True).encode()).decode()


def decode(text: str) -> Manifest:
    return dict(json.loads(base64.b64decode(text)))


def manifests(
    job_template: Manifest, *, name: str, folder: str, launcher: Manifest
) -> tuple[Manifest, Manifest]:
    """Returns the Service and the Job.

    Args:
        folder: Where the workers find their work.
        launcher: The pod that starts them. They use its account, and are deleted with it.
    """
    owner = {key: launcher["metadata"][key] for key in ("name", "uid")}
    metadata = {"name": name, "ownerReferences": [{"apiVersion": "v1", "kind": "Pod", **owner}]}
    job = copy.deepcopy(job_template)
    job["metadata"] = metadata
    pod = job["spec"]["template"]
    pod["metadata"]["labels"] = {LABEL: name}
    pod["spec"]["subdomain"] = name
    pod["spec"]["serviceAccountName"] = launcher["spec"].get("serviceAccountName")

    workers = [f"{name}-{i}.{name}:{PORT}" for i in range(job["spec"]["completions"])]
    tf_config = json.dumps(
        {"cluster": {"worker": workers}, "task": {"type": "worker", "index": ""}}
    )
    index = {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
    [container] = pod["spec"]["containers"]
    container["args"] = [folder.replace("$", "$$")]  # Kubernetes expands $(NAME), as just below
    container["env"] += [
        {"name": _INDEX, "valueFrom": {"fieldRef": index}},
        {"name": "TF_CONFIG", "value": tf_config.replace('""', f"$({_INDEX})")},
    ]
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata,
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": {LABEL: name},
            "ports": [{"name": "tcp-tensorflow", "port": PORT}],
        },
    }
    return service, job
