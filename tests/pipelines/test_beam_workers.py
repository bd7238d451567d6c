"""Beam's options reach every Beam step, and worker processes change no result."""

import subprocess

import pytest

from adanet_tfx import pipelines
from tests.pipelines.customers import add_span, config

pytestmark = pytest.mark.cluster

MODULE = """
import tensorflow_transform as tft

def preprocessing_fn(inputs):
    return {"tenure": tft.scale_to_0_1(inputs["tenure"]), "plan": inputs["plan"]}
"""


def outcome(folder, *beam_args):
    for number in (1, 2, 3):  # a file each, so that there is work to share out
        add_span(folder, number)
    (folder / "transform.py").write_text(MODULE)
    run = pipelines.run(config(folder, transform=str(folder / "transform.py"), beam_args=beam_args))
    return run, (folder / "root/data/schema.pbtxt").read_text()


def test_two_worker_processes_give_the_same_results_as_one(tmp_path, monkeypatch):
    commands, popen = [], subprocess.Popen

    class Watched(popen):
        def __init__(self, command, *args, **kwargs):
            commands.append(str(command))
            super().__init__(command, *args, **kwargs)

    one, schema = outcome(tmp_path / "one")
    monkeypatch.setattr(subprocess, "Popen", Watched)
    two, schema_by_two = outcome(
        tmp_path / "two", "--direct_running_mode=multi_processing", "--direct_num_workers=2"
    )
    # Two each for StatisticsGen, Transform and the Evaluator.
    assert sum("sdk_worker_main" in command for command in commands) == 6
    assert schema_by_two == schema
    assert (two.status, two.rows, two.members) == (one.status, one.rows, one.members)
    assert two.metrics == pytest.approx(one.metrics, rel=1e-9)
