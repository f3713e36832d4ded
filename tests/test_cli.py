"""A user's mistake gives one message and status 2, before any long work."""

import logging
import shlex
import shutil

import pytest

from hybridmt_ray.cli import main

TRAIN = "train --source-lang vi --target-lang ja --train train --dev dev --output out"


@pytest.fixture
def run(tiny_corpus, stored_system, tmp_path, monkeypatch, capsys):
    shutil.copytree(tiny_corpus, tmp_path, dirs_exist_ok=True)
    (tmp_path / "system").symlink_to(stored_system)
    (tmp_path / "short.vi").write_text("một\nhai\n", encoding="utf-8")
    (tmp_path / "short.ja").write_text("一\n", encoding="utf-8")
    (tmp_path / "table.csv").write_text("id,vi,ja\n1,Van 12.,弁12。\n", encoding="utf-8")
    (tmp_path / "typo.yaml").write_text("engins: smt\n")
    monkeypatch.chdir(tmp_path)
    for attribute in ("handlers", "level", "propagate"):
        logger = logging.getLogger("hybridmt_ray")
        monkeypatch.setattr(logger, attribute, getattr(logger, attribute))

    def run(command):
        with pytest.raises(SystemExit) as stopped:
            main(shlex.split(command))
        return stopped.value.code, capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("command", "named"),
    [
        (f"{TRAIN} --train missing", "missing"),
        (f"{TRAIN} --dev missing", "missing"),
        (f"{TRAIN} --train short", "short.ja"),
        (f"{TRAIN} --train table.csv --dev table.csv --target-lang fr", "fr"),
        (f"{TRAIN} --target-lang Japanese", "Japanese"),
        (f"{TRAIN} --config typo.yaml", "engins"),
        (f"{TRAIN} --config missing.yaml", "missing.yaml"),
        (f"{TRAIN} --engines smt,rbmt", "engines"),
        (f"{TRAIN} --nmt-from ./missing", "missing"),
        (f"{TRAIN} --output system", "system already exists"),
        (f"{TRAIN} --output table.csv", "table.csv already exists"),
        ("train --train train --dev dev --output out", "--source-lang"),
        ("translate missing.txt out.txt --system system", "missing.txt"),
        ("translate table.csv out.csv --system missing", "missing"),
        ("translate table.csv out.csv --system system --column claim", "claim"),
        ("translate table.csv out.csv --system system --glossary missing.csv", "missing.csv"),
        ("evaluate --system system --test missing --output out", "missing"),
        ("evaluate --system . --test test --output out", "not a system"),
        ("evaluate --system system --test test --output table.csv", "table.csv is a file"),
        ("demo --output system", "already exists"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(run, tmp_path, command, named):
    before = sorted(tmp_path.iterdir())
    status, printed = run(command)
    last = printed.err.splitlines()[-1]
    assert (status, printed.err.count("Error: "), last[:7]) == (2, 1, "Error: ")
    assert named in last
    assert sorted(tmp_path.iterdir()) == before


def test_evaluate_prints_the_papers_three_tables(run):
    status, printed = run("evaluate --system system --test test --output out")
    assert status == 0
    for words in ("Oracle", "Round trips", "(tuned on dev)"):
        assert words in printed.out
