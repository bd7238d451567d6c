"""`run_fn` on TFRecords written here, with no pipeline around it."""

import numpy as np
import pytest
import tensorflow as tf
from tfx.components.trainer.fn_args_utils import FnArgs

import adanet_tfx as adanet
from adanet_tfx import files, saved_model
from adanet_tfx.components import examples
from adanet_tfx.components.adanet_trainer.options import TrainerOptions
from adanet_tfx.components.adanet_trainer.problem import Problem
from adanet_tfx.components.adanet_trainer.run_fn import run_fn
from adanet_tfx.components.adanet_trainer.train_split import TrainSplit
from adanet_tfx.reports import SearchReport
from adanet_tfx.training.data import TrainingData
from tests.pipelines.customers import QUICK_SEARCH

SCHEMA = """
feature { name: "x" type: FLOAT }
feature { name: "y" type: FLOAT }
feature { name: "odd" type: INT }
"""


def write_split(folder, xs, label=np.sin):
    folder.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / "rows.gz"), "GZIP") as writer:
        for x in xs:
            row = tf.train.Example()
            row.features.feature["x"].float_list.value.append(x)
            row.features.feature["odd"].int64_list.value.append(int(x) % 2)
            if label(x) is not None:
                row.features.feature["y"].float_list.value.append(label(x))
            writer.write(row.SerializeToString())
    return [f"{folder}/*"]


def arguments(folder, xs, *, label=lambda x: np.sin(x / 200), eval_label=np.cos, **options):
    train_files = write_split(folder / "train", xs, label)
    (folder / "schema.pbtxt").write_text(SCHEMA)
    return FnArgs(
        train_files=train_files,
        eval_files=write_split(folder / "eval", xs, eval_label),
        schema_path=str(folder / "schema.pbtxt"),
        serving_model_dir=str(folder / "model"),
        model_run_dir=str(folder / "run"),
        custom_config={"label": "y", "time_budget": None, "search": QUICK_SEARCH} | options,
    )


def report(folder):
    return files.read_record(folder / "run/reports.json", SearchReport)


def train_split(fn_args, max_values):
    paths = examples.matching_files(fn_args.train_files)
    problem = Problem.of(fn_args, TrainerOptions(**fn_args.custom_config), paths)
    return TrainSplit(paths, problem, max_values=max_values)


def test_the_eval_split_takes_no_part_in_training_or_selection(tmp_path):
    def outcome(name, **labels):
        run_fn(arguments(tmp_path / name, range(600), **labels))
        model = saved_model.ExportedModel(str(tmp_path / name / "model"))
        rows = {"x": np.arange(600, dtype=np.float32), "odd": np.arange(600) % 2}
        return model.predict(rows)["predictions"].tolist(), report(tmp_path / name).metrics

    usual = outcome("usual")
    assert outcome("other eval labels", eval_label=lambda x: 1e6 * x) == usual
    assert outcome("other train labels", label=lambda x: x / 600) != usual


def test_growing_selects_on_rows_that_no_member_has_trained_on(tmp_path, monkeypatch):
    trained, train, base = set(), adanet.Estimator.train, None

    def watch(estimator, input_fn, hooks):
        trained.update(input_fn.features["x"])
        if base:
            selection = set(estimator.settings.evaluator.input_fn.features["x"])
            assert len(selection) > 100
            assert not selection & trained
        return train(estimator, input_fn, hooks)

    monkeypatch.setattr(adanet.Estimator, "train", watch)
    # The window slides, and then the oldest rows come back.
    for number, xs in enumerate([range(500), range(500, 1000), range(1400)]):
        search = QUICK_SEARCH | {"retrain": "grow"}
        run_fn(arguments(tmp_path / str(number), xs, search=search, base_run=base))
        base = str(tmp_path / str(number) / "run")
    assert report(tmp_path / "2").iterations[0].number == 2


def test_rows_past_the_memory_budget_are_sampled_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(examples, "BATCH_ROWS", 100)
    fn_args = arguments(tmp_path, range(4000), label=lambda x: x / 7 if x % 4 else None)
    split = train_split(fn_args, max_values=3 * 500)
    sample = split.sample(seed=0)
    assert (split.rows, len(sample)) == (3000, 500)
    np.testing.assert_allclose(sample.labels, sample.features["x"] / 7, rtol=1e-6)
    assert np.histogram(sample.features["x"], 4, (0, 4000))[0].min() > 95

    overflow, hashes = split.overflow(sample, seed=0)
    passes = overflow.input_fn().rebatch(2500).take(2).as_numpy_iterator()
    (first, labels), (second, _) = passes
    np.testing.assert_allclose(labels, first["x"] / 7, rtol=1e-6)
    assert sorted([*first["x"], *sample.features["x"]]) == [x for x in range(4000) if x % 4]
    assert sorted(first["x"]) == sorted(second["x"])
    assert overflow.rows == len(set(hashes) - set(sample.hashes())) == 2500
    # Neither the files' order nor the last pass's leaves a trace.
    assert abs(np.corrcoef([first["x"], second["x"], range(2500)]) - np.eye(3)).max() < 0.07


def test_the_default_search_streams_what_memory_has_no_room_for(tmp_path, monkeypatch):
    seen, stage = set(), TrainingData.stage

    def watch(data, block, *rest):
        seen.update(np.ravel(block.rows.targets))
        return stage(data, block, *rest)

    monkeypatch.setattr(TrainingData, "stage", watch)
    search = {"max_values": 900, "trees": False, "max_iterations": 1, "max_iteration_steps": 300}
    run_fn(arguments(tmp_path, range(1500), label=float, search=search))
    assert report(tmp_path).skill.rows == 300
    assert len(seen) == 1500


@pytest.mark.parametrize("given_by", ["options", "pod"])
def test_an_absent_accelerator_is_an_error(tmp_path, monkeypatch, given_by):
    if tf.config.list_physical_devices("GPU"):
        pytest.skip("This machine has a GPU.")
    if given_by == "pod":
        monkeypatch.setenv("ADANET_ACCELERATOR", "gpu")
    search = QUICK_SEARCH | ({"accelerator": "gpu"} if given_by == "options" else {})
    with pytest.raises(adanet.InputError, match="A GPU was asked for"):
        run_fn(arguments(tmp_path, range(10), search=search))


def test_a_users_generator_trains_on_a_stream_with_an_inferred_task(tmp_path):
    (tmp_path / "space.py").write_text(
        "import adanet_tfx as adanet\n"
        "def make_generator(problem):\n"
        "    return adanet.search_spaces.SimpleDNN(layer_size=len(problem.classes) * 4)\n"
    )
    search = QUICK_SEARCH | {"module": str(tmp_path / "space.py"), "max_values": 1200}
    run_fn(
        arguments(
            tmp_path,
            range(600),
            label=lambda x: [0, 1, 10][x % 3],
            search=search,
            task="multiclass",
        )
    )
    (head,) = saved_model.read_card(str(tmp_path / "model")).heads
    assert head.classes == ("0", "1", "10")
    assert {one.hparams["layer_size"] for one in report(tmp_path).iterations[0].subnetworks} == {12}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"weight_column": "od"}, 'Did you mean "odd"'),
        ({"label": lambda x: None, "task": "regression"}, "No row"),
        ({"label": lambda x: 1, "task": "binary"}, "single class"),
        ({"search": QUICK_SEARCH | {"module": "absent.py"}}, "absent.py does not exist"),
    ],
)
def test_bad_input_is_named(tmp_path, changes, message):
    with pytest.raises(adanet.InputError, match=message):
        run_fn(arguments(tmp_path, range(50), **changes))
