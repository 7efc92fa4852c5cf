"""Prints the microseconds that each kind of call to a module takes, as JSON: `beside.py trip|peer`."""

import asyncio
import importlib
import json
import sys
import time

library = importlib.import_module(sys.argv[1])
POINTS = [library.Point(index, index / 2, f"point {index}") for index in range(1000)]


async def plain(count: int) -> None:
    add = library.add
    for _ in range(count):
        add(1, 2)


async def awaited(count: int) -> None:
    for _ in range(count):
        await library.nothing()


async def streamed(count: int) -> None:
    async for _ in library.ticks(count):
        pass


async def structs(count: int) -> None:
    for _ in range(count):
        library.echo(POINTS)


async def structs_read(count: int) -> None:
    """PyO3 converts a field each time that it is read, and Bide as it crosses."""
    for _ in range(count):
        for point in library.echo(POINTS):
            _fields = point.x, point.y, point.label


async def dataclasses(count: int) -> None:
    points = [importlib.import_module("trip").Point(point.x, point.y, point.label) for point in POINTS]
    for _ in range(count):
        library.echo_as(points, type(points[0])) if sys.argv[1] == "peer" else library.echo(points)


async def main() -> None:
    figures = {}
    counts = {plain: 300_000, awaited: 3000, streamed: 3000, structs: 300, structs_read: 300, dataclasses: 300}
    for work, count in counts.items():
        await work(count // 10)
        start = time.perf_counter()
        await work(count)
        figures[work.__name__] = (time.perf_counter() - start) * 1e6 / count
    print(json.dumps(figures))


asyncio.run(main())
