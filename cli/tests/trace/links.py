"""Checks each arrow of a timeline against the payload that traffic.c received there."""

import json
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

timeline, printed = map(Path, sys.argv[1:])
events = json.loads(timeline.read_text())["traceEvents"]

# As in Perfetto, an arrow's end belongs to the slice of its track that encloses it.
open_slice, arrows, tracks = {}, defaultdict(dict), defaultdict(list)
for event in sorted((event for event in events if event["ph"] != "M"), key=lambda event: event["ts"]):
    if event["ph"] == "X":
        open_slice[event["pid"]] = event
        tracks[event["pid"]].append(event)
    else:
        enclosing = open_slice[event["pid"]]
        assert event["ts"] < enclosing["ts"] + enclosing["dur"], event
        assert list(arrows[event["id"]]) == ([] if event["ph"] == "s" else ["s"]), event
        arrows[event["id"]][event["ph"]] = enclosing
for track in tracks.values():
    assert all(first["ts"] + first["dur"] < second["ts"] for first, second in pairwise(track))

own = [(arrow["f"], arrow["s"]) for arrow in arrows.values() if arrow["s"]["cat"] == "message"]
traced = [" ".join(f"{end['pid']} {end['args']['buffer']}" for end in ends) for ends in own]
received = printed.read_text().splitlines()
assert received and sorted(traced) == sorted(received), (len(traced), len(received))
assert {end["args"]["communicator"] for end, _ in own} == {'a "name" \\ with\n</all> sorts: é'}

in_vain = [event["name"] for event in tracks[0] if event["cat"] == "message" and event["args"]["tag"] == 77]
assert in_vain == ["send (cancelled)", "send (unmatched)"], in_vain
