"""Holds the library to outside parties: Python's own modules, and real programs. `BIDE` names the compiler."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BIDE = Path(os.environ.get("BIDE", "target/release/bide")).resolve()
PATIENCE_SECONDS = 120


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compiles a file of `programs/`, or any other path, once for each set of flags. It checks for leaks."""

    @functools.cache
    def build(source, *flags):
        executable = tmp_path_factory.mktemp("built") / "program"
        mode = [] if "--release" in flags else ["--quick"]
        command = [BIDE, "build", HERE / "programs" / source, *mode, "--check-leaks", "-o", executable, *flags]
        subprocess.run(command, check=True, timeout=PATIENCE_SECONDS)
        return executable

    return build


@pytest.fixture
def run(build):
    """Runs a file of `programs/` to its end, and returns the finished process. Its input and output are bytes."""

    def run(source, *arguments, input=b"", status=0, **options):
        command = [build(source), *arguments]
        ended = subprocess.run(
            command, input=input, capture_output=True, timeout=PATIENCE_SECONDS, check=False, **options
        )
        assert ended.returncode == status, ended.stderr.decode(errors="replace")
        return ended

    return run
