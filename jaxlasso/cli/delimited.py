"""CSV and TSV files. DuckDB finds the dialect and splits the cells; this says what they mean."""

import csv
import re
from argparse import Namespace
from collections.abc import Collection
from typing import Any

import numpy as np

from jaxlasso.arrays import is_number
from jaxlasso.cli.output import note
from jaxlasso.columns import brief

MISSING = "NA", "N/A", "#N/A", "NaN", "null"
BLANK, DELIMITERS = " \t\r\n\u00a0", ",;|\t"
TEXT = "header = false, comment = '', hive_partitioning = false, encoding = $encoding, max_line_size = 32e6"

MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the one between thousands
NUMBER = r"[-+]?(\d*|[1-9]\d{{0,2}}([{1} \x{{a0}}\x{{202f}}]\d{{3}})+)([{0}]\d*)?([eE][-+]?\d+)?"
PATTERNS = {name: NUMBER.format(*marks) for name, marks in MARKS.items()}
VALUE = "coalesce(try_cast(cell AS DOUBLE), CASE lower(cell) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END)"

FAULTS = {
    "MISSING COLUMNS": "has fewer cells than the header. Complete it, or delete it if it is a note",
    "TOO MANY COLUMNS": "has more cells than the header. Name every column, and put quotes around a value "
    "that holds the delimiter, or else give --delimiter",
    "INVALID ENCODING": "is in another text encoding. Save the file as UTF-8, or give --encoding",
}


