"""Tests the Python package against the eaves that $EAVES names."""

import math
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
import unittest.mock
from pathlib import Path

import eaves

SCRIPT = """
    import eaves

    @eaves.region("fails")
    def fails():
        raise KeyError

    @eaves.region
    def recursive(depth):
        return depth and recursive(depth - 1)

    shared = eaves.region("größe, \\"quoted\\"")
    for _ in range(5):
        with shared:
            pass
    eaves.reset("größe, \\"quoted\\"")
    with shared, shared:
        recursive(3)
    try:
        fails()
    except KeyError:
        pass
    eaves.register("later")
    assert eaves.is_on() and eaves.read("later", "calls") == 0
    for name, quantity, code in [("never", "calls", 2), ("fails", "flops_sp", 3)]:
        try:
            raise SystemExit(f"read gave {eaves.read(name, quantity)}")
        except eaves.ReadError as error:
            assert error.code == code
"""


class Package(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)

    def run_eaves(self, options, name, *command, **variables):
        path = self.directory / name
        words = [os.environ["EAVES"], *options.split(), "-o", path, *command]
        subprocess.run(words, check=True, env=os.environ | variables)
        return path

    def marked(self, options, name):
        return self.run_eaves(f"stat -m {options}", name, "--", sys.executable, "-c", textwrap.dedent(SCRIPT))

    def test_calls_are_counted_through_exceptions_recursion_and_a_reset(self):
        frame = eaves.load(self.marked("-g OS", "r.json"))
        calls = dict(zip(frame.region, frame.calls, strict=True))
        self.assertEqual(calls, {"(program)": 1, 'größe, "quoted"': 2, "recursive": 4, "fails": 1})
        self.assertEqual(frame.attrs["origin"]["fails"]["seconds"], "measured")
        self.assertEqual(frame.attrs["figures"]["cpu_seconds"]["unit"], "s")

    def test_an_unavailable_figure_is_nan_with_its_cause(self):
        frame = eaves.load(self.marked("-g FLOPS_DP --source os", "r.json"), per="thread")
        self.assertTrue(all(map(math.isnan, frame.flops_dp)) and (frame.tid > 0).all())
        self.assertTrue(frame.attrs["figures"]["flops_dp"]["cause"])

    def test_a_timeline_has_intervals_and_a_total(self):
        path = self.run_eaves("stat -g OS -t 20ms", "t.json", "--", "sleep", "0.1")
        intervals = eaves.load(path, per="interval")
        self.assertEqual(len(intervals), len(path.read_text().splitlines()) - 1)
        self.assertTrue(intervals.time.is_monotonic_increasing)
        self.assertEqual(list(eaves.load(path).region), ["(program)"])

    def test_a_job_has_ranks(self):
        (self.directory / "ranks").mkdir()
        for rank in "01":
            variables = {"PMI_RANK": rank, "PMI_SIZE": "2"}
            self.run_eaves("stat -g OS", "ranks/%r.json", "--", "true", **variables)
        job = self.run_eaves("merge", "job.json", self.directory / "ranks")
        ranks = eaves.load(job, per="rank")
        self.assertEqual(list(ranks["rank"]), [0, 1])
        self.assertEqual(ranks.page_faults.sum(), eaves.load(job).page_faults[0])
        self.assertEqual(len(eaves.load(job, per="host")), 1)

    def test_a_report_has_activities_and_shows_its_page(self):
        path = self.run_eaves("report --times-only", "r.json", "--", "sleep", "0.2")
        self.assertIn("sleep", list(eaves.load(path, per="activity").scope))
        with unittest.mock.patch.dict(os.environ, PATH=os.path.dirname(os.environ["EAVES"])):
            frame = eaves.Report(path)._repr_html_()
            self.assertRaisesRegex(ValueError, "missing.json", eaves.Report, "missing.json")
        self.assertTrue(frame.count("<") == 2 and "&lt;h2&gt;Where the time goes" in frame)

    def test_a_benchmark_has_points(self):
        frame = eaves.load(self.run_eaves("bench copy -w N:16KiB:1", "b.json"))
        self.assertEqual((list(frame.kernel), list(frame.bytes)), (["copy"], [16384]))

    def test_files_that_an_editor_has_saved_read_the_same(self):
        path = self.run_eaves("stat -g OS", "r.json", "--", "true")
        text, expected = path.read_text(), eaves.load(path)
        for encoding in "utf-8-sig", "utf-16":
            path.write_text("\n" + text, encoding, newline="\r\n")
            self.assertTrue(eaves.load(path).equals(expected))

    def test_other_files_are_refused_by_name(self):
        path = self.run_eaves("stat -g OS", "r.json", "--", "true")
        self.assertRaisesRegex(ValueError, "r.json: it has no figures per rank", eaves.load, path, per="rank")
        self.assertRaisesRegex(ValueError, "not 'cpu'", eaves.load, path, per="cpu")
        text = path.read_text()
        for bad, words in [
            ("", "not eaves's"),
            (text[:-9], "not eaves's"),
            ("[]", "schema None"),
            ('{"schema":2}', "schema 2"),
        ]:
            path.write_text(bad)
            self.assertRaisesRegex(ValueError, words, eaves.load, path)

    def test_without_eaves_regions_do_nothing_and_nothing_reads_as_zero(self):
        self.assertEqual((eaves.region(abs)(-2), eaves.is_on()), (2, False))
        self.assertRaisesRegex(eaves.ReadError, "not running under", eaves.read, "abs", "calls")

    def test_mistakes_show_without_eaves_too(self):
        async def coroutine():
            pass

        self.assertRaisesRegex(TypeError, "returns before", eaves.region, coroutine)
        self.assertRaisesRegex(TypeError, "returns before", eaves.region("g"), lambda: (yield))
        self.assertRaises(ValueError, eaves.region, "a\0b")
        self.assertRaises(ValueError, eaves.region, "ä" * 2049)
        self.assertRaises(TypeError, eaves.region, 3)
        self.assertRaisesRegex(TypeError, "no name of its own", eaves.region, lambda: 0)
        for other in int, staticmethod(abs), classmethod(abs):
            self.assertRaisesRegex(TypeError, "next to the `def`", eaves.region("r"), other)
