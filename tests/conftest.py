"""Settles which `tatami` command the tests run: the one that TATAMI_BIN names, or else the debug build.

Tests find it in TATAMI_BIN, as an absolute path, so that they can run it from any folder.
"""

import os
from pathlib import Path

DEBUG_BUILD = Path(__file__).parents[1] / "target/debug/tatami"

os.environ["TATAMI_BIN"] = str(Path(os.environ.get("TATAMI_BIN", DEBUG_BUILD)).resolve())
