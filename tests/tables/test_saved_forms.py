"""However a table was saved, it gives the clean file's result or a message that names the cause."""

import csv
import gzip
import io
import re
import zipfile
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from labelm import limits
from labelm.config import TaskConfig
from labelm.errors import InputError
from labelm.tables import load_task

QUICK = settings(
    max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def text_of(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def workbook_of(**sheets):
    book = Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


def assert_is_the_table(task, rows):
    assert task.features.tolist() == [row[:3] for row in rows[1:]]
    assert task.target.tolist() == [0] * 6 + [1] * 6
    assert task.classes == ("oak", "pine")


FORMS = {
    "clean": lambda t: t,
    "tabs": lambda t: t.replace(",", "\t"),
    "tabs as padding": lambda t: t.replace(",", "\t").replace("\t15", "\t\t15"),
    "bars": lambda t: t.replace(",", " | "),
    "aligned with spaces": lambda t: t.replace(",", "   ").replace("\n", "\n  "),
    "spaces and decimal commas": lambda t: t.replace(",", " ").replace(".", ","),
    "spaces, then a tab": lambda t: re.sub(r",(\w+)\n", r"\t\1\n", t).replace(",", " "),
    "semicolons and decimal commas": lambda t: t.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda t: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', t),
    "separator line": lambda t: "sep=;\r\n" + t.replace(",", ";"),
    "trailing separators": lambda t: t.replace("\n", ",\n") + ",,,,\n",
    "blank rows": lambda t: "\n" + t.replace("\n", "\n \n"),
    "old Mac line ends": lambda t: t.replace("\n", "\r"),
    "byte-order mark": lambda t: t.encode("utf-8-sig"),
    "UTF-16": lambda t: t.replace(",", "\t").encode("utf-16"),
    "Unicode minus": lambda t: t.replace("-", "−"),
    "stray spaces": lambda t: t.replace(",", " ,\u00a0"),
    "titles": lambda t: "Trees of 2024, plot 7\nRows:,12\n,,,\n" + t,
    "group names": lambda t: "size,size,size,kind\n" + t,
    "units": lambda t: t.replace("\n", "\ncm,deg,,\n", 1),
    "units for every column": lambda t: t.replace("\n", "\n[cm],[deg],[1],[name]\n", 1),
    "NumPy's header": lambda t: "# " + t.replace(",", " "),
    "comments": lambda t: "# by Ann\n" + t.replace("\n7.25", "\n# day 2\n7.25"),
    "header again": lambda t: t.replace("\n7.25", "\nlength,tilt,count,tree\n7.25"),
    "totals and a source": lambda t: t + "68.45,9.75,551,Total\nSource: our survey\n",
    "totals without a caption": lambda t: t + "68.45,9.75,551,\n",
    "class in another letter case": lambda t: t.replace("oak", "Oak ", 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_like_the_clean_file(load, rows, form):
    task = load(FORMS[form](text_of(rows)))
    assert_is_the_table(task, rows)
    assert (task.feature_names, task.target_name) == (("length", "tilt", "count"), "tree")


@pytest.mark.parametrize("title", ["", "Trees\n"])
def test_a_file_without_a_header_keeps_its_first_row(load, rows, title):
    task = load(title + text_of(rows[1:]))
    assert_is_the_table(task, rows)
    assert task.feature_names == ("column 1", "column 2", "column 3")


def test_notes_name_the_lines_set_aside(load, rows):
    assert load(rows).notes == ()
    assert load([["Trees"], *rows, ["Mean", 0.8, 46, ""]]).notes == (
        "Left out line 1, above the data: 'Trees'.",
        "Left out line 15, a footer or totals: 'Mean 0.8 46'.",
    )


def test_a_class_called_average_is_no_totals_row(load, rows):
    assert len(load(text_of(rows).replace("pine", "average")).target) == 12


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accented_names_survive(load, rows, encoding):
    rows[0][0] = "Länge (µm)"
    assert load(text_of(rows).encode(encoding)).feature_names[0] == "Länge (µm)"


@pytest.mark.parametrize(("encoding", "named"), [("utf-16-le", "utf-16-le"), ("utf-16-be", "utf-16")])
def test_a_named_encoding_is_used_or_refused(load, rows, encoding, named):
    data = ("\ufeff" * (named == "utf-16") + text_of(rows)).encode(encoding)
    assert_is_the_table(load(data, text_encoding=named), rows)
    with pytest.raises(InputError, match="cannot be read as utf-8"):
        load(text_of(rows).replace("oak", "chêne").encode("cp1252"), text_encoding="utf-8")


def test_another_code_page_is_noted_and_can_be_named(load, rows):
    rows[0][0] = "длина"
    data = text_of(rows).encode("cp1251")
    assert "task.text_encoding" in load(data).notes[0]
    assert load(data, text_encoding="cp1251").feature_names[0] == "длина"
    with pytest.raises(InputError, match=r"task\.text_encoding"):
        load(data, text_encoding="klingon")


@pytest.mark.parametrize(
    ("cell", "mark"), [("1,234.5", "."), ("1'234.5", "."), ("1.234,5", ","), ("1 234,5", ",")]
)
def test_thousands_separators_are_understood(load, rows, cell, mark):
    text = text_of(rows).replace(",", ";").replace(".", mark).replace(f"5{mark}1", cell)
    assert load(text).features[0, 0] == 1234.5


def test_a_mark_that_may_group_thousands_needs_the_users_word(load):
    text = "x;y\n" + "".join(f"1,{n}25;{'ab'[n % 2]}\n" for n in (5, 2, 5, 8, 1, 4, 3, 2, 7, 6))
    with pytest.raises(InputError, match=r"(?s)line 2, column 1: '1,525'.*task\.decimal"):
        load(text)
    assert load(text, decimal=",").features[0, 0] == 1.525
    assert load(text, decimal=".").features[0, 0] == 1525


def test_numbers_as_column_names_need_the_users_word(load, rows):
    rows[0] = [400, 410, 420, "tree"]
    with pytest.raises(InputError, match=r"(?s)line 1.*task\.header"):
        load(rows)
    assert load(rows, header=True).feature_names == ("400", "410", "420")
    assert_is_the_table(load(rows, target="tree"), rows)


def test_a_header_of_numbers_alone_is_not_taken_for_data(load, rows):
    with pytest.raises(InputError, match=r"(?s)line 1.*task\.header"):
        load([[400, 410, 420], *(row[:3] for row in rows[1:])])


def test_unquoted_decimal_commas_between_commas_are_refused(load, rows):
    with pytest.raises(InputError, match="line 1: 2 cells where the table has 4"):
        load(text_of(row[:2] for row in rows).replace(".", ","))


def test_a_last_row_named_max_is_no_totals_row(load, rows):
    names = ["name", *"ABCDEFGHIJK", "Max"]
    assert_is_the_table(load([[name, *row] for name, row in zip(names, rows, strict=True)]), rows)


def test_in_a_regression_a_last_row_named_max_is_refused_unless_other_summaries_come_first(load, rows):
    named = [[name, *row[:3]] for name, row in zip(["name", *"ABCDEFGHIJK", "Max"], rows, strict=True)]
    with pytest.raises(InputError, match="line 13: may be a summary, or a sample"):
        load(named, target="tilt")
    assert len(load([*named[:-1], ["Mean", 5.7, 0.8, 46], named[-1]], target="tilt").target) == 11


def test_pandas_default_column_names_are_a_header(load, rows):
    assert_is_the_table(load([[0, 1, 2, 3], *rows[1:]]), rows)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("4.7", "4.7x", r"line 4, column 1 \('length'\): '4.7x' is not a number"),
        ("5.1", "5.l", r"line 2, column 1 \('length'\): '5.l' is not a number"),
        ("5.7", "x5.7", r"line 13, column 1 \('length'\): 'x5.7' is not a number"),
        ("4.7", "-inf", "line 4.*infinite"),
        ("4.7", '"4,7"', "line 4.*decimal mark"),
        ("4.7", '"4,712"', "line 4.*decimal mark"),
        ("4.7", "4,7", "line 4: 5 cells where the table has 4"),
        ("4.7,", "", "line 4: 3 cells where the table has 4"),
        (",4.5,77,pine", "", "line 13: 1 cell where the table has 4"),
        ("40,oak", '40,"oak', "line 5.*quotation mark"),
        ("tilt,", "", "line 1: 3 cells where the table has 4"),
    ],
)
def test_a_slip_is_refused_by_its_place(load, rows, old, new, message):
    with pytest.raises(InputError, match=r"table\.csv, " + message):
        load(text_of(rows).replace(old, new))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b,c\n", "1 usable row"),
        (np.random.default_rng(0).bytes(5000), "cannot be read as text"),
        (b"\x80\x04\x95", "a pickle"),
        (b"\xd0\xcf\x11\xe0", "old or password-protected Excel"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"table.csv".ljust(257, b"\0") + b"ustar", "a tar archive"),
        (b"# only\n# comments\n", "no rows below the header"),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_table_is_named_as_such(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path, message in (tmp_path / "gone.csv", "no such file"), (tmp_path, "not a file"):
        with pytest.raises(InputError, match=message):
            load_task(TaskConfig(file=path), 0)


def test_a_workbook_reads_like_the_clean_file(load, rows):
    placed = [[None, "day", *rows[0]], *([None, date(2024, 5, n), *row] for n, row in enumerate(rows[1:], 1))]
    task = load(workbook_of(Notes=[["Ask Ann"]], Data=[["Trees"], [], *placed]))
    assert_is_the_table(task, rows)
    assert "column 2 ('day'): it holds text or dates" in task.notes[1]


def test_of_several_tables_in_a_workbook_the_user_picks_one(load, rows):
    data = workbook_of(May=rows[:5], June=rows)
    with pytest.raises(InputError, match=r"(?s)'May'.*'June'"):
        load(data)
    assert_is_the_table(load(data, sheet="june"), rows)
    assert_is_the_table(load(data, sheet=2), rows)


@pytest.mark.parametrize(
    ("limit", "unit"), [("TABLE_BYTES", "bytes"), ("TABLE_ROWS", "rows"), ("TABLE_COLUMNS", "columns")]
)
def test_a_table_over_a_limit_is_refused(load, rows, monkeypatch, limit, unit):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=f"limit of 3 {unit}"):
        load(rows)


def test_too_many_rows_are_refused_from_the_top_of_the_file_and_titles_do_not_count(load, rows, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_ROWS", 600)
    table = "Trees\n" + text_of([rows[0], *rows[1:] * 50])
    assert len(load(table).target) == 600
    with pytest.raises(InputError, match="limit of 600 rows"):
        load(table + '5,5,5,"' + "never read" * 20_000)


def test_a_workbook_is_limited_by_its_unpacked_size(load, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 10_000)
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 20_000)
    with pytest.raises(InputError, match="once unpacked"):
        load(data.getvalue())


@QUICK
@given(
    seed=st.integers(0, 2**32),
    width=st.integers(1, 5),
    separator=st.sampled_from(",;\t| "),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    has_header=st.booleans(),
)
def test_any_dialect_gives_back_the_numbers_written(
    load, seed, width, separator, mark, encoding, quoting, has_header
):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=(12, width)) * 10.0 ** rng.integers(-8, 8, width)).tolist()
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerows([[*(f"größe {n}" for n in range(width)), "class"]] * has_header)
    writer.writerows(
        [*(repr(v).replace(".", mark) for v in row), f"type {n % 2}"] for n, row in enumerate(values)
    )
    task = load(text.getvalue().encode(encoding))
    assert task.features.tolist() == values
    assert task.target.tolist() == [0, 1] * 6


