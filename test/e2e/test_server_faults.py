"""Jobs with parameter servers, when a process dies or a message is wrong."""

import json
import os
import random
import signal
import struct
import time

import grpc
import pytest

import sparse_models as models
from harness import COGWAY, TIMEOUT, Run, refuse, succeed, train, write_examples
from servers import (
    await_checkpoint,
    encode,
    find_process,
    make_certificates,
    record_join,
    serving,
    started,
    streaming,
)


def compile_pooled(factory, **options):
    trainer = factory.mktemp("trainer") / "trainer"
    config = models.EXAMPLES / "servers" / "pooled.toml"
    succeed(COGWAY, "compile", "-o", trainer, config=config, lazy=True, **options)
    return trainer


@pytest.fixture(scope="module")
def synchronous(tmp_path_factory):
    return compile_pooled(tmp_path_factory)


@pytest.fixture(scope="module")
def asynchronous(tmp_path_factory):
    return compile_pooled(tmp_path_factory, **{"async": True}, ranks=3)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """One trainer and one server."""
    return compile_pooled(tmp_path_factory, ranks=1, servers=1)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "a.jsonl"
    return write_examples(path, models.draw_rows("pooled", 640))


@pytest.fixture
def job(tmp_path, rows):
    options = {"data": rows, "eval_data": rows, "output": tmp_path / "run"}
    return options | {"steps": 300, "save_every": 20, "lr": 0.003}


@pytest.fixture(scope="module")
def whole(tmp_path_factory, synchronous, rows):
    folder = tmp_path_factory.mktemp("whole")
    return train(folder, synchronous, data=rows, steps=300, lr=0.003)


def disturb(trainer, job, victim, how, **options):
    """Returns the job's status, its notes, and the seconds that it went on for."""
    with started(trainer, "train", **job, **options) as process:
        await_checkpoint(process, job["output"])
        os.kill(find_process(process, victim) if victim else process.pid, how)
        start = time.monotonic()
        notes = process.communicate(timeout=TIMEOUT)[1]
    return process.returncode, notes, time.monotonic() - start


@pytest.mark.parametrize(
    ("victim", "how", "status", "message"),
    [
        ("server 1", signal.SIGKILL, 1, "server 1 at 127.0.0.1"),
        ("trainer 1", signal.SIGKILL, 1, "trainer 1 is gone"),
        ("server 0", signal.SIGSTOP, 1, "has not answered for 2 s"),
        ("trainer 0", signal.SIGSTOP, 1, "trainer 0 has been silent for 2 s"),
        ("server 1", signal.SIGTERM, 143, "Interrupted after step"),
        (None, signal.SIGINT, 130, "Interrupted after step"),
    ],
    ids=str,
)
def test_a_synchronous_job_ends_and_resumes(
    synchronous, job, whole, victim, how, status, message
):
    ended, notes, seconds = disturb(synchronous, job, victim, how, peer_timeout=2)
    assert (ended, message in notes) == (status, True), notes
    assert seconds < 30
    succeed(synchronous, "train", **job)
    assert Run(job["output"]).bits == whole.bits


def test_asynchronous_training_converges(asynchronous, job, whole):
    run = train(job.pop("output"), asynchronous, **job)
    assert run.figures("loss")[0] > 0.6
    assert run.figures("eval_loss")[-1] < 2 * sum(whole.figures("loss")[-10:]) / 10
    # The schedule counts every trainer's steps.
    (checkpoint,) = run.folder.glob("checkpoints/step-000000300.safetensors")
    assert b'"others_updates": "600"' in checkpoint.read_bytes()
    summary = (run.folder / "summaries" / "training_summary.txt").read_text()
    assert json.loads(summary)["skipped_steps"] == 0


def test_an_asynchronous_chief_evaluates_whole_batches(tmp_path):
    job = models.make_job(tmp_path, "skip-gram") | {"ranks": 3, "servers": 1}
    run = train(tmp_path / "run", **job, **{"async": True})
    assert len(run.figures("eval_loss")) == 1


@pytest.mark.parametrize(
    ("victim", "how"),
    [
        ("trainer 2", signal.SIGKILL),
        ("trainer 2", signal.SIGTERM),
        ("trainer 0", signal.SIGKILL),
        ("trainer 0", signal.SIGSTOP),
    ],
    ids=str,
)
def test_an_asynchronous_job_survives_a_trainer(asynchronous, job, victim, how):
    status, notes, _ = disturb(asynchronous, job, victim, how, peer_timeout=3)
    assert status == 0, notes
    assert "1 of 3 trainers left early" in notes
    assert ("Rank 1 now reports" in notes) == (victim == "trainer 0")
    run = Run(job["output"])
    assert run.figures("eval_loss")[-1] < 0.05
    assert run.weights["shared"].shape == models.TABLE


