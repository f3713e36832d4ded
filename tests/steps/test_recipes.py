import json
import logging
import pickle
import random
from dataclasses import replace

import pytest

from hybridmt_ray import Options, System
from hybridmt_ray.steps.batch import Batch
from hybridmt_ray.steps.fitting import fit_direction
from hybridmt_ray.text.verify import Verifier

HYBRIDS = [{"preset": "fast"}, {}, {"preset": "best"}, {"selector": "round-trip"}]


@pytest.fixture
def system(stored_system):
    return System.load(stored_system)


@pytest.fixture(scope="module")
def sources(tiny_corpus):
    return (tiny_corpus / "test.vi").read_text(encoding="utf-8").splitlines()


def run(system, rows, **options):
    """The finished batch. It is pickled between steps, as it is between actors."""
    batch = Batch(rows)
    for step in system.steps(Options(**options)):
        step(batch)
        batch = pickle.loads(pickle.dumps(batch))
    return batch


def proposers(slate):
    return {name for entry in slate.entries for name in entry.proposals}


@pytest.mark.parametrize("options", HYBRIDS)
def test_steps_may_run_in_different_processes(system, sources, options):
    rows = [*sources, None, " ".join(sources[:2])]
    assert run(system, rows, **options).results == system.translate_rows(rows, Options(**options))


@pytest.mark.parametrize("preset", ["fast", "default", "best"])
@pytest.mark.parametrize("failing", [0.3, 0.9])
def test_checking_only_winners_equals_checking_all(system, sources, monkeypatch, preset, failing):
    def flags(_, segment, text):
        draw = random.Random(text).random()
        return ("too_long", "too_short")[: (draw < failing) + (draw < failing / 2)]

    monkeypatch.setattr(Verifier, "flags", flags)
    few, every = (run(system, sources, preset=preset, candidates=asked) for asked in (False, True))
    assert few.results == [result._replace(candidates=()) for result in every.results]
    assert all(entry.checked for slate in every.slates for entry in slate.entries)


def test_most_candidates_are_never_checked(system, sources):
    entries = [entry for slate in run(system, sources).slates for entry in slate.entries]
    assert len(sources) <= sum(entry.checked for entry in entries) < len(entries) / 2


@pytest.mark.parametrize("better", ["smt", "nmt"])
def test_the_cascade_sends_only_doubtful_segments_to_the_other_engine(system, sources, better):
    fitted = system.manifest.forward.fitted
    fitted[f"choose.{better}"]["dev_bleu"] = 101
    fitted["settle.fast"]["doubt"] = 0.25
    slates = run(system, sources, preset="fast").slates
    doubted = [proposers(slate) != {better} for slate in slates]
    assert 0 < sum(doubted) < len(sources)
    for slate, is_doubted in zip(slates, doubted, strict=True):
        if is_doubted:
            assert proposers(slate) == {"smt", "nmt", "mixed"}
        else:
            assert slate.choice.entry is slate.first_choice(better)


def test_the_papers_rule_skips_smt_where_it_cannot_win(system, sources):
    system.manifest.forward.fitted["choose.round_trip"]["bonus"] = 0.4
    slates = run(system, sources, selector="round-trip").slates
    skipped = [proposers(slate) == {"nmt"} for slate in slates]
    assert 0 < sum(skipped) < len(sources)
    assert skipped == [s.first_choice("nmt").measures["nmt.round_trip"] >= 0.6 for s in slates]


def test_a_selector_that_cannot_beat_an_engine_gives_way_to_it(system, sources, caplog):
    references = system.translate(sources, engine="smt")
    system.manifest.forward.fitted.clear()
    with caplog.at_level(logging.WARNING, "hybridmt_ray"):
        fit_direction(system.toolkit(Options()), sources, references)
    assert sum("did not beat smt" in message for message in caplog.messages) == 3
    for preset in ("fast", "default", "best"):
        assert {step.pool for step in system.steps(Options(preset=preset))} == {None, "smt"}
        assert system.translate(sources, preset=preset) == references


def test_a_system_without_a_backward_model_is_fitted_and_translates(system, sources, tiny_corpus):
    forward, backward = system.manifest.forward, system.manifest.backward
    manifest = replace(
        system.manifest,
        forward=replace(forward, fitted={}),
        backward=replace(backward, engines=["smt"]),
    )
    references = (tiny_corpus / "test.ja").read_text(encoding="utf-8").splitlines()
    one_way = System(system.folder, manifest)
    fit_direction(one_way.toolkit(Options()), sources, references)
    stored = json.dumps(manifest.forward.fitted, allow_nan=False)
    assert "nmt.back" not in stored
    assert "round_trip" not in stored
    assert all(one_way.translate(sources, preset="best"))


def test_each_row_has_one_chosen_candidate_with_a_reason(system, sources):
    strange = "Hôm qua bà tôi nấu phở rất ngon cho cả nhà."
    *familiar, unfamiliar = system.translate_rows([*sources, strange], Options(candidates=True))
    for row in familiar:
        (chosen,) = [candidate for candidate in row.candidates if candidate.chosen]
        assert (chosen.text, chosen.scores["selector"]) == (row.text, 0)
        assert chosen.reason.endswith(".")
    assert any("led the runner-up" in c.reason for row in familiar for c in row.candidates)
    assert any("unlike the training data" in c.reason for c in unfamiliar.candidates)
