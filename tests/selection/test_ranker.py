import numpy as np
import pytest
from scipy.optimize import approx_fprime

from hybridmt_ray.scoring.corpus import bleu_from
from hybridmt_ray.scoring.smooth import log_bleu
from hybridmt_ray.selection import confidence, ranker
from hybridmt_ray.selection.linear import Linear
from hybridmt_ray.selection.reasons import explain
from hybridmt_ray.selection.table import Table

SLATES, SIZE = 200, 4
STARTS = np.arange(0, SLATES * SIZE + 1, SIZE)


def problem(noise_features, seed=0):
    """Ten-word candidates whose matches follow a hidden quality."""
    random = np.random.default_rng(seed)
    quality = random.integers(0, 7, SLATES * SIZE)
    statistics = np.tile([10.0, 10, 3, 2, 1, 0, 10, 9, 8, 7], (len(quality), 1))
    statistics[:, 2:6] += quality[:, None]
    columns = {f"noise.{n}": random.normal(size=len(quality)) for n in range(noise_features)}
    table = Table({**columns, "checks.failed": np.zeros(len(quality))}, STARTS)
    firsts = statistics[STARTS[:-1]]
    return table, ranker.Outcomes(firsts.sum(axis=0), statistics - table.spread(firsts)), quality


def test_the_ranker_finds_the_one_feature_that_matters():
    table, outcomes, quality = problem(noise_features=5)
    table.columns["telling"] = 1000 - 0.01 * quality
    model, held_out = ranker.fit(table, outcomes)
    for scores in (model(table), held_out):
        assert (quality[table.best_rows(scores)] == table.highest(quality)).mean() > 0.97


def test_held_out_scores_gain_nothing_from_noise_that_the_ranker_can_memorise():
    table, outcomes, quality = problem(noise_features=150)
    model, held_out = ranker.fit(table, outcomes)
    assert quality[table.best_rows(model(table))].mean() > quality.mean() + 1
    assert quality[table.best_rows(held_out)].mean() < quality.mean() + 0.4


def test_slates_of_one_candidate_give_an_empty_ranker():
    table = Table({"checks.failed": np.zeros(3), "length.ratio": np.arange(3.0)}, np.arange(4))
    model, _ = ranker.fit(table, ranker.Outcomes(np.ones(10), np.zeros((3, 10))))
    assert model.weights == {}


def test_a_clean_candidate_beats_any_score():
    table = Table({"checks.failed": np.array([1.0, 0, 0, 2, 1])}, np.array([0, 3, 5]))
    assert ranker.best_clean_rows(table, np.array([9.0, 1, 2, 9, 1])).tolist() == [2, 4]


@pytest.mark.parametrize("length", [9000, 10_000, 11_000])
def test_the_smooth_objective_is_bleu_and_its_gradient_is_right(length):
    statistics = np.array([length, 10_000, 6000, 4000, 3000, 2000, 9000, 8000, 7000, 6000], float)
    value, gradient = log_bleu(statistics)
    assert 100 * np.exp(value) == pytest.approx(float(bleu_from(statistics)), abs=0.2)
    numeric = approx_fprime(statistics, lambda s: log_bleu(s)[0], 1e-3)
    reference_length = 1  # No choice changes it.
    assert np.delete(gradient, reference_length) == pytest.approx(
        np.delete(numeric, reference_length), rel=1e-3, abs=1e-8
    )


def test_the_reason_names_the_groups_that_decided():
    columns = {
        "agreement.nmt.recall": np.array([0.9, 0.1, 0.5, 0.1, 0.9]),
        "smt.score.lm": np.array([-2.0, -1.9, -1, -3, -1]),
        "length.ratio": np.array([1.1, 1.0, 1, 1, 1]),
    }
    table = Table(columns, np.array([0, 2, 3, 5]))
    model = Linear(dict.fromkeys(columns, 1.0))
    assert explain(model, table, model(table), np.array([0, 2, 3])) == [
        "It led the runner-up on agreement with the other candidates, and on its length.",
        "It was the only candidate.",
        "It ranked first among the candidates that failed the fewest checks.",
    ]


def test_confidence_is_calibrated_and_stays_in_range():
    random = np.random.default_rng(0)
    signal = random.normal(size=4000)
    truth = 1 / (1 + np.exp(0.5 - signal))
    table = Table({"signal": signal, "constant": np.ones(4000)}, np.arange(4001))
    seen, unseen = np.arange(2000), np.arange(2000, 4000)
    model = confidence.fit(table, seen, random.beta(5 * truth, 5 - 5 * truth)[seen])
    assert confidence.estimate(model, table, unseen) == pytest.approx(truth[unseen], abs=0.02)
    far = Table({"signal": np.array([-1e9, 1e9])}, np.arange(3))
    assert confidence.estimate(model, far, np.arange(2)).tolist() == [0, 1]
