"""Follows docs/service.md as a reader would: writes its files, types its commands, and calls the service with curl.

A block whose fence has a name after its language is a file of the package. The harness of the other pages skips those.
"""

import contextlib
import http.client
import json
import os
import platform
import re
import shlex
import shutil
import signal
import sqlite3
import subprocess

import pytest
from conftest import BIDE, HERE, PATIENCE_SECONDS

ROOT = HERE.parents[1]
BLOCKS = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```$", (ROOT / "docs/service.md").read_text(), re.DOTALL | re.MULTILINE)
FILES = {name: text for _, name, text in BLOCKS if name}
PAGE_PORT = "8080"


def blocks(language):
    return [text for found, _, text in BLOCKS if found == language]


def commands(verb):
    """Returns the page's `bide VERB` commands, of which there must be at least one."""
    lines = [line for text in blocks("sh") for line in text.splitlines() if line.split()[:2] == ["bide", verb]]
    assert lines
    return [[BIDE, *shlex.split(line)[1:]] for line in lines]


def output_of(command, folder=None):
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
    assert (ended.returncode, ended.stderr) == (0, ""), ended.stdout
    return ended.stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "bide").symlink_to(ROOT)
    (new,), (add,) = commands("new"), commands("add")
    folder = home / new[-1]
    subprocess.run(new, cwd=home, check=True, timeout=PATIENCE_SECONDS)
    subprocess.run(add, cwd=folder, check=True, timeout=PATIENCE_SECONDS)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@contextlib.contextmanager
def service(command, package, database):
    """Starts the service on a free port. Gives the process, the port and the first line of its log."""
    env = {**os.environ, "NOTES_DATABASE": str(database), "BIDE_LOG": "info", "BIDE_LOG_FORMAT": "text"}
    with subprocess.Popen(
        [*command, "--port", "0"], cwd=package, env=env, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            line = process.stderr.readline()
            assert "msg=listening" in line
            yield process, line.split("port=")[1].strip(), line
        finally:
            process.kill()


def without_what_varies(line):
    return re.sub(r"\b(time|port|request)=\S+", r"\1=", line.strip())


def answers_as_the_page_shows(command, package, database):
    (session,), (shown_log,) = blocks("console"), blocks("log")
    with service(command, package, database) as (process, port, first_line):
        for exchange in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]:
            curl, shown = exchange.split("\n", 1)
            assert output_of([*shlex.split(curl.replace(PAGE_PORT, port)), "--noproxy", "*"]) == shown
        process.terminate()
        log = [without_what_varies(line) for line in (first_line + process.stderr.read()).splitlines()]
        assert process.wait(PATIENCE_SECONDS) == -signal.SIGTERM
    shown_lines = [without_what_varies(line) for line in shown_log.splitlines()]
    assert log[: len(shown_lines)] == shown_lines
    assert log[-1].endswith("msg=stopped")
    # SQLite removes its write-ahead log when the last connection is closed.
    assert list(database.parent.glob(f"{database.name}-*")) == []


def test_its_tests_pass(package):
    output_of([BIDE, "fmt", "--check"], package)
    for command in commands("test"):
        assert "3 passed" in output_of(command, package)


def test_it_answers_and_logs_what_the_page_shows(package, tmp_path):
    (run,) = commands("run")
    answers_as_the_page_shows(run, package, tmp_path / "notes.db")


def test_a_request_in_progress_outlasts_sigterm(package, tmp_path):
    (run,), database, body = commands("run"), tmp_path / "notes.db", b'{"text": "late"}'
    with service([*run, "--grace", f"{PATIENCE_SECONDS}s"], package, database) as (process, port, _):
        connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=PATIENCE_SECONDS)
        with contextlib.closing(connection):
            connection.request("POST", "/notes", headers={"Content-Length": len(body), "Expect": "100-continue"})
            # The server asks for the body only once the handler is running.
            assert connection.sock.recv(1024).startswith(b"HTTP/1.1 100")
            process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            connection.send(body)
            assert json.load(connection.getresponse()) == {"id": 1, "text": "late"}
        assert process.wait(PATIENCE_SECONDS) == -signal.SIGTERM
    with contextlib.closing(sqlite3.connect(database)) as db:
        assert db.execute("select text from notes").fetchall() == [("late",)]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    # The check needs an executable at the path of `ExecStart`, and any will do.
    unit = tmp_path / "notes.service"
    unit.write_text(FILES[unit.name].replace("/usr/local/bin/notes", str(BIDE)))
    output_of(["systemd-analyze", "verify", unit])


@pytest.mark.skipif("BIDE_FULL_MATRIX" not in os.environ, reason="optimised builds are slow")
@pytest.mark.parametrize("command", commands("build"), ids=lambda command: command[-1])
def test_its_release_builds_answer_alike(package, tmp_path, command):
    subprocess.run(command, cwd=package, check=True, timeout=PATIENCE_SECONDS)
    executable = package / (command[-1] if "-o" in command else package.name)
    emulator = ["qemu-aarch64"] if "--target" in command and platform.machine() != "aarch64" else []
    answers_as_the_page_shows([*emulator, executable], package, tmp_path / "notes.db")
