"""TBX term bases, versions 2 and 3. A row is a source term with its concept's best translation."""

from collections.abc import Iterator

import pyarrow as pa

from hybridmt_ray.corpus import bilingual, markup
from hybridmt_ray.corpus.languages import closest
from hybridmt_ray.corpus.markup import XML_LANG, Element
from hybridmt_ray.corpus.registry import Format
from hybridmt_ray.corpus.request import Request
from hybridmt_ray.corpus.sources import Source

_STATUSES = ("administrativestatus", "normativeauthorization", "usagestatus", "status")
_RETIRED = ("deprecated", "superseded", "obsolete", "notrecommended", "forbidden")
_DO_NOT_TRANSLATE = {
    ("translatable", "no"),
    ("translatable", "false"),
    ("donottranslate", "yes"),
    ("donottranslate", "true"),
}


def read(source: Source, request: Request) -> Iterator[pa.Table]:
    return bilingual.to_tables(_rows(source, request), request, "do_not_translate")


def _rows(source: Source, request: Request) -> Iterator[bilingual.Row]:
    found: set[str] = set()
    is_usable = False
    for concept in markup.read_units(source, ["tbx", "martif"], ["termEntry", "conceptEntry"]):
        sections = list(concept.iterchildren("{*}langSet", "{*}langSec"))
        labels = [section.get(XML_LANG) or section.get("lang") or "?" for section in sections]
        found.update(labels)
        sources, targets = (
            [term for at in closest(labels, lang, other) for term in sections[at].iter("{*}term")]
            for lang, other in (
                (request.source_lang, request.target_lang),
                (request.target_lang, request.source_lang),
            )
        )
        keep = not _DO_NOT_TRANSLATE.isdisjoint(_notes(concept))
        is_usable |= bool(sources and (targets or keep))
        allowed = [term for term in targets if not _status(term).startswith(_RETIRED)]
        allowed.sort(key=lambda term: not _status(term).startswith("preferred"))
        # A retired source term still turns up in source texts, so it stays.
        for term in sources:
            target = _text(allowed[0]) if allowed else None
            yield bilingual.Row(concept.get("id"), _text(term), target, keep)
    if found and not is_usable:
        raise bilingual.missing_languages(source, request, found)


def _text(term: Element) -> str:
    return " ".join("".join(term.itertext()).split())


def _notes(element: Element) -> Iterator[tuple[str, str]]:
    """Each data category, whether written as a ``type`` attribute or as an element of its own."""
    for note in element.iter("{*}*"):
        category = (note.get("type") or markup.local_name(note)).lower().removeprefix("x-")
        yield category, (note.text or "").strip().lower().replace(" ", "")


def _status(term: Element) -> str:
    return next((value for kind, value in _notes(term.getparent()) if kind in _STATUSES), "")


FORMATS = [Format("TBX", ("tbx",), read, is_table=False)]
