"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all."""

import sys
import tempfile
from pathlib import Path

from benchmarks import checking, growth, repositories, upgrades, webhook

BENCHMARKS = {run.__name__: run for run in (*checking.BENCHMARKS, growth.growth, upgrades.upgrades)}
BENCHMARKS["repositories"] = repositories.repositories
BENCHMARKS["webhook"] = lambda _folder: webhook.main()

for name in sys.argv[1:] or BENCHMARKS:
    if name not in BENCHMARKS:
        sys.exit(f"no benchmark {name}; there are {', '.join(BENCHMARKS)}")
    with tempfile.TemporaryDirectory() as folder:
        BENCHMARKS[name](Path(folder))
