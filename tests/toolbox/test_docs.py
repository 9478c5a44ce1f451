import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("mcp")


def test_the_first_example_prints_what_the_page_says():
    page = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text(encoding="utf-8")
    program, printed = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", page, re.DOTALL).groups()
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == printed
