from tests.engine import toy

SCRIPT = """
import sys
sys.modules["tensorflow_estimator"] = None

import pytest
import adanet_tfx as adanet
from tests.engine import toy
from tests.engine.interop.test_keras import DATA, Subclassed, alone

model = alone(sys.argv[1], lambda config: Subclassed(4), steps=3)
model.export_saved_model(sys.argv[1])
for call in (
    lambda: toy.estimator(None, [toy.LINE], config=object()),
    lambda: model.export_saved_model(sys.argv[1], lambda: None),
    lambda: model.config,
):
    with pytest.raises(adanet.InputError, match="needs tensorflow-estimator"):
        call()
print(model.evaluate(DATA)["global_step"])
"""


def test_the_rest_works_and_that_part_says_what_it_needs(tmp_path):
    assert toy.python("-c", SCRIPT, tmp_path).stdout.strip() == "3"
