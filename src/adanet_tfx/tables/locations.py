"""Finds the table files behind a path, and opens them."""

import glob
import os
import re

import pyarrow as pa
from etils import epath

from adanet_tfx.errors import InputError
from adanet_tfx.tables import limits

_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson", ".xlsx"}
# These are often notes, so they count as tables only in a folder that has no other.
_POSSIBLE_SUFFIXES = {".txt", ".dat", ".data", ".json", ""}
_PASSED_OVER = re.compile(r"[._~]|(read[-_ ]?me|licen[cs]e)(\.|$)", re.IGNORECASE)
_CHUNK_BYTES = 1 << 20


def suffix(path: str) -> str:
    """Returns the extension in lower case, looking past `.gz`."""
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def is_passed_over(path: epath.Path) -> bool:
    return _PASSED_OVER.match(path.name) is not None


def natural_order(path: os.PathLike[str] | str) -> list[tuple[str, int]]:
    """A sort key under which `span-2` comes before `span-10`."""
    parts = re.findall(r"(\D*)(\d*)", os.fspath(path))
    return [(text, int(digits or -1)) for text, digits in parts]


def table_files(data: str) -> list[str]:
    """Returns the tables that a file, a glob or a folder with its subfolders stands for."""
    path = epath.Path(data)
    if path.is_dir():
        found = tables_under(path)
    elif path.exists():
        found = [data]
    elif matches := [epath.Path(match) for match in glob.glob(data, recursive=True)]:
        found = tables_among([file for match in matches for file in _walk(match)])
    else:
        raise InputError(f"{data} does not exist. Give a file, a glob or a folder of tables.")
    if not found:
        raise InputError(f"{data} holds no CSV, TSV, Parquet, JSON Lines or xlsx file.")
    return found


def tables_under(folder: epath.Path, *, certain: bool = False) -> list[str]:
    return tables_among(_walk(folder), certain=certain)


def tables_among(files: list[epath.Path], *, certain: bool = False) -> list[str]:
    """If `certain`, only files whose names say that they are tables count."""
    paths = sorted({os.fspath(f) for f in files if not is_passed_over(f)}, key=natural_order)
    tables = [path for path in paths if suffix(path) in _TABLE_SUFFIXES]
    return tables if tables or certain else [p for p in paths if suffix(p) in _POSSIBLE_SUFFIXES]


def _walk(path: epath.Path) -> list[epath.Path]:
    if not path.is_dir():
        return [path]
    return [file for child in path.iterdir() if not is_passed_over(child) for file in _walk(child)]


def open_stored(path: str) -> pa.NativeFile:
    """Opens the bytes as they are stored."""
    return pa.PythonFile(epath.Path(path).open("rb"), "r") if "://" in path else pa.OSFile(path)


def open_unpacked(path: str) -> pa.NativeFile:
    return pa.input_stream(open_stored(path), compression="gzip" if _is_gzip(path) else None)


def check_unpacked_size(path: str) -> None:
    if not _is_gzip(path):
        return
    stored, unpacked = open_stored(path), 0
    with pa.input_stream(stored, compression="gzip") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            unpacked += len(chunk)
            limits.check_expansion(path, packed=stored.tell(), unpacked=unpacked)


def _is_gzip(path: str) -> bool:
    return path.lower().endswith(".gz")
