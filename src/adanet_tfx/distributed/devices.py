"""Picks the devices and the `tf.distribute` strategy, and places candidates on them."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from adanet_tfx.distributed.cluster import Cluster
from adanet_tfx.distributed.joining import join
from adanet_tfx.distributed.options import Distribution
from adanet_tfx.distributed.replicas import Replicas
from adanet_tfx.distributed.workers import Workers
from adanet_tfx.errors import InputError
from adanet_tfx.subnetwork.base import Subnetwork
from adanet_tfx.training.site import Site, takes_steps
from adanet_tfx.training.threads import cores

_log = logging.getLogger(__name__)


class Devices:
    """What a search trains on. Making one joins the other workers, if TF_CONFIG names any.

    Attributes:
        lanes: How many candidates can train at once.
        description: The devices and the strategy, in words.

    Raises:
        InputError: If the accelerator that was asked for is absent.
    """

    def __init__(self, options: Distribution) -> None:
        workers = self.workers = join(options)
        self._placement, kind = options.experimental_placement_strategy, _kind(options)
        if kind == "TPU" and (workers.count > 1 or not self._placement.replicated):
            raise InputError(
                "A TPU is driven by one process, and trains each candidate on all its cores. Leave "
                "out TF_CONFIG and the placement strategy, and list a slice's hosts in `tpu`."
            )
        self._strategy = _strategy(options, kind, workers) if self._placement.replicated else None
        # Naming the only device would slow every eager op for nothing.
        lone = _names("GPU") + _names("CPU")[1:] == []
        self._local: Sequence[str | None] = [None] if lone or self._strategy else _names(kind)
        if len(set(found := workers.gather((len(_names(kind)), kind)))) > 1:
            raise InputError(f"Every worker needs the same devices; they have {found}.")

        # Replicas train one network at a time, but trees still take a core each.
        self.lanes = cores() * (1 if self._strategy else workers.count)
        if self._strategy:
            count, how = self._strategy.num_replicas_in_sync, _name(self._strategy)
        else:
            count, how = workers.count * len(self._local), type(self._placement).__name__
        where = f"{count} {kind} devices, with {how}" if count > 1 else f"one {kind}"
        whose = f", as worker {workers.index} of {workers.count}" if workers.count > 1 else ""
        self.description = f"{where}{whose}"
        _log.info("Training in %s on %s.", options.precision, self.description)

    def place(self, build: Callable[[], Subnetwork], candidate: int, among: int) -> Site:
        """Builds the `candidate`-th of an iteration's `among` subnetworks where it is to train."""
        slot = self._placement.slot(candidate, self.workers.count * len(self._local))
        index, owner = divmod(slot, self.workers.count)
        with tf.device("CPU:0" if self._strategy else self._local[index]):
            subnetwork = build()
        if self._strategy and takes_steps(subnetwork):
            return Replicas(subnetwork, build, self._strategy, self.workers)
        device, here = self._local[index], -(-among // self.workers.count)
        threads = max(1, cores() // here) if device is None and here > 1 else None
        return Site(subnetwork, device=device, owner=owner, threads=threads)


def _strategy(options: Distribution, kind: str, workers: Workers) -> Any:
    if isinstance(workers, Cluster):
        if kind == "CPU" and _names("GPU"):
            raise InputError(
                "Workers replicate on every GPU they see. Set CUDA_VISIBLE_DEVICES=-1."
            )
        return workers.strategy
    if options.train_distribute:
        return options.train_distribute
    if kind == "TPU":
        return _tpu_strategy(options.tpu or "local")
    return _mirrored(tuple(_names(kind))) if len(_names(kind)) > 1 else None


def _kind(options: Distribution) -> str:
    remote = options.tpu not in (None, "", "local")
    if remote or isinstance(options.train_distribute, tf.distribute.TPUStrategy):
        return "TPU"
    attached = {"TPU": tf.config.list_physical_devices("TPU"), "GPU": _names("GPU"), "CPU": True}
    present = [kind for kind, devices in attached.items() if devices]
    kind = "TPU" if options.tpu else (options.accelerator or present[0]).upper()
    if kind not in present:
        raise InputError(
            f"A {kind} was asked for, but TensorFlow finds only {' and '.join(present)} devices "
            f"here. Check the machine, its drivers and the TensorFlow build, or ask for no {kind}."
        )
    return kind


def _names(kind: str) -> list[str]:
    """Returns this process's devices. In a cluster, TensorFlow lists the other workers' too."""
    with tf.device("CPU:0"):
        own = tf.DeviceSpec.from_string(tf.zeros([]).device)
    specs = [tf.DeviceSpec.from_string(d.name) for d in tf.config.list_logical_devices(kind)]
    local = [spec for spec in specs if (spec.job, spec.task) in ((None, None), (own.job, own.task))]
    return [f"{kind}:{spec.device_index}" for spec in local]


def _name(strategy: Any) -> str:
    public = {"CollectiveAllReduceStrategy": "MultiWorkerMirroredStrategy"}
    return public.get(name := type(strategy).__name__, name.removesuffix("V2"))


@functools.cache
def _mirrored(devices: tuple[str, ...]) -> Any:
    return tf.distribute.MirroredStrategy(list(devices))


@functools.cache
def _tpu_strategy(tpu: str) -> Any:
    """Initialising a TPU again would wipe it. The resolver is always told where to look."""
    resolver = tf.distribute.cluster_resolver.TPUClusterResolver(tpu=tpu)
    if tpu != "local":
        tf.config.experimental_connect_to_cluster(resolver)
    try:
        tf.tpu.experimental.initialize_tpu_system(resolver)
    except tf.errors.NotFoundError as error:
        raise InputError(f"A TPU was asked for, but {tpu} has none: {error.message}") from error
    return tf.distribute.TPUStrategy(resolver)
