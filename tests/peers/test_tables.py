"""Holds CSV and JSON lines to Python's modules, on seeded data that arrives in pieces of random size."""

import csv
import io
import json
import random

RANDOM = random.Random(1)
RECORDS = [
    ["".join(RANDOM.choices('ab ,;"\r\né😀', k=RANDOM.randrange(6))) for _ in range(RANDOM.randint(2, 5))]
    for _ in range(500)
]
LINES = "\r\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS).encode()


def values(ended):
    return [json.loads(line) for line in ended.stdout.splitlines()]


def test_reading(run):
    table = io.StringIO()
    csv.writer(table).writerows(RECORDS)
    assert values(run("tables.bide", "--mode=records", input=table.getvalue().encode("utf-8-sig"))) == RECORDS
    assert values(run("tables.bide", "--mode=lines", input=LINES)) == RECORDS


def test_writing(run):
    table = run("tables.bide", "--mode=write", input=LINES).stdout.decode()
    assert list(csv.reader(io.StringIO(table, newline=""))) == RECORDS


def test_a_mistaken_flag(run):
    assert b"did you mean `--mode`?" in run("tables.bide", "--mdoe", status=2).stderr


def test_flags_fall_back_on_the_environment(run):
    variables = {"TABLES_MODE": "records", "TABLES_SEPARATOR": ";"}
    assert values(run("tables.bide", input=b"a;b|c", env=variables)) == [["a", "b|c"]]
    assert values(run("tables.bide", "--separator=|", input=b"a;b|c", env=variables)) == [["a;b", "c"]]
    assert b"`TABLES_MODE`: unknown variant" in run("tables.bide", status=2, env={"TABLES_MODE": "x"}).stderr


def test_help_shows_no_secret(run):
    assert b"(default: none) (env: TABLES_TOKEN)" in run("tables.bide", "--help").stdout
    for name in "TOKEN", "TABLES_TOKEN":
        shown = run("tables.bide", "--help", env={name: "hunter2"}).stdout
        assert b"hunter2" not in shown
        assert b"(default: 1)" in shown


def test_subcommands(run):
    shown = run("subcommands.bide", "list", env={"TOOL_REPO": "x", "TOOL_LIMIT": "5"}).stdout
    assert b'repo: "x"' in shown
    assert b"limit: 5" in shown
    assert b"limit: 1" in run("subcommands.bide", env={"TOOL_COMMAND": "list"}).stdout
    assert b"Usage: program diff [OPTIONS] INTEGER INTEGER\n" in run("subcommands.bide", "diff", "--help").stdout
    assert b"Run `program diff --help`" in run("subcommands.bide", "diff", "1", status=2).stderr
