"""How good the advice of optimize, suggest and explain is, on simulators whose truth is known.

    python benchmarks/decisions.py [optimize fronts suggest explain] [--keep DIR]

`suggest` needs botorch. docs/decisions.md has the protocol.
"""

import argparse
import tempfile
from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np
import pandas as pd
from many_sweeps import each, named, print_row
from optima import ONE_GOAL, SEVERAL_GOALS, swept
from rounds import PLANNERS, QUESTIONS, final_regret
from scipy.stats import sobol_indices, uniform
from simulators import SIMULATORS

import orchestrator

SWEEPS = range(3)  # seeds of the experiment
CAMPAIGNS = range(10)


def optimized(folder, task):
    """The candidates' inputs."""
    question, seed = task
    out = swept(question.name, seed, folder)
    table = orchestrator.optimize(out, **question.request).table
    return table.filter(regex=r"^x\d+$").to_numpy()


def optimize(folder, run):
    print_row("simulator", "limits", "regret, median", "worst", "limits met", heading=True)
    results, medians, met = run(partial(optimized, folder), product(ONE_GOAL, SWEEPS)), [], []
    for question in ONE_GOAL:
        firsts = np.array([x[0] for x in islice(results, len(SWEEPS))])
        regrets, kept = abs(question.regret(firsts)), question.excess(firsts) <= 0
        medians.append(np.median(regrets))
        met += [*kept] * bool(question.limits)
        figures = f"{medians[-1]:.2%}", f"{regrets.max():.2%}"
        kept = f"{kept.sum()} of {len(kept)}" if question.limits else ""
        print_row(label(question), len(question.limits) or "", *figures, kept)
    print_row("median", "", f"{np.median(medians):.2%}", "", f"{sum(met)} of {len(met)}")


def fronts(folder, run):
    print_row("simulator", "goals", "hypervolume, median", "worst", heading=True)
    results = run(partial(optimized, folder), product(SEVERAL_GOALS, SWEEPS))
    for question in SEVERAL_GOALS:
        shares = [question.hypervolume_share(x) for x in islice(results, len(SWEEPS))]
        figures = f"{np.median(shares):.1%}", f"{min(shares):.1%}"
        print_row(label(question), len(question.goals), *figures)


def campaign(folder, task):
    question, planner, seed = task
    kept = folder / f"{question.name}-{planner}-{seed}.txt"
    if planner == "swarmfit" or not kept.exists():
        kept.write_text(str(final_regret(question, planner, seed)))
    return float(kept.read_text())


def suggest(folder, run):
    print_row("simulator", *PLANNERS, "ratio to qLogNEI", "ratio to random", heading=True)
    results, ratios = run(partial(campaign, folder), product(QUESTIONS, PLANNERS, CAMPAIGNS)), []
    means = []
    for question in QUESTIONS:
        means.append([np.mean([*islice(results, len(CAMPAIGNS))]) for _ in PLANNERS])
        ratios.append(means[-1][0] / np.array(means[-1][1:]))
        print_row(label(question), *(f"{mean:.2%}" for mean in means[-1]), *ratios[-1])
    overall = np.mean(means, axis=0)
    print_row("mean", *(f"{mean:.2%}" for mean in overall), *overall[0] / overall[1:])
    print_row("median", "", "", "", *np.median(ratios, axis=0))


def share_errors(folder, task):
    """The largest errors of the shares, against Sobol's first-order and total indices."""
    (name, rows), seed = task
    simulator = SIMULATORS[name]
    inputs = [uniform(low, high - low) for low, high in simulator.ranges]
    true = sobol_indices(func=lambda x: simulator.law(*x), n=2**16, dists=inputs, rng=0)
    effects = orchestrator.explain(swept(name, seed, folder, rows)).effects["y0"]
    found = pd.DataFrame(effects[name] for name in named(np.empty((0, len(inputs)))))
    return [
        abs(found.share - true.first_order).max(),
        abs(found.total_share - true.total_order).max(),
    ]


def explain(folder, run):
    print_row("simulator", "rows", "largest error of a share", "of a total share", heading=True)
    tables = [("ishigami", 30), ("ishigami", 200), ("friedman", 100), ("additive", 60)]
    results = run(partial(share_errors, folder), product(tables, SWEEPS))
    for table in tables:
        print_row(*table, *np.max([*islice(results, len(SWEEPS))], axis=0))


def label(question):
    return question.name + " *" * question.simulator.unseen


def main():
    parts = {part.__name__: part for part in (optimize, fronts, suggest, explain)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="folder for the sweeps and the peers' results")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.parts or parts:
            print(f"\n### {name}\n")
            parts[name](args.keep or Path(scratch), partial(each, cores=args.cores))


if __name__ == "__main__":
    main()
