"""Lets the stock Transform run a user's file, which as a `module_file` it would pip-install."""

from typing import Any

from adanet_tfx.components import user_module


def preprocessing_fn(inputs: dict[str, Any], custom_config: dict[str, str]) -> Any:
    return user_module.function(custom_config["module"], "preprocessing_fn")(inputs)
