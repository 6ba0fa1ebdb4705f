"""The data of `translate`: its formats, token budgets and learnt vocabularies."""

import json
import shutil

import pytest
import sentencepiece

from harness import COGWAY, IGNORED, launch, refuse, succeed, train, write_examples
from tables import write_parquet
from texts import (
    AWKWARD,
    LENGTH,
    VOCABULARY,
    draw_sentences,
    encode_pairs,
    load_tokenizer,
    save_translator,
    tokenize,
    write_lines,
)

SOURCES, TARGETS = draw_sentences(40, seed=1), draw_sentences(40, seed=2)
PAIRS = list(zip(SOURCES, TARGETS, strict=True))
LANGUAGES = {"source_lang": "en", "target_lang": "de"}
BUDGET = 100


@pytest.fixture
def parallel(tmp_path):
    return (
        write_lines(tmp_path / "train.en", SOURCES),
        write_lines(tmp_path / "train.de", TARGETS),
    )


def fill_batches(examples):
    """The tokens of each step, both sides together."""
    steps = [(0, 0)]
    for example in examples:
        source, target = len(example["input_ids"]), len(example["labels"])
        if max(steps[-1][0] + source, steps[-1][1] + target) > BUDGET:
            steps.append((0, 0))
        steps[-1] = steps[-1][0] + source, steps[-1][1] + target
    return [sum(step) for step in steps]


def test_token_rows_lose_their_padding(tmp_path, translator):
    padded = [7, IGNORED, 8] + [IGNORED] * LENGTH
    rows = [
        {"input_ids": [9, 1, 2], "attention_mask": [0, 1, 1], "labels": padded},
        {"input_ids": [3], "labels": [IGNORED] * 3},
        {"input_ids": [3], "labels": []},
    ]
    assert tokenize(translator, write_examples(tmp_path / "a.jsonl", rows)) == [
        {"input_ids": [1, 2], "labels": [7, IGNORED, 8]},
        {"input_ids": [3], "labels": [IGNORED]},
    ]
    unscored = write_examples(tmp_path / "b.jsonl", rows[1:])
    run = train(tmp_path / "run", translator, data=unscored)
    assert run.figures("loss") == run.figures("grad_norm") == [0]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"input_ids": [1]}, '"labels" is missing'),
        ({"input_ids": [1], "labels": [1, VOCABULARY]}, "labels[1]"),
        ({"input_ids": [VOCABULARY], "labels": [1]}, "input_ids[0]"),
        ({"input_ids": [1], "labels": [1] * (LENGTH + 1)}, "--max-length"),
        ({"input_ids": [1] * (LENGTH + 1), "labels": [1]}, "--max-length"),
        ({"translation": {"en": "a", "de": "b"}}, "--source-lang"),
        ({"source": "a", "target": 1}, '"target" must be a string'),
    ],
)
def test_bad_rows_are_named(tmp_path, translator, row, cause):
    data = write_examples(tmp_path / "a.jsonl", [{"source": "a", "target": "b"}, row])
    refuse(translator, "tokenize", data=data, naming=["a.jsonl:2", cause])


