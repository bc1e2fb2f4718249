import csv
import io
import json
import random

import openpyxl
import pyarrow.parquet
import pytest

from dialogue_core.errors import UserError
from md3_jax.catalogue import Document
from md3_jax.catalogue_file import read_catalogue, read_texts
from md3_jax.settings import Columns

TEXTS = [
    'A "quoted" tale; with Zoë Åberg, in 1994.',
    "東京の物語, 2001",
    "",
    "Tabs\tand\nlines | too",
]
PEOPLE = [("Zoë Åberg", "Tom Day, Jr."), ("小津",), (), ("Ann Lee", "Tom Day, Jr.")]
YEARS = [1994, 2001, None, 1994]
EXPECTED = [
    (f"Film {n}", " ".join(text.split()), {"cast": people} if people else {}, year)
    for n, (text, people, year) in enumerate(zip(TEXTS, PEOPLE, YEARS, strict=True))
]


def check(path):
    documents = read_catalogue(path).documents
    assert [(d.name, d.text, d.kb_full) for d in documents] == [
        (name, text, facts | ({"release_year": (str(year),)} if year else {}))
        for name, text, facts, year in EXPECTED
    ]
    assert documents[0].kb == {"cast": ("Zoë Åberg",), "release_year": ("1994",)}


def saved_rows(rng):
    case = rng.choice([str, str.upper, str.title, " {} ".format])
    header = list(map(case, [rng.choice(["name", "title"]), "text", "cast", "release year"]))
    join = rng.choice(["; ".join, "|".join, ", ".join, lambda v: str(list(v)), json.dumps])
    number = rng.choice([int, float, "{:,}".format, "{:.3E}".format])
    rows = [
        [f"Film {n}", text, join(people), number(year) if year else ""]
        for n, (text, people, year) in enumerate(zip(TEXTS, PEOPLE, YEARS, strict=True))
    ]
    order = rng.sample(range(4), 4)
    rows = [[row[n] for n in order] for row in (header, *rows)]
    rows.insert(rng.randrange(len(rows)), rng.choice([[], [""] * 4]))
    return [["My films, 2024"], []] * rng.randrange(2) + rows


@pytest.mark.parametrize("seed", range(40))
def test_tables_as_people_save_them(tmp_path, seed):
    rng = random.Random(seed)
    if seed % 8:
        text, path = io.StringIO(), tmp_path / rng.choice(["a.csv", "a.TSV"])
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(
            text,
            delimiter=rng.choice(",;\t"),
            lineterminator=rng.choice(["\n", "\r\n"]),
            quoting=quoting,
        )
        writer.writerows(saved_rows(rng))
        path.write_bytes(text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig"])))
    else:
        book, path = openpyxl.Workbook(), tmp_path / "a.xlsx"
        book.active.append(["Notes"])
        list(map(book.create_sheet().append, saved_rows(rng)))
        book.save(path)
    check(path)


def test_records(tmp_path):
    records = [
        {
            "Title": f"Film {n}",
            "text": text,
            "cast": list(people),
            "release_year": year and float(year),
        }
        for n, (text, people, year) in enumerate(zip(TEXTS, PEOPLE, YEARS, strict=True))
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "a.parquet")
    (tmp_path / "a.json").write_text(json.dumps(records))
    (tmp_path / "a.jsonl").write_text("\r\n".join(map(json.dumps, records)))
    for path in tmp_path.iterdir():
        check(path)


def test_columns_are_chosen_and_the_rest_reported(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("id,firm,about,web,land\n7,A,a,http://a.org,Peru\n8,B,b,http://a.org,Peru\n")
    documents, left_out = read_catalogue(path, Columns("Firm", "about"))
    assert documents[0] == Document("A", "a", {}, {"land": ("Peru",)}) and left_out == ("id", "web")
    assert read_catalogue(path, Columns("firm", "about", ("ID",))).left_out == ("land", "web")
    assert read_texts(path, Columns("firm", "about"))[1] == Document("B", "b")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"name": "A", "text": "a"}\n{"name": "B"}', 'line 2: "text" is missing'),
        ("a.jsonl", '{"name": "B", "text": "b", "kb": ["x"]}', 'line 1: "kb" must be an object'),
        ("a.jsonl", '"B"', "line 1: the record must be an object"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.csv", "name,text\nA,one, two\n", "line 2: 3 cells under 2 headers"),
        ("a.csv", 'name,text\nA,"one\nB,two\n', "line 2: .*quotes"),
        ("a.csv", "name,text\n,one\n", 'line 2: "name" is blank'),
        ("a.csv", "name,text,Year,year\nA,a,1,2\n", "two columns are called"),
        ("a.csv", "name,words\nA,a\n", "found: name, words.*--text-column"),
        ("a.csv", "", "no documents"),
        ("a.xlsx", "name,text", "not an xlsx"),
        ("a.parquet", "name,text", "not a Parquet"),
    ],
    ids=range(12),
)
def test_bad_files_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        read_catalogue(tmp_path / name)
