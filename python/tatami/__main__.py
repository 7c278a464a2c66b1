"""The `tatami` and `sdb` commands, for those who install with pip."""

import signal
import sys
from collections.abc import Callable

from . import _native


def main() -> int:
    return _run(_native.run_command, "tatami")


def sdb() -> int:
    return _run(_native.run_sdb, "sdb")


def _run(command: Callable[[list[str]], int], name: str) -> int:
    # The command handles Ctrl-C itself; Python's handler would add a traceback after it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return command([name, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
