"""What a rank may cost. docs/scale.md says the same in words."""

from math import ceil, log2

from launcher import Job

# By what is measured, and the kind of cost.
Figures = dict[tuple[str, str], int]

# The instructions and system calls of one message sent and one received, if each of them takes a wake-up.
EXCHANGE = {"shm": (4_000, 4), "tcp": (8_000, 12)}
# How many times as many instructions a build of each profile may take.
SLOWNESS = {"release": 1, "dev": 6}
FACE = 1024
HEADER = 32


def budgets(job: Job, profile: str) -> Figures:
    neighbours, spans_hosts = len(job.halo()) - 1, job.hosts > 1
    instructions, calls = EXCHANGE["tcp" if spans_hosts else "shm"]
    allowed = {
        ("start-up", "launcher requests"): 12,
        ("halo", "launcher requests"): 2 * neighbours * spans_hosts,
        ("halo", "descriptors"): 4 + (16 + neighbours) * spans_hosts,
        ("halo", "mappings"): 1,
        ("halo", "own memory"): 1536 + 512 * spans_hosts,
        ("halo", "shared memory"): 1280,
    }
    if job.is_whole and not spans_hosts and job.size <= 256:
        allowed["exchange", "shared memory"] = 1536

    def allow(name: str, exchanges: float) -> None:
        allowed[name, "instructions"] = int(exchanges * instructions * SLOWNESS[profile])
        allowed[name, "system calls"] = int(exchanges * calls)

    allow("a second of waiting", 20)
    allowed["a second of waiting", "system calls"] = 12 * calls
    for name, peers, payload in [("message", 1, 8), ("halo step", neighbours, FACE)]:
        allow(name, peers + 2)
        if spans_hosts:
            allowed[name, "rounds"] = 1
            allowed[name, "bytes between hosts"] = peers * (payload + 2 * HEADER)
    if job.is_whole:
        depth = 4 * ceil(log2(job.size))
        for name in ["barrier", "broadcast", "reduce", "allreduce", "scan"]:
            allow(name, depth)
        # Each rank has a part in the buffers of these.
        for name in ["gather", "scatter", "allgather", "reduce-scatter", "all-to-all"]:
            allow(name, depth + job.size)
    return allowed
