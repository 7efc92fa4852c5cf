"""Holds `http.Client` to nginx and to Python's `http.server`, plain and over TLS."""

import contextlib
import hashlib
import http.server
import socket
import ssl
import subprocess
import threading
import time

import certificates
import pytest

PAGE = b"".join(b"line %d\n" % number for number in range(50_000))
FAULTS = {"expired": "expired", "untrusted": "issuer", "misnamed": "another name"}
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    root .;
    %s
}
"""
NGINX_SERVER = """
server {
    listen 127.0.0.1:%d %s;
    ssl_certificate %s; ssl_certificate_key %s;
    add_header x-peer $connection always;
    location = /packed { gzip on; gzip_types *; try_files /page =404; add_header x-peer $http_accept_encoding; }
    location = /moved { return 302 /page; }
    location = /empty { return 204; }
    location = /last { keepalive_timeout 0; return 200 last; }
}
"""


def digest(body):
    return hashlib.sha256(body).hexdigest()


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    return certificates.make(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def call(run, issued):
    """Makes calls with one client, and returns a line for each."""

    def call(*lines):
        return run("http_client.bide", issued.ca, input="\n".join(lines).encode()).stdout.decode().splitlines()

    return call


@pytest.fixture(scope="module")
def nginx(tmp_path_factory, issued):
    """Gives the URL of a plain server, and of one for each certificate."""
    folder = tmp_path_factory.mktemp("nginx")
    (folder / "page").write_bytes(PAGE)
    urls, servers = {}, ""
    with contextlib.ExitStack() as held:
        for name in ["plain", "good", *FAULTS]:
            port = held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            identity = getattr(issued, name, issued.good)
            servers += NGINX_SERVER % (port, "" if name == "plain" else "ssl", identity.certificate, identity.key)
            urls[name] = f"{'http' if name == 'plain' else 'https'}://127.0.0.1:{port}"
    (folder / "nginx.conf").write_text(NGINX_CONFIG % servers)
    with subprocess.Popen(["/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            # It writes this file once it listens.
            deadline = time.monotonic() + 30
            while not (folder / "nginx.pid").exists():
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.01)
            yield urls
        finally:
            process.terminate()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        """Sends a body that ends at the close."""
        self.send_response(200)
        self.end_headers()
        self.wfile.write(PAGE)
        if isinstance(self.connection, ssl.SSLSocket) and self.path != "/cut":
            with contextlib.suppress(OSError):
                self.connection.unwrap()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.send_response(201)
        self.send_header("content-length", str(len(body)))
        self.send_header("x-peer", self.headers["host"])
        self.end_headers()
        self.wfile.write(body)


@contextlib.contextmanager
def python_server(identity):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        if identity:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(identity.certificate, identity.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"{'https' if identity else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("name", ["plain", "good"])
def test_nginx(call, nginx, name):
    steps = [
        ("GET /page 0", 200, PAGE),
        ("HEAD /page 0", 200, b""),
        ("GET /packed 0", 200, PAGE),
        ("GET /moved 0", 200, PAGE),
        ("POST /empty 10", 204, b""),
        ("GET /last 0", 200, b"last"),
        ("POST /page 30000000", 413, None),
        ("GET /page 0", 200, PAGE),
    ]
    answers = [line.split() for line in call(*(step.replace("/", f"{nginx[name]}/") for step, _, _ in steps))]
    for (_, status, body), answer in zip(steps, answers, strict=True):
        assert answer[0] == str(status), answer
        assert body is None or answer[2] == digest(body)
    peers = [answer[1] for answer in answers]
    assert peers.pop(2) == "gzip"
    assert [int(peer) - int(peers[0]) for peer in peers] == [0, 0, 0, 0, 0, 1, 2]


@pytest.mark.parametrize("is_secure", [False, True])
def test_python(call, issued, is_secure):
    with python_server(issued.good if is_secure else None) as url:
        page, echo, cut = call(f"GET {url} 0", f"POST {url} 3000000", f"GET {url}/cut 0")
    assert page == f"200 - {digest(PAGE)}"
    assert echo == f"201 {url.split('//')[1]} {digest(b'x' * 3_000_000)}"
    assert "close_notify" in cut if is_secure else cut == page


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_certificate_is_refused_with_its_cause(call, nginx, issued, fault):
    with python_server(getattr(issued, fault)) as url:
        first, second = call(f"GET {nginx[fault]}/page 0", f"GET {url} 0")
    for line in [first, second]:
        assert line.startswith("error: ")
        assert FAULTS[fault] in line
