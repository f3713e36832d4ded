import gzip

import pytest

from hybridmt_ray.corpus import sources
from hybridmt_ray.corpus.cleaning import clean
from hybridmt_ray.corpus.parallel import read_pairs, read_texts
from hybridmt_ray.demo.grammar import generate
from hybridmt_ray.errors import UserError

PAIRS = [("van 12", "弁12"), ("trục, ống", "軸と管")]


def pairs(path, **options):
    return list(read_pairs(path, "vi", "ja", **options))


@pytest.mark.parametrize(
    "content",
    [
        'vi,ja\nvan 12,弁12\n"trục, ống",軸と管\n',
        '\ufeffVI ,Ja\r\nvan 12,弁12\r\n"trục, ống",軸と管',
        'vi,ja\rvan 12,弁12\r"trục, ống",軸と管\r',
        "sep=;\nvi-VN;ja_JP;\nvan 12;弁12;\n;;\n  \ntrục, ống;軸と管;\n;;\n",
        "Parts list\n\nid\tJapanese\tTiếng Việt\n1\t弁12\tvan 12\n\n2\t軸と管\ttrục, ống\n",
        'Languages,vi,ja\n\nid,vi,ja,note\n1,van 12,弁12\n2,"trục, ống",軸と管,\n',
        'source, target\nvan 12, 弁12\n"trục, ống", 軸と管\n',
        '"text_vi","text_ja"\n"van 12","弁12"\n"trục, ống","軸と管"\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(save, content):
    assert pairs(save("corpus.CSV", content)) == PAIRS


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ('"Van\t弁\nTrục"\t軸\n', [('"Van', "弁"), ('Trục"', "軸")]),
        ('"Van"\t弁\n', [('"Van"', "弁")]),
        ('"Van, trục"\t弁\nỐng 5"\t管\n', [('"Van, trục"', "弁"), ('Ống 5"', "管")]),
        ('"Van ""A"""\t弁\n"Trục\nỐng"\t軸\n', [('Van "A"', "弁"), ("Trục\nỐng", "軸")]),
    ],
)
def test_tsv_quotes_are_text_unless_a_spreadsheet_wrote_them(save, rows, expected):
    assert pairs(save("corpus.tsv", "vi\tja\n" + rows)) == expected


def test_json_lines_may_nest_the_languages(save):
    assert pairs(save("c.jsonl", '{"translation": {"ja": "弁", "vi": "van"}}\n\n')) == [
        ("van", "弁")
    ]


def test_only_line_feeds_separate_aligned_sentences(save, tmp_path):
    save("train.vi", "a\rb\u2028c\x85d\r\n\ne\n\n\n")
    save("train.ja.gz", gzip.compress("\ufeff一\n二\n三".encode()))
    expected = [("a\rb\u2028c\x85d", "一"), ("", "二"), ("e", "三")]
    assert pairs(tmp_path / "train") == pairs(tmp_path) == expected
    assert list(read_texts(tmp_path / "train", "ja")) == ["一", "二", "三"]


