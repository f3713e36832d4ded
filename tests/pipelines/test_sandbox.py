import subprocess
import sys
from functools import partial
from itertools import count
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.bulk_servers import wait_for
from hybridmt_ray.errors import UserError
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines.runner import Limits, Runner
from hybridmt_ray.pipelines.sandbox import Fault, Hang, Killed, Sandbox, _answers
from tests.pipelines.stand_ins import act, killed_at_first


@pytest.fixture(scope="module")
def call():
    sandbox = Sandbox(act)

    def call(what, cpu_seconds=60, idle_seconds=60):
        return sandbox.call(what, cpu_seconds=cpu_seconds, idle_seconds=idle_seconds)

    yield call
    sandbox.close()


def test_an_exception_keeps_the_process_and_hides_its_message(call):
    process = call("nothing")
    with pytest.raises(Fault, match=r"^raised KeyError at pipelines/stand_ins.py:\d+$"):
        call("raise")
    assert call("nothing") == process


def test_a_users_mistake_passes_through(call):
    with pytest.raises(UserError, match="a bad glossary"):
        call("refuse")


@pytest.mark.parametrize(
    ("what", "limit", "fault"),
    [
        ("crash", {}, Killed),
        ("spin", {"cpu_seconds": 0.2}, Hang),
        ("sleep", {"idle_seconds": 1}, Hang),
    ],
)
def test_a_dead_or_hung_process_is_replaced(call, what, limit, fault):
    process = call("nothing")
    with pytest.raises(Fault) as raised:
        call(what, **limit)
    assert raised.type is fault
    assert not psutil.pid_exists(process)
    assert call("nothing") != process


def test_one_kill_is_not_held_against_a_row(tmp_path):
    runner = Runner(tmp_path, Options(), Limits())
    runner.sandbox = Sandbox(partial(killed_at_first, tmp_path / "tried"))
    assert runner.attempt(["row"], None) == ["done"]
    runner.sandbox.close()


@pytest.mark.parametrize(("seconds_per_poll", "answers"), [(0.05, True), (0.001, False)])
def test_slow_work_is_no_hang_but_ticking_is(monkeypatch, seconds_per_poll, answers):
    used = count(0, seconds_per_poll)
    child = SimpleNamespace(pid=0, cpu_times=lambda: (next(used), 0))
    monkeypatch.setattr(psutil, "Process", lambda _: child)
    polls = iter([False] * 100 + [True])
    connection = SimpleNamespace(poll=lambda _: next(polls))
    assert _answers(child, connection, idle_seconds=4) == answers


def test_the_child_does_not_outlive_a_killed_parent():
    program = """
from hybridmt_ray.pipelines.sandbox import Sandbox
from tests.pipelines.stand_ins import act
sandbox = Sandbox(act)
print(sandbox.call("nothing", cpu_seconds=60, idle_seconds=60), flush=True)
sandbox.call("sleep", cpu_seconds=60, idle_seconds=600)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(ended, "the orphan to exit", 30)
