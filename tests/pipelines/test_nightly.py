"""The cron recipe's retries, with stand-ins for `ray` and `sleep`."""

import os
import subprocess
from pathlib import Path

import pytest

NIGHTLY = Path(__file__).parents[2] / "deploy" / "nightly.sh"

# Like the real command, it ends with 1 whatever the job's status, which it only prints.
RAY = """#!/bin/sh
echo "$@" >> calls
status=$(sed -n "$(wc -l < calls)p" statuses)
[ "$status" = 0 ] && exit 0
echo "Status message: Job entrypoint command failed with exit code $status, last available logs"
exit 1
"""


@pytest.mark.parametrize("statuses", [[0], [2], [3], [1, 0], [137, 3], [1, 1, 1]])
def test_only_a_stopped_run_is_tried_again(tmp_path, statuses):
    (tmp_path / "statuses").write_text("".join(f"{status}\n" for status in statuses))
    for name, script in {"ray": RAY, "sleep": "#!/bin/sh\n"}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o700)
    environment = {**os.environ, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    run = subprocess.run([NIGHTLY, "in", "out"], cwd=tmp_path, env=environment)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert (run.returncode, len(calls)) == (statuses[-1], len(statuses))
    assert all(call.endswith("-- python translate.py in out") for call in calls)
