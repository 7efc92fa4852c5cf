"""Holds `std.time`, `std.encoding`, `std.random` and `std.log` to Python's modules."""

import base64
import json
import os
import random
import re
import subprocess
import uuid
from datetime import UTC, datetime, timedelta, timezone
from email.utils import format_datetime

import pytest
from conftest import BIDE, PATIENCE_SECONDS


@pytest.fixture
def ask(run):
    """Gives a job its cases, and returns the lines of standard output and then those of standard error."""

    def ask(job, cases=("",), **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BIDE_LOG")}
        text = "".join(f"{case}\n" for case in cases)
        ended = run("text.bide", job, input=text.encode(), env=environment | variables)
        return (ended.stdout + ended.stderr).decode().splitlines()

    return ask


def describe(moment):
    utc = moment.astimezone(UTC)
    text = utc.replace(tzinfo=None).isoformat(timespec="microseconds").rstrip("0").rstrip(".")
    unix = (utc - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(seconds=1)
    fields = [*utc.timetuple()[:6], utc.microsecond * 1000]
    return f"{text}Z|{unix}|{fields}|{utc.isoweekday()}|{format_datetime(utc, usegmt=True)}"


def test_times_agree_with_datetime(ask):
    chance = random.Random(1)
    texts, expected = [], []
    for _ in range(20_000):
        year = chance.choice([chance.randrange(2, 9999), chance.randrange(1, 100) * 100])
        fields = [year, *(chance.randrange(end) for end in (14, 33, 25, 61, 60)), chance.choice([0, 50, 123456])]
        zone = timezone(timedelta(minutes=chance.randrange(-1439, 1440)))
        offset = datetime(2000, 1, 1, tzinfo=zone).isoformat()[-6:]
        texts.append("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}".format(*fields) + offset)
        try:
            expected.append(describe(datetime(*fields, tzinfo=zone)))
        except ValueError:
            expected.append("none")
    assert ask("time", texts) == expected


def test_encodings_agree_with_base64(ask):
    cases = [random.Random(size).randbytes(size) for size in [*range(100), 10_000]]
    assert ask("encode", [case.hex().upper() for case in cases]) == [
        f"{case.hex()} {base64.b64encode(case).decode()} {base64.urlsafe_b64encode(case).decode().rstrip('=')}"
        for case in cases
    ]


def test_no_two_runs_share_a_uuid_or_a_number(ask):
    ids, numbers = zip(*(line.split() for _ in range(2) for line in ask("random", [""] * 100)), strict=True)
    assert len(set(ids)) == len(set(numbers)) == 200
    assert all(uuid.UUID(text).version == 4 and str(uuid.UUID(text)) == text for text in ids)


def test_a_seed_replays_its_numbers(tmp_path):
    source = tmp_path / "draw.bide"
    source.write_text('import std.random\ntest "draw" { panic("drew {random.below(int.MAX)}") }\n')

    def drawn(seed):
        command = [BIDE, "test", source, "--seed", seed]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
        return re.search(r"drew (\d+)", ended.stdout + ended.stderr)[1]

    assert drawn("1") == drawn("1") != drawn("2")


@pytest.mark.parametrize(
    ("level", "expected"),
    [("debug", "a b - c d"), ("", "b - c d"), ("WARN", "- c d"), ("error", "- d"), ("off", "-")],
)
def test_levels_filter_and_lines_keep_their_order(ask, level, expected):
    assert " ".join(line.partition("msg=")[2] or "-" for line in ask("levels", BIDE_LOG=level)) == expected


def test_bad_settings_are_reported_once(ask):
    lines = ask("levels", BIDE_LOG="loud", BIDE_LOG_FORMAT="xml")
    assert lines[0].endswith('msg="BIDE_LOG must be debug, info, warn, error or off; using info" value=loud')
    assert lines[1].endswith('msg="BIDE_LOG_FORMAT must be text or json; using text" value=xml')
    assert len(lines) == 6


def test_scoped_fields_follow_a_task(ask):
    assert [line.split(" ", 1)[1] for line in ask("scopes")] == [
        "level=INFO msg=task user=bob request=2 fields.level=high",
        "level=INFO msg=outside",
    ]


def test_any_text_stays_in_its_line(ask):
    texts = ["", "a b", "é😀", "x" * 100_000, *(f"a{chr(code)}" for code in [*range(0xA1), 0x2028, 0x2029])]
    cases = [text.encode().hex() for text in texts]
    for text, line in zip(texts, ask("echo", cases, BIDE_LOG_FORMAT="json"), strict=True):
        record = json.loads(line)
        assert datetime.fromisoformat(record.pop("time")).tzinfo == UTC
        assert record == {"level": "INFO", "msg": text, text: text}
    word = r'("(?:[^"\\]|\\.)*"|[^ ="]+)'
    for text, line in zip(texts, ask("echo", cases), strict=True):
        parts = re.fullmatch(rf"time=\S+ level=INFO msg={word} {word}={word}", line).groups()
        assert [json.loads(part) if part[0] == '"' else part for part in parts] == [text] * 3
        assert not re.search("[\0-\x1f\x7f-\x9f]", line)
