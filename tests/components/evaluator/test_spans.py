"""With several spans, the verdict rests on the recent ones."""

import numpy as np
import pytest
from scipy import special
from sklearn import metrics as sk

from adanet_tfx import files
from adanet_tfx.components.table_example_gen.component import DataSummary
from adanet_tfx.components.table_example_gen.summary import SUMMARY_FILE, SpanSummary, Summary
from adanet_tfx.tables.layout import Column, Layout
from tests.components.evaluator.executing import run_evaluator, write_examples
from tests.components.evaluator.linear import Linear, artifact, churn_rows


def summary_of(folder, *spans):
    label = Column(name="churn", kind="category", values=("no", "yes"))
    summary = Summary(
        layout=Layout(inputs=(), label=label, task="binary", task_reason="", left_out={}),
        spans=tuple(
            SpanSummary(
                name=f"span-{i}",
                digest="",
                rows={"train": 0, "eval": len(rows["a"])},
                files={"train": (), "eval": (f"Split-eval/{i}.gz",)},
            )
            for i, rows in enumerate(spans)
        ),
        recent_spans=1,
        unlabeled_rows=0,
        set_aside={},
        sampled={},
        warnings=(),
        held=(),
        **dict.fromkeys(("split_id", "store", "data_digest", "fingerprint"), ""),
    )
    made = artifact(DataSummary, folder)
    files.write_record(f"{made.uri}/{SUMMARY_FILE}", summary)
    return made


def test_old_rows_do_not_hide_drift(tmp_path):
    old, new = churn_rows(2000), churn_rows(300, seed=1, coefficients=(2, 1, 0))
    adapted = Linear.of(2, 1, 0)
    evaluation = run_evaluator(
        tmp_path,
        examples=write_examples(tmp_path, old, new),
        summary=summary_of(tmp_path, old, new),
        model=adapted.export(tmp_path),
        baseline_model=Linear.of(2, -1, 0).export(tmp_path),
    ).evaluation

    def loss(*spans):
        logits = np.concatenate([adapted.explain(rows)["logits"] for rows in spans])
        labels = np.concatenate([rows["churn"] == b"yes" for rows in spans])
        return sk.log_loss(labels, special.expit(np.float64(logits)))

    assert evaluation.blessed
    assert (evaluation.rows, evaluation.recent_rows) == (2300, 300)
    assert evaluation.metrics["loss"] == pytest.approx(loss(new))
    assert evaluation.window_metrics["loss"] == pytest.approx(loss(old, new))
    assert evaluation.window_baseline_metrics["loss"] < evaluation.window_metrics["loss"]
