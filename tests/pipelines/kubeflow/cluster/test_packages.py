"""The examples' packages and deploy/'s manifests, before the newest SDK and real Kubernetes."""

import subprocess
from pathlib import Path

import pytest
import yaml

from adanet_tfx.pipelines import config
from adanet_tfx.pipelines.kubeflow.adanet_package import compile_package
from tests.pipelines.kubeflow.backend import tasks_of
from tests.pipelines.kubeflow.cluster.servers import REPOSITORY, tool, until

pytestmark = pytest.mark.cluster


def judged(package):
    command = [tool("kfp-judge/bin/python"), "-I", str(Path(__file__).with_name("judge.py"))]
    return subprocess.run(command, input=package, capture_output=True, text=True)


def test_the_newest_sdk_parses_the_example_strictly(example):
    verdict = judged(compile_package(config.load(str(example))))
    assert verdict.stdout == "churn\n", verdict.stderr


@pytest.mark.parametrize("field", ["resourceCount", "tolerations"])
def test_the_newest_sdk_would_notice_an_unknown_field(write_config, field):
    package = compile_package(config.load(write_config()))
    assert 'no field named "slip"' in judged(package.replace(f"{field}:", "slip:")).stderr


def test_the_scheduler_puts_each_step_on_its_pool(kubernetes, example):
    pool, placed = example.stem, {}
    for name, task in tasks_of(compile_package(config.load(str(example)))).items():
        pod = kubernetes.create(task.pod(f"{pool}-{name.lower()}"))
        placed[name] = kubernetes.scheduled(pod["metadata"]["name"])
    assert placed.pop("AdaNetTrainer") == pool
    assert set(placed.values()) == {"spot" if pool == "spot" else "cpu"}


def test_a_trainer_without_its_toleration_would_stay_pending(kubernetes, write_config):
    path = write_config(trainer={"gpu": {"type": "nvidia-tesla-t4"}})
    trainer = tasks_of(compile_package(config.load(path)))["AdaNetTrainer"]
    kubernetes.create(trainer.pod("tolerant"))
    del trainer.platform["tolerations"]
    kubernetes.create(trainer.pod("intolerant"))
    assert kubernetes.scheduled("tolerant") == "decoy-gpu"
    assert kubernetes.scheduled("intolerant") is None


def test_the_manifests_are_accepted_and_the_account_cannot_read_the_password(kubernetes):
    for path in sorted((REPOSITORY / "deploy").glob("*.yaml")):
        for manifest in yaml.safe_load_all(path.read_text()):
            if manifest["kind"] != "PersistentVolumeClaim":  # the fixture has created it
                kubernetes.create(manifest)

    def may_read(secret):
        attributes = {"namespace": "default", "verb": "get", "resource": "secrets", "name": secret}
        spec = {
            "user": "system:serviceaccount:default:adanet-tfx",
            "resourceAttributes": attributes,
        }
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
        return kubernetes.create(review | {"spec": spec}, namespaced=False)["status"]["allowed"]

    until(lambda: may_read("mlpipeline-minio-artifact"), "the role to take effect")
    assert not may_read("mlmd-credentials")
