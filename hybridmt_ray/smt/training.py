"""Training both directions of the phrase-based engine."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from hybridmt_ray.errors import UserError
from hybridmt_ray.smt.alignment import Links, align, alignable
from hybridmt_ray.smt.arrays import (
    NAME,
    RESERVED,
    Array,
    Run,
    Sentences,
    cut,
    frozen,
    load_arrays,
    save_arrays,
    select,
)
from hybridmt_ray.smt.features import STARTING_WEIGHTS
from hybridmt_ray.smt.kneser_ney import estimate
from hybridmt_ray.smt.language_model import LanguageModel
from hybridmt_ray.smt.lexicon import Evidence, is_slot, weigh_links
from hybridmt_ray.smt.model import direction_folder, load_model, save_weights, vocabulary_path
from hybridmt_ray.smt.phrase_table import build_table
from hybridmt_ray.smt.preorder_training import Examples, no_preorderer, train_preorderer
from hybridmt_ray.smt.preordering import Preorderer, preorder
from hybridmt_ray.smt.sampler import LONGEST
from hybridmt_ray.smt.settings import SmtSettings
from hybridmt_ray.smt.tuning import tune
from hybridmt_ray.smt.vocabulary import EncodedText, Vocabulary, encode_corpus, shape_of
from hybridmt_ray.smt.word_classes import cluster_words

logger = logging.getLogger(__name__)

CLASS_ORDER = 5
PRUNING_TOKENS = 3_000_000
"""With more text than this, language models leave out the 4-grams and up that were seen once."""
LEAST_BYTES_PER_TOKEN = 50
"""About half of what estimating a language model takes on ordinary text."""


class Language(NamedTuple):
    """One side of the pairs that can be aligned."""

    vocabulary: Vocabulary
    sentences: Sentences
    values: Array
    classes: Array

    def folded(self) -> Sentences:
        """The sentences without regard to case."""
        return Sentences(self.vocabulary.folding[self.sentences.words], self.sentences.offsets)


def train_smt(
    train: Sequence[tuple[str, str]],
    dev: Sequence[tuple[str, str]],
    langs: tuple[str, str],
    folder: Path,
    settings: SmtSettings | None = None,
    run: Run = map,
    monolingual: Mapping[str, Iterable[str]] | None = None,
) -> dict[str, float]:
    """Write both directions into ``folder``, and give each one's BLEU on dev.

    ``monolingual`` has extra text for the language models, by language.
    """
    settings = settings or SmtSettings()
    folder = Path(folder)
    one, other = _model_languages(train, langs, monolingual or {}, settings, folder)
    logger.info("Aligning %d sentence pairs", len(one.sentences.offsets) - 1)
    links = align_languages(one, other, settings.seed, run)
    ways = [(one, other, links), (other, one, Links(links.target, links.source))]
    preorderers = _train_preorderers(ways, settings, run)
    chosen = np.random.default_rng(settings.seed).permutation(len(dev))[: settings.tuning_sentences]
    scores = {}
    for step, way, preorderer in zip((1, -1), ways, preorderers, strict=True):
        direction = direction_folder(folder, *langs[::step])
        logger.info("Building the phrase table of %s", direction.name)
        build_direction(way, preorderer, settings, run, direction)
        search = (settings.max_phrase_length, settings.distortion_limit)
        save_weights(direction, STARTING_WEIGHTS, *search)
        if len(chosen):
            pairs = [(dev[index][::step][0], dev[index][::step][1]) for index in chosen]
            model = load_model(folder, *langs[::step])
            weights, scores[direction.name] = tune(model, pairs, settings.tuning_rounds)
            save_weights(direction, weights, *search)
            del model
    return scores


def _model_languages(
    train: Sequence[tuple[str, str]],
    langs: tuple[str, str],
    monolingual: Mapping[str, Iterable[str]],
    settings: SmtSettings,
    folder: Path,
) -> list[Language]:
    """Write each language's vocabulary and language models."""
    texts = [
        encode_corpus(
            [pair[side] for pair in train], monolingual.get(lang, ()), lang, settings.tokens
        )
        for side, lang in enumerate(langs)
    ]
    usable = alignable(*(cut(text.sentences, 0, len(train)) for text in texts))
    if not len(usable):
        raise UserError(
            f"No training pair has between 1 and {LONGEST - 1} words on both sides. "
            "Give a corpus with one sentence a row."
        )
    languages = []
    for text, lang, other in zip(texts, langs, langs[::-1], strict=True):
        logger.info("Training the language models of %s", lang)
        direction = direction_folder(folder, other, lang)
        direction.mkdir(parents=True, exist_ok=True)
        text.vocabulary.save(vocabulary_path(folder, lang))
        classes = train_language_models(text, settings, direction)
        values = select(Sentences(text.values, text.sentences.offsets), usable).words
        languages.append(Language(text.vocabulary, select(text.sentences, usable), values, classes))
    return languages


