"""The `adanet-tfx` command. Handlers import late, so that each pays only for what it uses."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import adanet_tfx
from adanet_tfx.errors import InputError
from adanet_tfx.pipelines import process
from adanet_tfx.pipelines.kubeflow import commands as kubeflow

if TYPE_CHECKING:
    from adanet_tfx.pipelines.root import Root

TASKS = ("binary", "multiclass", "regression")
EXIT_STATUSES = """exit status: 0 pushed or unchanged; 3 rejected or held; 2 bad input or usage;
1 anything else"""


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        status: int = args.handler(args)
        sys.stdout.flush()
        return status
    except InputError as error:
        print(f"adanet-tfx: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 1
    except BrokenPipeError:  # as under `| head`; Python would try to flush once more
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        print(f"adanet-tfx: {error}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="adanet-tfx",
        description="Grows an AdaNet ensemble on a table, and pushes it if it is the better one.",
        epilog=EXIT_STATUSES,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {adanet_tfx.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(handler: Callable[[argparse.Namespace], int], *, on_root: bool = True) -> Any:
        name, summary = handler.__name__.lstrip("_"), handler.__doc__
        sub = subparsers.add_parser(name, help=summary, description=summary, epilog=EXIT_STATUSES)
        sub.set_defaults(handler=handler)
        if on_root:
            sub.add_argument("--root", metavar="DIR", help="where models and state are kept")
            sub.add_argument("--config", metavar="FILE", help="a YAML file; flags override it")
        return sub

    data = {"metavar": "PATH", "help": "a table, a folder of tables, or a folder of span folders"}
    label = {"metavar": "NAME", "help": "the column to predict"}

    init = command(_init, on_root=False)
    init.add_argument("--data", required=True, **data)
    init.add_argument("--label", required=True, **label)
    init.add_argument("--root", metavar="DIR", help="default: a folder beside the config file")
    init.add_argument(
        "--output", metavar="FILE", default="adanet.yaml", help="default: %(default)s"
    )

    run = command(_run)
    run.add_argument("--data", **data)
    run.add_argument("--label", **label)
    run.add_argument("--task", choices=TASKS, help="default: inferred from the label")
    run.add_argument("--time-budget", type=float, metavar="SECONDS", help="for the search (60)")
    run.add_argument("--json", action="store_true", help="print the outcome as one JSON object")

    predict = command(_predict)
    predict.add_argument("--model", metavar="DIR", help="a SavedModel, in place of the served one")
    predict.add_argument("--data", required=True, metavar="PATH", help="the rows to predict")
    predict.add_argument("--output", metavar="FILE", help="default: standard output")
    predict.add_argument(
        "--keep", action="append", default=[], metavar="COLUMN", help="copy it to the output"
    )

    command(_history).add_argument("--json", action="store_true", help="print a JSON list")
    command(_report).add_argument("--run", type=int, metavar="N", help="default: the latest")
    command(_rollback).add_argument(
        "--to", type=int, metavar="VERSION", help="default: the one before the served one"
    )
    command(_accept).add_argument("--span", metavar="NAME", help="one of the spans set aside")
    kubeflow.add_commands(subparsers)
    return parser


def _init(args: argparse.Namespace) -> int:
    """Write a commented config file for a table."""
    from adanet_tfx.pipelines import starter

    starter.write(args.output, data=args.data, label=args.label, root=args.root)
    print(f"Wrote {args.output}. Next: adanet-tfx run --config {args.output}")
    return 0


def _run(args: argparse.Namespace) -> int:
    """Train on whatever is new, and push the model if it is blessed."""
    from adanet_tfx.pipelines import config, display, local, terminal
    from adanet_tfx.pipelines.root import Root

    flags = {name: getattr(args, name) for name in config.FLAGS}
    settings = config.load(args.config, **flags)
    try:
        with terminal.progress():
            run = local.run(settings, around_tfx=terminal.chatter_to_log)
    except terminal.RunFailed as error:
        print(f"adanet-tfx: {error}", file=sys.stderr)
        return 1
    root = Root(settings.root)
    print(json.dumps(display.as_json(run, root)) if args.json else display.outcome(run, root))
    return run.exit_status


def _predict(args: argparse.Namespace) -> int:
    """Write predictions for a table, as CSV."""
    from adanet_tfx.pipelines import config

    process.quieten_imports()
    if args.model and args.root:
        raise InputError("Pass --model or --root, not both.")
    model = args.model or _root(args).served_model()
    format_ = config.format_of(args.config)

    from adanet_tfx.pipelines.predict import predict

    predict(model, args.data, output=args.output, keep=args.keep, format=format_)
    return 0


def _history(args: argparse.Namespace) -> int:
    """List the runs, with their spans, metrics and decisions."""
    from adanet_tfx.pipelines import display

    root = _root(args)
    print(json.dumps(display.history_json(root)) if args.json else display.history_table(root))
    return 0


def _report(args: argparse.Namespace) -> int:
    """Print the path of a run's HTML report."""
    from adanet_tfx.pipelines import display

    root = _root(args)
    runs = [run for run in reversed(root.runs()) if args.run in (None, run.number)]
    page = next(filter(None, (display.report_of(run, root) for run in runs)), None)
    if page is None:
        which = "" if args.run is None else f" for run {args.run}"
        raise InputError(f"{root.path} has no report{which}. `adanet-tfx history` lists the runs.")
    print(page)
    return 0


def _rollback(args: argparse.Namespace) -> int:
    """Serve an earlier model again, and make it the baseline."""
    from adanet_tfx.pipelines import rollback, terminal

    root = _root(args)
    with terminal.progress():
        withdrawn = ", ".join(map(str, rollback.roll_back(root, to=args.to)))
    print(f"Withdrew version {withdrawn}. Serving {root.served_model()}")
    return 0


def _accept(args: argparse.Namespace) -> int:
    """Accept the change in the data that held a run."""
    from adanet_tfx import files
    from adanet_tfx.components.table_example_gen.accept import accept
    from adanet_tfx.pipelines import terminal
    from adanet_tfx.pipelines.root import RootState

    root = _root(args)
    with terminal.progress(), root.locked():
        lines = accept(str(root.data), span=args.span)
        files.write_record(str(root.state_file), RootState(outgrown=root.served_version()))
    print("\n".join(lines))
    return 0


def _root(args: argparse.Namespace) -> "Root":
    from adanet_tfx.pipelines import config_file
    from adanet_tfx.pipelines.root import Root

    if args.root:
        return Root.existing(config_file.absolute(args.root))
    if not args.config:
        raise InputError("Pass --root DIR or --config FILE.")
    fields = config_file.read(args.config)
    if not isinstance(root := fields.get("root"), str):
        raise InputError(f"{args.config} names no root. Add root: to it, or pass --root.")
    if fields.get("kubeflow") and not Root(root).path.exists():
        raise InputError(
            f"{root} is not here. If it is on the cluster's volume, run this command in a pod "
            "that mounts the volume, such as adanet-tfx-toolbox."
        )
    return Root.existing(root)
