"""Runs a Kubernetes Job to its end: starts it, waits for it, relays its failure and cleans up."""

import contextlib
import json
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kubernetes
import urllib3
from kubernetes.client.rest import ApiException

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.kubeflow import job_spec
from adanet_tfx.pipelines.kubeflow.job_spec import Manifest

_log = logging.getLogger(__name__)

POLL_SECONDS = 2.0
_PATIENCE_SECONDS = 300  # with an API server that is down, or with pods that will not go
_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class JobFailedError(RuntimeError):
    pass


class Jobs:
    """One namespace's Jobs, as seen from the pod called `launcher`."""

    def __init__(self, client: Any, namespace: str, launcher: str) -> None:
        self._core = kubernetes.client.CoreV1Api(client)
        self._batch = kubernetes.client.BatchV1Api(client)
        self._namespace, self._launcher = namespace, launcher

    @classmethod
    def from_pod(cls) -> "Jobs":
        """Uses the pod's own account, and the API server that the kubelet names."""
        kubernetes.config.load_incluster_config()
        return cls(
            kubernetes.client.ApiClient(), _NAMESPACE_FILE.read_text(), os.environ["HOSTNAME"]
        )

    def run(self, template: Manifest, *, name: str, folder: str) -> None:
        launcher = self._call(self._core.read_namespaced_pod, name=self._launcher)
        if launcher is None:
            raise JobFailedError(f"There is no pod {self._launcher} in {self._namespace}.")
        service, job = job_spec.manifests(template, name=name, folder=folder, launcher=launcher)
        self._remove(name)  # an earlier attempt may have been killed before it could
        try:
            self._call(self._core.create_namespaced_service, body=service)
            self._call(self._batch.create_namespaced_job, body=job)
            _log.info("Started the workers. To follow them: kubectl logs -f -l %s", _selector(name))
            self._wait(name)
        finally:
            self._show_log(name)
            self._remove(name)

    def _wait(self, name: str) -> None:
        while job := self._call(self._batch.read_namespaced_job, name=name):
            reached = {
                c["type"]: c for c in job["status"].get("conditions", ()) if c["status"] == "True"
            }
            # The chief ends last, or alone if the others only serve a TPU slice.
            if job["status"].get("completedIndexes", "").startswith("0"):
                return
            if failed := reached.get("FailureTarget") or reached.get("Failed"):
                raise self._failure(name, failed.get("message", ""))
            time.sleep(POLL_SECONDS)
        raise JobFailedError(f"The Job {name} was deleted before it finished.")

    def _failure(self, name: str, summary: str) -> Exception:
        """Puts first the worker that failed first, since the rest only report having lost it."""
        ends = [
            (end.get("finishedAt") or "", pod["metadata"]["name"], end)
            for pod in self._pods(name)
            for container in pod["status"].get("containerStatuses", ())
            if (end := container["state"].get("terminated")) and end["exitCode"]
        ]
        lines = [f"The Job {name} failed: {summary}"]
        for _, pod, end in sorted(ends, key=lambda ended: ended[:2]):
            if end["exitCode"] == 2:
                return InputError(end.get("message", "").strip().rpartition("InputError: ")[2])
            lines.append(f"{pod} exited with {end['exitCode']} ({end.get('reason', 'Error')}).")
            lines.append(end.get("message", "").rstrip())
        return JobFailedError("\n".join(filter(None, lines)))

    def _show_log(self, name: str) -> None:
        """Copies the chief's log into the step's own, which outlives the Job."""
        with contextlib.suppress(ApiException, urllib3.exceptions.HTTPError, InputError):
            for pod in self._pods(name):
                if (chief := pod["metadata"]["name"]).startswith(f"{name}-0-"):
                    text = self._core.read_namespaced_pod_log(
                        chief, self._namespace, tail_lines=2000, _request_timeout=60
                    )
                    _log.info("The log of %s:\n%s", chief, text)

    def _remove(self, name: str) -> None:
        """Returns once no worker is left that could write to the search's folder."""
        self._call(self._batch.delete_namespaced_job, name=name, propagation_policy="Background")
        self._call(self._core.delete_namespaced_service, name=name)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline and any(
            pod["status"].get("phase") == "Running" for pod in self._pods(name)
        ):
            time.sleep(POLL_SECONDS)

    def _pods(self, name: str) -> Any:
        return self._call(self._core.list_namespaced_pod, label_selector=_selector(name))["items"]

    def _call(self, request: Callable[..., Any], **arguments: Any) -> Any:
        """Returns the answer as JSON, or None for what is not there. Outlasts a short outage."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        options = {"namespace": self._namespace, "_preload_content": False, "_request_timeout": 60}
        while True:
            try:
                return json.loads(request(**options, **arguments).data)
            except (ApiException, urllib3.exceptions.HTTPError) as error:
                status = getattr(error, "status", None) or 500
                if status == 404:
                    return None
                if status == 403:
                    raise InputError(
                        f"Kubernetes refused: {json.loads(error.body)['message']}. To start "
                        "workers, the run's service account needs deploy/workers/rbac.yaml."
                    ) from error
                if (status < 500 and status != 429) or time.monotonic() > deadline:
                    raise
            time.sleep(POLL_SECONDS)


def _selector(name: str) -> str:
    return f"{job_spec.LABEL}={name}"
