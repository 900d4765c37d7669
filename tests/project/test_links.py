"""The pages of the manual lead to each other."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def links(page):
    """(file, anchor) for each link within the project."""
    found = re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text())
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_finds_its_file_and_heading():
    found = [(page.name, path, anchor) for page in PAGES for path, anchor in links(page)]
    assert len(found) > 100
    assert [
        (name, path.name, anchor)
        for name, path, anchor in found
        if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


def test_the_readme_names_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links(PAGES[0])} == set()
