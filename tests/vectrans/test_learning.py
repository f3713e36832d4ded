import numpy as np
import pytest
import torch
from torch.nn import functional

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt.settings import VecTransSettings
from hybridmt_ray.nmt.vector_map import VectorMap
from hybridmt_ray.vectrans import scores
from hybridmt_ray.vectrans.mapping import fit_map
from tests.nmt import toy


def test_the_map_starts_as_the_mean_shift_and_learns_past_it(tmp_path):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    sources = torch.randn(1100, 16) + 1
    targets = sources @ torch.linalg.qr(torch.randn(16, 16)).Q
    shifted = sources + targets[100:].mean(0) - sources[100:].mean(0)
    untrained = VectorMap(16)
    untrained.start_as_mean_shift(sources[100:], targets[100:])
    assert functional.cosine_similarity(untrained(sources), shifted)[100:].min() > 0.9999

    fitted, summary = fit_map(sources[100:], targets[100:], 0)
    assert summary["held_out"] == 100
    fitted.save(tmp_path / "map")
    mapped = VectorMap.load(tmp_path / "map")(sources[:100])
    torch.testing.assert_close(mapped.norm(dim=1), sources[:100].norm(dim=1))
    ours, control = (
        functional.cosine_similarity(v[:100], targets[:100]) for v in (mapped, shifted)
    )
    assert ours.mean() > control.mean() + 0.1


def test_a_threshold_that_keeps_too_few_tells_the_distribution_and_one_that_works():
    values = np.linspace(0.2, 0.92, 101, dtype=np.float32)
    with pytest.raises(UserError, match=r"keeps 3 of 101 .* median 0\.560.* Lower it to 0\.567"):
        scores.above(values, 0.9)
    assert len(scores.above(values, 0.567)) == 50
    with pytest.raises(UserError, match="Add pairs"):
        scores.above(values[:10], 0.0)


def test_word_alignments_keep_the_true_translations():
    pairs = toy.sentences(300, 0)
    pairs[:30] = [(source, f"{n}番目の窓が開いた。") for n, (source, _) in enumerate(pairs[:30])]
    kept = scores.best_aligned(scores.lexical_scores(pairs, toy.LANGS))
    assert len(kept) == 100
    assert kept.min() >= 30


def test_the_languages_that_sbert_lacks():
    assert scores.lacking(VecTransSettings(), ("ain", "ja-JP")) == ["ain"]
    assert scores.lacking(VecTransSettings(sbert="LaBSE"), ("as", "en")) == []
    assert scores.lacking(VecTransSettings(sbert_lacks=("de",)), ("en", "de")) == ["de"]
    with pytest.raises(UserError, match="sbert_lacks names fr"):
        scores.lacking(VecTransSettings(sbert_lacks=("fr",)), ("en", "de"))
