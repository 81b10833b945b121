import pytest

from fewsound.corpus import Table, read_corpus


@pytest.fixture
def put(tmp_path):
    """Writes a file. Reading a table opens no recording, so any text will do for one."""

    def put(name, text=None):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(name if text is None else text, "utf-8")
        return path

    return put


@pytest.fixture
def marks(put):
    """Reads a table's text beside night.wav, as (label, start, end, band)."""

    def marks(text, **columns):
        put("night.wav")
        return [(c.label, c.start, c.end, c.band) for c in read_corpus(Table(put("night.txt", text), **columns))]

    return marks
