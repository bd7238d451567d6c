from .adanet_trainer.component import AdaNetTrainer as AdaNetTrainer
from .adanet_trainer.options import SearchOptions as SearchOptions
from .evaluator.component import AdaNetEvaluator as AdaNetEvaluator
from .evaluator.options import EvaluatorOptions as EvaluatorOptions
from .schema_gate.component import SchemaGate as SchemaGate
from .table_example_gen.component import TableExampleGen as TableExampleGen
