"""The finished chunks of a study, in an SQLite file. `docs/long-studies.md` defines the format."""

import sqlite3
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from jaxlasso.engine.study.fingerprints import differences
from jaxlasso.engine.study.records import from_bytes, to_bytes
from jaxlasso.files import File, check_writable

APPLICATION_ID, VERSION = int.from_bytes(b"JXLC"), 1
PART = 2**26  # bytes in a row; SQLite's limit is 10⁹
SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE arguments (name TEXT PRIMARY KEY, digest TEXT NOT NULL)",
    "CREATE TABLE chunks (stage INTEGER, start INTEGER, stop INTEGER, part INTEGER, content BLOB NOT NULL, "
    "PRIMARY KEY (stage, start, part))",
)
FOREIGN = "is not a jaxlasso checkpoint, and was left as it is. Give the name of a new file."
DAMAGED = "is a damaged checkpoint. Delete it to start again."
TROUBLES = {
    sqlite3.SQLITE_NOTADB: (ValueError, FOREIGN),
    sqlite3.SQLITE_CORRUPT: (ValueError, DAMAGED),
    sqlite3.SQLITE_BUSY: (OSError, "is in use by another run. Wait for that to end, or give another file."),
}


class Checkpoint:
    """Locked from `claim` until `close`, or until the process dies."""

    def __init__(self, file: File) -> None:
        self.file, self.path = file, check_writable(file)
        with self._explained():
            self.database = sqlite3.connect(self.path, timeout=1, isolation_level=None)

    def close(self) -> None:
        self.database.close()

    def claim(self, arguments: Mapping[str, str]) -> None:
        """Take the file for the study with this fingerprint, unless it holds anything else."""
        execute = self.database.execute
        with self._transaction():
            execute("PRAGMA locking_mode = EXCLUSIVE")
            if self.path.stat().st_size == 0:
                for statement in SCHEMA:
                    execute(statement)
            self._check_format()
            if not execute("SELECT 1 FROM chunks LIMIT 1").fetchone():  # there is no work to lose
                execute("DELETE FROM arguments")
                self.database.executemany("INSERT INTO arguments VALUES (?, ?)", arguments.items())
            if different := differences(arguments, dict(execute("SELECT name, digest FROM arguments"))):
                raise ValueError(
                    f"{self.file} is the checkpoint of another study, which differs in: {different}. "
                    "Repeat that call exactly to resume it. To start again, give another file or delete it."
                )

    def _check_format(self) -> None:
        query = "SELECT * FROM pragma_application_id, pragma_user_version"
        application, version = self.database.execute(query).fetchone()
        if application != APPLICATION_ID:
            raise ValueError(f"{self.file} {FOREIGN}")
        if version > VERSION:
            raise ValueError(f"{self.file} is a checkpoint in the newer format {version}. Upgrade jaxlasso.")

    def read(self, stage: int) -> Iterator[tuple[int, Any]]:
        """Where each saved chunk stops, and its result. They follow each other from member 0."""
        query, done = "SELECT start, stop, content FROM chunks WHERE stage = ? ORDER BY start, part", 0
        with self._explained():
            for (start, stop), rows in groupby(self.database.execute(query, [stage]), lambda row: row[:2]):
                if start != done:
                    raise ValueError(f"{self.file} {DAMAGED}")
                yield stop, self._decoded(b"".join(row[2] for row in rows))
                done = stop

    def _decoded(self, content: bytes) -> Any:
        try:
            return from_bytes(content)
        except (zipfile.BadZipFile, EOFError, LookupError, RuntimeError, ValueError) as error:
            raise ValueError(f"{self.file} {DAMAGED}") from error

    def add(self, stage: int, start: int, stop: int, result: Any) -> None:
        content = memoryview(to_bytes(result))
        with self._transaction():
            for part, at in enumerate(range(0, len(content), PART)):
                row = stage, start, stop, part, content[at : at + PART]
                self.database.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", row)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._explained(), self.database:
            self.database.execute("BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            other = f"cannot be used as a checkpoint: {error}. Check the disk, or choose another place."
            kind, trouble = TROUBLES.get(error.sqlite_errorcode, (OSError, other))
            raise kind(f"{self.file} {trouble}") from error
