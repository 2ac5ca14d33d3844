import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
PAPERS = (ROOT / "docs/papers.md").read_text()
SETTINGS = dict(re.findall(r"^\| ([A-Z]+) \| `(.+)` \|$", PAPERS, re.MULTILINE))
COMMANDS = sorted(set(re.findall(r"\| `(experiment=.+?)` \| ([A-Z]+) \|", PAPERS)))


@pytest.mark.parametrize(("command", "setting"), COMMANDS)
def test_the_papers_commands_pass_the_checks_that_need_no_data(vidoubt, command, setting):
    error = vidoubt(f"-m {command} {SETTINGS[setting]}").error
    assert error.startswith("Error: data.root: PATH is not a folder")


def test_links_lead_to_files_and_headings():
    def anchors(page):
        titles = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            assert not anchor or anchor in anchors(path), (page, target, anchor)
