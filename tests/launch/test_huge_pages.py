import os
import subprocess
import sys

import pytest

SHOW = """
import os, sys, launch.__main__, launch.cli
launch.cli.main = lambda: print(os.environ["GLIBC_TUNABLES"], sys.argv[1:], input()) or 3
sys.exit(launch.__main__.start())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only glibc is tuned")
@pytest.mark.parametrize("own", [None, "glibc.malloc.arena_max=2"])
def test_the_restart_keeps_arguments_input_and_the_user_s_tuning(own):
    env = {k: v for k, v in (os.environ | {"GLIBC_TUNABLES": own}).items() if v}
    command = [sys.executable, "-c", SHOW, "two words"]
    done = subprocess.run(command, env=env, input="line", capture_output=True, text=True)
    assert done.stdout == f"{own or 'glibc.malloc.hugetlb=1'} ['two words'] line\n"
    assert done.returncode == 3
