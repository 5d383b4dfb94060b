"""The speed tables of docs/benchmarks.md that need no data: python benchmarks/speed.py"""

import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    for script in (
        "sweeps.py",
        "crowd.py",
        "training.py",
        "commands.py",
        "predicting.py",
        "reading.py",
    ):
        subprocess.run([sys.executable, Path(__file__).with_name(script)], check=True)
