"""Checks the JSON, CSV and SVG of `headway bench` runs over three sizes."""

import csv
import json
import sys
from pathlib import Path
from xml.etree import ElementTree

json_path, csv_path, svg_path = map(Path, sys.argv[1:])
report = json.loads(json_path.read_text())
lines = list(csv.DictReader(csv_path.read_text().splitlines()))
manual = Path("docs/benchmarks.md").read_text()

assert report["version"] == 1 and {line["version"] for line in lines} == {"1"}
counts = {"latency": 3, "rate": 2, "bandwidth": 3, "window": 8, "overlap": 9, "waiting": 9}
for benchmark, count in counts.items():
    own_lines = [line for line in lines if line["benchmark"] == benchmark]
    assert len(report[benchmark]) == len(own_lines) == count, benchmark
    for row, line in zip(report[benchmark], own_lines, strict=True):
        assert set(row) == {name for name, cell in line.items() if cell} - {"version", "benchmark"}, row
        for name, value in row.items():
            assert f"`{name}`" in manual, name
            assert isinstance(value, str) or value > 0 or (name.endswith("_percent") and value == 0), row
assert [row["bytes"] for row in report["latency"]] == [8, 1024, 300000]
assert all(row["median_us"] <= row["p99_us"] for row in report["latency"])

texts = {text.strip() for text in ElementTree.parse(svg_path).getroot().itertext()}
assert {"Latency", "Bandwidth", "Window, 8 bytes", "Overlap", "CPU use while waiting"} <= texts
