"""Formatting, and input that no editor should send."""

import json
import re
import subprocess

from lsprotocol import types

PROGRAM = """enum É[T] { A(T), B { c: T? } }
impl[T: Show] É[T] { fn f(self, g: fn(T)) -> Gen[int] {
  match self { É.A(x) if true => g(x), _ => print("😀 {[1][0]:>2}") }
  for i in 0..2 { select { sleep(ms(i)) => yield i } }
} }
"""


async def test_formatting(editor):
    file = editor.open('fn main() {\nprint( "😀" )\n    print(2)\n  let  é=1 }')
    assert await file.formatted() == 'fn main() {\n    print("😀")\n    print(2)\n    let é = 1\n}\n'
    file.set("fn  main( {")
    assert await file.formatted() == file.text


async def test_a_program_as_it_is_typed(editor):
    """The fixture fails if the front end panics."""
    file = editor.open("")
    for end in range(1, len(PROGRAM), 7):
        await file.complete(PROGRAM[:end] + "¦")
        await file.hover(file.text + "¦")
        await file.hints()
    file.set(PROGRAM)
    await file.expect_errors()


async def test_positions_out_of_range(editor):
    file = editor.open("fn f(𝑥: int) -> int {\r\n𝑥\r\n}")
    for at, wanted in [((1, 1), True), ((1, 99), True), ((99, 0), False)]:
        found = await file.ask("textDocument/hover", types.HoverParams(file.id, types.Position(*at)))
        assert (found is not None and "𝑥: int" in found.contents.value) == wanted


def frame(body):
    body = body if isinstance(body, bytes) else json.dumps({"jsonrpc": "2.0", **body}).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


def converse(command, *frames):
    done = subprocess.run(command, input=b"".join(frames), capture_output=True, timeout=60, check=False)
    return done.returncode, [json.loads(body) for body in re.split(rb"Content-Length: \d+\r\n\r\n", done.stdout)[1:]]


def test_malformed_messages(command):
    document = {"uri": "untitled:a", "languageId": "bide", "version": 1, "text": 'let A = ("\ud800", 1)'}
    at = {"textDocument": document, "position": {"line": 0, "character": 14}}
    status, messages = converse(
        command,
        frame({"id": 1, "method": "textDocument/hover", "params": at}),
        frame({"id": 2, "method": "initialize"}),
        frame(b"{not json \xff"),
        b"Content-Length: many\r\n\r\n{}",
        frame({"id": 3, "method": 7}),
        frame({"id": 4, "method": "no/such"}),
        frame({"id": 5, "method": "textDocument/hover", "params": [1]}),
        frame({"id": 6, "method": "textDocument/hover", "params": at}),
        frame({"method": "textDocument/didChange", "params": {}}),
        frame({"method": "textDocument/didOpen", "params": {"textDocument": document}}),
        frame({"id": 7, "method": "textDocument/hover", "params": at}),
        frame({"id": 8, "method": "shutdown"}),
        frame({"id": 9, "method": "shutdown"}),
        frame({"method": "exit"}),
    )
    errors = {message["id"]: message["error"]["code"] for message in messages if "error" in message}
    results = {message["id"]: message["result"] for message in messages if "result" in message}
    assert errors == {None: -32700, 1: -32002, 3: -32600, 4: -32601, 5: -32602, 9: -32600}
    assert (status, results[6], results[7]["contents"]["value"]) == (0, None, "```bide\nint\n```")


def test_input_that_ends_early(command):
    status, messages = converse(
        command, frame({"id": 1, "method": "initialize"}), b"Content-Length: 99999999999\r\n\r\n{"
    )
    assert status == 1 and any("result" in message for message in messages)
