"""For softgauge's own processes, which spend their first seconds importing large libraries."""

import atexit
import gc


def collect_garbage_rarely() -> None:
    """Python's default spends a second walking the libraries' objects at the start, and another at the end."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)
