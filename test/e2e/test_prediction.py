"""The figures of `eval` and the lines of `predict`, against those from transformers."""

import json
import random
import re
import shutil

import numpy as np
import pytest
import torch
import transformers

import bert
from harness import (
    COGWAY,
    GPU,
    IGNORED,
    draw_lengths,
    refuse,
    succeed,
    train,
    write_examples,
)
from reference import save_noisy

HEADS = {
    "binary": ("classify", ["no", "yes"]),
    "classes": ("classify", ["a", "b", 'c "quoted"', "d"]),
    "regress": ("regress", ["LABEL_0"]),
    "entities": ("classify-tokens", ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]),
    "parts": ("classify-tokens", ["NOUN", "VERB", "ADJ"]),
}
LETTERS = "abcdefghijklmnopqrstuvwxyz"
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *LETTERS]
VOCABULARY += [f"##{letter}" for letter in LETTERS]


def compute_f1(truths, predictions):
    """Of two sets."""
    return 2 * len(truths & predictions) / max(len(truths) + len(predictions), 1)


def find_entities(rows):
    """As in seqeval, an I- that continues nothing starts an entity."""
    found = set()
    for index, tags in enumerate(rows):
        line = "".join(f"{tag} " for tag in tags)
        for match in re.finditer(r"[BI]-(\w+) (I-\1 )*", line):
            first = line.count(" ", 0, match.start())
            found.add((index, first, match[0].count(" "), match[1]))
    return found