@pytest.mark.usefixtures("parquet")
def test_every_form_of_raw_text_reads_alike(tmp_path, translator, parallel):
    expected = tokenize(translator, *parallel)
    assert len(expected) == len(PAIRS)

    write_lines(tmp_path / "train.fr", ["x"])
    for start in 0, 20:
        write_lines(tmp_path / f"part{start}.en", SOURCES[start : start + 20])
        write_lines(tmp_path / f"part{start}.de", TARGETS[start : start + 20])
    for name, lines in ("messy.EN", [*SOURCES, ""]), ("messy.DE", [*TARGETS, "x"]):
        text = "".join(f" {line}\t\r\n" for line in ["", *lines])
        (tmp_path / name).write_text(text + "\n" * ("EN" in name), encoding="utf-8-sig")
    (tmp_path / "wide.en").write_text("\r\n".join(SOURCES), encoding="utf-16")
    (tmp_path / "wide.de").write_text("\r".join(TARGETS), encoding="utf-8")
    write_lines(tmp_path / "a.csv", ["en;de", *map(";".join, PAIRS)])
    nested = [{"translation": {"de": t, "en": s}} for s, t in PAIRS]
    write_parquet(tmp_path / "a.parquet", nested)
    write_lines(tmp_path / "a.tsv", ["De\tid\tEN", *(f"{t}\t\t{s}" for s, t in PAIRS)])
    write_lines(tmp_path / "b.tsv", ["source\ttarget", "x", *map("\t".join, PAIRS)])
    shapes = [
        lambda s, t: {"translation": {"de": t, "en": s, "fr": "x"}},
        lambda s, t: {"EN": s, "de": t, "id": 1},
        lambda s, t: {"source": s, "target": t},
        lambda s, t: {"text": s, "text_pair": t},
    ]
    rows = [shapes[index % 4](*pair) for index, pair in enumerate(PAIRS)]
    write_examples(tmp_path / "a.jsonl", [*rows, {"en": "x", "de": None}])

    names = (
        "train",
        "train.*",
        "train.de",
        "part*",
        "messy",
        "wide",
        "a.csv",
        "a.parquet",
        "a.tsv",
        "b.tsv",
        "a.jsonl",
    )
    for name in names:
        assert tokenize(translator, tmp_path / name, **LANGUAGES) == expected, name
    assert tokenize(translator, *parallel[::-1], **LANGUAGES) == expected


def test_options_name_the_sides_and_a_prefix(tmp_path, translator, parallel):
    table = write_lines(tmp_path / "a.tsv", ["a\tb", *map("\t".join, PAIRS)])
    options = {"source_column": "a", "target_column": "b", "source_prefix": "to de: "}
    write_lines(parallel[0], [f"to de: {source}" for source in SOURCES])
    assert tokenize(translator, table, **options) == tokenize(translator, *parallel)


def test_long_and_blank_pairs_are_counted(tmp_path, translator):
    source = write_lines(tmp_path / "a", ["a " * 200, "", "a"])
    target = write_lines(tmp_path / "b", ["b", "b", "b " * 200])
    result = launch(translator, "tokenize", "--data", source, target, no_shuffle=True)
    counts = f"3 pairs, skipped 1 with a blank side, and truncated 2 to {LENGTH} tokens"
    assert result.stderr.count(counts) == 1
    first, second = map(json.loads, result.stdout.splitlines())
    for ids in first["input_ids"], second["labels"]:
        assert ids == [ids[0]] * (LENGTH - 1) + [0]


@pytest.mark.parametrize(
    ("content", "causes"),
    [
        (b"a\n\nb\n", ["train.en has 40 lines", "train.de has 3 lines (1 blank)"]),
        (b"a\ns\xfc\n", ["train.de:2", "not UTF-8"]),
        ("a\n".encode("utf-32"), ["train.de", "UTF-32"]),
        ("ab\nc\ud800d".encode("utf-16-le", "surrogatepass"), ["train.de:2", "half"]),
        (b"\x1f\x8b\x08" + bytes(20), ["train.de", "gzip"]),
    ],
)
def test_bad_parallel_text_is_named(translator, parallel, content, causes):
    parallel[1].write_bytes(content)
    refuse(translator, "tokenize", "--data", *parallel, naming=causes)


def test_files_that_cannot_be_paired_are_refused(tmp_path, translator, parallel):
    tokens = write_examples(tmp_path / "a.jsonl", [{"input_ids": [1], "labels": [1]}])
    for data, options, cause in [
        ([tmp_path / "train.*"], {}, "--source-lang"),
        (parallel[:1], {}, "exactly two files"),
        (parallel, {"source_lang": "en"}, "--target-lang"),
        (parallel, {"source_lang": "en", "target_lang": "EN"}, "both 'en'"),
        (parallel, {"source_lang": "en", "target_lang": "fr"}, "no " + str(tmp_path)),
        (parallel, {"source_lang": "cs", "target_lang": "fr"}, "neither .cs nor .fr"),
        ([*parallel, tokens], LANGUAGES, "some examples are token ids"),
    ]:
        refuse(translator, "tokenize", "--data", *data, naming=[cause], **options)
    refuse(translator, "eval", "--data", *parallel, naming=["needs a tokenizer"])


