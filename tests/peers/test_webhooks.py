"""Runs examples/webhooks on each database, against a hook that speaks HTTPS and fails at first."""

import contextlib
import hashlib
import hmac
import http.client
import http.server
import json
import os
import queue
import shutil
import signal
import ssl
import subprocess
import threading
from pathlib import Path

import certificates
import pytest
from conftest import BIDE, PATIENCE_SECONDS
from postgres_server import postgres  # noqa: F401

WEBHOOKS = Path(__file__).resolve().parents[2] / "examples" / "webhooks"


@pytest.fixture
def hook(tmp_path):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.put((self.headers["x-signature"], self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.statuses.pop(0))
            self.end_headers()

    made = certificates.make(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(made.good.certificate, made.good.key)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.calls, server.statuses, server.ca = queue.Queue(), [503, 500, 204], made.ca
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@contextlib.contextmanager
def service(command, database, ca):
    """Gives a function that calls the service."""
    arguments = ["--token", "t", "--port", "0", "--retry-after", "20ms", "--database", database]
    env = {**os.environ, "SSL_CERT_FILE": str(ca), "BIDE_LOG_FORMAT": "json"}
    with subprocess.Popen([*command, *arguments], env=env, stderr=subprocess.PIPE, text=True) as process:

        def call(method, path, body=None):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
            connection.request(method, path, body and json.dumps(body), {"Authorization": "Bearer t"})
            return connection.getresponse()

        try:
            port = int(json.loads(process.stderr.readline())["port"])
            yield call
        finally:
            process.send_signal(signal.SIGINT)
        lines = [json.loads(line) for line in process.stderr]
    assert process.returncode == -signal.SIGINT
    assert all(line["request"] for line in lines if line["msg"] == "answered")
    assert [line for line in lines if line["level"] == "ERROR"] == []


def delivers(call, hook):
    url = f"https://127.0.0.1:{hook.server_address[1]}/in"
    assert call("POST", "/hooks", {"url": url, "secret": "key"}).status == 201
    with call("GET", "/events") as stream:
        event = {"id": "e'1", "kind": "paid", "data": {"order": 7}}
        assert json.load(call("POST", "/events", event)) == {"id": "e'1", "deliveries": 1}
        assert json.loads(stream.readline().removeprefix(b"data: ")) == event
    for _ in range(3):
        signature, body = hook.calls.get(timeout=PATIENCE_SECONDS)
        assert json.loads(body) == event
        assert signature == "sha256=" + hmac.new(b"key", body, hashlib.sha256).hexdigest()


def test_its_own_tests_pass():
    subprocess.run([BIDE, "test", WEBHOOKS], check=True, timeout=PATIENCE_SECONDS)


def test_it_runs_on_sqlite_in_an_empty_root(build, hook, tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    shutil.copy(build(WEBHOOKS, "--static"), root / "webhooks")
    shutil.copy(hook.ca, root / "ca.pem")
    enter = ["chroot", root] if os.geteuid() == 0 else ["unshare", "--map-root-user", "--root", root]
    with service([*enter, "/webhooks"], "/state.db", "/ca.pem") as call:
        delivers(call, hook)


def test_it_runs_on_postgresql(build, hook, request):
    with service([build(WEBHOOKS, "--static")], request.getfixturevalue("postgres").url(), hook.ca) as call:
        delivers(call, hook)
