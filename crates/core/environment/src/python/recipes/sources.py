"""Downloads the source of a package that has no wheel, and reads it without running any of it."""

from __future__ import annotations

import email
import hashlib
import re
import shutil
import tempfile
import urllib.parse
import urllib.request
import zipfile
from pathlib import Path
from typing import Any

import tomli
from order import Failure, run
from packaging.requirements import InvalidRequirement, Requirement

TIMEOUT_SECONDS = 120
# Later versions have dropped what many a setup.py still imports.
LEGACY = ["setuptools<80", "wheel"]
# What a setup.py commonly imports or names in `setup_requires`.
LEGACY_TOOLS = r"\b(setuptools[-_]scm|pbr|pytest-runner|Cython|cffi|vcversioner)\b"


class Source:
    def __init__(self, folder: Path, version: str | None, subdirectory: str = "") -> None:
        self.folder = folder
        # None for one that is named by its URL.
        self.version = version
        self.subdirectory = subdirectory
        self.root = folder / subdirectory
        try:
            self.pyproject = tomli.loads(self.read("pyproject.toml"))
        except tomli.TOMLDecodeError as error:
            raise Failure(f"its pyproject.toml is not valid: {error}") from error
        self.requires = plain(self.declared())

    @classmethod
    def archive(cls, version: str, file: dict[str, Any], allowed: list[str]) -> Source:
        return cls(unpack(download(file["url"], allowed or hashes_of(file))), version)

    @classmethod
    def direct(cls, url: str, allowed: list[str]) -> Source:
        url, _, fragment = url.partition("#")
        subdirectory = dict(urllib.parse.parse_qsl(fragment)).get("subdirectory", "")
        if not url.startswith("git+"):
            return cls(unpack(download(url, allowed)), None, subdirectory)
        repository, _, revision = url[len("git+") :].partition("@")
        folder = tempfile.mkdtemp()
        git = (
            "git",
            "-C",
            folder,
            "-c",
            "protocol.allow=never",
            "-c",
            "protocol.https.allow=always",
        )
        run(*git, "clone", "--quiet", "--no-checkout", "--", repository, ".")
        run(*git, "checkout", "--quiet", "--force", (revision or "HEAD").lstrip("-"), "--")
        return cls(Path(folder), None, subdirectory)

    def read(self, pattern: str) -> str:
        found = sorted(self.root.glob(pattern))
        return found[0].read_text(encoding="utf-8-sig", errors="replace") if found else ""

    def declared(self) -> list[str]:
        listed = email.message_from_string(self.read("PKG-INFO")).get_all("Requires-Dist")
        listed = listed or self.pyproject.get("project", {}).get("dependencies")
        if listed:
            return [str(line) for line in listed]
        lines, marker = [], ""
        text = self.read("*.egg-info/requires.txt") or self.read("*/*.egg-info/requires.txt")
        for line in text.splitlines():
            if line.startswith("["):
                extra, _, condition = line.strip("[]").partition(":")
                parts = [f"extra == '{extra}'" if extra else "", condition and f"({condition})"]
                marker = " ; " + " and ".join(filter(None, parts))
            elif line:
                lines.append(line + marker)
        poetry = self.pyproject.get("tool", {}).get("poetry", {}).get("dependencies", {})
        return lines or [name for name in poetry if name != "python"]

    def builds_with(self) -> list[str]:
        declared = self.pyproject.get("build-system", {}).get("requires")
        if declared is not None:
            return [*plain(declared), "wheel"]
        named = re.findall(LEGACY_TOOLS, self.read("setup.py") + self.read("setup.cfg"))
        return LEGACY + sorted(set(named))

    def is_compiled(self) -> bool:
        return any(it.suffix in (".c", ".cc", ".cpp", ".pyx", ".rs") for it in self.root.rglob("*"))


def plain(lines: list[str]) -> list[str]:
    """Those that are a name and a version. A package cannot send the resolver anywhere else."""
    kept = []
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue
        if not requirement.url:
            kept.append(str(requirement))
    return kept


def hashes_of(file: dict[str, Any]) -> list[str]:
    return [f"sha256:{it}" for kind, it in file.get("hashes", {}).items() if kind == "sha256"]


def download(url: str, allowed: list[str]) -> Path:
    address = urllib.parse.urlsplit(url)
    if address.scheme not in ("http", "https"):
        raise Failure(f"{url} is not on the web")
    path = Path(tempfile.mkdtemp()) / Path(urllib.parse.unquote(address.path)).name
    digest = hashlib.sha256()
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
        while chunk := response.read(1 << 20):
            digest.update(chunk)
            file.write(chunk)
    if allowed and f"sha256:{digest.hexdigest()}" not in allowed:
        raise Failure(f"{path.name} does not have the hash that it should")
    return path


def unpack(archive: Path) -> Path:
    folder = Path(tempfile.mkdtemp())
    if zipfile.is_zipfile(archive):
        shutil.unpack_archive(str(archive), folder, "zip")
    else:
        # Unlike Python's older tarfile, it keeps every entry inside the folder.
        run(
            "tar",
            "--extract",
            "--no-same-owner",
            "--file",
            str(archive),
            "--directory",
            str(folder),
        )
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder
