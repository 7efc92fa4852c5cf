"""Holds WebSocket to Python's `websockets` and to raw frames, and served files to `http.client`."""

import contextlib
import http.client
import os
import signal
import socket
import ssl
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import certificates
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

HERE = Path(__file__).resolve().parent
PATIENCE = 30
HANDSHAKE = {
    "Host": "localhost",
    "Connection": "keep-alive, Upgrade",
    "Upgrade": "WebSocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return certificates.make(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module", params=["ws", "wss"])
def scheme(request):
    return request.param


@contextlib.contextmanager
def serving(program, folder, scheme, made):
    """Runs the server. For `wss`, its `tls` is a context that trusts it."""
    identity = [made.good.certificate, made.good.key] if scheme == "wss" else []
    tls = ssl.create_default_context(cafile=made.ca) if identity else None
    with subprocess.Popen([program, *identity, folder], stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stdout.readline())
            url = f"{scheme}://127.0.0.1:{port}"
            yield SimpleNamespace(process=process, port=port, url=url, tls=tls, output=process.stdout, folder=folder)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def server(build, tmp_path_factory, scheme, made):
    folder = tmp_path_factory.mktemp("site") / "www"
    folder.mkdir()
    with serving(build("websocket.bide"), folder, scheme, made) as server:
        yield server


def dial(server):
    peer = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    return server.tls.wrap_socket(peer, server_hostname="127.0.0.1") if server.tls else peer


def call(server, path):
    return connect(server.url + path, ssl=server.tls, proxy=None)


