"""Each component of tokenizer.json gives the ids of tokenizers."""

import json
import random

import pytest
import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

import reference
from harness import write_examples
from texts import AWKWARD, compile_trainer, draw_sentences, load_tokenizer, tokenize

WINDOW = 512
FRAGMENTS = [
    *(" ", " ", "  ", "\n", "\n\n", "\t", "\xa0", "\u200b", "\u180e", "\x85", "\ufeff"),
    *("ka", "to", "tomi", "Ba", "aaa", "'s", "'LL", "_", "1", "0000", "²", "Ⅷ"),
    *(".", "...", "-", "--", "$", "▁", "<0x41>", "<s>", "</s>", "<new>", "<unk>"),
    *("é", "e\u0301", "s\u0307\u0323", "\u0301", "İ", "ΟΔΟΣ", "ﬁ", "㍿", "ｶﾞ", "中文。"),
    *("한", "\u1112\u1161", "\u11a7", "\u0600", "क्षि", "😀", "👩\u200d👧", "❤\ufe0f"),
    # The libraries know different versions of Unicode.
    *("\u32ff", "\u07fd\u0334", "\u1c89", "\U00031350", "\U0001e4f0"),
]
DRAW = random.Random(0)
TEXTS = AWKWARD + [
    "".join(DRAW.choices(FRAGMENTS, k=DRAW.randint(1, 12))) for _ in range(700)
]
CORPUS = draw_sentences(200) + TEXTS[:300]
SPECIAL = ["<pad>", "</s>", "<unk>", "<s>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
QWEN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA_2 = n.Sequence([n.Prepend("▁"), n.Replace(" ", "▁")])


def spell_bytes(regex):
    bytes_only = p.ByteLevel(add_prefix_space=False, use_regex=False)
    return p.Sequence([p.Split(Regex(regex), "isolated"), bytes_only])


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trainer")
    sizes = {"vocab_size": 2000, "n_positions": WINDOW, "n_layer": 1}
    return compile_trainer(folder, reference.save_config(folder / "model", **sizes))


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    """The file of a SentencePiece model, with T5's special ids."""
    prefix = tmp_path_factory.mktemp("pieces") / "spiece"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_prefix=str(prefix),
        vocab_size=200,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
    )
    return prefix.with_suffix(".model").read_bytes()


def learn_bpe(normalizer=None, splitter=None, **options):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", **options))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    learner = trainers.BpeTrainer(
        vocab_size=700, special_tokens=SPECIAL, show_progress=False
    )
    tokenizer.train_from_iterator(CORPUS, learner)
    return tokenizer


def add_bytes(tokenizer):
    root = json.loads(tokenizer.to_str())
    vocabulary = root["model"]["vocab"]
    for token in BYTES:
        if isinstance(vocabulary, dict):
            vocabulary.setdefault(token, len(vocabulary))
        else:
            vocabulary.append([token, 0.0])
    root["model"]["byte_fallback"] = True
    return Tokenizer.from_str(json.dumps(root))


def convert(pieces, splitter):
    model = sentencepiece_model_pb2.ModelProto.FromString(pieces)
    tokenizer = Tokenizer(models.Unigram([(x.piece, x.score) for x in model.pieces], 2))
    rules = n.Precompiled(model.normalizer_spec.precompiled_charsmap)
    tokenizer.normalizer = n.Sequence([rules, n.Replace(Regex(" {2,}"), " ")])
    tokenizer.pre_tokenizer = splitter
    tokenizer.add_special_tokens(SPECIAL[:3])
    return tokenizer


def compare(trainer, folder, encode):
    """As rows, and as one text that is long enough to be tokenized in parts."""
    rows = write_examples(folder / "rows.jsonl", [{"text": text} for text in TEXTS])
    ours = tokenize(trainer, rows, tokenizer=folder)
    theirs = [ids for text in TEXTS if (ids := encode(text, add_special_tokens=True))]
    assert [example["input_ids"] for example in ours] == theirs

    text = "ka " + "\n".join(TEXTS * 8)
    (folder / "book.txt").write_text(text, encoding="utf-8", newline="")
    ours = tokenize(trainer, folder / "book.txt", tokenizer=folder)
    joined = [token for example in ours for token in example["input_ids"]]
    assert joined == encode(text, add_special_tokens=False)


def check(trainer, folder, tokenizer):
    tokenizer.save(str(folder / "tokenizer.json"))
    compare(trainer, folder, lambda *text, **how: tokenizer.encode(*text, **how).ids)


