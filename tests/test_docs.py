"""Every `python` block of the docs runs, as does every `tierra` command of a `sh` block."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tierra.report.words import REASONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, demo, command, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    names = {}
    shutil.copytree(
        demo[0], tmp_path / "demo-output", ignore=shutil.ignore_patterns("protocol", "fit", "atmosphere")
    )
    monkeypatch.chdir(tmp_path)
    for language, body in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(body, names)
        elif language == "toml":
            Path(body.splitlines()[0].removeprefix("# ")).write_text(body, encoding="utf-8")
        for line in body.replace("\\\n", " ").splitlines() if language == "sh" else []:
            if line.startswith("tierra "):
                status, printed = command(*shlex.split(line, comments=True)[1:])
                assert status == 0, printed
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text):
        assert (page.parent / target).exists(), target


def test_every_reason_is_explained():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [reason for reason in REASONS if f"`{reason}`" not in manual] == []
