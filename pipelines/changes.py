"""Tells whether a run has anything new to work on. Imports no TensorFlow."""

import dataclasses
import hashlib
import json

from adanet_tfx.components import user_module
from adanet_tfx.pipelines.config import Config
from adanet_tfx.pipelines.history import Run
from adanet_tfx.pipelines.root import Root, numbered

# These cannot change the model or the verdict. Data and user code count by their content.
_IRRELEVANT = {"name", "root", "keep_runs", "beam_args", "kubeflow", "data", "transform"}


def fingerprint(config: Config, data_fingerprint: str) -> str:
    exclude = dict.fromkeys(_IRRELEVANT, True) | {"search": {"module"}}
    settings = config.model_dump(mode="json", exclude=exclude, exclude_defaults=True)
    digest = hashlib.sha256(json.dumps([data_fingerprint, settings], sort_keys=True).encode())
    for path in (config.transform, config.search.module):
        digest.update(b"\0" + (user_module.source(path) if path else b""))
    return digest.hexdigest()


def repeated_run(root: Root, fingerprint: str) -> Run | None:
    """Returns the outcome to report again, if there is nothing new to train on.

    What a withdrawn model was trained on is never new, or the next run would push it again.
    """
    last = root.last_run()
    if last and last.fingerprint == fingerprint and last.version is None:
        return last
    known = [last, *(root.run(version) for version in numbered(root.withdrawn))]
    served = root.run(root.served_version() or 0)
    if not served or not any(run and run.fingerprint == fingerprint for run in known):
        return None
    reason = f"Nothing has changed. Version {served.number} is still being served."
    return dataclasses.replace(served, status="unchanged", reasons=(reason,))