NORMALIZERS = {
    "nfc": n.NFC(),
    "nfd": n.NFD(),
    "nfkc": n.Sequence([n.NFKC(), n.Strip()]),
    "nfkd": n.Sequence([n.NFKD(), n.Sequence([n.StripAccents(), n.Lowercase()])]),
    "replace": n.Sequence([n.Replace("...", "."), n.Replace(Regex(r"\s+|\d"), "-")]),
    "bert": n.BertNormalizer(strip_accents=False),
}


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizers(tmp_path, trainer, name):
    tokenizer = add_bytes(learn_bpe(NORMALIZERS[name], p.Metaspace()))
    tokenizer.add_tokens(["ΟΔΟΣ", AddedToken("to", single_word=True, lstrip=True)])
    check(trainer, tmp_path, tokenizer)


SPLITTERS = {
    "whitespace": p.Whitespace(),
    "bert": p.BertPreTokenizer(),
    "digits": p.Sequence([p.Digits(), p.Punctuation("merged_with_next")]),
    "first": p.Sequence([p.WhitespaceSplit(), p.Metaspace(prepend_scheme="first")]),
    "never": p.Metaspace("_", prepend_scheme="never", split=False),
    "previous": p.Split(Regex(r"[\s.]"), "merged_with_previous"),
    "contiguous": p.Split(".", "contiguous"),
    "inverted": p.Split(Regex(r"\w+"), "merged_with_next", invert=True),
    "empty": p.Split(Regex(r"(?=a)|\s"), "removed"),
}


@pytest.mark.parametrize("name", SPLITTERS)
def test_pre_tokenizers(tmp_path, trainer, name):
    # Its merges reach across words, so that a wrong cut changes ids.
    tokenizer = add_bytes(learn_bpe())
    tokenizer.pre_tokenizer = SPLITTERS[name]
    check(trainer, tmp_path, tokenizer)


def test_smollm(tmp_path, trainer):
    steps = [p.Digits(individual_digits=True), p.ByteLevel(add_prefix_space=False)]
    check(trainer, tmp_path, learn_bpe(None, p.Sequence(steps), fuse_unk=True))


def test_llama_3(tmp_path, trainer):
    splitter = spell_bytes(QWEN.replace(r"|\p{N}|", r"|\p{N}{1,3}|"))
    root = json.loads(learn_bpe(None, splitter, ignore_merges=True).to_str())
    # Now some tokens can be had only as whole words.
    del root["model"]["merges"][100:]
    tokenizer = Tokenizer.from_str(json.dumps(root))
    frame = processors.TemplateProcessing("<s> $A", "<s> $A $B:1", [("<s>", 3)])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), frame])
    check(trainer, tmp_path, tokenizer)


def test_qwen_2_with_either_kind_of_files(tmp_path, trainer):
    tokenizer = learn_bpe(n.NFC(), spell_bytes(QWEN))
    check(trainer, tmp_path, tokenizer)
    (tmp_path / "tokenizer.json").unlink()
    tokenizer.model.save(str(tmp_path))
    roles = dict.fromkeys(["unk_token", "eos_token", "pad_token"], "</s>")
    config = json.dumps({"tokenizer_class": "Qwen2Tokenizer"} | roles)
    (tmp_path / "tokenizer_config.json").write_text(config)
    compare(trainer, tmp_path, load_tokenizer(tmp_path).encode)


@pytest.mark.parametrize("legacy", [False, True])
def test_llama_2_alone_and_as_transformers_has_it(tmp_path, trainer, legacy):
    tokenizer = add_bytes(learn_bpe(None, p.Metaspace(), fuse_unk=True))
    tokenizer.normalizer, tokenizer.pre_tokenizer = LLAMA_2, None
    tokenizer.add_tokens([AddedToken("<new>", normalized=False)])
    check(trainer, tmp_path, tokenizer)
    added = tokenizer.get_added_tokens_decoder().items()
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": legacy}
    config["added_tokens_decoder"] = {i: token.__getstate__() for i, token in added}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    compare(trainer, tmp_path, load_tokenizer(tmp_path).encode)


def test_unigram(tmp_path, trainer, pieces):
    check(trainer, tmp_path, convert(pieces, p.Metaspace()))
    check(trainer, tmp_path, add_bytes(convert(pieces, p.Metaspace(split=False))))


def test_t5_with_both_files_is_as_transformers_has_it(tmp_path, trainer, pieces):
    tokenizer = convert(pieces, p.Metaspace())
    tokenizer.post_processor = processors.TemplateProcessing(
        "$A </s>", "$A </s> $B </s>", [("</s>", 1)]
    )
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "spiece.model").write_bytes(pieces)
    config = json.dumps({"tokenizer_class": "T5Tokenizer", "extra_ids": 0})
    (tmp_path / "tokenizer_config.json").write_text(config)
    compare(trainer, tmp_path, load_tokenizer(tmp_path).encode)
