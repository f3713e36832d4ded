"""Training a system: read and clean, train each engine, then fit the selector on dev."""

import hashlib
import logging
import time
from collections.abc import Iterable
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from hybridmt_ray import storage
from hybridmt_ray.config import Settings, load_settings
from hybridmt_ray.corpus.cleaning import Pairs, clean
from hybridmt_ray.corpus.parallel import read_pairs, read_texts
from hybridmt_ray.corpus.sampling import spread
from hybridmt_ray.corpus.sources import digest
from hybridmt_ray.errors import UserError
from hybridmt_ray.manifest import Direction, Manifest
from hybridmt_ray.nmt import stored
from hybridmt_ray.options import Options
from hybridmt_ray.pipelines.startup import ray_session, require_lasting
from hybridmt_ray.pipelines.stopped import storage_errors
from hybridmt_ray.pipelines.train_draft import Draft, open_draft, refuse_existing
from hybridmt_ray.selection.examples import Examples
from hybridmt_ray.steps.fitting import fit_direction
from hybridmt_ray.system import System, available_cores
from hybridmt_ray.text.names import translated_names
from hybridmt_ray.text.normalize import normalize
from hybridmt_ray.text.unknown import readable_alphabet

logger = logging.getLogger(__name__)

MOST_BACK_TRANSLATED = 200_000


class Corpus(NamedTuple):
    """``train`` and ``dev`` are normalised. The selector sees dev as users' rows are: raw."""

    train: Pairs
    dev: Pairs
    raw_dev: Pairs
    counts: dict[str, int]
    location: str


@storage_errors()
def train(
    train: storage.Location,
    dev: storage.Location,
    output: storage.Location,
    *,
    config: storage.Location | None = None,
    **overrides: Any,
) -> System:
    """Train both directions of each engine into the new folder ``output``.

    The keywords are the fields of `Settings`, and win over ``config``. Called again after an
    interruption, it keeps every finished stage whose inputs are unchanged.
    """
    settings = load_settings(config, overrides)
    require_lasting(output)
    output = storage.absolute(output)
    refuse_existing(output)
    corpus = _read_corpus(str(train), str(dev), settings)
    with open_draft(output) as draft:
        stages = _train_engines(draft, corpus, settings)
        draft.keep_only(list(stages))
        manifest = Manifest(
            _direction(draft.folder, corpus.train, settings, side=0),
            _direction(draft.folder, corpus.train, settings, side=1),
            {"settings": settings.model_dump(mode="json"), "pairs": corpus.counts, **stages},
        )
        manifest.training["selector"] = _fit_selector(
            System(draft.folder, manifest), corpus.raw_dev
        )
        manifest.write(draft.folder)
        draft.publish()
    return System.load(output)


def _read_corpus(train: str, dev: str, settings: Settings) -> Corpus:
    source, target = settings.languages

    def normalised(pairs: Iterable[tuple[str, str]]) -> Iterable[tuple[str, str]]:
        return ((normalize(one, source), normalize(other, target)) for one, other in pairs)

    if settings.monolingual and "smt" not in settings.engines:
        logger.warning("monolingual is not used, since only SMT reads it and translates it back.")
    for lang, path in settings.monolingual.items():
        list(islice(read_texts(path, lang, settings.encoding), 1))
    dev_pairs = read_pairs(dev, source, target, settings.encoding)
    raw_dev = spread([pair for pair in dev_pairs if all(map(str.strip, pair))], settings.dev_rows)
    dev_kept, _ = clean(normalised(raw_dev))
    kept, counts = clean(normalised(read_pairs(train, source, target, settings.encoding)))
    for path, pairs in ((train, kept), (dev, dev_kept)):
        if not pairs:
            raise UserError(f"{path} has no usable pair of sentences. Check both languages' text.")
    logger.info("%s", counts)
    return Corpus(kept, dev_kept, raw_dev, counts._asdict(), train)


def _train_engines(draft: Draft, corpus: Corpus, settings: Settings) -> dict[str, Any]:
    data = _digest(chain(settings.languages, *corpus.train, [""], *corpus.dev))
    stages = {}

    def run(name: str, build: Any, *inputs: object) -> None:
        stages[name] = draft.stage(name, _digest([data, repr(inputs)]), build)

    def nmt(*more_inputs: object) -> None:
        inputs = (settings.nmt, settings.nmt_minutes, settings.nmt_from, settings.nmt_back_from)
        checkpoints = storage.join(draft.home, "checkpoints")
        run("nmt", partial(_build_nmt, corpus, settings, checkpoints), *inputs, *more_inputs)

    # NMT goes first if it can, so that a model that cannot be imported is refused at once.
    if "nmt" in settings.engines and not settings.back_translates:
        nmt()
    if "smt" in settings.engines:
        extra = [digest(path, lang) for lang, path in sorted(settings.monolingual.items())]
        run("smt", partial(_build_smt, corpus, settings), settings.smt, extra)
        if settings.back_translates:
            nmt(settings.back_translation, settings.smt, extra)
    examples = spread(corpus.train, settings.example_pairs)
    run("examples", partial(Examples.write, examples, settings.languages), len(examples))
    return stages


