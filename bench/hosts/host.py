"""Prints the microseconds that a call takes from asyncio: `host.py bide|executor WIDTH BATCHES`."""

import asyncio
import functools
import importlib
import sys
import time
from collections.abc import Awaitable, Callable


async def main(way: str, width: int, batches: int) -> None:
    executor = functools.partial(asyncio.get_running_loop().run_in_executor, None, lambda: None)
    call = {"bide": importlib.import_module("trip").nothing, "executor": executor}[way]
    await microseconds(call, width, batches)  # warms up
    print(await microseconds(call, width, batches))


async def microseconds(call: Callable[[], Awaitable[None]], width: int, batches: int) -> float:
    start = time.perf_counter()
    for _ in range(batches):
        await (call() if width == 1 else asyncio.gather(*[call() for _ in range(width)]))
    return (time.perf_counter() - start) * 1e6 / (width * batches)


asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
