"""Tagged words, prompts and documents become the examples that transformers makes."""

import json

import pytest
import tokenizers
import transformers

from harness import IGNORED, launch, refuse, train, write_examples
from tables import format_csv, save_roberta, save_tokenizer, write_parquet, write_text
from texts import LENGTH, VOCABULARY, compile_trainer, draw_sentences, tokenize

pytestmark = pytest.mark.usefixtures("parquet")

TAGS = ["B-PER", "I-PER", "O"]
SENTENCES = [text.split() for text in [*draw_sentences(12), "# 1", "süßkato " * 60]]
TAGGED = [
    {"tokens": words, "ner_tags": [TAGS[len(word) % 3] for word in words]}
    for words in SENTENCES
]


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagger")
    save_roberta(folder / "model")
    return compile_trainer(
        folder, folder / "model", task="classify-tokens", num_labels=3
    )


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("writer")
    sizes = {"n_embd": 8, "n_head": 1, "n_layer": 1, "n_positions": LENGTH}
    ids = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 2}
    transformers.GPT2Config(**sizes, **ids).save_pretrained(folder / "model")
    save_tokenizer(folder / "model", "bpe")
    return compile_trainer(folder, folder / "model", task="causal-lm")


def load_oracle(trainer):
    path = trainer.parent / "model" / "tokenizer.json"
    return tokenizers.Tokenizer.from_file(str(path))


def format_conll(format_word, start=""):
    return "\r\n\r\n".join(
        start
        + "\r\n".join(
            format_word(index, *pair)
            for index, pair in enumerate(zip(*row.values(), strict=True), 1)
        )
        for row in TAGGED
    )


def test_the_first_piece_of_each_word_is_scored(tmp_path, tagger):
    oracle = load_oracle(tagger)
    oracle.pre_tokenizer.add_prefix_space = True
    oracle.enable_truncation(LENGTH)
    expected = []
    for row in TAGGED:
        encoded = oracle.encode(row["tokens"], is_pretokenized=True)
        words = encoded.word_ids
        labels = [
            IGNORED if word in (None, before) else TAGS.index(row["ner_tags"][word])
            for before, word in zip([None, *words], words, strict=False)
        ]
        types = {"token_type_ids": encoded.type_ids}
        expected.append({"input_ids": encoded.ids, **types, "labels": labels})

    numbered = [
        {"words": row["tokens"], "tags": list(map(TAGS.index, row["ner_tags"]))}
        for row in TAGGED
    ]
    spaced = [{key: " ".join(row[key]) for key in row} for row in TAGGED]
    conll = "-DOCSTART- -X- O\r\n\r\n" + format_conll("{1} NN {2}".format)
    universal = format_conll(("{0}\t{1}\t_\t{2}" + "\t_" * 6).format, "# id = 1\r\n")
    headed = "word\ttag\tnote\r\n" + format_conll("{1}\t{2}\tx".format)
    for data in (
        write_examples(tmp_path / "a.jsonl", TAGGED),
        write_examples(tmp_path / "tokens.jsonl", expected),
        write_parquet(tmp_path / "a.parquet", numbered),
        write_text(tmp_path / "a.csv", format_csv(spaced)),
        write_text(tmp_path / "a.txt", conll),
        write_text(tmp_path / "a.conllu", universal),
        write_text(tmp_path / "a.tsv", headed, "utf-16"),
    ):
        assert tokenize(tagger, data) == expected, data.name
    data = write_text(tmp_path / "b.txt", format_conll("x {2} {1}".format))
    assert tokenize(tagger, data, text_column=3, label_column=2) == expected


def test_parquet_names_its_tags(tmp_path, tagger):
    features = {"tags": {"feature": {"names": ["O", "B", "I"]}, "_type": "List"}}
    rows = [{"tokens": ["a", "b"], "tags": [0, 1]}]
    data = write_parquet(tmp_path / "a.parquet", rows, features)
    run = train(tmp_path / "run", tagger, data=data)
    config = json.loads((run.folder / "config.json").read_text())
    assert config["id2label"] == {"0": "O", "1": "B", "2": "I"}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonl", '\n{"tokens": ["a", "b"], "tags": [0]}', "2 words, but 1 tag"),
        ("a.jsonl", '\n{"input_ids": [5], "labels": [3]}', "label 3 is out of range"),
        ("a.jsonl", '\n{"tokens": ["a"], "pos": [0]}', "'pos', 'tokens'"),
        ("a.txt", "a O\nb\n", "the line has 1 column"),
        ("a.tsv", "tokens\ttags\na b\tO O\n", "has a space"),
        ("a.csv", "tokens,tags\n['a'],[0]\n", "a printed list"),
    ],
)
def test_bad_tags_are_named(tmp_path, tagger, name, text, cause):
    data = write_text(tmp_path / name, text)
    refuse(tagger, "tokenize", data=data, naming=[f"{name}:2", cause])


