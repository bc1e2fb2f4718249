"""Tables of records: CSV, TSV, xlsx, Parquet, JSON and JSON Lines."""

import csv
import io
import itertools
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dialogue_core.errors import UserError
from dialogue_core.files import check_size, expect, located, read_records, read_text

Records = list[tuple[str, dict[str, Any]]]
HeaderTest = Callable[[list[str]], bool]

_ROWS_ABOVE_HEADER = 20
_LONGEST_CELL = 10_000_000


def read_table(path: Path, is_header: HeaderTest) -> Records:
    """Each record after its place in the file. Rows above the header are taken for a title."""
    suffix = path.suffix.lower()
    if suffix in (".csv", ".tsv", ".txt"):
        return _delimited(path, is_header)
    if suffix == ".xlsx":
        return _workbook(path, is_header)
    if suffix == ".parquet":
        return _parquet(path)
    records = read_records(path)
    for place, record in records:
        with located(place):
            expect(record, dict, "the record")
    return records


def _delimited(path: Path, is_header: HeaderTest) -> Records:
    text = read_text(path)
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))

    def rows(delimiter: str, strict: bool) -> Iterator[tuple[str, Sequence[Any]]]:
        reader = csv.reader(
            io.StringIO(text),
            delimiter=delimiter,
            skipinitialspace=True,
            # Tab-separated files often leave quotes as they stand in the text.
            strict=strict and delimiter != "\t",
        )
        start = 1
        try:
            for row in reader:
                yield f"{path}, line {start}", row
                start = reader.line_num + 1
        except csv.Error as error:
            raise UserError(f"{path}, line {start}: {error}; check its quotes") from error

    def fit(delimiter: str) -> tuple[bool, int]:
        top = [
            _names(row) for _, row in itertools.islice(rows(delimiter, False), _ROWS_ABOVE_HEADER)
        ]
        return any(map(is_header, top)), len(top[0]) if top else 0

    return _under_header(rows(max(",;\t|", key=fit), True), is_header)


def _workbook(path: Path, is_header: HeaderTest) -> Records:
    import openpyxl

    check_size(path)
    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise UserError(f"{path}: not an xlsx workbook ({error})") from error
    sheets = {}
    for sheet in book:
        sheet.reset_dimensions()  # some programs record them wrongly
        sheets[sheet.title] = list(sheet.iter_rows(values_only=True))
    book.close()
    fitting = [
        title
        for title, rows in sheets.items()
        if any(is_header(_names(row)) for row in rows[:_ROWS_ABOVE_HEADER])
    ]
    if len(fitting) > 1:
        raise UserError(f"{path}: the sheets {', '.join(fitting)} each hold a table; keep one")
    rows = sheets[(fitting or list(sheets))[0]]
    return _under_header(((f"{path}, row {n}", row) for n, row in enumerate(rows, 1)), is_header)


def _parquet(path: Path) -> Records:
    import pyarrow.parquet

    check_size(path)
    try:
        rows = pyarrow.parquet.ParquetFile(path).read().to_pylist()
    except pyarrow.ArrowException as error:
        raise UserError(f"{path}: not a Parquet file ({error})") from error
    return [(f"{path}, row {n}", row) for n, row in enumerate(rows, 1)]


def _under_header(rows: Iterable[tuple[str, Sequence[Any]]], is_header: HeaderTest) -> Records:
    filled = [(place, row) for place, row in rows if any(_names(row))]
    if not filled:
        return []
    top = enumerate(filled[:_ROWS_ABOVE_HEADER])
    start = next((n for n, (_, row) in top if is_header(_names(row))), 0)
    header = _names(filled[start][1])
    folded = [name.casefold() for name in header]
    if twice := [name for n, name in enumerate(folded) if name and name in folded[:n]]:
        raise UserError(f'{filled[start][0]}: two columns are called "{twice[0]}"')
    records = []
    for place, row in filled[start + 1 :]:
        if any(_names(row[len(header) :])):
            raise UserError(f"{place}: {len(row)} cells under {len(header)} headers; check quotes")
        if _names(row) != header:  # joined files repeat it
            cells = itertools.zip_longest(header, row[: len(header)])
            records.append((place, {name: cell for name, cell in cells if name}))
    return records


def _names(row: Sequence[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]
