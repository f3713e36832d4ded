import json
from dataclasses import replace

import pytest
import torch
import transformers

from hybridmt_ray.errors import UserError
from hybridmt_ray.nmt import stored
from hybridmt_ray.nmt.engine import NmtEngine
from hybridmt_ray.nmt.network import Network
from hybridmt_ray.nmt.packing import chain, forced_states, pack
from hybridmt_ray.nmt.pretrained import import_model
from hybridmt_ray.nmt.transformer import Transformer
from hybridmt_ray.nmt.vocabulary import Vocabulary
from hybridmt_ray.text.segment import Constraint, Segment
from tests.nmt import toy

SOURCE, TARGET = toy.sentences(1, 5)[0]


@pytest.mark.parametrize(
    "layout",
    [
        {"tags": [">>jpn<<"]},
        {"separate": True},
        {"activation_function": "gelu", "scale_embedding": False},
    ],
    ids=["tagged", "separate vocabularies", "gelu"],
)
def test_marian_logits_equal_those_of_transformers(make_marian, tmp_path, layout):
    original, theirs, tokenizer = make_marian(**layout)
    import_model(str(original), None, toy.LANGS, tmp_path / "nmt")
    (direction,) = stored.read_directions(tmp_path / "nmt")
    folder = tmp_path / "nmt" / direction.model
    model, vocabulary = Transformer.load(folder), Vocabulary.load(folder)
    (source,) = vocabulary.encode_sources([SOURCE], direction.tag)
    (target,) = vocabulary.target.encode([TARGET])
    batch = tokenizer((direction.tag or "") + SOURCE, text_target=TARGET, return_tensors="pt")
    assert [source, target] == [batch.input_ids[0].tolist(), batch.labels[0].tolist()]
    packed = pack([[chain(source, target, vocabulary.start)]], len(source), len(target))
    logits = model.logits(forced_states(model, packed))
    torch.testing.assert_close(logits, theirs(**batch).logits, atol=1e-4, rtol=1e-4)

    # The conversion computes the same network, to within its rounding.
    engine = NmtEngine.load(tmp_path / "nmt", *toy.LANGS, device="cpu")
    read = [vocabulary.source.pieces[token] for token in source]
    written = [vocabulary.target.pieces[token] for token in target[:-1]]
    (scored,) = engine.model.quantized.translator.score_batch([read], [written])
    expected = logits[0].log_softmax(-1)[range(len(target)), target]
    assert scored.log_probs == pytest.approx(expected.tolist(), abs=0.3)


def test_tags_are_picked_for_both_directions(make_marian, tmp_path):
    tags = [">>eng<<", ">>jpn_Latn<<", ">>jpn<<", ">>jav<<"]
    import_model(str(make_marian(tags=tags)[0]), None, ("en-US", "ja"), tmp_path / "nmt")
    directions = stored.read_directions(tmp_path / "nmt")
    assert [(way.tag, way.model) for way in directions] == [
        (">>jpn<<", "forward"),
        (">>eng<<", "forward"),
    ]


def test_a_second_model_serves_the_way_back(make_marian, tmp_path):
    there, back = make_marian(langs=("eng", "jpn"))[0], make_marian("back", langs=("ja", "en"))[0]
    import_model(str(there), str(back), toy.LANGS, tmp_path / "nmt")
    assert stored.directions(tmp_path / "nmt") == {toy.LANGS, toy.LANGS[::-1]}
    with pytest.raises(UserError, match="swap --nmt-from"):
        import_model(str(back), str(there), toy.LANGS, tmp_path / "swapped")
    with pytest.raises(UserError, match="one way only"):
        import_model(str(there), str(there), toy.LANGS, tmp_path / "same")
    assert not (tmp_path / "swapped").exists()


def test_a_missing_language_or_model_is_refused(make_marian, tmp_path):
    original = make_marian(tags=[">>fra<<", ">>spa<<"])[0]
    with pytest.raises(UserError, match=r"no language ja. It has fra, spa"):
        import_model(str(original), None, toy.LANGS, tmp_path / "nmt")
    (original / "model.safetensors").write_bytes(b"cut short")
    for broken in (original, tmp_path / "absent"):
        with pytest.raises(UserError, match=r"--nmt-from .* cannot load"):
            import_model(str(broken), None, toy.LANGS, tmp_path / "nmt")


