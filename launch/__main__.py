"""`python -m launch` is `djax`."""

import os
import sys

from launch.huge_pages import ask_for_huge_pages


def start() -> int:
    if ask_for_huge_pages():
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    from launch.cli import main

    return main()


if __name__ == "__main__":
    sys.exit(start())
