"""Finds the spans behind a data path, and identifies them by content. Needs no TensorFlow."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from etils import epath

from adanet_tfx.errors import InputError
from adanet_tfx.tables import locations

SCHEMA_FILE = "schema.pbtxt"
ACCEPTED_FILE = "accepted.txt"

_YEAR_LAST = re.compile(r"(?<!\d)\d\d?[-._]\d\d?[-._]\d{4}(?!\d)")


@dataclass(frozen=True, kw_only=True)
class Span:
    name: str
    files: tuple[str, ...]
    digest: str

    def has_changed(self) -> bool:
        try:
            return _content_digest(self.files) != self.digest
        except InputError:
            return True


def find_spans(data: str) -> list[Span]:
    """Returns the spans, oldest first: each numbered or dated subfolder, or else all of `data`."""
    path = epath.Path(data)
    entries = sorted(path.iterdir(), key=locations.natural_order) if path.is_dir() else []
    folders = [e for e in entries if e.is_dir() and not locations.is_passed_over(e)]
    loose = locations.tables_among(entries, certain=True)
    groups = {
        folder.name: locations.tables_under(folder, certain=bool(loose))
        for folder in folders
        if re.search(r"\d", folder.name)
    }
    if misdated := next(filter(_YEAR_LAST.search, groups), None):
        raise InputError(
            f"{path / misdated}: spans are ordered by name, so write dates as in 2024-03-31."
        )
    if any(groups.values()):
        # Tables that were there before the first span folder are the oldest span.
        groups = {".": loose, **groups}
    else:
        groups = {path.name: locations.table_files(data)}
    return [
        Span(name=name, files=tuple(files), digest=_content_digest(files))
        for name, files in groups.items()
        if files
    ]


def fingerprint(data: str, store: str) -> str:
    """Changes with the data's content, an edit to the kept schema, or an accepted change."""
    return stored_fingerprint(data_digest(find_spans(data)), store)


def data_digest(spans: Iterable[Span]) -> str:
    return digest_of(*dict.fromkeys(span.digest for span in spans))


def stored_fingerprint(data_digest: str, store: str) -> str:
    paths = (epath.Path(store, name) for name in (SCHEMA_FILE, ACCEPTED_FILE))
    return digest_of(data_digest, *(path.exists() and path.read_bytes() for path in paths))


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _content_digest(files: Iterable[str]) -> str:
    return digest_of(*sorted(map(_file_digest, files)))


def _file_digest(path: str) -> str:
    digest = hashlib.sha256()
    try:
        with epath.Path(path).open("rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()
