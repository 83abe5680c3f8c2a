"""Free ports on loopback."""

import random
import socket
import time
from collections.abc import Iterable, Mapping

HOST = "127.0.0.1"
# Below the range that kernels give to outgoing connections, so a stopped service's port tends to stay free.
RANGE = range(20000, 32000)


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def choose(names: Iterable[str], previous: Mapping[str, int]) -> dict[str, int]:
    """A port for each name: the previous one if it is free, so that clients can reconnect."""
    # A server that was just killed holds its ports for a moment longer.
    deadline = time.monotonic() + 1
    while not all(map(is_free, previous.values())) and time.monotonic() < deadline:
        time.sleep(0.02)
    kept = {name: port for name, port in previous.items() if is_free(port)}
    # The system's generator, since two programs that seed `random` alike must not pick alike.
    fresh = (port for port in random.SystemRandom().sample(RANGE, 200) if port not in kept.values() and is_free(port))
    return {name: kept.get(name) or next(fresh) for name in names}


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0
