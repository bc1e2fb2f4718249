"""Huge pages for large buffers.

XLA's CPU backend allocates a step's scratch memory anew each time. In pages of 4 KB, filling it
takes an eighth of the step. Many systems give huge pages only to a program that asks, and glibc
asks only if it is told to when the process starts.
"""

import os
import sys


def ask_for_huge_pages() -> bool:
    """For processes started from now on, unless the user has tuned glibc. Whether that is new."""
    if sys.platform != "linux" or "GLIBC_TUNABLES" in os.environ:
        return False
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
    return True