def test_a_folder_or_glob_joins_files_in_name_order(save, tmp_path):
    save("data [1]/b/2.tsv", "ja\tvi\n軸と管\ttrục, ống\n")
    save("data [1]/a.jsonl", '{"vi": "van 12", "ja": "弁12"}')
    for ignored in ("_SUCCESS", "NOTES.md", "~$a.xlsx", ".cache/old.csv", "info.json"):
        save(f"data [1]/{ignored}", "?")
    assert pairs(tmp_path / "data [1]") == PAIRS
    assert pairs(tmp_path / "data [1]/**/*.tsv") == PAIRS[1:]
    assert pairs(tmp_path / "d*/?.jsonl") == PAIRS[:1]


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({}, "c", r"neither .*c nor .*c\.vi"),
        ({}, "*.csv", "No file matches"),
        ({"c.vi": "a\n"}, "c", r"c\.ja does not exist"),
        ({"c.vi": "a\nb\n", "c.ja": "一\n"}, "c", r"has 2 lines but .* has 1"),
        ({"c.txt": "a\n"}, "c.txt", "holds one language"),
        ({"c.docx": "PK"}, "c.docx", r"\.docx files cannot be read"),
        ({"c.csv": "```csv\nvi,ja\na,b\n```"}, "c.csv", "code fence"),
        ({"c.csv": ""}, "c.csv", "is empty"),
        ({"c.csv": "en,ja\na,b\n"}, "c.csv", "columns are: en, ja"),
        ({"c.csv": "from,to,a,b\nvi,ja,van,弁\n"}, "c.csv", "columns are: from, to"),
        ({"c.tsv": "Secret van.\t秘密。\n"}, "c.tsv", "not look like a header"),
        ({"c.csv": "vi,ja\na,b\nSecret, van,弁\n"}, "c.csv", "line 3: 3 cells"),
        ({"c.csv": 'vi,ja\n"Secret,b\nc,d\n'}, "c.csv", "line 2: a quotation mark"),
        ({"c.csv": "vi,ja\na,b\nc,弁\n".encode("cp932")}, "c.csv", "line 3: .*--encoding"),
        ({"c.csv.gz": gzip.compress(b"vi,ja\n")[:-9]}, "c.csv.gz", "cut short"),
        ({"c.jsonl": '{"vi": "a"}\n{"vi": "Secret",}'}, "c.jsonl", "line 2: not JSON"),
        ({"c.jsonl": '[{"vi": "a"}]'}, "c.jsonl", "line 1: not an object"),
        ({"c.jsonl": '{"vi": "\\ud83d"}'}, "c.jsonl", "line 1: .*surrogate"),
        ({"c.jsonl": '{"a":' * 70 + "1" + "}" * 70}, "c.jsonl", "64 levels"),
        ({"c.jsonl": "[" * 100_000}, "c.jsonl", "64 levels"),
        ({"c.jsonl": "x" * 17_000_000}, "c.jsonl", "line 1: longer than"),
        ({"c.parquet": "vi,ja\nSecret,b\n"}, "c.parquet", "not a whole, valid Parquet"),
        ({"c.xlsx": "vi,ja\n"}, "c.xlsx", "not an .xlsx workbook"),
    ],
)
def test_a_bad_corpus_is_refused_before_its_first_pair(save, tmp_path, files, path, message):
    for name, content in files.items():
        save(name, content)
    with pytest.raises(UserError, match=message) as refusal:
        next(read_pairs(tmp_path / path, "vi", "ja"))
    assert "Secret" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["cp932", "utf-16"])
def test_other_encodings_are_read_when_named(save, encoding):
    path = save("c.tsv", "vi\tja\r\nvan\t表\r\n".encode(encoding))
    assert pairs(path, encoding=encoding) == [("van", "表")]
    with pytest.raises(UserError, match="no such encoding"):
        pairs(path, encoding="ansi-ish")
    with pytest.raises(UserError, match="applies to every text file"):
        pairs(save("d.csv", "\ufeffvi,ja\nvan,表\n"), encoding=encoding)


def test_an_undecodable_line_is_counted_across_reads(save):
    path = save("c.txt", "弁と軸\n".encode() * 200_000 + b"\xff\n")
    with pytest.raises(UserError, match="line 200001"):
        list(read_texts(path, "ja"))


def test_a_digest_follows_content_alone(save):
    same, also, other = save("a.csv", "1"), save("b.csv", "1"), save("c.csv", "2")
    assert sources.digest(same) == sources.digest(also) != sources.digest(other)


def test_cleaning_judges_lengths_by_the_corpus_itself():
    good = generate(200, seed=3)
    claim = tuple(" ".join(side) for side in zip(*good[:50], strict=True))
    good += [claim, ("ổ", "軸受"), ("bộ phát hiện", "検出部")]
    bad = [("", "弁"), ("van", " "), ("x" * 5001, "弁" * 2000), (claim[0], "弁"), ("van", claim[1])]
    kept, counts = clean(bad + good)
    assert len(claim[0]) > 2000
    assert kept == good
    assert counts == (208, 203, 2, 1, 2)
    assert clean([]) == ([], (0, 0, 0, 0, 0))
