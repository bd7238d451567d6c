"""What is to be learnt: the label, its task and classes, and the model's inputs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow_transform as tft
from numpy.typing import NDArray
from tfx.components.trainer.fn_args_utils import FnArgs

import adanet_tfx as adanet
from adanet_tfx.components import examples
from adanet_tfx.components.adanet_trainer.options import TrainerOptions
from adanet_tfx.components.adanet_trainer.transform_graph import TransformGraph
from adanet_tfx.data import rows
from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.features import Feature, dense_arrays
from adanet_tfx.heads import Head
from adanet_tfx.tables import labels
from adanet_tfx.tables.layout import Task

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What a user's `make_generator` is given.

    Attributes:
        classes: In the label's own spelling; empty for regression.
        raw_features: The columns that the exported model takes.
    """

    label: Feature
    task: Task
    classes: tuple[str, ...]
    weight: Feature | None
    raw_features: tuple[Feature, ...]
    transform: TransformGraph | None

    @classmethod
    def of(cls, fn_args: FnArgs, options: TrainerOptions, files: Sequence[str]) -> "Problem":
        columns = {column.name: column for column in _raw_columns(fn_args)}
        for name in filter(None, (options.label, options.weight_column)):
            if name not in columns:
                raise InputError(f'The schema has no column "{name}".{did_you_mean(name, columns)}')
        label = columns.pop(options.label)
        weight = columns.pop(options.weight_column or "", None)
        if not (raw := tuple(columns.values())):
            raise InputError(f'The schema has no column to predict "{label.name}" from.')
        task, classes = options.task, options.classes
        if task is None or not (classes or task == "regression"):
            batches = examples.read_batches(files, [label])
            values = (pc.list_flatten(batch[label.name]) for batch in batches)
            inferred = labels.infer_from_values(label.name, values, task)
            log.info("  The task is %s: %s", inferred.task, inferred.reason)
            task, classes = inferred.task, inferred.column.values
        graph = fn_args.transform_graph_path
        return cls(
            label=label,
            task=task,
            classes=classes,
            weight=weight,
            raw_features=raw,
            transform=TransformGraph(graph, raw) if graph else None,
        )

    @property
    def features(self) -> tuple[Feature, ...]:
        """What the ensemble trains on."""
        return self.transform.features if self.transform else self.raw_features

    @property
    def columns(self) -> tuple[Feature, ...]:
        """What is read from the examples."""
        return (*self.raw_features, self.label, *filter(None, [self.weight]))

    def head(self) -> Head:
        common: dict[str, Any] = {
            "name": self.label.name,
            "weight_column": self.weight and self.weight.name,
        }
        if self.task == "regression":
            return adanet.RegressionHead(**common)
        if self.task == "binary":
            return adanet.BinaryClassHead(label_vocabulary=self.classes, **common)
        return adanet.MultiClassHead(len(self.classes), label_vocabulary=self.classes, **common)

    def serving_input(self) -> adanet.ServingInput | None:
        if self.transform is None:
            return None
        return adanet.ServingInput(features=self.raw_features, transform=self.transform)

    def arrays(self, table: pa.Table) -> tuple[dict[str, NDArray[Any]], NDArray[Any]]:
        """Returns decoded examples as the Estimator takes them: features with weights; labels."""
        try:
            features = dense_arrays(table, self.raw_features)
        except ValueError as error:
            raise InputError(f"{error} Give it a shape in the schema, or drop it.") from error
        if self.transform:
            features = rows.concatenate(map(self.transform, rows.pieces(features)))
        features |= dense_arrays(table, filter(None, [self.weight]))
        values = pc.list_flatten(table[self.label.name])
        if self.task == "regression":
            return features, values.to_numpy().astype(np.float32)
        return features, values.cast(pa.string()).to_numpy()


def _raw_columns(fn_args: FnArgs) -> tuple[Feature, ...]:
    if any("/transformed_examples/" in pattern for pattern in fn_args.train_files):
        raise InputError(
            "Pass the Trainer the raw examples together with the transform_graph. It applies the "
            "graph itself, exactly as the exported model will, and reads the label as it is spelt."
        )
    if fn_args.transform_graph_path:
        schema = tft.TFTransformOutput(fn_args.transform_graph_path).raw_metadata.schema
    elif fn_args.schema_path:
        schema = examples.read_schema(fn_args.schema_path)
    else:
        raise InputError("Pass the Trainer a schema or a transform_graph.")
    return examples.features_of(schema)
