import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hybridmt_ray import storage
from hybridmt_ray.errors import UserError
from hybridmt_ray.pipelines import claim as claims
from hybridmt_ray.pipelines.claim import claim, identity, lease
from hybridmt_ray.pipelines.stopped import RunStopped


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(claims.random, "uniform", lambda *_: 0.01)


@pytest.mark.parametrize("hold", [claim, lease])
def test_a_live_holder_is_respected_and_a_killed_one_replaced_at_once(tmp_path, hold):
    program = f"""
from hybridmt_ray.pipelines.claim import {hold.__name__} as hold
with hold({str(tmp_path)!r}, "out"):
    print(flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(UserError, match=r"Another run.* is writing out"):
            hold(str(tmp_path), "out").__enter__()
        holder.kill()
    with hold(str(tmp_path), "out") as check:
        check()


def elsewhere(tmp_path):
    location = tmp_path / "_claims" / "_other.json"
    storage.write_json(location, {**identity(), "machine": ["far"], "host": "far"})
    return location


def test_a_claim_from_another_host_is_taken_over_once_it_lapses(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "LEASE_SECONDS", 0.5)
    other = elsewhere(tmp_path)
    written = other.stat().st_mtime
    with lease(str(tmp_path), "out"):
        assert time.time() - written > 0.5
        assert not other.exists()


def test_a_claim_that_another_host_renews_stands(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "RENEWALS_PER_LEASE", 900)
    other, stop = elsewhere(tmp_path), threading.Event()

    def renew():
        while not stop.wait(0.02):
            os.utime(other)

    threading.Thread(target=renew).start()
    try:
        with pytest.raises(UserError, match="on far"):
            lease(str(tmp_path), "out").__enter__()
    finally:
        stop.set()
    assert list(other.parent.iterdir()) == [other]


def test_a_holder_that_was_suspended_past_its_lease_gives_up(tmp_path, monkeypatch):
    with lease(str(tmp_path), "out") as check:
        later = time.time() + claims.LEASE_SECONDS
        monkeypatch.setattr(claims.time, "time", lambda: later)
        with pytest.raises(RunStopped, match="another run may have taken over"):
            check()


def test_contenders_never_hold_a_lease_together(tmp_path):
    holders, overlaps = [], []

    def contend(number):
        try:
            with lease(str(tmp_path), "out"):
                holders.append(number)
                time.sleep(0.01)
                overlaps.append(len(holders))
                holders.remove(number)
        except UserError:
            time.sleep(number % 5 / 100)

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(contend, range(45)))
    assert set(overlaps) == {1}
