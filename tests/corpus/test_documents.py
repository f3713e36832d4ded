"""TMX and XLIFF."""

import json

import pytest
from lxml import etree

from hybridmt_ray.corpus.parallel import read_pairs
from hybridmt_ray.errors import UserError

HEAD = '<?xml version="1.0" encoding="UTF-8"?>\n'
REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
NEW = 'state="translated" subState="hybridmt:needs-review"'


def xliff1(units, languages='source-language="vi-VN" target-language="ja-JP"'):
    return (
        f'{HEAD}<!--made by a tool-->\n<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" '
        f'xmlns:sdl="urn:sdl" version="1.2">\n <file {languages}><header><note>a &amp; b</note>'
        f"</header>\n  <body>{units}</body>\n </file>\n</xliff>\n"
    )


def xliff2(units, languages='srcLang="vi" trgLang="ja"'):
    return (
        f'{HEAD}<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" {languages}>'
        f'<file id="f">{units}</file></xliff>\n'
    )


def tmx(units, doctype='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'):
    return f'{HEAD}{doctype}\n<tmx version="1.4"><header/><body>{units}</body></tmx>\n'


def unit(content, attributes=""):
    return f'<trans-unit id="1"{attributes}>{content}</trans-unit>'


def variant(lang, segment, attributes=""):
    return f'<tuv xml:lang="{lang}"{attributes}><seg>{segment}</seg></tuv>'


@pytest.fixture
def filled(deliver, save):
    def filled(document, *arguments, ending="xlf", **options):
        path = save(f"in.{ending}", document)
        return deliver(path, f"out.{ending}", *arguments, **options).read_text("utf-8")

    return filled


@pytest.mark.parametrize(
    "document",
    [
        xliff1(unit("<source>van</source>", ' translate="no"')),
        xliff1(
            f'<group translate="no">\n<!--c--><group>{unit("<source>a</source>")}</group></group>'
        ),
        xliff1(unit('<source>van</source><target state="final">弁</target>')),
        xliff1(unit('<source>van</source><target state="needs-review-translation">弁</target>')),
        xliff1(unit("<source>van</source><target>弁</target>")),
        xliff1(unit("<source>USB</source><target>USB</target>", ' approved="yes"')),
        xliff1(unit("<source/>")),
        xliff2('<unit translate="no"><segment><source>van</source></segment></unit>'),
        xliff2(
            '<unit><segment state="final"><source>a</source><target>a</target></segment></unit>'
        ),
    ],
)
def test_locked_and_finished_segments_come_out_byte_for_byte(filled, document):
    assert filled(document) == document


@pytest.mark.parametrize(
    "target", ["", "<target/>", "<target>van</target>", '<target state="new">古い</target>']
)
def test_unfinished_targets_are_filled_and_marked_for_review(filled, target):
    before = unit(f"<source>van</source>{target}<note>n</note>")
    after = unit(f"<source>van</source><target {REVIEW}>[van]</target><note>n</note>")
    assert filled(xliff1(before, 'source-language="vi"')) == xliff1(
        after, 'source-language="vi" target-language="ja"'
    )


def test_codes_travel_as_tags_and_come_back_as_codes(filled):
    bold = '<bpt id="2">&lt;b&gt;</bpt>{}<ept id="2">&lt;/b&gt;</ept>'
    kept = '<mrk mtype="protected">USB</mrk>'
    source = f'<source><g id="7">van</g> &lt;x2/&gt; {bold.format("trục")}{kept}</source>'
    translations = {"<g1>van</g1> <x2/> <g3>trục</g3><x4/>": "<x4/><g3>軸</g3><x2/><g1>弁&</g1>"}
    target = f'<target {REVIEW}>{kept}{bold.format("軸")}&lt;x2/&gt;<g id="7">弁&amp;</g></target>'
    assert filled(xliff1(unit(source)), translations.get) == xliff1(unit(source + target))


@pytest.mark.parametrize("translation", ["弁", "</g1>弁<g1><x2/>", "<g1>弁</g1><x2/><x2/>"])
def test_broken_tags_cannot_break_the_document(filled, translation):
    source = '<source><pc id="1">van</pc><ph id="2"/></source>'
    target = '<target>弁<pc id="1"/><ph id="2"/></target>'
    note = '<notes><note category="hybridmt">loop,misplaced-codes</note></notes>'
    before = xliff2(f"<unit><segment>{source}</segment></unit>")
    after = xliff2(f"<unit>{note}<segment {NEW}>{source}{target}</segment></unit>")
    assert filled(before, lambda _: translation, flags=("loop",)) == after


def test_segmented_units_are_filled_segment_by_segment(filled):
    def marked(*texts):
        markers = [f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(texts)]
        return f'<g id="1">{" ".join(markers)}</g>'

    source = f"<source>a b c</source><seg-source>{marked('a', 'b', 'c')}</seg-source>"
    target = f"<target {REVIEW}>{marked('[a]', '[b]', '[c]')}</target>"
    assert filled(xliff1(unit(source))) == xliff1(unit(source + target))

    trados = '<sdl:seg-defs><sdl:seg id="0" locked="true"/><sdl:seg id="2"{}/></sdl:seg-defs>'
    before = f"{source}<target>{marked('a', '二', '')}</target>{trados.format('')}"
    after = f"{source}<target {REVIEW}>{marked('a', '二', '[c]')}</target>"
    after += trados.format(' conf="Draft" origin="mt"')
    assert filled(xliff1(unit(before))) == xliff1(unit(after))


