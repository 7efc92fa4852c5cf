"""A client that `mypy --strict` accepts. Each `ignore` is a mistake that it must find."""

import asyncio
from datetime import timedelta

import native


async def label(number: int, text: str) -> str:
    return f"{number}{text}"


async def main() -> None:
    async with await native.Session.new(False) as session:
        count: int = await session.push(1, timedelta(0))
    task: native.Task[int] = await native.later(timedelta(0), count)
    try:
        await native.fail(await task)
    except native.RefusalError as error:
        assert isinstance(error.value, native.Refusal.TooLarge)
        print(await native.apply(label, error.value.size + error.value.item2), native.Counter(1).add(2))


async def mistakes(session: native.Session) -> None:
    await session.push("1", timedelta(0))  # type: ignore[arg-type]
    await native.apply(len, 1)  # type: ignore[arg-type]
    (await (await native.later(timedelta(0), 1))).upper()  # type: ignore[attr-defined]


asyncio.run(main())
