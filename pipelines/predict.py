"""Writes a model's predictions for a table, as CSV. Needs TensorFlow, but not TFX."""

import codecs
import contextlib
import csv
import os
import sys
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from etils import epath

from adanet_tfx import files
from adanet_tfx.errors import InputError
from adanet_tfx.features import dense_arrays
from adanet_tfx.model_card import CARD_PATH, ModelCard
from adanet_tfx.saved_model import Arrays, ExportedModel
from adanet_tfx.tables import locations
from adanet_tfx.tables.layout import LAYOUT_PATH, Column, Layout
from adanet_tfx.tables.options import Format
from adanet_tfx.tables.reader import TableFile

# Bounds the model's working memory.
_BATCH_ROWS = 4096
# A sign alone is no formula, and is how some tables spell their classes.
_FORMULA = r"(?s)^[=+\-@\t\r]."
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def predict(
    model: str,
    data: str,
    *,
    output: str | None = None,
    keep: Sequence[str] = (),
    format: Format | None = None,
) -> int:
    """Writes one row for each row of `data`, in order, and returns how many.

    Args:
        model: A SavedModel's folder.
        output: By default, standard output. A file appears whole or not at all.
        keep: Columns of `data` to copy in front of the predictions.
    """
    card_path = epath.Path(model, CARD_PATH)
    if not card_path.exists():
        raise InputError(
            f"{model} is not a model exported by adanet-tfx: it has no {CARD_PATH}. "
            "Name a version's folder, such as ROOT/serving/1."
        )
    card = files.read_record(card_path, ModelCard)
    columns, names = _columns(model, card), _output_names(card)
    if clash := set(keep) & set(names):
        raise InputError(f'"{clash.pop()}" cannot be kept: a column of the output has that name.')
    paths = locations.table_files(data)
    if output is not None and epath.Path(output).resolve() in {
        epath.Path(p).resolve() for p in paths
    }:
        raise InputError(f"{output} is also the data. Write the predictions to another file.")
    needed = [*(column.name for column in columns), *keep]
    tables = [TableFile(path, needed, format or Format()) for path in paths]
    for table in tables:
        table.require(needed)
        for warning in table.source.warnings:
            print(f"Warning: {warning}", file=sys.stderr)

    exported = ExportedModel(model)
    with _opened(output) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(_inert(pa.array([*keep, *names])))
        for rows in (rows for table in tables for rows in table.read(columns)):
            typed = pa.table({column.name: rows.values(column) for column in columns})
            for start in range(0, len(rows), _BATCH_ROWS):
                outputs = exported.predict(
                    dense_arrays(typed.slice(start, _BATCH_ROWS), card.features)
                )
                kept = [_inert(rows.text(name).slice(start, _BATCH_ROWS)) for name in keep]
                writer.writerows(zip(*kept, *_output_columns(card, outputs), strict=True))
    return sum(table.rows for table in tables)


def _columns(model: str, card: ModelCard) -> list[Column]:
    """Returns how to read each input: as at training, if the model was trained from a table."""
    path = epath.Path(model, LAYOUT_PATH)
    known = {c.name: c for c in files.read_record(path, Layout).columns} if path.exists() else {}
    for feature in card.features:
        if feature.shape not in ((), (1,)):
            raise InputError(
                f'The model takes "{feature.name}" as an array of shape {feature.shape}, which a '
                "table cannot give. Call its signatures instead."
            )
    return [known.get(f.name) or Column(name=f.name, kind=f.kind) for f in card.features]


def _output_names(card: ModelCard) -> list[str]:
    names = []
    for head in card.heads:
        prefix = f"{head.name}/" if len(card.heads) > 1 else ""
        positions = range(head.logits_dimension)
        if head.task in ("binary", "multiclass"):
            classes = head.classes or range(max(2, head.logits_dimension))
            own = ["prediction", *(f"probability_{value}" for value in classes)]
        elif head.task == "multilabel":
            own = [f"probability_{value}" for value in head.classes or positions]
        else:
            own = ["prediction"] if len(positions) == 1 else [f"prediction_{i}" for i in positions]
        names += [prefix + name for name in own]
    return names


def _output_columns(card: ModelCard, outputs: Arrays) -> Iterator[list[str]]:
    for head in card.heads:
        prefix = f"{head.name}/" if len(card.heads) > 1 else ""
        if head.task in ("binary", "multiclass"):
            yield _inert(pa.array(outputs[f"{prefix}classes"][:, 0]).cast(pa.string()))
        numbers = outputs[
            prefix + ("predictions" if head.task == "regression" else "probabilities")
        ]
        for column in numbers.T:  # in the fewest digits that give the same float32 back
            yield pa.array(column).cast(pa.string()).to_pylist()


def _inert(texts: pa.Array) -> list[str]:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _NUMBER)
    )
    return list(
        pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts).to_pylist()
    )


@contextlib.contextmanager
def _opened(output: str | None) -> Iterator[Any]:
    if output is None:
        yield codecs.getwriter("utf-8")(sys.stdout.buffer)  # whatever the locale
        return
    target = epath.Path(output)
    if target.is_dir():
        raise InputError(f"{output} is a folder. Name a file for the predictions.")
    # A pipe or a device cannot be replaced.
    in_place = os.path.exists(output) and (os.path.islink(output) or not os.path.isfile(output))
    staged = target if in_place else target.with_name(f".{target.name}.{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with staged.open("w") as stream:
            yield stream
        if not in_place:
            staged.replace(target)
    except OSError as error:
        raise InputError(f"{output} cannot be written: {error.strerror}.") from error
    finally:
        if not in_place and staged.exists():
            staged.unlink()
