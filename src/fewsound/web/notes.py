"""What a model file has no place for, in a small file beside it. That file exists only while it says something."""

import json
from pathlib import Path
from typing import Any

from fewsound.common.errors import FewsoundError, naming_os_errors
from fewsound.common.files import atomic_write
from fewsound.common.locking import exclusive


class Notes:
    def __init__(self, model: Path) -> None:
        self._file = model.with_name(f"{model.name}.json")

    def read(self) -> dict[str, Any]:
        with naming_os_errors(self._file):
            try:
                return dict(json.loads(self._file.read_bytes()))
            except FileNotFoundError:
                return {}
            except (ValueError, TypeError) as error:
                raise FewsoundError(f"{self._file}: is damaged; delete it, which loses only empty classes") from error

    def update(self, **values: Any) -> None:
        with exclusive(self._file):
            before = self.read()
            after = {name: value for name, value in (before | values).items() if value}
            if after == before:
                return
            if after:
                with atomic_write(self._file) as file:
                    file.write(json.dumps(after).encode())
            else:
                with naming_os_errors(self._file, "write"):
                    self._file.unlink()

    def amend(self, name: str, added: list[str], removed: list[str]) -> None:
        """Change one list, keeping what another server has put in it."""
        with exclusive(self._file):
            self.update(**{name: sorted({*self.read().get(name, ()), *added}.difference(removed))})