def _build_nmt(corpus: Corpus, settings: Settings, checkpoints: str, folder: Path) -> Any:
    if settings.nmt_from:
        from hybridmt_ray.nmt.adaptation import adapt
        from hybridmt_ray.nmt.pretrained import import_model

        import_model(settings.nmt_from, settings.nmt_back_from, settings.languages, folder)
        if not settings.trains_nmt:
            return adapt(folder, corpus.train, settings.languages)
    from hybridmt_ray.pipelines.nmt_training import Task, train_nmt

    minutes = settings.nmt_minutes or min(max(len(corpus.train) / 1000, 10), 720)
    task = Task(corpus.train, corpus.dev, settings.languages, settings.nmt, minutes, checkpoints)
    if settings.back_translates:
        task = task._replace(synthetic=_back_translate(corpus, settings, folder.with_name("smt")))
    if settings.nmt.is_plain:
        return train_nmt(task, folder)
    from hybridmt_ray.pipelines.nmt_variants import train_variants

    columns = partial(read_pairs, corpus.location, encoding=settings.encoding)
    return train_variants(task, columns, folder)


def _back_translate(corpus: Corpus, settings: Settings, smt: Path) -> dict[str, Pairs]:
    from hybridmt_ray.pipelines.back_translation import back_translated

    most = min(int(settings.back_translation * len(corpus.train)), MOST_BACK_TRANSLATED)
    made = {}
    for lang, texts in _monolingual(settings).items():
        made[lang] = back_translated(smt, corpus.train, settings.languages, lang, texts, most)
        logger.info("nmt: SMT translated %d sentences of %s back", len(made[lang]), lang)
    return made


def _monolingual(settings: Settings) -> dict[str, Iterable[str]]:
    return {
        lang: map(partial(normalize, lang=lang), read_texts(path, lang, settings.encoding))
        for lang, path in settings.monolingual.items()
    }


def _build_smt(corpus: Corpus, settings: Settings, folder: Path) -> Any:
    from hybridmt_ray.pipelines.tasks import ray_map
    from hybridmt_ray.smt.training import train_smt

    monolingual = _monolingual(settings)
    with ray_session():
        return train_smt(
            corpus.train, corpus.dev, settings.languages, folder, settings.smt, ray_map, monolingual
        )


def _direction(folder: Path, pairs: Pairs, settings: Settings, side: int) -> Direction:
    source, target = settings.languages[side], settings.languages[1 - side]
    engines = ["smt"] if "smt" in settings.engines else []
    alphabet: set[str] = set()
    for pair in pairs:
        alphabet.update(pair[side])
    if "nmt" in settings.engines:
        if (source, target) in stored.directions(folder / "nmt"):
            engines.append("nmt")
            if known := stored.alphabet(folder / "nmt", source, target):
                alphabet = readable_alphabet(alphabet, known)
        else:
            logger.warning(
                "No NMT model translates %s to %s, so the selector lacks backward NMT scores and "
                "round trips. --nmt-back-from adds one.",
                source,
                target,
            )
    ratio = sum(len(pair[1 - side]) for pair in pairs) / sum(len(pair[side]) for pair in pairs)
    names = translated_names(((pair[side], pair[1 - side]) for pair in pairs), source)
    return Direction(source, target, engines, "".join(sorted(alphabet)), sorted(names), ratio)


def _fit_selector(system: System, dev: Pairs) -> dict[str, float]:
    logger.info("selector: fitting on %d dev pairs", len(dev))
    started = time.monotonic()
    sources, targets = zip(*dev, strict=True)
    fit_direction(system.toolkit(Options(), available_cores()), sources, targets)
    fit_direction(system.toolkit(Options(reverse=True), available_cores()), targets, sources)
    seconds = time.monotonic() - started
    logger.info("selector: done in %.0f s", seconds)
    return {"seconds": round(seconds, 1)}


def _digest(texts: Iterable[str]) -> str:
    hashed = hashlib.sha256()
    for text in texts:
        hashed.update(f"{text}\n".encode())
    return hashed.hexdigest()
