"""Completion in half-typed code."""

import pytest

SHAPES = """pub struct Circle { pub radius: int, secret: int }
impl Circle {
    pub fn area(self) -> int { 1 }
    fn hidden(self) {}
}
pub fn unit() -> Circle { Circle { radius: 1, secret: 2 } }
fn private() {}
"""

HEAD = """import shapes
struct Point { x: int, größe: int }
enum Tree { Leaf, Node(int) }
trait Named { fn name(self) -> str }
impl Point {
    fn origin() -> Point { Point { x: 0, größe: 0 } }
    /// Moves it.
    fn shift(mut self, by: int) {}
}
impl Drop for Point { fn drop(mut self) {} }
"""

# The text, what is offered, and what is not.
CASES = [
    ("fn f(p: Point) {\n p.¦\n print(1)\n}", "x größe shift", "origin drop name print if"),
    ("fn f(p: Point) {\n p.gr¦", "größe", "print"),
    ('fn f(p: Point) { print("😀 {p.¦}") }', "x", "print"),
    ("fn f(p: Point) {\n print(max(p.¦\n}", "x", "print"),
    ("fn f(p: Point) {\n if p.¦\n}", "x", "print"),
    ("fn f(p: Point) {\n for i in 0..p.¦\n}", "x", "print"),
    ("fn f(p: Point) { p.sh¦(1) }", "shift", "print"),
    ("fn f() { [Point.origin()].map(|p| p.¦) }", "x", "len"),
    ("fn f() { var all = []\n for p in all { p.¦ }\n all.push(Point.origin()) }", "x", "len"),
    ("fn f() { [1]\n  .¦ }", "push len sort", "cursor_next index_ref into_items"),
    ("fn f() { let n = 1; n.¦ }", "abs checked_add", "len"),
    ("fn f(c: Channel[int]) { select { v = c.¦ } }", "recv", "print"),
    ("fn f[T: Named](t: T) { t.¦ }", "name", "x"),
    ("fn f(t: dyn Named) { t.¦ }", "name", "x"),
    ("fn f(t: dyn ¦) {}", "Named", "Point print"),
    ("fn f(p: Point?) {\n p?.¦\n}", "x shift", "unwrap print"),
    ("fn f(p: Point?) {\n p.¦\n}", "unwrap", "x"),
    ("enum Kind: u8 { A = 1 }\nfn f() { Kind.¦ }", "A from", "print"),
    ("import shapes.{unit, ¦}", "Circle", "private print if"),
    ("fn f() { shapes.unit().¦ }", "radius area", "secret hidden"),
    ("fn f() { shapes.¦ }", "Circle unit", "private print"),
    ("fn f(c: shapes.¦", "Circle", "private print"),
    ("fn f() { Point.¦ }", "origin", "x"),
    ("fn f() { int.¦ }", "MAX MIN", "NAN"),
    ("fn f(t: Tree) {\n match t {\n Tree.¦\n }\n}", "Leaf Node", "print"),
    ("fn f() { Point { x: 1, ¦ } }", "größe", "print"),
    ("fn f(a: int) { { let gone = 1 }; let b = 2\n ¦\n let later = 3 }", "a b f shapes sleep if", "gone later struct"),
    ("fn f(a: int) { let b = sl¦", "a sleep", "b select_run"),
    ("impl Point { fn f(self) { ¦ } }", "self Self Point", "shift"),
    ("fn f[T](a: ¦) {}", "T Point int List shapes", "print if"),
    ("st¦", "struct fn import", "print if"),
    ("import ¦", "std shapes", "print"),
    ("import std.¦", "os io", "core shapes"),
]


@pytest.fixture
def file(editor):
    editor.write("shapes.bide", SHAPES)
    return editor.open("")


async def test_what_is_offered(file):
    for text, wanted, unwanted in CASES:
        offered = await file.complete(HEAD + text)
        assert set(wanted.split()) <= offered.keys(), text
        assert not set(unwanted.split()) & offered.keys(), text


async def test_nothing_is_offered(file):
    for text in ["// p.¦", 'fn f() { "a.¦" }', "fn f() { let na¦ = 1 }", "fn f() { 1¦ }", "fn f() { unknown.¦ }"]:
        assert not await file.complete(HEAD + text), text


async def test_items_are_described(file):
    shift = (await file.complete(HEAD + "fn f(p: Point) { p.¦ }"))["shift"]
    assert (shift.detail, shift.documentation.value) == ("fn shift(mut self, by: int)", "Moves it.")
    offered = await file.complete(HEAD + "fn f() { let print = [1.5]\n ¦ }")
    assert offered["print"].detail == "print: List[float]"
    assert offered["print"].sort_text < offered["Point"].sort_text < offered["List"].sort_text