def test_steps_follow_the_token_budget(tmp_path, translator, parallel):
    options = {"data": tmp_path / "train", "epochs": 3, **LANGUAGES}
    seen = tokenize(translator, options["data"], no_shuffle=None, epochs=3, **LANGUAGES)
    epochs = [fill_batches(seen[start : start + 40]) for start in (0, 40, 80)]
    assert len(seen) == 120
    run = train(tmp_path / "run", translator, eval_data=options["data"], **options)
    assert run.figures("tokens") == [tokens for steps in epochs for tokens in steps]
    assert run.figures("eval_labels") == [sum(len(e["labels"]) for e in seen[:40])]

    dropping = train(tmp_path / "dropping", translator, drop_last=True, **options)
    assert dropping.figures("tokens") == [t for steps in epochs for t in steps[:-1]]


def test_a_run_resumes_from_any_step(tmp_path, translator, parallel):
    options = {"data": tmp_path / "train", "schedule": "constant", **LANGUAGES}
    whole = train(tmp_path / "whole", translator, epochs=2, **options)
    steps = len(whole.figures("loss"))
    for step in range(1, steps + 1):
        resumed = train(tmp_path / "resumed", translator, steps=step, **options)
    assert resumed.figures("loss") == whole.figures("loss")
    assert resumed.bits == whole.bits

    # These rows give the same vocabulary in either direction.
    rows = [{"en": source, "de": target} for source, target in PAIRS]
    options["data"] = write_examples(tmp_path / "a.jsonl", rows)
    run = train(tmp_path / "rows", translator, steps=1, **options)
    options |= {"source_lang": "de", "target_lang": "en", "output": run.folder}
    refuse(translator, "train", steps=2, naming=["the hash of --data"], **options)


@pytest.mark.parametrize("family", ["marian", "bart"])
def test_a_learnt_vocabulary_serves_every_reader(tmp_path, family):
    model = save_translator(tmp_path / "model", family)
    options = {"task": "translate", "batch_tokens": BUDGET, "precision": "f32"}
    sources, targets = ["kato süra", ">>fr<< mine"], ["Baß lodi ☃.", "enяй ne!"]
    rows = [{"source": s, "target": t} for s, t in zip(sources, targets, strict=True)]
    data = write_examples(tmp_path / "a.jsonl", rows * 5)
    run = train(tmp_path / "run", model=model, data=data, steps=150, lr=0.03, **options)

    config = json.loads((run.folder / "config.json").read_text())
    tokenizer = load_tokenizer(run.folder)
    assert tokenizer.eos_token_id == config["eos_token_id"]
    assert tokenizer.pad_token_id == config["pad_token_id"]
    pieces = sentencepiece.SentencePieceProcessor(str(run.folder / "target.spm"))
    assert pieces.encode(targets[0]) == tokenizer(targets[0])["input_ids"][:-1]
    assert pieces.unk_id() not in pieces.encode(" ".join(targets))

    options["model"] = run.folder
    texts = AWKWARD + SOURCES
    rows = [{"source": text, "target": text} for text in texts]
    held_out = write_examples(tmp_path / "b.jsonl", rows)
    assert tokenize(COGWAY, held_out, **options) == encode_pairs(
        tokenizer, texts, texts
    )
    assert json.loads(succeed(COGWAY, "eval", data=data, **options))["eval_loss"] < 0.1
    prompts = write_lines(tmp_path / "prompts", sources)
    assert succeed(COGWAY, "generate", data=prompts, **options).splitlines() == targets


