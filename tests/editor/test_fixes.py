"""Quick fixes, which carry out the help of a diagnostic."""

from conftest import edited
from lsprotocol import types


async def actions(buffer, piece, only=None):
    at = buffer.at(piece)
    params = types.CodeActionParams(buffer.id, types.Range(at, at), types.CodeActionContext([], only))
    return await buffer.ask("textDocument/codeAction", params)


async def test_an_error_and_then_a_warning_are_fixed(editor):
    main = editor.open('import std.os\nfn main() {\n    let length = 1; print("é😀 {lenght}")\n}\n')
    [error] = await main.expect_errors('let length = 1; print("é😀 {«lenght»}")')
    assert not await actions(main, "fn ¦main")
    assert not await actions(main, "len¦ght", only=[types.CodeActionKind.Refactor])
    [action] = await actions(main, "¦let length")
    assert f"help: {action.title}" in error.message
    assert [it.range for it in action.diagnostics] == [error.range]
    main.set(edited(main.text, action.edit.changes[main.uri]))

    [action] = await actions(main, "std.¦os", only=[types.CodeActionKind.QuickFix])
    main.set(edited(main.text, action.edit.changes[main.uri]))
    assert main.text == 'fn main() {\n    let length = 1; print("é😀 {length}")\n}\n'


async def test_help_that_has_no_edits_is_no_action(editor):
    main = editor.open("fn main(x: int) {}")
    [error] = await main.expect_errors("fn «main»(x: int) {}")
    assert "help:" in error.message and not await actions(main, "ma¦in")
