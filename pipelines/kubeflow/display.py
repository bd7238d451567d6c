"""What a step shows in the KFP UI, whose lineage view knows nothing of TFX's artifacts."""

import dataclasses
import html
import json
from collections.abc import Mapping
from pathlib import Path

METRICS_OUTPUT = "metrics"
PAGE_OUTPUT = "report"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Display:
    """A step's result, as KFP's Metrics and HTML outputs.

    Attributes:
        summary: A sentence or two for the step's log.
        page: A self-contained HTML page. By default it holds the summary.
        status: If `kubeflow.fail_on` lists it, the step fails, and with it the run.
    """

    summary: str
    metrics: Mapping[str, float] = dataclasses.field(default_factory=dict)
    page: str | None = None
    status: str | None = None


def publish(display: Display, *, executor_input: str, page_path: str) -> None:
    """Writes the files that KFP's launcher collects once the step's command has ended."""
    outputs = json.loads(executor_input)["outputs"]
    [artifact] = outputs["artifacts"][METRICS_OUTPUT]["artifacts"]
    measured = {"name": artifact.get("name", ""), "uri": artifact["uri"]}
    measured["metadata"] = dict(display.metrics)
    page = display.page or f'<meta charset="utf-8"><p>{html.escape(display.summary)}</p>'
    for path, content in (
        (
            outputs["outputFile"],
            json.dumps({"artifacts": {METRICS_OUTPUT: {"artifacts": [measured]}}}),
        ),
        (page_path, page),
    ):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(content, encoding="utf-8")
