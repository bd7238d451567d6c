"""What the AdaNet pipeline's steps show in the KFP UI."""

import os
from typing import Any, get_args

from adanet_tfx import files
from adanet_tfx.components.evaluator import evaluation
from adanet_tfx.pipelines import history
from adanet_tfx.pipelines.kubeflow.display import Display


def evaluator(outputs: Any) -> Display:
    [artifact] = outputs["evaluation"]
    path = os.path.join(artifact.uri, evaluation.FILE_NAME)
    verdict = files.read_record(path, evaluation.Evaluation)
    baseline = {f"baseline_{name}": v for name, v in (verdict.baseline_metrics or {}).items()}
    return Display(
        summary=f"{'Blessed' if verdict.blessed else 'Not blessed'}. {verdict.reason}",
        metrics={"blessed": int(verdict.blessed), **verdict.metrics, **baseline},
        page=files.read_bytes(os.path.join(artifact.uri, evaluation.PAGE_NAME)).decode(),
    )


def pusher(outputs: Any) -> Display:
    [artifact] = outputs["run"]
    run = files.read_record(os.path.join(artifact.uri, history.FILE_NAME), history.Run)
    serving = [f"Serving version {run.version}."] if run.version else []
    warnings = [f"Warning: {warning}" for warning in run.warnings]
    return Display(
        summary=" ".join([f"{run.status.title()}.", *serving, *run.reasons, *warnings]),
        metrics={status: int(status == run.status) for status in get_args(history.Status)},
        status=run.status,
    )
