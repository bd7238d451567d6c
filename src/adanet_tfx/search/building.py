"""From a builder to a subnetwork that is ready to train, or to take stored weights."""

import zlib

import numpy as np
import tensorflow as tf

from adanet_tfx.errors import InputError
from adanet_tfx.search.state import SearchState
from adanet_tfx.subnetwork.base import FittedSubnetwork, Inputs, Subnetwork
from adanet_tfx.subnetwork.generator import BuildContext, Builder, SearchContext, blank_row
from adanet_tfx.subnetwork.member import run_members


def seed(search_seed: int, iteration_number: int, builder_name: str) -> int:
    return zlib.crc32(f"{search_seed} {iteration_number} {builder_name}".encode()) >> 1


def build(
    builder: Builder,
    context: SearchContext,
    state: SearchState,
    *,
    seed: int,
    folder: str,
    summary_folder: str,
) -> Subnetwork:
    """Returns a new subnetwork, with all its variables made."""
    raw = blank_row({f.name: tf.TensorSpec([None, *f.shape], f.raw_dtype) for f in state.features})
    features = context.encoder(raw)
    subnetwork = builder.build_subnetwork(
        BuildContext(
            iteration_number=context.iteration_number,
            previous_ensemble=context.previous_ensemble,
            head=context.head,
            encoder=context.encoder,
            features={k: tf.TensorSpec([None, *v.shape[1:]], v.dtype) for k, v in features.items()},
            center=np.array(state.center, np.float32),
            spread=np.array(state.spread, np.float32),
            rng=np.random.default_rng(seed),
            folder=folder,
            summary_folder=summary_folder,
        )
    )
    if not isinstance(subnetwork, FittedSubnetwork):
        frozen = run_members(subnetwork.reads, features, raw)
        shape = subnetwork(Inputs(raw if subnetwork.reads_raw else features, frozen)).logits.shape
        if shape != (1, context.head.logits_dimension):
            raise InputError(
                f'Builder "{builder.name}" gives logits of shape {shape} for one row; '
                f"the head needs (1, {context.head.logits_dimension})."
            )
    return subnetwork