class Delimited:
    """A file's cells, in the table `lines`: a list for each line, from the header down."""

    def __init__(self, database: Any, file: str, wanted: Collection[str], arguments: Namespace) -> None:
        self.database, self.arguments = database, arguments
        source = {"file": file, "encoding": arguments.encoding}
        skip = self._title_rows(source, set(wanted))
        given = {"delim": arguments.delimiter} if arguments.delimiter else {}
        database.execute(
            f"""CREATE TABLE lines AS SELECT list_value(*COLUMNS(*)) AS cells FROM read_csv($file, {TEXT},
            all_varchar = true, quote = '"', escape = '"', store_rejects = true, skip = $skip
            {", delim = $delim" * len(given)})""",
            source | given | {"skip": skip},
        )
        self._check_rejects()
        header = database.execute("SELECT cells FROM lines WHERE rowid = 0").fetchone() or [[]]
        self.names: list[str] = [(cell or "").strip(BLANK) for cell in header[0]]
        database.execute(
            "DELETE FROM lines WHERE rowid = 0 OR trim(concat(array_to_string(cells, '')), ?) = ''",
            [BLANK],
        )

        last = database.execute("SELECT cells[1] FROM lines ORDER BY rowid DESC LIMIT 1").fetchone()
        if last and re.fullmatch(r"(?i)\s*((grand )?totals?|sum)\W*", last[0] or ""):
            note(f"The last row starts with {last[0]!r}, and is read as data. Delete it if it is a sum.")

    def _title_rows(self, source: dict[str, str], wanted: set[str]) -> int:
        """How many rows lie above the header: the first line to name the most of the `wanted` columns."""
        found = self.database.execute(
            f"""SELECT coalesce(line, '') FROM read_csv($file, {TEXT}, columns = {{line: 'VARCHAR'}},
            auto_detect = false, delim = '\x1f', quote = '', escape = '', strict_mode = false) LIMIT 50""",
            source,
        ).fetchall()
        commas = dict.fromkeys(map(ord, DELIMITERS + (self.arguments.delimiter or "")[:1]), ",")
        wanted = {name.translate(commas) for name in wanted}
        rows = csv.reader((line.translate(commas) for (line,) in found), skipinitialspace=True)
        best, skip, header, above = (0, False), 0, 0, 0
        for i, row in enumerate(rows):
            cells = [text for cell in row if (text := cell.strip(BLANK))]
            is_data = 2 * above > len(cells) and any(map(is_number, cells))
            if not is_data and (score := (len(wanted.intersection(cells)), len(cells) > 1)) > best:
                best, skip, header = score, i, rows.line_num
            above = len(cells)
        if any(line.strip(BLANK + DELIMITERS) for (line,) in found[:skip]):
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

    def columns(self, places: list[int], as_text: Collection[int]) -> list[Any]:
        """Each as floats with NaN for a missing value or, if it has a word, as objects with None.

        The cells go into one long column, so that no query grows with the file's width.
        """
        database = self.database
        missing = [marker.lower() for marker in self.arguments.missing or MISSING]
        ids = np.sort(database.execute("SELECT rowid FROM lines").fetchnumpy()["rowid"])
        database.execute(
            """CREATE TABLE cells AS FROM (
                SELECT rowid AS line, unnest($places::INT[]) AS place,
                       trim(unnest(list_select(cells, $ones))) AS cell
                FROM lines
            ) WHERE NOT list_contains($missing, lower(cell))""",
            {"places": places, "ones": [j + 1 for j in places], "missing": ["", *missing]},
        )
        database.execute("DROP TABLE lines")
        self._standardise_numbers(list(as_text))
        worded = database.execute(f"SELECT DISTINCT place FROM cells WHERE {VALUE} IS NULL").fetchall()
        texts = {*as_text, *(j for (j,) in worded)}

        def gather(value: str, chosen: list[int], blank: Any) -> dict[int, Any]:
            """DuckDB gives the cells in any order, so each is put in its place."""
            query = f"SELECT place, line, {value} AS value FROM cells WHERE place IN (FROM unnest(?::INT[]))"
            grid, result = np.full((len(chosen), len(ids)), blank), database.execute(query, [chosen])
            while len(part := result.fetch_df_chunk(256)):
                grid[np.searchsorted(chosen, part.place), np.searchsorted(ids, part.line)] = part.value
            return dict(zip(chosen, grid, strict=True))

        found = gather("cell", sorted(texts), None) | gather(VALUE, sorted(set(places) - texts), np.nan)
        return [found[j] for j in places]

    def _standardise_numbers(self, as_text: list[int]) -> None:
        """Rewrite numbers such as 1.234,5 as 1234.5."""
        where = "NOT list_contains($text::INT[], place) AND regexp_matches(cell, '[0-9]')"

        def example(marks: str, *styles: str) -> str | None:
            """A cell that has one of `marks`, and is a number in those `styles` and no other."""
            tests = (f"{'NOT ' * (s not in styles)}regexp_full_match(cell, '{PATTERNS[s]}')" for s in MARKS)
            query = f"SELECT place, cell FROM cells WHERE regexp_matches(cell, '[{marks}]') AND {where}"
            found = self.database.execute(f"{query} AND {' AND '.join(tests)} LIMIT 1", {"text": as_text})
            return (row := found.fetchone()) and f"{row[1]!r} in column {self.names[row[0]]!r}"

        style, remedy = self.arguments.decimal, "--decimal point or --decimal comma"
        if style is None:
            point, comma = example(".,", "point"), example(".,", "comma")
            if point and comma:
                raise ValueError(
                    f"{self.arguments.data} has both decimal points ({point}) and decimal commas ({comma}). "
                    "Use one of them throughout, or give --categorical for a column that is not of numbers."
                )
            if not (point or comma) and (either := example(",", *MARKS)):
                raise ValueError(
                    f"{self.arguments.data}: {either} may have a decimal comma, or a comma between "
                    f"thousands. Give {remedy}."
                )
            if not (point or comma) and (either := example(".", *MARKS)):
                note(f"Read {either} with a decimal point. If it parts thousands, give --decimal comma.")
            style = "comma" if comma else "point"
        decimal, thousands = MARKS[style]
        self.database.execute(
            rf"""UPDATE cells
            SET cell = replace(regexp_replace(cell, '[{thousands}\pZ]', '', 'g'), '{decimal}', '.')
            WHERE regexp_matches(cell, '[,{thousands}\pZ]') AND {where}
            AND regexp_full_match(cell, '{PATTERNS[style]}')""",
            {"text": as_text},
        )
