"""Renaming. In a case, `$` is the name that changes, and `«old|new»` is text that changes in some other way."""

import asyncio
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import FULL_MATRIX, REPOSITORY, position
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path
from test_packages import package

CASES = {
    "a variable": 'fn main() { let old = 1; if true { let $ = old + 1; print("é😀 {$:>3} {"{$}"} old") } } // old',
    "a field": """struct P { $: int = 0 }
        fn f(p: P, old: int) -> P { let P { «old|new: old» } = P { «old|new: old» }; P { $: p.$ + old, ..p } }""",
    "a variable in a shorthand": """struct P { old: int }
        fn f(p: P) -> P { let P { «old|old: new» } = p; print($); P { «old|old: new» } }""",
    "a global in a shorthand": "let $ = 1\nstruct P { old: int }\nfn f() -> P { P { «old|old: new» } }",
    "the alternatives of a pattern": """enum E { A(int), B { old: int } }
        fn f(e: E) -> int { match e { E.A($) | E.B { «old|old: new» } => $ } }""",
    "a variant's field": """enum E { A { $: int }, B { old: int } }
        fn f(e: E) -> E { match e { E.A { «old|new: old» } => E.B { old }, E.B { old } => E.A { «old|new: old» } } }""",
    "a variant": "enum E: u8 { $ = 1, B = 2 }\nfn f() -> int { match E.from(1) ?? E.$ { E.$ => 1, E.B => 2 } }",
    "a type": """@data struct $[T] { next: $[T]?, value: T }
        type Alias = $[int]
        impl[T] $[T] { fn same(self) -> Self { self } }
        fn f() throws $[int] { try { throw $[int] { next: None, value: 1 } } catch e: $[int] { print(e) } }""",
    "a field of data": "import std.json\n@data struct P { $: int }\nfn main() { print(json.encode(P { $: 1 })) }",
    "a trait's method": """trait T { fn $(self) -> int; fn twice(self) -> int { self.$() * 2 } }
        impl T for int { fn $(self) -> int { 1 } }
        impl T for char { fn $(self) -> int { T.$(2) } }
        impl bool { fn old(self) {} }
        fn f[A: T](a: A, b: dyn T) -> int { true.old(); a.$() + b.$() + 'c'.$() + A.$(a) }""",
    "a type parameter": """struct S[old] { x: old }
        impl[$: Eq] S[$] { fn f[U](self, other: $) -> List[$] { List[$].new() } }
        fn g[old](x: old) {}""",
    "a function": "fn $() -> int { 1 }\nfn main() { let f: @Frame($) = async $(); print([await f].map(|old| old)) }",
    "a parameter": "fn f($: int) -> fn() -> int { || $ }",
    "a caught error": "fn main() { try { throw 1 } catch $: int { print($) } }",
    "a label": "fn main() { let old = 1; print(old); $: for _ in 0..2 { loop { if true { continue $ }; break $ } } }",
    "an alias of a module": "import std.os as $\nfn main() { print($.args()) }",
    "an alias of an item": "import std.os.{args as $}\nfn main() { print($()) }",
}


def versions(case):
    return [re.sub(r"«(.*?)\|(.*?)»", side, case).replace("$", name) for side, name in ((r"\1", "old"), (r"\2", "new"))]


async def test_each_kind_of_name(editor):
    """The full run starts from each place that has the name."""
    main = editor.open("")
    for title, case in CASES.items():
        before, after = versions(case)
        main.set(before)
        places = list(re.finditer(r"\$", case))
        for place in places if FULL_MATRIX else places[-1:]:
            at = position(before, len(versions(case[: place.start()])[0]))
            assert await main.renamed(at, "new") == {main.uri: after}, title
        await main.hints()
        await main.expect_errors()


