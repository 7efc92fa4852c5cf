"""Holds `std.tls` to Python's `ssl` and to the `openssl` command."""

import contextlib
import os
import random
import socket
import ssl
import subprocess
import threading
import time

import certificates
import pytest
from conftest import PATIENCE_SECONDS

PROGRAM = "tls.bide"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return certificates.make(tmp_path_factory.mktemp("certificates"))


@contextlib.contextmanager
def python_server(identity, version=ssl.TLSVersion.TLSv1_3):
    """Echoes one connection. It yields its port, and a list that receives the client's SNI."""
    context, names = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(identity.certificate, identity.key)
    context.maximum_version = version
    context.sni_callback = lambda _socket, name, _context: names.append(name)

    def echo():
        with contextlib.suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True) as stream:
            while data := stream.recv(1 << 16):
                stream.sendall(data)
            stream.unwrap()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_SECONDS)
        thread = threading.Thread(target=echo, daemon=True)
        thread.start()
        yield str(listener.getsockname()[1]), names
        thread.join(PATIENCE_SECONDS)


@contextlib.contextmanager
def bide_server(build, identity, count):
    """Yields the port, and a list that receives a line about each connection once the server has ended."""
    command, endings = [build(PROGRAM), "serve", identity.certificate, identity.key, str(count)], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stdout.readline()), endings
            assert server.wait(PATIENCE_SECONDS) == 0
            endings += server.stdout.read().splitlines()
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("host", "sni", "version"),
    [("localhost", "localhost", ssl.TLSVersion.TLSv1_3), ("127.0.0.1", None, ssl.TLSVersion.TLSv1_2)],
)
def test_a_cancelled_write_loses_nothing_while_another_task_reads(run, made, host, sni, version):
    data = random.Random(1).randbytes(48 << 20)
    with python_server(made.good, version) as (port, names):
        ended = run(PROGRAM, "send", host, port, made.ca, input=data)
    assert (ended.stdout == data, ended.stderr, names) == (True, b"cancelled", [sni])


@pytest.mark.parametrize(
    ("fault", "host", "cause"),
    [
        ("expired", "localhost", "has expired"),
        ("untrusted", "localhost", "is untrusted"),
        ("misnamed", "localhost", "is for another name, and does not match localhost"),
        ("misnamed", "127.0.0.1", "is for another name, and does not match 127.0.0.1"),
    ],
)
def test_a_bad_certificate_is_refused_with_its_cause(run, made, fault, host, cause):
    with python_server(getattr(made, fault)) as (port, _):
        error = run(PROGRAM, "send", host, port, made.ca, status=1).stderr.decode()
    assert f"cannot start TLS with {host}: its certificate {cause}" in error
    with python_server(getattr(made, fault)) as (port, _):
        assert run(PROGRAM, "send", host, port, "any", input=b"hi").stdout == b"hi"


@pytest.mark.parametrize("ending", ["drop", "close"])
@pytest.mark.parametrize("size", [10, 1 << 20])
def test_a_client_that_only_writes_loses_nothing_to_session_tickets(run, made, ending, size):
    context, received = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), bytearray()
    context.load_cert_chain(made.good.certificate, made.good.key)

    def read_late():
        with context.wrap_socket(listener.accept()[0], server_side=True, suppress_ragged_eofs=False) as stream:
            time.sleep(0.1)
            while data := stream.recv(1 << 16):
                received.extend(data)
            received.extend(b"!")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_SECONDS)
        thread = threading.Thread(target=read_late, daemon=True)
        thread.start()
        run(PROGRAM, "report", str(listener.getsockname()[1]), ending, input=b"x" * size)
        thread.join(PATIENCE_SECONDS)
    assert (len(received), received[-1:]) == (size + 1, b"!")


def test_the_default_store_is_the_systems_or_ssl_cert_file(run, made):
    with python_server(made.good) as (port, _):
        assert b"untrusted" in run(PROGRAM, "send", "localhost", port, status=1).stderr
    with python_server(made.good) as (port, _):
        environment = {**os.environ, "SSL_CERT_FILE": str(made.ca)}
        assert run(PROGRAM, "send", "localhost", port, input=b"hi", env=environment).stdout == b"hi"


def test_bad_files_are_refused_with_their_cause(run, made, tmp_path):
    good, locked = made.good, tmp_path / "locked.key"
    subprocess.run(["openssl", "pkey", "-in", good.key, "-aes128", "-passout", "pass:word", "-out", locked], check=True)
    for certificate, key, cause in [
        (good.certificate, made.expired.key, "does not match the certificate"),
        (good.certificate, tmp_path / "absent", "No such file"),
        (good.certificate, locked, "needs a password"),
        (good.certificate, good.certificate, f"private key in {good.certificate}: the file has none"),
        (good.key, good.key, f"certificate in {good.key}: the file has none"),
    ]:
        assert cause in run(PROGRAM, "serve", certificate, key, "0", status=1).stderr.decode()


def test_the_server_agrees_with_s_client(build, made):
    with bide_server(build, made.good, 3) as (port, endings):
        command = ["openssl", "s_client", "-connect", f"127.0.0.1:{port}", "-CAfile", made.ca, "-verify_return_error"]
        for options, status in [("-tls1_3", 0), ("-tls1_2", 0), ("-tls1_1 -cipher DEFAULT@SECLEVEL=0", 1)]:
            ended = subprocess.run(
                [*command, *options.split()],
                input=b"hello\n",
                capture_output=True,
                timeout=PATIENCE_SECONDS,
                check=False,
            )
            assert ended.returncode == status
    assert endings[:2] == ["echoed 6"] * 2
    assert "too old" in endings[2]


def test_a_first_request_does_not_wait_for_a_delayed_acknowledgement(build, made):
    context, waits = ssl.create_default_context(cafile=made.ca), []
    with bide_server(build, made.good, 10) as (port, _):
        for _ in range(10):
            plain = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)
            with context.wrap_socket(plain, server_hostname="localhost") as stream:
                start = time.monotonic()
                stream.sendall(b"hi")
                assert stream.recv(9) == b"hi"
                waits.append(time.monotonic() - start)
    assert min(waits) < 0.02  # Linux delays an acknowledgement by about 40 ms.


def test_the_server_survives_bad_clients(build, made):
    context = ssl.create_default_context(cafile=made.ca)
    with bide_server(build, made.good, 5) as (port, endings):

        def connect():
            return socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)

        connect().close()
        with connect() as plain:
            plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
            plain.recv(99)
        for ending in ["abrupt", "forged", "clean"]:
            with context.wrap_socket(connect(), server_hostname="localhost") as stream:
                stream.sendall(b"hi")
                assert stream.recv(9) == b"hi"
                if ending == "forged":
                    os.write(stream.fileno(), b"\x17\x03\x03\x00\x20" + bytes(32))
                    with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
                        stream.recv(9)
                elif ending == "clean":
                    stream.unwrap()
    causes = ["during the handshake", "plain HTTP", "UnexpectedEof", "bad record mac", "echoed 2"]
    for ending, cause in zip(endings, causes, strict=True):
        assert cause in ending


def test_openssl_is_linked_only_where_it_is_reached(build):
    def needs(source):
        return subprocess.run(["readelf", "-d", build(source)], capture_output=True, text=True, check=True).stdout

    assert "libssl" in needs(PROGRAM)
    assert "libssl" not in needs("tls_unreached.bide")
    assert "libcrypto" not in needs("tls_unreached.bide")
