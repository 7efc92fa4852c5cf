"""Holds the HTTP server to real clients, and to clients that misbehave."""

import contextlib
import http.client
import json
import os
import random
import re
import resource
import select
import signal
import socket
import struct
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import certificates
import pytest

PATIENCE_SECONDS = 20
# The server's time limits: one that no test should meet, and one for the tests that wait for it.
LONG_MS = 60_000
SHORT_MS = 400
FUZZ_ROUNDS = 150
CHUNKED = "Transfer-Encoding: chunked"
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"


def message(line, *headers, body=""):
    return "\r\n".join([f"{line} HTTP/1.1", "Host: a", *headers, "", body]).encode("latin-1")


def post(path, body, *headers):
    return message(f"POST {path}", f"Content-Length: {len(body)}", *headers, body=body)


HELLO = message("GET /hello")


def read_until(peer, ending):
    received = b""
    while not received.endswith(ending):
        byte = peer.recv(1)
        assert byte, received
        received += byte
    return received


def read_all(peer):
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while piece := peer.recv(1 << 16):
            received += piece
    return received


def reset(peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def parse(stream):
    """Returns the status and body of each final response. A body in chunks that is cut short is `None`."""
    responses = []
    while stream:
        head, stream = stream.split(b"\r\n\r\n", 1)
        status = int(re.match(rb"HTTP/1\.1 (\d{3}) ", head)[1])
        if status == 100:
            continue
        if b"transfer-encoding: chunked" in head:
            body, stream = parse_chunks(stream)
        else:
            length = re.search(rb"content-length: (\d+)", head)
            end = 0 if status in (204, 304) else int(length[1]) if length else len(stream)
            body, stream = stream[:end], stream[end:]
        responses.append((status, body))
    return responses


def parse_chunks(stream):
    body = b""
    while stream:
        line, stream = stream.split(b"\r\n", 1)
        size = int(line, 16)
        body, stream = body + stream[:size], stream[size + 2 :]
        if size == 0:
            return body, stream
    return None, b""


class Server:
    def __init__(self, process, errors):
        self.process, self.errors = process, errors
        self.port = int(process.stdout.readline())
        self.url = f"http://127.0.0.1:{self.port}"

    def connect(self, sent=b""):
        peer = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        peer.sendall(sent)
        return peer

    def exchange(self, *pieces):
        """Sends the pieces apart, closes that side, and returns all that comes back."""
        with self.connect(pieces[0]) as peer:
            # The server may have answered and closed already.
            with contextlib.suppress(OSError):
                for piece in pieces[1:]:
                    time.sleep(0.002)
                    peer.sendall(piece)
                peer.shutdown(socket.SHUT_WR)
            return read_all(peer)

    def ask(self, *pieces):
        return parse(self.exchange(*pieces))

    def wait_for(self, name):
        eventually(lambda: self.ask(message(f"GET /noted/{name}")) == [(200, b"true")])

    def log(self):
        return os.pread(self.errors.fileno(), 1 << 24, 0).decode()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def output_of(*command, input=b""):
    return subprocess.run(command, input=input, capture_output=True, check=True, timeout=PATIENCE_SECONDS).stdout


def curl(*arguments, input=b""):
    return output_of("curl", "-sS", "--noproxy", "*", *arguments, input=input)


@contextlib.contextmanager
def serving(build, limit, *identity):
    """A server that is still running at the end is stopped by its route, so that it checks for leaks."""
    command = [build("http_server.bide"), str(limit), *identity]
    with tempfile.TemporaryFile() as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as child:
        try:
            server = Server(child, errors)
            yield server
            if child.poll() is None:
                server.ask(post("/stop", ""))
                assert child.wait(PATIENCE_SECONDS) == 0, server.log()
            assert "a connection failed" not in server.log()
        finally:
            child.kill()


@pytest.fixture(scope="module")
def shared_server(build):
    with serving(build, LONG_MS) as server:
        yield server


@pytest.fixture
def server(shared_server):
    """Whatever a test does, a connection that is halfway through a request must come to no harm."""
    with shared_server.connect(HELLO[:10]) as bystander:
        yield shared_server
        bystander.sendall(HELLO[10:])
        assert parse(read_until(bystander, b"hello")) == [(200, b"hello")]


def test_curl(server):
    body = random.Random(1).randbytes(3 << 20)
    assert curl(f"{server.url}/hello", f"{server.url}/hello", "-w", "%{num_connects}") == b"hello1hello0"
    assert curl("--http1.0", f"{server.url}/download/1") == b"x" * (1 << 20)
    for headers in [[], ["-H", CHUNKED], ["-H", "Expect:"]]:
        assert curl("--data-binary", "@-", *headers, f"{server.url}/upload", input=body) == b"%d" % len(body)
        assert curl("--data-binary", "@-", *headers, f"{server.url}/echo", input=body) == body
        assert curl("--data-binary", "@-", *headers, f"{server.url}/bytes", input=body).startswith(b"the body is over")


def test_python_keeps_one_connection(server):
    cases = [
        ("HEAD", "/hello", None, 200, "5", b""),
        ("HEAD", "/download/1", None, 200, None, b""),
        ("GET", "/status/204", None, 204, None, b""),
        ("GET", "/status/304", None, 304, None, b""),
        ("GET", "/missing", None, 404, "9", b"Not Found"),
        ("PUT", "/hello", b"x", 405, "18", b"Method Not Allowed"),
        ("POST", "/bytes", b"y" * 90_000, 200, "90000", b"y" * 90_000),
        ("POST", "/echo", iter([b"a", b"bc"]), 200, None, b"abc"),
    ]
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port, PATIENCE_SECONDS)) as client:
        for method, path, body, *expected in cases:
            client.request(method, path, body)
            response = client.getresponse()
            assert [response.status, response.getheader("content-length"), response.read()] == expected
            assert response.getheader("date").endswith(" GMT") and not response.will_close


