"""The manual's links lead somewhere, and its indexes are complete."""

import re
from pathlib import Path

import pytest

from mitlp_opt.cli.main import _COMMANDS
from mitlp_opt.instance.query import KEYS

ROOT = Path(__file__).parents[1]
DOCS = sorted((ROOT / "docs").glob("*.md"))
FOLDERS = (".", "docs", "benchmarks", "studies")
PAGES = [page for folder in FOLDERS for page in sorted((ROOT / folder).glob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them. A repeated heading gets a number."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    names = [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
    return {*names, *(f"{it}-{n}" for it in names for n in range(1, names.count(it)))}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in readme] == []


def test_the_page_of_commands_has_every_command_and_key():
    page = prose(ROOT / "docs" / "commands.md")
    names = [f"[`{module.removesuffix('_city')}`]" for module in _COMMANDS]
    names += [f"`--{key.replace('_', '-')}" for key in KEYS if key != "k"]
    assert [name for name in names if name not in page] == []


def test_the_files_that_the_architecture_names_exist():
    paths = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", prose(ROOT / "docs" / "architecture.md"))
    homes = ROOT, ROOT / "src" / "mitlp_opt"
    assert paths
    assert [path for path in paths if not any((home / path).exists() for home in homes)] == []
