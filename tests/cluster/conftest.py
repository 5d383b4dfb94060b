import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # actors import `scripted` by that name
