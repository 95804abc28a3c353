"""Resolves requirements with uv, which is never allowed to build a package.

To learn what a source archive needs, uv would run it. So it is told instead: first that the package
needs nothing, and then what the archive's own files say.
"""

from __future__ import annotations

import contextlib
import json
import re
import sys
import tempfile
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tomli
from order import Failure, Order, name_of, problem, run
from packaging.requirements import InvalidRequirement, Requirement
from sources import Source

MAX_ROUNDS = 100


class Resolver:
    def __init__(self, order: Order) -> None:
        self.order = order
        self.scratch = Path(tempfile.mkdtemp())
        # The packages that have no wheel.
        self.sources: dict[str, Source] = {}
        # The repository's requirements that come with hashes.
        self.hashed: list[tuple[Requirement, list[str]]] = []

    def allowed_hashes(self, package: dict[str, Any]) -> list[str]:
        return [
            digest
            for requirement, hashes in self.hashed
            if name_of(requirement.name) == package["name"]
            and requirement.specifier.contains(package["version"], prereleases=True)
            for digest in hashes
        ]

    def index_options(self) -> list[str]:
        order = self.order
        options = [f"--index={url}" for url in order.private_indexes + order.indexes]
        if order.default_index:
            options.append(f"--default-index={order.default_index}")
        # As pip does, but never so that a public package could take a private one's place.
        if not order.private_indexes and not order.default_index:
            options.append("--index-strategy=unsafe-first-match")
        return options

    def checked(self, lines: Sequence[str]) -> list[str]:
        """Those that apply here, with their hashes set aside and their URLs downloaded."""
        kept = []
        for line in lines:
            text, *hashes = (part.strip() for part in line.split("--hash="))
            try:
                requirement = Requirement(text)
                if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
                    continue
                name, url = name_of(requirement.name), requirement.url
                if url and not url.startswith(("https://", "git+https://")):
                    raise Failure("only HTTPS can be fetched")
                if url and not is_wheel(url):
                    self.sources[name] = self.sources.get(name) or Source.direct(url, hashes)
                elif hashes:
                    self.hashed.append((requirement, hashes))
                kept.append(str(requirement))
            except (InvalidRequirement, Failure, OSError) as error:
                problem(f"{name_of(text)} is left out: {error}")
        return kept

    def as_then(self, wanted: list[str], *options: str, **files: list[str]) -> dict[str, Any]:
        """Resolves as on the day of the cutoff, if that is past and the index has dates."""
        cutoff = self.order.cutoff
        if wanted and cutoff and cutoff < date.today().isoformat():
            with contextlib.suppress(Unsolvable):
                return self.resolve(wanted, *options, f"--exclude-newer={cutoff}", **files)
        return self.most_of(wanted, *options, **files)

    def most_of(self, wanted: list[str], *options: str, **files: list[str]) -> dict[str, Any]:
        """Resolves all that it can. Of two requirements that conflict, the later is left out."""
        kept: list[str] = []
        resolved: dict[str, Any] = {}
        due = [wanted] if wanted else []
        while due:
            more = due.pop()
            try:
                resolved = self.resolve(kept + more, *options, **files)
                kept += more
            except Unsolvable as failure:
                if len(more) == 1:
                    problem(f"{more[0]} is left out: {failure.cause().split('cause: ')[-1]}")
                else:
                    due += [more[len(more) // 2 :], more[: len(more) // 2]]
        return resolved

    def resolve(self, wanted: list[str], *options: str, **files: list[str]) -> dict[str, Any]:
        """The packages by name, as pylock.toml describes them."""
        # A source archive is the last resort, so each resolution starts without any.
        built: set[str] = set()
        for _ in range(MAX_ROUNDS):
            try:
                packages = self.compile(wanted, built, options, files)
            except Unsolvable as failure:
                lacking = set(re.findall(r"Wheels are required for `([\w.-]+)`", str(failure)))
                if lacking <= built:
                    raise
                built |= lacking
                continue
            # Each must be tried, since each download can tell of more requirements.
            news = [self.download(packages[name]) for name in built & set(packages)]
            if not any(news):
                return {**packages, **{name: {} for name in self.direct(wanted)}}
        raise Unsolvable("too many packages have no wheel")

    def direct(self, wanted: list[str]) -> dict[str, Source]:
        found = {name_of(line): self.sources.get(name_of(line)) for line in wanted}
        return {name: source for name, source in found.items() if source and not source.version}

    def download(self, package: dict[str, Any]) -> bool:
        name, version = package["name"], package["version"]
        known = self.sources.get(name)
        if known and known.version == version:
            return False
        try:
            allowed = self.allowed_hashes(package)
            self.sources[name] = Source.archive(version, package["sdist"], allowed)
        except (Failure, OSError) as error:
            raise Unsolvable(f"the source of {name} cannot be had: {error}") from error
        return True

    def compile(
        self,
        wanted: list[str],
        built: set[str],
        options: Sequence[str],
        files: dict[str, list[str]],
    ) -> dict[str, Any]:
        direct = self.direct(wanted)
        lines = [line for line in wanted if name_of(line) not in direct]
        if "--no-deps" not in options:
            lines += [line for source in direct.values() for line in source.requires]
        # uv would run a source that it is given by URL, if its name were ever among `built`.
        files = {
            kind: [line for line in listed if not names_source(line)]
            for kind, listed in files.items()
        }
        files = {**files, "excludes": [*files.get("excludes", []), *direct]}

        told = []
        for name in sorted(built):
            source = self.sources.get(name)
            requires = json.dumps(source.requires if source else [])
            told += ["[[dependency-metadata]]", f'name = "{name}"', f"requires-dist = {requires}"]
        try:
            text = run(
                *("uv", "pip", "compile", self.write("wanted.txt", lines), "--format=pylock.toml"),
                *("--no-sources", "--config-file", self.write("uv.toml", told)),
                *("--python", sys.executable, "--only-binary", ":all:", *self.index_options()),
                *(f"--no-binary={name}" for name in built),
                *(f"--{kind}={self.write(kind + '.txt', it)}" for kind, it in files.items() if it),
                *options,
            )
        except Failure as failure:
            # Without a network nothing resolves, and leaving things out would not help.
            is_final = "Failed to fetch" in str(failure) and ".whl" not in str(failure)
            raise (failure if is_final else Unsolvable(str(failure))) from None
        return {package["name"]: package for package in tomli.loads(text).get("packages", [])}

    def write(self, name: str, lines: list[str]) -> str:
        path = self.scratch / name
        path.write_text("".join(f"{line}\n" for line in lines))
        return str(path)


def is_wheel(url: str) -> bool:
    return url.startswith("https://") and urlsplit(url).path.endswith(".whl")


def names_source(line: str) -> bool:
    url = Requirement(line).url
    return url is not None and not is_wheel(url)


class Unsolvable(Failure):
    pass
