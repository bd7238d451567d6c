"""What a GPU or TPU request means on GKE: a resource, node labels and a taint to tolerate."""

import math
import re
from typing import ClassVar

import pydantic

from adanet_tfx.components.adanet_trainer.options import ACCELERATOR_VARIABLE
from adanet_tfx.errors import did_you_mean

_GKE = "cloud.google.com/gke-"

# The topologies that one machine holds, and those that span machines of four chips each.
_FLAT = (("1x1", "2x2", "2x4"), ("4x4", "4x8", "8x8", "8x16", "16x16"))
_CUBIC = (("2x2x1",), ("2x2x2", "2x2x4", "2x4x4", "4x4x4", "4x4x8", "4x8x8", "8x8x8"))
_TOPOLOGIES = {
    "tpu-v4-podslice": _CUBIC,
    "tpu-v5p-slice": _CUBIC,
    "tpu-v5-lite-podslice": _FLAT,
    "tpu-v6e-slice": _FLAT,
}


class Gpu(pydantic.BaseModel, extra="forbid", frozen=True):
    """NVIDIA GPUs. Without `type`, any GPU node will do, on GKE or elsewhere."""

    RESOURCE: ClassVar[str] = "nvidia.com/gpu"
    environment: ClassVar[dict[str, str]] = {ACCELERATOR_VARIABLE: "gpu"}

    type: str | None = None
    count: int = pydantic.Field(default=1, ge=1, le=16)

    @pydantic.field_validator("type")
    @classmethod
    def _is_a_gke_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"nvidia(-[a-z0-9]+)+", name):
            raise ValueError(
                f'"{name}" is not a GKE accelerator name such as nvidia-l4 or nvidia-tesla-t4'
            )
        return name

    @property
    def labels(self) -> dict[str, str]:
        return {f"{_GKE}accelerator": self.type} if self.type else {}


class Tpu(pydantic.BaseModel, extra="forbid", frozen=True):
    """A TPU slice, on one host or several."""

    RESOURCE: ClassVar[str] = "google.com/tpu"
    environment: ClassVar[dict[str, str]] = {ACCELERATOR_VARIABLE: "tpu"}

    type: str
    topology: str

    @pydantic.model_validator(mode="after")
    def _exists(self) -> "Tpu":
        if self.type not in _TOPOLOGIES:
            raise ValueError(
                f'"{self.type}" is not one of {", ".join(_TOPOLOGIES)}.'
                + did_you_mean(self.type, _TOPOLOGIES)
            )
        small, large = _TOPOLOGIES[self.type]
        if self.topology not in small + large:
            raise ValueError(
                f'{self.type} has no topology "{self.topology}". Use {", ".join(small + large)}.'
            )
        return self

    @property
    def count(self) -> int:
        """A host's chips. GKE rejects a pod that asks for only some of them."""
        return self._chips if self.topology in _TOPOLOGIES[self.type][0] else 4

    @property
    def hosts(self) -> int:
        return self._chips // self.count

    @property
    def _chips(self) -> int:
        return math.prod(map(int, self.topology.split("x")))

    @property
    def labels(self) -> dict[str, str]:
        return {f"{_GKE}tpu-accelerator": self.type, f"{_GKE}tpu-topology": self.topology}
