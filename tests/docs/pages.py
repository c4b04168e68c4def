"""Lists the manual's pages and extracts parts of their Markdown."""

import re
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def prose(page):
    return BLOCK.sub("", page.read_text())


def commands(page):
    """Returns the lines of a page's shell blocks, and those after a prompt, without their comments."""
    for language, text in BLOCK.findall(page.read_text()):
        for line in map(str.strip, text.replace("\\\n", "").splitlines()):
            if language in ("sh", "bash", "shell") or line.startswith("$ "):
                if command := re.sub(r"(^|\s+)#.*", "", line.removeprefix("$ ")):
                    yield command
