"""The model file: a ZIP archive of JSON, arrays and FLAC audio. `docs/model-file.md` gives the format."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from safetensors import SafetensorError

from fewsound import __version__
from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.files import atomic_write, check_writable
from fewsound.corpus.clip import spelt_out
from fewsound.model import stored_learning
from fewsound.model.examples import Example
from fewsound.model.learning import Learnt
from fewsound.model.pool import Pool
from fewsound.model.recording import Recording, flac_length
from fewsound.model.shelf import Shelf

FORMAT_VERSION = 2
SUFFIX = ".fewsound"
_MANIFEST = "model.json"
_MOST_EXPANSION = 200
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
    OSError,
    SafetensorError,
)


@dataclass(frozen=True)
class Part:
    """An encoder or a head. `files` are those of its trained folder, if it has one."""

    name: str
    files: Mapping[str, bytes]


@dataclass(frozen=True)
class Contents:
    encoder: Part
    kind: str | None
    kind_doubt: float
    fingerprint: str
    head: Part
    learnt: Learnt  # of a file whose learning this release cannot use, only the examples and the slowdowns
    pool: Pool
    thresholds: Mapping[str, float]


def is_model_file(path: Path) -> bool:
    """By the first entry's name, so that a model cut short is still known for one."""
    with naming_os_errors(path):
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return _begins_as_model(file)


def _begins_as_model(file: BinaryIO) -> bool:
    head = file.read(30 + len(_MANIFEST))
    return head.startswith(b"PK") and head.endswith(_MANIFEST.encode())


def write(path: Path, contents: Contents, overwrite: bool) -> None:
    check_writable(path, overwrite or is_model_file(path) or (path.is_file() and not path.stat().st_size))
    with atomic_write(path) as file:
        pack(file, contents)


def pack(file: BinaryIO, contents: Contents) -> None:
    described, entries = stored_learning.packed(contents.learnt, contents.pool)
    manifest = {
        "format_version": FORMAT_VERSION,
        "written_by": f"fewsound {__version__}",
        "encoder": {
            "name": contents.encoder.name,
            "files": list(contents.encoder.files),
            "kind": contents.kind,
            "kind_doubt": contents.kind_doubt,
            "fingerprint": contents.fingerprint,
        },
        "head": {"name": contents.head.name, "files": list(contents.head.files)},
        "thresholds": contents.thresholds,
        **described,
        "examples": [_describe(example) for example in contents.learnt.examples],
    }
    with zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))
        for name, data in entries:
            zipped.writestr(zipfile.ZipInfo(name), data)
        for folder, component in (("encoder", contents.encoder), ("head", contents.head)):
            for name, data in component.files.items():
                zipped.writestr(zipfile.ZipInfo(f"{folder}/{name}"), data)
        for number, example in enumerate(contents.learnt.examples):
            for index, part in enumerate(example.recording.parts):
                zipped.writestr(zipfile.ZipInfo(_audio_name(number, index)), part.read())


def read(path: Path) -> Contents:
    with naming_os_errors(path), path.open("rb") as file:
        return unpack(file, str(path))


def unpack(file: BinaryIO, name: str) -> Contents:
    with _opened(file, name) as zipped:
        manifest = json.loads(zipped.read(_MANIFEST))
        if manifest["format_version"] > FORMAT_VERSION:
            raise FewsoundError(
                f"{name}: was written by a newer fewsound (format {manifest['format_version']}; "
                f"this one reads up to {FORMAT_VERSION}); upgrade fewsound to open it"
            )
        shelf = Shelf()
        examples = [_example(entry, number, zipped, shelf) for number, entry in enumerate(manifest["examples"])]
        if not examples:
            raise ValueError("it has no examples")
        learnt, pool = stored_learning.unpacked(manifest, examples, zipped.read)
        encoder, head = (
            Part(
                _text(manifest[part]["name"]),
                {entry: zipped.read(f"{part}/{entry}") for entry in manifest[part]["files"]},
            )
            for part in ("encoder", "head")
        )
        kind = manifest["encoder"]["kind"]
        fingerprint = _text(manifest["encoder"]["fingerprint"]).partition(" slowed ")[0]  # as format 1 noted it
        thresholds = {spelt_out(label): float(value) for label, value in dict(manifest["thresholds"]).items()}
        doubt = float(manifest["encoder"].get("kind_doubt", 0))
        return Contents(encoder, kind, doubt, fingerprint, head, learnt, pool, thresholds)


@contextmanager
def _opened(file: BinaryIO, name: str) -> Iterator[zipfile.ZipFile]:
    is_model = _begins_as_model(file)
    size = file.seek(0, io.SEEK_END)
    try:
        with zipfile.ZipFile(file) as zipped:
            if sum(entry.file_size for entry in zipped.infolist()) > _MOST_EXPANSION * size:
                raise ValueError("it unpacks to far more than a model would")
            yield zipped
    except _DAMAGE as error:
        what = "the model file is damaged" if is_model else "is not a fewsound model, or is damaged"
        raise FewsoundError(f"{name}: {what} ({error})") from error


def _audio_name(example: int, part: int) -> str:
    return f"audio/{example:05d}-{part:04d}.flac"


def _describe(example: Example) -> dict[str, Any]:
    recording = example.recording
    names = "label", "path", "start", "end", "group", "band", "channel", "offset"
    fields = {name: getattr(example, name) for name in names}
    return fields | {
        "sample_rate": recording.sample_rate,
        "samples": recording.samples,
        "exponents": recording.exponents,
        "checksums": [part.checksum for part in recording.parts],
    }


def _example(entry: dict[str, Any], number: int, zipped: zipfile.ZipFile, shelf: Shelf) -> Example:
    recording = _recording(entry, number, zipped, shelf)
    start, end = (None if entry[key] is None else float(entry[key]) for key in ("start", "end"))
    label, path = spelt_out(_text(entry["label"])), _text(entry["path"])
    band = entry["band"] and (float(entry["band"][0]), float(entry["band"][1]))
    channel = max(1, int(entry["channel"])) if entry.get("channel") else None
    return Example(label, path, start, end, entry["group"], band, float(entry["offset"]), recording, channel)


def _recording(entry: dict[str, Any], number: int, zipped: zipfile.ZipFile, shelf: Shelf) -> Recording:
    exponents = tuple(map(int, entry["exponents"]))
    parts, lengths = [], []
    for index in range(len(exponents)):
        data = zipped.read(_audio_name(number, index))
        parts.append(shelf.put(data))
        lengths.append(flac_length(data))
    recording = Recording(int(entry["sample_rate"]), int(entry["samples"]), tuple(parts), exponents)
    if not parts or recording.sample_rate <= 0:
        raise ValueError("an example has no audio")
    # The archive's own checksums show that an entry is whole, but not that it is this example's.
    checksums = [part.checksum for part in parts]
    if not all(lengths) or sum(lengths) != recording.samples or entry.get("checksums", checksums) != checksums:
        raise ValueError(f"the audio of {entry['path']} is not what was stored")
    return recording


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r:.40} should be text")
    return value
