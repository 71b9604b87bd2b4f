"""How often random objects, saved in random ways, come back, are refused, or are misread.

python benchmarks/marks.py FIRST COUNT
"""

import runpy
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

TEST = Path(__file__).parents[1] / "tests" / "files" / "test_saved_any_way.py"


def main(first: int, count: int) -> None:
    test, outcomes = runpy.run_path(str(TEST)), Counter[str]()
    with TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            random = np.random.default_rng(seed)
            labels = test["draw_objects"](random)
            path, way = test["save_somehow"](labels, random, Path(folder))
            if (outcome := test["outcome"](path, labels)) not in ("right", "refused"):
                print(f"seed {seed}: {way}: {outcome}")
                outcome = "misread"
            outcomes[outcome] += 1
    for outcome in ("right", "refused", "misread"):
        print(f"{outcome}: {outcomes[outcome]} ({outcomes[outcome] / count:.1%})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
