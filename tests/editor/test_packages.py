"""Files of packages, whose imports start at the manifest and lead into dependencies."""

import os
import subprocess
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path


def package(editor, name, dependencies=""):
    return editor.write(f"{name}/bide.toml", f'[package]\nname = "{name}"\n[dependencies]\n{dependencies}\n')


def announce(editor, file):
    change = types.FileEvent(file.uri, types.FileChangeType.Changed)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([change]))


async def test_any_file_of_a_package_reaches_its_dependencies(editor):
    package(editor, "kit")
    editor.write("kit/util.bide", "pub fn owner() -> int { 1 }")
    library = editor.write("kit/lib.bide", "import util\npub fn size() -> int { let spare = 1; util.owner() }")
    package(editor, "app", 'kit = { path = "../kit" }')
    editor.write("app/util.bide", 'pub fn owner() -> str { "app" }')
    text = "import kit\nimport util\nfn main() { let unread = kit.size(); print(util.owner()) }"
    tool = editor.open(text, "app/tools/deep/tool.bide")
    await tool.expect_warnings("fn main() { let «unread» = kit.size(); print(util.owner()) }")
    assert await tool.definition("util.ow¦ner") == ("util.bide", 'pub fn «owner»() -> str { "app" }')
    assert (await tool.location("kit.si¦ze")).uri == library.uri
    assert library.uri not in editor.client.diagnostics

    library = editor.open(library.text, "kit/lib.bide")
    await library.expect_warnings("pub fn size() -> int { let «spare» = 1; util.owner() }")
    library.replace("size", "length")
    await tool.expect_errors("fn main() { let unread = kit.«size»(); print(util.owner()) }")
    assert {"kit", "util", "std"} <= {label.split(".")[0] for label in await tool.complete("import ¦")}
    assert list(await tool.complete("import kit.¦")) == ["util"]


async def test_an_error_in_the_manifest_comes_and_goes(editor):
    manifest = package(editor, "app", 'kit = { path = "../kit" }')
    main = editor.open("import kit\nfn main() { kit.run() }", "app/main.bide")
    await manifest.expect_errors('kit = { path = «"../kit"» }')
    await main.expect_errors("«import kit»")
    editor.write("kit/lib.bide", "pub fn run() {}")
    announce(editor, package(editor, "kit"))
    await manifest.expect_errors()
    await main.expect_errors()


async def test_the_server_uses_what_a_build_has_fetched_and_fetches_nothing(editor, command):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment["GIT_CONFIG_GLOBAL"] = os.devnull

    def run(folder, *words):
        subprocess.run(words, cwd=editor.folder / folder, env=environment, check=True, capture_output=True)

    editor.write("base/lib.bide", "pub fn one() -> int { 1 }")
    package(editor, "base")
    editor.write("kit/lib.bide", "import base\npub fn two() -> int { base.one() + 1 }\nfn hidden() -> int { 3 }")
    package(editor, "kit", f'base = {{ git = "{editor.folder / "base"}" }}')
    for folder in "base", "kit":
        for words in "init", "add .", "-c user.name=Test -c user.email=test@example.com commit -m work":
            run(folder, "git", *words.split())
    manifest = package(editor, "app", 'kit = { git = "../kit" }')
    main = editor.open(
        editor.write("app/main.bide", "import kit\nfn main() { print(kit.two()) }").text, "app/main.bide"
    )
    [error] = await main.expect_errors("«import kit»")
    assert "has not been fetched" in error.message and "bide check" in error.message
    assert not (editor.folder / "app/bide.lock").exists()

    run("app", Path(command[0]).absolute(), "check")
    announce(editor, manifest)
    await main.expect_errors()
    uri = (await main.location("kit.t¦wo")).uri
    assert "a git dependency, which is read-only" in await main.refusal("kit.t¦wo")
    assert len(await main.references("kit.t¦wo")) == 2
    fetched = editor.open_uri(uri, Path(to_fs_path(uri)).read_text())
    await fetched.expect_errors()
    assert await fetched.definition("base.o¦ne") == ("lib.bide", "pub fn «one»() -> int { 1 }")

    # The fix would write `pub` in the dependency.
    main.replace("two", "hidden")
    [error] = await main.expect_errors("fn main() { print(kit.«hidden»()) }")
    params = types.CodeActionParams(main.id, error.range, types.CodeActionContext([]))
    assert "`pub`" in error.message and not await main.ask("textDocument/codeAction", params)


async def test_a_generated_file_is_no_place_to_go(editor):
    package(editor, "kit")
    editor.write("kit/lib.bide", "pub enum Kind: u8 { Connect = 1 }")
    package(editor, "app", 'kit = { path = "../kit" }')
    main = editor.open("import kit.{Kind}\nfn main() { print(Kind.from(1)) }", "app/main.bide")
    await main.expect_errors()
    assert await main.definition("Ki¦nd.from") == ("lib.bide", "pub enum «Kind»: u8 { Connect = 1 }")
    assert await main.location("Kind.fr¦om") is None
    assert "from" in await main.hover("Kind.fr¦om")
    main.replace("from(1)", "from()")
    [error] = await main.expect_errors("fn main() { print(«Kind.from»()) }")
    assert not error.related_information