def test_wrk(server):
    report = output_of("wrk", "-t1", "-c20", "-d1s", "--timeout", "20s", f"{server.url}/nap/10").decode()
    assert int(re.search(r"(\d+) requests in", report)[1]) > 0
    assert "Socket errors" not in report and "Non-2xx" not in report


def test_tls(build, tmp_path):
    made = certificates.make(tmp_path)
    with serving(build, LONG_MS, made.good.certificate, made.good.key) as server:
        url, body = f"https://127.0.0.1:{server.port}", random.Random(2).randbytes(2 << 20)
        assert b"hello" not in server.exchange(HELLO)
        assert curl("--cacert", made.ca, "--data-binary", "@-", f"{url}/echo", input=body) == body
        client = ["openssl", "s_client", "-quiet", "-verify_return_error", "-CAfile", made.ca, "-connect", url[8:]]
        answers = output_of(*client, input=HELLO + b"GET /download/1 HTTP/1.0\r\n\r\n")
        assert parse(answers) == [(200, b"hello"), (200, b"x" * (1 << 20))]
        curl("--cacert", made.ca, "-XPOST", f"{url}/stop")
        assert server.process.wait(PATIENCE_SECONDS) == 0, server.log()


# Requests that leave the connection usable, with their answers.
GOOD = [
    (HELLO, 200, b"hello"),
    (b"\r\nGET http://a/hello?x=1 HTTP/1.1\nhOST:a\n\n", 200, b"hello"),
    (b"GET /hello HTTP/1.0\r\nConnection: x, \tKeep-Alive\r\n\r\n", 200, b"hello"),
    (message("GET /status/204"), 204, b""),
    (message("GET /a/%2e%2e/hello"), 400, b"the path holds `..`"),
    (message("GET /../hello"), 400, b"the path holds `..`"),
    (post("/bytes", "abc", "Content-Length: 3"), 200, b"abc"),
    (post("/two-lines", "a\nb\n"), 200, b"a+b"),
    (post("/two-lines", "a\n\xff"), 400, b"the body: line 2 is not valid UTF-8"),
    (post("/lines", "a\r\nb\nc"), 200, b"3"),
    (post("/lines", "a\n\xff"), 400, b"the body: line 2 is not valid UTF-8"),
    (post("/ignore", HELLO.decode()), 200, b"ignored"),
    (post("/echo", "streamed"), 200, b"streamed"),
    (message("POST /ignore", CHUNKED, body="2\r\nab\r\n0\r\n\r\n"), 200, b"ignored"),
    (message("POST /bytes", CHUNKED, body="1;a=b\r\nx\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n"), 200, b"x0123456789"),
    (message("POST /echo", CHUNKED, body="2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"), 200, b"abc"),
]


def test_pipelined_requests_are_answered_in_order(server):
    cases = [*GOOD, (message("GET /nap/5"), 200, b"awake"), (post("/ignore", "x" * 50_000), 200, b"ignored"), *GOOD]
    assert server.ask(b"".join(case[0] for case in cases)) == [case[1:] for case in cases]
    with server.connect(HELLO + message("GET /events/pipelined")) as peer:
        assert b"hello" in read_until(peer, b"data: first\n\n")


