"""What models have found, kept so that a question asked again costs nothing. It is a cache: losing it loses no work."""

import json
import sqlite3
import time
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

ANSWERS = "answers.sqlite"
_QUESTIONS_KEPT = 8
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS questions (question TEXT PRIMARY KEY, asked REAL);
CREATE TABLE IF NOT EXISTS answers (question TEXT, fingerprint TEXT, answer BLOB, PRIMARY KEY (question, fingerprint));
"""


@contextmanager
def _as_cache(folder: Path) -> Iterator[None]:
    """Whatever goes wrong ends the block quietly. A damaged file is removed."""
    try:
        yield
    except sqlite3.OperationalError:  # busy, full or read-only
        pass
    except (sqlite3.DatabaseError, zlib.error):
        with suppress(OSError):
            (folder / ANSWERS).unlink()


def _opened(folder: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(folder / ANSWERS))


def stored_answers(folder: Path, question: str, fingerprints: Sequence[str]) -> dict[str, Any]:
    answers = {}
    if (folder / ANSWERS).exists():
        with _as_cache(folder), _opened(folder) as database:
            for fingerprint in fingerprints:
                query = "SELECT answer FROM answers WHERE question = ? AND fingerprint = ?"
                for (answer,) in database.execute(query, (question, fingerprint)):
                    answers[fingerprint] = json.loads(zlib.decompress(answer))
    return answers


def store_answers(folder: Path, question: str, answers: Mapping[str, Any]) -> None:
    rows = [(question, key, zlib.compress(json.dumps(answer).encode())) for key, answer in answers.items()]
    if not rows:
        return
    with _as_cache(folder), _opened(folder) as database, database:
        database.executescript(_SCHEMA)
        database.execute("INSERT OR REPLACE INTO questions VALUES (?, ?)", (question, time.time()))
        database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", rows)
        oldest = "SELECT question FROM questions ORDER BY asked DESC LIMIT -1 OFFSET ?"
        for old in database.execute(oldest, (_QUESTIONS_KEPT,)).fetchall():
            database.execute("DELETE FROM answers WHERE question = ?", old)
            database.execute("DELETE FROM questions WHERE question = ?", old)


def forget_answers(folder: Path, kept: Collection[str]) -> None:
    """Those about every recording but the ones `kept`, by fingerprint."""
    if (folder / ANSWERS).exists():
        with _as_cache(folder), _opened(folder) as database, database:
            gone = [row for row in database.execute("SELECT rowid, fingerprint FROM answers") if row[1] not in kept]
            database.executemany("DELETE FROM answers WHERE rowid = ?", [row[:1] for row in gone])
