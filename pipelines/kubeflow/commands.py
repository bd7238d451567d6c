"""`adanet-tfx compile | submit | schedule`. Handlers import late, so that `--help` is instant."""

import argparse
import datetime
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines import process

if TYPE_CHECKING:
    from adanet_tfx.pipelines.config import Config
    from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig
    from adanet_tfx.pipelines.kubeflow.service import Service

TOKEN_VARIABLE = "KFP_TOKEN"

Handler = Callable[[argparse.Namespace], int]


def add_commands(subparsers: Any) -> None:
    def command(name: str, handler: Handler) -> argparse.ArgumentParser:
        parser: argparse.ArgumentParser = subparsers.add_parser(
            name, help=handler.__doc__, description=handler.__doc__
        )
        parser.add_argument("--config", required=True, metavar="FILE", help="the pipeline's YAML")
        parser.set_defaults(handler=handler)
        return parser

    compile_ = command("compile", _compile)
    compile_.add_argument("--output", required=True, metavar="FILE", help="the YAML to write")

    submit = command("submit", _submit)
    _add_server_options(submit)
    submit.add_argument("--data", metavar="PATH", help="this run's data, as the pods see it")
    submit.add_argument(
        "--time-budget", type=_seconds, metavar="SECONDS", help="this run's time for the search"
    )
    submit.add_argument(
        "--wait",
        nargs="?",
        type=_seconds,
        const=float("inf"),
        metavar="SECONDS",
        help="wait until the run ends, or for SECONDS at most",
    )

    schedule = command("schedule", _schedule)
    _add_server_options(schedule)
    action = schedule.add_mutually_exclusive_group()
    action.add_argument("--cron", help="five fields, in UTC (default: kubeflow.schedule)")
    action.add_argument("--list", action="store_true", help="show the schedule, change nothing")
    action.add_argument("--pause", action="store_true", help="stop it until scheduled again")
    action.add_argument("--remove", action="store_true", help="delete it")


def _add_server_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", required=True, metavar="URL", help="the KFP server")
    parser.add_argument("--namespace", help="your namespace on a multi-user installation")
    parser.add_argument(
        "--token-file", metavar="FILE", help=f"holds a bearer token (default: ${TOKEN_VARIABLE})"
    )
    parser.add_argument("--ca-file", metavar="FILE", help="the authority behind the server's TLS")
    parser.add_argument(
        "--request-timeout",
        type=_seconds,
        default=60.0,
        metavar="SECONDS",
        help="how long to wait for each answer (default: 60)",
    )


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f'"{text}" is not a positive number of seconds')


def _reporting_server_faults(handler: Handler) -> Handler:
    @functools.wraps(handler)
    def reporting(args: argparse.Namespace) -> int:
        process.quieten_imports()
        from adanet_tfx.pipelines.kubeflow.connection import ServerError

        try:
            return handler(args)
        except ServerError as error:
            print(f"adanet-tfx: {error}", file=sys.stderr)
            return 1

    return reporting


def _compile(args: argparse.Namespace) -> int:
    """Compile the pipeline for Kubeflow Pipelines."""
    process.quieten_imports()
    config, _ = _load(args)
    package = _package(config)
    try:
        Path(args.output).parent.mkdir(parents=True, exist_ok=True)
        Path(args.output).write_text(package)
    except OSError as error:
        raise InputError(f"Cannot write --output {args.output}: {error.strerror}.") from error
    print(f"Wrote {args.output}")
    return 0


@_reporting_server_faults
def _submit(args: argparse.Namespace) -> int:
    """Start one run on Kubeflow Pipelines."""
    from adanet_tfx.pipelines.kubeflow import runs

    config, cluster = _load(args)
    service = _service(args, config, cluster)
    given = {"data": args.data, "time_budget": args.time_budget}
    parameters = {name: value for name, value in given.items() if value is not None}
    if "time_budget" in parameters and config.time_budget is None:
        raise InputError(f"--time-budget needs a time_budget in {args.config} to replace.")
    runs.check_none_active(service)
    run_id = runs.start(service, service.upload(_package(config)), parameters)
    print(service.run_url(run_id), flush=True)
    if args.wait is None:
        return 0
    outcome = runs.wait(service, run_id, timeout=args.wait)
    print(outcome.description)
    return 0 if outcome.succeeded else 1


@_reporting_server_faults
def _schedule(args: argparse.Namespace) -> int:
    """Create, change, list, pause or remove the pipeline's schedule on Kubeflow Pipelines."""
    from adanet_tfx.pipelines.kubeflow import cron, schedules
    from adanet_tfx.pipelines.kubeflow.config import Schedule

    config, cluster = _load(args)
    service = _service(args, config, cluster)
    if args.pause:
        schedules.pause(service)
    elif args.remove:
        schedules.remove(service)
    elif not args.list:
        wanted = cluster.schedule
        if args.cron:
            cron.normalized(args.cron)
            wanted = Schedule(**(wanted.model_dump() if wanted else {}) | {"cron": args.cron})
        if wanted is None:
            raise InputError(f'Add `schedule: "0 2 * * *"` under kubeflow: in {args.config}.')
        changed = schedules.apply(service, service.upload(_package(config)), wanted)
        print("Scheduled." if changed else "The schedule is already up to date.")
    print(schedules.describe(service, now=datetime.datetime.now(datetime.timezone.utc)))
    return 0


def _load(args: argparse.Namespace) -> tuple["Config", "KubeflowConfig"]:
    from adanet_tfx.pipelines.config import load

    config = load(args.config)
    if config.kubeflow is None:
        raise InputError(
            f"{args.config} has no kubeflow: section. Add one with image, volume and metadata."
        )
    config.kubeflow.check_shared(config.root, what=f"{args.config}: root")
    if not config.kubeflow.is_shared(config.data):
        print(
            f"adanet-tfx: pods can read {config.data} only if it is in the image.", file=sys.stderr
        )
    return config, config.kubeflow


def _package(config: "Config") -> str:
    from adanet_tfx.pipelines.kubeflow.adanet_package import compile_package

    return compile_package(config)


def _service(args: argparse.Namespace, config: "Config", cluster: "KubeflowConfig") -> "Service":
    from adanet_tfx.pipelines.kubeflow.connection import connect
    from adanet_tfx.pipelines.kubeflow.service import Service

    token = os.environ.get(TOKEN_VARIABLE)
    if args.token_file:
        try:
            token = Path(args.token_file).read_text(errors="replace")
        except OSError as error:
            raise InputError(f"Cannot read {args.token_file}: {error.strerror}.") from error
    client = connect(args.host, token=token, ca_file=args.ca_file, timeout=args.request_timeout)
    return Service(
        client=client,
        host=args.host,
        name=config.name,
        experiment=cluster.experiment or config.name,
        # The SDK would apply its own saved namespace to only some of the requests.
        namespace=args.namespace or cluster.namespace or client.get_user_namespace() or None,
        service_account=cluster.service_account,
    )
