"""usage: bench.py OLD.json NEW.json OLD.csv NEW.csv

Whatever reads the old reports of `headway bench` by name can read the new ones.
"""

import csv
import json
import sys
from pathlib import Path

# The columns that say what was run.
CASE = ("version", "benchmark", "bytes", "matching", "progress", "wait", "compute_us")


def holds(new: object, old: object, where: str) -> None:
    assert type(new) is type(old), f"{where} is {new!r}, and was {old!r}"
    if isinstance(new, dict) and isinstance(old, dict):
        for name, value in old.items():
            holds(new.get(name), value, f"{where}.{name}")
    elif isinstance(new, list) and isinstance(old, list):
        assert len(new) >= len(old), f"{where} has lost rows"
        for place, (now, before) in enumerate(zip(new, old, strict=False)):
            holds(now, before, f"{where}[{place}]")


def filled_columns(report: str) -> dict[tuple[str, ...], set[str]]:
    lines = csv.DictReader(report.splitlines())
    return {tuple(line[name] for name in CASE): {name for name, cell in line.items() if cell} for line in lines}


old_json, new_json, old_csv, new_csv = (Path(path).read_text() for path in sys.argv[1:])
holds(json.loads(new_json), json.loads(old_json), "the JSON")
assert json.loads(new_json)["version"] == json.loads(old_json)["version"]
for case, columns in filled_columns(old_csv).items():
    assert columns <= filled_columns(new_csv).get(case, set()), case