@contextlib.contextmanager
def crowd(server, count):
    """Gives idle connections. What is sent on them inside `paused` reaches the server as one batch of events."""
    with contextlib.ExitStack() as stack:
        peers = [stack.enter_context(server.connect(HELLO)) for _ in range(count)]
        for peer in peers:
            read_until(peer, b"hello")
        yield peers


@contextlib.contextmanager
def paused(server):
    server.process.send_signal(signal.SIGSTOP)
    eventually(lambda: ") T " in Path(f"/proc/{server.process.pid}/stat").read_text())
    yield
    server.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("has_descriptors", [True, False])
def test_answers_that_are_sent_together_reach_their_own_clients(build, has_descriptors):
    with serving(build, LONG_MS) as server, crowd(server, 80) as peers:
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
        if not has_descriptors:
            resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        bodies = {peer: f"{'x' * 11 * index}<{index}>" for index, peer in enumerate(peers)}
        with paused(server):
            for peer in peers:
                peer.sendall(post("/bytes", bodies[peer]))
            for peer in peers[::7]:
                reset(peer)
                del bodies[peer]
        for peer, body in bodies.items():
            assert parse(read_until(peer, b">")) == [(200, body.encode())]
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limits)


def test_an_answer_does_not_wait_for_a_handler_that_computes(server):
    with crowd(server, 7) as peers:
        computing = peers.pop(3)
        with paused(server):
            for peer in [*peers[:3], computing, *peers[3:]]:
                peer.sendall(message("GET /compute-until/answered") if peer is computing else HELLO)
        for peer in peers:
            read_until(peer, b"hello")
        server.ask(message("GET /nap/0?name=answered"))
        read_until(computing, b"computed")


def test_a_connection_in_use_outlives_the_idle_timeout(build):
    with serving(build, 2 * SHORT_MS) as server, server.connect() as peer:
        for request in [HELLO, message(f"GET /nap/{3 * SHORT_MS}") + HELLO, HELLO]:
            time.sleep(0.1)
            peer.sendall(request)
            read_until(peer, b"hello")
        assert read_all(peer) == b""


