"""How often is a correct dual refuted? Run as `python -m benchmarks.false_alarms`.

Run n takes the nth style of tests/derive/correct_duals.py, in turn, and the seed n. The fixed data sets do
not depend on the seed, so only each style's first run includes them. Then each dual of
tests/derive/gallery.py is tested once, on instances of its own.
It exits with 1 if there is any false alarm.
"""

import argparse
import time
from collections import Counter

import dualgap as dg
from dualgap.derive.cases import Cases
from dualgap.derive.duals import dual_comparison
from dualgap.derive.search import search
from tests.derive.correct_duals import STYLES
from tests.derive.gallery import GALLERY


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--examples", type=int, default=15, help="random data sets in each run")
    args = parser.parse_args()
    verdicts: Counter[str] = Counter()
    agreed, start = 0, time.process_time()
    for seed in range(args.runs):
        dual, model, recover = STYLES[seed % len(STYLES)]
        cases = Cases(None, {}, seed, args.examples, with_bank=seed < len(STYLES))
        report = search(dual_comparison(dual, model, recover, None, cases), cases)
        verdicts[report.verdict] += 1
        agreed += report.examples
        if seed % 50 == 49:
            print(f"after {seed + 1} runs: {dict(verdicts)}; {agreed} data sets agreed", flush=True)
        if not report:
            print(
                f"run {seed}, {dual.__name__}: {report.verdict}: {report.reason}\n  {report.data}", flush=True
            )
    print(
        f"{args.runs} runs of {len(STYLES)} styles: {verdicts['refuted']} false alarms, "
        f"{verdicts['inconclusive']} inconclusive; {agreed} data sets agreed; "
        f"{time.process_time() - start:.0f} CPU-seconds"
    )
    for primal, dual, make in GALLERY:
        report = dg.check_dual(dual, primal, instances=make)
        verdicts[report.verdict] += 1
        print(f"{primal.__name__}: {report.verdict}; {report.proofs} of {report.examples} proved", flush=True)
    return int(verdicts["refuted"] > 0)


if __name__ == "__main__":
    raise SystemExit(main())
