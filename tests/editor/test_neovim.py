"""The server as a user of Neovim meets it, through the files in `editors/nvim`."""

SHAPES = """pub trait Shape { fn area(self) -> int }
pub struct Square { pub side: int }
impl Shape for Square { fn area(self) -> int { self.side * self.side } }
/// Multiplies it.
pub fn scaled(value: int, by: int) -> int { value * by }
"""
MAIN = """import shapes

fn main() {
    let length = shapes.Square { side: 2 }.area()
    print("é😀 {shapes.scaled(lenght, 3)}")
      sleep(ms( 1 ))
}
"""
TESTS = 'import shapes\ntest "scales" { assert(shapes.scaled(1, 2) == 2) }\n'


def test_a_session(neovim, tmp_path):
    for name, text in {"shapes.bide": SHAPES, "main.bide": MAIN, "tests.bide": TESTS}.items():
        (tmp_path / name).write_text(text)
    seen = neovim("session.lua")
    assert "`length`" in seen.pop("action")
    assert "Does not suspend. Does not throw." in seen.pop("hover")
    assert "fn scaled(value: int, by: int) -> int" in seen.pop("signature")
    assert seen == {
        "client": "bide",
        "diagnostics": ["cannot find the name `lenght`"],
        "hint": "waits",
        "references": ["main.bide:5:27", "shapes.bide:5:8", "tests.bide:2:31"],
        "symbols": ["main.bide:3:4"],
        "search": ["shapes.bide:5:8"],
        "definition": "pub fn scaled(value: int, by: int) -> int { value * by }",
        "implementations": ["shapes.bide:3:28"],
        "prompt": "scaled",
    }
    tidy = MAIN.replace("lenght", "length").replace("  sleep(ms( 1 ))", "sleep(ms(1))")
    for name, text in {"shapes.bide": SHAPES, "main.bide": tidy, "tests.bide": TESTS}.items():
        assert (tmp_path / name).read_text() == text.replace("scaled", "grown")
