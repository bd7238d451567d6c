"""Types, roles and the task."""

import numpy as np
import pyarrow as pa
import pytest

from adanet_tfx.errors import InputError
from adanet_tfx.tables import labels, leaks
from tests.tables.reading import infer, one_column, read, values

NOON = "2024-03-31T12:00:00"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["00501", "10001", "00501"], ["00501", "10001", "00501"]),
        (["9007199254740993", "5", "n/a"], [9007199254740993, 5, None]),
        (["1,234.5", "2,000", "-"], [1234.5, 2000, None]),
        (["1.234,5", "2.000", "1 000"], [1234.5, 2000, 1000]),
        (
            ["$1.5", "(2.5)", "\u22123", "50%", "1e3", "12,34,567"],
            [1.5, -2.5, -3, 0.5, 1e3, 1234567],
        ),
        (["1", "inf", "1e99", "None", "#DIV/0!", "2"], [1, None, None, None, None, 2]),
        (["US", "NA", "DE", ""], ["US", "NA", "DE", None]),
        (["Gold", "None", "NA", "null"], ["Gold", "None", None, None]),
        (["True", "True", "TRUE", "1", "no", "no", "F"], ["True"] * 4 + ["no"] * 3),
        (["0", "1", "2", "2", "3+"], ["0", "1", "2", "2", "3+"]),
        (["cafe\u0301", "caf\u00e9", "tea\0"], ["caf\u00e9", "caf\u00e9", "tea"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["01/02/2024", "13/02/2024"], ["2024-02-01T00:00:00", "2024-02-13T00:00:00"]),
        (["01/02/24", "2/13/99"], ["2024-01-02T00:00:00", "1999-02-13T00:00:00"]),
        (["2024-03-31T17:30:00+05:30", "2024-03-31 12:00:00.25Z", "2024/3/31 12:00"], [NOON] * 3),
        (
            ["Sun, 31 Mar 2024 12:00:00 GMT", "March 31st, 2024 12:00 PM", "31.03.2024 12:00"],
            [NOON] * 3,
        ),
    ],
)
def test_cells_become_values(tmp_path, cells, expected):
    assert read(one_column(tmp_path, cells))["x"] == expected


@pytest.mark.parametrize(
    ("cells", "message", "options", "first"),
    [
        (
            ["12 EUR", 1, 2, 3],
            'line 2: column "x" holds "12 EUR" where numbers',
            {"missing": ["12 EUR"]},
            None,
        ),
        (["soon", "2024-01-01", "2024-01-02"], '"soon" where dates', {"missing": ["soon"]}, None),
        (
            ["2023-02-29", "2024-01-01", "2024-01-02"],
            "line 2.* where dates",
            {"columns": {"types": {"x": "category"}}},
            "2023-02-29",
        ),
        (["1,234", "5,678"], "line 2.*two ways. Set format.decimal", {"decimal": "."}, 1234),
        (
            ["01/02/2024", "03/04/2024"],
            "Set format.dates",
            {"dates": "day-first"},
            "2024-02-01T00:00:00",
        ),
    ],
)
def test_a_doubtful_cell_is_an_error_whose_remedy_works(tmp_path, cells, message, options, first):
    path = one_column(tmp_path, cells)
    with pytest.raises(InputError, match=message):
        read(path)
    assert read(path, **options)["x"][0] == first


def test_one_slip_does_not_turn_points_into_thousands_marks(tmp_path):
    cells = [f"{i}.125" for i in range(1, 60)] + ['"1,5"']
    with pytest.raises(InputError, match='line 61: column "x" holds "1,5"'):
        read(one_column(tmp_path, cells, separator=","))


def test_many_words_among_numbers_make_categories_but_not_silently(tmp_path):
    _, layout, warnings = infer(one_column(tmp_path, [1, 2, 3, "unknown"] * 5))
    assert layout.inputs[0].kind == "category"
    assert '"x" is read as categories, though it holds numbers' in warnings[0]


