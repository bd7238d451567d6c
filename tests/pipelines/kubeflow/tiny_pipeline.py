"""A user's own TFX pipeline, with a resolver, a condition, caching and runtime parameters."""

from pathlib import Path

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.dsl.components.common.resolver import Resolver
from tfx.dsl.experimental.conditionals.conditional import Cond
from tfx.dsl.input_resolution.strategies.latest_artifact_strategy import LatestArtifactStrategy
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.pipeline import Pipeline
from tfx.types import Channel
from tfx.types.standard_artifacts import Examples, Model, PushedModel

from adanet_tfx.pipelines.kubeflow.display import Display


def note(diary, line):
    with open(diary, "a") as file:
        print(line, file=file)


@component
def Source(examples: OutputArtifact[Examples], text: Parameter[str], diary: Parameter[str]):
    note(diary, f"read {text}")
    Path(examples.uri, "text").write_text(text)


@component
def TinyTrainer(
    examples: InputArtifact[Examples],
    model: OutputArtifact[Model],
    rate: Parameter[float],
    diary: Parameter[str],
    served: InputArtifact[PushedModel] = None,
):
    if Path(f"{diary}.fault").exists():
        raise RuntimeError("the node was preempted")
    score = rate * len(Path(examples.uri, "text").read_text())
    baseline = served.get_float_custom_property("score") if served else 0.0
    note(diary, f"scored {score} against {baseline}")
    model.set_float_custom_property("score", score)
    model.set_int_custom_property("better", int(score > baseline))


@component
def Push(model: InputArtifact[Model], pushed: OutputArtifact[PushedModel], diary: Parameter[str]):
    note(diary, "pushed")
    pushed.set_float_custom_property("score", model.get_float_custom_property("score"))


@component
def Announce(pushed: InputArtifact[PushedModel], diary: Parameter[str]):
    note(diary, "announced")


def show_score(outputs):
    [model] = outputs["model"]
    return Display(summary="1 < 2", metrics={"score": model.get_float_custom_property("score")})


def build(root, **options):
    diary = f"{root}/diary"
    source = Source(text=RuntimeParameter("Input-Text", str), diary=diary)
    served = Resolver(LatestArtifactStrategy, served=Channel(type=PushedModel)).with_id("served")
    trainer = TinyTrainer(
        examples=source.outputs["examples"],
        served=served.outputs["served"],
        rate=RuntimeParameter("rate", float, default=2.0),
        diary=diary,
    )
    with Cond(trainer.outputs["model"].future()[0].custom_property("better") == 1):
        push = Push(model=trainer.outputs["model"], diary=diary)
    announce = Announce(pushed=push.outputs["pushed"], diary=diary)
    nodes = [source, served, trainer, push, announce]
    return Pipeline("tiny", root, components=nodes, enable_cache=True, **options)
