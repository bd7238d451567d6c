"""Begins a search: fits the encoder on the training rows, or takes up an earlier search."""

import numpy as np
from etils import epath

from adanet_tfx import files
from adanet_tfx.data import inputs, source
from adanet_tfx.distributed.workers import Workers
from adanet_tfx.errors import InputError
from adanet_tfx.search.settings import Settings
from adanet_tfx.search.state import FILE_NAME, SearchState
from adanet_tfx.search.store import ENCODER, MIXTURE, Store, member_path
from adanet_tfx.subnetwork.member import with_dependencies


def start(
    folder: epath.Path, settings: Settings, input_fn: inputs.InputFn, workers: Workers
) -> Store:
    def write() -> None:
        earlier = settings.warm_start_from
        state = _warm(folder, settings, earlier) if earlier else _cold(folder, settings, input_fn)
        files.write_record(folder / FILE_NAME, state)

    workers.once(write)
    store = Store.open(folder, settings, workers)
    if store is None:
        raise InputError(f"{folder} must be on a file system that all the workers share.")
    return store


def _cold(folder: epath.Path, settings: Settings, input_fn: inputs.InputFn) -> SearchState:
    head, encoder = settings.head, settings.encoder
    sample, labels = source.read(input_fn, limit=max(encoder.fit_rows, 1024))
    weights = {part.head.weight_column for part in head.parts}
    features = encoder.features or tuple(
        inputs.describe(name, values) for name, values in sample.items() if name not in weights
    )
    encoder.features = features
    prepare = source.Preparer(encoder, head)
    files.write_arrays(folder / ENCODER, encoder.fit(features, prepare.raw(sample)))
    targets = prepare.targets(labels).astype(np.float64)
    center, spread = np.zeros(head.logits_dimension), np.ones(head.logits_dimension)
    for part in (part for part in head.parts if part.head.task == "regression"):
        center[part.logits] = targets[:, part.targets].mean(axis=0)
        spread[part.logits] = targets[:, part.targets].std(axis=0)
    spread = np.where(spread > 0, spread, 1)
    return SearchState(
        features=features, heads=head.cards(()), center=tuple(center), spread=tuple(spread)
    )


def _warm(folder: epath.Path, settings: Settings, source_folder: epath.PathLike) -> SearchState:
    """Copies the earlier search's ensemble, and no more history than loading it needs."""
    earlier = Store.open(epath.Path(source_folder), settings)
    if earlier is None or not earlier.state.history:
        raise InputError(f"{source_folder} holds no search to start from.")
    state = earlier.state
    history = {saved.report.number: saved for saved in state.history}
    last = state.history[-1]
    with_dependencies(earlier.ensemble(last).members)
    loaded = earlier.loaded_members()
    numbers = {last.report.number} | {member.report.iteration_number for member in loaded}
    # Loading a member shows its builder the ensemble before it, by its members' reports.
    before = {number - 1 for number in numbers} & history.keys()
    numbers |= before | {
        member.report.iteration_number
        for number in before
        if earlier.is_complete(history[number])
        for member in earlier.ensemble(history[number]).members
    }
    inherited = tuple(history[number] for number in sorted(numbers))
    for name in (ENCODER, *(f"{saved.folder}/{MIXTURE}" for saved in inherited)):
        files.write_bytes(folder / name, files.read_bytes(earlier.folder / name))
    for member in loaded:
        place = member_path(history[member.report.iteration_number], member.name)
        files.copy_tree(earlier.folder / place, folder / place)
    return SearchState(
        features=state.features,
        heads=state.heads,
        center=state.center,
        spread=state.spread,
        inherited=inherited,
    )
