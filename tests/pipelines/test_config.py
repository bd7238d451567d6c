import pytest

from adanet_tfx import InputError
from adanet_tfx.pipelines import changes, load

REQUIRED = "data: rows.csv\nlabel: Churn\nroot: out\n"


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "adanet.yaml").write_text(text)
        return str(tmp_path / "adanet.yaml")

    return write


def test_flags_override_the_file_and_absent_flags_do_not(written):
    config = load(written(REQUIRED + "time_budget: 5"), label="Plan", time_budget=None)
    assert (config.label, config.time_budget) == ("Plan", 5)


def test_paths_follow_the_file_and_flags_follow_the_shell(written, tmp_path, monkeypatch):
    path = written("data: rows.csv\nlabel: 2024\nroot: gs://b/r\nsearch: {module: m/space.py}")
    monkeypatch.chdir("/")
    config = load(path)
    assert config.data == str(tmp_path / "rows.csv")
    assert config.search.module == str(tmp_path / "m/space.py")
    assert (config.root, config.label) == ("gs://b/r", "2024")
    assert load(path, data="new.csv").data == "/new.csv"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time_bugdet: 5", 'unknown key "time_bugdet". Did you mean "time_budget"?'),
        ("search: {sead: 1}", 'unknown key "search.sead". Did you mean "seed"?'),
        ("retrain: grow", 'Did you mean "search.retrain"?'),
        ("evaluator: {thresholds: [{metric: auc, min: 0, slise: a}]}", 'Did you mean "slice"?'),
        ("time_budget: 0", "time_budget: Input should be greater than 0"),
        ("time_budget: .inf", "time_budget: Input should be a finite number"),
        ("time_budget: null", "needs max_iterations"),
        ("search: {trees: no, networks: no}", "nothing to search"),
        ("transform: t.py\nsearch: {retrain: grow}", "grow cannot follow a Transform"),
        ("task: regression\nevaluator: {thresholds: [{metric: auc, min: 0}]}", '"auc"'),
        ("label: Plan", 'line 4: the key "label" is repeated'),
        ("name: [unclosed", "adanet.yaml, line 4"),
    ],
)
def test_a_mistake_is_named(written, text, message):
    with pytest.raises(InputError) as error:
        load(written(REQUIRED + text))
    assert message in str(error.value)


def test_a_missing_setting_names_its_flag():
    with pytest.raises(InputError, match="Pass --label"):
        load(data="rows.csv", root="out")


def test_a_root_that_tfx_would_take_for_a_pattern_is_refused():
    with pytest.raises(InputError, match="--root: TFX reads"):
        load(data="rows.csv", label="Churn", root="models [old]")


def test_yaml_cannot_run_code(written, tmp_path):
    with pytest.raises(InputError, match="line 4"):
        load(written(REQUIRED + f"name: !!python/object/apply:os.mkdir [{tmp_path}/made]"))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("text", ["password: hunter2", "task: hunter2", "name: hunter2: x"])
def test_errors_do_not_quote_values(written, text):
    with pytest.raises(InputError) as error:
        load(written(REQUIRED + text))
    assert "hunter2" not in str(error.value)


def test_the_fingerprint_follows_what_can_change_the_model(written, tmp_path):
    def fingerprint(text="", data="abc"):
        return changes.fingerprint(load(written(REQUIRED + text)), data)

    assert fingerprint() == fingerprint("keep_runs: 3\nname: other\ntime_budget: 60")
    different = ["", "time_budget: 61", "search: {seed: 1}", "evaluator: {tolerance: 0.1}"]
    assert len({*map(fingerprint, different), fingerprint(data="xyz")}) == 5
    (tmp_path / "space.py").write_text("depth = 1")
    before = fingerprint("search: {module: space.py}")
    (tmp_path / "space.py").write_text("depth = 2")
    assert fingerprint("search: {module: space.py}") != before
