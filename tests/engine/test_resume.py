"""A search that is killed, at any point, carries on from its folder."""

import json
import os
import shutil
import signal
import sys

import numpy as np
import pytest

import adanet_tfx as adanet
from adanet_tfx import files
from tests.engine import toy

DATA = toy.regression()


def search(folder, generator=None):
    space = adanet.search_spaces.SimpleDNN(
        layer_size=4, initial_num_layers=1, dropout=0.1, learning_rate=0.02, cross_connections=True
    )
    return toy.estimator(
        folder,
        generator or space,
        max_iteration_steps=12,
        max_iterations=3,
        force_grow=True,
        ensemblers=[adanet.MeanEnsembler()],
        save_checkpoints_secs=0,
        enable_ensemble_summaries=False,
        enable_subnetwork_summaries=False,
    )


class Killer(adanet.Hook):
    every_steps = 4

    def __init__(self, global_step):
        self.global_step = global_step

    def after_steps(self, progress):
        print(progress.global_step, flush=True)
        if progress.global_step == self.global_step:
            os.kill(os.getpid(), signal.SIGKILL)


def finished_iterations(folder):
    state = folder / "search.json"
    return json.loads(state.read_text())["iterations"] if state.exists() else []


def test_killed_and_resumed_in_new_processes_it_ends_as_if_never_stopped(tmp_path):
    folder = tmp_path / "killed"
    killed = toy.python("-m", "tests.engine.test_resume", folder, 20, check=False)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    before, frozen = (
        finished_iterations(folder),
        toy.variables(search(folder).ensemble().members[0]),
    )
    resumed = toy.python("-m", "tests.engine.test_resume", folder, 0)

    assert len(before) == 1
    assert finished_iterations(folder)[:1] == before
    assert 16 < min(map(int, resumed.stdout.split())) <= 20
    model, whole = search(folder), search(tmp_path / "whole").train(DATA)
    assert model.finished
    np.testing.assert_equal(toy.variables(model.ensemble().members[0]), frozen)
    np.testing.assert_allclose(toy.predicted(model, DATA), toy.predicted(whole, DATA), atol=1e-6)


def test_it_carries_on_from_the_folder_as_it_stood_before_any_write(tmp_path, monkeypatch):
    def opened(folder):
        return search(folder, toy.Schedule([toy.Linear(steps=6)], [toy.PRODUCT]))

    write, folders = files.write_bytes, []

    def photographed(path, content):
        (tmp_path / "whole").mkdir(exist_ok=True)
        folders.append(shutil.copytree(tmp_path / "whole", tmp_path / str(len(folders))))
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(files, "write_bytes", photographed)
        expected = toy.predicted(opened(tmp_path / "whole").train(DATA), DATA)

    assert {len(finished_iterations(folder)) for folder in folders} == {0, 1, 2}
    architecture = json.loads((tmp_path / "whole/architecture.json").read_text())
    for folder in folders:
        before = finished_iterations(folder)
        assert toy.predicted(opened(folder).train(DATA), DATA) == pytest.approx(expected, abs=1e-6)
        assert finished_iterations(folder)[: len(before)] == before
        assert json.loads((folder / "architecture.json").read_text()) == architecture


if __name__ == "__main__":
    search(sys.argv[1]).train(DATA, [Killer(int(sys.argv[2]))])
