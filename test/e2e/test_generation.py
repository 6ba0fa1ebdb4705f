"""Greedy and beam decoding find what transformers finds, with and without the cache."""

import json
import random

import pytest
import torch

import reference
import translation
from harness import COGWAY, EXAMPLES, GPU, refuse, succeed, train, write_examples

SOURCES = [[9, 30, 11, 60, 12], [7], [20, 21, 22, 8, 8, 40, 41, 50, 13, 14, 15]]
NEW_TOKENS = 14


@pytest.fixture(scope="module", params=translation.FAMILIES)
def translator(request, tmp_path_factory):
    """A trainer and its output. An untrained model only repeats one token, so this
    one has half learnt to reverse its source."""
    folder = tmp_path_factory.mktemp(request.param)
    model = translation.save_model(folder / "model", request.param, eos_token_id=2)
    draw = random.Random(0)
    sources = [draw.choices(range(6, 67), k=draw.randint(1, 12)) for _ in range(4000)]
    data = [{"input_ids": ids, "labels": [*ids[::-1], 2]} for ids in sources]
    trainer = folder / "trainer"
    succeed(
        COGWAY, "compile", "-o", trainer, model=model, batch_size=16, precision="f32"
    )
    run = train(
        folder / "run",
        trainer,
        data=write_examples(folder / "a.jsonl", data),
        lr=4e-3,
        threads=1,
    )
    return trainer, run.folder


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    """With a tied head, an untrained model only repeats the last token."""
    return reference.save_model(
        tmp_path_factory.mktemp("gpt2"), tie_word_embeddings=False, vocab_size=256
    )


def generate(*program, ids, **options):
    prompt = ",".join(map(str, ids))
    return json.loads(succeed(*program, "generate", prompt_ids=prompt, **options))


@pytest.mark.parametrize(("beams", "penalty"), [(1, 1), (4, 1), (3, 0), (5, 2.5)])
def test_translations(translator, beams, penalty):
    trainer, folder = translator
    model = reference.load_model(folder)
    options = {"max_new_tokens": NEW_TOKENS, "length_penalty": penalty}
    found = [
        generate(trainer, ids=ids, init=folder, beams=beams, **options)
        for ids in SOURCES
    ]
    assert found == [
        model.generate(
            torch.tensor([ids]),
            num_beams=beams,
            bad_words_ids=[[model.config.pad_token_id]],
            **options,
        )[0, 1:].tolist()
        for ids in SOURCES
    ]
    assert len({token for tokens in found for token in tokens}) > 4
    assert any(tokens[-1] == 2 for tokens in found)


def test_a_forced_first_token(tmp_path):
    model = translation.save_model(tmp_path, "bart")
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | {"forced_bos_token_id": 44}))
    assert generate(COGWAY, ids=[7], model=model, max_new_tokens=2, beams=2)[0] == 44


@pytest.mark.usefixtures("emulated_gpu")
def test_a_gpu_translates_as_the_cpu_does(translator):
    trainer, folder = translator
    options = {"ids": SOURCES[0], "beams": 3, "max_new_tokens": 8}
    expected = generate(trainer, init=folder, **options)
    assert (
        generate(COGWAY, model=folder, target=GPU, precision="f32", **options)
        == expected
    )


def test_a_language_models_beams(language_model):
    options = {"max_new_tokens": 20}
    expected = reference.load_model(language_model).generate(
        torch.tensor([SOURCES[0]]), num_beams=4, **options
    )
    found = generate(
        COGWAY,
        ids=SOURCES[0],
        model=language_model,
        precision="f32",
        beams=4,
        **options,
    )
    assert found == expected[0].tolist()


def test_the_window_slides_once_the_cache_is_full(language_model):
    model, tokens = reference.load_model(language_model), list(SOURCES[2])
    for _ in range(40):
        window = torch.tensor([tokens[1 - model.config.n_positions :]])
        tokens.append(int(model(window).logits[0, -1].argmax()))
    options = {"model": language_model, "precision": "f32", "temperature": 0}
    assert generate(COGWAY, ids=SOURCES[2], max_new_tokens=40, **options) == tokens


@pytest.mark.parametrize("search", [{"temperature": 0}, {"beams": 3}], ids=str)
def test_a_files_prompts_come_out_as_they_do_alone(tmp_path, language_model, search):
    """The cache is so small that they take several turns."""
    prompts = ["to be", "", "o", "or not to be, that", "is", "the question", " "]
    (tmp_path / "a.txt").write_text("\r\n".join(prompts) + "\n")
    trainer = tmp_path / "trainer"
    succeed(
        COGWAY,
        "compile",
        "-o",
        trainer,
        model=language_model,
        precision="f32",
        cache_tokens=70,
    )
    options = search | {"max_new_tokens": 9}
    lines = succeed(trainer, "generate", data=tmp_path / "a.txt", **options).split("\n")
    assert [line and json.loads(line) for line in lines[:-1]] == [
        prompt.strip()
        and bytes(generate(trainer, ids=prompt.encode(), **options)).decode(
            errors="replace"
        )
        for prompt in prompts
    ]


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_hand_written_model(tmp_path, is_cached):
    """Each token of a long run is the one that a fresh start from its prefix takes."""
    text = (EXAMPLES / "ragged.mlir").read_text()
    model, trainer = tmp_path / "model.mlir", tmp_path / "trainer"
    model.write_text(text if is_cached else text.replace(", causal", ""))
    options = {"model": model, "max_length": 32, "precision": "f32"}
    succeed(COGWAY, "compile", "-o", trainer, dump_ir=tmp_path / "ir", **options)
    dumps = "".join(path.read_text() for path in (tmp_path / "ir").glob("*plan*"))
    assert ("@extend" in dumps) == is_cached
    tokens = generate(trainer, ids=[5, 60], max_new_tokens=6, temperature=0)
    for count in range(2, 8):
        assert (
            generate(trainer, ids=tokens[:count], max_new_tokens=1, temperature=0)
            == tokens[: count + 1]
        )


@pytest.mark.parametrize(
    ("options", "naming"),
    [
        ({"beams": 2, "temperature": 0.5}, ["--beams", "--temperature"]),
        ({"beams": 200}, ["--cache-tokens", "200 beams"]),
        ({"prompt_ids": ",".join(["7"] * 38)}, ["38 tokens", "--max-length"]),
        ({"prompt_ids": "67"}, ["67", "out of range"]),
        ({"prompt_ids": None, "prompt": "text"}, ["tokenizer"]),
    ],
)
def test_what_cannot_be_translated_is_refused(translator, options, naming):
    trainer, folder = translator
    refuse(
        trainer,
        "generate",
        naming=naming,
        **{"init": folder, "prompt_ids": "7"} | options,
    )


@pytest.mark.parametrize("end", [[1, 2], -1])
def test_an_odd_end_token_is_no_obstacle(tmp_path, end):
    config = tmp_path / "config.json"
    config.write_text(
        json.dumps(reference.TINY | {"model_type": "gpt2", "eos_token_id": end})
    )
    assert ("end = 1" in succeed(COGWAY, "import", model=config)) == (end != -1)
