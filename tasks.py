"""python tasks.py example | test | slow | lint | wheel | lock | docs | install

Each task first creates .venv from the lock file, if it is missing or out of date. Its Python is
the one in .python-version, whichever Python runs this file.
"""

import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = "Scripts" if sys.platform == "win32" else "bin"
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
WHEEL_BACKENDS = {PYTHON_VERSION: ["ray", "processes"], "3.15": ["processes"]}

EXAMPLE = [
    "swarmfit example runs/plant.csv",
    "swarmfit sweep runs/plant.csv --targets 7-9 --recipes psobp,ipso --hidden 4-7 --repeats 3"
    " --trials 40 --seeds 10 --local ray --out runs/example",
]


def run_command(line, *arguments, environment=".venv"):
    """Run a program of `environment`. `line` is split at spaces, and `arguments` are not."""
    program, *words = line.split()
    executable = Path(environment, SCRIPTS, program).absolute()
    if status := subprocess.call([executable, *words, *arguments]):
        sys.exit(status)


def create_environment():
    """uv finds the interpreter, and downloads it if this machine has none."""
    with tempfile.TemporaryDirectory() as bootstrap:
        venv.create(bootstrap, with_pip=True, symlinks=os.name != "nt")
        run_command("python -m pip install -q -c requirements.lock uv", environment=bootstrap)
        run_command(f"uv venv -q --clear -p {PYTHON_VERSION} .venv", environment=bootstrap)
        run_command("uv pip install -q -p .venv -c requirements.lock uv", environment=bootstrap)


def install_dependencies():
    marker = Path(".venv/installed")  # holds the environment's Python version
    if not marker.exists() or marker.read_text() != PYTHON_VERSION:
        create_environment()
    elif all(
        Path(source).stat().st_mtime <= marker.stat().st_mtime
        for source in ("requirements.lock", "pyproject.toml")
    ):
        return
    run_command("uv pip install -q --compile-bytecode -p .venv -r requirements.lock -e .")
    marker.write_text(PYTHON_VERSION)


def run_example():
    for line in EXAMPLE[Path("runs/plant.csv").exists() :]:
        run_command(line)


def run_tests():
    run_command("pytest -n 2 --dist loadfile -m not(slow)")


def run_slow_tests():
    run_command("pytest -n 2 --dist loadfile -m slow")


def run_linters():
    for line in ("ruff check .", "ruff format --check .", "mypy", "lint-imports"):
        run_command(line)


def check_wheel():
    """Install the built wheel outside the checkout on each Python, and run every command."""
    with tempfile.TemporaryDirectory() as directory:
        run_command("uv build -q --wheel -o", directory)
        [wheel] = Path(directory).glob("*.whl")
        for version, backends in WHEEL_BACKENDS.items():
            environment = Path(directory, version)
            run_command(f"uv venv -q -p {version}", environment)
            install = "uv pip install -q --compile-bytecode -c requirements.lock -p"
            run_command(install, environment, wheel)
            run_command("python benchmarks/every_command.py", *backends, environment=environment)


def update_lock_file():
    options = f"--extra dev --universal --python-version {PYTHON_VERSION} --no-header --no-annotate"
    run_command(f"uv pip compile -q --upgrade pyproject.toml {options} -o requirements.lock")


def generate_docs():
    run_command("python docs/config_reference.py")


TASKS = {
    "install": install_dependencies,
    "example": run_example,
    "test": run_tests,
    "slow": run_slow_tests,
    "lint": run_linters,
    "wheel": check_wheel,
    "lock": update_lock_file,
    "docs": generate_docs,
}

if __name__ == "__main__":
    if not sys.argv[1:] or not TASKS.keys() >= {*sys.argv[1:]}:
        sys.exit(__doc__)
    os.chdir(ROOT)
    for name in ("install", *sys.argv[1:]):
        TASKS[name]()
