"""The README's and the guides' examples, run as they are written."""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from PIL import Image

from deixis.media.video_writer import writing_video
from deixis.samples import TWO_PEOPLE

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def desk(tmp_path, monkeypatch, compact):
    """A folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("deixis.models.compact.model.load", lambda *_: compact)
    (tmp_path / "images").mkdir()
    for name in ("team.jpg", "images/team.jpg"):
        shutil.copy(TWO_PEOPLE, name)
    shutil.copy(TWO_PEOPLE.with_name("coffee.jpg"), "kitchen.jpg")
    with writing_video(tmp_path / "match.mp4") as writer:
        for number in range(2):
            writer.add(number / 30, Image.open(TWO_PEOPLE))


@pytest.mark.parametrize("page", ["README.md", "docs/guides.md"])
def test_the_examples_run(cli, desk, page):
    commands = [
        line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith("deixis")
    ]
    assert len(commands) >= 3
    for command in commands:
        words = shlex.split(command, comments=True)[1:]
        assert cli(*words).status in (0, 1), command
        written = [
            word.partition("=")[2] or word
            for option, word in pairwise(words)
            if option in ("--out", "--draw", "--export")
        ]
        assert all(Path(name).exists() for name in written)
    for block in blocks(page, "python"):
        exec(block, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
