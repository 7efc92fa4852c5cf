"""Holds `std.gzip`, `std.crypto` and `std.regex` to Python and gzip, and checks how their C libraries are linked."""

import gzip
import hashlib
import hmac
import random
import re
import subprocess
import zlib
from pathlib import Path

import pytest
from conftest import BIDE, HERE, PATIENCE_SECONDS

DRIVER = "c_libraries.bide"
TEXT = "".join(random.Random(1).choices(["ab", "é", "😀", " ", "\n", "12", "c@d.e", "x" * 40], k=20_000)).encode()
PACKED = gzip.compress(TEXT)


def output_of(*command, input=b""):
    return subprocess.run(command, input=input, capture_output=True, check=True, timeout=PATIENCE_SECONDS).stdout


def hashes(key, data):
    digests = [hashlib.sha1(data).digest(), hashlib.sha256(data).digest(), hmac.digest(key, data, "sha256")]
    return [digest.hex().encode() for digest in [*digests, hashlib.pbkdf2_hmac("sha256", key, data, 3)]]


@pytest.mark.parametrize("data", [b"", TEXT, random.Random(2).randbytes(300_000), bytes(2_000_000)], ids=len)
def test_gzip_agrees(run, data):
    ours = run(DRIVER, "gzip", input=data).stdout
    assert gzip.decompress(ours) == output_of("gzip", "-d", input=ours) == data
    members = output_of("gzip", input=data) + gzip.compress(data, 1) + ours + bytes(100)
    assert run(DRIVER, "gunzip", input=members).stdout == data * 3


def test_bad_gzip_gives_what_it_can_and_then_the_place(run):
    size = len(PACKED)
    cases = [
        (TEXT, b"", "not gzip data, at offset 0"),
        (PACKED + b"junk", TEXT, f"garbage follows the gzip data, at offset {size}"),
        (PACKED + b"\x1f", TEXT, f"cut short, at offset {size + 1}"),
        (PACKED[:-8] + bytes(8), TEXT, f"corrupt (incorrect data check), at offset {size - 4}"),
    ]
    for cut in [0, 1, 5, size // 2, size - 1]:
        cases.append((PACKED[:cut], zlib.decompressobj(31).decompress(PACKED[:cut]), f"cut short, at offset {cut}"))
    for data, expected, message in cases:
        ended = run(DRIVER, "gunzip", input=data, status=1)
        assert ended.stdout == expected
        assert message in ended.stderr.decode()
        assert b"standard input" in ended.stderr


def test_a_bomb_is_refused(build):
    bomb = gzip.compress(bytes(1 << 20)) * 300
    pipes = {"input": bomb, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    ended = subprocess.run([build(DRIVER), "gunzip"], **pipes, check=False, timeout=PATIENCE_SECONDS)
    assert b"expands past 268435456 bytes" in ended.stderr


def test_hashes_agree(run):
    for key_size, size in [(0, 0), (1, 55), (64, 56), (65, 64), (200, 100_000)]:
        key, data = b"k" * key_size, TEXT[:size]
        assert run(DRIVER, "hash", key, input=data).stdout.split() == hashes(key, data)


@pytest.mark.parametrize(
    "pattern", [r"\w+@\w\.e", "", r"\b", r"(?m)^.", r"(?<=é)😀{3}", r"(?s)é.{2000}", r"x{150,}", r".*é12é", r"ab12\nab"]
)
def test_matches_agree(run, pattern):
    assert run(DRIVER, "regex", pattern, input=TEXT).stdout.decode() == re.sub(pattern, r"<\g<0>>", TEXT.decode())


@pytest.mark.parametrize("text", [b"a" * 50 + b"!", (b"a" * 19 + b"!") * 5000], ids=["at one place", "in sum"])
def test_a_runaway_match_throws(run, text):
    assert b"gave up matching" in run(DRIVER, "regex", "(a+)+$", input=text, status=1).stderr


def test_a_pattern_with_a_verb_has_a_time_limit_too(run):
    text = (b"a" * 17 + b"!") * 5000
    assert b"it takes too long" in run(DRIVER, "regex", r"\Gx|y(*SKIP)z|(a+)+$", input=text, status=1).stderr
    assert run(DRIVER, "regex", r"\Ga|b+(*SKIP)c", input=b"aabbabc").stdout == b"<a><a>bba<bc>"


@pytest.mark.parametrize(
    ("flags", "launcher"),
    [(["--static"], []), (["--target", "aarch64-linux-gnu"], ["qemu-aarch64"])],
    ids=["static", "aarch64"],
)
def test_other_builds_run(build, flags, launcher):
    program = [*launcher, build(DRIVER, *flags)]
    assert gzip.decompress(output_of(*program, "gzip", input=b"abc")) == b"abc"
    assert output_of(*program, "gunzip", input=PACKED) == TEXT
    assert output_of(*program, "hash", "key", input=b"abc").split() == hashes(b"key", b"abc")
    assert output_of(*program, "regex", "b+", input=b"abbc") == b"a<bb>c"


def test_only_what_is_reached_is_linked(build):
    def linked(source):
        return set(re.findall(rb"\[lib(z|crypto|pcre2-8)\.so", output_of("readelf", "-d", build(source))))

    assert linked(DRIVER) == {b"z", b"crypto", b"pcre2-8"}
    assert linked("c_libraries_unreached.bide") == set()


def test_a_missing_library_names_its_package(tmp_path):
    [libraries] = Path("/usr/lib").glob(f"{output_of('uname', '-m').decode().strip()}-linux-gnu")
    folder = tmp_path / libraries.relative_to("/")
    folder.mkdir(parents=True)
    for name in ["usr/include", "usr/lib/gcc", "lib64"]:
        (tmp_path / name).symlink_to(Path("/", name))
    (tmp_path / "lib").symlink_to("usr/lib")
    for library in libraries.iterdir():
        if not library.name.startswith("libz."):
            (folder / library.name).symlink_to(library)
    command = [BIDE, "build", HERE / "programs" / DRIVER, "--quick", "--sysroot", tmp_path, "-o", tmp_path / "program"]
    ended = subprocess.run(command, capture_output=True, check=False, timeout=PATIENCE_SECONDS)
    assert b"install the package zlib1g-dev" in ended.stderr
