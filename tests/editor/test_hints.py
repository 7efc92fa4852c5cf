"""The marks at calls and drops that can wait."""

import re

HINTED = """struct Session { id: int }
impl Drop for Session { fn drop(mut self) { sleep(ms(1))‹waits› } }
fn readings() -> Gen[int] {
    let session = Session { id: 1 }
    print("😀"); sleep(ms(1))‹waits›; yield 1
}‹drop session waits›
fn unused(own first: Session, own second: Session) {}‹drop second waits›‹drop first waits›
fn plain(n: int) -> int { n + 1 }
let PAUSE = || yield_now()‹waits›
fn main() {
    outer: for n in readings()‹waits› { print(plain(n)) }‹drop waits›
    let task = spawn plain(1)
    print(await task‹waits›)
    select‹waits› {
        sleep(ms(1)) => {}
        n = readings().sum() => print(n)
    }
    print(blocking‹waits› { plain(2) })
    suspend‹waits› { resume @frame() }
    let late‹drop waits if left early› = Session { id: 2 }
    PAUSE()‹waits›
    drop(late)‹drop waits›
    nosuspend sleep(ms(0))
    let frame = async unused(Session { id: 3 }, Session { id: 4 })
    drop(frame)‹drop waits›
}
"""


def bare(text):
    return re.sub("‹.*?›", "", text)


async def test_hints_speak_of_what_is_written(editor):
    file = editor.open(bare(HINTED))
    await file.expect_errors()
    assert await file.with_hints() == HINTED
    named = {name for hint in await file.hints() for name in re.findall("`(.*?)`", hint.tooltip.value)}
    forms, values = {"for", "await", "select", "blocking", "suspend"}, {"session", "first", "second", "late"}
    assert named == forms | values | {"sleep", "yield_now", "Session", "Gen[int]", "@Frame(… -> void)"}


async def test_hints_outlast_an_error(editor):
    file, expected = editor.open(bare(HINTED)), HINTED
    await file.expect_errors()
    for old, new in [("fn readings", "fn half(\n\nfn readings"), ("    let late", "    late.\n    let late")]:
        file.replace(old, new)
        expected = expected.replace(old, new)
        assert await file.with_hints() == expected
    file.replace("await task", "await ")
    assert await file.with_hints() == expected.replace("await task‹waits›", "await ")
