"""Hover and go to definition."""

from pathlib import Path

import pytest
from pygls.uris import to_fs_path

SHAPES = """\ufeffpub struct Circle { pub radius: int }\r
pub fn unit() -> Circle { Circle { radius: 1 } }\r
"""

MAIN = """import geo.shapes
import std.fs
/// A place on the plane, café included.
struct Point[T] {
    /// Across.
    x: T
}
enum Tree { Leaf, Node { größe: int } }
type Id = int
struct Missing {}
trait Named {
    /// What to call it.
    fn name(self) -> str
}
impl Named for Tree { fn name(self) -> str { "tree" } }
impl[T] Point[T] {
    fn new(own x: T) -> Self { Point { x: x } }
    fn shift(mut self, own to: T) { self.x = to }
}
let LIMIT = 10
/// Fetches it.
fn fetch(id: Id, circle: shapes.Circle) -> int {
    sleep(ms(1))
    if id > LIMIT { throw Missing {} }
    if id < 0 { throw "negative" }
    circle.radius
}
fn twice(f: fn()) { f(); f() }
fn main() {
    var p = Point.new(1.5)
    print("😀 {p.x}"); p.shift(2.0)
    let n = 1
    let n = n + fetch(n, shapes.unit())
    match Tree.Leaf { Tree.Node { größe } => print(größe), tree => print(tree.name()) }
    twice(|| print(n))
    twice(|| yield_now())
    print(fs.read_text("a"))
}
"""

DEFINITIONS = {
    "= ¦n + fetch": "let «n» = 1",
    "print(n¦)": "let «n» = n + fetch(n, shapes.unit())",
    "{¦p.x}": "var «p» = Point.new(1.5)",
    "{p.¦x}": "«x»: T",
    "{ ¦x: x }": "«x»: T",
    "p.sh¦ift": "fn «shift»(mut self, own to: T) { self.x = to }",
    "= t¦o": "fn shift(mut self, own «to»: T) { self.x = to }",
    "¦self.x": "fn shift(mut «self», own to: T) { self.x = to }",
    "to: ¦T": "impl[«T»] Point[T] {",
    "Point.n¦ew": "fn «new»(own x: T) -> Self { Point { x: x } }",
    "-> Se¦lf": "struct «Point»[T] {",
    "Tree.L¦eaf": "enum Tree { «Leaf», Node { größe: int } }",
    "Tree.N¦ode": "enum Tree { Leaf, «Node» { größe: int } }",
    "tree.n¦ame": 'impl Named for Tree { fn «name»(self) -> str { "tree" } }',
    "impl N¦amed": "trait «Named» {",
    "id: I¦d": "type «Id» = int",
    "> LI¦MIT": "let «LIMIT» = 10",
    "+ fe¦tch": "fn «fetch»(id: Id, circle: shapes.Circle) -> int {",
}


@pytest.fixture
def main(editor):
    editor.write("geo/shapes.bide", SHAPES)
    return editor.open(MAIN)


@pytest.mark.parametrize("tail", ["", "fn broken( { let x = p.", "fn wrong() -> int { true }"])
async def test_definitions(main, tail):
    main.set(MAIN + tail)
    for piece, line in DEFINITIONS.items():
        assert await main.definition(piece) == ("main.bide", line), piece
    assert await main.definition("shapes.Ci¦rcle") == ("shapes.bide", "pub struct «Circle» { pub radius: int }")
    assert await main.definition("circle.ra¦dius") == ("shapes.bide", "pub struct Circle { pub «radius»: int }")
    assert await main.definition("geo.sha¦pes") == ("shapes.bide", "«»pub struct Circle { pub radius: int }")
    assert await main.definition("ca¦fé") is None


async def test_the_library_is_unpacked_and_can_be_browsed(editor, main):
    name, line = await main.definition("sl¦eep")
    assert name == "time.bide" and "fn «sleep»(" in line
    found = await main.location("read_¦text")
    library = editor.open_uri(found.uri, Path(to_fs_path(found.uri)).read_text())
    await library.expect_errors()
    assert (await library.definition("read_text(path: s¦tr"))[0] == "str.bide"


async def test_hover(main):
    await main.expect_errors()
    assert await main.hover("+ fe¦tch") == (
        "```bide\nfn fetch(id: Id, circle: shapes.Circle) -> int\n```\n\n"
        "**Suspends**. **Throws** `Missing`, `str`.\n\nFetches it."
    )
    for piece, wanted in {
        "var ¦p": "p: Point[float]",
        "¦self.x": "mut self: Point[T]",
        "{p.¦x}": "x: float\n```\n\nAcross.",
        "= Po¦int.new": "struct Point[T] {\n    x: T\n}\n```\n\nA place on the plane, café included.",
        "p.sh¦ift": "`T = float`.\n\nDoes not suspend. Does not throw.",
        "> LI¦MIT": "let LIMIT: int",
        "print(grö¦ße)": "größe: int",
        "tree.n¦ame": "What to call it.",
        "1.¦5": "float",
        "read_¦text": "**Suspends**. **Throws** `io.IoError`.",
        "fn tw¦ice": "**Suspends** for some arguments.",
        "tw¦ice(|| print": "Does not suspend.",
        "tw¦ice(|| yield": "**Suspends**.",
    }.items():
        assert wanted in await main.hover(piece), piece
    assert await main.hover("ca¦fé") is None


async def test_hover_in_a_broken_file_keeps_the_last_effects(main):
    await main.expect_errors()
    main.replace("fn main() {\n", "fn main() {\n    let half = (\n")
    found = await main.hover("fn fe¦tch")
    assert "fn fetch(" in found and "**Throws** `Missing`, `str`. (As of the last check with no errors.)" in found


STORES = """struct Full {}
trait Store {
    fn put(self) throws Full
    nosuspend nothrow fn size(self) -> int { 0 }
}
struct Memory {}
struct Cache {}
struct Disk {}
impl Store for Memory { fn put(self) {} }
impl Store for Cache { fn put(self) {} }
impl Store for Disk { fn put(self) { sleep(ms(1)); throw Full {} } }
fn fill[S: Store](bound: S, object: dyn Store) { bound.put(); object.put(); print(object.size()) }
fn main() { fill(Memory {}, Disk {}); Memory {}.put() }
"""


async def test_hover_on_a_traits_method_gives_its_promises_and_the_effects_of_its_impls(editor):
    main = editor.open(STORES)
    for piece in "fn p¦ut", "bound.p¦ut", "object.p¦ut":
        assert (await main.hover(piece)).endswith(
            "May suspend. Promises to throw only `Full`.\n\n"
            "- For `Memory`, `Cache`: Does not suspend. Does not throw.\n"
            "- For `Disk`: **Suspends**. **Throws** `Full`."
        )
    assert "Promises not to suspend. Promises not to throw.\n\n- For the default: Does" in await main.hover(
        "object.si¦ze"
    )
    assert (await main.hover("Memory {}.p¦ut")).endswith("```\n\nDoes not suspend. Does not throw.")
