"""What the plan asks to be fetched for one project, and how to answer."""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass


@dataclass
class Order:
    home: str
    """The project's folder in the layer."""
    cutoff: str | None
    """A date. Later releases are taken only if nothing else will do."""
    lock: str | None
    chosen: list[str]
    """Groups and extras, as options of `uv export`."""
    requirements: list[str]
    """The most needed first."""
    constraints: list[str]
    overrides: list[str]
    tools: list[str]
    """Added only where the requirements bring no package of that name."""
    builds_with: list[list[str]]
    own: list[str]
    """The names of the repository's packages, which never come from an index."""
    scripts: list[str]
    default_index: str | None
    private_indexes: list[str]
    indexes: list[str]
    channel: str
    compiler: list[str]


class Failure(Exception):
    """Its text is for people."""

    def cause(self) -> str:
        return " ".join(str(self).split("\nhint:")[0].split())


def run(*argv: str) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise Failure(done.stderr or done.stdout)
    return done.stdout


def problem(text: str) -> None:
    tell("problem", text)


def tell(kind: str, text: str) -> None:
    with open(os.environ["AIRLOCK_REPORT"], "a") as report:
        print(f"airlock-{kind}:", " ".join(text.split())[:380], file=report)


def name_of(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement.strip())[0]
    return re.sub(r"[-_.]+", "-", name).lower()
