"""The TextMate grammar and Neovim's syntax file, each run by its editor's own engine.

In a case, `«…»` is a keyword, `⟦…⟧` is a string, `‹…›` is a comment, and `⟨…⟩` is a number. The rest is none of those.
"""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import FULL_MATRIX, REPOSITORY, skip_without

RESERVED = re.findall(
    r'"([a-z]+)"', (REPOSITORY / "frontend/syntax/src/kind.rs").read_text().split("\nkinds! {")[1].split("symbols {")[0]
)
CONTEXTUAL = [
    "«import» a.b «as» c",
    "«pub» «import» a.{B «as» C}",
    "«type» Id[T] = «dyn» Shape",
    '«test» ⟦"it"⟧ {}',
    "«export» «struct» S {}",
    "«export» «nothrow» «nosuspend» «fn» f(«own» a: A, «once» b: «fn»(«own» (A, B))) «throws» E",
    '«nothrow» «extern» ⟦"C"⟧ «fn» f()',
    "«init» «yield»; «yield» «foreach» xs",
]
OTHERS = [
    "«let» own = [test, type, once, dyn, export, extern, init, foreach, import, throws, nothrow, as]",
    "«for» own «in» once { own(type) }",
    "«if» own { test } «else» { export }",
    "process.spawn(a?.select, b.true)",
    "«pub» «fn» spawn() {}",
    "«for» i «in» ⟨0⟩..«if» a { ⟨1⟩ } «else» { ⟨2⟩ }",
    "format, iffy, éif, ifé, x1",
    "⟨1_000⟩ + ⟨0xFF_a0⟩ + ⟨0b10⟩ + ⟨0o17⟩ + ⟨1.5e-3⟩ + ⟨2E+4⟩ + ⟨1⟩.max(⟨2⟩) + ⟨0x1e⟩-⟨1⟩",
    'a ‹// "if {›\nb ‹/// if›\nc +‹// "›\nd',
    '⟦"if // no"⟧ ‹// yes›',
    r'⟦"\"\\"⟧ «if» ⟦"\u{1F600} {{if}}"⟧',
    '⟦"a ⟧{«if» b { ⟨1⟩ } «else» { ⟨2⟩ }}⟦ c"⟧',
    '⟦"⟧{f(⟦"⟧{m[⟦"}}"⟧]}⟦"⟧, ⟦\'"\'⟧, ⟦\'}\'⟧)}⟦"⟧ x',
    '⟦"⟧{[⟨1⟩: ⟨2⟩].len():>8}{x:#06x}{y:.2}{z::<5}⟦"⟧ x',
    '⟦"⟧{x:"<5}⟦"⟧ «if»',
    '⟦"⟧{x:{^5}⟦"⟧ «if»',
    '⟦"{{⟧{x}⟦}}"⟧ x',
    '⟦"one⟧\n⟦if ⟧{\nx\n}⟦"⟧ «if»',
    '⟦b"{if\\""⟧ ⟦r"{\\"⟧ ⟦br#"a"if"#⟧ ⟦r##"a"#⟧\n⟦if"##⟧ «if»',
    r"""⟦'"'⟧ ⟦'\''⟧ ⟦b'\\'⟧ ⟦'\u{e9}'⟧ ⟦'\x7f'⟧ ⟦'😀'⟧ ⟦'{'⟧ «if»""",
]
CASES = [f"«{word}»" for word in RESERVED] + CONTEXTUAL + OTHERS
BRACKETS = {"keyword": "«»", "string": "⟦⟧", "comment": "‹›", "number": "⟨⟩"}


def unmarked(case):
    return re.sub(f"[{''.join(BRACKETS.values())}]", "", case)


def marked(pieces):
    """Spells pieces of text, each with its kind, as a case."""
    text = "".join(BRACKETS[kind][0] + piece + BRACKETS[kind][1] if kind and piece else piece for piece, kind in pieces)
    return re.sub("|".join(closer + opener for opener, closer in BRACKETS.values()), "", text)


def kind_of_scopes(scopes):
    inner = max((at for at, scope in enumerate(scopes) if scope.startswith("meta.template")), default=0)
    for scope in scopes[inner:]:
        for kind, pattern in {
            "string": "string",
            "comment": "comment",
            "number": r"constant\.numeric",
            "keyword": r"keyword\.control|storage\.(type|modifier)\.bide|constant\.language",
        }.items():
            if re.match(pattern, scope):
                return kind
    return None


@pytest.fixture
def tokenise():
    packages = REPOSITORY / "target/textmate/node_modules"
    skip_without("textmate", shutil.which("node") and packages.is_dir())

    def run(texts, *arguments):
        command = ["node", REPOSITORY / "tests/editor/textmate/tokenise.js", *arguments]
        environment = os.environ | {"NODE_PATH": str(packages)}
        return json.loads(
            subprocess.check_output(command, input=json.dumps(texts), text=True, env=environment, timeout=300)
        )

    return run


def test_the_cases_have_every_word_of_the_language():
    reference = " ".join((REPOSITORY / "docs/language.md").read_text().split())
    reserved, contextual = re.search(r"reserved words are `(.*?)`.*?`(as .*?)`", reference).groups()
    assert RESERVED == reserved.split()
    assert set(contextual.split()) <= set(re.findall("«(.*?)»", " ".join(CONTEXTUAL)))


def test_the_textmate_grammar(tokenise):
    results = tokenise([unmarked(case) for case in CASES], "tokens")
    assert [marked((text, kind_of_scopes(scopes)) for text, scopes in it["tokens"]) for it in results] == CASES


def test_no_scope_is_open_at_the_end_of_a_file(tokenise):
    folders = ["examples", "packages", "std"] + (["bench", "frontend", "tests"] if FULL_MATRIX else [])
    paths = [path for folder in folders for path in (REPOSITORY / folder).rglob("*.bide")]
    # The tests of syntax leave strings open on purpose.
    paths = [path for path in paths if "syntax" not in path.relative_to(REPOSITORY).parts]
    unclosed, *results = tokenise(['"{"'] + [path.read_text() for path in paths])
    assert unclosed["open"] and paths
    assert {path: result["open"] for path, result in zip(paths, results, strict=True) if result["open"]} == {}


def test_the_syntax_file_of_neovim(neovim):
    kinds = {
        "Keyword": "keyword",
        "Boolean": "keyword",
        "String": "string",
        "Escape": "string",
        "Brace": "string",
        "Comment": "comment",
        "Number": "number",
    }
    results = neovim("highlight.lua", json.dumps([unmarked(case) for case in CASES]))
    assert [marked((text, kinds.get(group.removeprefix("bide"))) for text, group in it) for it in results] == CASES
