"""The `kubeflow:` section of a configuration file. Imports neither TensorFlow nor kfp."""

import posixpath
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.kubeflow import cron
from adanet_tfx.pipelines.kubeflow.accelerators import Gpu, Tpu

# Kubernetes' own rules, so that a slip is found now and not when the first pod is refused.
_WORD = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LABEL = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
ObjectName = Annotated[str, Field(pattern=rf"^{_WORD}(\.{_WORD})*$", max_length=253)]
LabelKey = Annotated[str, Field(pattern=rf"^({_WORD}(\.{_WORD})*/)?{_LABEL}$")]
LabelValue = Annotated[str, Field(pattern=rf"^({_LABEL})?$")]
Image = Annotated[str, Field(pattern=r"^\w[-\w.:/@]*$")]


class _Section(pydantic.BaseModel):
    # A password written here by mistake must not come back in the error that refuses it.
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, hide_input_in_errors=True
    )


def _refuse_key(section: Any, key: str, why: str) -> Any:
    if isinstance(section, dict) and key in section:
        raise ValueError(why)
    return section


class Volume(_Section):
    """A ReadWriteMany claim that every step mounts."""

    claim: ObjectName
    mount_path: str = Field(pattern=r"^/[^/:][^:]*$")

    def holds(self, path: str) -> bool:
        mount = posixpath.normpath(self.mount_path)
        return PurePosixPath(posixpath.normpath(path)).is_relative_to(mount)


class MySql(_Section):
    """ML Metadata's database. `secret` names a Kubernetes Secret that holds the credentials."""

    host: str = Field(pattern=r"^\w[-\w.]*$")
    port: int = Field(default=3306, ge=1, le=65535)
    database: str = Field(pattern=r"^[A-Za-z0-9_]{1,64}$")
    secret: ObjectName
    user_key: str = "username"
    password_key: str = "password"

    @pydantic.model_validator(mode="before")
    @classmethod
    def _has_no_password(cls, section: Any) -> Any:
        why = "a password belongs in the Kubernetes Secret that `secret` names, not in this file"
        return _refuse_key(section, "password", why)


class Metadata(_Section):
    mysql: MySql

    @pydantic.model_validator(mode="before")
    @classmethod
    def _is_not_sqlite(cls, section: Any) -> Any:
        why = "pods cannot share SQLite safely. Use `mysql: {host, database, secret}`"
        return _refuse_key(section, "sqlite", why)


class Toleration(_Section):
    """Tolerates the taint `key`, with any value and effect unless they are given."""

    key: LabelKey
    value: LabelValue | None = None
    operator: Literal["Equal", "Exists"] | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None

    @pydantic.model_validator(mode="after")
    def _is_consistent(self) -> "Toleration":
        if self.operator == "Exists" and self.value:
            raise ValueError("operator Exists takes no value")
        return self


class Step(_Section):
    """Where and how one step's pod runs."""

    image: Image | None = None
    cpu: str | None = Field(default=None, pattern=r"^(\d+m|\d*\.?\d+)$")
    memory: str | None = Field(default=None, pattern=r"^[1-9]\d*[MGT]i?$")
    node_selector: dict[LabelKey, LabelValue] = {}
    tolerations: tuple[Toleration, ...] = ()
    annotations: dict[LabelKey, str] = {}
    retries: int | None = Field(default=None, ge=0, le=100)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _has_no_account(cls, section: Any) -> Any:
        why = "KFP gives all pods of a run one service account. Set kubeflow.service_account"
        return _refuse_key(section, "service_account", why)

    @property
    def pod_tolerations(self) -> list[dict[str, str]]:
        return [
            {"operator": "Exists" if toleration.value is None else "Equal"}
            | toleration.model_dump(exclude_none=True)
            for toleration in dict.fromkeys(self.tolerations)
        ]

    def overlaid(self, other: "Step") -> "Step":
        """Returns these settings with `other`'s on top. Selectors and tolerations add up."""
        return Step(
            image=other.image or self.image,
            cpu=other.cpu or self.cpu,
            memory=other.memory or self.memory,
            node_selector=self.node_selector | other.node_selector,
            tolerations=self.tolerations + other.tolerations,
            annotations=self.annotations | other.annotations,
            retries=self.retries if other.retries is None else other.retries,
        )


class Trainer(Step):
    gpu: Gpu | None = None
    tpu: Tpu | None = None
    workers: int = Field(default=1, ge=1, le=256)

    @pydantic.model_validator(mode="after")
    def _is_one_kind(self) -> "Trainer":
        if self.gpu and self.tpu:
            raise ValueError("choose gpu or tpu: no node has both")
        if self.tpu and self.workers > 1:
            raise ValueError("a TPU's topology decides how many hosts there are. Remove `workers`")
        return self

    @property
    def pods(self) -> int:
        return self.tpu.hosts if self.tpu else self.workers


class Schedule(_Section):
    """When to retrain. A plain string stands for `{cron: STRING}`."""

    cron: str
    max_concurrency: int = Field(default=1, ge=1, le=10)
    catch_up: bool = False

    @pydantic.model_validator(mode="before")
    @classmethod
    def _from_string(cls, section: Any) -> Any:
        return {"cron": section} if isinstance(section, str) else section

    @pydantic.field_validator("cron")
    @classmethod
    def _is_cron(cls, text: str) -> str:
        cron.normalized(text)
        return text


class KubeflowConfig(_Section):
    """Everything about a pipeline that concerns the cluster."""

    image: Image
    image_pull_secrets: tuple[ObjectName, ...] = ()
    volume: Volume | None = None
    metadata: Metadata
    defaults: Step = Step()
    trainer: Trainer = Trainer()
    steps: dict[str, Step] = {}
    service_account: ObjectName | None = None
    namespace: ObjectName | None = None
    experiment: str | None = Field(default=None, min_length=1)
    schedule: Schedule | None = None
    fail_on: frozenset[Literal["held", "rejected"]] = frozenset({"held", "rejected"})

    def is_shared(self, path: str) -> bool:
        return path.startswith("gs://") or bool(self.volume and self.volume.holds(path))

    def check_shared(self, path: str, *, what: str) -> None:
        """Refuses a `path` whose content would vanish with the pod that writes it."""
        if self.is_shared(path):
            return
        remedy = f"Put it under {self.volume.mount_path}" if self.volume else "Add kubeflow.volume"
        raise InputError(
            f'{what} "{path}" is not on the shared volume, so it would be lost between pods. '
            f"{remedy}, or use a gs:// path."
        )
