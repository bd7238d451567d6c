import base64
import os
import random

import pytest
import yaml
from apache_beam.options.pipeline_options import StandardOptions
from tfx.dsl.component.experimental.container_component import create_container_component
from tfx.orchestration import metadata
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.local import runner_utils
from tfx.orchestration.pipeline import Pipeline

from adanet_tfx.errors import InputError
from adanet_tfx.pipelines import beam_args
from adanet_tfx.pipelines.kubeflow import node_payload
from adanet_tfx.pipelines.kubeflow.config import KubeflowConfig
from adanet_tfx.pipelines.kubeflow.runner import KubeflowRunner
from tests.pipelines.kubeflow import tiny_pipeline
from tests.pipelines.kubeflow.backend import tasks_of
from tests.pipelines.kubeflow.test_config import BASE, TPU
from tests.pipelines.kubeflow.tiny_pipeline import Source

ROOT = "/data/tiny"


def compiled(pipeline=None, displays=None, **changes):
    runner = KubeflowRunner(KubeflowConfig(**BASE | changes), displays=displays)
    return runner.run(pipeline or tiny_pipeline.build(ROOT))


def pipeline_of(*nodes):
    return Pipeline("Some Name", ROOT, components=nodes)


def payload(task):
    return node_payload.decode(task.container["args"][-1])


def test_each_node_is_a_task_that_waits_for_its_upstream_and_is_never_cached_by_kfp():
    tasks = tasks_of(compiled())
    assert {name: task.spec.get("dependentTasks", []) for name, task in tasks.items()} == {
        "Source": [],
        "served": [],
        "TinyTrainer": ["served", "source"],
        "Push": ["tinytrainer"],
        "Announce": ["push"],
    }
    assert not any(task.spec["cachingOptions"] for task in tasks.values())


def test_runtime_parameters_become_the_pipelines_inputs():
    spec, _ = yaml.safe_load_all(compiled())
    assert spec["root"]["inputDefinitions"]["parameters"] == {
        "input_text": {"parameterType": "STRING"},
        "rate": {"parameterType": "NUMBER_DOUBLE", "defaultValue": 2.0, "isOptional": True},
    }


@pytest.mark.parametrize(
    ("accelerator", "resource", "count", "labels"),
    [
        (
            {"gpu": {"type": "nvidia-l4", "count": 2}},
            "nvidia.com/gpu",
            "2",
            {"accelerator": "nvidia-l4"},
        ),
        ({"gpu": {}}, "nvidia.com/gpu", "1", {}),
        (
            {"tpu": TPU},
            "google.com/tpu",
            "4",
            {"tpu-accelerator": "tpu-v6e-slice", "tpu-topology": "2x2"},
        ),
    ],
)
def test_only_the_trainer_gets_the_accelerator(accelerator, resource, count, labels):
    tasks = tasks_of(compiled(trainer=accelerator))
    trainer = tasks.pop("TinyTrainer")
    assert trainer.container["resources"]["accelerator"] == {
        "type": resource,
        "count": count,
        "resourceType": resource,
        "resourceCount": count,
    }
    assert trainer.platform.get("nodeSelector", {"labels": {}})["labels"] == {
        f"cloud.google.com/gke-{key}": value for key, value in labels.items()
    }
    assert trainer.platform["tolerations"] == [
        {"key": resource, "operator": "Exists", "effect": "NoSchedule"}
    ]
    assert trainer.spec["retryPolicy"]["maxRetryCount"] == 2
    for task in tasks.values():
        assert set(task.platform) == {"pvcMount", "secretAsEnv"}
        assert "resources" not in task.container


def test_a_steps_settings_are_laid_over_the_defaults():
    spot = {"key": "spot", "value": "yes"}
    tasks = tasks_of(
        compiled(
            defaults={
                "cpu": "500m",
                "retries": 5,
                "tolerations": [spot],
                "node_selector": {"a": 1},
            },
            trainer={"image": "big:1", "retries": 0},
            steps={"Push": {"cpu": 2, "memory": "2G", "node_selector": {"b": "2"}}},
        )
    )
    assert tasks["Push"].container["resources"] == {
        "cpuRequest": 2.0,
        "memoryRequest": 2.0,
        "memoryLimit": 2.0,
        "resourceCpuRequest": "2",
        "resourceMemoryRequest": "2G",
        "resourceMemoryLimit": "2G",
    }
    assert tasks["Push"].platform["nodeSelector"]["labels"] == {"a": "1", "b": "2"}
    assert tasks["Push"].platform["tolerations"] == [spot | {"operator": "Equal"}]
    assert tasks["Push"].spec["retryPolicy"]["maxRetryCount"] == 5
    assert tasks["Source"].container["resources"]["cpuRequest"] == 0.5
    assert "retryPolicy" not in tasks["TinyTrainer"].spec
    assert [name for name, t in tasks.items() if t.container["image"] == "big:1"] == ["TinyTrainer"]


