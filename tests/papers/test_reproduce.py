"""`wenliu reproduce`, on a data folder of made-up rows that are easy to learn."""

import subprocess
import sys
from random import Random

import pytest
import torch
from typer.testing import CliRunner

from support.datasets import write_split
from support.triton import Triton
from wenliu import Wenliu
from wenliu.cli import app
from wenliu.schemas.errors import WenliuError
from wenliu.training.classifiers.embeddings import Channels
from wenliu.training.classifiers.encoding import commonest
from wenliu.training.datasets import fingerprints, load
from wenliu.training.papers import baselines, question, sentiment, sentiment_long, typo, typo_long
from wenliu.training.papers.vectors import fused

CHINESE = "我们 今天 已经 天气 图书馆 研究 问题 认真 需要 作业 学习 完成 城市 再见".split()  # noqa: SIM905
ENGLISH = "the film plot cast was is quite rather and its ending score acting story".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, dice = tmp_path_factory.mktemp("data"), Random(0)

    def rows(words, space, cues, count):
        return [
            {"text": space.join([*dice.sample(words, 5), cue]), "label": label}
            for label, cue in dice.choices(list(cues.items()), k=count)
        ]

    def pairs(count):
        texts = ["".join(dice.sample(CHINESE, 6)) + "。" for _ in range(count)]
        return [{"text": text.replace("已", "以"), "corrected": text} for text in texts]

    polarities = {"negative": "dull", "positive": "superb"}
    for part, count in {"train": 160, "test": 40}.items():
        asking = {"HUM": "是谁", "LOC": "在哪里", "NUM": "有多少"}
        write_split(folder, f"hit_questions/{part}", rows(CHINESE, "", asking, count))
        asking = {"HUM": "who", "LOC": "where", "NUM": "when"}
        write_split(folder, f"trec/{part}", rows(ENGLISH, " ", asking, count))
        for name in ("sst2", "imdb"):
            write_split(folder, f"{name}/{part}", rows(ENGLISH, " ", polarities, count))
        for name in ("sighan14", "sighan15"):
            write_split(folder, f"{name}/{part}", pairs(count // 2))
    for split in ("sst2/dev", "imdb/unsup", "mr/all"):
        write_split(folder, split, rows(ENGLISH, " ", polarities, 150))
    write_split(folder, "sst2_phrases/train", rows(ENGLISH, " ", polarities, 150))
    for split in typo_long.TEXTS:
        write_split(folder, split, [{"text": r["corrected"]} for r in pairs(30)])
    return folder


@pytest.fixture
def reproduce(data, tmp_path):
    """Gives each printed table as {method: {column: cell}}, by data set."""

    def reproduce(options, work="work"):
        arguments = ["reproduce", *options.split(), f"--data={data}", f"--work={tmp_path / work}"]
        printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
        tables = {}
        for table in printed.strip().split("\n\n")[1:]:
            (dataset, *columns), _, *rows = (
                [cell.strip() for cell in line[1:-1].split("|")] for line in table.splitlines()
            )
            tables[dataset] = {row[0]: dict(zip(columns, row[1:], strict=True)) for row in rows}
        return tables

    return reproduce


def test_the_table_stands_beside_the_papers_and_the_curves_are_drawn(reproduce, tmp_path):
    row = reproduce("question --seeds 2 --only bilstm-double")["hit"]["bilstm-double"]
    assert (row["runs"], row["paper's accuracy"]) == ("2", "90.0")
    mean, _spread = map(float, row["accuracy"].split(" ± "))
    assert mean > 90
    (curves,) = tmp_path.glob("work/question-*/hit.png")
    assert curves.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("paper", "dataset", "split", "names"),
    [
        ("question", "hit", "hit_questions/test", ["lstm-context", "bilstm-double"]),
        ("sentiment", "sst2", "sst2/test", ["bilstm-4x0", "full-4x2"]),
        ("typo", "sighan14", "sighan14/test", ["rnn", "layers-1"]),
        ("sentiment-long", "sst2-phrases", "sst2/test", ["full-4x2-tuned"]),
        ("typo-long", "sighan14", "sighan14/test", ["layers-1"]),
    ],
)
def test_an_exported_variant_scores_as_its_table_says(
    reproduce, data, tmp_path, paper, dataset, split, names
):
    only = " ".join(f"--only {dataset}/{name}" for name in names)
    models = tmp_path / "models"
    tables = reproduce(f"{paper} {only} --seeds 1 --epochs 1 --scale 0.05 --model-repo {models}")
    rows = load(data, split)
    truth = [r.get("label", "clean" if r["text"] == r.get("corrected") else "faulty") for r in rows]
    with Wenliu(model_repo=models) as wenliu:
        answers = wenliu.analyze([row["text"] for row in rows])
    for name in names:
        labels = [answer[f"{dataset}-{name}"]["label"] for answer in answers]
        right = sum(label == wanted for label, wanted in zip(labels, truth, strict=True))
        assert f"{100 * right / len(rows):.1f}" == tables[dataset][name]["accuracy"]


def test_the_papers_full_width_trains_and_triton_serves_it(reproduce, tmp_path):
    models = tmp_path / "models"
    for _ in range(2):
        reproduce(f"sentiment --only trec/full-4x1 --scale 1 --epochs 1 --model-repo {models}")
    assert len(list(models.glob("*/*/model.pt"))) == 1, "a finished run is exported once"
    weights = torch.jit.load(models / "trec-full-4x1_en/1/model.pt").state_dict()
    assert weights["scorer.scorers.0.network.layers.0.ahead.weight_ih_l0"].shape == (4 * 300, 500)
    with Triton(models) as triton, Wenliu(triton=triton.address) as wenliu:
        (answer,) = wenliu.analyze("where is the film")
    assert set(answer["trec-full-4x1"]["probabilities"]) == {"HUM", "LOC", "NUM"}


def test_the_linear_baselines_learn_on_every_data_set_and_fold(reproduce):
    tables = reproduce("sentiment --only *svm --only mnb --seeds 3")
    assert list(tables) == ["sst2", "trec", "mr", "imdb"]
    for dataset, table in tables.items():
        for name in ("svm", "mnb", "nbsvm"):
            assert table[name]["runs"] == ("5" if dataset == "mr" else "1")
            assert float(table[name]["accuracy"].split()[0]) > 70, (dataset, name)


def test_flagging_everything_finds_every_typo_and_every_false_one(reproduce, data):
    row = reproduce("typo --only flag-everything")["sighan14"]["flag-everything"]
    faulty = [r["text"] != r["corrected"] for r in load(data, "sighan14/test")]
    assert (row["recall"], row["false-positive rate"]) == ("100.0", "100.0")
    assert float(row["precision"]) == pytest.approx(100 * sum(faulty) / len(faulty))


def test_a_killed_run_resumes_to_the_same_result(reproduce, data, tmp_path):
    options = "question --only bilstm --seeds 1"
    command = [sys.executable, "-m", "wenliu", "reproduce", *options.split(), f"--data={data}"]
    with subprocess.Popen([*command, f"--work={tmp_path}/work"], stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b"epoch 2/" in line)
        process.kill()
    assert list(tmp_path.glob("work/**/checkpoint.pt"))
    assert not list(tmp_path.glob("work/**/outcome.pt"))

    assert reproduce(options) == reproduce(options, "unbroken")
    resumed, unbroken = (torch.load(file) for file in tmp_path.glob("**/outcome.pt"))
    assert resumed["curves"]["training loss"] == pytest.approx(unbroken["curves"]["training loss"])


@pytest.mark.parametrize("module", [question, sentiment, typo])
def test_no_text_is_on_two_sides_of_a_split(module, data, tmp_path):
    for study in module.paper(data, tmp_path, None).studies.values():
        splits = [study.split(fold) for fold in range(study.folds)]
        for split in splits:
            sides = [fingerprints(rows) for rows in (split.training, split.validation, split.test)]
            assert all(sides)
            assert len(frozenset.union(*sides)) == sum(map(len, sides))
        tests = [fingerprints(split.test) for split in splits]
        assert len(frozenset.union(*tests)) == sum(map(len, tests))


def test_the_vectors_read_no_validation_or_test_text_of_the_sets_they_serve(data, tmp_path):
    studies = sentiment_long.paper(data, tmp_path, None).studies
    for with_sst2, datasets in {True: ["sst2", "trec"], False: ["mr"]}.items():
        read = fingerprints(sentiment_long.running_text(data, with_sst2))
        for study in map(studies.get, datasets):
            for split in map(study.split, range(study.folds)):
                assert read.isdisjoint(fingerprints([*split.validation, *split.test]))
        assert (fingerprints(studies["sst2"].split(0).training) <= read) == with_sst2


def test_a_phrase_of_a_validation_or_test_sentence_is_not_trained_on(tmp_path):
    for split, texts in {
        "sst2/train": ["a dull plot"],
        "sst2/dev": ["it has a superb cast ."],
        "sst2/test": ["not bad , all in all"],
        "sst2_phrases/train": ["a superb cast", ", all in all", "not bad", "a dull plot"],
    }.items():
        write_split(tmp_path, split, [{"text": text, "label": "positive"} for text in texts])
    split = sentiment_long.paper(tmp_path, tmp_path, None).studies["sst2-phrases"].split(0)
    assert [row["text"] for row in split.training] == ["not bad", "a dull plot"]


def test_tuned_vectors_start_as_the_fixed_ones_and_each_training_word_moves_alone(data, tmp_path):
    study = sentiment_long.paper(data, tmp_path, 0.02).studies["sst2"]
    split = study.split(0)
    fixed, tuned = (study.methods[n].vectors(split) for n in ("bilstm-4x0", "bilstm-4x0-tuned"))
    words, pieces = (torch.from_numpy(a) for a in (fixed.lexicon.hashes, fixed.lexicon.word_pieces))
    assert torch.equal(tuned(words, pieces), fixed(words, pieces))
    tuned(words, pieces).sum().backward()
    own_rows = tuned.words.free.weight.grad[1:]
    assert len(own_rows) == len(split.parts.texts["training"].spellings) < len(words)
    assert (own_rows == 1).all()


def test_each_embedding_is_probed_on_the_validation_rows(reproduce, data, tmp_path):
    study = sentiment_long.paper(data, tmp_path, None).studies["sst2-validation"]
    assert fingerprints(study.split(0).test) <= fingerprints(load(data, "sst2/dev"))
    table = reproduce("sentiment-long --only sst2-validation --scale 0.04")["sst2-validation"]
    assert list(table) == ["nbsvm", *(f"probe-{name}-20" for name in sentiment_long.PROBES)]


def test_the_probe_tells_vectors_that_know_polarity_from_those_that_do_not(data):
    split = sentiment.split_of(data, "sst2", 0)
    lexicon = commonest(split.parts.texts["training"], 100, 1)

    def accuracy(word):
        channels = Channels(lexicon, [torch.tensor([[float(w == word)] for w in lexicon.words])])
        answers = baselines.probe(fused(channels, [1]), split)
        return (answers == split.parts.datasets["test"].labels).mean()

    assert accuracy("superb") == 1
    assert accuracy("film") < 0.75


def test_a_misspelt_method_is_refused_with_the_choices(reproduce):
    with pytest.raises(WenliuError, match=r"No run matches bilsmt.*bilstm-double"):
        reproduce("question --only bilsmt")