class Case:
    """A tiny BERT with a head, and examples that it gets partly right."""

    def __init__(self, folder, head):
        self.head, (self.task, self.classes) = head, HEADS[head]
        self.tags = self.task == "classify-tokens"
        kind = (
            transformers.BertForTokenClassification
            if self.tags
            else transformers.BertForSequenceClassification
        )
        config = transformers.BertConfig(
            **bert.TINY, **bert.DROPOUT, id2label=dict(enumerate(self.classes))
        )
        self.folder = save_noisy(folder / "model", kind, config)
        (self.folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
        self.model = kind.from_pretrained(self.folder).eval()
        self.tokenizer = transformers.BertTokenizer.from_pretrained(self.folder)

        draw = random.Random(0)
        rows = [draw.choices(range(67), k=length) for length in draw_lengths(70, 37)]
        # Otherwise one class would win everywhere.
        self.model.classifier.bias.data -= torch.cat([*map(self.run, rows)]).mean(0)
        self.model.save_pretrained(self.folder)
        self.logits = [self.run(row) for row in rows]
        self.examples = [
            {"input_ids": row} | self.draw_labels(logits, draw)
            for row, logits in zip(rows, self.logits, strict=True)
        ]
        self.data = write_examples(folder / "data.jsonl", self.examples)
        # A batch takes several passes, and the last is short.
        self.options = {"model": self.folder, "task": self.task, "precision": "f32"}
        self.options |= {"batch_size": 8, "micro_batch_size": 3}

    @torch.no_grad()
    def run(self, ids, **others):
        inputs = {key: torch.tensor([row]) for key, row in others.items()}
        logits = self.model(torch.tensor([ids]), **inputs).logits
        return logits.reshape(-1, len(self.classes))

    def draw_labels(self, logits, draw):
        if self.task == "regress":
            return {"label": 3 * logits.item() + draw.gauss(0, 0.3)}
        labels = [
            top if draw.random() < 0.7 else draw.randrange(len(self.classes))
            for top in logits.argmax(-1).tolist()
        ]
        if not self.tags:
            return {"label": labels[0]}
        return {"labels": [IGNORED if draw.random() < 0.2 else n for n in labels]}

    def compute_figures(self):
        truths = [row.get("labels") or [row["label"]] for row in self.examples]
        scored = [torch.tensor(row) != IGNORED for row in truths]
        truths = [torch.tensor(t)[s] for t, s in zip(truths, scored, strict=True)]
        rows = [row[s] for row, s in zip(self.logits, scored, strict=True)]
        truth, logits = torch.cat(truths), torch.cat(rows)
        if self.task == "regress":
            error = (logits[:, 0] - truth).square().mean().item()
            pearson = np.corrcoef(logits[:, 0], truth)[0, 1]
            return {"loss": error, "mse": error, "pearson": pearson, "examples": 70}

        def name(labels):
            return [self.classes[label] for label in labels]

        def select(labels, label):
            return set(np.flatnonzero(labels == label))

        top = logits.argmax(-1)
        each = [
            compute_f1(select(truth, label), select(top, label))
            for label in sorted({*truth.tolist(), *top.tolist()})
        ]
        f1 = each[1] if self.head == "binary" else np.mean(each)
        if self.head == "entities":
            f1 = compute_f1(
                find_entities(map(name, truths)),
                find_entities(name(row.argmax(-1)) for row in rows),
            )
        return {
            "loss": torch.nn.functional.cross_entropy(logits, truth).item(),
            "accuracy": (top == truth).double().mean().item(),
            "f1": f1,
            "labels" if self.tags else "examples": len(truth),
        }

    def check_figures(self, **changes):
        found = json.loads(
            succeed(COGWAY, "eval", data=self.data, **self.options | changes)
        )
        wanted = {f"eval_{key}": n for key, n in self.compute_figures().items()}
        assert found == pytest.approx(wanted, rel=1e-4)
        assert 0.1 < found.get("eval_f1", found.get("eval_pearson")) < 0.99

    def check_line(self, line, logits):
        shares = logits.softmax(-1)
        names = [self.classes[top] for top in logits.argmax(-1)]
        if self.task == "regress":
            assert line == {"value": pytest.approx(logits.item(), abs=1e-4)}
        elif self.tags:
            assert line["tags"] == names
            assert line["scores"] == pytest.approx(shares.amax(-1).tolist(), rel=1e-4)
        else:
            assert list(line["scores"]) == self.classes
            assert [*line["scores"].values()] == pytest.approx(shares[0].tolist(), 1e-4)
            assert (line["label"], line["score"]) == (
                names[0],
                line["scores"][names[0]],
            )

    def check_predictions(self, folder, **changes):
        rows = [{"input_ids": example["input_ids"]} for example in self.examples]
        data = write_examples(folder / "bare.jsonl", rows)
        lines = predict(data=data, **self.options | changes)
        for line, logits in zip(lines, self.logits, strict=True):
            self.check_line(line, logits)


def predict(program=COGWAY, **options):
    return [*map(json.loads, succeed(program, "predict", **options).splitlines())]


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return {head: Case(tmp_path_factory.mktemp(head), head) for head in HEADS}


@pytest.mark.parametrize("head", HEADS)
def test_evaluation(cases, head):
    cases[head].check_figures()


@pytest.mark.parametrize("head", ["regress", "entities"])
def test_each_example_counts_once_on_three_ranks(cases, head):
    cases[head].check_figures(ranks=3)


@pytest.mark.parametrize("head", ["classes", "regress", "entities"])
def test_a_line_for_each_row(tmp_path, cases, head):
    cases[head].check_predictions(tmp_path)


@pytest.mark.parametrize(
    ("head", "key", "choose", "figures"),
    [
        ("regress", "eval_mse", min, set()),
        ("regress", "eval_pearson", max, set()),
        ("entities", "eval_f1", max, {"accuracy"}),
    ],
)
def test_training_reports_and_keeps_the_best(
    tmp_path, cases, head, key, choose, figures
):
    case = cases[head]
    job = {"data": case.data, "eval_data": case.data, "eval_every": 1, "lr": 3e-3}
    run = train(tmp_path, **case.options, **job, keep_best=key)
    usual = {
        "step",
        "loss",
        "learning_rate",
        "grad_norm",
        "tokens",
        "seconds",
        "skipped",
    }
    assert set(run.metrics[0]) == usual | figures
    record = json.loads((tmp_path / "best" / "evaluation.json").read_text())
    assert record[key] == choose(run.figures(key))
    assert len(set(run.figures(key))) > 1


def test_on_a_gpu(tmp_path, cases, emulated_gpu):
    cases["entities"].check_figures(target=GPU)
    cases["entities"].check_predictions(tmp_path, target=GPU)


def test_text_and_tables(tmp_path, cases):
    case = cases["classes"]
    pairs = [("A fine, 'odd' film", "it is"), ("bad", "very bad")]
    table = tmp_path / "pairs.tsv"
    table.write_text("text\ttext_pair\n" + "".join(f"{a}\t{b}\n" for a, b in pairs))
    lines = predict(data=table, **case.options)
    for line, (text, pair) in zip(lines, pairs, strict=True):
        tokens = case.tokenizer(text, pair)
        types = tokens["token_type_ids"]
        case.check_line(line, case.run(tokens["input_ids"], token_type_ids=types))
        assert predict(text=text, text_pair=pair, **case.options) == [line]


def test_a_blank_row_has_its_line_too(tmp_path, cases):
    rows = [{"text": text} for text in ("a", "", "b " * 50, " ", "a")]
    data = write_examples(tmp_path / "rows.jsonl", rows)
    lines = predict(data=data, **cases["classes"].options)
    assert len(lines) == 5
    assert lines[0] == lines[4] != lines[1] == lines[3]


def test_each_word_has_the_tag_of_its_first_token(cases):
    case, words = cases["entities"], ["Ann", "is", "in", "Rome."]
    tokens = case.tokenizer(words, is_split_into_words=True)
    firsts = [tokens.word_ids().index(word) for word in range(len(words))]
    (line,) = predict(text="  ".join(words), **case.options)
    assert line["words"] == words
    case.check_line(line, case.run(tokens["input_ids"])[firsts])


def test_from_a_base_model_to_named_predictions(tmp_path, cases):
    base = bert.save_model(tmp_path / "base", "masked-lm")
    shutil.copy(cases["binary"].folder / "vocab.txt", base)
    options = {"model": base, "task": "classify", "precision": "f32"}
    refuse(COGWAY, "predict", model=base, text="a", naming=["--task classify"])
    refuse(COGWAY, "predict", **options, text="a", naming=["never been trained"])

    data = tmp_path / "train.csv"
    data.write_text("text,label\n" + "x y,low\nq,high\nm m m,middle\n" * 8)
    trainer = tmp_path / "trainer"
    succeed(COGWAY, "compile", "-o", trainer, **options, num_labels=3)
    refuse(trainer, "predict", text="a", naming=["never been trained"])
    job = {"data": data, "eval_data": data, "steps": 40, "lr": 1e-2, "eval_every": 2}
    run = train(tmp_path / "run", trainer, **job, keep_best="f1")
    record = json.loads((run.folder / "best" / "evaluation.json").read_text())
    assert record["eval_f1"] == 1 > min(run.figures("eval_f1"))
    assert record["step"] == 2 + 2 * run.figures("eval_f1").index(1)

    # Without --num-labels, the data decides.
    assert train(tmp_path / "direct", **options, **job).bits == run.bits

    for lines in (
        predict(trainer, init=run.folder, data=data),
        predict(**options, output=run.folder, data=data),
        predict(model=run.folder / "best", precision="f32", data=data),
    ):
        assert [line["label"] for line in lines] == ["low", "high", "middle"] * 8


def test_what_cannot_predict_says_what_to_do(model, cases):
    refuse(COGWAY, "predict", model=model, text="a", naming=["generate", "--prompt"])
    options = cases["classes"].options
    refuse(COGWAY, "predict", **options, naming=["--text", "--data"])
    refuse(COGWAY, "predict", **options, text="\udcff", naming=["--text", "UTF-8"])
