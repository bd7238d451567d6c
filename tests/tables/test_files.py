"""Formats, dialects and damage."""

import csv
import datetime
import gzip
import io
import json

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adanet_tfx.errors import InputError
from adanet_tfx.tables import delimited, limits
from tests.tables.reading import infer, read

CLEAN = "size,plan,y\n1.5,basic,no\n2,pro,yes\n,basic,no\n4,pro,yes\n"
EXPECTED = {
    "size": [1.5, 2, None, 4],
    "plan": ["basic", "pro", "basic", "pro"],
    "y": ["no", "yes", "no", "yes"],
}
RECORDS = [dict(zip(EXPECTED, row, strict=True)) for row in zip(*EXPECTED.values(), strict=True)]


@pytest.fixture
def write(tmp_path):
    def write(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        "Ti\0tle\n" + CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.replace("size,plan,y", '"size","plan","y"'),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", " | "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n2", "\n,,\n\n   \n,,,,\n2") + ",,\n",
        "Sales report,,\ny,,\n\nExported by Ann\n" + CLEAN,
        CLEAN.replace("\n,", "\nNA,"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("no\n", "no,\n").replace("yes\n", "yes,\n"),
        CLEAN.replace(",pro", ', "pro"'),
        CLEAN.replace("4,pro,yes", " 4 ,pro, yes "),
    ],
)
def test_a_messy_file_reads_as_the_clean_one(write, content):
    assert read(write(content)) == EXPECTED


def test_every_format_reads_alike(tmp_path, write):
    pyarrow.parquet.write_table(pa.table(EXPECTED), tmp_path / "t.parquet")
    book = openpyxl.Workbook()
    book.active.append(["Notes for the reader"])
    sheet = book.create_sheet("data")
    for row in [["A title"], [], list(EXPECTED), *(list(r.values()) for r in RECORDS)]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    lines = (json.dumps({k: v for k, v in row.items() if v is not None}) for row in RECORDS)
    write("\n".join(lines), "t.jsonl")
    write(gzip.compress(CLEAN.replace(",", "\t").encode()), "t.tsv.gz")
    assert [read(path) for path in tmp_path.iterdir()] == [EXPECTED] * 4


def test_a_folder_or_glob_joins_files_by_column_name(tmp_path, write):
    write("size,plan,y\n1.5,basic,no\n2,pro,yes\n", "part-2.csv")
    write("Y; Plan ;SIZE\nno;basic;\nyes;pro;4\n", "part-10.csv")
    for name in ("README.txt", "README.md", ".hidden.csv", "~$lock.xlsx", "_SUCCESS"):
        write("not a table", name)
    assert read(tmp_path) == read(tmp_path / "*") == EXPECTED


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Crème brûlée à Besançon", "Müller Straße – 5 €"]),
        ("cp1251", ["Нижний Новгород", "Санкт-Петербург"]),
        ("cp932", ["東京都の新しい店", "大阪のカメラ"]),
    ],
)
def test_windows_code_pages(write, encoding, words):
    text = CLEAN.replace("basic", words[0]).replace("pro", words[1])
    assert read(write(text.encode(encoding)))["plan"] == words * 2


def test_parquet_keeps_large_integers_and_instants(tmp_path):
    instants = pa.array([0, 86_399_999], pa.timestamp("ms", "Asia/Tokyo"))
    table = {"n": [2**62 + 1, 2**62 + 2], "at": instants, "y": [True, False]}
    pyarrow.parquet.write_table(pa.table(table), tmp_path / "t.parquet")
    found = read(tmp_path / "t.parquet")
    assert found["n"] == table["n"]
    assert found["at"] == ["1970-01-01T00:00:00", "1970-01-01T23:59:59"]


