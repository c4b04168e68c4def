"""Turns the JSON that eaves writes into a table."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas

Document = dict[str, Any]
Per = Literal["region", "thread", "domain", "rank", "host", "interval", "nest", "activity", "caller"]

_SCHEMA = 1
_PARTS = {"thread": "threads", "domain": "domains", "rank": "ranks", "host": "hosts"}
_OTHER_TABLES = "points", "loops"
_REPORT_TABLES = {"nest": "nests", "activity": "activities", "caller": "callers"}


def load(path: str | os.PathLike[str], per: Per = "region") -> pandas.DataFrame:
    """Reads a result of `stat`, `mpirun` or `merge`: a row per region, or per part of each.

    Figures are columns, in base units. An unavailable one is NaN. `attrs` has `origin` by region and
    figure, `figures` with each one's unit, cause and remedy, and `warnings`.
    For `bench`, `report` and `model`, the rows are the points or the loops. A report also has rows
    per nest, activity and caller.
    """
    import pandas

    *intervals, document = _documents(path)
    if isinstance(document.get("time"), (int, float)):  # A timeline that is still being written.
        intervals, document = [*intervals, document], {"regions": []}
    table = next((name for name in (_REPORT_TABLES.get(per), *_OTHER_TABLES) if name and name in document), None)
    if table is not None:
        frame = pandas.json_normalize(document[table])
        frame.attrs = {"warnings": document.get("warnings", [])}
        return frame
    if "regions" not in document:
        raise ValueError(f"{path}: it has no regions, points or loops; read it with json.load")
    regions = intervals if per == "interval" else document["regions"]
    rows = [row for region in regions for row in _rows(region, per)]
    if not rows:
        raise ValueError(f"{path}: it has no figures per {per}")
    frame = pandas.DataFrame(rows)
    # A figure that is nowhere available would be a column of None.
    empty = [name for name in frame.columns if frame[name].isna().all()]
    frame = frame.astype(dict.fromkeys(empty, float))
    frame.attrs = {
        "origin": {region["name"]: region["origin"] for region in regions},
        "figures": document.get("figures", {}),
        "warnings": document.get("warnings", []),
    }
    return frame


def _rows(region: Document, per: Per) -> list[Document]:
    head = {"region": region["name"], "scope": region["scope"]}
    if per == "interval":
        head = {"time": region["time"]}
    elif per != "region" and per not in _PARTS:
        raise ValueError(f"per is region, interval or one of {', '.join(_PARTS)}, not {per!r}")
    parts = region.get(_PARTS[per], []) if per in _PARTS else [region["total"]]
    return [head | {key: value for key, value in part.items() if key != "values"} | part["values"] for part in parts]


def _documents(path: str | os.PathLike[str]) -> list[Document]:
    """Reads the file's JSON document, or one per line if it is a timeline."""
    with open(path, "rb") as file:
        data = file.read()
    try:
        text = data.decode(json.detect_encoding(data)).strip()
        is_timeline = "\n{" in text
        documents: list[Document] = [json.loads(part) for part in (text.split("\n") if is_timeline else [text])]
    except ValueError as error:
        raise ValueError(f"{path}: it is not eaves's JSON ({error}); write it with -o FILE.json") from None
    for document in documents:
        schema = document.get("schema") if isinstance(document, dict) else None
        if schema != _SCHEMA:
            raise ValueError(f"{path}: it has schema {schema}, and this package reads eaves's schema {_SCHEMA}")
    return documents