def test_only_a_completion_is_scored(tmp_path, writer):
    oracle = load_oracle(writer)
    long = " ka" * LENGTH
    pairs = [("kato:", " mine"), ("Q:\n", "ra</s>"), ("", "ne"), ("lo ", "kato")]
    pairs += [("di", long)]
    expected = []
    for prompt, completion in pairs:
        text = "<s>" + prompt + completion.removesuffix("</s>") + "</s>"
        ids = oracle.encode(text, add_special_tokens=False).ids[:LENGTH]
        # A space at the prompt's end is part of the completion's first token.
        start = len(oracle.encode(prompt.rstrip(" ")).ids) - 1
        expected.append({"input_ids": ids, "labels": [IGNORED] * start + ids[start:]})
    pairs += [(long, " a"), ("a", "")]

    rows = [{"prompt": prompt, "completion": text} for prompt, text in pairs]
    for data in (
        write_examples(tmp_path / "a.jsonl", rows),
        write_parquet(tmp_path / "a.parquet", rows),
        write_text(tmp_path / "a.txt", format_csv(rows, delimiter="\t"), "utf-16"),
    ):
        assert tokenize(writer, data) == expected

    rows = [{"q": prompt, "text": text} for prompt, text in pairs]
    data = write_text(tmp_path / "a.csv", format_csv(rows))
    options = {"prompt_column": "q", "completion_column": "text", "no_shuffle": True}
    result = launch(writer, "tokenize", data=data, **options)
    assert list(map(json.loads, result.stdout.splitlines())) == expected
    counts = "7 prompts, skipped 1 with no completion and 1 whose prompt alone fills"
    assert f"{counts} --max-length, and truncated 1 to {LENGTH}" in result.stderr


def test_a_language_model_reads_text_in_any_form(tmp_path, writer):
    oracle = load_oracle(writer)
    texts = draw_sentences(4000)
    rows = [{"text": text} for text in texts[:20]]
    for data in (
        write_text(tmp_path / "a.csv", format_csv(rows)),
        write_parquet(tmp_path / "a.parquet", rows),
    ):
        ids = [example["input_ids"] for example in tokenize(writer, data)]
        assert ids == [oracle.encode(text).ids for text in texts[:20]]

    expected = oracle.encode("\n".join(texts), add_special_tokens=False).ids
    for end, encoding, threads in ("\n", "utf-8", 1), ("\r\n", "utf-16", 3):
        data = write_text(tmp_path / "a.txt", end.join(texts), encoding)
        windows = tokenize(writer, data, threads=threads)
        assert [i for window in windows for i in window["input_ids"]] == expected


def test_masked_documents_keep_every_token(tmp_path):
    tokenizer = save_roberta(tmp_path / "model")
    trainer = compile_trainer(tmp_path, tmp_path / "model", task="masked-lm")
    # One line is far longer than the parts that threads take.
    lines = [*draw_sentences(1500), " ".join(draw_sentences(1500, seed=1))]
    data = write_text(tmp_path / "a.txt", "\r\n".join(lines))
    examples = tokenize(trainer, data, threads=3)
    assert examples == tokenize(trainer, data, threads=1)

    tokens, masks = [], 0
    for example in examples:
        pairs = list(zip(example["input_ids"], example["labels"], strict=True))
        ids = [shown if label == IGNORED else label for shown, label in pairs]
        assert [ids[0], ids[-1]] == [tokenizer.bos_token_id, tokenizer.eos_token_id]
        tokens += ids[1:-1]
        masks += example["input_ids"].count(tokenizer.mask_token_id)
    expected = tokenizer(lines, add_special_tokens=False)["input_ids"]
    assert tokens == [token for line in expected for token in line]
    assert masks / len(tokens) == pytest.approx(0.15 * 0.8, abs=0.01)
