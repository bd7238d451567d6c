"""The pipeline, defined once for every runner."""

from ml_metadata.proto import metadata_store_pb2
from tfx.components import SchemaGen, Transform
from tfx.dsl.experimental.conditionals.conditional import Cond
from tfx.orchestration.data_types import RuntimeParameter
from tfx.orchestration.pipeline import Pipeline

from adanet_tfx.components.adanet_trainer.component import AdaNetTrainer
from adanet_tfx.components.evaluator.component import AdaNetEvaluator
from adanet_tfx.components.schema_gate.component import SchemaGate
from adanet_tfx.components.table_example_gen.component import TableExampleGen
from adanet_tfx.pipelines import beam_args
from adanet_tfx.pipelines.config import Config
from adanet_tfx.pipelines.nodes import transform
from adanet_tfx.pipelines.nodes.planner import Planner
from adanet_tfx.pipelines.nodes.pusher import Pusher
from adanet_tfx.pipelines.nodes.statistics import StatisticsGen
from adanet_tfx.pipelines.root import Root


def build_pipeline(
    config: Config,
    *,
    metadata: metadata_store_pb2.ConnectionConfig | None = None,
    data: RuntimeParameter | None = None,
    time_budget: RuntimeParameter | None = None,
) -> Pipeline:
    """Returns the pipeline that `config` describes, without touching the data or the root.

    Args:
        config: Its `kubeflow` section is for the Kubeflow runner, and is ignored here.
        metadata: The ML Metadata store, for a runner that does not bring its own.
        data: Replaces `config.data` at run time.
        time_budget: Replaces `config.time_budget` at run time.
    """
    root = Root(config.root)
    budget = time_budget or config.time_budget
    tables = TableExampleGen(
        data=data or config.data,
        label=config.label,
        task=config.task,
        columns=config.columns,
        format=config.format,
        spans=config.spans,
        store=str(root.data),
    )
    statistics = StatisticsGen(examples=tables.outputs["sample"])
    inferred = SchemaGen(statistics=statistics.outputs["statistics"])
    gate = SchemaGate(
        summary=tables.outputs["summary"],
        statistics=statistics.outputs["statistics"],
        inferred_schema=inferred.outputs["schema"],
        options=config.gate,
    )
    examples, schema = tables.outputs["examples"], gate.outputs["schema"]
    planner = Planner(summary=gate.outputs["summary"], config=config, time_budget=budget)

    with Cond(planner.outputs["plan"].future()[0].custom_property("train") == 1):
        preprocessing = config.transform and Transform(
            examples=examples,
            schema=schema,
            preprocessing_fn=f"{transform.__name__}.preprocessing_fn",
            custom_config={"module": config.transform},
            materialize=False,
            disable_analyzer_cache=True,
            disable_statistics=True,
        )
        trainer = AdaNetTrainer(
            examples=examples,
            schema=schema,
            summary=gate.outputs["summary"],
            transform_graph=preprocessing.outputs["transform_graph"] if preprocessing else None,
            base_run=planner.outputs["base_run"],
            time_budget=budget,
            search=config.search,
            checkpoints=str(root.checkpoints),
        )
        evaluator = AdaNetEvaluator(
            examples=examples,
            model=trainer.outputs["model"],
            summary=gate.outputs["summary"],
            reports=trainer.outputs["reports"],
            baseline_model=planner.outputs["baseline"],
            anchor_model=planner.outputs["anchor"],
            options=config.evaluator,
        )

    pusher = Pusher(
        plan=planner.outputs["plan"],
        model=trainer.outputs["model"],
        model_run=trainer.outputs["model_run"],
        evaluation=evaluator.outputs["evaluation"],
        root=config.root,
        keep_runs=config.keep_runs,
    )
    steps = [tables, statistics, inferred, gate, planner, preprocessing, trainer, evaluator, pusher]
    return Pipeline(
        pipeline_name=config.name,
        pipeline_root=str(root.artifacts),
        components=[step for step in steps if step],
        metadata_connection_config=metadata,
        enable_cache=False,  # the root, not TFX's cache, knows what is new
        beam_pipeline_args=[*beam_args.defaults_for(config.beam_args), *config.beam_args],
    )
