"""Shows a report's web page in a notebook."""

from __future__ import annotations

import html
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path


class Report:
    """A result of `eaves report`, as JSON or as its web page. As a cell's last value, it shows the page."""

    def __init__(self, path: str | os.PathLike[str], height: int = 900) -> None:
        path = Path(path).absolute()
        self.height = height
        self.page = path.read_text(encoding="utf-8") if path.suffix.lower() in (".html", ".htm") else _render(path)

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and script apart from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts" title="eaves report" style="width:100%;height:{self.height:d}px;border:0"'
            f' srcdoc="{html.escape(self.page)}"></iframe>'
        )


def _render(path: Path) -> str:
    # A notebook's kernel often lacks its own environment's directory in PATH.
    eaves = shutil.which("eaves", path=sysconfig.get_path("scripts")) or shutil.which("eaves")
    if eaves is None:
        raise FileNotFoundError(f"{path}: showing it needs the command `eaves`; put that in PATH, or give a web page")
    with tempfile.TemporaryDirectory() as directory:
        page = Path(directory, "report.html")
        done = subprocess.run([eaves, "report", "-o", page, path], capture_output=True, text=True)
        if done.returncode != 0:
            raise ValueError(done.stderr.strip())
        return page.read_text(encoding="utf-8")