def processor_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rsplit(") ", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def test_a_handler_waits_for_free_under_an_idle_timeout_of_zero(build):
    with serving(build, 0) as server:
        before = processor_seconds(server)
        with paused(server):
            peer = server.connect(message("GET /nap/1000"))
        with peer:
            assert [status for status, _ in parse(read_all(peer))] == [200]
        assert processor_seconds(server) - before < 0.1
        server.process.terminate()
        server.process.wait(PATIENCE_SECONDS)


def test_connections_that_end_after_one_answer(server):
    unread = message("POST /ignore", "Content-Length: 300000", body="x" * 200_000)
    for sent in [b"GET /hello HTTP/1.0\r\n\r\n", message("GET /hello", "Connection: close"), unread]:
        with server.connect(sent + HELLO) as peer:
            received = read_all(peer)
        assert [status for status, _ in parse(received)] == [200] and b"connection: close" in received


def test_expect(server):
    def asking(path, length=2):
        return server.connect(message(f"POST {path}", "Expect: 100-continue", f"Content-Length: {length}"))

    for path in ["/bytes", "/echo"]:
        with asking(path) as peer:
            assert read_until(peer, b"\r\n\r\n") == CONTINUE
            peer.sendall(b"ok" + message("GET /hello", "Connection: close"))
            assert parse(read_all(peer)) == [(200, b"ok"), (200, b"hello")]
    for path, length, status in [("/ignore", 2, b"200"), ("/bytes", 100_001, b"413")]:
        with asking(path, length) as peer:
            assert read_all(peer).startswith(b"HTTP/1.1 " + status)


def test_bad_input_is_refused_and_ends_the_connection(server):
    headers = ["A: b\rc", "A: b\nc", "A: \0", "A : b", "A: b\r\n c", ": b", "Host: b", f"{CHUNKED}, gzip"]
    headers += [f"Content-Length: {length}" for length in ["", "-1", "+1", "1_0", "0x1", "1, 1", "9" * 20]]
    headers += [f"Content-Length: 1\r\n{other}" for other in ["Content-Length: 2", CHUNKED]]
    chunks = ["z\r\n", "\r\n", "-1\r\n", "0x1\r\n", "1\nx\r\n", "1\r\nxy\r\n", "f" * 16 + "\r\n", "1;" + "x" * 9000]
    chunks += ["0\r\n" + "A: b\r\n" * 2000]
    lines = ["GET", "GET  /hello", "GET hello", "GET /%zz", "GET /%00", "GET /\xff", "\x16\x03"]
    cases = [
        *[(message("POST /bytes", header), 400) for header in headers],
        *[(message("POST /bytes", CHUNKED, body=body), 400) for body in chunks],
        *[(message(line), 400) for line in lines],
        (b"GET /hello HTTP/1.1\r\n\r\n", 400),
        (b"PRI * HTTP/2.0\r\n\r\n", 505),
        (message("GET /" + "a" * 2000), 414),
        (message("GET /hello", "A: " + "b" * 2000), 431),
        (message("GET /hello", "Expect: more"), 417),
        (message("POST /bytes", "Transfer-Encoding: gzip, chunked"), 501),
        (post("/bytes", "x" * 400_000), 413),
        (message("POST /bytes", CHUNKED, body=f"2710\r\n{'x' * 10_000}\r\n" * 40), 413),
    ]
    for sent, expected in cases:
        assert [status for status, _ in server.ask(HELLO + sent + HELLO)] == [200, expected], sent[:200]
    assert server.ask(HELLO[:-1]) == [(400, b"the head was cut short")]
    assert server.ask(post("/bytes", "abc")[:-1]) == [(400, b"the body was cut short")]


def test_failures_reveal_nothing_and_are_logged(server):
    for path in ["/panic", "/header?value=a%0D%0Asecret:+1", "/header?value=a%0Asecret", "/status/100"]:
        received = server.exchange(message(f"GET {path}") + HELLO)
        assert parse(received) == [(500, b"Internal Server Error"), (200, b"hello")] and b"secret" not in received
    assert re.search(r"GET /panic.*secret of a handler.*http_server\.bide:\d+", server.log())
    for how in ["panic", "throw"]:
        received = server.exchange(message(f"GET /failing/{how}") + HELLO)
        assert received.endswith(b"4\r\nhalf\r\n")
        assert re.search(rf"/failing/{how}.*secret of a stream", server.log())


def test_a_bad_upload_is_no_failure_of_the_body_that_echoes_it(server):
    assert server.ask(message("POST /echo", CHUNKED, body="1\r\na\r\nz\r\n")) == [(200, None)]
    assert "/echo" not in server.log()


@pytest.mark.parametrize("leave", [reset, socket.socket.close])
def test_clients_that_leave(server, leave):
    name = leave.__name__
    peer = server.connect(message(f"GET /nap/100?name=alone-{name}"))
    server.wait_for(f"alone-{name}-began")
    leave(peer)
    server.wait_for(f"alone-{name}")
    # Here the server learns of the leaving while the second handler waits, when it sends the first answer.
    peer = server.connect(message(f"GET /nap/200?name=first-{name}") + message(f"GET /nap/50?name=second-{name}"))
    server.wait_for(f"first-{name}-began")
    leave(peer)
    server.wait_for(f"second-{name}")
    for method, *headers in [["GET"], ["POST", "Content-Length: 5"]]:
        peer = server.connect(message(f"{method} /events/{method}-{name}", *headers))
        read_until(peer, b"data: first\n\n\r\n")
        leave(peer)
        server.wait_for(f"{method}-{name}")
    peer = server.connect(message(f"GET /download/100000?name=download-{name}"))
    peer.recv(1)
    leave(peer)
    server.wait_for(f"download-{name}")
    for sent in [b"", HELLO[:9], post("/upload", "abc")[:-1]]:
        leave(server.connect(sent))


def test_a_half_closed_client_gets_all_of_a_slow_body(server):
    assert server.ask(message("GET /slow") + HELLO) == [(200, b"onetwo"), (200, b"hello")]
    assert server.ask(b"GET /slow HTTP/1.0\r\n\r\n") == [(200, b"onetwo")]


@pytest.mark.parametrize(("version", "probe"), [("1.1", b"\n\r\n0"), ("1.0", b"\n\n:\n")])
def test_a_half_closed_client_is_still_seen_to_leave(server, version, probe):
    with server.connect(f"GET /events/half-{version} HTTP/{version}\r\nHost: a\r\n\r\n".encode()) as peer:
        peer.shutdown(socket.SHUT_WR)
        read_until(peer, probe)
        assert server.ask(message(f"GET /noted/half-{version}")) == [(200, b"false")]
    server.wait_for(f"half-{version}")


def test_a_client_that_has_sent_much_ahead_is_seen_to_leave(server):
    with server.connect(message("GET /events/ahead") + b"x" * 70_000) as peer:
        read_until(peer, b"data: first\n\n\r\n")
    server.wait_for("ahead")


def test_a_cut_body_that_has_no_framing_ends_in_a_reset(server):
    with server.connect(b"GET /failing/throw HTTP/1.0\r\n\r\n") as peer, pytest.raises(ConnectionResetError):
        read_until(peer, b"never")


def test_slow_clients(build):
    with serving(build, SHORT_MS) as server:

        def answers(sent, drip=b""):
            with server.connect(sent) as peer:
                while drip and not is_readable(peer):
                    peer.sendall(drip)
                return [status for status, _ in parse(read_all(peer))]

        upload = message("POST /upload", "Content-Length: 1000")
        cases = [(b"", b"", []), (HELLO, b"", [200]), (HELLO[:-2], b"", [408]), (HELLO[:-2], b"A: b\r\n", [408])]
        cases += [(upload, b"", [408]), (upload, b"x", [408])]
        with server.connect(message("GET /download/100000?name=unread")), ThreadPoolExecutor(len(cases)) as pool:
            assert list(pool.map(lambda case: answers(*case[:2]), cases)) == [case[2] for case in cases]
            server.wait_for("unread")


def is_readable(peer):
    return bool(select.select([peer], [], [], 0.05)[0])


def test_no_descriptors_left(build):
    with serving(build, LONG_MS) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (24, 24))
        peers = [server.connect(HELLO) for _ in range(40)]
        eventually(lambda: "Too many open files" in server.log())
        for peer in peers:
            with peer:
                read_until(peer, b"hello")


