"""What is compared: each row is one run of yardstick.c, with the lead that Headway is held to."""

from dataclasses import dataclass

MIB = 1 << 20


@dataclass
class Row:
    name: str
    arguments: str
    unit: str
    target: float
    ranks: int = 2

    @property
    def link(self) -> str:
        return self.name.split("/")[0]

    @property
    def higher_is_better(self) -> bool:
        return self.unit.endswith("/s")

    def lead(self, ours: float, theirs: float) -> float:
        return ours / theirs if self.higher_is_better else theirs / ours


ROWS = [
    Row("shm/latency-8", "latency 8", "us", 1.15),
    Row("shm/latency-1k", "latency 1024", "us", 1.1),
    Row("shm/latency-64k", "latency 65536", "us", 1.1),
    Row("shm/used-64k", "used 65536", "us", 1.1),
    Row("shm/used-1m", f"used {MIB}", "us", 1.1),
    Row("shm/rate", "rate 8", "M/s", 2),
    Row("shm/rate-exact", "rate-exact 8", "M/s", 2.5),
    Row("shm/rate-multiple", "rate-multiple 8", "M/s", 2),
    Row("shm/bandwidth-32k", "bandwidth 32768", "GB/s", 1.2),
    Row("shm/bandwidth-4m", f"bandwidth {4 * MIB}", "GB/s", 1.1),
    Row("shm/deep-posted", "deep-posted 4096", "ns", 2),
    Row("shm/deep-unexpected", "deep-unexpected 4096", "ns", 2),
    Row("shm/threads", "threads", "us", 1.5),
    Row("shm/self-1-thread", "threads-apart 1", "M/s", 1, ranks=1),
    Row("shm/self-2-threads", "threads-apart 2", "M/s", 2, ranks=1),
    Row("shm/busy-receiver", f"busy-receiver {4 * MIB}", "ms", 50),
    Row("shm/halo", "halo 65536", "us", 1),
    Row("shm/idle-cpu", "idle-cpu", "%", 50),
    Row("shm/pause-300us", "late-sender 300", "us", 0.98),
    Row("shm/allreduce-8", "allreduce 8", "us", 1.2),
    Row("shm/allreduce-1m", f"allreduce {MIB}", "us", 1.1),
    Row("shm/crowded-allreduce", "allreduce 8", "us", 1.2, ranks=8),
    Row("shm/stencil-27", "stencil 2048", "us", 1.2, ranks=27),
    Row("shm/start", "start", "s", 10, ranks=8),
    Row("shm/window-put", "put 8", "us", 1.2),
    Row("shm/window-add", "fetch-add 8", "us", 1.5),
    Row("shm/window-add-malloc", "fetch-add-malloc 8", "us", 1.5),
    Row("shm/window-sum-1m", f"accumulate {MIB}", "us", 1),
    Row("shm/window-busy", "busy-target 65536", "ms", 50),
    Row("shm/file-64", "write-all 64", "GB/s", 3),
    Row("shm/file-64k", "write-all 65536", "GB/s", 1),
    Row("tcp/latency-8", "latency 8", "us", 1),
    Row("tcp/rate", "rate 8", "M/s", 8),
    Row("tcp/send-stream", "send-stream", "M/s", 2),
    Row("tcp/window-add", "fetch-add-malloc 8", "us", 1.1),
    Row("tcp/window-busy", "busy-target 65536", "ms", 20),
    Row("tcp/bandwidth-4m", f"bandwidth {4 * MIB}", "GB/s", 1),
    Row("tcp/busy-receiver", f"busy-receiver {4 * MIB}", "ms", 20),
]
