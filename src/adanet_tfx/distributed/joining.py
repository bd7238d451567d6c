"""Finds the workers that TF_CONFIG names, and waits a limited time for them."""

import contextlib
import functools
import socket
import time
from urllib.parse import urlsplit

import tensorflow as tf

from adanet_tfx.distributed.cluster import Cluster
from adanet_tfx.distributed.options import Distribution
from adanet_tfx.distributed.workers import ALONE, WorkerLostError, Workers
from adanet_tfx.errors import InputError


def join(options: Distribution) -> Workers:
    """Returns this process's workers, waiting for them the first time."""
    addresses, index = read_tf_config()
    if len(addresses) < 2:
        return ALONE
    strategy, timeout = options.train_distribute, options.worker_wait_timeout_secs
    if strategy and not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
        raise InputError(f"TF_CONFIG names several workers, which {strategy} cannot train on.")
    if not strategy and not _strategy.cache_info().currsize:
        _roll_call(addresses, index, timeout)
    return Cluster(strategy or _strategy(), index, len(addresses), timeout)


def read_tf_config() -> tuple[tuple[str, ...], int]:
    """Returns the addresses of the workers, the chief's first, and which is this process."""
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        jobs, role = resolver.cluster_spec().as_dict(), resolver.task_type
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"TF_CONFIG does not describe a cluster in JSON: {error}") from error
    if unknown := jobs.keys() - {"chief", "worker", "evaluator"}:
        raise InputError(
            f"TF_CONFIG has tasks of type {sorted(unknown)}. Training is synchronous and uses no "
            'parameter servers: make them of type "worker".'
        )
    addresses = (*jobs.get("chief", ()), *jobs.get("worker", ()))
    if len(addresses) < 2 or role == "evaluator":
        return (), 0
    if resolver.task_id not in range(len(jobs.get(role, ()))):
        raise InputError(f'The "task" in TF_CONFIG is not one of its "cluster", {jobs}.')
    return addresses, resolver.task_id + (len(jobs.get("chief", ())) if role == "worker" else 0)


@functools.cache
def _strategy() -> tf.distribute.Strategy:
    """A process can join a cluster only once."""
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError as error:
        raise InputError(
            "With several workers in TF_CONFIG, create the Estimator before any tensor, dataset, "
            f"model or strategy: TensorFlow can join a cluster only as it starts. ({error})"
        ) from error


def _roll_call(addresses: tuple[str, ...], index: int, timeout: float) -> None:
    """Greets every worker and is greeted by each. TensorFlow's own wait cannot be cut short."""
    try:
        urls = [urlsplit(f"//{address}") for address in addresses]
        places = [(url.hostname or "", url.port or 0) for url in urls]
        family = socket.AF_INET6 if ":" in places[index][0] else socket.AF_INET
        server = socket.create_server(("", places[index][1]), family=family)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot listen at {addresses[index]}, from TF_CONFIG: {error}. If this process has "
            "already made a strategy, pass that as train_distribute."
        ) from error
    greetings = {f"worker {i} of {len(addresses)}".encode(): i for i in range(len(addresses))}
    ungreeted = set(range(len(addresses))) - {index}
    unheard = set(ungreeted)
    deadline = time.monotonic() + timeout
    with server:
        server.settimeout(0.1)
        while missing := ungreeted | unheard:
            if time.monotonic() > deadline:
                raise WorkerLostError(
                    f"The workers at {[addresses[i] for i in sorted(missing)]} did not join within "
                    f"{timeout:g} seconds. Start them, or raise worker_wait_timeout_secs."
                )
            for i in sorted(ungreeted):
                with contextlib.suppress(OSError), socket.create_connection(places[i], 1) as peer:
                    peer.sendall(list(greetings)[index])
                    ungreeted.remove(i)
            with contextlib.suppress(OSError), server.accept()[0] as peer:
                peer.settimeout(1)
                unheard -= {greetings.get(peer.recv(64))}