def get(server, path, headers=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.sock = dial(server)
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read()


@contextlib.contextmanager
def raw(server, path, frames=b""):
    """Sends a handshake with `frames` right behind it, and gives a reader of what follows the response."""
    head = f"GET {path} HTTP/1.1\r\n" + "".join(f"{name}: {value}\r\n" for name, value in HANDSHAKE.items()) + "\r\n"
    with dial(server) as peer, peer.makefile("rb") as reader:
        peer.sendall(head.encode() + frames)
        assert b"sec-websocket-accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n" in list(iter(reader.readline, b"\r\n"))
        yield reader


def frame(first, payload=b""):
    return bytes([first, 0x80 | len(payload), 0, 0, 0, 0]) + payload


def closing(code):
    return b"\x88\x02" + code.to_bytes(2, "big")


def test_a_python_client_is_echoed(server):
    with call(server, "/echo") as peer:
        for message in ["", "é" * 63, "x" * 65536, ["in ", "three ", "parts"]]:
            peer.send(message)
            assert peer.recv(PATIENCE) == "".join(message)
        assert peer.ping().wait(PATIENCE)
    assert peer.close_code == 1000


@pytest.mark.parametrize(("message", "code"), [("throw", 1011), ("panic", 1011), (b"\xff", 1003)])
def test_a_failed_handler_closes(server, message, code):
    with call(server, "/echo") as peer:
        peer.send(message)
        with pytest.raises(ConnectionClosed) as closed:
            peer.recv(PATIENCE)
    assert closed.value.rcvd.code == code


def test_ctrl_c_closes_with_1001_and_runs_cleanup(build, scheme, made, tmp_path):
    with serving(build("websocket.bide"), tmp_path, scheme, made) as server, call(server, "/farewell") as peer:
        assert peer.recv(PATIENCE) == "hello"
        server.process.send_signal(signal.SIGINT)
        assert list(peer) == ["farewell"]
        assert (peer.close_code, server.process.wait(PATIENCE)) == (1001, -signal.SIGINT)


def test_a_peer_that_just_leaves_gives_1006(server):
    with raw(server, "/code"):
        pass
    assert server.output.readline() == "None Some(1006)\n"


def test_a_python_server_is_called(run, scheme, made):
    codes, ended, context = [], threading.Event(), None
    if scheme == "wss":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(made.good.certificate, made.good.key)

    def echo(peer):
        for message in peer:
            assert peer.ping().wait(PATIENCE)
            peer.send([message[:1], message[1:]])
        codes.append(peer.protocol.close_rcvd.code)
        ended.set()

    with serve(echo, "127.0.0.1", 0, ssl=context) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        url = f"{scheme}://127.0.0.1:{listener.socket.getsockname()[1]}"
        run("websocket.bide", url, env={"SSL_CERT_FILE": str(made.ca)})
        assert ended.wait(PATIENCE)
    assert codes == [1000]


@pytest.mark.parametrize(
    ("frames", "code"),
    [
        (b"\x81\x01x", 1002),
        (frame(0xC1), 1002),
        (frame(0x83), 1002),
        (frame(0x80), 1002),
        (frame(0x09), 1002),
        (frame(0x01) + frame(0x81), 1002),
        (b"\x89\xfe", 1002),
        (b"\x82\xff" + b"\xff" * 8, 1002),
        (frame(0x88, b"\x03"), 1002),
        (frame(0x88, b"\x03\xed"), 1002),
        (frame(0x88, b"\x03\xe8\xff"), 1007),
        (frame(0x81, b"\xed\xa0\x80"), 1007),
        (b"\x82\xff" + (1 << 40).to_bytes(8, "big"), 1009),
        (frame(0x88, b"\x0f\xa0bye"), 4000),
    ],
)
def test_a_last_frame_gets_its_code_after_the_earlier_answers(server, frames, code):
    with raw(server, "/echo", frame(0x01, b"\xc3") + frame(0x89, b"p") + frame(0x80, b"\xa9") + frames) as reader:
        assert reader.read() == b"\x8a\x01p\x81\x02\xc3\xa9" + closing(code)


def test_bad_handshakes_are_refused(server):
    assert get(server, "/echo")[0] == 426
    assert get(server, "/echo", HANDSHAKE | {"Sec-WebSocket-Version": "8"})[0] == 426
    assert get(server, "/echo", HANDSHAKE | {"Sec-WebSocket-Key": "c2hvcnQ="})[0] == 400


def test_a_cancelled_send_leaves_whole_frames(server):
    with raw(server, "/interrupt") as reader:
        assert server.output.readline() == "cancelled\n"
        expected = b"\x82\x7f" + (12 << 20).to_bytes(8, "big") + b"\x07" * (12 << 20) + b"\x81\x04next" + closing(1000)
        is_whole = reader.read(len(expected)) == expected
        assert is_whole


def test_deaf_and_silent_peers_are_given_up(server):
    with raw(server, "/flood"):
        assert server.output.readline() == "TimedOut\n"
    with raw(server, "/watch") as reader:
        assert reader.read() == b"\x89\x00"


def test_files_are_whole_and_regular(server):
    content = bytes(range(251)) * 2000
    (server.folder / "large").write_bytes(content)
    os.mkfifo(server.folder / "pipe")
    assert get(server, "/files/large") == (200, content)
    assert get(server, "/files/large", {"Range": "bytes=1000-400000"}) == (206, content[1000:400001])
    assert [get(server, f"/files/{name}")[0] for name in ["pipe", "", "../www/large"]] == [404, 404, 400]


@pytest.mark.parametrize("scheme", ["ws"], indirect=True)
def test_a_link_that_is_swapped_in_is_not_followed(server):
    secret, stop = server.folder.parent / "secret", threading.Event()
    secret.write_text("secret")

    def swap():
        while not stop.is_set():
            (server.folder / "next").write_text("public")
            (server.folder / "next").replace(server.folder / "page")
            (server.folder / "next").symlink_to(secret)
            (server.folder / "next").replace(server.folder / "page")

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        assert {get(server, "/files/page") for _ in range(200)} <= {(200, b"public"), (404, b"Not Found")}
    finally:
        stop.set()
        swapper.join()


def test_mutated_frames_parse_alike_wherever_they_are_split(build, tmp_path):
    parts = [HERE.parents[1] / "std/http/websocket_frames.bide", HERE / "programs/websocket_fuzz.part"]
    source = tmp_path / "fuzz.bide"
    source.write_text("import std.os\n" + "".join(part.read_text() for part in parts))
    seconds = int(os.environ.get("BIDE_FUZZ_SECONDS", "0"))
    subprocess.run([build(source), str(seconds)], check=True, timeout=seconds + PATIENCE)