def test_servers_and_trainers_started_by_hand(synchronous, job, whole):
    output = job["output"]
    with (
        serving(synchronous, output=output) as (first, one),
        serving(synchronous, output=output, rank=1) as (second, two),
    ):
        assert one.startswith("127.0.0.1:")
        naming = ["it is server 1", "in order"]
        refuse(synchronous, "train", **job, endpoints=[two, one], naming=naming)
        refuse(synchronous, "train", **job, endpoints=one, naming=["for 2 servers"])
        job["endpoints"] = [one, two]
        refuse(synchronous, "train", **job, rank=2, naming=["there is no rank 2"])
        with started(synchronous, "train", **job, rank=1) as other:
            succeed(synchronous, "train", **job)
            assert [p.wait(TIMEOUT) for p in (other, first, second)] == [0, 0, 0]
    assert Run(output).bits == whole.bits


def test_a_server_must_share_the_output_folder(tmp_path, pair, job):
    with serving(pair, output=tmp_path / "other") as (_, address):
        refuse(pair, "train", **job, endpoints=address, naming=["must share one"])
    assert not (tmp_path / "other").exists()


def test_a_server_refuses_bad_messages_and_lives_on(tmp_path, pair, synchronous, job):
    job["steps"] = 5
    join = record_join(pair, **job)
    ids = struct.pack("<2i", 0, 1000)
    # The server's blocks are shared, profiles, fc_w and fc_b.
    cases = [
        (b"", "malformed"),
        (struct.pack("<I", 8) + b"\xff" * 8, "malformed"),
        (encode(tmp_path, "Push", bytes(2**20 + 1), state=2), "over the limit"),
        (encode(tmp_path, "Select", ids, state=0), "row 1000 is out of range"),
        (encode(tmp_path, "Select", ids[:5], state=0), "malformed"),
        (encode(tmp_path, "Select", bytes(4004), state=0), "more than 1000 rows"),
        (encode(tmp_path, "Fetch", states=[4]), "there is no block 4"),
        (encode(tmp_path, "Push", bytes(12), state=3), "longer than its 8 bytes"),
        (encode(tmp_path, "Write", bytes(8), state=3, start=4), "outside 'fc_b'"),
        (encode(tmp_path, "Read", state=3, start=-4, bytes=4), "outside 'fc_b'"),
        (encode(tmp_path, "Advance"), "has not begun"),
        (encode(tmp_path, "Save", step=1), "no checkpoint"),
        (encode(tmp_path, "Configure", token="1", schedule={}), "must share one"),
        (encode(tmp_path, "Done"), "is no request"),
        (join, "is no request"),
    ]
    with serving(pair, output=job["output"]) as (server, address):
        with streaming(address) as (send, answers):
            send(cases[3][0])
            assert b"must join" in next(answers)
        with streaming(address) as (send, answers):
            send(bytes(2**22 + 1))
            with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
                next(answers)
        endpoints = [address, address]
        naming = ["another program"]
        refuse(synchronous, "train", **job, endpoints=endpoints, naming=naming)

        with streaming(address) as (send, answers):
            send(join)
            next(answers)
            refuse(pair, "train", **job, endpoints=address, naming=["already joined"])
            for message, reason in cases:
                send(message)
                assert reason.encode() in next(answers)
            draw = random.Random(0)
            for message, _ in cases[3:10] * 100:
                damaged = bytearray(message[:200])
                damaged[draw.randrange(len(damaged))] = draw.randrange(256)
                send(bytes(damaged))
            send(None)
            assert len(list(answers)) > 600

        succeed(pair, "train", **job, endpoints=address)
        assert server.wait(TIMEOUT) == 0


def test_other_addresses_need_mutual_tls(tmp_path, pair, job):
    job["steps"] = 5
    needs = ["not a loopback address", "--tls-ca"]
    refuse(pair, "serve", listen="0.0.0.0:0", naming=needs)
    refuse(pair, "train", **job, endpoints="0.0.0.0:1", naming=needs)
    refuse(pair, "serve", listen="7000", naming=["not an address"])
    ours, theirs = (make_certificates(tmp_path / name) for name in ("ours", "theirs"))
    with serving(pair, output=job["output"], **ours) as (server, address):
        refuse(pair, "serve", listen=address, naming=["cannot listen"])
        job["endpoints"] = address
        for tls in {}, theirs, theirs | {"tls_ca": ours["tls_ca"]}:
            refuse(pair, "train", **job, **tls, naming=["cannot reach", "TLS"])
        anonymous = grpc.ssl_channel_credentials(ours["tls_ca"].read_bytes())
        with streaming(address, anonymous) as (send, answers):
            send(b"")
            with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
                next(answers)
        succeed(pair, "train", **job, **ours)
        assert server.wait(TIMEOUT) == 0
