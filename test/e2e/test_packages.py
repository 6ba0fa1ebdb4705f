"""Each way to install Cogway gives one that works away from the checkout."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import COGWAY, EXAMPLES, ROOT, Run, command, launch, succeed

BUILD = ROOT / "build"
JOB = {"batch_size": 4, "precision": "f32", "lr": 1e-2}
RUN = {"steps": 3, "schedule": "constant", "no_shuffle": True}
C_LIBRARY = {"libc", "libdl", "libm", "libpthread", "libresolv", "librt"}
# What a manylinux wheel may expect of a machine.
MANYLINUX = C_LIBRARY | {"libgcc_s", "libstdc++", "libz"}
SCRIPT = """
import json, sys
from importlib.metadata import version
import cogway

model, data, job, run = sys.argv[1], sys.argv[2], *map(json.loads, sys.argv[3:])
assert cogway.__file__.startswith(sys.prefix)
assert cogway.__version__ == version("cogway")
trainer = cogway.compile(model, **job)
trainer.export("exported")
trainer.fit(data, output="fitted", **run)
"""


def run_in(folder, *words, **options):
    """Returns standard output. Nothing of the checkout or the tests' tools shows."""
    result = subprocess.run(
        command(*words, **options),
        capture_output=True,
        cwd=folder,
        env={"PATH": os.defpath, "HOME": folder},
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def list_outside_libraries(program, folder):
    """The shared libraries that `program` loads from elsewhere than `folder`."""
    found = re.findall(r"(\S+)\.so\S* => (\S+)", run_in(folder, "ldd", program))
    assert found
    return {name for name, path in found if not Path(path).is_relative_to(folder)}


def make_environment(folder):
    succeed(sys.executable, "-m", "venv", "--without-pip", folder)
    return sys.executable, "-m", "pip", "--python", folder / "bin" / "python"


def find_site(environment):
    (site,) = environment.glob("lib/*/site-packages")
    return site


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    """A fresh Python environment with the wheel of this build."""
    folder, dist = (tmp_path_factory.mktemp(name) for name in ("venv", "dist"))
    wheel = succeed(ROOT / "scripts" / "wheel", "--quick", dist).strip()
    pip = make_environment(folder)
    # With NumPy there already, pip downloads nothing.
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (find_site(folder) / part.name).symlink_to(part)
    succeed(*pip, "install", "--no-index", wheel)
    shutil.rmtree(dist)
    return folder


@pytest.fixture(scope="module")
def from_source(tmp_path_factory):
    """One in which pip has built the last commit, with its defaults."""
    folder = tmp_path_factory.mktemp("venv")
    pip = make_environment(folder)
    subprocess.run(command(*pip, "install", f"git+{ROOT.as_uri()}"), check=True)
    return folder


@pytest.fixture(scope="module")
def from_cmake(tmp_path_factory):
    """An installed tree that has been moved since."""
    folder = tmp_path_factory.mktemp("prefix")
    succeed("cmake", "--install", BUILD, prefix=folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def table(tmp_path_factory, examples):
    path = tmp_path_factory.mktemp("table") / "a.parquet"
    pq.write_table(pa.table({"input_ids": [e["input_ids"] for e in examples]}), path)
    return path


@pytest.fixture(scope="module")
def expected(tmp_path_factory, model, table):
    """The bits that the build's own command gives."""
    folder = tmp_path_factory.mktemp("expected")
    succeed(COGWAY, "train", model=model, data=table, output=folder, **JOB | RUN)
    return Run(folder).bits


BY_PIP = ["from_wheel", pytest.param("from_source", marks=pytest.mark.from_source)]


@pytest.mark.parametrize("way", [*BY_PIP, "from_cmake"])
def test_the_commands_train(request, tmp_path, model, table, expected, way):
    programs = request.getfixturevalue(way) / "bin"
    cogway = programs / "cogway"
    run_in(tmp_path, cogway, "train", model=model, data=table, output="a", **JOB | RUN)
    assert Run(tmp_path / "a").bits == expected

    assert run_in(tmp_path, cogway, "--version") == succeed(COGWAY, "--version")
    assert "@model" in run_in(
        tmp_path, programs / "cogway-opt", EXAMPLES / "dense.mlir"
    )
    assert "input_ids" in run_in(tmp_path, programs / "cogway-parquet", table)

    job = {"model": model, "precision": "f32", "batch_size": 4}
    for servers in None, 1:
        run_in(tmp_path, cogway, "compile", "-o", "trainer", servers=servers, **job)
        assert list_outside_libraries("trainer", tmp_path) <= C_LIBRARY


@pytest.mark.parametrize("way", BY_PIP)
def test_python_trains(request, tmp_path, model, table, data, expected, way):
    python = request.getfixturevalue(way) / "bin" / "python"
    options = json.dumps(JOB), json.dumps(RUN)
    run_in(tmp_path, python, "-c", SCRIPT, model, table, *options)
    assert Run(tmp_path / "fitted").bits == expected
    run_in(tmp_path, "./exported", "train", data=data, output="a", steps=1)


def test_the_wheel_has_its_libraries_once_and_their_licences(from_wheel):
    site = find_site(from_wheel)
    package = site / "cogway"
    for program in [*package.glob("bin/*"), *package.glob("_native*.so")]:
        assert list_outside_libraries(program, from_wheel) <= MANYLINUX, program
    assert len(list(site.glob("cogway*/**/libLLVM*"))) == 1

    licences = package / "share" / "doc" / "cogway"
    for name in ["libllvm22", "libcurl4", "libgnutls30", "libgrpc-dev"]:
        assert "License" in (licences / "debian" / name).read_text()
    assert (licences / "arrow" / "NOTICE.txt").exists()


def test_a_command_ends_quietly_when_its_reader_has_gone(from_wheel):
    reader, writer = os.pipe()
    os.close(reader)
    arguments = [from_wheel / "bin" / "cogway", "--version"]
    status = subprocess.run(arguments, stdout=writer, check=False).returncode
    os.close(writer)
    assert status == -signal.SIGPIPE


def test_the_c_example_builds_against_the_installed_tree(tmp_path, from_cmake):
    source = shutil.copytree(EXAMPLES / "embedding", tmp_path / "source")
    prefix = f"-DCMAKE_PREFIX_PATH={from_cmake}"
    run_in(tmp_path, "cmake", "-G", "Ninja", "-S", source, "-B", "example", prefix)
    run_in(tmp_path, "cmake", "--build", "example")
    assert list_outside_libraries(tmp_path / "example/train", from_cmake) <= C_LIBRARY

    job = {"model": EXAMPLES / "ragged.mlir", "max_length": 32, "batch_size": 4}
    run_in(tmp_path, from_cmake / "bin" / "cogway", "compile", "-o", "trainer", **job)
    lines = run_in(tmp_path, "example/train", "trainer", ROOT / "LICENSE", "model")
    losses = [json.loads(line)["loss"] for line in re.findall(r"{.*}", lines)]
    assert losses[-1] < losses[0]


def test_a_missing_dependency_gets_one_message(tmp_path):
    hidden = "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON"
    result = launch("cmake", "-G", "Ninja", "-S", ROOT, "-B", tmp_path, hidden)
    assert result.returncode == 1
    assert result.stderr.count("CMake Error") == 1
    assert "without MLIR 22" in result.stderr
    assert re.search(r"sudo apt-get install .*libmlir-22-dev", result.stderr)
