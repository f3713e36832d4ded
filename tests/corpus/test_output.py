import csv
import gzip
import json
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.errors import UserError

TABLE = pa.table(
    {
        "id": [2**63 - 1, None],
        "code": ["007", "12a"],
        "filed": [date(2024, 1, 2), None],
        "price": [Decimal("1.50"), None],
        "share": pa.array([0.1, None], pa.float32()),
        "tags": [["a"], []],
        "vi": ["van\ntrục", None],
    }
)


@pytest.fixture
def table(tmp_path):
    pq.write_table(TABLE, tmp_path / "in.parquet")
    return tmp_path / "in.parquet"


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_other_columns_keep_their_values_in_every_table(deliver, table):
    assert pq.read_table(deliver(table, "o.parquet")).select(TABLE.column_names) == TABLE
    record = json.loads(deliver(table, "o.jsonl").read_text("utf-8").splitlines()[0])
    assert list(record.values())[:6] == [2**63 - 1, "007", "2024-01-02", 1.5, 0.1, ["a"]]
    header, first, second = csv_rows(deliver(table, "o.csv"))
    assert header == [*TABLE.column_names, "translation", "engine", "confidence", "flags"]
    assert first[:6] == [str(2**63 - 1), "007", "2024-01-02", "1.50", "0.1", '["a"]']
    assert (first[7], second[7]) == ("[van\ntrục]", "")
    _, first, _ = openpyxl.load_workbook(deliver(table, "o.xlsx")).active.values
    assert first[:6] == (str(2**63 - 1), "007", datetime(2024, 1, 2), 1.5, 0.1, '["a"]')


def test_text_has_one_line_per_row(deliver, table):
    assert deliver(table, "o.ja").read_text("utf-8") == "[van trục]\n\n"
    assert gzip.decompress(deliver(table, "o.txt.gz").read_bytes()).decode() == "[van trục]\n\n"


def test_result_columns_never_replace_input_columns(deliver, save):
    path = save("in.csv", "title,vi,Engine\na,b,diesel\n")
    header, row = csv_rows(deliver(path, "one.csv"))
    assert (header[2:5], row[2:4]) == (["Engine", "vi_translation", "vi_engine"], ["diesel", "[b]"])
    header, row = csv_rows(deliver(path, "two.csv", columns=["vi", "title"]))
    assert (header[3::4], row[3::4]) == (["vi_translation", "title_translation"], ["[b]", "[a]"])


def test_text_never_becomes_a_formula(deliver, save):
    texts = ["=1+1", "- van", "@A1", "＝A1", " +A1", "-5", "#N/A"]
    inert = ["'=1+1", "'- van", "'@A1", "'＝A1", "' +A1", "-5", "#N/A"]
    path = save("in.txt", "\n".join(texts))
    rows = csv_rows(deliver(path, "o.csv", str))[1:]
    assert [row[:2] for row in rows] == [[text, text] for text in inert]
    sheet = openpyxl.load_workbook(deliver(path, "o.xlsx", str)).active
    assert [(cell.value, cell.data_type) for cell in sheet["B"][1:]] == [(t, "s") for t in texts]
    assert csv_rows(deliver(save("in.csv", "vi\n=1+1\n"), "p.csv", str))[1][:2] == ["=1+1", "'=1+1"]


def test_a_byte_order_mark_is_passed_on_for_excel(deliver, save):
    assert deliver(save("a.csv", "\ufeffvi\na\n"), "o.csv").read_bytes()[:5] == b"\xef\xbb\xbfvi"
    assert deliver(save("b.csv", "vi\na\n"), "o.csv").read_bytes()[:2] == b"vi"


WRITABLE = ["csv", "tsv.gz", "jsonl", "parquet", "xlsx", "tmx", "xlf"]
PIECES = [*"ạ弁𠮷 \t\n,;\"'&<>\\\u2028%", "\r\n", "]]>", "_x000D_x", "<g1>"]


@pytest.mark.parametrize("ending", [name for name in WRITABLE if name != "xlsx"])
@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), min_size=1, max_size=6))
def test_any_text_survives_writing_and_reading(deliver, save, ending, middles):
    texts = [f"a{middle}z" for middle in middles]
    path = save("in.jsonl", "\n".join(json.dumps({"vi": text}) for text in texts))
    output = deliver(path, f"o.{ending}")
    assert list(read_pairs(output, "vi", "ja")) == [(text, f"[{text}]") for text in texts]


def test_a_workbook_holds_control_characters(deliver, save):
    text = "a\x0b\r\n\x00 &<_x0041_ z"
    output = deliver(save("in.jsonl", json.dumps({"vi": text})), "o.xlsx")
    assert list(read_pairs(output, "vi", "ja")) == [(text, f"[{text}]")]


@pytest.mark.parametrize("ending", WRITABLE)
def test_an_input_without_rows_gives_an_output_without_rows(deliver, save, ending):
    assert list(read_pairs(deliver(save("in.txt", ""), f"o.{ending}"), "vi", "ja")) == []


def test_a_failed_write_leaves_the_old_output(deliver, save, tmp_path):
    save("o.xlsx", "old")
    with pytest.raises(UserError, match="row 2: a cell has 40,000"):
        deliver(save("in.txt", "van\n"), "o.xlsx", lambda _: "x" * 40_000)
    assert (tmp_path / "o.xlsx").read_text() == "old"


def test_a_workbook_as_people_lay_it_out(deliver, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on this delivery"])
    sheets = {
        "May": [["Claims"], [], [None, "ID", "VI", "filed"], [None, 7, "van", date(2024, 5, 1)]],
        "June": [["ID", "vi", "filed"], [], ["A-8", 12, None], [9, "=van"]],
        "Old": [["vi"], ["hidden"]],
    }
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook["May"]["B4"].number_format = "000"
    workbook["Old"].sheet_state = "hidden"
    workbook.save(tmp_path / "in.xlsx")
    rows = list(openpyxl.load_workbook(deliver(tmp_path / "in.xlsx", "o.xlsx")).active.values)
    assert [row[:5] for row in rows] == [
        ("ID", "VI", "filed", "sheet", "translation"),
        ("007", "van", datetime(2024, 5, 1), "May", "[van]"),
        ("A-8", 12, None, "June", "[12]"),
        (9, "=van", None, "June", "[=van]"),
    ]
