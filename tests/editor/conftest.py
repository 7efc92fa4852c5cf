"""Drives `bide lsp` with pytest-lsp's client. `BIDE` names the compiler.

A test points into a file with a piece of its text that holds a `¦`.
"""

import asyncio
import os
import re
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.uris import to_fs_path
from pytest_lsp import ClientServerConfig, client_capabilities

PATIENCE_SECONDS = 30


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setenv("BIDE_CACHE", str(tmp_path / "cache é"))
    return [os.environ.get("BIDE", "target/release/bide"), "lsp"]


@pytest.fixture
async def editor(tmp_path, command, capsys):
    client = await ClientServerConfig(server_command=command).start()
    await client.initialize_session(types.InitializeParams(capabilities=client_capabilities("neovim")))
    yield Editor(client, tmp_path / "mon projet #1 é%")
    await asyncio.wait_for(client.shutdown_session(), PATIENCE_SECONDS)
    await client.stop()
    assert "internal compiler error" not in capsys.readouterr().err


def position(text, offset):
    lines = re.split(r"\r\n|\r|\n", text[:offset])
    return types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)


def offset(text, at):
    start = ([0] + [end.end() for end in re.finditer(r"\r\n|\r|\n", text)])[at.line]
    return start + len(text[start:].encode("utf-16-le")[: 2 * at.character].decode("utf-16-le"))


def marked(text, where):
    """The line of a range, with brackets around the range."""
    start, end = offset(text, where.start), offset(text, where.end)
    return (text[:start].split("\n")[-1] + f"«{text[start:end]}»" + text[end:].split("\n")[0]).strip()


class Editor:
    def __init__(self, client, folder):
        self.client, self.folder = client, folder

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return Buffer(self.client, path.as_uri(), text.removeprefix("\ufeff"))

    def open(self, text, name="main.bide"):
        """The file is not on disk, unless `write` has put it there."""
        return self.open_uri((self.folder / name).as_uri(), text)

    def open_uri(self, uri, text):
        item = types.TextDocumentItem(uri, "bide", 0, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return Buffer(self.client, uri, text)


class Buffer:
    def __init__(self, client, uri, text):
        self.client, self.uri, self.text, self.version = client, uri, text, 0
        self.id = types.TextDocumentIdentifier(uri)

    def replace(self, old, new):
        start = self.text.index(old)
        where = types.Range(position(self.text, start), position(self.text, start + len(old)))
        self.change(self.text.replace(old, new, 1), types.TextDocumentContentChangePartial(where, new))

    def set(self, text):
        self.change(text, types.TextDocumentContentChangeWholeDocument(text))

    def change(self, text, change):
        self.text, self.version = text, self.version + 1
        document = types.VersionedTextDocumentIdentifier(version=self.version, uri=self.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    def close(self):
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(self.id))

    def at(self, piece):
        return position(self.text, self.text.index(piece.replace("¦", "")) + piece.index("¦"))

    async def ask(self, method, params):
        return await asyncio.wait_for(self.client.protocol.send_request_async(method, params), PATIENCE_SECONDS)

    async def expect_errors(self, *wanted):
        """Waits until the errors are at these marked lines, and gives them."""
        return await self.expect(types.DiagnosticSeverity.Error, wanted)

    async def expect_warnings(self, *wanted):
        """Waits until the warnings are at these marked lines, and gives them."""
        return await self.expect(types.DiagnosticSeverity.Warning, wanted)

    async def expect(self, severity, wanted):
        published = None
        for _ in range(PATIENCE_SECONDS * 200):
            published = self.client.diagnostics.get(self.uri)
            found = [diagnostic for diagnostic in published or [] if diagnostic.severity == severity]
            if published is not None and self.places(found) == list(wanted):
                return found
            await asyncio.sleep(0.005)
        pytest.fail(f"expected diagnostics at {wanted}, not {published}")

    def places(self, errors):
        try:
            return [marked(self.text, error.range) for error in errors]
        except (IndexError, UnicodeError):  # they are for an earlier text
            return None

    async def hover(self, piece):
        found = await self.ask("textDocument/hover", types.HoverParams(self.id, self.at(piece)))
        return found and found.contents.value

    async def location(self, piece):
        return await self.ask("textDocument/definition", types.DefinitionParams(self.id, self.at(piece)))

    async def definition(self, piece):
        """The name of the file, and the marked line."""
        found = await self.location(piece)
        if found is None:
            return None
        path = Path(to_fs_path(found.uri))
        text = self.text if found.uri == self.uri else path.read_bytes().decode("utf-8-sig")
        return path.name, marked(text, found.range)

    async def complete(self, text):
        """Sets the text, and gives the items at its `¦` by their labels."""
        self.set(text.replace("¦", ""))
        at = position(self.text, text.index("¦"))
        return {it.label: it for it in await self.ask("textDocument/completion", types.CompletionParams(self.id, at))}

    async def hints(self):
        whole = types.Range(position(self.text, 0), position(self.text, len(self.text)))
        return await self.ask("textDocument/inlayHint", types.InlayHintParams(self.id, whole))

    async def with_hints(self):
        text = self.text
        for hint in reversed(await self.hints()):
            at = offset(self.text, hint.position)
            text = f"{text[:at]}‹{hint.label}›{text[at:]}"
        return text

    async def formatted(self):
        params = types.DocumentFormattingParams(self.id, types.FormattingOptions(4, True))
        text = self.text
        for edit in reversed(await self.ask("textDocument/formatting", params) or []):
            start, end = offset(self.text, edit.range.start), offset(self.text, edit.range.end)
            text = text[:start] + edit.new_text + text[end:]
        return text
