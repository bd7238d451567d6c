"""The command as a user meets it. One real run, in a process of its own, serves most tests."""

import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from sklearn.metrics import log_loss

from adanet_tfx.components import examples
from adanet_tfx.pipelines import load
from adanet_tfx.pipelines.cli import main
from tests.pipelines import customers

# Runs the command, and then lists what it imported, and any download or install that it began.
WATCHED = """
import atexit, json, sys
events = []
def watch(event, args):
    if event in ("socket.connect", "urllib.Request") or (event == "subprocess.Popen" and any(
            word in str(args[1]) for word in ("pip", "setup.py", "prism"))):
        events.append(repr(args))
sys.addaudithook(watch)
log = sys.argv.pop(1)
atexit.register(lambda: open(log, "w").write(json.dumps([events, list(sys.modules)])))
from adanet_tfx.pipelines.cli import main
sys.exit(main())
"""


def command(folder, *args):
    log = folder / "watched.json"
    argv = [sys.executable, "-c", WATCHED, *map(str, [log, *args])]
    done = subprocess.run(argv, capture_output=True, text=True, cwd=folder)
    done.events, done.modules = json.loads(log.read_text())
    return done


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a földer")
    data = customers.add_span(folder, 1)
    (folder / "adanet.yaml").write_text(yaml.safe_dump(customers.settings(folder)))
    done = command(folder, "run", "--config", "adanet.yaml", "--json")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    return SimpleNamespace(folder=folder, root=folder / "root", data=data, done=done, result=result)


def test_a_run_prints_its_outcome_as_json(first):
    result = first.result
    assert result["status"] == "pushed"
    assert result["rows"]["train"] + result["rows"]["eval"] == len(pd.read_csv(first.data))
    assert result["baseline_metrics"] is None
    assert all(member["name"] and member["weight"] for member in result["members"])
    assert result["model"] == str(first.root / "serving" / "1")
    assert "<html" in Path(result["report"]).read_text()


def test_progress_is_shown_and_chatter_is_logged(first):
    assert "binary" in first.done.stderr
    assert "iteration 0" in first.done.stderr
    assert len(first.done.stderr.splitlines()) < 15
    assert "WARNING" not in first.done.stderr
    (log,) = (first.root / "logs").iterdir()
    assert log.stat().st_size


def test_nothing_is_downloaded_or_installed(first):
    assert first.done.events == []


def test_predictions_on_the_eval_rows_give_the_reported_loss(first, capsys):
    files = [str(path) for path in first.root.glob("pipeline/*/examples/*/Split-eval/*")]
    (batch,) = examples.read_batches(files)
    table = batch.to_pandas().applymap(
        lambda cell: cell[0] if cell is not None and len(cell) else None
    )
    for name in ("plan", "Churn"):
        table[name] = table[name].str.decode("utf-8")
    table.drop(columns="Churn").to_csv(first.folder / "eval.csv", index=False)
    assert (
        main(["predict", "--root", str(first.root), "--data", str(first.folder / "eval.csv")]) == 0
    )
    predicted = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert len(predicted) == first.result["rows"]["eval"]
    loss = log_loss(table["Churn"] == "Yes", predicted["probability_Yes"])
    assert loss == pytest.approx(first.result["metrics"]["loss"], rel=1e-4)


def test_a_run_with_nothing_new_ends_before_tensorflow_is_imported(first):
    first.data.touch()
    done = command(first.folder, "run", "--config", "adanet.yaml", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"]) == (0, "unchanged")
    for key in ("rows", "metrics", "members", "model", "report"):
        assert result[key] == first.result[key]
    assert [path.name for path in (first.root / "serving").iterdir()] == ["1"]
    assert not {"tensorflow", "tfx", "apache_beam"} & set(done.modules)


@pytest.mark.parametrize(
    ("args", "status", "text", "unwanted"),
    [
        (["--help"], 0, "rollback", {"numpy", "pydantic"}),
        (["run", "--task", "sorting"], 2, "invalid choice", {"numpy", "pydantic"}),
        (["history", "--config", "adanet.yaml"], 0, "pushed, served", {"tensorflow", "scipy"}),
        (["report", "--root", "root"], 0, "report.html", {"tensorflow", "scipy"}),
    ],
)
def test_light_commands_stay_light(first, args, status, text, unwanted):
    done = command(first.folder, *args)
    assert done.returncode == status
    assert text in done.stdout + done.stderr
    assert not unwanted & set(done.modules)


def test_the_pushed_model_needs_only_tensorflow(first):
    script = """
import sys
sys.modules["adanet_tfx"] = sys.modules["tfx"] = sys.modules["lightgbm"] = None
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
row = tf.train.Example()
row.features.feature["tenure"].float_list.value.append(2)
row.features.feature["charge"].float_list.value.append(110)
row.features.feature["plan"].bytes_list.value.append(b"basic")
parsed = model.signatures["serving_default"](examples=tf.constant([row.SerializeToString()]))
raw = model.signatures["predict"](
    tenure=tf.constant([2.0]), charge=tf.constant([110.0]), plan=tf.constant(["basic"]))
print(float(parsed["logistic"][0, 0]), float(raw["logistic"][0, 0]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script, first.result["model"]])
    parsed, raw = map(float, printed.split())
    assert parsed == raw > 0.5


@pytest.mark.parametrize(
    ("content", "label", "cause"),
    [
        (None, "Churn", "rows.csv"),
        (customers.customers().to_csv(index=False), "Chrun", 'Did you mean "Churn"?'),
        (customers.customers().assign(Churn="No").to_csv(index=False), "Churn", '"No"'),
        ("tenure,Churn\n", "Churn", "no rows"),
    ],
    ids=["missing file", "unknown label", "one class", "empty table"],
)
def test_bad_input_exits_2_and_leaves_nothing(tmp_path, capfd, content, label, cause):
    data, root = tmp_path / "rows.csv", tmp_path / "root"
    if content:
        data.write_text(content)
    assert main(["run", "--data", str(data), "--label", label, "--root", str(root), "--json"]) == 2
    out, err = capfd.readouterr()
    assert cause in err
    assert "Traceback" not in err
    assert "while running" not in err
    assert out == ""
    assert not root.exists()


@pytest.mark.parametrize("name", ["history", "report", "rollback", "accept"])
def test_a_root_that_does_not_exist_is_named_and_not_made(tmp_path, capsys, name):
    assert main([name, "--root", str(tmp_path / "typo")]) == 2
    assert "typo" in capsys.readouterr().err
    assert not (tmp_path / "typo").exists()


def test_init_writes_a_config_that_loads_and_never_overwrites(first, tmp_path, capsys):
    path = tmp_path / "new.yaml"
    args = ["init", "--data", str(first.data), "--label", "churn", "--output", str(path)]
    assert main(args) == 0
    config, text = load(str(path)), path.read_text()
    assert (config.data, config.label) == (str(first.data), "Churn")
    assert all(word in text for word in ("tenure", "plan", "binary"))

    assert main(args) == 2
    assert "already exists" in capsys.readouterr().err

    # Every line offered as a comment is a valid setting.
    path.write_text("\n".join(line.removeprefix("#: ") for line in text.splitlines()))
    assert load(str(path)).keep_runs
