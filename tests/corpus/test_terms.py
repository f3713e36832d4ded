import pytest

from hybridmt_ray.corpus.terms import read_terms
from hybridmt_ray.errors import UserError

TERMS = [("van", "弁"), ("Wi-Fi", None)]


@pytest.mark.parametrize(
    "content",
    [
        "vi,ja\n van ,弁\nWi-Fi,\n",
        "van,弁\nWi-Fi\n",
        "Source term;Target term\nvan;弁\nWi-Fi;Wi-Fi\n",
        "term,translation\nvan,弁\nWi-Fi,DO NOT TRANSLATE\n",
        "vi,ja,Do not translate\nvan,弁,no\nWi-Fi,無線,X\ntrục,,\n",
        "ja,vi,translate\n弁,van,yes\n,Wi-Fi,no\n",
        "vi,ja,en\nvan,弁,valve\ntrục,,shaft\nWi-Fi,DNT,Wi-Fi\n",
        "vi,ja,status\nvan,バルブ,Deprecated\nvan,弁,approved\nWi-Fi,,\n",
    ],
)
def test_the_ways_people_write_a_glossary(save, content):
    assert read_terms(save("terms.csv", content), "vi", "ja") == TERMS


def test_one_glossary_serves_both_directions(save):
    path = save("terms.tsv", "vi\tja\nvan\t弁\nWi-Fi\t\n")
    assert read_terms(path, "ja", "vi") == [("弁", "van"), ("Wi-Fi", None)]


@pytest.mark.parametrize("content", ["en,de\nvalve,Ventil\n", "1,van,弁\n", "no,word\n1,van\n"])
def test_columns_that_cannot_be_told_are_refused(save, content):
    with pytest.raises(UserError, match="one column for 'vi' and one for 'ja'"):
        read_terms(save("terms.csv", content), "vi", "ja")


@pytest.mark.parametrize(
    "names",
    [
        ("martif", "", "termEntry", "langSet", "tig"),
        ("tbx", "urn:iso:std:iso:30042:ed-2", "conceptEntry", "langSec", "termSec"),
    ],
)
def test_tbx_gives_the_preferred_term_for_every_synonym(save, names):
    document = """<{0} xmlns="{1}"><text><body>
      <{2}><{3} xml:lang="vi-VN"><{4}><term>van</term></{4}><{4}><term>cái van</term></{4}></{3}>
        <{3} xml:lang="ja-JP">
          <{4}><term>瓣</term>
            <termNote type="administrativeStatus">deprecatedTerm-admn-sts</termNote></{4}>
          <{4}><term>バルブ</term></{4}>
          <{4}><term>弁</term>
            <termNote type="administrativeStatus">preferredTerm-admn-sts</termNote></{4}></{3}>
      </{2}>
      <{2}><{3} xml:lang="vi"><{4}><term>trục</term></{4}></{3}></{2}>
      <{2}><descrip type="translatable">no</descrip>
        <{3} xml:lang="vi"><{4}><term>Wi-Fi</term></{4}></{3}></{2}>
    </body></text></{0}>"""
    path = save("terms.tbx", document.format(*names))
    assert read_terms(path, "vi", "ja") == [("van", "弁"), ("cái van", "弁"), ("Wi-Fi", None)]
    with pytest.raises(UserError, match="it has ja-JP, vi, vi-VN"):
        read_terms(path, "en", "de")
