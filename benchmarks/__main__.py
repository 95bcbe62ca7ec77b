"""Print the table of docs/performance.md: `python -m benchmarks [PART ...]`.

`TIERRA_SIMD=avx2` holds the kernels to AVX2 on a CPU that has more.
"""

import os
import sys

from benchmarks import atmosphere, commands, fitting, kernels
from tierra.kernels import instruction_set

PARTS = (
    atmosphere.spectrum,
    atmosphere.atmosphere_fit,
    atmosphere.findings,
    atmosphere.beside_nautilus,
    atmosphere.first_use,
    kernels.enumeration,
    kernels.binning,
    kernels.normals,
    commands.protocol,
    commands.audit,
    commands.start_up,
    fitting.fit,
    fitting.large_fits,
    fitting.large_files,
    fitting.joint,
    commands.reading,
    commands.scale,
)

if unknown := set(sys.argv[1:]) - {part.__name__ for part in PARTS}:
    sys.exit(f"unknown parts {sorted(unknown)}; there are {[part.__name__ for part in PARTS]}")
os.environ["TIERRA_CACHE"] = "off"
print(f"Kernels on {instruction_set()}.\n")
print("| Work | tierra | Baseline | Ratio | Remark |\n|---|---|---|---|---|")
for part in PARTS:
    if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
        part()
