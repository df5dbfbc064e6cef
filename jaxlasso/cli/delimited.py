"""CSV and TSV files. DuckDB finds the dialect and splits the cells; this says what they mean."""

import csv
import glob
import gzip
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from jaxlasso.cli.notation import MARKS, MISSING, PATTERNS, Notation, decimal_mark
from jaxlasso.cli.output import note
from jaxlasso.cli.request import Request
from jaxlasso.cli.spelling import skeleton
from jaxlasso.values import brief, is_number

BLANK, DELIMITERS = " \t\r\n\u00a0", ",;|\t"
TITLE_LINES = 50  # in which the header is looked for
DIALECT = """header = false, comment = '', quote = '"', escape = '"', all_varchar = true, skip = $skip,
hive_partitioning = false, max_line_size = 32e6"""

# DuckDB's cast alone would read the label 18_24 as 1824.
VALUE = """CASE WHEN NOT contains(cell, '_')
THEN coalesce(try_cast(cell AS DOUBLE), CASE lower(cell) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END) END"""
ZERO_PADDED = "cell LIKE '0_%' AND regexp_full_match(cell, '[0-9]+')"
HAS_DIGIT = "regexp_matches(cell, '[0-9]')"

FAULTS = {
    "MISSING COLUMNS": "has fewer cells than the header. Complete it, or delete it if it is a note",
    "TOO MANY COLUMNS": "has more cells than the header. Name every column, and put quotes around a value "
    "that holds the delimiter, or else give --delimiter",
}


