"""Runs the tests of `packages/sqlite`, and shares a database file with Python's `sqlite3`."""

import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from conftest import BIDE, HERE, PATIENCE_SECONDS

PROGRAM = "sqlite/main.bide"
VALUES = [None, 0, -(2**63), 2**63 - 1, 0.1, float("inf"), "", "é\0'; --", b"", b"\0\xff"] * 60 + ["x" * 2_000_000]


@pytest.mark.parametrize("flags", [["--seeds", "3", "--io-faults"], ["--cancel-points"]], ids=["faults", "cancelling"])
def test_package(flags):
    command = [BIDE, "test", HERE.parents[1] / "packages/sqlite", "--deny-warnings", *flags]
    subprocess.run(command, check=True, timeout=PATIENCE_SECONDS)


@pytest.mark.parametrize("flags", [[], ["--static"]], ids=["dynamic", "static"])
def test_python_reads_back_what_it_wrote_while_it_held_the_lock(build, tmp_path, flags):
    path = tmp_path / "données 1.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("create table given (id, value)")
        db.executemany("insert into given values (?, ?)", enumerate(VALUES))
        with subprocess.Popen([build(PROGRAM, *flags), path], stdout=subprocess.PIPE) as program:
            try:
                with pytest.raises(subprocess.TimeoutExpired):
                    program.wait(0.2)
                db.commit()
                assert program.communicate(timeout=PATIENCE_SECONDS)[0] == f"[{len(VALUES)}]\n".encode()
            finally:
                program.kill()
        assert program.returncode == 0
        copied = [value for (value,) in db.execute("select value from copied order by id")]
        assert [(type(value), value) for value in copied] == [(type(value), value) for value in VALUES]
        assert db.execute("pragma journal_mode").fetchone() == ("wal",)
        assert db.execute("pragma integrity_check").fetchone() == ("ok",)


def test_another_kind_of_file_is_refused_and_kept(run, tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("not a database\n" * 100)
    assert run(PROGRAM, path).stdout == b"SQLITE_NOTADB\n"
    assert path.read_text() == "not a database\n" * 100


def test_the_example_in_the_docs_prints_what_it_shows(run, tmp_path):
    root = HERE.parents[1]
    (example,) = re.findall(r"```text\n(.*?)```", (root / "docs/databases.md").read_text(), re.DOTALL)
    (tmp_path / "bide.toml").write_text('[package]\nname = "example"\n')
    (tmp_path / "main.bide").write_text(example)
    command = [BIDE, "add", "sqlite", "--path", root / "packages/sqlite"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=PATIENCE_SECONDS)
    printed = run(tmp_path / "main.bide", cwd=tmp_path).stdout.decode()
    assert printed.splitlines() == re.findall(r"^//> (.*)", example, re.MULTILINE)
