"""The outline of a buffer, and the search for declarations."""

from conftest import FULL_MATRIX, marked
from lsprotocol import types

TEXT = """import std.os
let LIMIT: int = 1
/// A place.
pub struct Point { x: int, y: int = 0 }
enum Tree { Leaf, Node { größe: int } }
trait Named { fn name(self) -> str }
impl Named for Point {
    fn name(self) -> str { "point" }
}
type Id = int
fn pick[T](from: List[T]) {}
test "points" {}
"""


def rows(symbols, indent=""):
    for it in symbols or []:
        assert it.range.start <= it.selection_range.start <= it.selection_range.end <= it.range.end
        yield f"{indent}{types.SymbolKind(it.kind).name} {it.name} {it.detail or ''}".rstrip()
        yield from rows(it.children, indent + "  ")


async def outline(buffer):
    return await buffer.ask("textDocument/documentSymbol", types.DocumentSymbolParams(buffer.id))


async def search(buffer, query):
    return await buffer.ask("workspace/symbol", types.WorkspaceSymbolParams(query))


async def test_the_outline_is_a_tree(editor):
    main = editor.open(TEXT)
    found = await outline(main)
    assert list(rows(found)) == [
        "Constant LIMIT int",
        "Struct Point",
        "  Field x int",
        "  Field y int",
        "Enum Tree",
        "  EnumMember Leaf",
        "  EnumMember Node",
        "    Field größe int",
        "Interface Named",
        "  Method name (self) -> str",
        "Object impl Named for Point",
        "  Method name (self) -> str",
        "TypeParameter Id int",
        "Function pick [T](from: List[T])",
        'Function test "points"',
    ]
    assert marked(TEXT, found[4].children[0].range) == '«fn name(self) -> str { "point" }»'


async def test_a_half_written_file_has_a_valid_outline(editor):
    main = editor.open("")
    for end in range(0, len(TEXT), 1 if FULL_MATRIX else 41):
        main.set(TEXT[:end])
        found = await outline(main)
        assert all(it.name.strip() for it in found)
        assert "Constant LIMIT int" in list(rows(found)) or end < TEXT.index("/// A place")


async def test_the_search_covers_the_editors_folders_and_ranks_its_matches(editor):
    editor.write("app/tests.bide", "fn pointer() {}")
    editor.write("far/away.bide", "fn plot_in_time() {}\nfn endpoint() {}")
    editor.write("far/.hidden/copy.bide", "fn point() {}")
    main = editor.open(TEXT, "app/main.bide")
    assert [it.name for it in await search(main, "point")] == ["Point", "pointer", 'test "points"']
    editor.add_folder()
    assert [it.name for it in await search(main, "point")][3:] == ["endpoint", "plot_in_time"]
    [field] = await search(main, "GRÖ")
    assert (field.container_name, main.shown(field.location)[1]) == (
        "Node",
        "enum Tree { Leaf, Node { «größe»: int } }",
    )
