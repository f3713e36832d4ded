import pytest

from hybridmt_ray.language_tags import primary_language
from hybridmt_ray.scoring.corpus import corpus_bleu
from hybridmt_ray.smt.vocabulary import encode_corpus
from hybridmt_ray.text.languages import language
from hybridmt_ray.text.normalize import normalize


@pytest.mark.parametrize(
    ("tag", "code"),
    [("pt-BR", "pt"), ("ger", "de"), ("cmn_Hans", "zh"), ("asm", "as"), ("yue", "yue")]
    + [(own, own) for own in ("ain", "und", "zzz", "no", "")],
)
def test_codes(tag, code):
    assert primary_language(tag) == code


@pytest.mark.parametrize("tag", ["ja", "JA-jp", "jpn", "jpn_Jpan", "jp"])
def test_japanese_is_cut_into_words_under_any_tag(tag):
    text = "軸が弁を押す。"
    vocabulary = encode_corpus([text], (), tag, "default").vocabulary
    assert " ".join(vocabulary.split(text)) == "軸 が 弁 を 押す 。"
    assert 30 < corpus_bleu([text], ["軸が弁を回す。"], tag) < 100
    assert not language(tag).spaced


@pytest.mark.parametrize("tag", ["vi", "vie_Latn", "vn"])
def test_vietnamese_tones_are_placed_under_any_tag(tag):
    assert normalize("hoà", tag) == "hòa"
