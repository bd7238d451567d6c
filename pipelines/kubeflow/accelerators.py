"""What a GPU or TPU request means on GKE: a resource, node labels and a taint to tolerate."""

import math
import re
from typing import ClassVar

import pydantic

from adanet_tfx.errors import did_you_mean

_GKE = "cloud.google.com/gke-"

# The topologies that one machine holds. A larger slice spans several, and so several pods.
_SINGLE_HOST_TOPOLOGIES = {
    "tpu-v4-podslice": ("2x2x1",),
    "tpu-v5p-slice": ("2x2x1",),
    "tpu-v5-lite-podslice": ("1x1", "2x2", "2x4"),
    "tpu-v6e-slice": ("1x1", "2x2", "2x4"),
}


class Gpu(pydantic.BaseModel, extra="forbid", frozen=True):
    """NVIDIA GPUs. Without `type`, any GPU node will do, on GKE or elsewhere."""

    RESOURCE: ClassVar[str] = "nvidia.com/gpu"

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
    """A TPU slice on one host."""

    RESOURCE: ClassVar[str] = "google.com/tpu"

    type: str
    topology: str

    @pydantic.model_validator(mode="after")
    def _fits_one_host(self) -> "Tpu":
        if self.type not in _SINGLE_HOST_TOPOLOGIES:
            raise ValueError(
                f'"{self.type}" is not one of {", ".join(_SINGLE_HOST_TOPOLOGIES)}.'
                + did_you_mean(self.type, _SINGLE_HOST_TOPOLOGIES)
            )
        fitting = _SINGLE_HOST_TOPOLOGIES[self.type]
        if self.topology not in fitting:
            raise ValueError(
                f'topology "{self.topology}" does not fit one {self.type} host, and multi-host '
                f"slices are not supported. Use {' or '.join(fitting)}."
            )
        return self

    @property
    def count(self) -> int:
        """The host's chips. GKE rejects a pod that asks for only some of them."""
        return math.prod(map(int, self.topology.split("x")))

    @property
    def labels(self) -> dict[str, str]:
        return {f"{_GKE}tpu-accelerator": self.type, f"{_GKE}tpu-topology": self.topology}
