from pathlib import Path

import pytest
import yaml

from tests.pipelines.kubeflow.fake_server import FakeKfp

EXAMPLES = Path(__file__).parents[3] / "deploy/examples"


@pytest.fixture(params=sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def example(request):
    return request.param


@pytest.fixture
def kfp_server():
    with FakeKfp() as server:
        yield server


@pytest.fixture
def write_config(tmp_path):
    """Writes the GPU example with changes to its top level and to its kubeflow section."""

    def write(top=None, **kubeflow):
        config = yaml.safe_load((EXAMPLES / "gpu.yaml").read_text())
        config["kubeflow"] |= kubeflow
        (tmp_path / "churn.yaml").write_text(yaml.safe_dump(config | (top or {})))
        return str(tmp_path / "churn.yaml")

    write()
    return write


@pytest.fixture
def on_server(kfp_server, write_config, tmp_path, monkeypatch):
    """Runs a command of the CLI against the fake server, and returns its exit status."""
    from adanet_tfx.pipelines import cli
    from adanet_tfx.pipelines.kubeflow import runs

    monkeypatch.setattr(runs, "POLL_SECONDS", 0.01)
    monkeypatch.delenv("KFP_TOKEN", raising=False)
    where = ["--config", str(tmp_path / "churn.yaml"), "--host", kfp_server.url]
    return lambda command, *options: cli.main([command, *where, *options])
