"""Fails on a link to a file or heading that does not exist, and on a page that the README does not list."""

import re
import sys

from pages import PAGES, REPOSITORY, prose

LINKED = sorted({*PAGES, *REPOSITORY.glob("*.md")})


def anchors(page):
    """Returns the anchors that Git hosts derive from a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in link:
            name, _, anchor = link.partition("#")
            yield link, (page.parent / name).resolve() if name else page, anchor


def faults():
    for page in LINKED:
        for link, target, anchor in links(page):
            if not target.exists():
                yield f"{page.name}: {link}: no such file"
            elif anchor and anchor not in anchors(target):
                yield f"{page.name}: {link}: no such heading"
    readme = REPOSITORY / "README.md"
    listed = {readme, *(target for _, target, _ in links(readme))}
    yield from (f"README.md has no link to {page.name}" for page in PAGES if page not in listed)


if found := list(faults()):
    sys.exit("\n".join(found))
print(f"links: {sum(len(list(links(page))) for page in LINKED)} lead somewhere")
