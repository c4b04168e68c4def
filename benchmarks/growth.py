"""Runs eaves at a usual size and at ten times that, and fails where time or memory grow faster than the input.

usage: growth.py EAVES [CASE]...

Time is the CPU time of eaves and its children, and memory the largest resident set among them: the least of three runs.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MACHINE = ["--machine", "haswell-ep-2695v3"]
# Linear growth is tenfold at most. The rest is room for noise and for caches that the larger run outgrows.
MOST_GROWTH = 15
MARKED = (ROOT / "tests/programs/count/crowd.c").read_text()


def written(name: str, text: str) -> str:
    Path(name).write_text(text)
    return name


def compiled(text: str) -> str:
    flags = subprocess.check_output([EAVES, "sdk", "--cflags", "--libs"], text=True).split()
    subprocess.run(["cc", "-g", "-O0", "-pthread", written("program.c", text), "-o", "program", *flags], check=True)
    return "./program"


def marked(threads: int, regions: int) -> list[str]:
    return ["stat", "-m", "-g", "OS", "-o", "out.json", "--", compiled(MARKED), str(threads), str(regions)]


def timeline(samples: int) -> list[str]:
    return ["stat", "-t", "2ms", "-o", "out.json", "--", "sleep", str(samples * 0.002)]


def ranks(size: int) -> list[str]:
    document = json.loads((ROOT / "tests/data/stored/1/ranks/0.json").read_text())
    for rank in range(size):
        document["rank"].update(rank=rank, size=size, host=f"n{rank // 4}")
        written(f"{rank}.json", json.dumps(document))
    return ["merge", ".", "--json"]


def metrics(count: int) -> list[str]:
    group = "".join(f"metrics.m{n}.formula = '{n} * cpu_seconds / seconds'\n" for n in range(count))
    return ["stat", "-m", "-g", written("group.toml", group), "-o", "out.txt", "--", compiled(MARKED), "4", "10"]


def sweeps(count: int, size: str) -> str:
    """Generates C functions of ten lines each, which `main` calls."""
    function = """void f{0}(int n, double *a, double *b)
{{
    for (int j = 1; j < n - 1; j++) {{
        for (int i = 1; i < n - 1; i++) {{
            double sum = b[j * n + i - 1] + b[j * n + i + 1];
            a[j * n + i] = sum * {0}.5;
        }}
    }}
}}
"""
    calls = "".join(f"    f{n}({size}, a, b);\n" for n in range(count))
    functions = "".join(map(function.format, range(count)))
    return f"double a[{size} * {size}], b[{size} * {size}];\n{functions}int main(void) {{\n{calls}}}\n"


def model(name: str, text: str) -> list[str]:
    return ["model", written(name, text), *MACHINE, "--incore", "counts", "--json"]


def nests(count: int) -> list[str]:
    nest = "for (int j = 1; j < 899; j++) for (int i = 1; i < N; i++) a[j][i] = b[j - 1][i] + b[j + 1][i];\n"
    return model("f.c", f"#define N 900\ndouble a[900][N], b[900][N];\nvoid f(void) {{\n{nest * count}}}\n")


def fortran(lines: int) -> list[str]:
    procedure = """subroutine f{0}(a, b, n)
  integer :: n, i, j
  real(8) :: a(n, n), b(n, n)
  do j = 2, n - 1
    do i = 2, n - 1
      a(i, j) = (b(i - 1, j) + b(i + 1, j)) * {0}.5d0
    end do
  end do
end subroutine
"""
    calls = "".join(f"  call f{n}(a, b, 900)\n" for n in range(lines // 10))
    main = f"program main\n  real(8) :: a(900, 900), b(900, 900)\n{calls}end program\n"
    return model("f.f90", "".join(map(procedure.format, range(lines // 10))) + main)


def snapshot(cpus: int) -> str:
    """Generates a snapshot whose sockets have 32 cores with two threads each."""
    top = "sys/devices/system/cpu"
    files, directories = {f"{top}/online": f"0-{cpus - 1}"}, {top: [f"cpu{cpu}" for cpu in range(cpus)]}
    for cpu in range(cpus):
        own, core, socket = f"{top}/cpu{cpu}", f"{cpu & ~1}-{cpu | 1}", f"{cpu & ~63}-{cpu | 63}"
        places = {"physical_package_id": str(cpu // 64), "core_siblings_list": socket, "thread_siblings_list": core}
        files |= {f"{own}/topology/{name}": value for name, value in places.items()}
        directories[f"{own}/cache"] = ["index0", "index1", "index2"]
        for index, (size, sharers) in enumerate([("32K", core), ("1024K", core), ("32768K", socket)]):
            cache = {"level": str(index + 1), "type": "Unified", "size": size, "shared_cpu_list": sharers}
            cache |= {"coherency_line_size": "64", "ways_of_associativity": "8"}
            files |= {f"{own}/cache/index{index}/{name}": value for name, value in cache.items()}
    return written("snapshot.json", json.dumps({"eaves_snapshot": 1, "directories": directories, "files": files}))


def hosts(count: int) -> list[str]:
    layout = ["-H", f"n[1-{count}]", "--per-node", "8", "--launcher", "srun", "--root", snapshot(64)]
    return ["mpirun", *layout, "--dry-run", "--json", "--", "true"]


CASES: dict[str, tuple[int, Callable[[int], list[str]]]] = {
    "regions": (1000, lambda size: marked(4, size)),
    "threads": (300, lambda size: marked(size, 4)),
    "samples": (200, timeline),
    "ranks": (1000, ranks),
    "hosts": (500, hosts),
    "metrics": (100, metrics),
    "c": (1000, lambda size: model("f.c", sweeps(size // 10, "900"))),
    "fortran": (1000, fortran),
    "nests": (20, nests),
    "cpus": (512, lambda size: ["topo", "--root", snapshot(size)]),
    "loops": (
        100,
        lambda size: ["report", "--replay", *MACHINE, "-o", "out.html", "--", compiled(sweeps(size // 2, "100"))],
    ),
}


def cost(arguments: list[str]) -> tuple[float, float]:
    """Returns seconds and MB. GNU time starts the command, as a direct child would be charged Python's memory."""
    command = ["time", "--format=%M", "--output=peak", EAVES, *arguments]
    before = cpu_seconds_of_children()
    ran = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert ran.returncode == 0, ran.stderr
    return cpu_seconds_of_children() - before, int(Path("peak").read_text()) * 1024 / 1e6


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def least_cost(prepare: Callable[[int], list[str]], size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        arguments = prepare(size)
        return min(cost(arguments) for _ in range(3))


EAVES = str(Path(sys.argv[1]).resolve())
steepest = 0.0
print("| case | size | CPU time, s | growth | memory, MB | growth |\n| --- | --- | --- | --- | --- | --- |")
for case in sys.argv[2:] or CASES:
    usual, prepare = CASES[case]
    (seconds, megabytes), (more_seconds, more_megabytes) = (least_cost(prepare, size) for size in (usual, 10 * usual))
    steepest = max(steepest, more_seconds / seconds, more_megabytes / megabytes)
    print(
        f"| {case} | {usual:,} → {10 * usual:,} | {seconds:.3f} → {more_seconds:.3f} | {more_seconds / seconds:.1f}× "
        f"| {megabytes:.0f} → {more_megabytes:.0f} | {more_megabytes / megabytes:.1f}× |",
        flush=True,
    )
sys.exit(steepest > MOST_GROWTH)