@QUICK
@given(
    edits=st.lists(
        st.tuples(st.integers(0, 250), st.integers(0, 40), st.text(',;\t\n "#.-e1x\0', max_size=4))
    )
)
def test_a_damaged_file_gives_finite_numbers_or_a_message(load, rows, edits):
    text = text_of(rows)
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    with suppress(InputError):
        assert np.isfinite(load(text).features).all()


def test_a_cell_may_hold_a_line_break(load, rows):
    task = load(text_of(rows).replace("length", '"length\nin cm"'))
    assert_is_the_table(task, rows)
    assert task.feature_names[0] == "length in cm"


def test_without_a_header_a_first_row_of_gaps_is_a_sample_and_no_title(load, rows):
    task = load([["NA", "?", "", ""], *rows[1:]])
    assert_is_the_table(task, rows)
    assert "1 row with gaps" in task.notes[0]


def test_a_file_that_another_program_holds_is_refused_with_the_systems_reason(load, rows, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "read_bytes", refuse)
    with pytest.raises(InputError, match=r"table\.csv: cannot be read \(Permission denied\)"):
        load(rows)


def test_what_takes_no_room_in_the_file_counts_towards_the_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 30_000)
    with pytest.raises(InputError, match="30,000 bytes once unpacked"):
        load(gzip.compress(b" " * 40_000))
    with pytest.raises(InputError, match=r"30,000 cells.*empty ones included"):
        load(workbook_of(Data=[{4000: 1}] * 8))
