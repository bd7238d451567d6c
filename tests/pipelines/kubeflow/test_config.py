import subprocess
import sys

import pydantic
import pytest

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig

MYSQL = {"host": "mysql", "database": "churn", "secret": "mlmd-credentials"}
BASE = {
    "image": "example.com/churn:1",
    "volume": {"claim": "pipeline-data", "mount_path": "/data/"},
    "metadata": {"mysql": MYSQL},
}
TPU = {"type": "tpu-v6e-slice", "topology": "2x2"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trainer": {"tpu": TPU | {"topology": "3x3"}}}, "Use 1x1, 2x2, 2x4, 4x4"),
        ({"trainer": {"tpu": TPU | {"topology": "2x2x1"}}}, "tpu-v6e-slice has no topology"),
        ({"trainer": {"tpu": TPU | {"type": "v6e-slice"}}}, 'Did you mean "tpu-v6e-slice"'),
        ({"trainer": {"gpu": {"type": "NVIDIA_TESLA_T4"}}}, "nvidia-tesla-t4"),
        ({"trainer": {"gpu": {"count": 0}}}, "gpu.count"),
        ({"trainer": {"gpu": {}, "tpu": TPU}}, "choose gpu or tpu"),
        ({"trainer": {"workers": 2, "tpu": TPU}}, "Remove `workers`"),
        ({"trainer": {"service_account": "a"}}, "Set kubeflow.service_account"),
        ({"defaults": {"gpu": {}}}, "defaults.gpu"),
        ({"defaults": {"memory": 4}}, "defaults.memory"),
        ({"defaults": {"node_selector": {"a b": "c"}}}, "node_selector"),
        ({"defaults": {"tolerations": [{"key": "a", "operator": "Exists", "value": 1}]}}, "Exists"),
        ({"metadata": {"sqlite": "/data/mlmd.db"}}, "cannot share SQLite"),
        ({"schedule": "0 0 2 * * *"}, "not five-field cron"),
        ({"schedule": {"cron": "0 2 * * *", "max_concurrency": 11}}, "max_concurrency"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(pydantic.ValidationError, match=message):
        KubeflowConfig(**BASE | change)


def test_a_password_is_refused_without_being_repeated():
    with pytest.raises(pydantic.ValidationError, match="belongs in the Kubernetes Secret") as error:
        KubeflowConfig(**BASE | {"metadata": {"mysql": {"password": "hunter2"}}})
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("kind", "topology", "chips"),
    [
        ("tpu-v6e-slice", "1x1", 1),
        ("tpu-v5-lite-podslice", "2x4", 8),
        ("tpu-v5p-slice", "2x2x1", 4),
        ("tpu-v6e-slice", "4x4", 4),
    ],
)
def test_a_tpu_pod_takes_all_the_chips_of_its_host(kind, topology, chips):
    config = KubeflowConfig(**BASE, trainer={"tpu": {"type": kind, "topology": topology}})
    assert config.trainer.tpu.count == chips


@pytest.mark.parametrize("path", ["/database/x", "/data/../tmp", "data/x", "/tmp", "s3://b/x"])
def test_only_the_volume_and_cloud_storage_are_shared(path):
    config = KubeflowConfig(**BASE)
    config.check_shared("/data/pipelines/churn", what="root")
    with pytest.raises(InputError, match="Put it under /data"):
        config.check_shared(path, what="root")


def test_configuration_and_commands_import_nothing_heavy():
    code = (
        "import sys; from adanet_tfx.pipelines.kubeflow import commands, config;"
        "print({'tensorflow', 'tfx', 'kfp'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
