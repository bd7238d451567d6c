"""The Estimator: trains, evaluates, predicts with and exports an AdaNet ensemble."""

import math
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf
from etils import epath

from adanet_tfx import export, files
from adanet_tfx.data import inputs, source
from adanet_tfx.ensemble import Ensemble
from adanet_tfx.errors import InputError
from adanet_tfx.heads import Head
from adanet_tfx.model_card import CARD_PATH, ModelCard
from adanet_tfx.reports import SearchReport
from adanet_tfx.search.scorer import Scorer
from adanet_tfx.search.search import Search, is_finished
from adanet_tfx.search.settings import Settings
from adanet_tfx.search.state import SavedIteration
from adanet_tfx.search.store import Store
from adanet_tfx.search.summaries import Summaries, architecture
from adanet_tfx.subnetwork import Generator
from adanet_tfx.subnetwork.base import with_dependencies
from adanet_tfx.training.hooks import Hook
from adanet_tfx.training.outputs import OutputCache


class Estimator:
    """Grows an ensemble one iteration at a time, keeping the candidate with the best objective.

    An `input_fn` returns a `tf.data.Dataset` of batches, each (dict of features, labels).

    Args:
        head: The task and its loss.
        subnetwork_generator: The search space.
        max_iteration_steps: The most steps that a candidate takes.
        model_dir: Where the search is kept. One that is already there is carried on.
        **options: The fields of `Settings`; and `mixture_weight_type`, `adanet_lambda`,
            `adanet_beta`, `use_bias` and `warm_start_mixture_weights` for the default ensembler.
    """

    def __init__(
        self,
        head: Head,
        subnetwork_generator: Generator,
        max_iteration_steps: int | None = None,
        *,
        model_dir: epath.PathLike | None = None,
        **options: Any,
    ) -> None:
        options["max_iteration_steps"] = max_iteration_steps
        self.settings = Settings.of(head, subnetwork_generator, options)
        self._folder = epath.Path(model_dir or tempfile.mkdtemp(prefix="adanet-"))
        self._summaries = Summaries(self._folder, self.settings)
        self._pause, self._hurry = threading.Event(), threading.Event()
        self._opened: Store | None = None

    @property
    def model_dir(self) -> str:
        return str(self._folder)

    @property
    def finished(self) -> bool:
        """Whether the search has reached its limits, so that `train` has no more to do."""
        store = self._store()
        return store is not None and is_finished(self.settings, store.state)

    @property
    def global_step(self) -> int:
        """Steps so far. Candidates that train side by side count once."""
        store = self._store()
        return store.latest.report.global_step if store and store.latest else 0

    def train(
        self,
        input_fn: inputs.InputFn,
        hooks: Sequence[Hook] | None = None,
        steps: int | None = None,
        max_steps: int | None = None,
    ) -> "Estimator":
        """Searches until a limit is reached, the input runs out or a hook asks to stop.

        Args:
            steps: Return after this many more steps.
            max_steps: Return when `global_step` reaches this.
        """
        started = time.monotonic()
        if steps is not None and max_steps is not None:
            raise InputError("Give steps or max_steps, not both.")
        if any(limit is not None and limit <= 0 for limit in (steps, max_steps)):
            raise InputError(
                f"The number of steps must be positive; got {steps or max_steps or 0}."
            )
        for hook in hooks or ():
            if not isinstance(hook, Hook):
                raise InputError(f"{type(hook).__name__} is not an adanet_tfx.Hook.")
        limit = self.global_step + steps if steps else max_steps or math.inf
        if self.finished or self.global_step >= limit:
            return self

        store = self._opened = self._store() or Store.start(self._folder, self.settings, input_fn)
        hooks = [self._summaries, *(hooks or ())]
        try:
            Search(
                self.settings,
                store,
                input_fn,
                hooks=hooks,
                started=started,
                pause=self._pause,
                hurry=self._hurry,
            ).run(limit)
            if (
                store.latest
                and self.settings.enable_ensemble_summaries
                and not self._hurry.is_set()
            ):
                self._summaries.graph(self._traced(self._model()).graph)
        finally:
            self._pause.clear()
            self._hurry.clear()
            for hook in hooks:
                hook.end()
        return self

    def request_stop(self) -> None:
        """Makes `train` checkpoint and return promptly. Safe in a signal handler or a thread."""
        self._hurry.set()
        self._pause.set()

    def evaluate(
        self, input_fn: inputs.InputFn, steps: int | None = None, *, name: str | None = None
    ) -> dict[str, Any]:
        """Returns the best candidate's metrics, and which candidate that is.

        Args:
            steps: How many batches to read; all by default.
            name: Keeps the summaries of different evaluation sets apart.
        """
        store, saved = self._trained()
        batch = source.read(input_fn, steps=steps)
        outputs = OutputCache(store.prepare.collect(batch))
        scorer = Scorer(self.settings.head, batch, outputs, self.settings.metric_fn)
        metrics = {"loss": math.nan} | scorer.metrics(scorer.logits(self.ensemble()))
        self._summaries.evaluation(name, metrics, saved.report.global_step)
        winners = [iteration.best_ensemble_index for iteration in self.report().iterations]
        return {
            **metrics,
            "iteration": saved.report.number,
            "global_step": saved.report.global_step,
            "architecture/adanet/ensembles": architecture(saved.report.best.weights),
            **{f"best_ensemble_index_{t}": index for t, index in enumerate(winners)},
        }

    def predict(
        self,
        input_fn: inputs.InputFn,
        predict_keys: Sequence[str] | None = None,
        *,
        yield_single_examples: bool = True,
    ) -> Iterator[dict[str, Any]]:
        """Yields the head's outputs for each example, or for each of many at a time.

        `predict_keys` picks among them, and can add `member_logits` and `contributions`: a row
        for each member, in the order of `ensemble().members`.
        """
        prepare, model, head = self._trained()[0].prepare, self._model(), self.settings.head

        def outputs() -> Iterator[dict[str, Any]]:
            for features, _ in inputs.batches(input_fn):
                parts = model.explain(prepare.raw(features))
                known = head.predictions(parts["logits"])
                keys = list(predict_keys or known)
                known |= parts
                if unknown := set(keys) - known.keys():
                    raise InputError(f"No output is named {sorted(unknown)}; try {sorted(known)}.")
                columns = [known[key].numpy() for key in keys]
                for values in zip(*columns, strict=True) if yield_single_examples else [columns]:
                    yield dict(zip(keys, values, strict=True))

        return outputs()

    def ensemble(self) -> Ensemble:
        """Returns the best candidate: its members, their mixture weights and the bias."""
        store, saved = self._trained()
        return store.ensemble(saved)

    def report(self) -> SearchReport:
        """Returns every candidate of every iteration, and the ensemble that came of them."""
        return self._trained()[0].report()

    def export_saved_model(
        self, export_dir_base: epath.PathLike, *, serving_input: export.ServingInput | None = None
    ) -> str:
        """Exports to a new version under `export_dir_base`, whole or not at all. Returns its path."""
        base, version = epath.Path(export_dir_base), int(time.time())
        while (base / str(version)).exists():
            version += 1
        staged = base / f"temp-{version}"
        self.save_model(staged, serving_input=serving_input)
        return str(staged.rename(base / str(version)))

    def save_model(
        self, path: epath.PathLike, *, serving_input: export.ServingInput | None = None
    ) -> None:
        """Writes the best candidate as a SavedModel at exactly `path`."""
        (store, saved), settings, ensemble = self._trained(), self.settings, self.ensemble()
        serving = serving_input or export.ServingInput(
            features=store.state.features, transform=dict
        )
        export.write(
            str(path),
            self._model(),
            settings.head,
            serving,
            member_logits=settings.export_subnetwork_logits,
            last_layers=settings.export_subnetwork_last_layer,
        )
        card = ModelCard(
            model_id=saved.model_id,
            features=tuple(serving.features),
            input_names=export.input_names(serving.features),
            heads=settings.head.cards(saved.constant_logits),
            members=ensemble.describe(),
            parameters=sum(m.report.parameters for m in with_dependencies(ensemble.members)),
        )
        files.write_record(epath.Path(path) / CARD_PATH, card)

    def _store(self) -> Store | None:
        self._opened = self._opened or Store.open(self._folder, self.settings)
        return self._opened

    def _trained(self) -> tuple[Store, SavedIteration]:
        store = self._store()
        if store is None or store.latest is None:
            raise InputError(f"{self._folder} holds no trained model. Call train() first.")
        return store, store.latest

    def _model(self) -> export.Model:
        return export.Model(self.ensemble(), self.settings.encoder, self.settings.head)

    def _traced(self, model: export.Model) -> Any:
        specs = export.raw_specs(self._trained()[0].state.features)
        function = tf.function(
            lambda *row: model(dict(zip(specs, row, strict=True))), autograph=False
        )
        return function.get_concrete_function(*specs.values())
