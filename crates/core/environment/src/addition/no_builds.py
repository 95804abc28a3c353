"""Keeps uv and Poetry from running a build back end while they lock.

`fix LOCK` gives each local project a version where its build would, `restore LOCK` takes that away
again, and `poetry ARGUMENT...` is Poetry without its last way to learn a package's needs.
"""

from __future__ import annotations

import importlib
import re
import sys
from pathlib import Path
from typing import NoReturn

STAND_IN = b'version = "999999"'
DYNAMIC = re.compile(rb"""^(dynamic\s*=\s*\[[^\]]*?)["']version["']\s*,?""", re.MULTILINE)


def fix(lock: Path) -> None:
    for manifest in list(lock.parent.rglob("pyproject.toml")):
        text = manifest.read_bytes()
        manifest.with_suffix(".original").write_bytes(text)
        manifest.write_bytes(DYNAMIC.sub(STAND_IN + rb"\n\1", text, count=1))


def restore(lock: Path) -> None:
    for original in list(lock.parent.rglob("pyproject.original")):
        original.replace(original.with_suffix(".toml"))
    lock.write_bytes(lock.read_bytes().replace(STAND_IN + b"\n", b""))


def refuse(path: Path) -> NoReturn:
    sys.exit(
        f"error: only its build script knows what {path.name} needs, and that may not run here."
    )


def poetry() -> None:
    inspection = vars(importlib.import_module("poetry.inspection.info"))
    if "get_pep517_metadata" not in inspection:
        sys.exit("error: this version of Poetry cannot be kept from running build scripts.")
    inspection["get_pep517_metadata"] = refuse
    sys.exit(importlib.import_module("poetry.console.application").main())


if __name__ == "__main__":
    command = sys.argv.pop(1)
    if command == "poetry":
        poetry()
    else:
        {"fix": fix, "restore": restore}[command](Path(sys.argv[1]))
