"""Marks regions of a program for `eaves stat -m`, and loads its results.

with eaves.region("solve"):
    solve()

frame = eaves.load("result.json")
"""

from ._markers import ReadError, Region, is_on, read, region, register, reset
from ._report import Report
from ._results import load

__all__ = ["ReadError", "Region", "Report", "is_on", "load", "read", "region", "register", "reset"]