def test_nodes_whose_names_are_alike_in_kfp_keep_their_own_settings():
    nodes = [Source(text="", diary="").with_id(name) for name in ("a_b", "A_B")]
    tasks = tasks_of(compiled(pipeline_of(*nodes), steps={"a_b": {"tolerations": [{"key": "k"}]}}))
    assert "tolerations" in tasks["a_b"].platform
    assert "tolerations" not in tasks["A_B"].platform
    assert [payload(t).nodes[0].pipeline_node.node_info.id for t in tasks.values()] == [*tasks]


def stock_pipeline(root, destination, **options):
    from tfx import v1 as tfx

    examples = tfx.components.CsvExampleGen(input_base="/data/in")
    trainer = tfx.components.Trainer(examples=examples.outputs["examples"], module_file="/app/m.py")
    folder = tfx.proto.PushDestination(filesystem={"base_directory": destination})
    pusher = tfx.components.Pusher(model=trainer.outputs["model"], push_destination=folder)
    return Pipeline("stock", root, components=[examples, trainer, pusher], **options)


def test_stock_components_compile_without_touching_the_root_or_the_module(tmp_path):
    volume = {"claim": "c", "mount_path": str(tmp_path)}
    pipeline = stock_pipeline(f"{tmp_path}/root", f"{tmp_path}/serving")
    tasks = tasks_of(compiled(pipeline, volume=volume, trainer={"gpu": {}}))
    parameters = payload(tasks["Trainer"]).nodes[0].pipeline_node.parameters.parameters
    assert parameters["module_file"].field_value.string_value == "/app/m.py"
    assert [name for name, t in tasks.items() if "resources" in t.container] == ["Trainer"]
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("given", "runner"), [([], beam_args.IN_PROCESS_RUNNER), (["--runner", "Flink"], "Flink")]
)
def test_beam_stays_in_the_pod_unless_a_runner_is_named(given, runner):
    pipeline = stock_pipeline(ROOT, "/data/serving", beam_pipeline_args=given)
    task = tasks_of(compiled(pipeline))["CsvExampleGen"]
    deployment = runner_utils.extract_local_deployment_config(payload(task))
    spec = runner_utils.extract_executor_spec(deployment, "CsvExampleGen")
    flags = [argument.value.string_value for argument in spec.beam_pipeline_args_placeholders]
    assert StandardOptions(flags).runner == runner


def with_store(config):
    return tiny_pipeline.build(ROOT, metadata_connection_config=config)


def test_an_executor_defined_in_the_compiling_script_is_refused(monkeypatch):
    node = Source(text="", diary="")
    executor = type("Executor", (node.executor_spec.executor_class,), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Executor", executor, raising=False)
    node.executor_spec = type(node.executor_spec)(executor)
    with pytest.raises(InputError, match="Move it to a module"):
        compiled(pipeline_of(node))


@pytest.mark.parametrize(
    ("make", "changes", "message"),
    [
        (lambda: tiny_pipeline.build("/tmp/root"), {}, 'root "/tmp/root" is not on the shared'),
        (lambda: None, {"volume": None}, "Add kubeflow.volume"),
        (lambda: stock_pipeline(ROOT, "/serving"), {}, "Pusher's destination"),
        (lambda: with_store(metadata.sqlite_metadata_connection_config("")), {}, "SQLite"),
        (
            lambda: with_store(metadata.mysql_metadata_connection_config("h", 1, "d", "u", "p")),
            {},
            "Secret",
        ),
        (lambda: None, {"steps": {"Psh": {}}}, 'Did you mean "Push"'),
        (lambda: pipeline_of(Source(text="", diary="")), {"trainer": {"gpu": {}}}, "is a Trainer"),
        (lambda: None, {"displays": {"Push": lambda outputs: None}}, "cannot import"),
        (lambda: None, {"displays": {"Psh": tiny_pipeline.show_score}}, "displays names"),
        (
            lambda: pipeline_of(create_container_component("Box", "box:1", ["true"])()),
            {},
            "is a container",
        ),
        (
            lambda: pipeline_of(
                Source(text=RuntimeParameter("a-b", str), diary=RuntimeParameter("a_b", str))
            ),
            {},
            "Rename one",
        ),
        (
            lambda: pipeline_of(
                Source(text=base64.b64encode(random.Random(0).randbytes(10**5)).decode(), diary="")
            ),
            {},
            "pass its path",
        ),
    ],
)
def test_refusals(make, changes, message):
    with pytest.raises(InputError, match=message):
        compiled(make(), **changes)
