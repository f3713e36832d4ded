from importlib import resources

import pytest

from hybridmt_ray import UserError
from hybridmt_ray.config import load_settings

LANGUAGES = {"source_lang": "vi", "target_lang": "ja"}
BUILT_IN = sorted(file.name for file in (resources.files("hybridmt_ray") / "configs").iterdir())


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_config_loads_by_name(name):
    assert load_settings(name.removesuffix(".yaml"), LANGUAGES).languages == ("vi", "ja")


def test_options_win_over_a_file_saved_on_windows(tmp_path):
    path = tmp_path / "settings.yaml"
    text = "source_lang: en\r\ntarget_lang: de\r\nnmt_minutes: 5\r\nsmt:\r\n  lm_order: 4\r\n"
    path.write_bytes(text.encode("utf-8-sig"))
    settings = load_settings(path, {"target_lang": "fr", "nmt_minutes": None, "engines": "smt"})
    assert (settings.languages, settings.engines) == (("en", "fr"), ("smt",))
    assert (settings.nmt_minutes, settings.smt.lm_order) == (5, 4)


def test_norwegian_is_a_language_and_not_false(tmp_path):
    path = tmp_path / "settings.yaml"
    path.write_text(
        "source_lang: no\ntarget_lang: en\nmonolingual:\n  no: news.txt\nsmt:\n  preorder: no"
    )
    settings = load_settings(path, {})
    assert (settings.source_lang, settings.monolingual) == ("no", {"no": "news.txt"})
    assert settings.smt.preorder is False


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nmt_minuets: 3", "settings.yaml: nmt_minuets: unknown key"),
        ("smt:\n  order: 3", "settings.yaml: smt.order: unknown key"),
        ("smt:\n  lm_order: 30", "smt.lm_order must be between"),
        ("nmt_minutes: 0", "nmt_minutes: Input should be greater than 0"),
        ("engines: [rbmt]", "engines: Input should be 'smt' or 'nmt'"),
        ("nmt_back_from: model", "nmt_back_from needs nmt_from"),
        ("monolingual: {fr: a.txt}", "monolingual names fr"),
        ("- vi", "must hold `key: value` lines"),
        ("smt: [", "is not valid YAML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    path = tmp_path / "settings.yaml"
    path.write_text(text)
    with pytest.raises(UserError, match=message):
        load_settings(path, LANGUAGES)
