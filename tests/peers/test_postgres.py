"""Holds `packages/postgres` to a real server, and to mock servers that misbehave."""

import contextlib
import os
import re
import signal
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest
from conftest import BIDE, HERE, PATIENCE_SECONDS
from postgres_server import postgres  # noqa: F401

DRIVER = "postgres/main.bide"
USES_TLS = b"select ssl::text from pg_stat_ssl where pid = pg_backend_pid()\n"
SLEEPERS = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"


@pytest.fixture
def server(request):
    return request.getfixturevalue("postgres")


class Shell:
    """The driver, with a pool that stays open between lines."""

    def __init__(self, process):
        self.process = process

    def send(self, line):
        print(line, file=self.process.stdin, flush=True)

    def answer(self):
        return self.process.stdout.readline().strip()

    def ask(self, line):
        self.send(line)
        return self.answer()

    def peak_kilobytes(self):
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1])


@pytest.fixture
def shell(build, server):
    command = [build(DRIVER), "shell", server.url()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        watchdog = threading.Timer(PATIENCE_SECONDS, process.kill)
        watchdog.start()
        yield Shell(process)
        process.stdin.close()
        process.wait()
        watchdog.cancel()
    assert process.returncode == 0


def refusal(run, url):
    return run(DRIVER, "shell", url, status=1).stderr.decode()


def wait_for_sleepers(server, count):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while server.sql(SLEEPERS) != str(count):
        assert time.monotonic() < deadline


def test_the_parser_agrees_with_itself_wherever_input_is_split(build):
    seconds = int(os.environ.get("BIDE_FUZZ_SECONDS", "0"))
    subprocess.run([build(DRIVER), "fuzz", str(seconds)], check=True, timeout=seconds + PATIENCE_SECONDS)


def test_values_statements_and_transactions(run, server):
    run(DRIVER, "check", server.url(pool_max_conns=1, sslmode="require", cleanup_timeout_ms=10_000))


def test_tls_is_as_strong_as_asked(run, server):
    trusted, stranger = server.certificates.ca, server.certificates.untrusted.certificate
    for options, expected in [
        ({}, b"true\n"),
        ({"sslmode": "disable"}, b"false\n"),
        ({"sslmode": "verify-full", "sslrootcert": trusted}, b"true\n"),
        ({"host": server.folder}, b"false\n"),
    ]:
        assert run(DRIVER, "shell", server.url(**options), input=USES_TLS).stdout == expected
    assert "certificate" in refusal(run, server.url(sslmode="verify-full"))
    assert "certificate" in refusal(run, server.url(sslmode="require", sslrootcert=stranger))
    assert "Unix socket" in refusal(run, server.url(sslmode="require", host=server.folder))


def test_passwords_stay_secret(run, server):
    server.sql("create role plain login password 'hunter2'")
    assert run(DRIVER, "shell", server.url("plain", "hunter2"), input=USES_TLS).stdout == b"true\n"
    address = f"127.0.0.1:{server.port}"
    for url, cause in [
        (server.url("plain", "hunter2", sslmode="disable"), "only over TLS"),
        (server.url(password="hunter2"), "28P01"),
        (server.url(password=""), "the URL has none"),
        (server.url(password="hunter2", sslmode="requir"), "sslmode must be"),
        (server.url(hunter2="x"), "an option other than"),
        (f"mysql://u:hunter2@{address}", "postgres://"),
        (f"postgres://u:hunter2%@{address}", "%25"),
        (f"postgres://u:hunter2%00@{address}", "NUL"),
        (f"postgres://u:hunter2/x@{address}", "%2F"),
        (f"postgres://u:hunter2?x@{address}", "%3F"),
    ]:
        error = refusal(run, url)
        assert cause in error and "hunter2" not in error


def authentication(kind, data=b""):
    return b"R" + struct.pack("!ii", len(data) + 8, kind) + data


@pytest.mark.parametrize(
    ("mode", "replies", "cause"),
    [
        ("require", [b"N"], "does not offer"),
        ("prefer", [b"S" + authentication(0)], "neither yes nor no"),
        ("prefer", [b"N", authentication(3)], "only over TLS"),
        ("disable", [authentication(10, b"SCRAM-SHA-256\0\0"), authentication(0)], "out of order"),
        ("disable", [b"HTTP/1.1 400 Bad Request\r\n"], "limit"),
        ("disable", [], "no answer within 1s"),
    ],
)
def test_a_server_that_misbehaves_is_refused(run, mode, replies, cause):
    def serve():
        with listener.accept()[0] as client, contextlib.suppress(ConnectionError):
            for reply in replies:
                client.recv(4096)
                client.sendall(reply)
            while client.recv(4096):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        url = f"postgres://u:p@127.0.0.1:{listener.getsockname()[1]}?sslmode={mode}&connect_timeout=1"
        assert cause in refusal(run, url)


def test_rows_stream_in_flat_memory(shell):
    query = "stream select repeat('x', 1000) from generate_series(1, {})"
    assert shell.ask(query.format(1000)) == "1000"
    before = shell.peak_kilobytes()
    assert shell.ask(query.format(50_000)) == "50000"
    assert shell.peak_kilobytes() - before < 10_000


def test_cancelling_at_every_wait(server):
    server.sql("create table ledger (amount int)")
    command = [BIDE, "test", HERE / "programs/postgres/cancelling.bide", "--cancel-points"]
    environment = os.environ | {"POSTGRES_URL": server.url(sslmode="disable")}
    subprocess.run(command, env=environment, check=True, timeout=PATIENCE_SECONDS)
    assert server.sql("select count(*) from pg_stat_activity where state like 'idle in%'") == "0"


@pytest.mark.parametrize("mode", ["disable", "require"])
def test_split_and_reset_connections(server, mode):
    server.sql(f"create table pairs_{mode} (run int, round int)")
    seeds = "60" if "BIDE_FULL_MATRIX" in os.environ else "4"
    command = [BIDE, "test", HERE / "programs/postgres/failing.bide", "--real-time", "--io-faults", "--seeds", seeds]
    environment = os.environ | {"POSTGRES_URL": server.url(sslmode=mode), "TABLE": f"pairs_{mode}"}
    subprocess.run(command, env=environment, check=True, timeout=PATIENCE_SECONDS)
    assert server.sql(f"select distinct count(*) from pairs_{mode} group by run, round") == "2"


def test_cancelling_is_bounded_when_the_server_is_frozen(shell, server):
    session = shell.ask("select pg_backend_pid()::text")
    os.kill(int(session), signal.SIGSTOP)
    try:
        assert shell.ask("briefly select 1") == "None"
        assert shell.ask("select pg_backend_pid()::text") != session
    finally:
        os.kill(int(session), signal.SIGCONT)


def test_a_cancelled_caller_does_not_wait_for_a_late_cancel_request(shell, server):
    assert shell.ask("select 'connected'") == "connected"
    server.process.send_signal(signal.SIGSTOP)  # The session runs on, but no new connection is answered.
    try:
        assert shell.ask("briefly select pg_sleep(600)") == "None"
    finally:
        server.process.send_signal(signal.SIGCONT)
    wait_for_sleepers(server, 0)


def test_the_pool_recovers_from_a_kill_and_a_restart(shell, server):
    assert shell.ask("together select pg_sleep(0.1)") == "0"
    shell.send("select pg_sleep(600)::text")
    wait_for_sleepers(server, 1)
    server.kill()
    assert "the connection to PostgreSQL was lost" in shell.answer()
    server.start()
    assert shell.ask("together select pg_sleep(0.1)") == "0"  # Two idle connections were stale.

    server.stop()
    assert "cannot connect to PostgreSQL" in shell.ask("select 'down'")
    server.start()
    assert shell.ask("select 'up'") == "up"
