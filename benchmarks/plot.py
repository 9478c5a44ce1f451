"""Draws docs/images/ingest.png from the lines that side_by_side.py prints. Needs matplotlib.

python -m benchmarks.plot < results.jsonl
"""

import json
import statistics
import sys
from pathlib import Path

from matplotlib import pyplot

results = [json.loads(line) for line in sys.stdin]
profiles = list(dict.fromkeys(result["profile"] for result in results))
figure, axes = pyplot.subplots(figsize=(7, 2.6), layout="constrained")
for offset, (side, label, colour) in enumerate([("bridge", "otel-bridge", "#1d5fbf"), ("mlflow", "MLflow", "#a0a6ad")]):
    rates = [
        statistics.median(r[side]["spans_per_cpu_s"] for r in results if r["profile"] == name) for name in profiles
    ]
    bars = axes.barh([place + 0.4 * offset for place in range(len(profiles))], rates, 0.38, label=label, color=colour)
    axes.bar_label(bars, [f"{rate:,.0f}" for rate in rates], padding=3)
axes.set_yticks([place + 0.2 for place in range(len(profiles))], profiles)
axes.invert_yaxis()
axes.margins(x=0.1)
axes.set_xlabel("spans stored per CPU-second")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="center right")
figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "ingest.png", dpi=110)
