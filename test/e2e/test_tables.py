"""Rows give the same examples in every format, however a spreadsheet saved them."""

import csv
import json
import shutil

import pyarrow
import pytest
import tokenizers

from harness import COGWAY, launch, refuse, train, write_examples
from tables import (
    format_csv,
    save_roberta,
    save_tokenizer,
    write_parquet,
    write_text,
)
from texts import LENGTH, compile_trainer, draw_sentences, tokenize

pytestmark = pytest.mark.usefixtures("parquet")

CLASSES = ["bad", "good", "so-so"]
TEXTS = [
    'she said "kato", twice',
    "two\nlines; and\ta tab",
    '"all in quotes"',
    " süß 😀 ",
    "kato " * 80,
    *draw_sentences(15),
]
ROWS = [
    {"id": index, "text": text, "label": CLASSES[index % 3]}
    for index, text in enumerate(TEXTS)
]
CSV = format_csv(ROWS)
SEMICOLONS = format_csv(ROWS, delimiter=";")
TABS = format_csv(ROWS, delimiter="\t")
PADDED = format_csv([row | {"": "", " ": ""} for row in ROWS])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture(scope="module")
def tokenizer(folder):
    return save_roberta(folder / "model")


@pytest.fixture(scope="module")
def classifier(folder, tokenizer):
    return compile_trainer(folder, folder / "model", task="classify", num_labels=3)


@pytest.fixture(scope="module")
def regressor(tmp_path_factory):
    """With two token types, and a Unigram tokenizer."""
    folder = tmp_path_factory.mktemp("regressor")
    save_roberta(folder / "model", type_vocab_size=2)
    save_tokenizer(folder / "model", "unigram")
    return compile_trainer(folder, folder / "model", task="regress")


def encode(tokenizer, *texts):
    return tokenizer(*texts, truncation=True, max_length=LENGTH)["input_ids"]


def summarize(examples):
    return [(example["input_ids"], example["label"]) for example in examples]


@pytest.fixture(scope="module")
def expected(tokenizer):
    return [(encode(tokenizer, r["text"]), CLASSES.index(r["label"])) for r in ROWS]


FORMS = {
    "clean.csv": (CSV.replace("\r\n", "\n"), "utf-8"),
    "excel.CSV": (CSV, "utf-8-sig"),
    "all-crlf.csv": (CSV.replace("\r\n", "\n").replace("\n", "\r\n"), "utf-8"),
    "two-returns.csv": (CSV.replace("\r\n", "\r\r\n"), "utf-8"),
    "mac.csv": (CSV.replace("\r\n", "\r").rstrip(), "utf-8"),
    "german.csv": (SEMICOLONS, "utf-8-sig"),
    "hint.csv": ("sep=:\r\n" + format_csv(ROWS, delimiter=":"), "utf-8-sig"),
    "quoted.csv": (format_csv(ROWS, quoting=csv.QUOTE_ALL), "utf-16-be"),
    "title.csv": ('"Reviews" of 2024,,\r\n,,\r\n\r\n' + CSV + ",,\r\n \r\n", "utf-8"),
    "padded.csv": (PADDED, "utf-8"),
    "header.csv": (CSV.replace("id,text,label", ' ID, "Text" ,LABEL\xa0'), "utf-8"),
    "joined.csv": (CSV.replace("\r\n7,", "\r\n\ufeffid,text,label\r\n7,"), "utf-8"),
    "tabs.csv": (TABS, "utf-8"),
    "export.tsv": (TABS, "utf-8"),
    "unicode.txt": (TABS, "utf-16"),
    "commas.tsv": (CSV, "utf-8"),
    "lines.jsonl": ("\r\n".join(map(json.dumps, ROWS)), "utf-16"),
    "array.json": (json.dumps(ROWS, indent=2, ensure_ascii=False), "utf-8-sig"),
}


@pytest.mark.parametrize("name", FORMS)
def test_messy_files_read_as_clean_ones(tmp_path, classifier, expected, name):
    data = write_text(tmp_path / name, *FORMS[name])
    assert summarize(tokenize(classifier, data)) == expected


