"""Writes programs that are large in one way only, to show where a compiler's work grows faster than its input.

Each function gives a program of the size that it is asked for, and what that program prints.
"""

from collections.abc import Callable
from typing import NamedTuple


class Program(NamedTuple):
    source: str
    prints: str


def table(size: int) -> Program:
    """A list of struct literals that hold only constants."""
    kinds = ["Kind.Plain", "Kind.Weighted(2.5)", 'Kind.Named { label: "a label too long to lie inline" }']
    rows = "".join(
        f'        Row {{ id: {n}, name: "row number {n} of the table", at: Point {{ x: {n % 7}, y: -{n % 5} }}, '
        f"kind: {kinds[n % 3]}, parent: {f'Some({n // 2})' if n % 2 else 'None'}, tags: [{n}, 1] }},\n"
        for n in range(size)
    )
    source = f"""struct Point {{ x: int, y: int }}
enum Kind {{ Plain, Weighted(float), Named {{ label: str }} }}
struct Row {{ id: int, name: str, at: Point, kind: Kind, parent: int?, tags: List[int] }}

fn rows() -> List[Row] {{
    [
{rows}    ]
}}

fn main() {{ print(rows().map(|row| row.id + row.tags.len()).sum()) }}
"""
    return Program(source, str(sum(n + 2 for n in range(size))))


def closures(size: int) -> Program:
    """A list whose rows are made by calls, each of which keeps a closure."""
    rows = "".join(f'        route("/path/{n}", |x| x + {n}),\n' for n in range(size))
    source = f"""struct Route {{ path: str, handler: fn(int) -> int }}

fn route(path: str, own handler: fn(int) -> int) -> Route {{ Route {{ path: "/api{{path}}", handler }} }}

fn main() {{
    let routes = [
{rows}    ]
    print(routes.map(|route| (route.handler)(1)).sum())
}}
"""
    return Program(source, str(sum(n + 1 for n in range(size))))


def errors(size: int) -> Program:
    """A chain of functions, each of which may throw an error of its own type. `main` calls every one."""
    links = "".join(
        f"struct Error{n} {{ code: int }}\n"
        f"fn step{n}(x: int) -> int {{\n    if x < 0 {{ throw Error{n} {{ code: x }} }}\n"
        f"    {f'if x == 0 {{ 0 }} else {{ step{n - 1}(x - 1) + 1 }}' if n else 'x'}\n}}\n"
        for n in range(size)
    )
    calls = "".join(f"        step{n}(2),\n" for n in range(size))
    main = f"fn main() {{\n    let results = [\n{calls}    ]\n    print(results.max())\n}}\n"
    return Program(links + main, "Some(2)")


def fields(size: int) -> Program:
    """A struct literal, each of whose fields is the result of a call that waits."""
    declared = "".join(f"    f{n}: {'str' if n % 2 else 'int'}\n" for n in range(size))
    values = "".join(f"        f{n}: {'text' if n % 2 else 'number'}({n}),\n" for n in range(size))
    source = f"""struct Wide {{
{declared}}}

fn number(n: int) -> int {{
    yield_now()
    n
}}

fn text(n: int) -> str {{ "{{number(n)}}" }}

fn main() {{
    let wide = Wide {{
{values}    }}
    print(wide.f{size - 1})
}}
"""
    return Program(source, str(size - 1))


def frames(size: int) -> Program:
    """One function that starts many frames, and then awaits them all."""
    starts = "".join(f"    let f{n} = async work({n})\n" for n in range(size))
    awaits = "".join(f"    total += await f{n}\n" for n in range(size))
    source = f"""fn work(n: int) -> int {{
    yield_now()
    n
}}

fn main() {{
    var total = 0
{starts}{awaits}    print(total)
}}
"""
    return Program(source, str(sum(range(size))))


class Shape(NamedTuple):
    write: Callable[[int], Program]
    # The smaller of the two sizes that are compared. Ten times it is within docs/limits.md.
    size: int


SHAPES = {
    "table": Shape(table, 3000),
    "closures": Shape(closures, 1000),
    "errors": Shape(errors, 2000),
    "fields": Shape(fields, 4000),
    "frames": Shape(frames, 490),
}
