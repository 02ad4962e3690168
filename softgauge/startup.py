"""For softgauge's own processes, which spend their first seconds importing large libraries."""

import atexit
import ctypes
import gc
import os
import platform

_MMAP_THRESHOLD, _ARENA_MAX = -3, -8  # glibc's numbers for these settings


def collect_garbage_rarely() -> None:
    """Python's default spends a second walking the libraries' objects at the start, and another at the end."""
    gc.set_threshold(50_000, 20, 100)
    atexit.register(gc.freeze)


def give_memory_back() -> None:
    """For a process of many threads that runs for months. By default each thread keeps what it once needed.

    Each call also hands back what is free just then.
    """
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)
        ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, 1 << 16)
        ctypes.CDLL(None).malloc_trim(0)