async def test_imports_and_aliases_in_every_program(editor):
    files = {
        "deep/base.bide": "pub fn $() {}",
        "front.bide": "pub import deep.base.{$, $ as passed}",
        "main.bide": "import front.{$}\nimport deep.base.{$ as mine}\nfn main() { $(); mine() }",
        "tests.bide": 'import front\nimport deep.base.{$ as mine}\ntest "old" { front.$(); front.passed(); mine() }',
        "other.bide": "fn old() {}\nfn main() { old() }",
    }
    saved = {name: editor.write(name, versions(text)[0]) for name, text in files.items()}
    main = editor.open(saved["main.bide"].text)
    wanted = {saved[name].uri: versions(text)[1] for name, text in files.items() if "$" in text}
    assert await main.renamed("{ o¦ld()", "new") == wanted
    assert await main.renamed("mi¦ne()", "ours") == {main.uri: main.text.replace("mine", "ours")}
    front = editor.open(saved["front.bide"].text, "front.bide")
    wanted = {it.uri: it.text.replace("passed", "given") for it in (front, saved["tests.bide"])}
    assert await front.renamed("pas¦sed", "given") == wanted


async def test_packages_in_both_directions(editor):
    package(editor, "kit")
    package(editor, "app", 'kit = { path = "../kit" }')
    package(editor, "tool", 'parts = { path = "../kit" }')
    files = [
        editor.write("kit/lib.bide", "pub fn size() {}"),
        editor.write("kit/checks/all.bide", 'import lib\ntest "it" { lib.size() }'),
        editor.write("app/main.bide", "import kit\nfn main() { kit.size() }"),
        editor.write("tool/main.bide", "import parts.{size}\nfn main() { size() }"),
    ]
    wanted = [(file.uri, file.text.replace("size", "length")) for file in files]
    main = editor.open(files[2].text, "app/main.bide")
    assert await main.renamed("si¦ze", "length") == dict(wanted[:3])
    main.close()
    editor.add_folder()
    assert await editor.open(files[0].text, "kit/lib.bide").renamed("si¦ze", "length") == dict(wanted)


async def test_a_file_that_has_changed_on_disk_is_read_again(editor):
    editor.write("util.bide", "pub fn old() {}")
    main = editor.open("import util\nfn main() { util.old() }")
    await main.expect_errors()
    util = editor.write("util.bide", "// Moved.\npub fn old() {}")
    assert (await main.renamed("o¦ld", "new"))[util.uri] == "// Moved.\npub fn new() {}"


REFUSED = """import std.os
struct P { x: int, y: int }
impl Show for P { fn show(self) -> str { "p" } }
impl str { fn size(self) -> int { 0 } }
extern "C" fn getpid() -> i32
enum Kind: u8 { A = 1 }
fn helper(text: str) { let outer = 1; let inner = 2; print(outer + text.len()); print(inner) }
fn main() { helper(os.args()[0]); print(Kind.from(1)) }
"""


async def test_refusals(editor):
    main = editor.open(REFUSED)
    for piece, name, reason in [
        ("let in¦ner", "", "is not a name"),
        ("let in¦ner", "1st", "is not a name"),
        ("let in¦ner", "a b", "is not a name"),
        ("let in¦ner", "_", "is not a name"),
        ("let in¦ner", "while", "`while` is a reserved word"),
        ("let in¦ner", "self", "`self` is a reserved word"),
        ("let in¦ner", "outer", "main.bide:7:60 means"),
        ("fn si¦ze", "len", "main.bide:7:73 means"),
        ("{ ¦x", "y", "`y` is defined twice"),
        ("fn hel¦per", "print", "that would"),
        ("fn ma¦in", "start", "starts at the function"),
        ("fn sh¦ow", "other", "the library, which is read-only"),
        ("os.ar¦gs", "other", "the library, which is read-only"),
        ("o¦s.args", "other", "a module is named after its file"),
        ("show(se¦lf", "other", "a word of the language"),
        ("get¦pid", "other", "C code"),
        ("Kind.fr¦om", "other", "code that the compiler writes"),
        ("x: i¦nt", "other", "no declared name"),
    ]:
        assert reason in await main.refusal(piece, name), piece


async def test_a_clash_in_a_program_that_is_not_open(editor):
    editor.write("util.bide", "pub fn old() {}")
    editor.write("tests.bide", 'import util.{old}\nfn new() {}\ntest "it" { old(); new() }')
    main = editor.open("import util\nfn main() { util.old() }")
    assert "tests.bide:2:4: `new` is defined twice" in await main.refusal("o¦ld", "new")


