"""Drives `bide lsp` with pytest-lsp's client. `BIDE` names the compiler.

A test points into a file with a piece of its text that holds a `¦`.
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.uris import to_fs_path
from pytest_lsp import ClientServerConfig, client_capabilities

PATIENCE_SECONDS = 30
REPOSITORY = Path(__file__).resolve().parents[2]
FULL_MATRIX = "BIDE_FULL_MATRIX" in os.environ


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


@pytest.fixture
def neovim(tmp_path, command):
    """Runs a script of `nvim/` in a Neovim that is set up as the manual says, and gives the JSON that it prints."""
    program = shutil.which("nvim", path=f"{REPOSITORY / 'target/nvim/bin'}:{os.environ['PATH']}")
    skip_without("nvim", program)
    home = tmp_path / ".home"
    home.mkdir()
    (home / "bide").symlink_to(Path(command[0]).absolute())
    (home / "init.lua").write_text("vim.opt.runtimepath:append(vim.env.BIDE_PLUGIN)")
    environment = os.environ | {f"XDG_{kind}_HOME": str(home) for kind in ("CACHE", "CONFIG", "DATA", "STATE")}
    environment |= {"PATH": f"{home}:{os.environ['PATH']}", "BIDE_PLUGIN": str(REPOSITORY / "editors/nvim")}

    def run(script, given=""):
        words = [program, "--headless", "-u", home / "init.lua", "-l", REPOSITORY / "tests/editor/nvim" / script]
        return json.loads(
            subprocess.check_output(words, input=given, text=True, cwd=tmp_path, env=environment, timeout=120)
        )

    return run


def skip_without(tool, is_found):
    """Skips a test whose tool `scripts/install-tools` has not installed, and says why."""
    reason = REPOSITORY / f"target/{tool}.missing"
    if reason.exists():
        pytest.skip(reason.read_text().strip())
    if not is_found:
        pytest.skip(f"`{tool}` is not installed; `make test` installs it")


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


def edited(text, edits):
    for edit in sorted(edits, key=lambda edit: edit.range.start, reverse=True):
        text = text[: offset(text, edit.range.start)] + edit.new_text + text[offset(text, edit.range.end) :]
    return text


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

    def add_folder(self):
        added = types.WorkspaceFoldersChangeEvent([types.WorkspaceFolder(self.folder.as_uri(), "project")], [])
        self.client.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(added))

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
        return found and self.shown(found)

    def shown(self, location):
        return Path(to_fs_path(location.uri)).name, marked(self.text_of(location.uri), location.range)

    def text_of(self, uri):
        return self.text if uri == self.uri else Path(to_fs_path(uri)).read_bytes().decode("utf-8-sig")

    async def references(self, piece, with_declaration=True):
        params = types.ReferenceParams(types.ReferenceContext(with_declaration), self.id, self.at(piece))
        return [": ".join(self.shown(found)) for found in await self.ask("textDocument/references", params) or []]

    async def implementations(self, piece):
        params = types.ImplementationParams(self.id, self.at(piece))
        return [": ".join(self.shown(found)) for found in await self.ask("textDocument/implementation", params) or []]

    async def renamed(self, at, name):
        """The new text of each file that changes, by its URI. `at` is a piece or a position."""
        params = types.RenameParams(
            text_document=self.id, position=self.at(at) if isinstance(at, str) else at, new_name=name
        )
        changes = (await self.ask("textDocument/rename", params)).changes
        return {uri: edited(self.text_of(uri), edits) for uri, edits in changes.items()}

    async def refusal(self, piece, name="other"):
        with pytest.raises(JsonRpcException) as refused:
            await self.renamed(piece, name)
        return refused.value.message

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
        return edited(self.text, await self.ask("textDocument/formatting", params) or [])