@pytest.mark.parametrize(
    ("cells", "texts", "remark"),
    [
        (['"a', 'b "c"', '"d ""e"""'], None, None),
        (['"a', 'b"'], None, "warning"),
        (['"a, b"', "c"], None, "warning"),
        (['"a, b"', "c", '"d,"', '",e"'], ["a, b", "c", "d,", ",e"], "spreadsheet"),
        (['"a ""b"""', "c"], ['a "b"', "c"], "spreadsheet"),
        (['"a\nb"', "c"], ["a\nb", "c"], "spreadsheet"),
    ],
)
def test_quotes_in_tsv(tmp_path, classifier, tokenizer, cells, texts, remark):
    lines = "".join(f"{cell}\t0\n" for cell in cells)
    data = write_text(tmp_path / "a.tsv", "text\tlabel\n" + lines)
    result = launch(classifier, "tokenize", data=data, no_shuffle=True)
    ids = [json.loads(line)["input_ids"] for line in result.stdout.splitlines()]
    assert ids == encode(tokenizer, texts or cells)
    assert ("warning" in result.stderr) == (remark == "warning")
    assert ("cells are quoted" in result.stderr) == (remark == "spreadsheet")


@pytest.mark.parametrize(
    ("name", "content", "causes"),
    [
        ("a.csv", b'text,label\n"a\nb",0\ns\xfc\xdf,1', ["a.csv:4", "not UTF-8"]),
        ("a.csv", b"text,label\na, b,0\n", ["a.csv:2", "3 columns", "in quotes"]),
        (
            "a.csv",
            b"Survey\nreview;stars\na;1\n",
            ["a.csv:2", "'review', 'stars'", "--text-column", "--label-column"],
        ),
        ("a.jsonl", b'{"text": "a", "kind": 1}', ["a.jsonl:1", "'kind', 'text'"]),
        ("a.jsonl", b'{"text": "a", "label": [0, 1]}', ["a.jsonl:1", "one value"]),
        ("a.json", b'[{"text": "a", "label": 0},\n{"text": "a"', ["a.json:2", "never"]),
        ("a.json", b'[{"text": "a", "label": 0}]\n[]', ["a.json:2", "more follows"]),
        ("a.json", b'{\n"data": []\n}', ["a.json:1", "one array of rows"]),
        ("a.parquet", b"text,label\n", ["a.parquet", "cannot read it as Parquet"]),
    ],
)
def test_bad_files_are_named(tmp_path, classifier, name, content, causes):
    (tmp_path / name).write_bytes(content)
    refuse(classifier, "tokenize", data=tmp_path / name, naming=causes)


def test_options_name_the_columns(tmp_path, classifier, tokenizer):
    rows = [
        {"text": "x", "Left side": a, "right": b, "label": "x", "stars": index % 3 + 1}
        for index, (a, b) in enumerate(zip(TEXTS, TEXTS[::-1], strict=True))
    ]
    expected = [
        (encode(tokenizer, row["Left side"], row["right"]), row["stars"] - 1)
        for row in rows
    ]
    options = {"text_column": "left_side", "text_pair_column": "right"}
    options["label_column"] = "stars"
    for data in (
        write_text(tmp_path / "a.csv", format_csv(rows)),
        write_examples(tmp_path / "a.jsonl", rows),
        write_parquet(tmp_path / "a.parquet", rows),
    ):
        examples = tokenize(classifier, data, **options)
        assert summarize(examples) == expected
        assert not any(any(example["token_type_ids"]) for example in examples)

    run = train(tmp_path / "run", classifier, data=data, steps=1, **options)
    config = json.loads((run.folder / "config.json").read_text())
    assert config["id2label"] == {"0": "1", "1": "2", "2": "3"}
    options |= {"text_pair_column": "text", "output": run.folder, "steps": 1}
    refuse(classifier, "train", data=data, naming=["the hash of --data"], **options)
    refuse(classifier, "tokenize", data=data, prompt_column="a", naming=["causal-lm"])


def test_the_data_decides_the_classes(tmp_path):
    model = tmp_path / "model"
    save_roberta(model, id2label={0: "NEGATIVE", 1: "POSITIVE"})

    def write(*labels):
        rows = [{"text": "a", "label": label} for label in labels]
        return write_text(tmp_path / "a.csv", format_csv(rows))

    def number(*labels):
        examples = tokenize(COGWAY, write(*labels), model=model, task="classify")
        return [example["label"] for example in examples]

    assert number("positive", "0") == [1, 0]
    assert number("spam", "ham") == [1, 0]
    assert number("10", "9.0", " -1") == [2, 1, 0]
    data = write("positive", "negative", "postive")
    naming = ["a.csv:4", "'postive'"]
    refuse(COGWAY, "tokenize", model=model, task="classify", data=data, naming=naming)


def test_threads_change_neither_examples_nor_errors(tmp_path, classifier, tokenizer):
    texts = draw_sentences(6000)
    rows = [{"text": text, "label": len(text) % 3} for text in texts]
    data = write_text(tmp_path / "a.csv", format_csv(rows), "utf-16")
    labels = [row["label"] for row in rows]
    expected = list(zip(encode(tokenizer, texts), labels, strict=True))
    rows[4000]["label"] = rows[4400]["label"] = ""
    broken = write_text(tmp_path / "b.csv", format_csv(rows[:4500]) + '"')
    for threads in 1, 5:
        assert summarize(tokenize(classifier, data, threads=threads)) == expected
        naming = ["b.csv:4002: the label is empty"]
        refuse(classifier, "tokenize", data=broken, threads=threads, naming=naming)


