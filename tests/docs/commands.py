"""Runs the manual's commands as an unprivileged user, each page in a directory of its own.

A command must end with status 0, unless exceptions.toml says otherwise.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from pages import PAGES, REPOSITORY, commands, prose

HERE = Path(__file__).resolve().parent
KEYS = {"skip", "replace", "status", "says", "may_refuse", "then"}
NOBODY = 65534
# The timeout only catches hangs, as a loaded machine may take many times as long as an idle one.
MOST_SECONDS = 600
# These could change the machine or reach another, some even without privileges. None is ever run.
FORBIDDEN = re.compile(
    r"""memsweep | \bfreq\b.*\bset\b | \b(smt|prefetch)\b.*\b(on|off)\b | \brestore\b | \bpower\b.*--sweep
      | setFrequencies | likwid[- ]features | likwid[- ]pin\b.*\s(-\w*S|--sweep)
      | mpi(run|exec)\b.*\s(-H|-f|--?host)
      | (^|[\s(/])(sudo|su|sysctl|systemctl|apt|apt-get|pip|micromamba|curl|wget|ssh|srun|sbatch)\s""",
    re.VERBOSE,
)


class User:
    """A user with a separate home directory, who gets only the eaves under test from this environment."""

    def __init__(self, home):
        self.home = home
        self.rights = ["setpriv", "--no-new-privs"]
        (home / "bin").mkdir()
        shutil.copy(os.environ["EAVES"], home / "bin/eaves")
        shutil.copytree(HERE / "fixtures", home / "fixtures")
        for name in ("docs", "examples", "tests/data/stored"):
            shutil.copytree(REPOSITORY / name, home / "fixtures" / name)
        if os.getuid() == 0:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
            self.rights += [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    def run(self, script, directory):
        """Returns the command's exit status and all of its output."""
        prefix = self.home / ".local"
        path = f"{self.home}/bin:{prefix}/bin:/usr/bin:/bin"
        environment = {"HOME": self.home, "TMPDIR": self.home, "PREFIX": prefix, "PATH": path, "LANG": "C.UTF-8"}
        limit = ["timeout", "--verbose", "--kill-after=10", str(MOST_SECONDS)]
        # The output goes to a file, because a background process would hold a pipe open.
        with tempfile.TemporaryFile() as output:
            done = subprocess.run(
                [*self.rights, *limit, "bash", "-e", "-o", "pipefail", "-c", script],
                cwd=self.home / directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            output.seek(0)
            return done.returncode, output.read().decode(errors="replace")

    def must(self, script, directory="."):
        status, output = self.run(script, directory)
        if status:
            sys.exit(f"{output}`{script}` ended with status {status}")
        return output


def as_run(command, exception):
    for shown, instead in exception.get("replace", {}).items():
        command = command.replace(shown, instead)
    return command


def faults_of_exceptions(exceptions):
    shown = {page.name: list(commands(page)) for page in PAGES}
    for name, table in exceptions.items():
        for command, exception in table.items():
            if command not in shown.get(name, []):
                yield f"exceptions.toml: {name} no longer shows `{command}`"
            for key in exception.keys() - KEYS:
                yield f"exceptions.toml: `{command}` has the unknown key {key}"
            for text in exception.get("replace", {}):
                if text not in command:
                    yield f"exceptions.toml: `{command}` has no `{text}` to replace"
    for name in shown:
        for command in shown[name]:
            exception = exceptions.get(name, {}).get(command, {})
            if not exception.get("skip") and FORBIDDEN.search(as_run(command, exception)):
                yield f"{name}: `{command}` may change this machine or reach another; skip it in exceptions.toml"


def faults_of_mentions(page, user):
    """A command within a sentence is often a fragment, so only its names are looked up in the help."""
    for name, rest in sorted(set(re.findall(r"`eaves\s([a-z]+)([^`]*)`", prose(page)))):
        own_words = re.split(r"\s--\s", rest)[0]
        inner = re.match(r"\s[a-z0-9]+\b|", own_words)[0].strip()
        status, known = user.run(f"eaves help {name} && {{ eaves help {name} {inner} || true; }}", ".")
        unknown = set(re.findall(r"(?<=\s)--[a-z-]+", own_words)) - set(re.findall(r"--[a-z-]+", known))
        if status or unknown:
            yield f"{page.name}: `eaves {name}{rest}`: eaves has no {', '.join(unknown) or name}"


def is_expected(status, output, exception):
    if status in (1, 125) and "may_refuse" in exception:
        return re.search(exception["may_refuse"], output)
    return status == exception.get("status", 0) and re.search(exception.get("says", ""), output)


def faults_of_commands(page, exceptions, user):
    """Stops at the first failure, because later commands may need the failed command's files."""
    user.must(f"cp -r prepared {page.name}")
    exports = ""
    for shown in commands(page):
        exception = exceptions.get(shown, {})
        if "skip" in exception:
            print(f"SKIPPED {page.name}: {shown}: {exception['skip']}")
            continue
        command, start = as_run(shown, exception), time.monotonic()
        status, output = user.run(exports + command, page.name)
        print(f"{time.monotonic() - start:5.1f} s {page.name}: {command}", flush=True)
        with open(user.home / page.name / "printed", "a") as printed:
            printed.write(output)
        if not is_expected(status, output, exception):
            yield f"{output}{page.name}: `{command}` ended with status {status}; expected {exception or 0}"
            return
        if "then" in exception and user.run(exception["then"], page.name)[0]:
            yield f"{output}{page.name}: after `{command}`, this failed:\n{exception['then']}"
            return
        if command.startswith("export "):
            exports += command + "\n"


def main(names):
    exceptions = tomllib.loads((HERE / "exceptions.toml").read_text())
    faults = list(faults_of_exceptions(exceptions))
    faults += [f"there is no page {name}" for name in set(names) - {page.name for page in PAGES}]
    if faults:
        sys.exit("\n".join(faults))
    # The tutorial measures the machine, so the other pages need not measure it again.
    pages = sorted((page for page in PAGES if page.name in names or not names), key=lambda it: it.stem != "tutorial")
    with tempfile.TemporaryDirectory() as home:
        user = User(Path(home))
        user.must("fixtures/prepare prepared")
        for page in pages:
            faults += faults_of_mentions(page, user)
            faults += faults_of_commands(page, exceptions.get(page.name, {}), user)
    if faults:
        sys.exit("\n".join(faults))
    print(f"commands: those of {len(pages)} pages passed")


if __name__ == "__main__":
    main(sys.argv[1:])