def test_interrupt_loses_no_request(build):
    with serving(build, 2000) as server:
        idle = server.connect(HELLO + b"\r\n")
        read_until(idle, b"hello")
        idle.sendall(b"\r\n")
        endless = server.connect(message("GET /nap/3600000?name=endless&loud"))
        server.wait_for("endless-began")
        # Some of these are being handled at the signal, and the others have not been accepted yet.
        busy = [server.connect(message("GET /nap/200")) for _ in range(50)]
        server.process.send_signal(signal.SIGSTOP)
        busy += [server.connect(message("GET /nap/200")) for _ in range(50)]
        server.process.send_signal(signal.SIGINT)
        server.process.send_signal(signal.SIGCONT)
        with idle:
            assert read_all(idle) == b""
        assert not is_readable(endless)
        for peer in busy:
            with peer:
                assert parse(read_all(peer)) == [(200, b"awake")]
        with endless:
            assert read_all(endless) == b""
        assert server.process.wait(PATIENCE_SECONDS) == -signal.SIGINT
        assert server.process.stdout.read() == b"left endless\n"


def mutated(generator):
    stream = bytearray(b"".join(case[0] for case in generator.choices(GOOD, k=generator.randint(1, 4))))
    words = [b"\r", b"\n", b"\r\n", b" ", b"\t", b":", b";", b"%", b"0", b"f" * 17, b"x" * 1950, b"\xff", b"\0"]
    words += [CHUNKED.encode() + b"\r\n", b"Content-Length: 4\r\n", b"Connection: close\r\n"]
    for _ in range(generator.randint(0, 3)):
        at = generator.randrange(len(stream))
        stream[at : at + generator.choice([0, 0, 1, 4])] = generator.choice([*words, b"", generator.randbytes(1)])
    return bytes(stream)


def test_fuzzed_streams_are_answered_alike_wherever_they_are_split(shared_server):
    server = shared_server  # A long run would outlast the time limit of a bystander.
    seconds = os.environ.get("BIDE_FUZZ_SECONDS")
    deadline, seed, logged = time.monotonic() + float(seconds or 0), 0, server.log()
    while time.monotonic() < deadline if seconds else seed < FUZZ_ROUNDS:
        seed += 1
        generator = random.Random(seed)
        stream = mutated(generator)
        if re.search(rb"/status/(?!204 )", stream):
            continue  # That route fails on purpose for some numbers.
        cuts = sorted(generator.choices(range(len(stream)), k=generator.randint(1, 6)))
        whole = server.ask(stream)
        assert server.ask(*[stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]) == whole, seed
        assert all(status != 500 for status, _ in whole), seed
    assert server.log() == logged


def test_a_request_is_logged_with_its_bytes_once_its_body_has_ended(run):
    ended = run("http_log.bide", env={"BIDE_LOG": "info", "BIDE_LOG_FORMAT": "json"})
    assert ended.stdout == b"four\nabcde\nthe source broke\n"
    lines = [json.loads(line) for line in ended.stderr.splitlines()]
    logged = [(line.get("path"), line.get("bytes")) for line in lines]
    assert logged == [("/whole", "4"), (None, None), ("/stream", "5"), ("/broken", "3"), ("/unread", "0")]
