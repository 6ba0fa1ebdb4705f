"""Made-up text, and the models that the tests of tokenizing share."""

import json
import random
import warnings

import transformers

from harness import COGWAY, succeed

VOCABULARY = 600
LENGTH = 96
SYLLABLES = ["ka", "to", "mi", "ne", "sü", "ra", "lo", "ß", "en", "di", "Ba", "яй"]
# Each is a way for two tokenizers to differ.
AWKWARD = [
    "it's we'll THEY'RE 'd ''s",
    "  two  spaces   and\ttabs \t\n\n lines \n",
    "## #1 ### a#b ...... ----",
    "3.14 1,000 \u0663\u0664 \u00bd x\u00b2",
    "\ufb01ne \uff21\uff22 e\u0301 \u212b \u337f",
    "no\u00a0break\u3000wide \u180e \u200b \u0085 \u2028 end",
    "日本語 한국어 \U0001f600\U0001f3fd ☃☃ ka☃to",
    "a</s>b <s> <pad> <unk>  <mask> <|endoftext|> c",
    "\u2581 mark\u2581 \u2581",
    ">>fr<< kato",
    ">>fr<<mine <<",
    "katokatokatokatokatokatokatokatokatokatokatokatokatokatokato aaaaaaa",
    "ka <new>  to<new>mi <kept>  ne",
]


def draw_sentences(count, seed=0, longest=9):
    draw = random.Random(seed)

    def word():
        return "".join(draw.choices(SYLLABLES, k=draw.randint(1, 4)))

    return [
        " ".join(word() for _ in range(draw.randint(1, longest)))
        + draw.choice([".", "!", " ##", "'s"])
        for _ in range(count)
    ]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def save_translator(folder, family, **changes):
    """A config with the special ids where its family has them."""
    last = VOCABULARY - 1
    sizes = {"vocab_size": VOCABULARY, "d_model": 8, "max_position_embeddings": LENGTH}
    for side in "encoder", "decoder":
        sizes |= {
            f"{side}_layers": 1,
            f"{side}_attention_heads": 1,
            f"{side}_ffn_dim": 8,
        }
    if family == "marian":
        sizes |= {"decoder_start_token_id": last, "pad_token_id": last}
        sizes["decoder_vocab_size"] = VOCABULARY
    config = transformers.AutoConfig.for_model(family, **sizes | changes)
    config.save_pretrained(folder)
    return folder


def compile_trainer(folder, model, **options):
    trainer = folder / "trainer"
    succeed(COGWAY, "compile", "-o", trainer, model=model, precision="f32", **options)
    return trainer


def tokenize(trainer, *data, **options):
    """The examples of one epoch, in file order unless told otherwise."""
    options = {"no_shuffle": True} | options
    printed = succeed(trainer, "tokenize", "--data", *data, **options)
    return [json.loads(line) for line in printed.splitlines()]


def load_tokenizer(folder):
    with warnings.catch_warnings():
        # Marian's asks for a package that it does not use.
        warnings.filterwarnings("ignore", "Recommended: pip install sacremoses")
        return transformers.AutoTokenizer.from_pretrained(folder)


def encode_pairs(tokenizer, sources, targets):
    rows = (
        tokenizer(source, text_target=target, truncation=True, max_length=LENGTH)
        for source, target in zip(sources, targets, strict=True)
    )
    return [{key: row[key] for key in ("input_ids", "labels")} for row in rows]
