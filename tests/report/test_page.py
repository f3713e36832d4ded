import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest
from lxml import html

from hybridmt_ray.report.evaluation import (
    Contender,
    Evaluation,
    LengthBand,
    Output,
    Score,
    Sentence,
)
from hybridmt_ray.report.page import write_report

MARKUP = '</script><!--<img src="x" onerror="document.title=1"> {{ 7 * 7 }} &amp;'
ROWS = 120

# Uses the report in a frame as a reader would, and leaves what it saw in its own body.
READER = """<!DOCTYPE html><meta charset="utf-8"><iframe src="report.html"></iframe><script>
onload = async () => {
  const page = frames[0].document, seen = {};
  const texts = (selector) => [...page.querySelectorAll(selector)].map((one) => one.textContent);
  const numbers = () => texts("#sentences td:first-child").map(Number);
  const enter = (id, value, event) => {
    page.getElementById(id).value = value;
    page.getElementById(id).dispatchEvent(new Event(event));
  };
  const first = "#sentences tbody tr:first-child ";
  seen.source = texts(first + ".source .text");
  seen.extra = texts(first + ".smt mark");
  const choice = page.querySelector(first + "details");
  await new Promise((done) => { choice.addEventListener("toggle", done); choice.open = true; });
  seen.choice = texts(first + "summary, .contender .text");
  seen.plots = [...page.images].map((image) => image.naturalWidth > 0);
  page.getElementById("next").click();
  seen.second_page = numbers();
  page.querySelector("[data-key=confidence] button").click();
  seen.least_confident = numbers()[0];
  enter("search", "VAN １１", "input");
  seen.found = numbers();
  enter("search", "", "input");
  enter("filter", "flagged", "change");
  seen.flagged = numbers();
  seen.title = page.title;
  document.body.textContent = JSON.stringify(seen);
};
</script>"""


@pytest.fixture(scope="module")
def evaluation():
    def output(text, bleu, p_value, chrf):
        score = Score(bleu, bleu - 2, bleu + 2, p_value)
        return Output(score, score, [text] * ROWS, [chrf] * ROWS, [chrf] * ROWS)

    outputs = {
        "smt": output("弁12は軸を押す。", 40.0, None, 0.6),
        "nmt": output(MARKUP, 35.0, 0.01, 0.1),
        "hybrid": output("弁12は管を押す。", 44.25, 0.0005, 1.0),
    }
    contenders = [
        Contender("弁12は管を押す。", "smt", True, (), {"selector": 1.5}),
        Contender(MARKUP, "nmt", False, ("loop",), {"forward": float("-inf")}),
    ]
    sentences = [
        Sentence(f"Van {row}", "弁12は管を押す。", "smt", 1 - row / 200, (), "Agreed.", contenders)
        for row in range(1, ROWS + 1)
    ]
    sentences[0] = replace(sentences[0], source=MARKUP, reason=MARKUP)
    sentences[6] = replace(sentences[6], flags=("loop",))
    return Evaluation(
        source_lang="vi",
        target_lang="ja",
        signatures={"bleu": "nrefs:1|tok:<ja>"},
        outputs=outputs,
        better_engine="smt",
        sentences=sentences,
        round_trip_bleu={"smt": 60.0, "nmt": 50.0},
        bonus=0.1,
        bonus_sweep=[(0.0, 41.0), (0.1, 42.0)],
        by_length=[LengthBand(5, 70, ROWS, dict.fromkeys(outputs, 40.0))],
        review_curve=[(0.0, 44.25, 44.25), (0.5, 80.0, 70.0)],
        confidence_spearman=None,
    )


def test_the_page_of_a_single_engine_has_its_figures_and_refers_to_no_file(evaluation, tmp_path):
    outputs = {name: evaluation.outputs[name] for name in ("smt", "hybrid")}
    single = replace(evaluation, outputs=outputs, round_trip_bleu={}, bonus=None, bonus_sweep=[])
    write_report(single, tmp_path / "report.html")
    page = html.parse(tmp_path / "report.html")
    cells = [cell.text_content() for cell in page.xpath("//tr[@class='hybrid']/*")]
    assert cells[:4] == ["Hybrid", "44.25", "42.2–46.2", "< 0.001"]
    assert page.xpath("//footer//code/text()") == ["nrefs:1|tok:<ja>"]
    assert [link[:5] for link in page.xpath("//@src | //@href")] == ["data:"] * 4
    assert json.loads(page.xpath("//script[@id='data']")[0].text)["rows"][0]["source"] == MARKUP


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_reader_can_page_sort_search_and_expand_in_a_browser(evaluation, tmp_path):
    write_report(evaluation, tmp_path / "report.html")
    (tmp_path / "reader.html").write_text(READER, encoding="utf-8")
    command = [
        "chromium",
        "--headless",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),  # As root it would not start.
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--allow-file-access-from-files",
        "--virtual-time-budget=5000",
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        (tmp_path / "reader.html").as_uri(),
    ]
    dump = subprocess.run(command, capture_output=True, check=True, timeout=120, encoding="utf-8")
    assert json.loads(html.document_fromstring(dump.stdout).body.text) == {
        "source": [MARKUP],
        "extra": ["軸"],
        "choice": [MARKUP, "弁12は管を押す。", MARKUP],
        "plots": [True] * 4,
        "second_page": list(range(51, 101)),
        "least_confident": ROWS,
        "found": [*range(119, 109, -1), 11],
        "flagged": [7],
        "title": "hybridmt evaluation: vi to ja",
    }
