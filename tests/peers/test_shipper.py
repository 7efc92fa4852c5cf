"""Runs examples/shipper against a collector, while its inputs grow and rotate and it is killed again and again."""

import gzip
import json
import platform
import random
import signal
import socket
import socketserver
import subprocess
import threading
import time
from pathlib import Path

import pytest

SHIPPER = Path(__file__).resolve().parents[2] / "examples" / "shipper"
FOREIGN = "x86_64" if platform.machine() == "aarch64" else "aarch64"
PATIENCE_SECONDS = 60


@pytest.fixture
def collector():
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            # A line that a kill has cut short is sent again whole.
            server.records.extend(json.loads(line)["record"] for line in self.rfile if line.endswith(b"\n"))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.records, server.daemon_threads = [], True
        server.sink = {"kind": "tcp", "host": "127.0.0.1", "port": server.server_address[1]}
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def configure(folder, sinks):
    inputs = [{"path": f"jöurnal files/{form}.log", "format": form} for form in ("text", "json", "csv")]
    config = {"state": "positions.json", "poll": "5ms", "inputs": inputs, "sinks": sinks}
    (folder / "shipper.json").write_text(json.dumps(config))
    (folder / "jöurnal files").mkdir(exist_ok=True)
    return folder / "jöurnal files"


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Logs:
    """Writes numbered records in each format, and rotates the files."""

    def __init__(self, folder, rng):
        self.folder, self.rng, self.written = folder, rng, []

    def append(self, form, pause):
        path, text = self.folder / f"{form}.log", ""
        if form == "csv" and not path.exists():
            text = "\ufeffn,note\r\n"
        for _ in range(self.rng.randrange(1, 700)):
            n = len(self.written)
            record, line = {
                "text": (f"líne {n}", f"líne {n}\n"),
                "json": ({"n": n}, f'{{"n": {n}}}\n'),
                "csv": ({"n": str(n), "note": "two\nlines"}, f'{n},"two\nlines"\r\n'),
            }[form]
            self.written.append(json.dumps(record, sort_keys=True))
            text += line
        data = text.encode()
        cut = self.rng.randrange(len(data))
        with path.open("ab", buffering=0) as file:
            file.write(data[:cut])
            time.sleep(pause)
            file.write(data[cut:])

    def rotate(self, form):
        rotated = (self.folder / f"{form}.log").rename(self.folder / f"{form}.log.{len(self.written)}")
        if self.rng.random() < 0.5:
            Path(f"{rotated}.gz").write_bytes(gzip.compress(rotated.read_bytes()))
            rotated.unlink()


@pytest.mark.parametrize("emulated", [False, True])
def test_no_line_is_lost_however_it_is_killed(build, collector, tmp_path, emulated):
    flags = ("--target", f"{FOREIGN}-linux-gnu", "--static") if emulated else ()
    command = [*[f"qemu-{FOREIGN}"] * emulated, build(SHIPPER, *flags)]
    rng = random.Random(7 + emulated)
    logs = Logs(configure(tmp_path, [collector.sink]), rng)
    for _ in range(5 if emulated else 25):
        with subprocess.Popen(command, cwd=tmp_path) as shipper:
            for form in rng.choices(["text", "json", "csv"], k=3):
                logs.append(form, rng.random() * (0.2 if emulated else 0.03))
                if rng.random() < 0.3:
                    logs.rotate(form)
            shipper.kill()

    def received():
        return {json.dumps(record, sort_keys=True) for record in list(collector.records)}

    with subprocess.Popen(command, cwd=tmp_path) as shipper:
        try:
            wait_until(lambda: received() >= set(logs.written))
        finally:
            shipper.terminate()
    assert received() == set(logs.written)


def test_it_resumes_and_reloads(build, collector, tmp_path):
    log = configure(tmp_path, [collector.sink]) / "text.log"
    positions = tmp_path / "positions.json"
    for line in ("first", "second"):
        with log.open("a") as file:
            file.write(f"{line}\n")
        with subprocess.Popen([build(SHIPPER)], cwd=tmp_path) as shipper:
            try:
                wait_until(lambda: positions.exists() and f'"offset":{log.stat().st_size},' in positions.read_text())
            finally:
                shipper.terminate()
    wait_until(lambda: len(collector.records) >= 2)
    assert sorted(collector.records) == ["first", "second"]

    with (
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        subprocess.Popen([build(SHIPPER)], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as shipper,
    ):
        try:
            udp.bind(("127.0.0.1", 0))
            udp.settimeout(PATIENCE_SECONDS)
            assert "shipping" in shipper.stderr.readline()
            (tmp_path / "shipper.json").write_text("{")
            shipper.send_signal(signal.SIGHUP)
            assert "keeping the old configuration" in shipper.stderr.readline()
            assert "shipping" in shipper.stderr.readline()
            configure(tmp_path, [{"kind": "udp", "host": "127.0.0.1", "port": udp.getsockname()[1]}])
            shipper.send_signal(signal.SIGHUP)
            assert "reloaded" in shipper.stderr.readline()
            with log.open("a") as file:
                file.write("third\n")
            assert json.loads(udp.recv(1000))["record"] == "third"
        finally:
            shipper.terminate()
