import pytest

pytest.register_assert_rewrite(
    "contest", "harness", "modules", "ranks", "reference", "sparse_models"
)

import harness  # noqa: E402
import reference  # noqa: E402
import texts  # noqa: E402

LONGEST = {"test_cuda", "test_gpu_check", "test_packages", "test_recompute"}


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left alone with one."""
    items.sort(key=lambda item: item.path.stem not in LONGEST)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A folder with a tiny GPT-2 that has no dropout."""
    return reference.save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="session")
def dropout_model(tmp_path_factory):
    """The same weights, with dropout."""
    return reference.save_model(tmp_path_factory.mktemp("dropout"), **reference.DROPOUT)


@pytest.fixture(scope="session")
def examples():
    lengths = harness.draw_lengths(22, reference.TINY["n_positions"])
    return harness.draw_examples(lengths, reference.TINY["vocab_size"])


@pytest.fixture(scope="session")
def data(tmp_path_factory, examples):
    return harness.write_examples(tmp_path_factory.mktemp("data") / "a.jsonl", examples)


@pytest.fixture(scope="session")
def translator(tmp_path_factory):
    """The binary of a tiny Marian with no tokenizer, and a budget of 100 tokens."""
    folder = tmp_path_factory.mktemp("translator")
    model = texts.save_translator(folder / "model", "marian")
    return texts.compile_trainer(folder, model, task="translate", batch_tokens=100)


@pytest.fixture
def job(model, data):
    """Options for a short run. Tests that share them share one compile."""
    return {
        "model": model,
        "data": data,
        "precision": "f32",
        "batch_size": 4,
        "steps": 3,
        "lr": 1e-3,
    }


@pytest.fixture
def parquet(monkeypatch):
    """A training binary that lies elsewhere finds the reader of Parquet."""
    monkeypatch.setenv("PATH", str(harness.COGWAY.parent), prepend=":")


@pytest.fixture
def emulated_gpu(monkeypatch):
    """Programs for a GPU run on the stand-ins for NVIDIA's libraries."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(harness.STAND_INS))
