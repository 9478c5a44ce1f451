"""The docs agree with the code. `UPDATE_GOLDEN=1` rewrites the option reference."""

import json
import os
import re
from datetime import timedelta
from pathlib import Path

from pydantic_core import PydanticUndefined

from otel_bridge.config import Config
from otel_bridge.config.section import section_of
from otel_bridge.processors.model import event_attributes
from otel_bridge.processors.model.steps import Loss
from otel_bridge.processors.report.catalogue import FINDINGS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def shown(default):
    if isinstance(default, timedelta):
        seconds = default.total_seconds()
        return f"`{seconds:g}s`" if seconds >= 1 else f"`{seconds * 1000:g}ms`"
    if default is None:
        return ""
    return f"`{default}`" if isinstance(default, str) else f"`{json.dumps(default)}`"


def rows(section, prefix):
    for name, field in section.model_fields.items():
        if inner := section_of(field.annotation):
            yield from rows(inner, f"{prefix}{name}.")
        else:
            assert field.description, f"{prefix}{name} has no description"
            default = (
                "required"
                if field.is_required()
                else ""
                if field.default is PydanticUndefined
                else shown(field.default)
            )
            yield f"| `{prefix}{name}` | {default} | {field.description.replace('|', '/')} |"


def test_the_option_reference_is_generated_from_the_settings():
    page = ROOT / "docs" / "configuration.md"
    text = page.read_text(encoding="utf-8")
    tables = [
        "\n".join(
            [
                f"### `{name}`\n",
                "| Option | Default | Meaning |",
                "|---|---|---|",
                *rows(section_of(field.annotation), ""),
            ]
        )
        for name, field in Config.model_fields.items()
    ]
    wanted = text.partition("## Options\n")[0] + "## Options\n\n" + "\n\n".join(tables) + "\n"
    if os.environ.get("UPDATE_GOLDEN"):
        page.write_text(wanted, encoding="utf-8")
    assert text == wanted


def test_every_finding_and_event_attribute_is_documented():
    findings = {loss.value for loss in Loss} | FINDINGS.keys()
    attributes = {value for name, value in vars(event_attributes).items() if name.isupper()}
    assert findings == FINDINGS.keys()
    docs = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("report.md", "evidence.md"))
    assert [name for name in sorted(findings | attributes) if f"`{name}`" not in docs] == []


def test_every_link_between_files_leads_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
