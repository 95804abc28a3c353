"""Reads each kind of lock file as lines of a requirements file."""

from __future__ import annotations

import json
import platform
import sys
from pathlib import Path
from typing import Any

import tomli
from order import Failure, Order, name_of, problem, run
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version


def export_uv(order: Order) -> list[str]:
    """All that the chosen groups and extras need. One that conflicts with another is left out."""

    def export(options: list[str]) -> str:
        return run(
            *("uv", "export", "--frozen", "--offline", "--no-config", "--no-build", "--quiet"),
            *("--python", sys.executable, "--all-packages", "--no-default-groups"),
            *("--no-emit-local", "--no-header", "--no-annotate", *options),
        )

    chosen = sorted(set(order.chosen), key=lambda option: ("test" not in option, option))
    try:
        text = export(chosen)
    except Failure:
        kept: list[str] = []
        text = export(kept)
        for option in chosen:
            try:
                text = export([*kept, option])
                kept.append(option)
            except Failure as failure:
                if "conflict" in str(failure) or "incompatible" in str(failure):
                    problem(f"uv's `{option}` is left out: {failure.cause()}")
    return [line for line in text.replace("\\\n", " ").splitlines() if line[:1].isalnum()]


def pins(lock: str) -> list[str]:
    """The version of each package that Poetry, PDM, Pipenv or pip has locked for this Python."""
    text = Path(lock).read_text(encoding="utf-8-sig")
    if lock == "Pipfile.lock":
        document = json.loads(text)
        locked = {**document.get("develop", {}), **document.get("default", {})}
        return [
            with_hashes(name + entry["version"], entry.get("hashes", []))
            for name, entry in locked.items()
            if "version" in entry
        ]
    document = tomli.loads(text)
    # Before Poetry 1.3, the files were listed apart from their packages.
    apart = {
        name_of(name): it for name, it in document.get("metadata", {}).get("files", {}).items()
    }
    packages = [it for it in document.get("package", document.get("packages", [])) if fits(it)]
    lines = {}
    for package in sorted(packages, key=lambda it: Version(it["version"])):
        name, source = name_of(package["name"]), package.get("source", {})
        if source.get("type") == "git":
            folder = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
            lines[name] = f"{name} @ git+{source['url']}@{source['resolved_reference']}{folder}"
        elif source.get("type", "legacy") == "legacy" and not {"git", "path"} & set(package):
            hashes = [
                it["hash"] for it in package.get("files", apart.get(name, [])) if "hash" in it
            ]
            for file in [*package.get("wheels", []), package.get("sdist", {})]:
                hashes += [f"{kind}:{value}" for kind, value in file.get("hashes", {}).items()]
            lines[name] = with_hashes(f"{name}=={package['version']}", hashes)
    return list(lines.values())


def pinned(line: str, pin: str | None) -> str:
    """The requirement with its own extras and marker, and the lock file's version."""
    if pin is None:
        return line
    requirement, locked = (Requirement(it.split("--hash")[0].strip()) for it in (line, pin))
    requirement.specifier, requirement.url = locked.specifier, locked.url
    return str(requirement)


def with_hashes(line: str, hashes: list[str]) -> str:
    return " ".join([line, *(f"--hash={it}" for it in hashes if it.startswith("sha256:"))])


def fits(package: dict[str, Any]) -> bool:
    """A lock file can hold a package in several versions, each for other Pythons."""
    marker = package.get("markers", package.get("marker"))
    markers = list(marker.values()) if isinstance(marker, dict) else [marker]
    pythons = package.get("python-versions", package.get("requires_python", ""))
    try:
        here = platform.python_version()
        allowed = any(SpecifierSet(it).contains(here) for it in pythons.split("||"))
    except InvalidSpecifier:
        allowed = True
    return "version" in package and allowed and any(map(may_hold, markers))


def may_hold(marker: str | None) -> bool:
    return not marker or "extra" in marker or "groups" in marker or Marker(marker).evaluate()
