"""`--budget` against random picking, with a server that answers from a public set's labels.

Opt in by naming the folder that `wenliu data` wrote. It prints the table in docs/llm-labels.md.
"""

import json
import os
import random
from pathlib import Path
from statistics import fmean

import pytest

from support.background import entered
from support.llm import Llm
from wenliu.cli import app
from wenliu.files import read_rows
from wenliu.training.datasets import load, load_for_training
from wenliu.training.evaluation.baseline import linear_answers

DATA = os.getenv("WENLIU_TEST_DATA")
RUNS = 3


@pytest.mark.skipif(not DATA, reason="WENLIU_TEST_DATA names no folder")
@pytest.mark.parametrize(
    ("name", "scored", "budgets"),
    [("smp2017_intents", "test", (150, 300, 600)), ("cic", "dev", (300, 600, 1200))],
)
def test_picked_rows_teach_more_than_random_ones(tmp_path, name, scored, budgets):
    test = load(Path(DATA), f"{name}/{scored}")
    pool = load_for_training(Path(DATA), f"{name}/train", test)
    truth = {row["text"]: row["label"] for row in pool}

    def accuracy(texts):
        answers = linear_answers(texts, [truth[t] for t in texts], [row["text"] for row in test])
        return fmean(answer == row["label"] for answer, row in zip(answers, test, strict=True))

    labels, gains = tmp_path / "labels.jsonl", []
    labels.write_text("\n".join(json.dumps({"label": each}) for each in sorted({*truth.values()})))
    for budget in budgets:
        picked, by_chance = [], []
        for run in range(RUNS):
            texts = random.Random(run).sample(list(truth), len(truth))
            file, output = tmp_path / "texts.jsonl", tmp_path / f"{budget}-{run}.csv"
            file.write_text("\n".join(json.dumps({"text": text}) for text in texts))
            with entered(Llm(truth.get).running()) as llm:
                options = f"--llm={llm.url}", "--llm-model=m", f"--budget={budget}"
                files = str(file), f"--labels={labels}", f"--output={output}"
                app(["label", *files, *options], standalone_mode=False)
            assert sum(bool(row.fields["label"]) for row in read_rows(output)) >= budget
            assert len(llm.texts) == budget
            picked.append(accuracy(llm.texts))
            by_chance.append(accuracy(texts[:budget]))
        gains.append(fmean(picked) - fmean(by_chance))
        print(f"{name}, {budget}: picked {fmean(picked):.1%}, random {fmean(by_chance):.1%}")
    assert fmean(gains) > 0