async def test_a_name_that_the_compiler_would_start_to_call(editor):
    text = """@builder(Ticker)
        pub struct Ticker { machine: Machine[void, int] }
        impl Ticker {
            pub fn build(own machine: Machine[void, int]) -> Ticker { Ticker { machine } }
            pub fn on_yield(own value: int) -> int { value }
            pub fn spare() -> int { 0 }
        }"""
    editor.open("import kit.{Ticker}\nimpl Ticker { fn on_return() -> int { 1 } }\npub fn one() -> Ticker { yield 1 }")
    assert "which functions `one` calls" in await editor.open(text, "kit.bide").refusal("spa¦re", "on_return")


async def test_an_error_stops_a_rename_only_if_it_may_hide_a_use(editor):
    main = editor.open("struct P { x: int }\nfn f(p: P) -> str { p.x }")
    assert await main.renamed("p.¦x", "y") == {main.uri: main.text.replace("x", "y")}
    for hidden in "fn g(q: Q) { q.x }", "fn g(x: int) { Q { x } }":
        main.set(f"struct P {{ x: int }}\n{hidden}")
        assert "an error hides what it means" in await main.refusal("{ ¦x: int")
    main.set("struct P { x: int, y: int }\nfn broken( {")
    assert "there is a syntax error" in await main.refusal("{ ¦x", "y")


async def test_preparing_gives_the_name_or_refuses(editor):
    main = editor.open("fn main() { let größe = 1; print(größe) }")
    found = await main.ask("textDocument/prepareRename", types.PrepareRenameParams(main.id, main.at("(größe¦")))
    assert found == types.Range(main.at("(¦größe"), main.at("(größe¦"))
    with pytest.raises(JsonRpcException, match="cannot rename `print`: it is declared in the library"):
        await main.ask("textDocument/prepareRename", types.PrepareRenameParams(main.id, main.at("pri¦nt")))


# A fresh name clashes with nothing, so only what the old name is can be a reason to refuse.
UNRENAMEABLE = (
    "no declared name|in the library|a word of the language|named after its file|C code|starts at the function"
)


ROOTS = ["pipeline.bide"] + (["kv_server.bide", "shipper/main.bide", "webhooks/main.bide"] if FULL_MATRIX else [])


@pytest.mark.parametrize("root", ROOTS)
async def test_random_renames_leave_the_examples_checking(editor, command, root):
    """The renames pile up, and the compiler's own command checks the result. The full run has a fresh seed."""
    seed = random.randrange(2**32) if FULL_MATRIX else 1
    print(f"seed {seed}")
    chance = random.Random(seed)
    for folder in "examples", "packages":
        shutil.copytree(REPOSITORY / folder, editor.folder / folder)
    root = editor.folder / "examples" / root
    paths = sorted(root.parent.glob("*.bide")) if root.name == "main.bide" else [root]
    buffers = {path.as_uri(): editor.open_uri(path.as_uri(), path.read_text()) for path in paths}
    done, wanted = 0, 15 if FULL_MATRIX else 4
    for _ in range(wanted * 100):
        buffer = chance.choice(list(buffers.values()))
        word = chance.choice(list(re.finditer(r"[^\W\d]\w*", buffer.text)))
        try:
            texts = await buffer.renamed(position(buffer.text, word.start()), f"{word[0][0]}_fresh{done}")
        except JsonRpcException as refusal:
            assert re.search(UNRENAMEABLE, refusal.message), f"{buffer.uri}: {word}"
            continue
        assert f"_fresh{done}" in texts[buffer.uri]
        for uri, text in texts.items():
            Path(to_fs_path(uri)).write_text(text)
            if uri in buffers:
                buffers[uri].set(text)
        done += 1
        if done == wanted:
            break
    assert done == wanted
    for program in {root, *root.parent.glob("tests.bide")}:
        await asyncio.to_thread(subprocess.run, [command[0], "check", program], check=True, timeout=120)
