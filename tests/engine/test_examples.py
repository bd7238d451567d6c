import json
import re
import runpy

import pytest

from adanet_tfx.interop.tf_estimator import api
from tests.engine import toy

EXAMPLES = toy.REPOSITORY / "examples"


def test_the_custom_search_space(capsys):
    runpy.run_path(str(EXAMPLES / "custom_search_space.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Kept: its ensemble won" in printed
    assert float(printed.split()[-1]) > 0.85


def test_the_image_search_in_its_quick_mode(capsys):
    runpy.run_path(str(EXAMPLES / "fashion_mnist.py"))["main"](["--quick"])
    *members, ensemble = map(float, re.findall(r"accuracy (\S+)", capsys.readouterr().out))
    assert members
    assert ensemble > 0.93


@pytest.mark.skipif(not api.AVAILABLE, reason="needs tensorflow-estimator")
def test_the_pool_in_the_trainer_is_pushed(tmp_path):
    toy.python(EXAMPLES / "pool_in_trainer.py", tmp_path)
    assert list((tmp_path / "pipeline/serving").glob("*/saved_model.pb"))
    (reports,) = (tmp_path / "pipeline/runs").glob("*/search/reports.json")
    tried = json.loads(reports.read_text())["iterations"][0]["subnetworks"]
    assert [report["hparams"]["model"] for report in tried] == ["LinearClassifier", "Sequential"]
    assert all(report["metrics"]["accuracy"] > 0.7 for report in tried)
