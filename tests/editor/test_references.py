"""References, highlights and implementations, in one program and in all that share a module."""

from lsprotocol import types

SHAPES = """pub trait Shape {
    fn area(self) -> int
    fn sides(self) -> int { 0 }
}
pub struct Square { pub side: int }
impl Shape for Square { fn area(self) -> int { self.side } }
impl Square { pub fn unit() -> Self { Self { side: 1 } } }
"""
MAIN = """import geo.shapes.{Shape, Square as Box}
@data struct Dot { x: int }
impl Shape for Dot {
    fn area(self) -> int { 0 }
    fn sides(self) -> int { 1 }
}
fn total[T: Shape](one: T, other: dyn Shape) -> int {
    one.area() +
        other.area()
}
fn main() {
    let side = 2
    print("é😀 {total(Box { side }, Dot { x: side })}")
}
"""
TESTS = 'import geo.shapes\ntest "area" { assert(shapes.Square.unit().area() == 1) }\n'


def project(editor):
    editor.write("geo/shapes.bide", SHAPES)
    editor.write("tests.bide", TESTS)
    editor.write("unrelated.bide", "fn area() {}\nfn main() { area() }")
    return editor.open(editor.write("main.bide", MAIN).text)


async def test_references_cover_every_program_that_shares_a_module(editor):
    main = project(editor)
    uses = ["main.bide: one.«area»() +", "main.bide: other.«area»()"]
    in_tests = 'tests.bide: test "area" { assert(shapes.Square.unit().«area»() == 1) }'
    assert await main.references("one.ar¦ea", with_declaration=False) == [*uses, in_tests]
    assert await main.references("fn ar¦ea") == [
        "shapes.bide: fn «area»(self) -> int",
        "shapes.bide: impl Shape for Square { fn «area»(self) -> int { self.side } }",
        "main.bide: fn «area»(self) -> int { 0 }",
        *uses,
        in_tests,
    ]

    # An alias counts as the original, and `Self` does not.
    found = await main.references("total(B¦ox")
    assert [line.split("«")[1].split("»")[0] for line in found] == ["Square"] * 4 + ["Box"] * 2 + ["Square"]

    # The library's own uses are left out.
    *uses, declaration = await main.references("pri¦nt")
    assert "fn «print»" in declaration
    assert uses == ['main.bide: «print»("é😀 {total(Box { side }, Dot { x: side })}")']


async def test_references_after_an_edit_elsewhere_and_a_change_on_disk(editor):
    main = project(editor)
    await main.expect_errors()
    main.replace("side = 2", "side = 3")
    assert "shapes.bide: impl Square { pub fn unit() -> Self { Self { «side»: 1 } } }" in await editor.open(
        SHAPES, "geo/shapes.bide"
    ).references("pub si¦de")
    editor.write("tests.bide", "")
    assert not any("tests.bide" in line for line in await main.references("one.ar¦ea"))


async def test_highlights_stay_in_the_file_even_if_it_is_broken(editor):
    main = project(editor)
    main.set(MAIN + "fn broken( {")
    found = await main.ask(
        "textDocument/documentHighlight", types.DocumentHighlightParams(main.id, main.at("x: si¦de"))
    )
    assert [it.range.start for it in found] == [main.at(piece) for piece in ("let ¦side", "{ ¦side }", "x: ¦side")]


async def test_implementations(editor):
    main = project(editor)
    of_square = "shapes.bide: impl Shape for «Square» { fn area(self) -> int { self.side } }"
    assert await main.implementations("T: Sh¦ape") == [of_square, "main.bide: impl Shape for «Dot» {"]
    assert await main.implementations("total(B¦ox") == [
        of_square,
        "shapes.bide: impl «Square» { pub fn unit() -> Self { Self { side: 1 } } }",
    ]
    assert await main.implementations("struct D¦ot") == ["main.bide: impl Shape for «Dot» {"]
    assert await main.implementations("other.ar¦ea") == [
        "shapes.bide: impl Shape for Square { fn «area»(self) -> int { self.side } }",
        "main.bide: fn «area»(self) -> int { 0 }",
    ]
    assert await main.implementations("fn si¦des") == [
        "shapes.bide: fn «sides»(self) -> int { 0 }",
        "main.bide: fn «sides»(self) -> int { 1 }",
    ]
    main.set(MAIN + "fn write[T: Encode](value: T) {}")
    assert (await main.implementations("Enc¦ode"))[0] == "main.bide: @data struct «Dot» { x: int }"
