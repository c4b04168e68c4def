"""Tests the binary interface on which programs built with an earlier eaves rely."""

import json

from harness import STORED, InDirectory, named

OLD_HEADER = "cc -O2 -pthread -I$stored/stub"


class Abi(InDirectory):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shell(f"FC=false eaves sdk install --likwid prefix; {OLD_HEADER} -c $stored/marked.c")

    def symbols(self, library):
        table = "--extern-only" if library.endswith(".a") else "--dynamic"
        listed = self.shell(f"nm {table} --defined-only --format=just-symbols prefix/lib/{library}")
        return set(listed.split())

    def test_libraries_have_exactly_the_listed_symbols(self):
        libraries = {
            "libeaves.a": [""],
            "libeaves-shared.so": [""],
            "liblikwid.so": ["", ".5", ".5.0", ".5.1", ".5.2", ".5.3", ".5.4"],
        }
        for name, versions in libraries.items():
            path = STORED / f"symbols/{name}.txt"
            listed = set(path.read_text().split())
            for version in versions:
                with self.subTest(name + version):
                    found = self.symbols(name + version)
                    self.assertEqual(listed - found, set(), "programs may use these")
                    self.assertEqual(found - listed, set(), f"add these to {path}, or hide them")

    def test_the_table_of_functions_keeps_its_layout(self):
        self.shell("cc -std=c11 -fsyntax-only -Iprefix/include $stored/layout.c")

    def assert_reports(self, link):
        """`link` is the rest of the command that links the old object into a program."""
        self.shell(f"{OLD_HEADER} marked.o {link} -o marked")
        self.assertEqual(self.shell("./marked"), "1 nan 1\n")
        for options in "-g OS", "-g FLOPS_DP --source exact":
            self.assertEqual(self.shell(f"eaves stat -m {options} -o r.json -- ./marked fork"), "0 100 2\n")
            regions = json.loads((self.directory / "r.json").read_text())["regions"]
            self.assertEqual([thread["calls"] for thread in named(regions, "triad")["threads"]], [100, 50, 25])
            self.assertEqual(len(named(regions, "both")["threads"]), 2)
        flops = [named(regions, name)["total"]["values"]["flops_dp"] for name in ("triad", "both")]
        self.assertEqual(flops, [175 * 2 * 4096, 150 * 2 * 4096])

    def test_a_program_with_the_old_stub_reports(self):
        self.assert_reports("$stored/stub/markers.c $stored/stub/load.c")

    def test_a_static_program_with_the_old_stub_reports(self):
        self.assert_reports("-static -Wl,--wrap=pthread_create $stored/stub/*.c")

    def test_an_old_object_links_with_todays_library(self):
        self.assert_reports("prefix/lib/libeaves.a")
