"""Fetches one project's packages into its folder of the layer.

venv/             the packages that have wheels, installed
sources/NAME/     each of the others, with the wheels that build it
wheels/           the wheels that build the project itself
"""

from __future__ import annotations

import contextlib
import json
import shutil
import sys
from pathlib import Path
from typing import Any

import locks
from order import Failure, Order, name_of, problem, run, tell
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename
from resolver import Resolver
from sources import Source, download, hashes_of

# Packages that are compiled against a library, and conda-forge's package of it.
LIBRARIES = {
    "lxml": "libxslt",
    "mysqlclient": "mysql-devel",
    "psycopg-c": "libpq",
    "psycopg2": "libpq",
    "psycopg2-binary": "libpq",
    "pycairo": "cairo",
    "pycurl": "libcurl",
    "pygraphviz": "graphviz",
    "python-ldap": "openldap",
}


def choose(order: Order, resolver: Resolver) -> dict[str, Any]:
    """The packages to install, by name."""
    wanted, constraints, options = order.requirements, order.constraints, []
    try:
        if order.lock == "uv.lock":
            wanted, constraints, options = locks.export_uv(order), [], ["--no-deps"]
        elif order.lock:
            pins = {name_of(line): line for line in locks.pins(order.lock)}
            wanted = [locks.pinned(line, pins.get(name_of(line))) for line in wanted]
            constraints = constraints + [line for line in pins.values() if " @ " not in line]
    except (Failure, ValueError, KeyError) as error:
        problem(f"{order.lock} cannot be read, so the newest versions stand in: {error}")
    # The resolver takes a source by its URL only as a requirement.
    wanted = wanted + [it for it in order.overrides if " @ " in it and not options]
    packages = resolver.as_then(
        resolver.checked(wanted),
        *options,
        constraints=resolver.checked(constraints),
        overrides=[] if options else resolver.checked(order.overrides),
        excludes=order.own,
    )

    def is_missing(line: str) -> bool:
        return name_of(line) not in packages and name_of(line) not in order.own

    # With uv's lock file, tox and requirements files may still name what it lacks.
    unlocked = [it for it in order.requirements if options and " @ " not in it]
    tools = resolver.as_then(
        resolver.checked(list(filter(is_missing, unlocked + order.tools))),
        constraints=[
            f"{name}=={it['version']}" for name, it in packages.items() if "version" in it
        ],
        excludes=order.own + [name for name, it in packages.items() if not it.get("wheels")],
    )
    return {**tools, **packages}


def install_wheels(resolver: Resolver, venv: str, packages: dict[str, Any]) -> None:
    lines = []
    for name, package in packages.items():
        if "archive" in package:
            lines.append(f"{name} @ {package['archive']['url']}")
        elif package.get("wheels"):
            pin = f"{name}=={package['version']}"
            lines.append(locks.with_hashes(pin, resolver.allowed_hashes(package)))
    run(
        *("uv", "pip", "install", "--no-config", "--no-deps", "--only-binary", ":all:"),
        *("--python", venv, *resolver.index_options()),
        *("--requirements", resolver.write("install.txt", lines)),
    )


def keep_wheels(resolver: Resolver, wanted: list[str], folder: Path) -> None:
    """Downloads what a build will ask for."""
    folder.mkdir(parents=True, exist_ok=True)
    ranks = {tag: rank for rank, tag in enumerate(sys_tags())}

    def rank(wheel: dict[str, Any]) -> int:
        name = wheel.get("name") or wheel["url"].rsplit("/", 1)[-1]
        return min(ranks.get(tag, len(ranks)) for tag in parse_wheel_filename(name)[3])

    for name, package in resolver.most_of(resolver.checked(wanted)).items():
        if not package.get("wheels"):
            problem(f"A build needs {name}, which has no wheel.")
            continue
        wheel = min(package["wheels"], key=rank)
        file = download(wheel["url"], hashes_of(wheel))
        shutil.move(str(file), folder / file.name)


def add_compiler(order: Order, sources: dict[str, Source]) -> None:
    """Only now is it known that there is something to compile."""
    compiled = {name: source for name, source in sources.items() if source.is_compiled()}
    libraries = [LIBRARIES[name] for name in compiled if name in LIBRARIES]
    if any((source.root / "Cargo.toml").exists() for source in compiled.values()):
        problem("A package has no wheel and is written in Rust, whose crates are not fetched.")
    has_compiler = (shutil.which("cc") or "").startswith("/opt/airlock/")
    if libraries or (compiled and not has_compiler):
        prefix = Path(order.home).with_name("cc")
        run(
            *("micromamba", "install" if prefix.exists() else "create", "--yes", "--quiet"),
            *("--no-rc", "--override-channels", "--channel", order.channel),
            *("--prefix", str(prefix), *order.compiler, *libraries),
        )


def fetch(order: Order) -> None:
    home, resolver = Path(order.home), Resolver(order)
    venv = str(home / "venv")
    (home / "wheels").mkdir(parents=True)
    run("uv", "venv", "--no-config", "--no-project", "--python", sys.executable, venv)
    packages = choose(order, resolver)
    for wanted in {tuple(it) for it in order.builds_with}:
        keep_wheels(resolver, list(wanted), home / "wheels")

    unbuilt = [
        name for name, it in packages.items() if not it.get("wheels") and "archive" not in it
    ]
    sources = {name: resolver.sources[name] for name in unbuilt}
    add_compiler(order, sources)
    for name, source in sources.items():
        if name in order.scripts:
            install = ("uv", "pip", "install", "--no-config", "--no-deps", "--no-sources")
            only = ("--only-binary", ":all:", "--no-binary", name)
            run(*install, *only, "--python", venv, *resolver.index_options(), str(source.root))
            continue
        folder = home / "sources" / name
        keep_wheels(resolver, source.builds_with(), folder / "wheels")
        (folder / "subdirectory").write_text(source.subdirectory)
        shutil.copytree(source.folder, folder / "source", symlinks=True)

    # After this the environment's interpreter must not start: it would run the wheels' .pth files.
    install_wheels(resolver, venv, packages)
    compile_all = ("-m", "compileall", "-qq", "-j", "0", "--invalidation-mode", "unchecked-hash")
    with contextlib.suppress(Failure):
        run(sys.executable, "-I", *compile_all, "-x", "/tests?/", f"{venv}/lib")
    if "pytest" in packages:
        tell("installed", f"pytest {packages['pytest'].get('version', '')}")


if __name__ == "__main__":
    try:
        fetch(Order(**json.loads(Path(sys.argv[1]).read_text())))
    except (Failure, OSError) as error:
        sys.exit(str(error))
