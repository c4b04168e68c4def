"""The shared harness of the format tests. It runs the eaves that $EAVES names in a temporary directory."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
STORED = REPOSITORY / "tests/data/stored/1"


class InDirectory(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        directory = tempfile.TemporaryDirectory()
        cls.addClassCleanup(directory.cleanup)
        cls.directory = Path(directory.name)
        (cls.directory / "bin").mkdir()
        (cls.directory / "bin/eaves").symlink_to(Path(os.environ["EAVES"]).resolve())

    @classmethod
    def shell(cls, script):
        """Returns a script's standard output. The script has `eaves` in its PATH, and $repository and $stored."""
        variables = {
            "PATH": f"{cls.directory}/bin:{os.environ['PATH']}",
            "repository": str(REPOSITORY),
            "stored": str(STORED),
        }
        ran = subprocess.run(
            ["sh", "-ec", script],
            cwd=cls.directory,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if ran.returncode != 0:
            raise AssertionError(f"{script}\nended with status {ran.returncode}:\n{ran.stderr}")
        return ran.stdout

    def json(self, script):
        return json.loads(self.shell(script))

    def need_tool(self, tool):
        if not shutil.which(tool):
            (self.fail if "CI" in os.environ else self.skipTest)(f"{tool} is not installed")

    def need_two_cpus(self):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("it needs two CPUs")


def named(entries, name):
    (entry,) = (entry for entry in entries if entry["name"] == name)
    return entry