def decoded(path: Path, encoding: str) -> str:
    """The file's text, with one kind of line ending."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding=encoding) as stream:
            return stream.read().removeprefix("\ufeff")
    except (UnicodeError, EOFError) as error:
        raise ValueError(
            f"Cannot read {path} as {encoding} ({error}). Give the --encoding that it was saved in, such as "
            "windows-1252 for Excel's CSV in western Europe and the Americas, or utf-16."
        ) from error


class Delimited:
    """A file's cells, in the table `lines`: a list for each line, from the header down."""

    def __init__(self, database: Any, request: Request, arguments: Namespace) -> None:
        self.database, self.request, self.arguments = database, request, arguments
        delimiter = self._split(decoded(arguments.data, arguments.encoding))
        self._check_rejects()
        header = database.execute("SELECT cells FROM lines WHERE rowid = 0").fetchone() or [[]]
        self.names: list[str] = [(cell or "").strip(BLANK) for cell in header[0]]
        database.execute(
            "DELETE FROM lines WHERE rowid = 0 OR trim(concat(array_to_string(cells, '')), ?) = ''",
            [BLANK],
        )
        last = database.execute("SELECT cells FROM lines ORDER BY rowid DESC LIMIT 1").fetchone() or [[]]
        self.last_label: str = next(filter(None, last[0]), "").strip(BLANK)
        self.notation = Notation(
            delimiter=delimiter if len(self.names) > 1 else None,
            decimal=arguments.decimal,
            missing=arguments.missing or request.earlier.missing,
        )

    def _split(self, text: str) -> str:
        """Make the table `lines`, with the header as its first, and give the delimiter."""
        given = {"delim": self.arguments.delimiter} if self.arguments.delimiter else {}
        options = f"$file, {DIALECT}{', delim = $delim' * len(given)}"
        with TemporaryDirectory() as folder:  # DuckDB reads files, and few encodings
            copy = Path(folder, "data.csv")
            copy.write_bytes(text.encode())
            values = given | {"file": glob.escape(str(copy)), "skip": self._title_rows(text)}
            self.database.execute(
                f"""CREATE TABLE lines AS SELECT list_value(*COLUMNS(*)) AS cells
                FROM read_csv({options}, store_rejects = true)""",
                values,
            )
            query = f"SELECT Delimiter FROM sniff_csv({options}, ignore_errors = true)"
            return self.database.execute(query, values).fetchone()[0] if text.strip() else ""

    def _title_rows(self, text: str) -> int:
        """How many rows lie above the header: the first line to name the most of the wanted columns."""
        lines = text.split("\n", TITLE_LINES)[:TITLE_LINES]
        commas = dict.fromkeys(map(ord, DELIMITERS + (self.arguments.delimiter or "")[:1]), ",")
        wanted = {skeleton(name.translate(commas)) for name in self.request.wanted}
        rows = csv.reader((line.translate(commas) for line in lines), skipinitialspace=True)
        best, skip, header, above = (0, False), 0, 0, 0
        for i, row in enumerate(rows):
            cells = [stripped for cell in row if (stripped := cell.strip(BLANK))]
            is_data = 2 * above > len(cells) and any(map(is_number, cells))
            if not is_data and (score := (len(wanted & set(map(skeleton, cells))), len(cells) > 1)) > best:
                best, skip, header = score, i, rows.line_num
            above = len(cells)
        if any(line.strip(BLANK + DELIMITERS) for line in lines[:skip]):
            note(f"Took line {header} for the header, and what is above it for a title.")
        return skip

    def _check_rejects(self) -> None:
        """DuckDB sets aside the lines that do not fit. Only blank ones may be left out."""
        reject = self.database.execute(
            """SELECT line, error_type, csv_line FROM reject_errors WHERE trim(csv_line, ?) != ''
            ORDER BY line LIMIT 1""",
            [BLANK + DELIMITERS],
        ).fetchone()
        if reject:
            line, kind, text = reject
            fault = FAULTS.get(kind, f"cannot be read ({kind.lower()}). Check its quotes")
            raise ValueError(f"{self.arguments.data}, line {line} ({brief(text.strip())}) {fault}.")

    def columns(self, chosen: dict[int, str]) -> list[Any]:
        """Each as floats with NaN for a missing value or, with a word or a code, as objects with None."""
        database, places = self.database, list(chosen)
        ids = np.sort(database.execute("SELECT rowid FROM lines").fetchnumpy()["rowid"])
        self._gather_cells(chosen)
        as_text = {j for j, name in chosen.items() if name in self.request.as_text}
        self._standardise_numbers(as_text | self._label_columns())
        texts = as_text | self._places(f"WHERE {VALUE} IS NULL OR {ZERO_PADDED}")

        def gather(value: str, chosen: list[int], blank: Any) -> dict[int, Any]:
            """DuckDB gives the cells in any order, so each is put in its place."""
            query = f"SELECT place, line, {value} AS value FROM cells WHERE place IN (FROM unnest(?::INT[]))"
            grid, result = np.full((len(chosen), len(ids)), blank), database.execute(query, [chosen])
            while len(part := result.fetch_df_chunk(256)):
                grid[np.searchsorted(chosen, part.place), np.searchsorted(ids, part.line)] = part.value
            return dict(zip(chosen, grid, strict=True))

        found = gather("cell", sorted(texts), None) | gather(VALUE, sorted(set(places) - texts), np.nan)
        return [found[j] for j in places]

    def _gather_cells(self, chosen: dict[int, str]) -> None:
        """The table `cells`, in one long column, so that no query grows with the file's width.

        The view `telling` leaves out the rows of weight zero, which say nothing about a column.
        """
        self.database.execute(
            """CREATE TABLE cells AS FROM (
                SELECT rowid AS line, unnest($places::INT[]) AS place,
                       trim(unnest(list_select(cells, $ones))) AS cell
                FROM lines
            ) WHERE cell != ''
            AND (NOT list_contains($missing, lower(cell)) OR place IN (FROM unnest($verbatim::INT[])))""",
            {
                "places": list(chosen),
                "ones": [j + 1 for j in chosen],
                "missing": [marker.lower() for marker in self.notation.missing or MISSING],
                "verbatim": [j for j, name in chosen.items() if name in self.request.verbatim],
            },
        )
        self.database.execute("DROP TABLE lines")
        condition = "true"
        for j in (j for j, name in chosen.items() if name == self.request.weights):
            is_zero = f"({VALUE} = 0 OR regexp_full_match(cell, '0,0*'))"
            condition = f"line NOT IN (SELECT line FROM cells WHERE place = {j} AND {is_zero})"
        self.database.execute(f"CREATE VIEW telling AS FROM cells WHERE {condition}")

    def _places(self, clauses: str) -> set[int]:
        found = self.database.execute(f"SELECT DISTINCT place FROM telling {clauses}")
        return {j for (j,) in found.fetchall()}

    def _label_columns(self) -> set[int]:
        """Those that are mostly words. A label such as 1,2 among them is no decimal number."""
        return self._places(r"GROUP BY place HAVING 2 * count_if(regexp_matches(cell, '^\pL')) >= count(*)")

    def _standardise_numbers(self, as_text: set[int]) -> None:
        """Rewrite numbers such as 1.234,5 as 1234.5."""
        where, text = f"NOT list_contains($text::INT[], place) AND {HAS_DIGIT}", {"text": list(as_text)}

        def example(marks: str, *styles: str) -> str | None:
            tests = (f"{'NOT ' * (s not in styles)}regexp_full_match(cell, '{PATTERNS[s]}')" for s in MARKS)
            query = f"SELECT place, cell FROM telling WHERE regexp_matches(cell, '[{marks}]') AND {where}"
            found = self.database.execute(f"{query} AND {' AND '.join(tests)} LIMIT 1", text).fetchone()
            return found and f"{found[1]!r} in column {self.names[found[0]]!r}"

        if self.notation.decimal is None:
            found = decimal_mark(self.arguments.data, example, self.notation.delimiter, self.request.earlier)
            self.notation = self.notation._replace(decimal=found)
        style = self.notation.decimal or "point"
        decimal, thousands = MARKS[style]
        self.database.execute(
            rf"""UPDATE cells
            SET cell = replace(regexp_replace(cell, '[{thousands}\pZ]', '', 'g'), '{decimal}', '.')
            WHERE regexp_matches(cell, '[,{thousands}\pZ]') AND {where}
            AND regexp_full_match(cell, '{PATTERNS[style]}')""",
            text,
        )
