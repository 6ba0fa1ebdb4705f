"""Two network namespaces, joined by a link whose rate is limited. It needs root."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.process import run

ADDRESSES = "10.77.0.1", "10.77.0.2"
INTERFACE = "link0"
# Stands in for ssh. Open MPI tells machines apart by their names.
AGENT = """#!/bin/sh
shift
exec ip netns exec {space} unshare --uts sh -c "hostname {space}; $*"
"""


@dataclass(frozen=True)
class Link:
    spaces: tuple[str, ...]
    agent: Path

    def enter(self, side: int) -> list[str]:
        """The words that run a program on one side."""
        return ["ip", "netns", "exec", self.spaces[side]]

    def count_sent(self) -> int:
        """What has left the first side, with all headers."""
        counter = f"/sys/class/net/{INTERFACE}/statistics/tx_bytes"
        return int(run(*self.enter(0), "cat", counter).output)

    @property
    def mpirun(self) -> list[str]:
        return [
            *self.enter(0),
            *("mpirun", "--host", ",".join(ADDRESSES)),
            *("--mca", "plm_rsh_agent", str(self.agent)),
            *("--mca", "pml", "ob1", "--mca", "btl", "self,tcp"),
        ]


@contextmanager
def open_link(megabits: int, folder: Path) -> Iterator[Link]:
    """`megabits` is the rate each way, in a second."""
    spaces = tuple(f"cogway-{os.getpid()}-{side}" for side in "ab")
    link = Link(spaces, folder / "agent")
    link.agent.write_text(AGENT.format(space=spaces[1]))
    link.agent.chmod(0o755)
    with ExitStack() as stack:
        for space in spaces:
            run("ip", "netns", "add", space)
            stack.callback(run, "ip", "netns", "delete", space)
        peer = "peer", "name", INTERFACE, "netns", spaces[1]
        run("ip", "link", "add", INTERFACE, "netns", spaces[0], "type", "veth", *peer)
        # A millisecond's worth, or else one large segment, may pass at once.
        limit = f"rate {megabits}mbit burst {max(megabits * 125, 80_000)} latency 100ms"
        for side, address in enumerate(ADDRESSES):
            for words in (
                f"ip address add {address}/24 dev {INTERFACE}",
                f"ip link set {INTERFACE} up",
                "ip link set lo up",
                f"tc qdisc add dev {INTERFACE} root tbf {limit}",
            ):
                run(*link.enter(side), *words.split())
        yield link
