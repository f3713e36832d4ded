"""The manual's commands and examples work, and its links lead somewhere."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
import typer

from hybridmt_ray.cli import app

ROOT = Path(__file__).parent.parent
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def commands(page):
    """The arguments of each `hybridmt` line, and of each job's script."""
    lines = re.findall(
        r"^(?:hybridmt |.* python jobs/)(\w+)(?:\.py)?(.*)", PAGES[page].replace("\\\n", " "), re.M
    )
    verbs = typer.main.get_command(app).commands
    return [[verb, *shlex.split(rest, comments=True)] for verb, rest in lines if verb in verbs]


def run(arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def folder(tiny_corpus, tmp_path):
    """The files that the examples name."""
    shutil.copytree(tiny_corpus, tmp_path / "data")
    claims = shutil.copy(tiny_corpus / "test.vi", tmp_path / "claims.txt")
    book = openpyxl.Workbook()
    for line in ["claim", *claims.read_text(encoding="utf-8").splitlines()]:
        book.active.append([line])
    book.save(tmp_path / "claims.xlsx")
    (tmp_path / "terms.csv").write_text("vi,ja\nvan,バルブ\n", encoding="utf-8")
    return tmp_path


def test_the_readmes_three_commands_run(folder):
    train, translate, evaluate = commands("README.md")
    for command in ([*train, "--engines", "smt"], translate, evaluate):
        run(["-m", "hybridmt_ray", *command], folder)
    assert len((folder / "claims.ja.txt").read_bytes().splitlines()) == 30
    assert (folder / "report" / "report.html").is_file()


def test_the_page_on_translating_runs(folder, stored_system):
    (folder / "vi-ja").symlink_to(stored_system)
    page = "docs/translating.md"
    program = [
        *re.findall(r"```python\n(.*?)```", PAGES[page], re.S),
        "from hybridmt_ray.cli import app",
        *(f"assert not app({command}, standalone_mode=False)" for command in commands(page)),
    ]
    run(["-c", "\n".join(program)], folder)
    assert {"claims.ja.txt", "claims.parquet", "translated.xlsx"} < set(os.listdir(folder))


def test_every_command_in_the_manual_is_understood():
    verbs = typer.main.get_command(app).commands
    found = [command for page in PAGES for command in commands(page)]
    assert {verb for verb, *_ in found} >= {"train", "translate", "evaluate"}
    for verb, *arguments in found:
        verbs[verb].make_context(verb, arguments)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8").lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_settings_page_is_current():
    generated = runpy.run_path(str(ROOT / "docs" / "make_settings.py"))["page"]()
    assert PAGES["docs/settings.md"] == generated, "run python docs/make_settings.py"