def test_a_models_own_code_is_never_run(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForSeq2SeqLM": "own.Model"}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(UserError, match="custom code"):
        import_model(str(tmp_path), None, toy.LANGS, tmp_path / "nmt")
    assert not (tmp_path / "ran").exists()


def test_fine_tuning_improves_an_imported_model(make_marian, tmp_path):
    folder, dev = tmp_path / "nmt", toy.sentences(4, 1)
    import_model(str(make_marian(separate=True)[0]), None, toy.LANGS, folder)

    def likelihood():
        network = Network(Transformer.load(folder / "forward"), Vocabulary.load(folder / "forward"))
        return network.score(stored.read_directions(folder)[0], dev)["log_probability"].mean()

    before = likelihood()
    toy.train_here(toy.sentences(200, 0), dev, folder, replace(toy.SETTINGS, epochs=8), 0.6)
    assert likelihood() > before + 5
    assert stored.directions(folder) == {toy.LANGS}


def m2m100(folder, vocabulary):
    pieces = dict.fromkeys(["<s>", "<pad>", "</s>", "<unk>", *vocabulary.source.pieces[5:]])
    (folder / "pieces.json").write_text(json.dumps({p: token for token, p in enumerate(pieces)}))
    (folder / "pieces.spm").write_bytes(vocabulary.source.subwords)
    tokenizer = transformers.M2M100Tokenizer(
        str(folder / "pieces.json"), str(folder / "pieces.spm")
    )
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    stacks = {
        f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()
    }
    config = transformers.M2M100Config(
        vocab_size=len(pieces) + 110, d_model=16, init_std=0.5, **stacks
    )
    tokenizer.src_lang, tokenizer.tgt_lang = toy.LANGS
    return transformers.M2M100ForConditionalGeneration(config), tokenizer, "", 1


def t5(folder, vocabulary):
    pieces = ["<pad>", "</s>", "<unk>", *vocabulary.source.pieces[5:]]
    tokenizer = transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=2)
    config = transformers.T5Config(
        vocab_size=len(pieces) + 8, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2,
        decoder_start_token_id=0,
        task_specific_params={"translation_en_to_ja": {"prefix": "to ja: "}},
    )  # fmt: skip
    return transformers.T5ForConditionalGeneration(config), tokenizer, "to ja: ", 0


@pytest.mark.parametrize(("build", "ways"), [(m2m100, 2), (t5, 1)])
def test_other_architectures_follow_the_engine_protocol(vocabulary, tmp_path, build, ways):
    torch.manual_seed(0)
    model, tokenizer, prefix, forced = build(tmp_path, vocabulary)
    model.eval().save_pretrained(tmp_path / "theirs")
    tokenizer.save_pretrained(tmp_path / "theirs")
    folder = tmp_path / "nmt"
    import_model(str(tmp_path / "theirs"), None, toy.LANGS, folder)
    assert len(stored.directions(folder)) == ways
    assert stored.alphabet(folder, *toy.LANGS) is None
    engine = NmtEngine.load(folder, *toy.LANGS, device="cpu")
    engine.direction = replace(engine.direction, length_limit=0.3)

    def theirs(labels):
        batch = tokenizer(prefix + SOURCE, return_tensors="pt")
        logits = model(**batch, labels=torch.tensor([labels])).logits[0]
        return logits.log_softmax(-1)[range(len(labels)), labels][forced:].sum().item()

    scores = engine.score([(SOURCE, TARGET), ("a", "b")])
    expected = theirs(tokenizer(text_target=TARGET).input_ids)
    assert scores["log_probability"][0] == pytest.approx(expected, abs=1e-3)

    segments = [Segment("a"), Segment(SOURCE), Segment("</s> 12 ☃", (Constraint(5, 9, "12 ☃"),))]
    together = engine.translate(segments, 2)
    for segment, candidates in zip(segments, together, strict=True):
        (alone,) = engine.translate([segment], 2)
        assert candidates == [(text, pytest.approx(score, abs=1e-3)) for text, score in alone]
    assert engine.translate(segments, strict=True)[2][0].text.count("12 ☃") == 1
    with pytest.raises(UserError, match="Only Marian"):
        toy.train_here([(SOURCE, TARGET)], [(SOURCE, TARGET)], folder, toy.SETTINGS, 1)
