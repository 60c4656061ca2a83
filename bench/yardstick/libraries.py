"""The MPI libraries that are compared, and how each is built for and started."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from rows import Row

PEERS = Path(os.environ.get("PEERS", Path.home() / ".cache/headway-peers"))
SOURCE = Path(__file__).resolve().with_name("yardstick.c")
LIMIT_S = 25
OURS = "headway"

Samples = list[tuple[float, str]]


@dataclass
class Library:
    """One MPI in one configuration: `links` maps shm or tcp to the environment that selects it."""

    name: str
    prefix: Path
    launch: str
    links: dict[str, str]
    bind: str = ""
    unbind: str = ""

    def environment(self, link: str = "") -> dict[str, str]:
        chosen = dict(pair.split("=", 1) for pair in self.links.get(link, "").split())
        return {
            **os.environ,
            "OMPI_CC": "gcc",
            "MPICH_CC": "gcc",
            "I_MPI_ROOT": str(self.prefix),
            "LD_LIBRARY_PATH": str(self.prefix / "lib"),
            "PATH": f"{self.prefix / 'bin'}:{os.environ['PATH']}",
            **chosen,
        }

    def build(self, folder: Path) -> None:
        command: list[str | Path] = [
            self.prefix / "bin/mpicc",
            "-O2",
            "-pthread",
            SOURCE,
            "-o",
            folder / self.name,
        ]
        subprocess.run(command, env=self.environment(), check=True)

    def version(self) -> str:
        """The line in which the launcher gives its version."""
        command = [str(self.prefix / "bin/mpiexec"), "--version"]
        lines = subprocess.check_output(command, env=self.environment(), text=True).splitlines()
        return " ".join(next(line for line in lines if any(map(str.isdigit, line))).split())

    def measure(self, row: Row, folder: Path) -> Samples | None:
        """The samples of one run, or None if it failed or ran over the limit."""
        bind = self.bind if row.ranks <= len(os.sched_getaffinity(0)) else ""
        if row.ranks == 1:
            # Its threads are to have every core.
            bind = self.unbind
        command = [
            *f"timeout -k 2 {LIMIT_S}".split(),
            str(self.prefix / "bin/mpiexec"),
            *f"{self.launch} {bind} -n {row.ranks}".split(),
            str(folder / self.name),
            *row.arguments.split(),
        ]
        start = time.monotonic()
        done = subprocess.run(
            command,
            check=False,
            env=self.environment(row.link),
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
        )
        if done.returncode != 0:
            return None
        if row.arguments == "start":
            return [(time.monotonic() - start, "any")]
        lines = [line.split() for line in done.stdout.splitlines() if line.startswith("= ")]
        return [(float(figure), placement) for _, figure, placement in lines]


def peers() -> list[Library]:
    ompi, hydra = "--allow-run-as-root --oversubscribe", "-launcher fork -hosts 127.0.0.1"
    no_binding = "--bind-to none"
    ucx = {"shm": "UCX_TLS=sm,self", "tcp": "UCX_TLS=tcp,self UCX_NET_DEVICES=lo"}
    force_ucx = "OMPI_MCA_pml=ucx OMPI_MCA_opal_common_ucx_tls=any OMPI_MCA_opal_common_ucx_devices=any OMPI_MCA_btl=self"
    return [
        Library(
            "openmpi",
            PEERS / "ompi",
            ompi,
            {
                "shm": "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm",
                "tcp": "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo",
            },
            unbind=no_binding,
        ),
        Library(
            "ompi+ucx", PEERS / "ompi", ompi, {link: f"{force_ucx} {ucx[link]}" for link in ucx}, unbind=no_binding
        ),
        Library(
            "mpich",
            PEERS / "mpich",
            hydra,
            {
                "shm": ucx["shm"],
                "tcp": f"MPIR_CVAR_NOLOCAL=1 {ucx['tcp']}",
            },
            bind="-bind-to core",
        ),
        Library("intel", PEERS / "impi", hydra, {"shm": "I_MPI_FABRICS=shm"}),
    ]


def headway(prefix: Path) -> Library:
    return Library(
        OURS, prefix.resolve(), "", {"shm": "", "tcp": "HEADWAY_TRANSPORT=tcp HEADWAY_INTERFACE=lo"}
    )
