"""Versioned JSON for the frozen dataclasses that outlive a process."""

import functools
import json
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import pydantic

from adanet_tfx.errors import InputError

R = TypeVar("R", bound="Record")


class Record:
    """Base of a stored dataclass. A subclass raises `FORMAT_VERSION` when its fields change."""

    FORMAT_VERSION: ClassVar[int] = 1

    def to_json(self) -> str:
        fields = _adapter(type(self)).dump_python(self, mode="json")
        return json.dumps({"format_version": self.FORMAT_VERSION, **fields}, indent=1)

    @classmethod
    def from_json(cls: type[R], text: str | bytes, *, source: str) -> R:
        """Parses `text`; `source` says where it came from, for error messages."""
        try:
            fields = json.loads(text)
            version = fields.pop("format_version")
            if version <= cls.FORMAT_VERSION:
                record: R = _adapter(cls).validate_python(fields)
                return record
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{source} is damaged or is not a {cls.__name__}: {error}") from error
        raise InputError(
            f"{source} has format version {version}, and this adanet-tfx reads up to "
            f"{cls.FORMAT_VERSION}. Upgrade adanet-tfx to open it."
        )


_adapter: Callable[[type], pydantic.TypeAdapter[Any]] = functools.cache(pydantic.TypeAdapter)
