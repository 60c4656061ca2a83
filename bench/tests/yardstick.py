"""Checks the arithmetic and the reports of `make compare`, on made-up samples."""

import math
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import report
from results import Result, Results
from rows import ROWS

rows = {row.name: row for row in ROWS}


def samples(**figures):
    return [(figure, placement) for placement, figure in figures.items() for _ in range(5)]


# Only placements that every library met count, and each against its own best peer.
pooled = {
    "a": samples(near=2, far=16, sibling=1),
    "b": samples(near=3, far=8),
    "headway": samples(near=1, far=1, sibling=9),
}
result = Result.of(pooled, failed=["c"])
assert result.leads(rows["shm/latency-8"]) == {"near": 2, "far": 8}
assert math.isclose(result.lead(rows["shm/latency-8"]), 4)
assert result.leads(rows["shm/rate"]) == {"near": 1 / 3, "far": 1 / 16}
lost = Result.of({"a": samples(any=1)}, failed=["headway"])
assert lost.lead(rows["shm/halo"]) == 0

libraries = dict.fromkeys(["a", "b", "c", "headway"], "1.0")
results = Results("<a & b>", libraries, {"shm/latency-8": result, "shm/rate": result, "shm/halo": lost})
with tempfile.TemporaryDirectory() as scratch:
    page, saved = Path(scratch, "page.md"), Path(scratch, "results.json")
    results.save(saved)
    assert Results.load(saved) == results
    page.write_text(f"before\n{report.BEGIN}\nold\n{report.END}\nafter\n")
    report.update(results, page)
    text = page.read_text()
    assert text.startswith("before\n") and text.endswith("\nafter\n") and "old" not in text
    assert "| `shm/latency-8` | us | near | 2 | 3 | failed | **1** | 2.00 | 1.15 |" in text
    assert "| `shm/rate` | M/s | far | **16** | 8 | failed | 1 | 0.06 | 2 (missed) |" in text
    report.update_headlines(results, page)
    text = page.read_text().replace("\n", " ")
    assert "| 8-byte latency, shared memory | 1 µs | 2 µs |" in text and "| 1 M/s | 16 M/s |" in text
    assert "ahead in 1 of 3 rows" in text and "`shm/rate` (0.14), `shm/halo` (0.00)" in text
    assert "0.14" in ElementTree.parse(Path(scratch, "page-leads.svg")).getroot().itertext()
    assert "<a & b>" in ElementTree.parse(Path(scratch, "page-figures.svg")).getroot().itertext()
