"""From samples to medians and leads, and the file that keeps them."""

import json
import os
import platform
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from libraries import OURS, Samples
from rows import ROWS, Row

VERSION = 1
PLACEMENTS = {"sibling": 5, "near": 5, "far": 5, "any": 1}  # and the fewest samples that count


@dataclass
class Result:
    """One row: for each placement of the cores, each library's median."""

    medians: dict[str, dict[str, float]]
    finished: list[str]
    failed: list[str]

    @staticmethod
    def of(pooled: dict[str, Samples], failed: list[str]) -> "Result":
        medians = {}
        for placement, fewest in PLACEMENTS.items():
            groups = {
                name: [figure for figure, at in samples if at == placement]
                for name, samples in pooled.items()
            }
            if found := {
                name: statistics.median(group) for name, group in groups.items() if len(group) >= fewest
            }:
                medians[placement] = found
        return Result(medians, list(pooled), failed)

    def leads(self, row: Row) -> dict[str, float]:
        """Headway's lead over the best peer, in each placement that every library met."""
        return {
            placement: min(
                row.lead(medians[OURS], theirs) for name, theirs in medians.items() if name != OURS
            )
            for placement, medians in self.medians.items()
            if OURS in medians and len(medians) == len(self.finished) > 1
        }

    def lead(self, row: Row) -> float:
        """The geometric mean of those, or 0 if there is none."""
        leads = self.leads(row)
        return statistics.geometric_mean(leads.values()) if leads else 0


@dataclass
class Results:
    machine: str
    libraries: dict[str, str]  # names and versions
    rows: dict[str, Result] = field(default_factory=dict)

    def in_order(self) -> list[tuple[Row, Result]]:
        return [(row, self.rows[row.name]) for row in ROWS if row.name in self.rows]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": VERSION, **asdict(self)}, indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            saved = json.loads(path.read_text())
            if saved["version"] != VERSION:
                raise SystemExit(f"{path} has version {saved['version']}, not {VERSION}; run without --keep")
            rows = {name: Result(**result) for name, result in saved["rows"].items()}
            return Results(saved["machine"], saved["libraries"], rows)
        except (ValueError, KeyError, TypeError) as error:
            raise SystemExit(f"{path} is damaged ({error!r}); run without --keep") from error


def this_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(
        (line.partition(":")[2].strip() for line in lines if line.startswith("model name")),
        platform.machine(),
    )
    return f"{model}, {len(os.sched_getaffinity(0))} CPUs, Linux {platform.release()}"
