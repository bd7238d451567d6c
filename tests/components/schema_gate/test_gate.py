"""The gate, behind StatisticsGen and SchemaGen."""

import pathlib
import shutil

import pytest
from tfx.components import SchemaGen
from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline

from adanet_tfx import files
from adanet_tfx.components import SchemaGate, TableExampleGen
from adanet_tfx.components.schema_gate.options import Gate
from adanet_tfx.components.table_example_gen import schema, spans
from adanet_tfx.components.table_example_gen.accept import accept
from adanet_tfx.components.table_example_gen.summary import SUMMARY_FILE, Summary
from adanet_tfx.errors import InputError
from adanet_tfx.pipelines import beam_args
from adanet_tfx.pipelines.beam_runner import InProcessBeamDagRunner
from adanet_tfx.pipelines.nodes.statistics import SPLITS_AT_A_TIME, StatisticsGen
from tests.components.table_example_gen.nightly import Nightly, trips


def run(nightly, **options):
    """Runs the four components, with TFX's cache on; returns the gate's newest summary."""
    root = nightly.data.parent / "pipeline"
    tables = TableExampleGen(data=str(nightly.data), label="tipped", store=nightly.store)
    statistics = StatisticsGen(examples=tables.outputs["sample"])
    inferred = SchemaGen(statistics=statistics.outputs["statistics"])
    gate = SchemaGate(
        summary=tables.outputs["summary"],
        statistics=statistics.outputs["statistics"],
        inferred_schema=inferred.outputs["schema"],
        options=Gate(**options),
    )
    pipeline = Pipeline(
        pipeline_name="gate",
        pipeline_root=str(root),
        components=[tables, statistics, inferred, gate],
        metadata_connection_config=metadata.sqlite_metadata_connection_config(f"{root}/mlmd.db"),
        beam_pipeline_args=beam_args.defaults_for([]),
        enable_cache=True,
    )
    InProcessBeamDagRunner().run(pipeline)
    newest = max((root / "SchemaGate" / "summary").iterdir(), key=lambda path: int(path.name))
    return files.read_record(newest / SUMMARY_FILE, Summary)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    nightly = Nightly(tmp_path_factory.mktemp("first"))
    columns = trips(1, 30_000)
    columns["payment"][20_000] = "gold"
    nightly.deliver("span-1", columns)
    summary = run(nightly)
    assert spans.fingerprint(str(nightly.data), nightly.store) == summary.fingerprint
    return nightly.data.parent


@pytest.fixture
def nightly(first_run, tmp_path):
    for name in ("data", "store"):
        shutil.copytree(first_run / name, tmp_path / name)
    return Nightly(tmp_path)


def edit(nightly, old, new):
    path = pathlib.Path(nightly.store, spans.SCHEMA_FILE)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def drifted(seed):
    columns = trips(seed, 9000, payment=["cash", "card"] * 4499 + ["crypto", "gold"])
    return columns | {"fare": 3 * columns["fare"]}


def test_the_kept_schema_lists_even_a_rare_category(nightly):
    kept = schema.read(pathlib.Path(nightly.store, spans.SCHEMA_FILE))
    domains = {feature.name: list(feature.string_domain.value) for feature in kept.feature}
    assert domains == {
        "fare": [],
        "meters": [],
        "payment": ["card", "cash", "gold"],
        "tipped": ["no", "yes"],
    }


def test_drift_and_new_categories_are_reported_once_and_an_outlier_is_neither(nightly):
    steady = trips(2, 9000)
    steady["fare"][0] = 1e6
    nightly.deliver("span-2", steady)
    nightly.deliver("span-3", drifted(3))
    nightly.deliver("span-4", drifted(4))
    summary = run(nightly)
    assert len(summary.sampled) == 3
    assert not summary.held
    categories, drift = summary.warnings
    assert categories == 'Span "span-3": Column "payment" has new categories: "crypto".'
    assert drift.startswith('Span "span-3": Column "fare" shows drift')
    again = run(nightly)
    assert (again.sampled, again.fingerprint) == ({}, summary.fingerprint)


def test_every_span_of_a_backfill_is_judged_on_its_own_rows(nightly):
    edit(nightly, 'name: "fare"', 'name: "fare" float_domain { min: 0 }')
    last = 2 + SPLITS_AT_A_TIME
    for number in range(2, last + 1):
        fares = {"fare": [-1, 5] * 4500} if number in (3, last) else {}
        nightly.deliver(f"span-{number}", trips(number, 9000, **fares))
    assert list(run(nightly).set_aside) == ["span-3", f"span-{last}"]


def test_drift_holds_the_run_if_configured_until_it_is_accepted(nightly):
    nightly.deliver("span-2", drifted(2))
    held = run(nightly, hold_on=["drift"])
    assert '"fare" shows drift' in held.held[0]
    repeated = nightly.run()
    assert (repeated.held, len(repeated.spans)) == (held.held, 1)
    accept(nightly.store)
    summary = run(nightly, hold_on=["drift"])
    assert (summary.held, len(summary.spans)) == ((), 2)


def test_a_range_added_to_the_schema_sets_a_span_aside_but_not_the_next(nightly):
    edit(nightly, 'name: "fare"', 'name: "fare" float_domain { min: 0 }')
    nightly.deliver("span-2", trips(2, 9000, fare=[-1, 5] * 4500))
    nightly.deliver("span-3", trips(3, 9000))
    held = run(nightly)
    assert "fare breaks the schema" in held.held[0]
    assert held.fingerprint != spans.fingerprint(str(nightly.data), nightly.store)
    summary = nightly.run()
    assert (summary.held, list(summary.set_aside)) == ((), ["span-2"])


def test_edits_to_the_schema_change_the_examples_and_outlast_new_options(nightly):
    edit(nightly, "type: FLOAT", "type: INT")
    edit(nightly, 'name: "meters"', 'name: "meters" deprecated: true')
    edit(nightly, 'value: "yes"', 'value: "yes" value: "maybe"')
    for options in ({}, {"missing": ["tbd"]}, {"missing": ["tbd"]}):
        layout = nightly.run(format=options).layout
        kinds = [(feature.name, feature.kind) for feature in layout.features]
        assert kinds == [("fare", "integer"), ("payment", "category")]
        assert (layout.task, layout.classes) == ("multiclass", ("no", "yes", "maybe"))
    assert {type(fare) for fare in nightly.column("eval", "fare")} == {int}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("type: FLOAT", "type: FLAOT", r"schema.pbtxt is not a valid schema: \d+:"),
        ('"fare"', '"fair"', 'Did you mean "fare"'),
        ('"tipped"', '"tip"', "is the label"),
    ],
)
def test_a_faulty_edit_is_bad_input(nightly, old, new, message):
    edit(nightly, old, new)
    with pytest.raises(InputError, match=message):
        nightly.run()
