"""Imports that are put off until first use, and that a fork cannot cut in half."""

import os
import threading

#: Held for every import inside a function. A child that was forked during one would wait for it for ever, since the
#: thread that imports is not copied.
late_import = threading.RLock()

os.register_at_fork(before=late_import.acquire, after_in_parent=late_import.release, after_in_child=late_import.release)