def train_language_models(text: EncodedText, settings: SmtSettings, direction: Path) -> Array:
    """Write the word model and the class model, and give the classes."""
    vocabulary, sentences = text.vocabulary, text.sentences
    most = psutil.virtual_memory().total // LEAST_BYTES_PER_TOKEN
    if len(sentences.words) > most:
        raise UserError(
            f"The {vocabulary.lang} text has {len(sentences.words):,} tokens, and this machine's "
            f"memory holds a language model of about {most // 2:,}. Give less monolingual text."
        )
    shapes = np.array(
        [shape_of(vocabulary.spellings[word]) for word in vocabulary.folded], np.int32
    )
    classes = cluster_words(sentences, vocabulary.folding, shapes, settings.word_classes)
    prune_from = 4 if len(sentences.words) > PRUNING_TOKENS else None
    words = np.arange(len(classes), dtype=np.int32)
    save_arrays(direction, "word_model", estimate(sentences, words, settings.lm_order, prune_from))
    save_arrays(direction, "class_model", estimate(sentences, classes, CLASS_ORDER, prune_from))
    return classes


def align_languages(source: Language, target: Language, seed: int, run: Run) -> Links:
    """Align without regard to case. Here each number and code is a word of its own."""
    sides, spellings = [], []
    for language in (source, target):
        words, offsets = language.folded()
        names = language.vocabulary.spellings
        present = np.unique(words[words >= RESERVED]).tolist()
        ids: dict[str | int, int] = {names[word].lower(): word for word in present}
        slots = is_slot(words)
        values, numbers = np.unique(language.values[slots], return_inverse=True)
        words[slots] = len(names) + numbers
        ids.update(zip(values.tolist(), range(len(names), len(names) + len(values)), strict=True))
        sides.append(Sentences(words, offsets))
        spellings.append(ids)
    twins = [(word, spellings[1][key]) for key, word in spellings[0].items() if key in spellings[1]]
    return align(sides[0], sides[1], np.array(twins, np.int32).reshape(-1, 2), seed, run)


def _fallbacks(source: Vocabulary, target: Vocabulary, likeliest: Array) -> Array:
    copies = np.array([~target.target_id(spelling) for spelling in source.spellings], np.int32)
    copies[:RESERVED] = ~np.arange(RESERVED)
    likeliest = np.pad(likeliest, (0, len(copies) - len(likeliest)))
    return np.where(likeliest > NAME, likeliest, copies)


def _weigh(source: Language, target: Language, links: Links) -> Evidence:
    values = (source.values, target.values)
    folding = target.vocabulary.folding
    return weigh_links(frozen(source.folded()), target.sentences, folding, values, links)


def _examples(source: Language, target: Language, links: Links, seed: int) -> Examples:
    evidence = _weigh(source, target, links)
    return Examples(evidence.source.sentences, evidence.ranks, evidence.trust, source.classes, seed)


def _train_preorderers(
    ways: list[tuple[Language, Language, Links]], settings: SmtSettings, run: Run
) -> list[Preorderer]:
    """Both at once, since each is one long task."""
    if not settings.preorder:
        return [no_preorderer() for _ in ways]
    logger.info("Learning the word order")
    return list(run(train_preorderer, [_examples(*way, settings.seed) for way in ways]))


def build_direction(
    way: tuple[Language, Language, Links],
    preorderer: Preorderer,
    settings: SmtSettings,
    run: Run,
    folder: Path,
) -> None:
    """Write the lexicon, the preorderer and the phrase table beside the language models."""
    source, target, _ = way
    evidence = _weigh(*way)
    fallbacks = _fallbacks(source.vocabulary, target.vocabulary, evidence.likeliest)
    save_arrays(folder, "fallbacks", fallbacks)
    save_arrays(folder, "lexicon", evidence.lexicon)
    save_arrays(folder, "preorderer", preorderer)
    sentences = evidence.source.sentences
    origins = preorder(frozen(preorderer), sentences, np.zeros(len(sentences.words), bool))
    models = [load_arrays(folder, name, LanguageModel) for name in ("word_model", "class_model")]
    build_table(evidence, origins, models, settings, run, folder)
