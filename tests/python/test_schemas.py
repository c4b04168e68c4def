"""Validates every JSON document that eaves writes against schemas/."""

import json
import re
import unittest

from harness import REPOSITORY, STORED, InDirectory
from jsonschema import Draft202012Validator
from validation import OUTPUTS, PUBLISHED, faults

HASWELL = "--machine $repository/machines/haswell-ep-2695v3.toml"
TRIAD = "$repository/tests/programs/model/triad.c"
BRIEFLY = "--time 2ms --json"
TO_STDOUT = "--json -o /dev/fd/3 3>&1 >/dev/null"

# For each schema, scripts that print one document each. Those that need root or hardware are in the guest's json.sh.
ANYWHERE = {
    "stat": [
        f"eaves stat {TO_STDOUT} -m -C N -g FLOPS_DP -g L2 -g CPI -g ENERGY --audit {HASWELL} -- ./marked",
        f"eaves stat {TO_STDOUT} -- sh -c 'kill $$' || [ $? = 143 ]",
        f"eaves stat {TO_STDOUT} -g OS --per-cpu -S 20ms",
        f"eaves stat {TO_STDOUT} -g OS -p $$ -S 20ms",
        "eaves stat --save-after 10ms -o so-far.json -- sh -c 'until cat so-far.json; do sleep 0.02; done'",
    ],
    "pin": [f"eaves pin {TO_STDOUT} -C N -- ./marked"],
    "job": ["eaves merge --json $stored/ranks", "eaves merge --json $stored/ranks/1.json || [ $? = 1 ]"],
    "report": [
        f"eaves report {TO_STDOUT} -C N:0 {HASWELL} -- ./marked",
        "eaves report --json $stored/report.json",
        "eaves report --json $stored/stat.json",
    ],
    "diff": [
        "eaves diff --json --all --threshold 2% $stored/report.json $stored/report.json",
        "eaves diff --json $stored/stat.json $stored/job.json",
    ],
    "topo": ["eaves topo --json", "eaves topo --json --root $stored/snapshot.json", "eaves topo --json --root bare"],
    "snapshot": ["eaves topo --save snapshot.json >/dev/null; cat snapshot.json"],
    "cpus": ["eaves cpus --json N"],
    "list-groups": ["eaves list groups --json FLOPS_DP MEM $stored/group.toml"],
    "list-quantities": ["eaves list quantities --json"],
    "list-events": ["eaves list events --json clock", "eaves list events --json --cpu zen3 retired"],
    "list-kernels": ["eaves list kernels --json"],
    "list-cpus": ["eaves list cpus --json"],
    "bench": [
        f"eaves bench triad --plain --sweep --to 64KiB --points 2 --asm {BRIEFLY}",
        "eaves bench sum --size 4KiB --passes 1 --json",
    ],
    "bench-asm": ["eaves bench triad --asm --json"],
    "bench-latency": [f"eaves bench latency --size 16KiB {BRIEFLY}"],
    "bench-latency-numa": [f"eaves bench latency --numa --size 1MiB {BRIEFLY}"],
    "bench-markers": ["eaves bench markers --json"],
    "machine": [
        "eaves machine --json --show $stored/machine.toml",
        "eaves machine --json --show $repository/machines/sandybridge-ep-2680.toml",
    ],
    "model": [
        "eaves model --json -m sandybridge-ep-2680 -D N=100000000 --cores 4 --incore 4,6 --energy " + TRIAD,
        f"eaves model --json {HASWELL} -D n=4000 -D m=4000 $repository/tests/programs/model/loops.c",
        f"eaves model --json {HASWELL} --sweep N=1000..1001 --predict-only --incore 4,6 {TRIAD}",
        f"eaves model --json -m $stored/machine.toml -D N=1000 --validate --incore 4,6 {TRIAD}",
    ],
    "validate": ["eaves validate --json -g FLOPS_DP -g CPI -g TIME --kernel triad --level L1 || [ $? = 1 ]"],
    "power-info": ["eaves power --info --json", "eaves power --info --json --root clocks"],
    "freq": ["eaves freq --json", "eaves freq --json --root clocks"],
    "freq-measure": ["eaves freq --measure --json -C N:0"],
    "smt": ["eaves smt --json"],
    "top": ["eaves top --json -g CPI -t 20ms"],
    "doctor": ["eaves doctor --json"],
}
ON_TWO_CPUS = {
    "bench": [f"eaves bench load --plain --scale -C N:0-1 --size 1MiB {BRIEFLY}"],
    "bench-latency-loaded": [f"eaves bench latency --loaded -C N:0-1 --size 1MiB {BRIEFLY}"],
    "bench-barrier": [f"eaves bench barrier -C N:0-1 {BRIEFLY}"],
    "bench-c2c": [f"eaves bench c2c -C N:0-1 {BRIEFLY}"],
    "bench-smt": [f"eaves bench smt -C N:0-1 {BRIEFLY}"],
    "tune": [f"eaves tune {TO_STDOUT} --budget 1h --set A=1 -- true", f"eaves tune {TO_STDOUT} --try threads -- true"],
    "smt-compare": [f"eaves smt compare {TO_STDOUT} --siblings $(eaves cpus N:0-1) --copies -r 3 -- true"],
}
MPIRUN = f"eaves mpirun {TO_STDOUT} --launcher mpich -n 2 --oversubscribe"
WITH_MPI = {
    "mpirun-dry-run": [f"{MPIRUN} --dry-run -- true"],
    "job": [f"{MPIRUN} -g OS -m --audit -- ./marked", f"{MPIRUN} --audit -- true"],
    "stat": ["mpirun.mpich -n 2 eaves stat -g OS -o stat-%r.json -- true; cat stat-1.json"],
    "pin": ["mpirun.mpich -n 1 eaves pin -C N -o pin-%r.json -- true; cat pin-0.json"],
}

