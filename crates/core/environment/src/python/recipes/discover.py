"""Runs setup.py as far as its call of setup(), and prints the requirements that it passes."""

from __future__ import annotations

import importlib
import json
import os
import runpy
import sys
from collections.abc import Iterable
from unittest.mock import MagicMock

# Only the end of a step's output is kept.
MAX_BYTES = 7000
MAX_STAND_INS = 50
FOLDER = sys.argv[1]
# The modules that a setup.py may import without declaring them, and their packages.
KNOWN_TOOLS = {"Cython": "cython", "numpy": "numpy", "pybind11": "pybind11", "cffi": "cffi"}
BUILD_TOOLS: set[str] = set()


def lines(value: object) -> list[str]:
    if isinstance(value, str):
        stripped = (line.split(" #")[0].strip() for line in value.splitlines())
        return [line for line in stripped if line and not line.startswith("#")]
    if isinstance(value, MagicMock) or not isinstance(value, Iterable):
        return []
    return [line for item in value for line in lines(item if isinstance(item, str) else str(item))]


def report(**arguments: object) -> None:
    requires = lines(arguments.get("install_requires"))
    extras = {"test": lines(arguments.get("tests_require"))}
    declared = arguments.get("extras_require")
    for key, value in declared.items() if isinstance(declared, dict) else ():
        # An old way to write a marker is `extra:marker`.
        name, _, marker = key.partition(":")
        target = extras.setdefault(name, []) if name else requires
        target += [f"{it} ; {marker}" if marker and ";" not in it else it for it in lines(value)]
    name = arguments.get("name")
    found = {
        "folder": FOLDER,
        "name": name if isinstance(name, str) else None,
        "requires": requires,
        "builds_with": lines(arguments.get("setup_requires")) + sorted(BUILD_TOOLS),
        "extras": extras,
    }
    for extra in sorted(extras, key=lambda it: ("test" in it, -len(extras[it]))):
        if len(json.dumps(found)) > MAX_BYTES:
            del extras[extra]
    print("\nairlock-discovered:", json.dumps(found), file=sys.__stdout__, flush=True)
    os._exit(0)


def main() -> None:
    for module in ("setuptools", "distutils.core"):
        vars(importlib.import_module(module))["setup"] = report
    sys.argv = ["setup.py", "egg_info"]
    sys.path.insert(0, os.getcwd())
    for _ in range(MAX_STAND_INS):
        try:
            runpy.run_path("setup.py", run_name="__main__")
            break
        except ModuleNotFoundError as error:
            # Nothing is installed yet, and its requirements seldom depend on what it imports.
            missing = error.name or ""
            sys.modules[missing] = MagicMock(__path__=[], __spec__=None, __version__="999")
            BUILD_TOOLS.update(it for name, it in KNOWN_TOOLS.items() if name == missing)
    sys.exit("setup.py did not call setup().")


if __name__ == "__main__":
    main()