def test_parquet_of_any_column_types(tmp_path, classifier, expected):
    types = {"id": pyarrow.timestamp("s"), "text": pyarrow.large_string()}
    types["label"] = pyarrow.dictionary(pyarrow.int8(), pyarrow.string())
    data = write_parquet(tmp_path / "rows", ROWS, schema=pyarrow.schema(types))
    assert summarize(tokenize(classifier, data)) == expected
    refuse(classifier, "tokenize", data=data, label_column="id", naming=["timestamp"])
    naming = [data, "'id', 'text', 'label'"]
    refuse(classifier, "tokenize", data=data, text_column="body", naming=naming)

    tokens = [{"input_ids": ids, "labels": label} for ids, label in expected]
    data = write_parquet(tmp_path / "tokens.parquet", tokens)
    assert summarize(tokenize(classifier, data)) == expected
    data.write_bytes(data.read_bytes()[:-20])
    refuse(classifier, "tokenize", data=data, naming=[data, "cannot read it"])


def test_parquet_names_its_classes(tmp_path, classifier):
    features = {"label": {"names": ["z", "y", "x"], "_type": "ClassLabel"}}
    rows = [{"text": "a", "label": label} for label in (2, 0, -1)]
    data = write_parquet(tmp_path / "a.parquet", rows[:2], features)
    assert [example["label"] for example in tokenize(classifier, data)] == [2, 0]
    run = train(tmp_path / "run", classifier, data=data)
    config = json.loads((run.folder / "config.json").read_text())
    assert config["id2label"] == {"0": "z", "1": "y", "2": "x"}
    write_parquet(data, rows, features)
    refuse(classifier, "tokenize", data=data, naming=["a.parquet: row 3", "no label"])


def test_parquet_says_what_it_needs(tmp_path, classifier, monkeypatch):
    data = write_parquet(tmp_path / "a.parquet", ROWS)
    monkeypatch.setenv("PATH", str(tmp_path))
    refuse(classifier, "tokenize", data=data, naming=["scripts/build --parquet"])
    beside = shutil.copy(classifier, tmp_path / "trainer")
    monkeypatch.setenv("PATH", "/nowhere")
    (tmp_path / "cogway-parquet").symlink_to(COGWAY.with_name("cogway-parquet"))
    assert len(tokenize(beside, data)) == len(ROWS)


def test_regression_reads_numbers(tmp_path, regressor):
    values = [1.125, -2, 0.5, 1e-3]
    pairs = list(zip(TEXTS[1:5], TEXTS[5:9], strict=True))
    rows = [
        {"sentence1": a, "sentence2": b, "score": value}
        for (a, b), value in zip(pairs, values, strict=True)
    ]
    commas = [row | {"score": str(row["score"]).replace(".", ",")} for row in rows]
    oracle = tokenizers.Tokenizer.from_file(
        str(regressor.parent / "model" / "tokenizer.json")
    )
    oracle.enable_truncation(LENGTH)
    theirs = oracle.encode_batch(pairs)
    for data in (
        write_examples(tmp_path / "a.jsonl", rows),
        write_parquet(tmp_path / "a.parquet", rows),
        write_text(tmp_path / "a.csv", format_csv(commas, delimiter=";")),
    ):
        ours = tokenize(regressor, data)
        assert [e["label"] for e in ours] == pytest.approx(values)
        assert [e["input_ids"] for e in ours] == [e.ids for e in theirs]
        assert [e["token_type_ids"] for e in ours] == [e.type_ids for e in theirs]
    assert tokenize(regressor, write_examples(tmp_path / "b.jsonl", ours)) == ours


@pytest.mark.parametrize(
    ("text", "causes"),
    [
        ("text;label\na;2,5\nb;1.234", ["a.csv:3", "on line 2", "thousands"]),
        ('text,label\na,"1,234"', ["a.csv:2", "thousands"]),
        ("text,label\na,45%", ["a.csv:2", "'45%' is not a number"]),
        ("text,label\na,nan", ["a.csv:2", "not a number"]),
        ("text,label\na,1e39", ["a.csv:2", "too large"]),
    ],
)
def test_doubtful_numbers_are_refused(tmp_path, regressor, text, causes):
    data = write_text(tmp_path / "a.csv", text)
    refuse(regressor, "tokenize", data=data, naming=causes)
