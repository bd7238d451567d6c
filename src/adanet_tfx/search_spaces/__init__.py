"""The built-in search spaces."""

from adanet_tfx.search_spaces.simple_dnn import SimpleDNN
from adanet_tfx.search_spaces.tabular.generator import Tabular

__all__ = ["SimpleDNN", "Tabular"]
