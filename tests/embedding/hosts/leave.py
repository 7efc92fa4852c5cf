"""Exits while calls are pending, and while others keep ending on a daemon thread's loop."""

import asyncio
import threading

import awkward


async def churn(started):
    while True:
        await asyncio.gather(*[awkward.nested([]) for _ in range(100)])
        started.set()


async def start():
    stream = awkward.drip(3_600_000)
    await anext(stream)
    tasks = [asyncio.ensure_future(call) for call in [anext(stream), *map(awkward.hold, range(1000))]]
    await asyncio.sleep(0)
    return tasks


started = threading.Event()
threading.Thread(target=asyncio.run, args=[churn(started)], daemon=True).start()
started.wait()
pending = asyncio.new_event_loop().run_until_complete(start())
raise SystemExit(7)