# The files below sys/devices/system/cpu of a machine whose clocks can be set.
POLICY, UNCORE = "cpufreq/policy0", "intel_uncore_frequency/package_00_die_00"
CLOCKS = {
    "online": "0",
    "cpu0/topology/thread_siblings_list": "0",
    f"{POLICY}/affected_cpus": "0",
    f"{POLICY}/scaling_driver": "intel_pstate",
    f"{POLICY}/scaling_governor": "powersave",
    **{f"{POLICY}/{limit}_freq": "2000000" for limit in ("scaling_min", "scaling_max", "cpuinfo_min", "cpuinfo_max")},
    **{f"{UNCORE}/{limit}_freq_khz": "2000000" for limit in ("min", "max", "initial_min", "initial_max")},
}


class Outputs(InDirectory):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shell("cc -O2 -g -pthread $stored/marked.c $(eaves sdk --cflags --libs) -o marked")
        for root, files in ("clocks", CLOCKS), ("bare", {"online": "0"}):
            for name, text in files.items():
                path = cls.directory / root / "sys/devices/system/cpu" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)

    def assert_fits(self, name, document):
        if found := faults(name, document):
            self.fail("\n".join(found))

    def assert_all_fit(self, cases):
        for name, scripts in cases.items():
            for script in scripts:
                with self.subTest(script):
                    self.assert_fits(name, self.json(script))

    def test_commands_that_run_anywhere(self):
        self.assert_all_fit(ANYWHERE)

    def test_commands_that_need_two_cpus(self):
        self.need_two_cpus()
        self.assert_all_fit(ON_TWO_CPUS)

    def test_commands_that_need_an_mpi_launcher(self):
        self.need_tool("mpirun.mpich")
        self.assert_all_fit(WITH_MPI)

    def test_each_line_of_a_timeline(self):
        self.shell("eaves stat -g OS -g CPI -t 20ms -o t.json -- sh -c 'until [ -s t.json ]; do sleep 0.02; done'")
        lines = [json.loads(line) for line in (self.directory / "t.json").read_text().splitlines()]
        self.assertTrue("time" in lines[0] and "time" not in lines[-1])
        for line in lines:
            self.assert_fits("timeline", line)

    def commands_with_json(self, command):
        text = self.shell(f"{command} -h")
        if re.search(r"^ +--json\b", text, re.MULTILINE):
            yield command
        listed = re.search(r"^(?:Commands|Studies):\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL)
        for name in re.findall(r"^  (\S+)", listed[1] if listed else "", re.MULTILINE):
            if name not in ("help", "likwid"):
                yield from self.commands_with_json(f"{command} {name}")

    def test_each_command_with_json_is_in_the_title_of_a_schema(self):
        titles = (title for name in OUTPUTS for title in PUBLISHED[name]["title"].split(", "))
        described = {re.split(r" [-A-Z]", title)[0] for title in titles}
        self.assertEqual(set(self.commands_with_json("eaves")), described)


class Schemas(unittest.TestCase):
    def test_each_schema_is_valid(self):
        for schema in PUBLISHED.values():
            Draft202012Validator.check_schema(schema)

    def test_each_schema_is_tested_here_or_in_the_guest(self):
        guest = (REPOSITORY / "tests/guest/inside/control/json.sh").read_text()
        in_guest = re.findall(r"^document (\S+)", guest, re.MULTILINE)
        self.assertEqual({*ANYWHERE, *ON_TWO_CPUS, *WITH_MPI, "timeline", *in_guest}, OUTPUTS)

    def test_the_manual_lists_each_schema(self):
        manual = (REPOSITORY / "docs/formats.md").read_text()
        self.assertEqual(set(re.findall(r"schemas/(\S+)\.schema\.json", manual)), set(PUBLISHED))

    def test_every_schema_allows_additional_fields(self):
        for name, schema in PUBLISHED.items():
            self.assertNotRegex(json.dumps(schema), r'Properties": false', name)

    def test_a_new_field_passes_as_published_and_fails_these_tests(self):
        text = (STORED / "stat.json").read_text()
        # The field is added to the root, behind a reference, in a map's value, and beside a shared part.
        for neighbour in "runs", "signal", "formula", "tid":
            document = json.loads(text.replace(f'"{neighbour}":', f'"later": 1, "{neighbour}":'))
            self.assertEqual(faults("stat", document, strict=False), [])
            self.assertIn("'later'", faults("stat", document)[0])

    def test_a_wrong_value_and_a_lost_field_fail(self):
        text = (STORED / "stat.json").read_text()
        for old, new, fault in ('"perturbed"', '"guessed"', "'guessed' is not one of"), ('"tid"', '"x"', "'tid'"):
            self.assertIn(fault, faults("stat", json.loads(text.replace(old, new)), strict=False)[0])
