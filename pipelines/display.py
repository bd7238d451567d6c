"""Runs as text for people, and as JSON for programs."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from tabulate import tabulate

from adanet_tfx.components.evaluator.evaluation import PAGE_NAME
from adanet_tfx.pipelines.history import Run
from adanet_tfx.pipelines.root import Root, numbered

_HEADLINE_METRICS = ("loss", "accuracy", "auc", "pr_auc", "rmse", "mae", "r2")
_MEMBERS_SHOWN = 8


def report_of(run: Run, root: Root) -> str | None:
    page = root.folder(run.number) / PAGE_NAME
    return str(page) if page.exists() else None


def as_json(run: Run, root: Root) -> dict[str, Any]:
    model = root.model_of(run)
    paths = {"model": model and str(model), "report": report_of(run, root)}
    return {"status": run.status} | dataclasses.asdict(run) | {"version": run.version} | paths


def outcome(run: Run, root: Root) -> str:
    """The last lines of a run: metrics, members, warnings, the decision and the paths."""
    blocks = []
    if run.metrics:
        columns = {"this model": run.metrics}
        if run.baseline_metrics:
            columns[f"baseline (version {run.baseline})"] = run.baseline_metrics
        names = [name for name in _HEADLINE_METRICS if name in run.metrics]
        rows = [[name, *(column.get(name) for column in columns.values())] for name in names]
        blocks.append(_table(rows, [f"on {run.rows['eval']:,} eval rows", *columns]))
    if run.members:
        heaviest = sorted(run.members, key=lambda member: -abs(member.weight))
        rows = [[member.name, member.weight] for member in heaviest[:_MEMBERS_SHOWN]]
        if rest := heaviest[_MEMBERS_SHOWN:]:
            rows.append([f"{len(rest)} more", sum(member.weight for member in rest)])
        blocks.append(_table(rows, ["member", "weight"], digits=".3f"))
    if run.warnings and run.status != "unchanged":
        blocks.append("\n".join(f"Warning: {warning}" for warning in run.warnings))
    paths = {"Model": root.model_of(run), "Report": report_of(run, root)}
    title = f"Pushed as version {run.version}" if run.status == "pushed" else run.status.title()
    lines = [f"{title}.", *(f"  {reason}" for reason in run.reasons)]
    blocks.append("\n".join(lines + [f"{name}: {path}" for name, path in paths.items() if path]))
    return "\n\n".join(blocks)


def history_json(root: Root) -> list[dict[str, Any]]:
    served, withdrawn = root.served_version(), numbered(root.withdrawn)
    return [
        as_json(run, root) | {"served": run.number == served, "withdrawn": run.number in withdrawn}
        for run in root.runs()
    ]


def history_table(root: Root) -> str:
    marks = dict.fromkeys(numbered(root.withdrawn), ", withdrawn")
    marks[root.served_version() or 0] = ", served"
    rows = [
        [
            run.number,
            run.finished[:16].replace("T", " "),
            _span_range(run.spans),
            sum(run.rows.values()),
            run.mode,
            run.metrics.get("loss"),
            (run.baseline_metrics or {}).get("loss"),
            run.status + marks.get(run.number, "") + ("" if run.version else f": {run.reasons[0]}"),
        ]
        for run in root.runs()
    ]
    return _table(
        rows, ["run", "finished (UTC)", "spans", "rows", "mode", "loss", "baseline", "decision"]
    )


def _span_range(names: Sequence[str]) -> str:
    return ", ".join(names) if len(names) < 3 else f"{names[0]} .. {names[-1]} ({len(names)})"


def _table(rows: Sequence[Sequence[Any]], headers: Sequence[str], digits: str = ".5g") -> str:
    return str(tabulate(rows, headers, tablefmt="plain", floatfmt=digits, missingval="-"))