def test_a_binary_finds_the_vocabulary_beside_the_weights(tmp_path, translator):
    lines = draw_sentences(2000)
    data = write_lines(tmp_path / "a", lines), write_lines(tmp_path / "b", lines[::-1])
    held_out = write_examples(tmp_path / "c.jsonl", [{"source": "ka", "target": "☃"}])
    files = []
    for threads in 1, 2:
        run = tmp_path / "run"
        shutil.rmtree(run, ignore_errors=True)
        options = {"steps": 1, "threads": threads, "seed": threads, "output": run}
        printed = succeed(
            translator, "train", "--data", *data, eval_data=held_out, **options
        )
        files.append([(run / n).read_bytes() for n in ("source.spm", "vocab.json")])
    assert files[0] == files[1]
    assert sorted(json.loads(files[0][1]).values()) == list(range(VOCABULARY))

    evaluation = json.loads(succeed(translator, "eval", init=run, data=held_out))
    assert evaluation["eval_loss"] == json.loads(printed)["eval_loss"]
    assert succeed(
        translator, "generate", init=run, prompt="kato", temperature=1
    ).strip()


def test_too_many_characters_are_refused(tmp_path, translator):
    lines = [chr(0x4E00 + index) for index in range(VOCABULARY)]
    data = write_lines(tmp_path / "a", lines)
    naming = [f"vocab_size of at least {VOCABULARY + 4}"]
    refuse(translator, "tokenize", "--data", data, data, naming=naming)


def test_a_stray_blank_line_does_not_shift_the_pairs(tmp_path, translator):
    source = write_lines(tmp_path / "a", ["a", "", "b", "c"])
    target = write_lines(tmp_path / "b", ["a", "b", "c", ""])
    refuse(translator, "tokenize", "--data", source, target, naming=["same line"])


def test_a_pair_counts_once_however_its_paths_are_spelt(tmp_path, translator, parallel):
    both = tokenize(translator, parallel[0], f"{tmp_path}/./train.de", **LANGUAGES)
    assert both == tokenize(translator, *parallel)


def test_held_out_data_in_the_other_direction_is_refused(
    tmp_path, translator, parallel
):
    words = "--data", *parallel[::-1], "--eval-data", *parallel
    refuse(
        translator, "train", *words, output=tmp_path / "run", naming=["source first"]
    )


def test_text_in_guillemets_is_no_language_code(tmp_path, translator):
    data = write_lines(tmp_path / "a", [">>Hallo<< du", ">> a, b << c"])
    run = tmp_path / "run"
    succeed(translator, "train", "--data", data, data, output=run)
    pieces = sentencepiece.SentencePieceProcessor(str(run / "source.spm"))
    texts = [
        pieces.decode(row["input_ids"]) for row in tokenize(translator, data, data)
    ]
    assert texts == data.read_text().splitlines()


def test_trained_weights_keep_their_own_vocabulary(tmp_path, translator, parallel):
    first, second = tmp_path / "first", tmp_path / "second"
    other = write_lines(tmp_path / "other", [text.upper() for text in SOURCES])
    succeed(translator, "train", "--data", *parallel, output=first)
    succeed(translator, "train", "--data", other, other, output=second)
    expected = succeed(translator, "eval", "--data", other, other, init=second)
    options = {
        "model": first,
        "init": second,
        "batch_tokens": BUDGET,
        "precision": "f32",
    }
    assert succeed(COGWAY, "eval", "--data", other, other, **options) == expected

    model = (first / "source.spm").read_bytes()
    (first / "source.spm").write_bytes(model[: 2 + model[1]])
    refuse(translator, "eval", "--data", *parallel, init=first, naming=["cut short"])
    for name in "source.spm", "target.spm", "vocab.json":
        (first / name).unlink()
    options = {"init": first, "output": tmp_path / "third"}
    refuse(translator, "train", "--data", *parallel, naming=["--tokenizer"], **options)


def test_prompts_are_read_as_sources_are(tmp_path, translator, parallel):
    run = tmp_path / "run"
    succeed(translator, "train", "--data", *parallel, output=run)
    write_lines(tmp_path / "a.in", ["ka " * 200, "", " ka "])
    result = launch(translator, "generate", init=run, data=tmp_path / "*.in")
    assert result.stdout.count("\n") == 3
    assert "truncated 1 line" in result.stderr
    rows = write_examples(tmp_path / "a.jsonl", [{"source": "a", "target": "b"}])
    refuse(translator, "generate", init=run, data=rows, naming=[rows, "plain text"])
