"""A PostgreSQL cluster of a test's own, with SCRAM and TLS. Import the fixture `postgres` to use it."""

import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote, urlencode

import certificates
import pytest

USER = "bide"
PASSWORD = "p@ss/w:rd é%"
PATIENCE_SECONDS = 60
# The role `plain` is asked for its password in clear text.
ACCESS = """\
local all all scram-sha-256
host all plain 127.0.0.1/32 password
host all all 127.0.0.1/32 scram-sha-256
"""


class Postgres:
    """A cluster in `folder`, which listens there and on a free port of loopback. `certificates.ca` vouches for it."""

    def __init__(self, folder):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
        assert installed, "these tests need the Debian package postgresql"
        self.programs = installed[-1].parent
        self.folder = folder
        self.data = folder / "data"
        self.certificates = certificates.make(folder / "certificates")
        (folder / "password").write_text(PASSWORD, encoding="utf-8")
        self.process = None
        self.as_owner = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            for path in [folder, *folder.rglob("*")]:
                shutil.chown(path, nobody.pw_uid, nobody.pw_gid)
            self.as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

        options = "--pwfile=password --auth=scram-sha-256 --encoding=UTF8 --locale=C --no-sync"
        command = [self.programs / "initdb", "-D", self.data, "-U", USER, *options.split()]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=PATIENCE_SECONDS, **self.as_owner)
        (self.data / "pg_hba.conf").write_text(ACCESS)

    def url(self, user=USER, password=PASSWORD, address="127.0.0.1", **options):
        """Returns the URL of the database `postgres`, with these options."""
        query = urlencode(options, quote_via=quote)
        return f"postgres://{user}:{quote(password, safe='')}@{address}:{self.port}/postgres?{query}".rstrip("?")

    def _psql(self, statement):
        command = [self.programs / "psql", "-XAtc", statement, self.url(sslmode="disable")]
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)

    def sql(self, statement):
        """Runs a statement by psql, and returns what it printed."""
        ended = self._psql(statement)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout.strip()

    def start(self, **settings):
        """Starts the server with these further settings, and waits until it answers."""
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": self.folder,
            "ssl": "on",
            "ssl_cert_file": self.certificates.good.certificate,
            "ssl_key_file": self.certificates.good.key,
            "fsync": "off",
            "shared_buffers": "16MB",
        } | settings
        command = [self.programs / "postgres", "-D", self.data, *(f"--{k}={v}" for k, v in settings.items())]
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, **self.as_owner)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._psql("select 1").returncode != 0:
            assert self.process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)

    def stop(self, how=signal.SIGINT):
        """Stops the server and waits for it. SIGINT is an orderly shutdown, and SIGQUIT is as a crash."""
        self.process.send_signal(how)
        self.process.wait(PATIENCE_SECONDS)

    def kill(self):
        """Kills every session, so that no client is told why, and then crashes the server."""
        sessions = "select pid from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()"
        pids = self.sql(sessions).split()
        self.process.send_signal(signal.SIGSTOP)  # Otherwise it would warn the others when the first one dies.
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        self.process.send_signal(signal.SIGQUIT)
        self.stop(signal.SIGCONT)


@pytest.fixture(scope="session")
def postgres():
    """A running `Postgres`. Its folder is not pytest's, which only its owner may enter."""
    with tempfile.TemporaryDirectory(prefix="bide-postgres-") as folder:
        server = Postgres(Path(folder))
        try:
            server.start()
            yield server
        finally:
            if server.process:
                server.stop(signal.SIGQUIT)
