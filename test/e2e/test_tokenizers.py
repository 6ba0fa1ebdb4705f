"""Tokenizers give the ids of transformers, tokenizers and sentencepiece."""

import json

import pytest
import sentencepiece
import tokenizers

import reference
from harness import refuse, succeed, train, write_examples
from texts import (
    AWKWARD,
    LENGTH,
    VOCABULARY,
    compile_trainer,
    draw_sentences,
    encode_pairs,
    load_tokenizer,
    save_translator,
    tokenize,
    write_lines,
)

CORPUS = draw_sentences(400) + AWKWARD[:3] * 20
TEXTS = AWKWARD + draw_sentences(40, seed=1) + draw_sentences(3, seed=2, longest=200)
WINDOW = reference.TINY["n_positions"]


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpt2")
    config = reference.save_config(folder / "model", vocab_size=VOCABULARY, n_layer=1)
    return compile_trainer(folder, config)


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    rows = [{"source": s, "target": t} for s, t in zip(TEXTS, TEXTS[::-1], strict=True)]
    return write_examples(tmp_path_factory.mktemp("pairs") / "a.jsonl", rows)


def learn_bpe(special, **options):
    bpe = tokenizers.ByteLevelBPETokenizer(**options)
    bpe.train_from_iterator(CORPUS, 500, special_tokens=special, show_progress=False)
    return bpe


def learn_pieces(path, corpus=CORPUS, **options):
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(corpus),
            model_writer=file,
            hard_vocab_limit=False,
            minloglevel=2,
            num_threads=1,
            **{"vocab_size": 200} | options,
        )
    return sentencepiece.SentencePieceProcessor(str(path))


def cut(ids):
    windows = (ids[start : start + WINDOW] for start in range(0, len(ids), WINDOW))
    return [{"input_ids": window, "labels": window} for window in windows]


def edit_json(path, edit):
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))


def split_at(regex):
    return {"type": "Split", "pattern": {"Regex": regex}}


def join_merges(content):
    content["model"]["merges"] = [" ".join(m) for m in content["model"]["merges"]]


@pytest.mark.parametrize("form", ["pairs", "strings", "merges.txt"])
@pytest.mark.parametrize("space", [False, True])
def test_byte_level_bpe_reads_text_and_rows(tmp_path, language_model, form, space):
    bpe = learn_bpe(["<|endoftext|>"], add_prefix_space=space)
    folder = tmp_path / "tokenizer"
    folder.mkdir()
    if form == "merges.txt":
        bpe.save_model(str(folder))
        assert "\n# #\n" in (folder / "merges.txt").read_text()
        config = json.dumps({"add_prefix_space": space})
        (folder / "tokenizer_config.json").write_text(config)
    else:
        new = tokenizers.AddedToken("<new>", lstrip=True, rstrip=True)
        bpe.add_tokens([new, "<kept>", "to mi"])
        bpe.save(str(folder / "tokenizer.json"))
    if form == "strings":
        edit_json(folder / "tokenizer.json", join_merges)

    rows = write_examples(tmp_path / "a.jsonl", [{"text": t} for t in ["", *TEXTS]])
    expected = [window for text in TEXTS for window in cut(bpe.encode(text).ids)]
    assert tokenize(language_model, rows, tokenizer=folder) == expected

    # This is long enough to be tokenized in several parts.
    text = "\n".join((TEXTS + CORPUS) * 6)
    book = tmp_path / "a.txt"
    book.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert tokenize(language_model, book, tokenizer=folder) == cut(bpe.encode(text).ids)


@pytest.mark.parametrize("resaved", [False, True])
def test_barts_tokenizer_frames_and_truncates(tmp_path, translator, pairs, resaved):
    folder = save_translator(tmp_path / "bart", "bart")
    learn_bpe(["<s>", "<pad>", "</s>", "<unk>", "<mask>"]).save_model(str(folder))
    tokenizer = load_tokenizer(folder)
    if resaved:
        folder = tmp_path / "resaved"
        tokenizer.save_pretrained(folder)
    expected = encode_pairs(tokenizer, TEXTS, TEXTS[::-1])
    assert max(len(row["labels"]) for row in expected) == LENGTH
    assert tokenize(translator, pairs, tokenizer=folder) == expected


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"byte_fallback": True, "vocab_size": 450},
        {"user_defined_symbols": ["<new>", "tom", "\ufb01"], "control_symbols": ["#1"]},
        {"normalization_rule_name": "nmt_nfkc_cf", "split_by_whitespace": False},
        {
            "normalization_rule_name": "identity",
            "add_dummy_prefix": False,
            "remove_extra_whitespaces": False,
        },
    ],
    ids=["plain", "bytes", "symbols", "folded", "identity"],
)
def test_sentencepiece_models(tmp_path, language_model, algorithm, options):
    path = tmp_path / "any.model"
    pieces = learn_pieces(path, model_type=algorithm, **options)
    rows = write_examples(tmp_path / "a.jsonl", [{"text": text} for text in TEXTS])
    expected = [window for text in TEXTS for window in cut(pieces.encode(text))]
    assert tokenize(language_model, rows, tokenizer=path) == expected


