import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs" / "python.md"


def test_the_pages_first_program_prints_what_the_page_says():
    program, printed = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[:2]
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == printed
