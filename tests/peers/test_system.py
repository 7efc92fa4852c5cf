"""Holds files, children, signals and sockets to what Python and the kernel say of them."""

import os
import resource
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

PROGRAM = "system.bide"
PATIENCE_SECONDS = 30


@pytest.fixture
def start(build):
    """Starts the program with a pipe for its output, and ends it with the test."""
    started = []

    def start(*arguments):
        started.append(subprocess.Popen([build(PROGRAM), *arguments], stdout=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_metadata_and_names(run, tmp_path):
    path = tmp_path / "é f"
    path.touch(0o600)
    os.utime(path, ns=(0, 1_000_000_000_123_456_789))
    expected = f"2001-09-09T01:46:40.123456789Z {path.stat().st_ino} {0o600} {tmp_path} {socket.gethostname()}\n"
    assert run(PROGRAM, "describe", path, cwd=tmp_path).stdout.decode() == expected


def test_replacing_and_copying_keep_permissions(run, tmp_path):
    path, link, copy = tmp_path / "file", tmp_path / "link", tmp_path / "copy"
    path.write_text("old")
    path.chmod(0o751)
    link.symlink_to("file")
    run(PROGRAM, "replace", "link", "new", cwd=tmp_path)
    failed = run(
        PROGRAM, "replace", link, "long", status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2, 2))
    )
    assert f"cannot write to {link}: File too large" in failed.stderr.decode()
    run(PROGRAM, "copy", link, copy)
    assert sorted(tmp_path.iterdir()) == [copy, path, link]
    assert link.is_symlink()
    for each in path, copy:
        assert (each.read_text(), each.stat().st_mode & 0o7777) == ("new", 0o751)


def test_replacing_keeps_attributes(run, tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    # Each entry is a tag, its rights and a user. These let one more user read.
    entries = [(1, 6, -1), (2, 4, 12345), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    attributes = {"user.note": b"kept", "system.posix_acl_access": access_list}
    try:
        for name, value in attributes.items():
            os.setxattr(path, name, value)
    except OSError:
        pytest.skip("the file system has no extended attributes")
    run(PROGRAM, "replace", path, "new")
    assert {name: os.getxattr(path, name) for name in attributes} == attributes


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("head -c 300000 /dev/zero >&2; tee /dev/stderr", b"0 1048576 1348576\n"),
        ("exit 7", b"7 0 0\n"),
        ("kill -TERM $$", b"143 0 0\n"),
    ],
)
def test_floods_and_statuses(run, script, expected):
    assert run(PROGRAM, "run", "sh", "-c", script).stdout == expected


def test_a_child_starts_clean(run):
    def disturb():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    masks = run(PROGRAM, "inherit", "grep", "-E", "Sig(Blk|Ign)", "/proc/self/status", preexec_fn=disturb)
    assert masks.stdout.split() == [b"before", b"SigBlk:", b"0" * 16, b"SigIgn:", b"0" * 16]
    with open(os.devnull) as extra:
        listed = run(PROGRAM, "inherit", "ls", "/proc/self/fd", pass_fds=[extra.fileno()])
    assert listed.stdout.split() == [b"before", b"0", b"1", b"2", b"3"]  # The last is the listing's own.
    assert run(PROGRAM, "inherit", "env").stdout == b"before\nONLY=this\n"
    assert run(PROGRAM, "pipeline").stdout == b"piped\n"


def test_a_dropped_child_is_asked_and_then_killed(run, tmp_path):
    script = "trap 'touch asked' TERM; echo ready; for i in $(seq 100); do sleep 0.2; done; touch survived"
    pid = int(run(PROGRAM, "abandon", "sh", "-c", script, cwd=tmp_path).stdout)
    assert [path.name for path in tmp_path.iterdir()] == ["asked"]
    assert not Path(f"/proc/{pid}").exists()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except FileNotFoundError:
        return False


@pytest.mark.parametrize(
    "script",
    [
        "sh -c 'sleep 20 & echo $! > pid; echo ready; wait' 2>&-; true",
        "(sleep 20 & echo $! > pid); echo ready; sleep 20",
        "(trap '' TERM; sleep 20 >&- 2>&- & echo $! > pid; echo ready; wait); true",
    ],
    ids=["grandchild", "orphan", "stubborn"],
)
def test_descendants_end_with_a_dropped_child(run, tmp_path, script):
    run(PROGRAM, "abandon", "sh", "-c", script, cwd=tmp_path)
    assert not is_running(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(("last", "status"), [(signal.SIGHUP, 0), (signal.SIGTERM, -signal.SIGTERM)])
def test_signals(start, last, status):
    process = start("hang-ups")
    for number, sent in enumerate([signal.SIGHUP, signal.SIGHUP, last]):
        assert int(process.stdout.readline()) == number
        process.send_signal(sent)
    assert process.wait(PATIENCE_SECONDS) == status


def test_udp_and_an_abandoned_unix_socket(start, tmp_path):
    path = str(tmp_path / "s")
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(path)
    process = start("sockets", path)
    port = int(process.stdout.readline())
    with socket.socket(type=socket.SOCK_DGRAM) as udp, socket.socket(socket.AF_UNIX) as unix:
        udp.settimeout(PATIENCE_SECONDS)
        udp.sendto(b"four", ("127.0.0.1", port))
        unix.connect(path)
        unix.sendall(b"echo")
        assert udp.recvfrom(100) == (b"echo", ("127.0.0.1", port))
    assert process.wait(PATIENCE_SECONDS) == 0
    assert not os.path.exists(path)


def test_a_peer_that_never_reads_does_not_hold_up_a_time_limit(run, tmp_path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "s"))
        listener.listen()
        assert run("stalls.bide", tmp_path / "s").stdout.split() == [b"TimedOut"] * 4
