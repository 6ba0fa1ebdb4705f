"""Starts servers and trainers by hand, and speaks to them as a faulty peer would."""

import json
import queue
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc

from harness import ROOT, TIMEOUT, command, launch
from ranks import list_children

METHOD = "/cogway.Server/Train"
SCHEMA = ROOT / "runtime" / "Schema" / "Messages.fbs"


@contextmanager
def started(*words, **options):
    with subprocess.Popen(
        command(*words, **options),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving(trainer, **options):
    """Yields a server and its address."""
    with started(trainer, "serve", **options) as process:
        address = process.stdout.readline().strip()
        assert address, process.stderr.read()
        yield process, address


def await_checkpoint(process, folder):
    deadline = time.monotonic() + TIMEOUT
    while not list(folder.glob("checkpoints/step-?????????.safetensors")):
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def find_process(job, name):
    """Among those of a local job, such as `server 1`."""
    children = list_children(job.pid)
    names = [Path(f"/proc/{child}/comm").read_text().strip() for child in children]
    return children[names.index(name)]


def record_join(trainer, **options):
    """The first message that a trainer sends, which a mock server takes."""
    received = []

    def take(requests, _context):
        received.append(next(requests))
        return iter(())

    handlers = {"Train": grpc.stream_stream_rpc_method_handler(take)}
    handler = grpc.method_handlers_generic_handler("cogway.Server", handlers)
    server = grpc.server(ThreadPoolExecutor(1), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    launch(trainer, "train", endpoints=f"127.0.0.1:{port}", **options)
    server.stop(0)
    return received[0]


def encode(folder, kind, payload=b"", **fields):
    source = folder / "message.json"
    source.write_text(json.dumps({"body_type": kind, "body": fields}))
    subprocess.run(["flatc", "-b", "-o", folder, SCHEMA, source], check=True)
    header = source.with_suffix(".bin").read_bytes()
    return struct.pack("<I", len(header)) + header + payload


@contextmanager
def streaming(address, credentials=None):
    """Yields a function that sends a message, and the answers."""
    requests = queue.SimpleQueue()
    options = [("grpc.enable_http_proxy", 0)]
    with (
        grpc.secure_channel(address, credentials, options)
        if credentials
        else grpc.insecure_channel(address, options)
    ) as channel:
        try:
            stream = channel.stream_stream(METHOD)
            yield requests.put, stream(iter(requests.get, None), timeout=TIMEOUT)
        finally:
            requests.put(None)


def make_certificates(folder):
    """The TLS options for a new authority, and a certificate for 127.0.0.1."""
    folder.mkdir()
    files = {name: folder / name for name in ("tls_ca", "tls_cert", "tls_key")}
    new = ["openssl", "req", "-x509", "-noenc", "-newkey", "ec"]
    new += ["-pkeyopt", "ec_paramgen_curve:P-256"]
    authority = ["-subj", "/CN=authority", "-keyout", folder / "ca.key"]
    signed = ["-subj", "/CN=node", "-CA", files["tls_ca"], "-CAkey", folder / "ca.key"]
    signed += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", files["tls_key"]]
    for arguments, output in (authority, "tls_ca"), (signed, "tls_cert"):
        words = [*new, *arguments, "-out", files[output]]
        subprocess.run(words, check=True, capture_output=True)
    return files
