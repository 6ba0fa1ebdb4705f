"""What `--help` teaches, and what a mistyped word is answered with."""

import re
import shlex

import pytest

from harness import COGWAY, launch, refuse, succeed


@pytest.fixture(scope="module")
def trainer(tmp_path_factory, model):
    path = tmp_path_factory.mktemp("binary") / "trainer"
    succeed(COGWAY, "compile", "-o", path, model=model, precision="f32", batch_size=4)
    return path


@pytest.fixture(params=["cogway", "trainer"])
def program(request):
    return COGWAY if request.param == "cogway" else request.getfixturevalue("trainer")


def read_help(program):
    """Each command's page, and under "" the program's own."""
    top = succeed(program, "--help")
    commands = re.findall(r"^  (\w+)  ", top.split("Commands:")[1], re.M)
    return {"": top} | {name: succeed(program, name, "--help") for name in commands}


def list_options(page):
    return re.findall(r"^  (?:-\w,)?(--[\w-]+)", page, re.M)


def test_every_page_is_narrow_and_has_examples_whose_options_exist(program):
    pages = read_help(program)
    assert {"train", "eval", "predict", "generate"} <= set(pages)
    for name, page in pages.items():
        assert max(map(len, page.splitlines())) <= 80, name
        lines = re.findall(r"^    (\S.*)", page.replace("\\\n", ""), re.M)
        examples = [shlex.split(line)[1:] for line in lines]
        assert name == "" or name in [words[0] for words in examples]
        for command, *words in examples:
            used = {word for word in words if word.startswith("--")}
            assert used <= set(list_options(pages[command])), (name, words)


def test_the_everyday_options_come_first():
    page = succeed(COGWAY, "train", "--help")
    titles = re.findall(r"^(\S.*):$", page, re.M)
    assert titles[:2] == ["Examples", "Everyday options"]
    assert {"Distribution", "Parameter servers", "Optimizer", "Debugging"} < set(titles)
    assert list_options(page)[:4] == ["--model", "--task", "--data", "--output"]


def test_no_command_is_an_error_that_shows_the_help(program):
    refuse(program, naming=["Examples:"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("trian", "Did you mean train?"),
        ("--data a train", "a command must come before --data"),
        ("train --epoch 3", "unknown option --epoch. Did you mean --epochs?"),
        ("train --data a --ouptut=b", "Did you mean --output?"),
        ("train --eval_data a", "Did you mean --eval-data?"),
        ("train -lr 1", "Did you mean --lr?"),
        ("train --learning_rate 1e-3", "Did you mean --lr?"),
        ("train --learning_rte 1e-3", "Did you mean --lr?"),
        ("train --num_train_epochs 3", "Did you mean --epochs?"),
        ("train --per_device_train_batch_size 8", "Did you mean --batch-size?"),
        ("train --bf16", "Did you mean --precision bf16?"),
        ("train --schedule cosin", "Did you mean cosine?"),
        ("train --zzz", "unknown option --zzz\n"),
        ("eval --epochs 3", "--epochs is an option of train, tokenize, not of eval"),
        ("predict --prompt a", "Did you mean --text?"),
        ("predict --text two words", "'words' belongs to no option"),
    ],
)
def test_a_mistake_gets_a_suggestion(program, words, message):
    refuse(program, *words.split(), naming=[message])


def test_a_recipe_key_gets_a_suggestion(tmp_path, program):
    recipe = tmp_path / "r.toml"
    for key, meant in [("learning_rate", "lr"), ("max-lenght", "max-length")]:
        recipe.write_text(f"\n{key} = 1\n")
        refuse(program, "train", config=recipe, naming=["r.toml:2", f"mean {meant}?"])


def test_a_binary_knows_every_compile_option_for_what_it_is(trainer):
    options = set(list_options(succeed(COGWAY, "compile", "--help")))
    for option in options - {"--output", "--config", "--dump-ir"}:
        message = launch(trainer, "train", option, "1").stderr
        assert f"{option} is a compile option" in message
