"""Tests that eaves opens the release's file of each stored format. The expected values are in the files."""

import json
import re

import eaves
from harness import STORED, InDirectory, named
from validation import faults

# marked.c makes 150 calls after the reset, and 7 before it.
FLOPS_PER_CALL = 2 * 4096


def total(document, region):
    return named(document["regions"], region)["total"]


class Results(InDirectory):
    def test_stored_files_match_todays_schemas(self):
        files = {"stat": "stat", "ranks/0": "stat", "job": "job", "report": "report", "snapshot": "snapshot"}
        for file, schema in files.items():
            self.assertEqual(faults(schema, json.loads((STORED / f"{file}.json").read_text())), [])
        for line in (STORED / "timeline.json").read_text().splitlines():
            self.assertEqual(faults("timeline", json.loads(line)), [])

    def test_report_shows_a_result_of_stat(self):
        triad = total(self.json("eaves report --json $stored/stat.json"), "triad")
        self.assertEqual((triad["calls"], triad["values"]["flops_dp"]), (150, 150 * FLOPS_PER_CALL))

    def test_report_shows_its_own_result(self):
        shown = self.json("eaves report --json $stored/report.json")
        (inner,) = (loop for loop in shown["loops"] if loop["place"]["line"] == 17)
        self.assertEqual(inner["total"]["values"]["flops"], 157 * FLOPS_PER_CALL)
        self.assertEqual(shown["simulation"]["caches"][1]["bytes"], 512 * 1024)
        self.assertIn(
            "a[i] = b[i] + c[i] * d[i];", self.shell("eaves report -o r.html $stored/report.json; cat r.html")
        )

    def test_report_shows_the_end_of_a_timeline(self):
        shown = self.json("eaves report --json $stored/timeline.json")
        self.assertAlmostEqual(total(shown, "(program)")["seconds"], 0.147930384)

    def test_report_shows_a_job(self):
        text = self.shell("eaves report $stored/job.json")
        self.assertIn("node1", text)
        self.assertIn(f"{2 * 150 * FLOPS_PER_CALL:,}", text)

    def test_diff_compares_each_kind_of_result(self):
        for new, ranks in ("report", 1), ("job", 2):
            changes = self.json(f"eaves diff --json --all $stored/stat.json $stored/{new}.json")["changes"]
            flops = named((change for change in changes if change["figure"] == "flops_dp"), "triad")
            self.assertEqual((flops["old"], flops["new"]), (150 * FLOPS_PER_CALL, ranks * 150 * FLOPS_PER_CALL))

    def test_merge_joins_ranks_files(self):
        job = self.json("eaves merge --json $stored/ranks")
        self.assertEqual([(rank["rank"], rank["host"]) for rank in job["ranks"]], [(0, "node1"), (1, "node1")])
        self.assertTrue(job["complete"])
        self.assertEqual(total(job, "triad")["values"]["flops_dp"], 2 * 150 * FLOPS_PER_CALL)

    def test_python_loads_stored_results(self):
        for file, per, calls in ("stat", "thread", [100, 50]), ("job", "rank", [150, 150]):
            frame = eaves.load(STORED / f"{file}.json", per)
            self.assertEqual(list(frame[frame.region == "triad"].calls), calls)
        times = eaves.load(STORED / "timeline.json", per="interval").time
        self.assertEqual(list(times), [0.05875645, 0.103165334, 0.147933801])


class Descriptions(InDirectory):
    def test_a_snapshot(self):
        topology = self.json("eaves topo --json --root $stored/snapshot.json")
        self.assertEqual(([cpu["core"] for cpu in topology["cpus"]], topology["unknown"]), ([0, 1], []))
        caches = {(cache["level"], cache["bytes"] // 1024, *cache["cpus"]) for cache in topology["caches"]}
        self.assertEqual(caches, {(1, 32, 0), (1, 32, 1), (2, 512, 0), (2, 512, 1), (3, 32768, 0, 1)})

    def test_a_machine_file(self):
        machine = self.json("eaves machine --json --show $stored/machine.toml")
        self.assertAlmostEqual(machine["clock_hertz"] / 1e9, 3.071)
        self.assertAlmostEqual(machine["bandwidths"][-1]["bytes_per_second"] / 1e9, 37.15)
        self.assertAlmostEqual(machine["latencies"][-1]["seconds"] * 1e9, 165.8)
        self.assertEqual(machine["caches"][2]["measured_bytes"], 12 << 20)
        self.assertEqual(machine["transfers"][1]["load_cycles"], 2.109)

    def test_a_group(self):
        counted = self.json("eaves stat -g $stored/group.toml --json -o - -- true")
        self.assertEqual(total(counted, "(program)")["values"]["thrice"], 3)
        self.assertEqual(counted["figures"]["retired_per_call"]["formula"], "RETIRED / calls")

    def test_a_kernel(self):
        work = self.json("eaves bench $stored/smooth.kernel --asm --json")["per_iteration"]
        self.assertEqual((work["flops"], work["loads"], work["stores"]), (5, 5, 1))

    def test_an_event_table(self):
        table = named(self.json("EAVES_CPU_PATH=$stored/cpus eaves list cpus --json")["tables"], "example")
        self.assertEqual(table["title"], "An invented processor")
        self.assertIn("l2_evict_bytes", table["quantities"])


class LaterVersions(InDirectory):
    def test_each_reader_refuses_a_later_version(self):
        readers = {
            "stat.json": "report",
            "report.json": "diff $stored/report.json",
            "job.json": "report",
            "ranks/0.json": "merge",
            "snapshot.json": "topo --root",
            "machine.toml": "machine --show",
            "group.toml": "list groups",
        }
        for name, reader in readers.items():
            with self.subTest(name):
                later = self.directory / f"later{(STORED / name).suffix}"
                later.write_text(re.sub(r'(schema =|schema":|snapshot":) 1', r"\1 4711", (STORED / name).read_text()))
                self.assertRegex(self.shell(f"! eaves {reader} ./{later.name} 2>&1"), "4711|reads schema 1 only")
