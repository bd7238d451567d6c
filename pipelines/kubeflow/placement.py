"""Which settings each node's pod gets, and how they are written in a KFP package."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from kfp import dsl, kubernetes
from ml_metadata.proto import metadata_store_pb2
from tfx.proto.orchestration import pipeline_pb2

from adanet_tfx.errors import InputError, did_you_mean
from adanet_tfx.pipelines.kubeflow import job_spec
from adanet_tfx.pipelines.kubeflow.accelerators import Gpu, Tpu
from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig, Step, Toleration, Trainer

# Accelerator nodes are the ones that get preempted, and a retried search carries on.
_TRAINER_DEFAULTS = Step(retries=2)


@dataclasses.dataclass(frozen=True)
class Placement:
    """With a `job`, the step's own pod only starts that, and waits for it."""

    step: Step
    accelerator: Gpu | Tpu | None = None
    job: job_spec.Manifest | None = None

    def apply(self, task: dsl.PipelineTask) -> None:
        """Sets what every supported release of the SDK can express."""
        step = self.step
        if step.cpu:
            task.set_cpu_request(step.cpu)
        if step.memory:  # a pod above its request is the first to be evicted
            task.set_memory_request(step.memory).set_memory_limit(step.memory)
        if step.retries:
            task.set_retry(step.retries, backoff_duration="30s")
        if self.accelerator:
            task.set_accelerator_type(self.accelerator.RESOURCE)
            task.set_accelerator_limit(self.accelerator.count)
            for name, value in self.accelerator.environment.items():
                task.set_env_variable(name, value)
        for key, value in sorted(step.node_selector.items()):
            kubernetes.add_node_selector(task, key, value)

    def complete(self, container: dict[str, Any], pod: dict[str, Any]) -> None:
        """Adds to the compiled task what kfp 2.5 cannot express."""
        step = self.step
        if step.cpu:
            container["resources"]["resourceCpuRequest"] = step.cpu
        if step.memory:
            container["resources"]["resourceMemoryRequest"] = step.memory
            container["resources"]["resourceMemoryLimit"] = step.memory
        if self.accelerator:
            container["resources"]["accelerator"] |= {
                "resourceType": self.accelerator.RESOURCE,
                "resourceCount": str(self.accelerator.count),
            }
        if step.tolerations:
            pod["tolerations"] = step.pod_tolerations
        if step.annotations:
            pod["podMetadata"] = {"annotations": dict(step.annotations)}


def place(
    nodes: Sequence[pipeline_pb2.PipelineNode], config: KubeflowConfig
) -> dict[str, Placement]:
    """Layers `defaults`, then `trainer` on Trainers, then the node's entry in `steps`."""
    ids = [node.node_info.id for node in nodes]
    for name in sorted(config.steps.keys() - ids):
        raise InputError(
            f'kubeflow.steps names "{name}", and the steps are {", ".join(ids)}.'
            + did_you_mean(name, ids)
        )
    trainers = {node.node_info.id for node in nodes if _trains(node)}
    if config.trainer != Trainer() and not trainers:
        raise InputError(
            f"kubeflow.trainer is set, and none of {', '.join(ids)} is a Trainer. Use "
            "kubeflow.steps, or annotate the component as TFX's system_executions.Train."
        )
    base = Step(image=config.image).overlaid(config.defaults)
    accelerator = config.trainer.gpu or config.trainer.tpu
    placements = {}
    for name in ids:
        own = config.steps.get(name, Step())
        if name in trainers:
            step = _TRAINER_DEFAULTS.overlaid(base).overlaid(_pool_of(accelerator))
            step = step.overlaid(config.trainer).overlaid(own)
            placements[name] = Placement(step, accelerator)
            if config.trainer.pods > 1:
                job = job_spec.template(step, accelerator, config.trainer.pods, config)
                launcher = base.overlaid(Step(image=step.image, retries=step.retries))
                placements[name] = Placement(launcher, job=job)
        else:
            placements[name] = Placement(base.overlaid(own))
    return placements


def _trains(node: pipeline_pb2.PipelineNode) -> bool:
    kind = node.node_info.type
    return bool(
        kind.base_type == metadata_store_pb2.ExecutionType.TRAIN or kind.name.endswith("Trainer")
    )


def _pool_of(accelerator: Gpu | Tpu | None) -> Step:
    if accelerator is None:
        return Step()
    # GKE names a pool's taint after its resource.
    taint = Toleration(key=accelerator.RESOURCE, effect="NoSchedule")
    return Step(node_selector=accelerator.labels, tolerations=(taint,))
