"""Hub names resolve through Hugging Face's cache, from a hub that the test runs."""

import json
import os
import pty
import subprocess
import threading

import huggingface_hub
import pytest
import tokenizers
import torch

import reference
from harness import COGWAY, TIMEOUT, command, plan, refuse, succeed, train
from hub import Hub, compute_etag

NAME = "owner/tiny"
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
COMPANIONS = {
    "tokenizer.json": tokenizers.ByteLevelBPETokenizer().to_str().encode(),
    "tokenizer_config.json": b"{}",
    "chat_template.jinja": b"{{ messages }}",
}
UNWANTED = {"modeling.py": b"1", "pytorch_model.bin": b"2", "onnx/model.onnx": b"3"}


def read_folder(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def files(model):
    return read_folder(model) | COMPANIONS


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "home" / "hub"


@pytest.fixture
def hub(monkeypatch, cache, files):
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGING", "TRANSFORMERS_")):
            monkeypatch.delenv(name)
    hub = Hub()
    hub.publish(NAME, files | UNWANTED)
    monkeypatch.setenv("HF_HOME", str(cache.parent))
    monkeypatch.setenv("HF_ENDPOINT", hub.endpoint)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield hub
    hub.stop()


@pytest.fixture
def run(job):
    """Options for `eval`, which needs the weights."""
    return {key: job[key] for key in ("data", "precision", "batch_size")} | {
        "model": NAME
    }


def evaluate(run, **changes):
    return succeed(COGWAY, "eval", **run | changes)


def list_blobs(cache):
    return {path.name for path in cache.glob("*/blobs/*")}


def test_trains_by_name_and_then_needs_no_network(tmp_path, hub, cache, job, files):
    named = train(tmp_path / "named", **job | {"model": NAME})
    assert named.bits == train(tmp_path / "local", **job).bits
    assert sorted(request.file for request in hub.list_downloads()) == sorted(files)
    for name, content in COMPANIONS.items():
        assert not (named.folder / name).is_symlink()
        assert (named.folder / name).read_bytes() == content

    hub.requests.clear()
    train(tmp_path / "again", **job | {"model": NAME})
    assert hub.requests == []

    found = huggingface_hub.snapshot_download(
        NAME, cache_dir=cache, local_files_only=True
    )
    assert read_folder(cache / found) == files
    report = huggingface_hub.scan_cache_dir(cache)
    assert (report.warnings, [repo.repo_id for repo in report.repos]) == ([], [NAME])


def test_uses_what_huggingface_hub_downloaded(hub, cache, run, files, monkeypatch):
    for name in files:
        huggingface_hub.hf_hub_download(
            NAME, name, cache_dir=cache, endpoint=hub.endpoint, token=False
        )
    hub.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    offline = evaluate(run)
    assert hub.requests == []
    monkeypatch.delenv("HF_HUB_OFFLINE")
    hub.token = "hf_made_up"
    assert evaluate(run) == offline
    hub.token = None
    assert evaluate(run) == offline
    assert hub.list_downloads() == []


def test_weights_come_only_when_needed(tmp_path, hub, run, model):
    plan(model=NAME)
    succeed(COGWAY, "tokenize", **run)
    succeed(COGWAY, "import", "-o", tmp_path / "model.mlir", model=NAME)
    assert WEIGHTS not in [request.file for request in hub.requests]
    assert evaluate(run, model=tmp_path / "model.mlir") == evaluate(run, model=model)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_shards_in_16_bits(tmp_path, hub, run, model, dtype):
    narrow = reference.load_model(model).to(dtype)
    narrow.save_pretrained(tmp_path / "shards", max_shard_size="20KB")
    narrow.float().save_pretrained(tmp_path / "wide")
    shards = read_folder(tmp_path / "shards")
    assert INDEX in shards
    hub.publish(NAME, shards)
    assert evaluate(run) == evaluate(run, model=tmp_path / "wide")


@pytest.mark.parametrize("shard", ["../a.safetensors", "/a.safetensors", "modeling.py"])
def test_an_index_names_only_safetensors_in_its_folder(hub, run, files, shard):
    index = json.dumps({"weight_map": {"a": shard}}).encode()
    hub.publish(NAME, {"config.json": files["config.json"], INDEX: index} | UNWANTED)
    refuse(COGWAY, "eval", naming=[INDEX, "shard"], **run)
    assert [request.file for request in hub.list_downloads()] == ["config.json", INDEX]


def test_revisions_short_names_and_local_folders(tmp_path, hub, files):
    deeper = json.dumps(json.loads(files["config.json"]) | {"n_layer": 3}).encode()
    commit = hub.publish(NAME, {"config.json": deeper}, revision="refs/pr/1")
    hub.renamed["tiny"] = NAME
    usual = succeed(COGWAY, "import", model="tiny")
    assert "h.1." in usual
    assert "h.2." not in usual
    for revision in "refs/pr/1", commit:
        assert "h.2." in succeed(COGWAY, "import", model=f"{NAME}@{revision}")

    (tmp_path / "tiny").mkdir()
    (tmp_path / "tiny" / "config.json").write_bytes(deeper)
    arguments = command(COGWAY, "import", model="tiny")
    assert b"h.2." in subprocess.check_output(arguments, cwd=tmp_path, timeout=TIMEOUT)


def test_the_token_goes_only_to_the_hub(hub, cache, run, monkeypatch):
    hub.token = "hf_made_up"
    refuse(
        COGWAY, "eval", naming=["gated", f"{hub.endpoint}/{NAME}", "HF_TOKEN"], **run
    )
    cache.parent.mkdir()
    (cache.parent / "token").write_text("hf_made_up\n")
    monkeypatch.setenv("HF_TOKEN", "hf_other")
    refuse(COGWAY, "eval", naming=["gated", "your token"], **run)
    monkeypatch.delenv("HF_TOKEN")
    evaluate(run)
    assert [request.token for request in hub.requests if request.to_storage] == [None]


@pytest.mark.parametrize(
    ("variable", "inside"),
    [("HF_HUB_CACHE", "."), ("HF_HOME", "hub"), ("XDG_CACHE_HOME", "huggingface/hub")],
)
def test_the_cache_is_where_its_variables_say(
    tmp_path, hub, monkeypatch, variable, inside
):
    monkeypatch.delenv("HF_HOME")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv(variable, str(tmp_path / "chosen"))
    succeed(COGWAY, "import", model=NAME)
    assert (tmp_path / "chosen" / inside / "models--owner--tiny/refs/main").exists()


def test_a_download_is_retried_and_resumed(hub, run, files, model):
    hub.faults[WEIGHTS] = ["cut", 403]
    refuse(COGWAY, "eval", naming=["weights", 403], **run)
    hub.requests.clear()
    hub.faults[WEIGHTS] = [503, "whole"]
    assert evaluate(run) == evaluate(run, model=model)
    half = len(files[WEIGHTS]) // 2
    assert [request.offset for request in hub.list_downloads()] == [half, half]


def test_a_stalled_download_starts_again(hub, run, monkeypatch):
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
    finished = threading.Event()
    hub.faults[WEIGHTS] = ["cut", lambda: finished.wait(TIMEOUT)]
    evaluate(run)
    finished.set()


def test_a_wrong_file_never_enters_the_cache(hub, cache, run, files):
    for name, fault, cause in [
        ("config.json", "damaged", "its hash is not"),
        (WEIGHTS, "damaged", "its hash is not"),
        (WEIGHTS, "long", "sends more than"),
    ]:
        hub.faults[name] = [fault, fault]
        refuse(COGWAY, "eval", naming=[name, cause], **run)
        assert compute_etag(name, files[name]) not in list_blobs(cache)
    hub.faults[WEIGHTS] = ["damaged"]
    evaluate(run)
    assert list_blobs(cache) == {compute_etag(*file) for file in files.items()}


def test_two_commands_download_once(hub, run):
    evaluation = command(COGWAY, "eval", **run)
    others = []

    def start_another():
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        others.append(subprocess.Popen(evaluation, text=True, **pipes))
        any("waiting for another download" in line for line in others[0].stderr)

    hub.faults[WEIGHTS] = [start_another]
    assert evaluate(run) == others[0].communicate(timeout=TIMEOUT)[0]
    assert [request.file for request in hub.list_downloads()].count(WEIGHTS) == 1


def test_a_terminal_sees_progress(hub, files):
    hub.publish(NAME, files | {"vocab.txt": b"a\n" * 2**20})
    screen, terminal = pty.openpty()
    arguments = command(COGWAY, "import", model=NAME)
    subprocess.check_output(arguments, stderr=terminal, timeout=TIMEOUT)
    os.close(terminal)
    shown = os.read(screen, 4096)
    os.close(screen)
    assert b"\rdownloading vocab.txt of owner/tiny: 100% of 2" in shown


def test_what_cannot_be_had_is_explained(hub, cache, run, files, monkeypatch):
    def fails(model, *naming):
        refuse(COGWAY, "eval", naming=naming, **run | {"model": model})

    for path in "./tiny", "a/b/c", "tiny/config.json", f"{NAME}@../x":
        fails(path, path, "no such file or folder")
    assert hub.requests == []
    fails("models/typo", "models/typo", "no such file or folder", "no such model")
    fails(f"{NAME}@v9", "no revision 'v9'")
    hub.publish("owner/empty", {})
    fails("owner/empty", "no config.json")
    hub.publish("owner/old", {"config.json": files["config.json"]} | UNWANTED)
    fails("owner/old", "pickled", "p = 'owner/old'", "save_pretrained")
    assert [request.file for request in hub.list_downloads()] == ["config.json"]
    hub.faults["tokenizer.json"] = [503] * 4
    fails(NAME, "not in the cache", "cannot be reached", 503)
    hub.etags["tokenizer.json"] = "../../escaped"
    fails(NAME, "no usable hash", "tokenizer.json")

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    fails(NAME, "not in the cache", cache, "HF_HUB_OFFLINE")
    fails("owner/old", "weights", "not in the cache", "HF_HUB_OFFLINE")
