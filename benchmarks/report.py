"""The comparison as a Markdown table and a chart. Each figure is the median of its trials."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.contestants import CONTESTANTS
from benchmarks.trial import Trial
from benchmarks.workloads import WORKLOADS

Results = dict[str, dict[str, list[Trial]]]


def _rate(workload: str, trials: list[Trial]) -> float:
    return WORKLOADS[workload].steps / median(trial.seconds for trial in trials)


def table(results: Results) -> Iterator[str]:
    yield "| Workload | System | Calls/s (range) | Perdure is | Seconds | CPU, ms a call | Memory, MB | Stored, MB |"
    yield "| --- | --- " + "| ---: " * 6 + "|"
    for workload, by_name in results.items():
        title, steps = WORKLOADS[workload].title, WORKLOADS[workload].steps
        for name, trials in by_name.items():
            rate, rates = _rate(workload, trials), [steps / trial.seconds for trial in trials]
            compared = name != "perdure" and "perdure" in by_name
            cells = [
                title,
                CONTESTANTS[name].title,
                f"{rate:.0f} ({min(rates):.0f}–{max(rates):.0f})",
                f"{_rate(workload, by_name['perdure']) / rate:.2f}x" if compared else "",
                f"{steps / rate:.2f}",
                f"{median(sum(trial.cpu.values()) for trial in trials) / steps * 1000:.1f}",
                f"{median(trial.memory for trial in trials) / 1e6:.0f}",
                f"{median(trial.stored for trial in trials) / 1e6:.1f}",
            ]
            yield f"| {' | '.join(cells)} |"
            title = ""


def draw(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    results = {workload: by_name for workload, by_name in results.items() if len(by_name) > 1}
    heights = [len(by_name) + 0.5 for by_name in results.values()]
    figure = Figure(figsize=(8, 0.3 * sum(heights) + 0.5), layout="constrained")
    panels = figure.subplots(len(results), squeeze=False, height_ratios=heights)[:, 0]
    for panel, (workload, by_name) in zip(panels, results.items(), strict=True):
        rates = [_rate(workload, trials) for trials in by_name.values()]
        colours = ["#4f46e5" if name == "perdure" else "#b6bcc8" for name in by_name]
        bars = panel.barh([CONTESTANTS[name].title for name in by_name], rates, color=colours)
        panel.bar_label(bars, fmt="%.0f", padding=3)
        panel.set_title(f"{WORKLOADS[workload].title} (calls a second)", loc="left", fontsize=10, fontweight="bold")
        panel.invert_yaxis()
        panel.set(xticks=[], xmargin=0.08, frame_on=False)
        panel.tick_params(length=0)
    figure.savefig(path, dpi=100)