def test_a_document_longer_than_the_parser_buffer_is_copied_whole(filled):
    def document(target):
        units = (unit(f"<source>{n}</source>{target.format(n)}") for n in range(2500))
        return xliff1("".join(f"\n<group><!--c-->{one}</group>" for one in units))

    assert filled(document("")) == document(f"<target {REVIEW}>[{{}}]</target>")


def test_a_table_shows_kept_segments_and_unwraps_indented_text(deliver, save):
    units = unit("<source>\n  van\n  trục\n </source>") + unit(
        "<source>a</source><target>一</target>"
    )
    lines = deliver(save("in.xlf", xliff1(units)), "o.jsonl").read_text("utf-8").splitlines()
    results = [(row["translation"], row["engine"]) for row in map(json.loads, lines)]
    assert results == [("[van trục]", "smt"), ("一", "kept")]


def test_xliff_is_a_corpus_in_both_directions_but_input_in_one(deliver, save, tmp_path):
    units = unit("<source>弁</source><target>van</target>")
    path = save("in/a.xlf", xliff1(units, 'source-language="ja" target-language="vi"'))
    assert list(read_pairs(path, "vi", "ja")) == [("van", "弁")]
    with pytest.raises(UserError, match=r"it has ja to vi.*--reverse"):
        deliver(path, "o.xlf")
    save("in/b.xlf", xliff1(units))
    with pytest.raises(UserError, match="one at a time"):
        deliver(tmp_path / "in", "o.xlf")


def test_tmx_gains_the_language_only_where_it_lacks_it(filled):
    done = (
        f"<tu>{variant('VI-vn', 'van')}{variant('ja-JP', '弁')}</tu><tu>{variant('en', 'x')}</tu>"
    )
    source = variant("vi", 'trục<ph x="1">{0}</ph>')
    added = variant("ja", '[trục<ph x="1">{0}</ph>]', ' creationid="MT!"')
    assert filled(tmx(f"{done}<tu>{source}</tu>"), ending="tmx") == tmx(
        f"{done}<tu>{source}{added}</tu>"
    )


def test_a_memory_numbers_a_targets_codes_as_in_its_source(deliver, save):
    def code(name, link, text):
        return f'<bpt i="{link}" x="{name}">{{</bpt>{text}<ept i="{link}">}}</ept>'

    sides = variant("vi", code(1, 1, "van") + code(2, 2, " đỏ"))
    sides += variant("ja", code(2, 1, "赤い") + code(1, 2, "弁") + "<ph>?</ph>")
    document = tmx(f"<tu>{sides}</tu>").replace("UTF-8", "UTF-16")
    path = save("memory.tmx", document.encode("utf-16"))
    assert list(read_pairs(path, "vi", "ja")) == [("van đỏ", "赤い弁")]
    assert list(read_pairs(path, "vi", "ja", codes=True)) == [
        ("<g1>van</g1><g2> đỏ</g2>", "<g2>赤い</g2><g1>弁</g1>")
    ]
    target = etree.parse(deliver(path, "o.xlf")).find(".//{*}target")
    assert [etree.QName(code).localname for code in target] == ["bx", "ex", "bx", "ex"]


def test_entities_never_read_a_file(save):
    private = save("private.txt", "Secret")
    declared = save("private.dtd", '<!ENTITY e "Secret">')
    units = f"<tu>{variant('vi', '&e;')}{variant('ja', '弁')}</tu>"
    for doctype in (f'[<!ENTITY e SYSTEM "file://{private}">]', f'SYSTEM "{declared}"'):
        with pytest.raises(UserError, match=r"line 3: .*other files are not read"):
            list(read_pairs(save("a.tmx", tmx(units, f"<!DOCTYPE tmx {doctype}>")), "vi", "ja"))
    internal = save("b.tmx", tmx(units, '<!DOCTYPE tmx [<!ENTITY e "van">]>'))
    assert list(read_pairs(internal, "vi", "ja")) == [("van", "弁")]


DOUBLING = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(30))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ("", "line 1: not well-formed"),
        (tmx("\n<tu></tuv>"), "line 4: not well-formed"),
        (tmx("<hi>" * 300 + "</hi>" * 300), "not well-formed.*depth"),
        (tmx("&e30;", f'<!DOCTYPE tmx [<!ENTITY e0 "a">{DOUBLING}]>'), "not well-formed"),
        (xliff1(""), "is a <xliff> document, not <tmx>"),
        (tmx(f"<tu>{variant('vi', 'a')}{variant('ko', 'b')}</tu>"), "it has ko, vi"),
    ],
    ids=["empty", "mismatched", "deep", "expanding", "other format", "other languages"],
)
def test_unusable_documents_are_refused_with_their_cause(save, document, message):
    with pytest.raises(UserError, match=message):
        list(read_pairs(save("a.tmx", document), "vi", "ja"))
