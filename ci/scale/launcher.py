"""A launcher that speaks PMI 1.1 for a job of any size, starts only some of its ranks, and counts their requests.

All run on this machine. Those that it says are on different hosts talk by tcp over loopback.
"""

import os
import resource
import selectors
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

DEADLINE_S = 300


@dataclass(frozen=True)
class Job:
    size: int
    per_host: int
    is_whole: bool = True

    @property
    def hosts(self) -> int:
        return -(-self.size // self.per_host)

    def halo(self) -> list[int]:
        """Up to 27 ranks: of a sampled job, a cube at the far end of a grid of all ranks."""
        if self.is_whole:
            count = min(self.size, 27)
            return [place * (self.size - 1) // (count - 1) for place in range(count)]
        side = int(self.size ** (1 / 3))
        return sorted(self.size - 1 - x - side * (y + side * z) for x in range(3) for y in range(3) for z in range(3))


class Server:
    def __init__(self, job: Job, ranks: int) -> None:
        self.ranks = ranks
        self.values = {"PMI_process_mapping": f"(vector,(0,{job.hosts},{job.per_host}))"}
        self.name = f"scale-{os.urandom(8).hex()}"
        self.waiting: list[socket.socket] = []
        self.requests: Counter[socket.socket] = Counter()
        self.counts: dict[str, int] = {}

    def serve(self, rank: socket.socket, line: str) -> None:
        words = dict(word.split("=", 1) for word in line.split())
        if words["cmd"] == "count":
            self.counts[words["name"]] = self.requests.pop(rank, 0)
            return
        self.requests[rank] += 1
        if words["cmd"] != "barrier_in":
            rank.sendall(f"cmd={self.answer(words)}\n".encode())
            return
        self.waiting.append(rank)
        if len(self.waiting) == self.ranks:
            while self.waiting:
                self.waiting.pop().sendall(b"cmd=barrier_out\n")

    def answer(self, words: dict[str, str]) -> str:
        match words["cmd"]:
            case "init":
                return "response_to_init pmi_version=1 pmi_subversion=1 rc=0"
            case "get_maxes":
                return "maxes kvsname_max=256 keylen_max=64 vallen_max=1024"
            case "get_appnum":
                return "appnum appnum=0"
            case "get_my_kvsname":
                return f"my_kvsname kvsname={self.name}"
            case "put":
                self.values[words["key"]] = words["value"]
                return "put_result rc=0"
            case "get" if words["key"] in self.values:
                return f"get_result rc=0 value={self.values[words['key']]}"
            case "get":
                return "get_result rc=-1"
            case "finalize":
                return "finalize_ack"
        raise RuntimeError(f"a rank has asked for {words}")


def run(job: Job, command: Callable[[int], list[str]], variables: dict[str, str], output: int) -> dict[str, int]:
    """Runs the job to its end. Returns the requests that a rank had made before each of its `cmd=count name=NAME`."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    ranks = range(job.size) if job.is_whole else job.halo()
    server, sharers = Server(job, len(ranks)), Counter(rank // job.per_host for rank in ranks)
    processes: list[subprocess.Popen[bytes]] = []
    selector, end = selectors.DefaultSelector(), time.monotonic() + DEADLINE_S
    try:
        for rank in ranks:
            ours, theirs = socket.socketpair()
            own = {"PMI_FD": theirs.fileno(), "PMI_RANK": rank, "PMI_SIZE": job.size}
            own["SHARERS"] = sharers[rank // job.per_host]
            environment = os.environ | variables | {name: str(value) for name, value in own.items()}
            with theirs:
                started = subprocess.Popen(command(rank), env=environment, pass_fds=[theirs.fileno()], stdout=output)
            processes.append(started)
            selector.register(ours, selectors.EVENT_READ, (rank, started, bytearray()))
        while selector.get_map():
            if time.monotonic() > end:
                raise RuntimeError(f"{job} has not ended in {DEADLINE_S} s")
            for key, _ in selector.select(1):
                assert isinstance(key.fileobj, socket.socket)
                (rank, process, unread), line = key.data, key.fileobj
                try:
                    received = line.recv(4096)
                except ConnectionResetError:
                    received = b""
                *requests, unread[:] = (unread + received).split(b"\n")
                for request in requests:
                    server.serve(line, request.decode())
                if not received:
                    selector.unregister(line)
                    line.close()
                    if process.wait() != 0:
                        raise RuntimeError(f"rank {rank} of {job} has ended with status {process.returncode}")
    finally:
        for process in processes:
            process.kill()
            process.wait()
    return server.counts
