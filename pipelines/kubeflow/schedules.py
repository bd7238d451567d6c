"""Keeps a pipeline at one schedule, on a server whose recurring runs cannot be edited."""

import datetime
from typing import Any

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.kubeflow import cron
from adanet_tfx.pipelines.kubeflow.config import Schedule
from adanet_tfx.pipelines.kubeflow.connection import ServerError
from adanet_tfx.pipelines.kubeflow.service import Service, Version, named

# The server fills in a default service account, so the description keeps the one asked for.
_MARK = "Managed by adanet-tfx."


def apply(service: Service, version: Version, wanted: Schedule) -> bool:
    """Makes `wanted` the one active schedule, and says whether that changed anything.

    The new one is created disabled and enabled only once the old are disabled, so a failure at
    any point leaves at most one active, and calling again finishes the job.
    """
    client, account = service.client, service.service_account
    settings = service.launch_options(version) | {
        "description": f"{_MARK} Runs as {account}." if account else _MARK,
        "cron_expression": cron.for_kfp(wanted.cron),
        "max_concurrency": str(wanted.max_concurrency),  # the API's int64 is a JSON string
        "no_catchup": not wanted.catch_up,
    }
    existing = _existing(service)
    kept = next((run for run in existing if _settings(run).items() <= settings.items()), None)
    kept = kept or client.create_recurring_run(job_name=service.name, enabled=False, **settings)
    others = [run for run in existing if run is not kept]
    try:
        _disable(service, others)
        if not _is_active(kept):
            client.enable_recurring_run(kept.recurring_run_id)
    except (InputError, ServerError) as error:
        raise type(error)(f"{error} No schedule may be active now: run this again.") from error
    for run in others:
        client.delete_recurring_run(run.recurring_run_id)
    return bool(others) or not _is_active(kept)


def pause(service: Service) -> None:
    _disable(service, _existing(service))


def remove(service: Service) -> None:
    for run in _existing(service):
        service.client.delete_recurring_run(run.recurring_run_id)


def describe(service: Service, *, now: datetime.datetime) -> str:
    lines = []
    for run in _existing(service):
        when = cron.from_kfp(run.trigger.cron_schedule.cron)
        if _is_active(run):
            lines.append(f'{service.name} runs at "{when}". Next:')
            lines += [f"  {time:%a %Y-%m-%d %H:%M %Z}" for time in cron.next_times(when, after=now)]
        else:
            lines.append(f'{service.name} is paused at "{when}".')
    return "\n".join(lines) or f"{service.name} has no schedule."


def _existing(service: Service) -> list[Any]:
    """Ours in any experiment, in case the configuration has moved to another. Active first."""
    runs = named(
        service.name,
        service.client.list_recurring_runs,
        "recurring_runs",
        namespace=service.namespace,
    )
    ours = [run for run in runs if (run.description or "").startswith(_MARK)]
    return sorted(ours, key=_is_active, reverse=True)


def _settings(run: Any) -> dict[str, Any]:
    reference = run.pipeline_version_reference
    return {
        "experiment_id": run.experiment_id,
        "version_id": reference and reference.pipeline_version_id,
        "description": run.description,
        "cron_expression": run.trigger.cron_schedule.cron,
        "max_concurrency": run.max_concurrency,
        "no_catchup": bool(run.no_catchup),
    }


def _is_active(run: Any) -> bool:
    return bool(run.status == "ENABLED")


def _disable(service: Service, runs: list[Any]) -> None:
    for run in filter(_is_active, runs):
        service.client.disable_recurring_run(run.recurring_run_id)
