"""The test cluster has no way out, so its packages come from a mirror on its node.

mirror.py fetch FOLDER                      downloads a project, and what its environment needs
mirror.py serve FOLDER IP CERTIFICATE KEY   prints a port, and serves FOLDER there over TLS
"""

import functools
import http.server
import json
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

PROJECT = "inflection==0.5.1"
PYTHON = "3.12"
TOOLCHAIN = [f"python={PYTHON}", "uv=0.12", "micromamba", "packaging", "setuptools<80", "tomli"]
WHEELS = ["pip", "pytest", "setuptools<80", "wheel"]
BROKERS_PIN = Path(__file__).parents[2] / "crates/services/broker/src/packages/micromamba.rs"


def pip_download(into: Path, *arguments: str) -> list[Path]:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", str(into)]
    subprocess.run([*command, *arguments], check=True)
    return sorted(into.iterdir())


def fetch_channel(channel: Path, scratch: Path) -> None:
    solve = ["micromamba", "create", "--yes", "--quiet", "--dry-run", "--json"]
    where = ["--override-channels", "--channel", "conda-forge", "--prefix", str(scratch / "prefix")]
    solved = json.loads(subprocess.check_output([*solve, *where, *TOOLCHAIN]))
    indexes: dict[str, dict[str, Any]] = {}
    for package in solved["actions"]["LINK"]:
        url, name, platform = package.pop("url"), package.pop("fn"), package["subdir"]
        del package["channel"]
        (channel / platform).mkdir(parents=True, exist_ok=True)
        urllib.request.urlretrieve(url, channel / platform / name)
        index = indexes.setdefault(platform, {"info": {"subdir": platform}})
        kind = "packages.conda" if name.endswith(".conda") else "packages"
        index.setdefault(kind, {})[name] = package
        if package["name"] == "micromamba":
            [pinned] = re.findall(r'"(micromamba-[^"]+\.tar\.bz2)"', BROKERS_PIN.read_text())
            urllib.request.urlretrieve(url.replace(name, pinned), channel / platform / pinned)
    for platform, index in indexes.items():
        (channel / platform / "repodata.json").write_text(json.dumps(index))


def fetch(folder: Path) -> None:
    # The script itself says what the folder should hold.
    recipe, stamp = Path(__file__).read_text() + BROKERS_PIN.read_text(), folder / "made-from"
    if stamp.exists() and stamp.read_text() == recipe:
        return
    for part in ["conda", "simple", "project"]:
        shutil.rmtree(folder / part, ignore_errors=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        fetch_channel(folder / "conda", scratch)
        for_python = ["--only-binary=:all:", f"--python-version={PYTHON}"]
        for wheel in pip_download(scratch / "wheels", *for_python, *WHEELS):
            # A folder's listing is all that an index needs to be.
            page = folder / "simple" / wheel.name.split("-")[0].replace("_", "-").lower()
            page.mkdir(parents=True)
            shutil.move(wheel, page)
        as_source = ["--no-deps", "--no-binary", PROJECT.split("==")[0], PROJECT]
        [archive] = pip_download(scratch / "archive", *as_source)
        shutil.unpack_archive(archive, scratch / "project")
        [project] = (scratch / "project").iterdir()
        (project / ".python-version").write_text(f"{PYTHON}\n")
        shutil.move(project, folder / "project")
    stamp.write_text(recipe)


def serve(folder: str, ip: str, certificate: str, key: str) -> None:
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    server = http.server.ThreadingHTTPServer((ip, 0), handler)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_address[1], flush=True)
    server.serve_forever()


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["fetch", folder]:
            fetch(Path(folder))
        case ["serve", folder, ip, certificate, key]:
            serve(folder, ip, certificate, key)
        case _:
            sys.exit(__doc__)
