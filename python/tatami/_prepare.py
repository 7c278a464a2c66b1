"""Does what the extension would otherwise do on first use, under locks that a fork could leave held."""

from . import _native, _progress  # noqa: F401

_native.prepare_pyarrow()