@pytest.mark.parametrize(
    ("trained_on", "later", "expected"),
    [
        (["13/02/2024", "14/02/2024"], "01/02/2024", "2024-02-01T00:00:00"),
        (["1.234,5", "2,5"], "1.234", 1234),
        (["00501", "10001"], "501.0", "00501"),
        (["Yes", "No"], "TRUE", "Yes"),
    ],
)
def test_a_later_file_is_read_as_the_first_was(tmp_path, trained_on, later, expected):
    _, layout, _ = infer(one_column(tmp_path, trained_on))
    table, _, _ = infer(one_column(tmp_path, [later] * 2))
    assert values(table, layout.inputs)["x"] == [expected] * 2


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("x", [f"C-{i}" for i in range(40)], "identifier"),
        ("orderId", range(7000, 7400, 10), "identifier"),
        ("x", range(1, 41), "identifier"),
        ("", range(5, 200, 5), "identifier"),
        ("x", [7] * 40, "constant"),
        ("x", ["", "NA"] * 20, "empty"),
        ("paid", range(100_000, 900_000, 20_011), None),
        ("year", range(1980, 2020), None),
        ("timestamp", range(1_700_000_000, 1_700_000_040), None),
        ("store_id", [1, 2, 3, 4] * 10, None),
        ("x", ["member", ""] * 20, None),
    ],
)
def test_useless_columns_are_left_out_unless_included(tmp_path, name, cells, reason):
    path = one_column(tmp_path, cells, name=name)
    assert list(infer(path)[1].left_out.values()) == [reason] * bool(reason)
    assert not infer(path, columns={"include": [name or "Unnamed: 0"]})[1].left_out


def test_options_drop_retype_and_weigh_by_any_spelling(tmp_path):
    (tmp_path / "t.csv").write_text("Zip Code,note,w,Y\n501,a,1,p\n10001,b,2.5,q\n")
    columns = {"types": {"zip_code": "category"}, "drop": ["Note"], "weight": "W"}
    found = read(tmp_path / "t.csv", columns=columns)
    assert found == {"Zip Code": ["501", "10001"], "Y": ["p", "q"], "w": [1, 2.5]}
    with pytest.raises(InputError, match=r'no column "notte"\. Did you mean "note"'):
        read(tmp_path / "t.csv", columns={"drop": ["notte"]})


@pytest.mark.parametrize(
    ("cells", "asked", "task", "classes"),
    [
        (["yes", "yes", "YES ", "No", "NA"], None, "binary", ("No", "yes")),
        (["1", "1", "1.0", "0", "None"], None, "binary", ("0", "1")),
        (["ham", "spam", "ham"], None, "binary", ("ham", "spam")),
        (["good", "bad", "good"], None, "binary", ("good", "bad")),
        (
            ["New York", "New York", "newyork", "None", "Rome"],
            None,
            "multiclass",
            ("New York", "None", "Rome"),
        ),
        (list("YNTFA"), None, "multiclass", tuple("AFNTY")),
        (list(range(12)) * 9, None, "multiclass", tuple(map(str, range(12)))),
        (list(range(3, 10)) * 9, None, "regression", ()),
        (list(range(3, 10)) * 9, "multiclass", "multiclass", tuple("3456789")),
        ([n for n in range(9) for _ in range(2 ** (8 - n))], None, "regression", ()),
        ([0.5, 1.5, 2.5] * 9, None, "regression", ()),
        ([0, 1] * 9, "regression", "regression", ()),
    ],
)
def test_the_task_follows_from_the_label(cells, asked, task, classes):
    label = labels.infer_from_values("y", [pa.array(cells)], asked)
    assert (label.task, label.column.values) == (task, classes)


@pytest.mark.parametrize(
    ("cells", "asked", "message"),
    [
        (["yes", "Yes", ""], None, "a single class"),
        ([""], None, "has no values"),
        (list("abc"), "binary", "has 3 values"),
        ([f"c{i}" for i in range(1001)], None, "the limit is 1,000 classes"),
    ],
)
def test_an_unusable_label_is_refused(cells, asked, message):
    with pytest.raises(InputError, match=message):
        labels.infer_from_values("y", [pa.array(cells)], asked)


@pytest.mark.parametrize("regression", [False, True])
def test_only_the_column_that_gives_the_label_away_is_called_out(tmp_path, regression):
    hidden, noise = np.random.default_rng(0).normal(size=(2, 600))
    label = np.exp(hidden) if regression else hidden > 0
    lines = (f"{3 * h:.4f},{h + n:.4f},{y}" for h, n, y in zip(hidden, noise, label, strict=True))
    (tmp_path / "t.csv").write_text("\n".join(["leak,honest,y", *lines]))
    table, layout, _ = infer(tmp_path / "t.csv")
    (warning,) = leaks.warnings(pa.table(values(table, layout.columns)), layout)
    assert warning.startswith('Column "leak"')


@pytest.mark.parametrize(("form", "warned"), [("{} kg", True), ("EUR {}", True), ("C{}", False)])
def test_numbers_with_units_are_called_out_but_codes_are_not(tmp_path, form, warned):
    warnings = infer(one_column(tmp_path, map(form.format, range(30))))[2]
    assert any("numbers with units" in warning for warning in warnings) == warned