def test_short_rows_keep_their_place_across_blocks(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 256)
    lines = [f"{'ab'[i % 2]},{i}.5" + f",{i}" * (i % 7 < 4) for i in range(500)]
    table, _, _ = infer(write("\n".join(["y,u,v", *lines])))
    found = read(table.files[0].path)
    assert found["u"] == [i + 0.5 for i in range(500)]
    assert found["v"] == [i if i % 7 < 4 else None for i in range(500)]
    assert "line 6 has fewer cells" in table.warnings[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "5,pro,yes,7\n", r"t.csv, line 6 has more cells than the header's 3"),
        (CLEAN.replace("2,pro", '2,"p\nro"') + "\n5,pro,yes,7\n", "line 8 has more cells"),
        (CLEAN.replace("\n", ",\n") + "5,pro,yes,7\n", "line 6 has more cells"),
        (CLEAN.replace("plan", "size"), 'line 1: columns 1 and 2 are both named "size"'),
        (CLEAN.replace("2,pro,", '2,pro,"'), "line 3 has a quote that is not closed"),
        (CLEAN.replace("2,pro,", '2,"pro,'), "line 3 has a quote that is not closed"),
        (CLEAN + "Total,,\n", "line 6 is a total"),
        (CLEAN.replace(",y\n", ",yy\n"), 'has no column "y". Did you mean "yy"'),
        (CLEAN + f"5,{'x' * 110_000},no\n", "line 6.* limit of 100,000 bytes"),
        (CLEAN + f"5,{'x' * 9_000_000},no\n", "line 6.* limit of 100,000 bytes"),
        (",".join(f"c{i}" for i in range(10_001)) + ",y\n", "10,002 columns, and the limit"),
        (bytes(range(256)) * 9, "is not text"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_faulty_csv_is_refused_with_its_place(write, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.jsonl", '{"y": 1}\n\n{"y": \n', "line 3 is not a JSON object"),
        ("t.parquet", CLEAN, "t.parquet cannot be read"),
        ("t.xlsx", CLEAN, "t.xlsx cannot be read"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-12], "t.csv.gz cannot be read"),
    ],
    ids=["jsonl", "parquet", "xlsx", "gzip"],
)
def test_a_damaged_file_is_bad_input(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(content, name))


def test_what_would_unpack_past_the_limit_is_refused(tmp_path, write, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "y"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="reaches XFD1048576"):
        read(tmp_path / "t.xlsx")
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 1 << 20)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(write(gzip.compress(b"1,2\n" * 2_000_000), "t.csv.gz"))


ROW = st.tuples(
    st.none() | st.integers(-(10**8), 10**8).map(lambda cents: cents / 100),
    st.integers(2**40, 2**62),
    st.text("abß \n,;\t|\"'", max_size=6).map(lambda text: f"w{text}é"),
    st.none() | st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)),
)
TELLING_ROWS = [(1.25, 2**41, "tea", datetime.date(2024, 3, 31)), (2.5, 2**42, "rum", None)] * 2


@settings(max_examples=150)
@given(
    rows=st.lists(ROW, max_size=12),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", "\u00a0")]),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y"]),
    missing=st.sampled_from(["", "NA", "null", "NaN", "#N/A"]),
    titled=st.booleans(),
    order=st.permutations(range(5)),
)
def test_a_random_table_in_a_random_dialect_reads_back_equal(
    tmp_path_factory,
    rows,
    separator,
    encoding,
    line_end,
    quoting,
    marks,
    dates,
    missing,
    titled,
    order,
):
    rows = [(*row, "ab"[i % 2]) for i, row in enumerate([*rows, *TELLING_ROWS])]
    respell = str.maketrans({".": marks[0], ",": marks[1]})
    lines = [["Export", "", "", "", ""]] * titled + [["amount", "big", "word", "day", "y"]]
    for amount, big, word, day, label in rows:
        amount = missing if amount is None else f"{amount:,.2f}".translate(respell)
        lines.append([amount, big, word, day.strftime(dates) if day else missing, label])
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([line[i] for i in order] for line in lines)
    path = tmp_path_factory.mktemp("random") / "t.csv"
    path.write_bytes(text.getvalue().encode(encoding))

    amounts, bigs, words, days, labels = map(list, zip(*rows, strict=True))
    assert read(path) == {
        "amount": [amount and float(np.float32(amount)) for amount in amounts],
        "big": bigs,
        "word": words,
        "day": [day and f"{day}T00:00:00" for day in days],
        "y": labels,
    }


def test_a_file_that_starts_as_ascii_is_utf_8_or_says_where_it_is_not(write, monkeypatch):
    monkeypatch.setattr(delimited, "_ENCODING_SAMPLE_BYTES", len(CLEAN))
    text = CLEAN + "5,caf\u00e9,no\n"
    assert read(write(text))["plan"][-1] == "caf\u00e9"
    path = write(text.encode("cp1252"))
    with pytest.raises(InputError, match="line 6 is not utf-8 text"):
        read(path)
    assert read(path, encoding="cp1252")["plan"][-1] == "caf\u00e9"


def test_a_wide_table_keeps_every_row_in_order_across_its_blocks(tmp_path):
    cells = np.random.default_rng(0).integers(-9999, 9999, (2500, 400)) / 8
    lines = [",".join(["y", *(f"x{j}" for j in range(400))])]
    lines += [",".join(["ab"[i % 2], *map(str, row)]) for i, row in enumerate(cells)]
    (tmp_path / "wide.csv").write_text("\n".join(lines))
    found = read(tmp_path / "wide.csv")
    np.testing.assert_array_equal(np.transpose([found[f"x{j}"] for j in range(400)]), cells)
