"""Signature help, in calls that are whole and in calls that are being typed."""

from conftest import position
from lsprotocol import types

PRELUDE = """import util
struct Café { on: fn(int, str) }
enum Tree { Pair(int, (int, str)) }
impl Café { fn serve[T](self, mut größe: int, own item: T) {} }
trait Shape { fn grow(self, by: int) }
extern "C" fn printf(format: Ptr[u8], ...) -> i32
fn run(café: Café, shape: dyn Shape, each: fn(mut int, bool)) {
"""
ADD_A, ADD_B = "fn add(«a: int», b: int) -> int", "fn add(a: int, «b: int») -> int"
CASES = {
    "util.add(¦)": ADD_A,
    "util.add(¦": ADD_A,
    "util.add(1, ¦": ADD_B,
    "util.add(1,\n        ¦\n    )": ADD_B,
    "util.add(1¦, 2)": ADD_A,
    "util.add([1, 2¦].len(), 2)": ADD_A,
    'util.add("a,b".len()¦, 2)': ADD_A,
    "print(util.add(1, ¦))": ADD_B,
    'print("{util.add(1, ¦)}")': ADD_B,
    "util.add(1, 2, ¦)": "fn add(a: int, b: int) -> int",
    "café.serve(¦": "fn serve[T](self, «mut größe: int», own item: T)",
    "[café][0].serve[int](mut x, ¦)": "fn serve[T](self, mut größe: int, «own item: T»)",
    "Café.serve(¦)": "fn serve[T](«self», mut größe: int, own item: T)",
    "shape.grow(¦)": "fn grow(self, «by: int»)",
    "Tree.Pair(1, ¦)": "Pair(int, «(int, str)»)",
    "each(¦": "fn(«mut int», bool)",
    "each(mut x, true¦)": "fn(mut int, «bool»)",
    "café.on(1, ¦)": "fn(int, «str»)",
    "printf(a, b, ¦)": 'extern "C" fn printf(format: Ptr[u8], «...») -> i32',
    "util.add(1, 2)¦": None,
    "util.add¦(1, 2)": None,
    "print(|| { ¦ })": None,
    "unknown(¦)": None,
}


async def ask(buffer, call):
    text = f"{PRELUDE}    {call}\n}}\n"
    buffer.set(text.replace("¦", ""))
    params = types.SignatureHelpParams(buffer.id, position(buffer.text, text.index("¦")))
    return await buffer.ask("textDocument/signatureHelp", params)


def shown(found):
    [signature] = found.signatures
    if found.active_parameter >= len(signature.parameters):
        return signature.label
    start, end = signature.parameters[found.active_parameter].label
    return f"{signature.label[:start]}«{signature.label[start:end]}»{signature.label[end:]}"


async def test_the_call_and_its_current_argument(editor):
    editor.write("util.bide", "/// Adds them.\npub fn add(a: int, b: int) -> int { a + b }")
    main = editor.open("")
    assert {call: (found := await ask(main, call)) and shown(found) for call in CASES} == CASES
    assert (await ask(main, "util.add(¦)")).signatures[0].documentation.value == "Adds them."