@pytest.mark.parametrize("separate", [False, True])
def test_marians_tokenizer(tmp_path, translator, pairs, separate):
    folder = save_translator(tmp_path / "marian", "marian")
    source = learn_pieces(folder / "source.spm")
    # Only this model knows the snowman, but a joint vocabulary has it for both.
    target = learn_pieces(folder / "target.spm", CORPUS[:200] + ["☃ ka"] * 20)

    def save_ids(name, *models):
        pieces = {m.id_to_piece(i) for m in models for i in range(3, len(m))}
        tokens = ["</s>", "<unk>", "<pad>", ">>fr<<", *sorted(pieces)]
        (folder / name).write_text(json.dumps({t: i for i, t in enumerate(tokens)}))

    if separate:
        save_ids("vocab.json", source)
        save_ids("target_vocab.json", target)
        (folder / "tokenizer_config.json").write_text('{"separate_vocabs": true}')
    else:
        save_ids("vocab.json", source, target)
    tokenizer = load_tokenizer(folder)
    expected = encode_pairs(tokenizer, TEXTS, TEXTS[::-1])
    assert tokenize(translator, pairs, tokenizer=folder) == expected


def test_a_language_model_keeps_its_tokenizer(tmp_path, language_model):
    bpe = learn_bpe(["<|endoftext|>"])
    bpe.save(str(tmp_path / "mine.json"))
    sentence = "katomi süra ☃ ne lodi.\n"
    data = write_lines(tmp_path / "a.txt", [sentence.strip()] * 200)
    run = train(
        tmp_path / "run",
        language_model,
        data=data,
        tokenizer=tmp_path / "mine.json",
        steps=80,
        lr=0.01,
    )
    text = succeed(
        language_model,
        "generate",
        init=run.folder,
        prompt="katomi süra",
        temperature=0,
        max_new_tokens=20,
    )
    assert text.startswith(sentence)


def test_rows_are_bytes_without_a_tokenizer(tmp_path, language_model):
    rows = write_examples(tmp_path / "a.jsonl", [{"text": "sü" * 20}])
    assert tokenize(language_model, rows) == cut(list(("sü" * 20).encode()))


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("model", {"type": "WordLevel"}, "its model is WordLevel"),
        ("model", {"dropout": 0.1}, '"dropout"'),
        ("model", {"end_of_word_suffix": "</w>"}, '"end_of_word_suffix"'),
        ("model", {"merges": ["a b c"]}, "merge 1 is not a pair"),
        ("model", {"merges": ["q q"]}, "'qq' is not in the vocabulary"),
        ("normalizer", {"type": "Nmt"}, "its normalizer is Nmt"),
        ("pre_tokenizer", {"type": "FixedLength"}, "its pre_tokenizer is FixedLength"),
        ("pre_tokenizer", split_at("[a[b]]"), "a class inside another"),
        ("pre_tokenizer", split_at("(a"), "missing closing parenthesis"),
        ("pre_tokenizer", split_at("a") | {"behavior": "Odd"}, "'Odd'"),
        ("decoder", {"type": "CTC"}, "its decoder is CTC"),
        ("post_processor", {"type": "Other"}, "its post_processor is Other"),
    ],
)
def test_other_components_are_refused(tmp_path, translator, pairs, part, change, cause):
    path = tmp_path / "tokenizer.json"
    learn_bpe([]).save(str(path))
    edit_json(path, lambda root: root.update({part: (root[part] or {}) | change}))
    naming = ["tokenizer.json", cause]
    refuse(translator, "tokenize", data=pairs, tokenizer=path, naming=naming)


def test_other_sentencepiece_files_are_refused(tmp_path, translator, pairs):
    path = tmp_path / "spiece.model"
    run = {"data": pairs, "tokenizer": path}
    learn_pieces(path, model_type="word")
    refuse(translator, "tokenize", naming=["model_type is word"], **run)
    learn_pieces(path)
    for damaged in path.read_bytes()[:-9], b"", b"version https://git-lfs":
        path.write_bytes(damaged)
        refuse(translator, "tokenize", naming=["not a SentencePiece model"], **run)


def test_ids_beyond_the_model_are_refused(tmp_path, language_model):
    (tmp_path / "vocab.json").write_text(json.dumps({"a": 0, "b": VOCABULARY}))
    rows = write_examples(tmp_path / "a.jsonl", [{"text": "a"}, {"text": "ab"}])
    run = {"data": rows, "tokenizer": tmp_path}
    refuse(language_model, "tokenize", naming=["merges.txt is missing"], **run)
    (tmp_path / "merges.txt").touch()
    refuse(language_model, "tokenize", naming=["a.jsonl:2", VOCABULARY], **run)
