"""A small table with a learnable label, and settings that search it in a moment."""

import numpy as np
import pandas as pd

from adanet_tfx import pipelines

QUICK_SEARCH = {"max_iterations": 1, "max_iteration_steps": 20, "networks": False}


def customers(rows=800, seed=0):
    rng = np.random.default_rng(seed)
    tenure, plan = rng.integers(1, 72, rows), rng.choice(["basic", "plus", "family"], rows)
    charge = rng.uniform(20, 120, rows).round(2)
    odds = (charge - 70) / 12 - (tenure - 36) / 10 + (plan == "basic")
    return pd.DataFrame({
        "tenure": tenure,
        "charge": np.where(rng.random(rows) < 0.05, np.nan, charge),
        "plan": plan,
        "Churn": np.where(rng.logistic(size=rows) < odds, "Yes", "No"),
    })  # fmt: skip


def add_span(folder, number, table=None):
    path = folder / "data" / f"span-{number}" / "rows.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    (customers(seed=number) if table is None else table).to_csv(path, index=False)
    return path


def settings(folder, **changes):
    """The keys of a config file. The tolerance keeps chance from rejecting a retrained model."""
    return {
        "data": str(folder / "data"),
        "root": str(folder / "root"),
        "label": "Churn",
        "time_budget": None,
        "search": QUICK_SEARCH,
        "evaluator": {"tolerance": 1},
    } | changes


def config(folder, **changes):
    return pipelines.Config(**settings(folder, **changes))
