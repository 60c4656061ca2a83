"""The results as a Markdown table and as pictures."""

import math
import textwrap
from pathlib import Path
from xml.etree import ElementTree

from libraries import OURS
from results import Results

BEGIN, END = "<!-- compare: begin -->", "<!-- compare: end -->"
BLUE, ORANGE, RED, GREY = "#0072b2", "#e69f00", "#d55e00", "#a0a0a0"
HEADLINES = {
    "shm/latency-8": "8-byte latency, shared memory",
    "shm/rate": "Message rate, shared memory",
    "shm/bandwidth-4m": "Bandwidth at 4 MiB, shared memory",
    "tcp/rate": "Message rate, tcp",
    "shm/busy-receiver": "A 4 MiB send to a rank that computes for 200 ms",
    "shm/window-busy": "An accumulate on a rank that computes for 200 ms",
    "shm/idle-cpu": "CPU used while waiting",
    "shm/start": "Starting and ending 8 ranks",
}


def number(figure: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{float(f'{figure:.3g}'):f}".rstrip("0").rstrip(".")


def markdown(results: Results) -> str:
    names = list(results.libraries)
    lines = [["Row", "Unit", "Cores", *names, "Lead", "Target"], ["---"] * 3 + ["--:"] * (len(names) + 2)]
    for row, result in results.in_order():
        leads = result.leads(row)
        # A placement that not every library met gives no lead, so it is shown only for want of another.
        for placement in leads or result.medians or ["any"]:
            medians = result.medians.get(placement, {})
            best = (max if row.higher_is_better else min)(medians.values(), default=None)
            cells = {name: "failed" for name in result.failed}
            cells |= {
                name: f"**{number(own)}**" if own == best else number(own) for name, own in medians.items()
            }
            lead = f"{leads[placement]:.2f}" if placement in leads else "-"
            target = f"{row.target:g}" + (
                " (missed)" if OURS in names and result.lead(row) < row.target else ""
            )
            lines.append(
                [
                    f"`{row.name}`",
                    row.unit,
                    placement,
                    *(cells.get(name, "-") for name in names),
                    lead,
                    target,
                ]
            )
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    versions = "".join(f"- {name}: `{version}`\n" for name, version in results.libraries.items())
    return f"{table}\nMeasured on {results.machine}, with:\n\n{versions}"


def headlines(results: Results) -> str:
    """A few rows beside their best peer, and the name of every row in which Headway is not ahead."""
    lines, behind = ["| | Headway | Best peer |", "|---|--:|--:|"], []
    for row, result in results.in_order():
        leads = result.leads(row)
        if round(result.lead(row), 2) <= 1:
            behind.append(f"`{row.name}` ({result.lead(row):.2f})")
        if row.name in HEADLINES and leads:
            # The least flattering placement.
            medians = dict(result.medians[min(leads, key=lambda placement: leads[placement])])
            ours, theirs = medians.pop(OURS), (max if row.higher_is_better else min)(medians.values())
            unit = row.unit.replace("us", "µs")
            lines.append(f"| {HEADLINES[row.name]} | {number(ours)} {unit} | {number(theirs)} {unit} |")
    rows = len(results.in_order())
    verdict = f"Measured on {results.machine}. Headway is ahead in {rows - len(behind)} of {rows} rows."
    if behind:
        verdict += f" In the others its speed, relative to the best peer's, is: {', '.join(behind)}."
    return "\n".join([*lines, "", textwrap.fill(verdict, 120, break_on_hyphens=False), ""])


class Picture:
    def __init__(self, width: int, height: int, title: str) -> None:
        style = {"font-family": "sans-serif", "font-size": "12", "viewBox": f"0 0 {width} {height}"}
        self.root = ElementTree.Element(
            "svg", style, xmlns="http://www.w3.org/2000/svg", width=str(width), height=str(height)
        )
        self.box(0, 0, width, height, "white")
        self.text(12, 22, title, weight="bold")

    def box(self, x: float, y: float, width: float, height: float, color: str) -> None:
        place = {"x": x, "y": y, "width": width, "height": height}
        ElementTree.SubElement(
            self.root, "rect", {name: f"{value:.1f}" for name, value in place.items()}, fill=color
        )

    def text(self, x: float, y: float, text: str, anchor: str = "start", weight: str = "normal") -> None:
        style = {"text-anchor": anchor, "font-weight": weight}
        ElementTree.SubElement(self.root, "text", style, x=f"{x:.1f}", y=f"{y:.1f}").text = text

    def save(self, path: Path) -> None:
        ElementTree.indent(self.root)
        ElementTree.ElementTree(self.root).write(path, encoding="utf-8")


def leads_picture(results: Results) -> Picture:
    """A bar for each row, from a tie to its lead, on a logarithmic axis."""
    rows = [(row, result.lead(row)) for row, result in results.in_order()]
    shown = [0.5, 2, *(lead for _, lead in rows if lead), *(row.target for row, _ in rows)]
    low, high = math.floor(math.log2(min(shown))), math.ceil(math.log2(max(shown)))
    top, step = 62, 20
    bottom = top + step * len(rows)
    picture = Picture(820, bottom + 30, "Headway's lead over the best peer; the black mark is the target")
    for place, (color, meaning) in enumerate(
        [(BLUE, "at target"), (ORANGE, "ahead, under target"), (RED, "behind")]
    ):
        picture.box(220 + 170 * place, 36, 11, 11, color)
        picture.text(236 + 170 * place, 46, meaning)

    def across(lead: float) -> float:
        return 220 + 570 * (math.log2(lead) - low) / (high - low)

    for power in range(low, high + 1):
        picture.box(across(2**power), top, 1, bottom - top, "#e0e0e0" if power else "#606060")
        picture.text(across(2**power), bottom + 16, f"{2**power:g}x", "middle")
    for place, (row, lead) in enumerate(rows):
        y = top + step * place
        picture.text(12, y + 14, row.name)
        picture.text(210, y + 14, f"{lead:.2f}" if lead else "none", "end")
        if lead:
            color = BLUE if lead >= row.target else ORANGE if lead >= 1 else RED
            picture.box(min(across(1), across(lead)), y + 4, abs(across(lead) - across(1)), 12, color)
        picture.box(across(row.target) - 1, y + 2, 2, 16, "black")
    return picture


def figures_picture(results: Results) -> Picture:
    """A small panel for each row, with a bar for each library, in the placement that most of them met."""
    rows = [(row, result) for row, result in results.in_order() if result.medians]
    columns, width, height = 3, 300, 50 + 16 * len(results.libraries)
    picture = Picture(12 + columns * width, 40 + height * math.ceil(len(rows) / columns), results.machine)
    for place, (row, result) in enumerate(rows):
        x, y = 12 + width * (place % columns), 52 + height * (place // columns)
        placement, medians = max(result.medians.items(), key=lambda group: len(group[1]))
        cores = "" if placement == "any" else f"; {placement} cores"
        picture.text(x, y, row.name, weight="bold")
        picture.text(x, y + 15, f"{row.unit}, {'more' if row.higher_is_better else 'less'} is better{cores}")
        for line, (name, figure) in enumerate(medians.items()):
            length = 150 * figure / max(medians.values())
            picture.text(x, y + 32 + 16 * line, name)
            picture.box(x + 70, y + 22 + 16 * line, length, 12, BLUE if name == OURS else GREY)
            picture.text(x + 75 + length, y + 32 + 16 * line, number(figure))
    return picture


def write(results: Results, folder: Path) -> None:
    (folder / "table.md").write_text(markdown(results))
    leads_picture(results).save(folder / "leads.svg")
    figures_picture(results).save(folder / "figures.svg")


def around_table(page: Path) -> tuple[str, str]:
    """The text of a page before and after its table."""
    before, _, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise SystemExit(f"{page} has no place for the table; add the lines {BEGIN} and {END}")
    return f"{before}{BEGIN}\n\n", f"\n{END}{after}"


def update(results: Results, page: Path) -> None:
    """Puts the table into a page, and the pictures beside it."""
    before, after = around_table(page)
    pictures = ""
    for name, picture in [("leads", leads_picture(results)), ("figures", figures_picture(results))]:
        path = page.with_name(f"{page.stem}-{name}.svg")
        picture.save(path)
        pictures += f"\n![The {name} of each row]({path.name})\n"
    page.write_text(before + markdown(results) + pictures + after)


def update_headlines(results: Results, page: Path) -> None:
    before, after = around_table(page)
    page.write_text(before + headlines(results) + after)
