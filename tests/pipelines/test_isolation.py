import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridmt_ray.pipelines.isolation import isolate
from hybridmt_ray.pipelines.sandbox import Fault
from hybridmt_ray.pipelines.stopped import BrokenEngine
from hybridmt_ray.steps.batch import Translation


def engines(breaks, calls=None):
    """The output depends on the batch, so a test sees which batch a row was delivered from."""

    def attempt(rows, engine):
        if calls is not None:
            calls.append(rows)
        if any(breaks(row, engine) for row in rows if row):
            raise Fault("crashed")
        size = sum(row is not None for row in rows)
        return [Translation(row and f"{row}/{size}", row and (engine or "nmt"), 1) for row in rows]

    return attempt


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.none() | st.integers(0, 99).map(str), max_size=150), st.sets(st.integers(0, 6)))
def test_exactly_the_bad_rows_fail_and_the_rest_are_one_batch(rows, bad_numbers):
    bad = set(map(str, bad_numbers))
    attempt = engines(lambda row, _: row in bad)
    results, causes = isolate(rows, attempt, ["smt", "nmt"])
    assert list(causes) == [at for at, row in enumerate(rows) if row in bad]
    expected = attempt([None if row in bad else row for row in rows], None)
    for at in causes:
        expected[at] = Translation(None, None, None, ("failed",))
    assert results == expected


def test_the_other_engine_stands_in():
    attempt = engines(lambda row, engine: row == "b" and engine != "nmt")
    results, causes = isolate(["a", "b"], attempt, ["smt", "nmt"])
    assert results[1] == Translation("b/1", "nmt", 1, ("fallback",))
    assert causes == {1: "crashed"}


def test_a_fault_in_every_row_stops_after_a_few():
    calls = []
    with pytest.raises(BrokenEngine, match="crashed"):
        isolate([str(n) for n in range(1000)], engines(lambda *_: True, calls), [])
    assert len(calls) == 8


def test_a_stretch_of_bad_rows_is_not_a_broken_engine():
    rows = [str(n) for n in range(1000)]
    _, causes = isolate(rows, engines(lambda row, _: int(row) < 50), [])
    assert list(causes) == list(range(50))


def test_rows_that_fail_only_together_are_all_delivered():
    def attempt(rows, engine):
        if len(rows) > 40:
            raise Fault("crashed (Killed)")
        return [Translation(row, "nmt", 1) for row in rows]

    rows = [str(n) for n in range(100)]
    results, causes = isolate(rows, attempt, [])
    assert ([result.text for result in results], causes) == (rows, {})
