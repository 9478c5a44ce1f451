import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ("otel_bridge", "processors", "redaction")
SOURCES = {path.resolve() for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1 and not name.startswith("_")]


def test_no_two_files_or_types_share_a_name():
    statements = (node for path in SOURCES for node in ast.parse(path.read_bytes()).body)
    assert repeated(path.name for path in SOURCES) == []
    assert repeated(node.name for node in statements if isinstance(node, ast.ClassDef)) == []
