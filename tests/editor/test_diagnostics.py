"""Errors as the text changes, in programs of one file and of several."""

import pytest
from lsprotocol import types

SHAPES = "pub fn area() -> int { 1 }\n"
MAIN = "import shapes\nfn main() { print(shapes.area() + 1) }\n"


@pytest.mark.parametrize("start, newline", [("", "\n"), ("", "\r\n"), ("\ufeff", "\r\n")])
async def test_errors_follow_edits(editor, start, newline):
    file = editor.open(start + 'fn main() { // é\n\tprint("😀é"); print(größe)\n}'.replace("\n", newline))
    [error] = await file.expect_errors('print("😀é"); print(«größe»)')
    assert error.message.startswith("cannot find the name `größe`")
    file.replace("print(größe)", "let 𝑥: str = 1")
    await file.expect_errors('print("😀é"); let 𝑥: str = «1»')
    file.replace("= 1", '= "1"')
    await file.expect_errors()


async def test_every_pass_reports(editor):
    file = editor.open("fn main() { print(1 }")
    await file.expect_errors("fn main() { print«(»1 }")
    file.set("fn main() { let t = spawn main(); await t\n await t }")
    [moved] = await file.expect_errors("await «t» }")
    assert moved.related_information[0].location.range.start.line == 0
    file.set("nosuspend fn f(c: Channel[int]) {\n for x in c { }\n}")
    [waits] = await file.expect_errors("«for» x in c { }")
    assert "this `for` suspends" in waits.message


async def test_warnings_have_their_own_severity(editor):
    file = editor.open("fn main() { let spare = 1 }")
    await file.expect_warnings("fn main() { let «spare» = 1 }")
    await file.expect_errors()
    file.replace("spare", "_spare")
    await file.expect_warnings()


async def test_a_buffer_overrides_the_imported_file(editor):
    editor.write("shapes.bide", SHAPES)
    main = editor.open(MAIN)
    await main.expect_errors()
    shapes = editor.open(SHAPES.replace("area", "volume"), "shapes.bide")
    await main.expect_errors("fn main() { print(shapes.«area»() + 1) }")
    shapes.close()
    await main.expect_errors()


async def test_errors_in_a_closed_import_come_and_go(editor):
    shapes = editor.write("shapes.bide", "\ufeffpub fn area() -> int { true }\r\n")
    main = editor.open(MAIN)
    await shapes.expect_errors("pub fn area() -> int { «true» }")
    shapes = editor.write("shapes.bide", "pub fn area() -> int { 1 + nothing }")
    change = types.FileEvent(shapes.uri, types.FileChangeType.Changed)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([change]))
    await shapes.expect_errors("pub fn area() -> int { 1 + «nothing» }")
    main.close()
    await shapes.expect_errors()


@pytest.mark.parametrize("has_root", [True, False])
async def test_a_module_alone_imports_as_its_program_does(editor, has_root):
    if has_root:
        editor.write("main.bide", "import geo.shapes\nfn main() { shapes.twice(|| sleep(ms(1))) }")
    editor.write("geo/units.bide", "pub let SCALE = 2")
    text = "import geo.units\npub fn twice(f: fn()) { for _ in 0..units.SCALE { f() } }"
    shapes = editor.open(text, "geo/shapes.bide")
    await shapes.expect_errors()
    assert await shapes.definition("SCA¦LE") == ("units.bide", "pub let «SCALE» = 2")
    assert ("f()‹waits›" in await shapes.with_hints()) == has_root


async def test_a_module_leaves_and_rejoins_its_program(editor):
    main = editor.open("import util\nfn main() { util.run(|| sleep(ms(1))) }")
    util = editor.open("pub fn run(f: fn()) { f() }", "util.bide")
    assert len(await util.hints()) == 1
    program = main.text
    main.set("fn main() {}")
    assert not await util.hints()
    main.set(program)
    await main.hints()
    assert len(await util.hints()) == 1


async def test_a_buffer_that_is_no_file(editor):
    file = editor.open_uri("untitled:Untitled-1", "import std.os\nfn main() { os.exit(true) }")
    await file.expect_errors("fn main() { os.exit(«true») }")


async def test_an_edit_inside_a_function_reaches_the_files_that_are_reused(editor):
    main = editor.open("import shapes\nnosuspend fn size() -> int { shapes.area() }\nfn main() { print(size()) }\n")
    shapes = editor.open(SHAPES, "shapes.bide")
    await shapes.expect_errors()
    await main.expect_errors()
    shapes.replace("{ 1 }", "{ sleep(ms(1)); 1 }")
    await main.expect_errors("nosuspend fn size() -> int { «shapes.area()» }")
    shapes.replace("sleep(ms(1)); ", "")
    await main.expect_errors()
    shapes.replace("-> int { 1 }", '-> str { "" }')
    await main.expect_errors("nosuspend fn size() -> int { «shapes.area()» }")


async def test_names_in_a_reused_file_lead_to_where_their_declarations_have_moved(editor):
    editor.write("shapes.bide", "pub fn first() {}\n" + SHAPES)
    main = editor.open(MAIN)
    shapes = editor.open("pub fn first() {}\n" + SHAPES, "shapes.bide")
    await main.expect_errors()
    shapes.replace("{}", "{\n    let spare = 1\n}")
    await shapes.expect_warnings("let «spare» = 1")
    await main.expect_warnings()
    assert (await main.location("shapes.ar¦ea")).range.start.line == 3
