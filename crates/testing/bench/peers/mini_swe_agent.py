"""Times mini-swe-agent's Docker environment, and prints a JSON list of milliseconds.

Usage: COUNT IMAGE calls|sessions COMMAND...
"""

import json
import logging
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from minisweagent.environments.docker import DockerEnvironment


@contextmanager
def container(image: str) -> Iterator[DockerEnvironment]:
    environment = DockerEnvironment(image=image, cwd="/tmp")
    try:
        yield environment
    finally:
        # Its own clean-up goes on in the background, where it would slow the next sample.
        name, environment.container_id = environment.container_id, None
        subprocess.run(["docker", "rm", "--force", str(name)], check=True, capture_output=True)


def run(environment: DockerEnvironment, commands: list[str], since: float) -> float:
    for command in commands:
        result = environment.execute({"command": command})
        if result["returncode"] != 0:
            raise RuntimeError(f"{command}: {result}")
    return (time.perf_counter() - since) * 1000


def calls(count: int, image: str, commands: list[str]) -> list[float]:
    with container(image) as environment:
        return [run(environment, commands, time.perf_counter()) for _ in range(count)]


def sessions(count: int, image: str, commands: list[str]) -> list[float]:
    def session() -> float:
        started = time.perf_counter()
        with container(image) as environment:
            return run(environment, commands, started)

    return [session() for _ in range(count)]


def main() -> None:
    logging.disable()  # Or drawing its log would count against it.
    count, image, kind, *commands = sys.argv[1:]
    measure = {"calls": calls, "sessions": sessions}[kind]
    _warm_up, *times = measure(int(count) + 1, image, commands)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
