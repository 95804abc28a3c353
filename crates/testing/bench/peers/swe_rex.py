"""Times `true` through SWE-ReX's client and server, and prints a JSON list of milliseconds.

Usage: COUNT
"""

import asyncio
import json
import secrets
import socket
import subprocess
import sys
import time

from swerex.runtime.abstract import Command
from swerex.runtime.remote import RemoteRuntime

HOST = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


async def call(runtime: RemoteRuntime) -> float:
    started = time.perf_counter()
    await runtime.execute(Command(command=["true"], check=True))
    return (time.perf_counter() - started) * 1000


async def measure(count: int, port: int, token: str) -> list[float]:
    runtime = RemoteRuntime(host=f"http://{HOST}", port=port, auth_token=token)
    await runtime.wait_until_alive(timeout=30)
    await call(runtime)
    return [await call(runtime) for _ in range(count)]


def main() -> None:
    port, token = free_port(), secrets.token_hex()
    options = ["--host", HOST, "--port", str(port), "--auth-token", token]
    command = [sys.executable, "-m", "swerex.server", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            print(json.dumps(asyncio.run(measure(int(sys.argv[1]), port, token))))
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
