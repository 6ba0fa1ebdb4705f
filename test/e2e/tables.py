"""Writes rows in each format, and makes the tokenizers that read them."""

import csv
import io
import json

import pyarrow
import pyarrow.parquet
import tokenizers
import transformers

from texts import LENGTH, VOCABULARY, draw_sentences

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def format_csv(rows, **dialect):
    """With CRLF, as Excel has it."""
    text = io.StringIO(newline="")
    writer = csv.DictWriter(text, rows[0], **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def write_text(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def write_parquet(path, rows, features=None, schema=None):
    """`features` are as the datasets package describes its columns."""
    table = pyarrow.Table.from_pylist(rows, schema)
    if features:
        description = json.dumps({"info": {"features": features}})
        table = table.replace_schema_metadata({"huggingface": description})
    pyarrow.parquet.write_table(table, path, row_group_size=7)
    return path


def save_tokenizer(folder, kind):
    """RoBERTa's byte-level BPE, or a Unigram with a template of its own."""
    if kind == "bpe":
        learner = tokenizers.ByteLevelBPETokenizer()
        options = {}
        template = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    else:
        learner = tokenizers.SentencePieceUnigramTokenizer()
        learner.normalizer = tokenizers.normalizers.NFKC()
        options = {"unk_token": "<unk>"}
        template = tokenizers.processors.TemplateProcessing(
            single="$A </s>",
            pair="$A </s> $B:1 </s>:1 <s>:1",
            special_tokens=[("<s>", 0), ("</s>", 2)],
        )
    learner.train_from_iterator(
        draw_sentences(300),
        vocab_size=400,
        special_tokens=SPECIAL,
        show_progress=False,
        **options,
    )
    learner.post_processor = template
    roles = "bos", "pad", "eos", "unk", "mask"
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(learner.to_str()),
        **{f"{role}_token": text for role, text in zip(roles, SPECIAL, strict=True)},
    )
    tokenizer.save_pretrained(folder)
    return tokenizer


def save_roberta(folder, **changes):
    """A config, and its tokenizer, which is returned."""
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    sizes |= {"num_hidden_layers": 1, "type_vocab_size": 1, "vocab_size": VOCABULARY}
    sizes |= {"max_position_embeddings": LENGTH + 2}
    transformers.RobertaConfig(**sizes | changes).save_pretrained(folder)
    return save_tokenizer(folder, "bpe")
