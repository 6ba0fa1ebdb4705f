"""BERT trains on raw text, which it tokenizes as the tokenizers package does."""

import json
import math
import random

import pytest
import transformers
from tokenizers.implementations import BertWordPieceTokenizer

import bert
import reference
from harness import COGWAY, IGNORED, succeed, train, write_examples

FRAGMENTS = [
    *("Café", "cafe\u0301", "naïve", "İstanbul", "ΣΟΦΌΣ", "Straße", "ﬁn", "Việt"),
    *("中文", "日本語", "がぎ", "한국어", "\U00020000", "。"),
    *("😀", "👩\u200d👩\u200d👧", "❤\ufe0f", "🇯🇵"),
    *("\0", "\x07", "\x7f", "\x85", "\xad", "\u200b", "\ufffd", "\t", "\r\n", "\xa0"),
    *("un", "able", "don't", "##", "$1.50", "[MASK]", "[mask]", "x" * 60),
]
ANIMALS = ["cat", "dog", "fox", "owl"]
MOODS = {"glad": "positive", "merry": "positive", "sad": "negative", "grim": "negative"}
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
VOCABULARY = [*SPECIAL, "the", "is", ".", *ANIMALS, *MOODS]


def tokenize(**options):
    return list(map(json.loads, succeed(COGWAY, "tokenize", **options).splitlines()))


@pytest.mark.parametrize("lowercase", [True, False], ids=["uncased", "cased"])
@pytest.mark.parametrize("file", ["tokenizer.json", "vocab.txt"])
def test_wordpiece_ids(tmp_path, lowercase, file):
    draw = random.Random(0)
    texts = [
        "a " + "".join(draw.choices(FRAGMENTS + [" "] * 15, k=8)) for _ in range(600)
    ]
    learner = BertWordPieceTokenizer(lowercase=lowercase)
    # The alphabet leaves some characters unknown.
    learner.train_from_iterator(texts, 150, limit_alphabet=60, show_progress=False)
    oracle = BertWordPieceTokenizer(learner.get_vocab(), lowercase=lowercase)

    sizes = {"vocab_size": 150, "max_position_embeddings": 512}
    model = bert.save_model(tmp_path / "model", "classify", **sizes)
    if file == "vocab.txt":
        oracle.save_model(str(model))
        settings = json.dumps({"do_lower_case": lowercase})
        (model / "tokenizer_config.json").write_text(settings)
    else:
        oracle.save(str(model / file))
    pairs = list(zip(texts[::2], texts[1::2], strict=True))
    rows = [{"text": a, "text_pair": b, "label": 0} for a, b in pairs]
    data = write_examples(tmp_path / "data.jsonl", rows)

    ours = tokenize(
        model=model, data=data, no_shuffle=True, **bert.list_options("classify")
    )
    theirs = oracle.encode_batch(pairs)
    assert [e["input_ids"] for e in ours] == [e.ids for e in theirs]
    assert [e["token_type_ids"] for e in ours] == [e.type_ids for e in theirs]


@pytest.fixture
def pretrained(tmp_path):
    """A folder as BERT is published: with the pretraining heads, and a vocabulary."""
    folder = bert.save_model(tmp_path / "model", "bert-pretrain")
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return folder


def test_classifies_a_table(tmp_path, pretrained):
    rows = [(f"The {a} is {m}.", label) for a in ANIMALS for m, label in MOODS.items()]
    table = tmp_path / "train.tsv"
    table.write_text("".join(f"{a}\t{b}\n" for a, b in [("text", "label"), *rows]))
    run = train(
        tmp_path / "run",
        model=pretrained,
        **bert.list_options("classify"),
        num_labels=2,
        data=table,
        eval_data=table,
        steps=200,
        lr=3e-3,
    )
    assert run.figures("eval_accuracy") == [1]

    model = reference.load_model(run.folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(run.folder)
    logits = model(**tokenizer([text for text, _ in rows], return_tensors="pt")).logits
    names = [model.config.id2label[number] for number in logits.argmax(-1).tolist()]
    assert names == [label for _, label in rows]


def test_pretrains_on_text(tmp_path, pretrained):
    text = tmp_path / "text.txt"
    documents = [f"The {a} is {m}. " * 30 for a in ANIMALS for m in MOODS]
    text.write_text("\n\n".join(documents))
    job = {"model": pretrained, **bert.list_options("bert-pretrain"), "epochs": 2}
    job |= {"precision": "f32", "no_shuffle": True, "drop_last": True}

    examples = tokenize(**job, data=text)
    half = len(examples) // 2
    assert examples[:half] != examples[half:], "each epoch needs fresh masks"
    assert {example["next_sentence_label"] for example in examples} == {0, 1}
    shown = [
        word
        for example in examples
        for word, label in zip(example["input_ids"], example["labels"], strict=True)
        if label != IGNORED
    ]
    masked = shown.count(VOCABULARY.index("[MASK]")) / len(shown)
    assert masked == pytest.approx(0.8, abs=0.06)

    run = train(tmp_path / "raw", **job, data=text, lr=0.01)
    assert run.figures("lm_example_loss")[-1] < math.log(len(VOCABULARY))
    data = write_examples(tmp_path / "tokens.jsonl", examples)
    replay = train(tmp_path / "tokens", **job | {"epochs": 1}, data=data, lr=0.01)
    assert replay.bits == run.bits
