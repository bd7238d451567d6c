"""The Estimator: trains, evaluates, predicts with and exports an AdaNet ensemble."""

import math
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from etils import epath

from adanet_tfx import files
from adanet_tfx.data import inputs, source
from adanet_tfx.distributed.devices import Devices
from adanet_tfx.ensemble import Ensemble
from adanet_tfx.errors import InputError
from adanet_tfx.export import signatures, writing
from adanet_tfx.export.model import Model, ServingInput
from adanet_tfx.interop.tf_estimator import run_config
from adanet_tfx.interop.tf_estimator.api import StockInterface
from adanet_tfx.interop.tf_estimator.listeners import Listeners
from adanet_tfx.reports import SearchReport
from adanet_tfx.search.scorer import Scorer
from adanet_tfx.search.search import Search, is_finished
from adanet_tfx.search.settings import Settings
from adanet_tfx.search.starting import start
from adanet_tfx.search.state import SavedIteration
from adanet_tfx.search.store import Store
from adanet_tfx.search.summaries import StepLog, Summaries, architecture
from adanet_tfx.subnetwork import Generator
from adanet_tfx.training.hooks import Hook
from adanet_tfx.training.outputs import OutputCache
from adanet_tfx.training.preemption import on_sigterm


class Estimator(StockInterface):
    """Grows an ensemble one iteration at a time, keeping the candidate with the best objective.

    An `input_fn` returns a `tf.data.Dataset` of batches, each (dict of features, labels).

    Args:
        head: The task and its loss: one of our heads, or a standard one of `tf.estimator`.
        subnetwork_generator: The search space.
        max_iteration_steps: The most steps that a candidate takes.
        model_dir: Where the search is kept. One that is already there is carried on.
        config: A `tf.estimator.RunConfig`.
        **options: The fields of `Settings`; and `mixture_weight_type`, `adanet_lambda`,
            `adanet_beta`, `use_bias` and `warm_start_mixture_weights` for the default ensembler.
    """

    def __init__(
        self,
        head: Any,
        subnetwork_generator: Generator,
        max_iteration_steps: int | None = None,
        *,
        model_dir: epath.PathLike | None = None,
        config: Any = None,
        **options: Any,
    ) -> None:
        options["max_iteration_steps"] = max_iteration_steps
        self._run_config = config
        if config is not None:
            options = run_config.options(config, options | {"model_dir": model_dir})
            model_dir = options.pop("model_dir")
        self.settings = Settings.of(head, subnetwork_generator, options)
        self.devices = Devices(self.settings)
        self._workers = self.devices.workers
        if self._workers.count > 1 and not model_dir:
            raise InputError("Several workers need a model_dir, on a file system that they share.")
        self._folder = epath.Path(model_dir or tempfile.mkdtemp(prefix="adanet-"))
        self._summaries = Summaries(self._folder, self.settings)
        self._pause, self._hurry = threading.Event(), threading.Event()
        self._opened: Store | None = None

    @property
    def model_dir(self) -> str:
        return str(self._folder)

    @property
    def config(self) -> Any:
        return run_config.complete(self._run_config, self.model_dir)

    def latest_checkpoint(self) -> str | None:
        """Returns the folder of the current model's mixture weights; each model has a new one."""
        store = self._store()
        return str(self._folder / store.latest.folder) if store and store.latest else None

    def eval_dir(self, name: str | None = None) -> str:
        return self._summaries.evaluation_folder(name)

    @property
    def is_chief(self) -> bool:
        """Whether this is the worker that commits and exports; true of one that works alone."""
        return self._workers.is_chief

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
        saving_listeners: Sequence[Any] | None = None,
    ) -> "Estimator":
        """Searches until a limit is reached, the input runs out or a hook or SIGTERM asks to stop.

        Args:
            steps: Return after this many more steps.
            max_steps: Return when `global_step` reaches this.
            saving_listeners: `CheckpointSaverListener`s, told whenever there is a new model.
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
                raise InputError(
                    f"{type(hook).__name__} is not an adanet_tfx.Hook. No session runs here."
                )
        limit = self.global_step + steps if steps else max_steps or math.inf
        if self.finished or self.global_step >= limit:
            return self

        input_fn, store = self._in_mode(input_fn, "train"), self._store()
        listeners = Listeners((self.is_chief and saving_listeners) or (), self._pause.set)
        hooks = [self._summaries, StepLog(self.settings), *(hooks or ()), listeners]
        try:
            with on_sigterm(self.request_stop), self._workers.in_touch(self._pause, self._hurry):
                store = store or start(self._folder, self.settings, input_fn, self._workers)
                self._opened = store
                search = Search(
                    self.settings,
                    store,
                    input_fn,
                    devices=self.devices,
                    hooks=hooks,
                    started=started,
                    pause=self._pause,
                    hurry=self._hurry,
                )
                self._run(search, limit, listeners)
            wanted = self.settings.enable_ensemble_summaries and self.is_chief
            if store.latest and wanted and not self._hurry.is_set():
                self._summaries.graph(signatures.graph(self._model()))
        finally:
            self._pause.clear()
            self._hurry.clear()
            for hook in hooks:
                hook.end()
        return self

    def _run(self, search: Search, limit: float, listeners: Listeners) -> None:
        """Runs the search, halting at each multiple of `save_checkpoints_steps` to make a model."""
        every, halt = self.settings.save_checkpoints_steps, 0.0
        listeners.begin(self.global_step)
        while halt <= self.global_step < limit and not self.finished:
            halt = min(limit, (self.global_step // every + 1) * every if every else limit)
            search.run(halt)
            listeners.saved(self.global_step)
            if self._workers.any(self._pause.is_set()):
                break
        if not self._hurry.is_set():
            listeners.finish()

    def request_stop(self) -> None:
        """Makes `train` checkpoint and return promptly. Safe in a signal handler or a thread."""
        self._hurry.set()
        self._pause.set()

    def evaluate(
        self,
        input_fn: inputs.InputFn,
        steps: int | None = None,
        hooks: Sequence[Any] | None = None,
        checkpoint_path: str | None = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """Returns the best candidate's metrics, and which candidate that is.

        Args:
            steps: How many batches to read; all by default.
            name: Keeps the summaries of different evaluation sets apart.
        """
        self._refuse_unsupported(hooks, checkpoint_path)
        store, saved = self._trained()
        batch = source.read(self._in_mode(input_fn, "eval"), steps=steps)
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
        hooks: Sequence[Any] | None = None,
        checkpoint_path: str | None = None,
        yield_single_examples: bool = True,
    ) -> Iterator[dict[str, Any]]:
        """Yields the head's outputs for each example, or for each of many at a time.

        `predict_keys` picks among them, and can add `member_logits` and `contributions`: a row
        for each member, in the order of `ensemble().members`.
        """
        self._refuse_unsupported(hooks, checkpoint_path)
        prepare, model = self._trained()[0].prepare, self._model()
        asked = [predict_keys] if isinstance(predict_keys, str) else predict_keys

        def outputs() -> Iterator[dict[str, Any]]:
            for features, _ in inputs.batches(self._in_mode(input_fn, "infer")):
                members = model.members(prepare.raw(features))
                known = model.predictions(members)
                keys = list(asked or known)
                if not known.keys() >= set(keys):
                    known |= model.explain(members)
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
        self,
        export_dir_base: epath.PathLike,
        serving_input_receiver_fn: Callable[[], Any] | None = None,
        assets_extra: Mapping[str, str] | None = None,
        as_text: bool = False,
        checkpoint_path: str | None = None,
        *,
        serving_input: ServingInput | None = None,
    ) -> str:
        """Exports to a new version under `export_dir_base`, whole or not at all. Returns its path.

        Workers other than the chief write nothing, and return "".

        Args:
            serving_input_receiver_fn: As in `tf.estimator`. Every signature then takes its tensors.
            assets_extra: Files to copy in, by their path under `assets.extra`.
        """
        self._refuse_unsupported(None, checkpoint_path)
        if as_text:
            raise InputError("as_text cannot be honoured: TensorFlow 2 writes binary SavedModels.")
        if serving_input and serving_input_receiver_fn:
            raise InputError("Give serving_input or serving_input_receiver_fn, not both.")
        if not self.is_chief:
            return ""

        def fill(folder: epath.Path) -> None:
            self.save_model(folder, serving_input=serving_input or serving_input_receiver_fn)
            for name, origin in (assets_extra or {}).items():
                files.write_bytes(folder / "assets.extra" / name, files.read_bytes(origin))

        return writing.new_version(epath.Path(export_dir_base), fill)

    def save_model(self, path: epath.PathLike, *, serving_input: writing.Serving = None) -> None:
        """Writes the best candidate as a SavedModel at exactly `path`, if this is the chief."""
        if self.is_chief:
            writing.write(epath.Path(path), self._model(), self._trained()[1], serving_input)

    def _store(self) -> Store | None:
        self._opened = self._opened or Store.open(self._folder, self.settings, self._workers)
        return self._opened

    def _trained(self) -> tuple[Store, SavedIteration]:
        store = self._store()
        if store is None or store.latest is None:
            raise InputError(f"{self._folder} holds no trained model. Call train() first.")
        return store, store.latest

    def _model(self) -> Model:
        return Model(self.ensemble(), self.settings)
