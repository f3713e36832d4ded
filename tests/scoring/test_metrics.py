import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF

from hybridmt_ray.scoring import corpus, overlap, significance
from hybridmt_ray.scoring.sentence import sentence_bleu, sentence_chrf

WORDS = ["a", "b", "Van", "12", "１２", ",", "軸", "を", "回す", "。", "", "\t"]
sentences = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
pairs = st.lists(st.tuples(sentences, sentences), min_size=1, max_size=5)


def folded(texts):
    return [unicodedata.normalize("NFKC", text) for text in texts]


@pytest.mark.parametrize(("lang", "tokenize"), [("vi", "13a"), ("ja-JP", "ja-mecab")])
@settings(max_examples=80, derandomize=True, deadline=None)
@given(pairs)
def test_corpus_scores_equal_sacrebleu(lang, tokenize, pairs):
    hypotheses, references = zip(*pairs, strict=True)
    arguments = folded(hypotheses), [folded(references)]
    bleu = BLEU(tokenize=tokenize).corpus_score(*arguments).score
    assert corpus.corpus_bleu(hypotheses, references, lang) == pytest.approx(bleu, abs=1e-9)
    chrf = corpus.chrf_from(corpus.chrf_statistics(hypotheses, references).sum(axis=0))
    assert chrf == pytest.approx(CHRF().corpus_score(*arguments).score, abs=1e-9)


@settings(max_examples=80, derandomize=True, deadline=None)
@given(sentences, sentences)
def test_sentence_scores_equal_sacrebleu(hypothesis, reference):
    bleu = BLEU(lowercase=True, effective_order=True).sentence_score(hypothesis, [reference]).score
    assert 100 * sentence_bleu([hypothesis], [reference], "vi")[0] == pytest.approx(bleu)
    one, other = folded([hypothesis, reference])
    chrf = CHRF().sentence_score(one, [other]).score
    assert 100 * sentence_chrf([hypothesis], [reference])[0] == pytest.approx(chrf)


def test_sentence_bleu_folds_only_ascii_case_and_gives_junk_nothing():
    scores = sentence_bleu(["VAN", "Đai", "x"], ["van", "đai", "a"], "vi")
    assert scores == pytest.approx([1, 0, 0])


def test_a_blend_clips_at_the_weighted_count():
    sequences = overlap.characters(["aab", "ab", "b"])
    weights = np.array([[0.0], [0.5], [0.5]])
    matches = overlap.group_matches(sequences, np.array([0, 3]), weights, 2)
    assert matches[:, 0].tolist() == [[1.5, 0.5], [1.5, 0.5], [1.0, 0.0]]


def test_the_paired_test_tells_a_real_gain_from_none():
    references = [f"van {i} mở ra rồi đóng lại" for i in range(60)]
    worse = [text.replace("đóng", "khép") if i % 2 else text for i, text in enumerate(references)]
    good, bad = (
        significance.resample(corpus.bleu_statistics(texts, references, "vi"), corpus.bleu_from)
        for texts in (references, worse)
    )
    assert significance.p_value(good, bad) < 0.01
    assert significance.p_value(bad, bad) == 1
    low, high = significance.interval(bad)
    assert low < corpus.corpus_bleu(worse, references, "vi") < high < 100
