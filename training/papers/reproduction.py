"""Run a paper's studies, and report them."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from wenliu.schemas.errors import WenliuError
from wenliu.training.papers import report
from wenliu.training.papers.runs import Outcome, Run
from wenliu.training.papers.study import Paper, Study, Variant


def reproduce(
    paper: Paper,
    work: Path,
    *,
    seeds: int | None,
    only: Sequence[str],
    epochs: int | None,
    repository: Path | None,
) -> None:
    studies = {name: _shortened(study, epochs) for name, study in paper.studies.items()}
    names = [(dataset, method) for dataset, study in studies.items() for method in study.methods]
    for pattern in only:
        if not any(_matches(name, pattern) for name in names):
            raise WenliuError(f"No run matches {pattern}. There are {_listed(names)}.")
    chosen = [name for name in names if any(_matches(name, pattern) for pattern in only or ["*"])]

    # Seed by seed, so that an interrupted run has finished whole tables.
    runs = [
        Run(dataset, studies[dataset], method, fold, seed)
        for seed in range(seeds or paper.seeds)
        for dataset, method in chosen
        if not seed or isinstance(studies[dataset].methods[method], Variant)
        for fold in range(studies[dataset].folds)
    ]
    outcomes: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for number, run in enumerate(runs, start=1):
        print(f"run {number} of {len(runs)}: {run.dataset}/{run.method}", file=sys.stderr)
        exported_to = None if run.seed or run.fold else repository
        outcomes[run.dataset][run.method].append(run.outcome(work, exported_to))

    print(f"Percent, ± the standard deviation, at {paper.scale:.0%} of the paper's widths.")
    for dataset, by_method in outcomes.items():
        print("", report.table(dataset, studies[dataset], by_method), sep="\n")
        if figure := report.curves(paper, dataset, by_method):
            figure.savefig(file := work / f"{dataset}.png", dpi=80)
            print(f"The training curves are in {file}.", file=sys.stderr)


def _shortened(study: Study, epochs: int | None) -> Study:
    methods = {
        name: replace(method, schedule=replace(method.schedule, epochs=epochs))
        for name, method in study.methods.items()
        if epochs and isinstance(method, Variant)
    }
    return replace(study, methods={**study.methods, **methods})


def _matches(name: tuple[str, str], pattern: str) -> bool:
    return any(fnmatch(part, pattern) for part in (*name, "/".join(name)))


def _listed(names: Sequence[tuple[str, str]]) -> str:
    datasets, methods = (", ".join(dict.fromkeys(part)) for part in zip(*names, strict=True))
    return f"the data sets {datasets} and the methods {methods}"
