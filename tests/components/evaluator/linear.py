"""Ensembles of linear members whose every logit is known, exported in the product's format."""

import itertools
import os
import uuid
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf
from scipy import special
from tfx.types import standard_artifacts

from adanet_tfx import files, reports
from adanet_tfx.features import Feature
from adanet_tfx.model_card import CARD_PATH, HeadCard, ModelCard

CHURN = HeadCard(name="churn", task="binary", logits_dimension=1, classes=("no", "yes"))


@dataclass
class Linear:
    """`members` maps a name to its weight and its coefficients, [features, logits]."""

    members: dict
    heads: tuple = (CHURN,)
    features: tuple = ("a", "b", "c")
    explains: bool = True
    serving_offset: float = 0.0
    model_id: str = field(default_factory=lambda: uuid.uuid4().hex[:8])

    @classmethod
    def of(cls, *coefficients, **options):
        return cls({"t0_only": (1.0, np.reshape(coefficients, (len(coefficients), -1)))}, **options)

    @property
    def card(self):
        return ModelCard(
            model_id=self.model_id,
            features=tuple(Feature(name=name, kind="float") for name in self.features),
            input_names={name: f"x{i}" for i, name in enumerate(self.features)},
            heads=self.heads,
            members=tuple(
                reports.MemberReport(name=name, weight=weight, complexity=1, parameters=np.size(c))
                for name, (weight, c) in self.members.items()
            ),
            parameters=sum(np.size(c) for _, c in self.members.values()),
        )

    def explain(self, columns, stack=np.stack):
        x = stack([columns[name] for name in self.features], 1)
        alone = [x @ np.float32(coefficients) for _, coefficients in self.members.values()]
        shares = [w * one for (w, _), one in zip(self.members.values(), alone, strict=True)]
        return {
            "logits": sum(shares),
            "member_logits": stack(alone, 1),
            "contributions": stack(shares, 1),
        }

    def export(self, folder):
        """Returns a Model artifact."""
        names = self.card.input_names

        def explain(**raw):
            return self.explain({name: raw[key] for name, key in names.items()}, tf.stack)

        def predict(**raw):
            parts = tf.split(explain(**raw)["logits"], [h.logits_dimension for h in self.heads], 1)
            keys = [f"{h.name}/logits" for h in self.heads] if len(parts) > 1 else ["logits"]
            return dict(zip(keys, parts, strict=True))

        def serve(examples):
            spec = dict.fromkeys(names, tf.io.FixedLenFeature([], tf.float32, np.nan))
            parsed = tf.io.parse_example(examples, spec)
            outputs = predict(**{key: parsed[name] for name, key in names.items()})
            return {name: value + self.serving_offset for name, value in outputs.items()}

        def traced(function, **specs):
            return tf.function(function, autograph=False).get_concrete_function(**specs)

        raw = {key: tf.TensorSpec([None], tf.float32, key) for key in names.values()}
        signatures = {"serving_default": traced(serve, examples=tf.TensorSpec([None], tf.string))}
        if self.explains:
            signatures["subnetwork_logits"] = traced(explain, **raw)
        else:
            signatures["predict"] = traced(predict, **raw)
        model = artifact(standard_artifacts.Model, folder)
        tf.saved_model.save(tf.Module(), f"{model.uri}/Format-Serving", signatures)
        files.write_record(f"{model.uri}/Format-Serving/{CARD_PATH}", self.card)
        return model

    def search(self, *, tried=10, held_out=True, **skill):
        """A search that ended in this model, with `skill` on its selection rows."""
        metrics = {"loss": skill["loss"], "adanet_loss": skill["loss"]}
        candidates = tuple(
            reports.MaterializedReport(
                iteration_number=0,
                name=f"candidate_{i}",
                metrics={"loss": skill["loss"] * (1 + i / 10)} if i != 1 else {},
                included_in_final_ensemble=i == 0,
            )
            for i in range(tried)
        )
        best = reports.EnsembleReport(name="best", weights={}, metrics=metrics)
        iteration = reports.IterationReport(
            number=0, subnetworks=candidates, ensembles=(best,), best_ensemble_index=0, seconds=1
        )
        return reports.SearchReport(
            model_id=self.model_id,
            iterations=(iteration,),
            members=self.card.members,
            skill=reports.Skill(held_out=held_out, **skill),
        )


def churn_rows(n, seed=0, *, coefficients=(2, -1, 0), bias=0.0):
    """Columns whose label is drawn from `Linear.of(*coefficients)`."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3)).astype(np.float32)
    churned = rng.random(n) < special.expit(x @ coefficients + bias)
    return {
        **dict(zip("abc", x.T, strict=True)),
        "churn": np.array([b"no", b"yes"], object)[churned.astype(int)],
        "city": np.array([b"Oslo", b"Rome", b"Lima"], object)[rng.integers(3, size=n)],
        "weight": rng.exponential(size=n).astype(np.float32),
    }


_ids = itertools.count(1)


def artifact(kind, folder):
    made = kind()
    made.id = next(_ids)
    made.uri = os.path.join(folder, f"{kind.__name__}-{made.id}")
    os.makedirs(made.uri)
    return made
