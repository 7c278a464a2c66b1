"""Progress bars and notes, for jobs that the extension runs."""

import logging
from typing import Any

from ._imports import late_import

_DELAY_SECONDS = 0.5
_log = logging.getLogger("tatami")


class Watcher:
    """Draws one bar at a time, on a terminal or in a notebook."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._stage: tuple[str, int | None] | None = None

    def show(self, stage: str, done: int, total: int | None, in_bytes: bool) -> None:
        if self._stage != (stage, total):
            with late_import:
                from tqdm.auto import tqdm  # slow to import, and most jobs end before they need it

            self.close()
            unit = "B" if in_bytes else ""
            self._stage = (stage, total)
            self._bar = tqdm(
                desc=stage, total=total, unit=unit, unit_scale=True, leave=False, disable=None, delay=_DELAY_SECONDS
            )
        self._bar.update(done - self._bar.n)

    def note(self, message: str) -> None:
        _log.warning("%s", message)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
