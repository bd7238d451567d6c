from .adanet_trainer.component import AdaNetTrainer as AdaNetTrainer
from .evaluator.component import AdaNetEvaluator as AdaNetEvaluator
from .table_example_gen.component import TableExampleGen as TableExampleGen
