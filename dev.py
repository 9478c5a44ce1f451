"""Sets up an environment and runs a task in it. Needs only Python.

python dev.py demo                     run an example agent and print its evidence
python dev.py test [NAME] [PYTEST...]  the core tests, or those of tests/environments/NAME.txt
python dev.py lint                     ruff, mypy, the layer contract and the wheel's contents
python dev.py environments [NAME...]   lint and every environment's tests, or the named ones, side by side
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
CORE = ROOT / ".venv"
ENVIRONMENTS = ROOT / "tests" / "environments"
# Many tests wait for a process or a socket, so there is room for more of them than there are cores.
AT_ONCE = min((os.cpu_count() or 1) + 2, 12)


def scripts(environment: Path) -> Path:
    return environment / ("Scripts" if os.name == "nt" else "bin")


def run(environment: Path, program: str, *arguments: str | Path) -> None:
    path = f"{scripts(environment)}{os.pathsep}{os.environ['PATH']}"
    # The tests start hundreds of processes, and without bytecode each would compile all that it imports.
    variables = {**os.environ, "PATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    command = [scripts(environment) / program, *arguments]
    if status := subprocess.call(command, cwd=ROOT, env=variables):
        sys.exit(status)


def install(environment: Path, *requirements: str | Path, python: str = sys.executable) -> None:
    if not any(scripts(CORE).glob("uv*")):
        print(f"Setting up {CORE.name} ...", file=sys.stderr)
        venv.create(CORE, with_pip=True)
        run(CORE, "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv")
    if not environment.exists():
        run(CORE, "uv", "venv", "--quiet", "--python", python, environment)
    run(CORE, "uv", "pip", "install", "--quiet", "--python", environment, "--editable", ".", *requirements)


def demo() -> None:
    install(CORE)
    run(CORE, "otel-bridge", "run", "--", "python", "examples/support_agent.py")


def test(*arguments: str) -> None:
    if arguments and (requirements := ENVIRONMENTS / f"{arguments[0]}.txt").is_file():
        environment = ROOT / ".venvs" / arguments[0]
        header = dict(re.findall(r"^# (tests|python): (.+)", requirements.read_text(encoding="utf-8"), re.MULTILINE))
        install(
            environment, "--group", "test", "--requirement", requirements, python=header.get("python", sys.executable)
        )
        run(environment, "pytest", *header["tests"].split(), *arguments[1:])
    else:
        install(CORE, "--group", "test")
        run(CORE, "pytest", f"--numprocesses={AT_ONCE}", "--dist=worksteal", *arguments)


def lint() -> None:
    environment = ROOT / ".venvs" / "lint"
    # mypy checks the adapters against the real frameworks' types.
    install(environment, "--group", "lint", "--editable", ".[azure,langchain,langgraph,openai-agents,postgres]")
    run(environment, "ruff", "check")
    run(environment, "ruff", "format", "--check")
    run(environment, "mypy")
    run(environment, "lint-imports")
    check_wheel()


def check_wheel() -> None:
    """A subpackage that pyproject.toml doesn't list still imports from a checkout, so look in the wheel."""
    with tempfile.TemporaryDirectory() as folder:
        run(CORE, "uv", "build", "--quiet", "--out-dir", folder)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            shipped = {name.removeprefix("otel_bridge/") for name in wheel.namelist()}
    tracked = subprocess.check_output(
        ["git", "ls-files", "otel_bridge", "processors", "redaction"], cwd=ROOT, text=True
    )
    wanted = {name.removeprefix("otel_bridge/") for name in tracked.splitlines()} - {"processors", "redaction"}
    if missing := sorted(wanted - shipped):
        sys.exit(f"Missing from the wheel: {', '.join(missing)}")


def environments(*names: str) -> None:
    def passes(name: str) -> bool:
        task = ["lint"] if name == "lint" else ["test", name, "-q", "-p", "no:cacheprovider"]
        began = time.monotonic()
        done = subprocess.run([sys.executable, __file__, *task], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        sys.stdout.buffer.write(f"== {name}, {time.monotonic() - began:.0f} s\n".encode() + done.stdout)
        sys.stdout.flush()
        return done.returncode == 0

    install(CORE)
    names = names or ("lint", *sorted(path.stem for path in ENVIRONMENTS.glob("*.txt")))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        outcomes = list(pool.map(passes, names))
    if failed := [name for name, has_passed in zip(names, outcomes, strict=True) if not has_passed]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    tasks = {"demo": demo, "test": test, "lint": lint, "environments": environments}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    tasks[sys.argv[1]](*sys.argv[2:])
