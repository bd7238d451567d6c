"""TFX's runtime parameters, as inputs of a KFP pipeline."""

import dataclasses
import keyword
import re
from collections.abc import Iterable
from typing import Any

from tfx.proto.orchestration import pipeline_pb2

from adanet_tfx.errors import InputError

_TYPES = {
    pipeline_pb2.RuntimeParameter.INT: int,
    pipeline_pb2.RuntimeParameter.DOUBLE: float,
    pipeline_pb2.RuntimeParameter.STRING: str,
}


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str
    type: type
    default: Any | None

    @property
    def input_name(self) -> str:
        """The name in KFP, which is also a Python argument's."""
        return "_".join(re.findall(r"[a-z0-9]+", self.name.lower()))


def used_by(nodes: Iterable[pipeline_pb2.PipelineNode]) -> list[Parameter]:
    """Returns the nodes' runtime parameters in order of name."""
    found: dict[str, Parameter] = {}
    for node in nodes:
        for value in node.parameters.parameters.values():
            if not value.HasField("runtime_parameter"):
                continue
            declared = value.runtime_parameter
            field = declared.default_value.WhichOneof("value")
            default = getattr(declared.default_value, field) if field else None
            parameter = Parameter(declared.name, _TYPES[declared.type], default)
            name = parameter.input_name
            if not name.isidentifier() or keyword.iskeyword(name) or name.startswith("tfx_"):
                raise InputError(
                    f'Rename the runtime parameter "{declared.name}": it must start with a '
                    "letter, and be neither a Python keyword nor start with tfx_."
                )
            if found.setdefault(name, parameter) != parameter:
                raise InputError(
                    f'Two different runtime parameters are both "{name}" in KFP. Rename one.'
                )
    return [found[name] for name in sorted(found)]


def parse(assignments: Iterable[str], node: pipeline_pb2.PipelineNode) -> dict[str, Any]:
    """Reads `input_name=value` texts into typed values under their TFX names."""
    texts = dict(assignment.split("=", 1) for assignment in assignments)
    values = {}
    for parameter in used_by([node]):
        text = texts[parameter.input_name]
        try:
            values[parameter.name] = parameter.type(text)
        except ValueError:
            raise InputError(
                f'Parameter {parameter.input_name} is "{text}", where '
                f"{parameter.type.__name__} is expected."
            ) from None
    return values
