"""Many nights of retraining, each judged on new eval rows."""

import numpy as np

from adanet_tfx.components.evaluator import decision
from adanet_tfx.components.evaluator.baseline import Rival
from adanet_tfx.components.evaluator.measurement import measure_batch
from adanet_tfx.components.evaluator.tally import ANCHOR, BASELINE, MODEL
from adanet_tfx.components.evaluator.uncertainty import assign_buckets
from tests.components.evaluator.linear import Linear, churn_rows

NIGHTS, ROWS = 150, 2000
TRUTH = np.array([0.5, -0.3, 0])  # Weak, so that an error costs about the same in any direction.
RIVAL = Rival(path="", model_id="earlier", card=None, misfit=None)


def pushes(*, decay, anchored):
    """Each night's model lies `decay` further from the truth than the served one, in any direction.

    Returns the distance of each model pushed.
    """
    rng = np.random.default_rng(0)

    def model_at(distance):
        direction = rng.normal(size=3)
        return Linear.of(*TRUTH + distance * direction / np.linalg.norm(direction))

    distances = [0.05]
    served = anchor = model_at(distances[0])
    checks = [decision.check_baseline, *[decision.check_anchor] * anchored]
    for night in range(NIGHTS):
        model = model_at(distances[-1] + decay)
        models = {MODEL: model, BASELINE: served, ANCHOR: anchor}
        buckets = assign_buckets(ROWS, seed=(night,))
        rows = churn_rows(ROWS, night, coefficients=TRUTH)
        tally = measure_batch(models, rows, buckets, (), recent=True)
        if all(check(model.card, tally, RIVAL, tolerance=0).passed for check in checks):
            served = model
            anchor = model if decision.clearly_beats(ANCHOR, model.card, tally) else anchor
            distances.append(distances[-1] + decay)
    return distances


def test_equally_good_models_keep_production_fresh():
    assert len(pushes(decay=0, anchored=True)) > NIGHTS / 4


def test_the_anchor_stops_a_walk_downhill_that_the_baseline_alone_allows():
    free, held = (pushes(decay=0.01, anchored=anchored)[-1] for anchored in (False, True))
    assert held < 0.25 < 0.5 < free
