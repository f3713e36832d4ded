// The table of sentences. Users' text only ever becomes text nodes.
"use strict";

const PAGE_ROWS = 50;
const MOST_COMPARISONS = 4e6;
// A character of a script without spaces, a word, or any other single character.
const TOKEN = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Thai}]\p{M}*|[\p{sc=Latin}\p{M}\p{N}]+|(?:(?![\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}])[\p{L}\p{M}])+|[^]/gu;
const FILTERS = {
  all: () => true,
  better: (row) => row.gain > 0,
  worse: (row) => row.gain < 0,
  flagged: (row) => row.flags.length > 0,
};

const byId = (id) => document.getElementById(id);
const { rows, labels, sourceLang, targetLang } = JSON.parse(byId("data").textContent);
const headings = [...byId("sentences").tHead.rows[0].cells];
const view = { key: "number", direction: 1, start: 0 };

const fold = (text) => text.normalize("NFKC").toLowerCase();
const label = (engine) => labels[engine] ?? engine;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// For each token of `own`, whether a longest common subsequence with `other` has it.
function shared(own, other) {
  if (own.length * other.length > MOST_COMPARISONS) {
    const known = new Set(other);
    return own.map((token) => known.has(token));
  }
  const longest = Array.from({ length: own.length + 1 }, () => new Uint16Array(other.length + 1));
  for (let i = own.length - 1; i >= 0; i--) {
    for (let j = other.length - 1; j >= 0; j--) {
      longest[i][j] = own[i] === other[j]
        ? longest[i + 1][j + 1] + 1
        : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const found = own.map(() => false);
  for (let i = 0, j = 0; i < own.length && j < other.length; ) {
    if (own[i] === other[j]) [found[i], i, j] = [true, i + 1, j + 1];
    else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return found;
}

function marked(text, against, className) {
  const tokens = text.match(TOKEN) ?? [];
  const words = (list) => list.filter((token) => token.trim()).map((token) => token.normalize("NFKC"));
  const found = shared(words(tokens), words(against.match(TOKEN) ?? []));
  const runs = [];
  let word = 0;
  for (const token of tokens) {
    const differs = token.trim() ? !found[word++] : runs.at(-1)?.differs && found[word] === false;
    if (runs.length && runs.at(-1).differs === differs) runs.at(-1).text += token;
    else runs.push({ differs, text: token });
  }
  return runs.map((run) => (run.differs ? element("mark", className, run.text) : run.text));
}

function line(className, title, lang, children) {
  const text = element("span", "text", ...children);
  text.lang = lang;
  text.dir = "auto";
  return element("div", `line ${className}`, element("span", "faint", title), text);
}

const flags = (names) => names.map((name) => element("span", "flag", name));

function contender(candidate, row) {
  const scores = Object.entries(candidate.scores)
    .map(([name, score]) => `${name.replaceAll("_", " ")} ${score ?? "–"}`);
  const title = label(candidate.engine) + (candidate.chosen ? " ✓" : "");
  const text = marked(candidate.text, row.reference, "extra");
  return element(
    "div", "contender",
    line(candidate.chosen ? "chosen" : "", title, targetLang, text),
    element("p", "faint", ...flags(candidate.flags), scores.join(" · ")),
  );
}

function tableRow(row) {
  const choice = element("details", "", element("summary", "", ...flags(row.flags), row.reason));
  const expand = () => choice.append(...row.contenders.map((rival) => contender(rival, row)));
  choice.addEventListener("toggle", expand, { once: true });
  const texts = [
    line("source", "Source", sourceLang, [row.source]),
    line("reference", "Reference", targetLang, marked(row.reference, row.texts.hybrid, "missing")),
    ...Object.entries(row.texts).map(([name, text]) =>
      line(name, label(name), targetLang, marked(text, row.reference, "extra"))),
  ];
  const verdict = ["better", "worse"].find((name) => FILTERS[name](row)) ?? "faint";
  return element(
    "tr", "",
    element("td", "", row.number),
    element("td", "", ...texts, choice),
    element("td", "", label(row.engine)),
    element("td", "", row.confidence?.toFixed(2) ?? "–"),
    element("td", "", row.chrf.toFixed(1)),
    element("td", verdict, (row.gain > 0 ? "+" : "") + row.gain.toFixed(1)),
  );
}

function searchable(row) {
  const rivals = row.contenders.map((rival) => rival.text);
  const texts = [row.source, row.reference, ...Object.values(row.texts), ...rivals, ...row.flags];
  return (row.folded ??= fold(texts.join("\n")));
}

function show(start) {
  const query = fold(byId("search").value.trim());
  const { key, direction } = view;
  const matching = rows
    .filter(FILTERS[byId("filter").value])
    .filter((row) => !query || searchable(row).includes(query))
    .sort((one, other) => direction * ((one[key] > other[key]) - (one[key] < other[key])));
  const page = matching.slice(start, start + PAGE_ROWS);
  view.start = start;
  byId("sentences").tBodies[0].replaceChildren(...page.map(tableRow));
  byId("shown").textContent = page.length
    ? `${start + 1}–${start + page.length} of ${matching.length}`
    : "No rows match";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_ROWS >= matching.length;
  for (const heading of headings) {
    const order = direction > 0 ? "ascending" : "descending";
    heading.setAttribute("aria-sort", heading.dataset.key === key ? order : "none");
  }
}

for (const heading of headings) {
  heading.addEventListener("click", () => {
    view.direction = view.key === heading.dataset.key ? -view.direction : 1;
    view.key = heading.dataset.key;
    show(0);
  });
}
byId("search").addEventListener("input", () => show(0));
byId("filter").addEventListener("change", () => show(0));
byId("previous").addEventListener("click", () => show(view.start - PAGE_ROWS));
byId("next").addEventListener("click", () => show(view.start + PAGE_ROWS));
show(0);
