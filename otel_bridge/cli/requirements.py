"""`--require`, which makes a command fail where a run's capture falls short."""

from collections.abc import Collection, Mapping
from typing import Any

import click

require_option = click.option(
    "--require",
    "required",
    type=click.Choice(["captured", "ended", "no-gaps"]),
    multiple=True,
    help="Exit with status 1 unless this holds. May be repeated.",
)


def check_required(run_id: str, report: Mapping[str, Any], required: Collection[str]) -> None:
    """Raises ClickException, which names all that does not hold."""
    from otel_bridge.display.figures import counted

    gaps = sum(finding["severity"] == "gap" for finding in report["findings"])
    faults = {
        "captured": report["status"] != "captured" and f"its capture status is {report['status']}, not captured",
        "ended": not report["ended"] and "it has not ended",
        "no-gaps": gaps and f"it has {counted(gaps, 'gap')}",
    }
    if unmet := [str(fault) for name, fault in faults.items() if fault and name in required]:
        raise click.ClickException(f"{run_id} falls short: {'; '.join(unmet)}.")
