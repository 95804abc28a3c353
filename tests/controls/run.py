"""Takes each guard of guards.toml away in turn, and requires a test to notice.

It works on a clone of HEAD with a build folder of its own, so that no weakened program lands where
a real one is looked for.
"""

import argparse
import os
import re
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WORK = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "controls"
CLONE = WORK / "source"
INVARIANTS = range(1, 16)
BUILD_SECONDS, TEST_SECONDS = 3600, 900


@dataclass(frozen=True)
class Control:
    invariant: int
    what: str
    file: str
    guard: str
    without: str
    suite: str
    test: str
    says: str


class Broken(Exception):
    """A control that shows nothing."""


def misfits(controls: list[Control]) -> list[str]:
    """What keeps the list from describing today's code and threat model."""
    rows = (ROOT / "docs/security.md").read_text().splitlines()
    covered = {control.invariant for control in controls}
    found = [f"invariant {number} has no control" for number in INVARIANTS if number not in covered]
    for control in controls:
        path = ROOT / control.file
        if not path.is_file() or path.read_text().count(control.guard) != 1:
            found.append(f"{control.file} must hold this exactly once: {control.guard}")
        if not control.says:
            found.append(f"say how the test fails when {control.what}")
        start = f"| {control.invariant} |"
        if not any(row.startswith(start) and f"`{control.test}`" in row for row in rows):
            found.append(f"docs/security.md lacks {control.test} at invariant {control.invariant}")
    return found


def clone_head() -> None:
    CLONE.mkdir(parents=True, exist_ok=True)
    for step in (["init"], ["fetch", str(ROOT), "HEAD"], ["checkout", "--force", "FETCH_HEAD"]):
        subprocess.run(["git", *step, "--quiet"], cwd=CLONE, check=True, timeout=TEST_SECONDS)


def cargo(log: Path, seconds: int, verb: str, *arguments: str) -> bool:
    # Under CI, a test that this machine cannot run fails instead of passing.
    environment = os.environ | {"CARGO_TARGET_DIR": str(WORK / "build"), "CI": "true"}
    command = ["cargo", verb, "--workspace", "--locked", *arguments]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=CLONE, env=environment, stdout=output, stderr=output, process_group=0
        )
        try:
            return process.wait(seconds) == 0
        except subprocess.TimeoutExpired:
            raise Broken(f"cargo {verb} took more than {seconds} s") from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def passes(control: Control, log: Path) -> bool:
    suite = ["--lib"] if control.suite == "lib" else ["--test", control.suite]
    if not cargo(log, BUILD_SECONDS, "build", "--bins", "--test", "e2e"):
        raise Broken("it does not compile")
    cargo(log, TEST_SECONDS, "test", *suite, control.test)
    counts = re.findall(r"^test result: \w+\. (\d+) passed; (\d+) failed", log.read_text(), re.M)
    passed, failed = (sum(int(count[column]) for count in counts) for column in (0, 1))
    if passed + failed != 1:
        raise Broken(f"{passed + failed} tests ran, not one")
    return passed == 1


def require_noticed(control: Control, log: Path) -> None:
    path = CLONE / control.file
    whole = path.read_text()
    if whole.count(control.guard) != 1:
        raise Broken("the guard is not in HEAD as it is listed; commit it first")
    path.write_text(whole.replace(control.guard, control.without))
    try:
        if passes(control, log):
            raise Broken("the test still passes")
    finally:
        path.write_text(whole)
    if control.says not in log.read_text():
        raise Broken(f"the test fails, but does not say: {control.says}")


def run(controls: list[Control]) -> bool:
    clone_head()
    logs = {control: WORK / f"{n}-{control.test}.log" for n, control in enumerate(controls)}
    print("Building a clone of HEAD, and running the tests with every guard in place.", flush=True)
    for control, log in logs.items():
        try:
            if not passes(control, log):
                raise Broken("the test fails")
        except Broken as why:
            sys.exit(f"With every guard in place, {why}. See {log}")
    noticed = 0
    for control, log in logs.items():
        try:
            require_noticed(control, log)
            verdict, noticed = "noticed", noticed + 1
        except Broken as why:
            verdict = f"NOT SHOWN: {why}. See {log}"
        print(f"{control.invariant:>2}  {control.what}: {verdict}", flush=True)
    print(f"{noticed} of {len(controls)} were noticed.")
    return noticed == len(controls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only see that the list fits the code")
    parser.add_argument("invariants", nargs="*", type=int, help="all of them, if none is named")
    arguments = parser.parse_args()
    if not set(arguments.invariants) <= set(INVARIANTS):
        parser.error(f"the invariants are numbered from 1 to {INVARIANTS[-1]}")
    entries = tomllib.loads((HERE / "guards.toml").read_text())["control"]
    controls = [Control(**entry) for entry in entries]
    if found := misfits(controls):
        sys.exit("\n".join(["Bring tests/controls/guards.toml up to date:", *found]))
    chosen = [it for it in controls if it.invariant in (arguments.invariants or INVARIANTS)]
    if not arguments.check and not run(chosen):
        sys.exit(1)


if __name__ == "__main__":
    main()
