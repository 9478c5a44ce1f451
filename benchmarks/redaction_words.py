"""Makes redaction/judging/words.txt: the words that programs and their documentation use most.

python benchmarks/redaction_words.py

The source is the Python files of CPython's standard library, less its tests, and of some of this project's
dependencies, which add the words of the web and of clouds. The shipped list was made with CPython 3.11.7.
"""

import re
import sysconfig
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

PACKAGES = (
    "alembic google grpc httpx jinja2 opentelemetry psycopg pydantic requests sqlalchemy starlette urllib3 uvicorn"
)
SKIPPED = {"test", "tests", "testing", "idle_test", "site-packages", "encodings", "turtledemo"}
# A word counts once a file, so that no table of names outweighs the rest.
FEWEST_FILES = 12
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
OUTPUT = Path(__file__).parents[1] / "redaction" / "judging" / "words.txt"


def sources() -> Iterator[Path]:
    packages = [Path(sysconfig.get_path("purelib"), name) for name in PACKAGES.split()]
    for folder in [Path(sysconfig.get_path("stdlib")), *packages]:
        for path in folder.rglob("*.py"):
            if not SKIPPED.intersection(path.relative_to(folder).parts) and "_pb2" not in path.name:
                yield path


if __name__ == "__main__":
    files: Counter[str] = Counter()
    for path in sources():
        files.update({word.lower() for word in WORD.findall(path.read_text("utf-8", "replace"))})
    words = sorted(word for word, count in files.items() if count >= FEWEST_FILES and 3 <= len(word) <= 14)
    OUTPUT.write_text(textwrap.fill(" ".join(words), 120) + "\n")
    print(f"{len(words)} words, {OUTPUT.stat().st_size} bytes")
