"""Speed and coverage, each beside its baseline. The oracles in tests/reference serve as baselines too."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
