"""Print the table of docs/performance.md: `python -m benchmarks [PART ...]`."""

import os
import sys

from benchmarks import commands, fitting, kernels

PARTS = (
    kernels.enumeration,
    kernels.binning,
    kernels.normals,
    commands.protocol,
    commands.audit,
    commands.start_up,
    fitting.fit,
    fitting.joint,
    commands.reading,
    commands.scale,
)

if unknown := set(sys.argv[1:]) - {part.__name__ for part in PARTS}:
    sys.exit(f"unknown parts {sorted(unknown)}; there are {[part.__name__ for part in PARTS]}")
os.environ["TIERRA_CACHE"] = "off"
print("| Work | tierra | Baseline | Ratio | Target | Limit |\n|---|---|---|---|---|---|")
for part in PARTS:
    if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
        part()
