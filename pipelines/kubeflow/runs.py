"""Starts a run on a KFP server and waits for it."""

import dataclasses
import datetime
import time
from typing import Any

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.kubeflow.connection import ServerError
from adanet_tfx.pipelines.kubeflow.names import kfp_name
from adanet_tfx.pipelines.kubeflow.service import Service, Version, listed, named, quietly

POLL_SECONDS = 10.0
_FAILED_POLLS = 6
_ACTIVE = ("PENDING", "RUNNING", "CANCELING", "PAUSED")
_ENDED = ("SUCCEEDED", "SKIPPED", "FAILED", "CANCELED")


@dataclasses.dataclass(frozen=True)
class Outcome:
    succeeded: bool
    description: str


def check_none_active(service: Service) -> None:
    """Refuses while this pipeline has a run going: no file lock spans the pods of two runs."""
    client, scope = service.client, {"namespace": service.namespace}
    pipelines = named(kfp_name(service.name), client.list_pipelines, "pipelines", **scope)
    ours = {pipeline.pipeline_id for pipeline in pipelines}
    active = {"key": "state", "operation": "IN", "string_values": {"values": _ACTIVE}}
    for run in listed(client.list_runs, "runs", where=active, **scope):
        if run.pipeline_version_reference and run.pipeline_version_reference.pipeline_id in ours:
            raise InputError(
                f"{service.name} is already running on the same root. Wait for that run, or "
                f"terminate it: {service.run_url(run.run_id)}"
            )


def start(service: Service, version: Version, parameters: dict[str, Any]) -> str:
    """Returns the new run's id."""
    now = datetime.datetime.now(datetime.timezone.utc)
    run = quietly(
        service.client.run_pipeline,
        job_name=f"{service.name} {now:%Y-%m-%d %H:%M:%S}",
        params=parameters,
        **service.launch_options(version),
    )
    return str(run.run_id)


def wait(service: Service, run_id: str, *, timeout: float) -> Outcome:
    """Polls until the run ends, riding out a minute of server faults.

    The SDK's own wait never returns for a cancelled run, and runs `gcloud` when a token expires.
    """
    deadline = time.monotonic() + timeout
    failed_polls = 0
    while True:
        try:
            run = service.client.get_run(run_id)
        except ServerError:
            failed_polls += 1
            if failed_polls == _FAILED_POLLS:
                raise
        else:
            failed_polls = 0
            if run.state in _ENDED:
                return _outcome(run)
        left = deadline - time.monotonic()
        if left <= 0:
            return Outcome(False, f"Stopped waiting after {timeout:g} s. The run goes on.")
        time.sleep(min(POLL_SECONDS, left))


def _outcome(run: Any) -> Outcome:
    if run.state != "FAILED":
        return Outcome(run.state == "SUCCEEDED", f"The run ended: {run.state}.")
    tasks = (run.run_details and run.run_details.task_details) or ()
    steps = ", ".join(sorted({task.display_name for task in tasks if task.state == "FAILED"}))
    return Outcome(
        False,
        f"The run ended: FAILED{f' in {steps}' if steps else ''}. The step's log says why; "
        "the Pusher's says if the run was held or its model rejected.",
    )
