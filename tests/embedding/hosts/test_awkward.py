"""Drives awkward.bide: names, nested types, bad arguments, cancellation, loops and threads."""

import asyncio
import dis
import inspect
import os
import threading
import time
import types
import typing
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import awkward as lib

FOREVER = 3_600_000
LOWEST = [-(2**7), -(2**15), -(2**31), -(2**63), 0, 0, 0, 0]
HIGHEST = [2**7 - 1, 2**15 - 1, 2**31 - 1, 2**63 - 1, 2**8 - 1, 2**16 - 1, 2**32 - 1, 2**64 - 1]


def globals_read(code: types.CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from globals_read(constant)


async def until_open(count):
    while lib.open() != count:
        await asyncio.sleep(0.001)


class Values(unittest.IsolatedAsyncioTestCase):
    async def test_names(self):
        self.assertEqual(await lib.lambda_(class__=1, class_=2, params=3, cancellation_token=4), [1, 2, 3, 4])
        self.assertEqual(lib.len("é", 1), 3)
        self.assertEqual(lib.list(bytearray(b"\0\xff")), [b"\0\xff"])
        self.assertEqual([lib.awkward(), lib.a_b(), lib.aB(), lib.μ(), lib.μ_(), lib.größe(7)], [1, 3, 4, 5, 6, 7])
        self.assertIsNone(lib.idle())

    def test_comments_stay_text(self):
        self.assertTrue(lib.lambda_.__doc__.startswith('""" \\N{ \\x </summary>'))
        self.assertEqual(lib.Reader.__doc__, "Ends with a backslash \\")

    def test_no_export_can_hide_what_the_module_uses(self):
        names = set(globals_read(compile(inspect.getsource(lib), "awkward", "exec")))
        self.assertEqual({name for name in names if not name.startswith("_")}, {"BideError"})

    def test_hints(self):
        self.assertEqual(
            typing.get_type_hints(lib.list), {"bytes": bytes | bytearray | memoryview, "return": list[bytes]}
        )

    async def test_round_trips(self):
        tree = lib.Value.Nested(
            [lib.Value.Value(1), lib.Value.Item1(2, "日本\0🙂"), lib.Value.True_()], lib.Exception()
        )
        self.assertIsInstance(tree, lib.Value)
        for function, value in [
            (lib.value, tree),
            (lib.reader, lib.Reader(reader=1, equals=True, from_="", bytes=b"", more=bytes(range(256)) * 4096)),
            (lib.numbers, lib.Numbers(*LOWEST, -0.5, float("-inf"))),
            (lib.numbers, lib.Numbers(*HIGHEST, 2.0**127, 0.1)),
            (lib.nested, [None, lib.Some(None), lib.Some("é")]),
            (lib.unit, ((), (None, True))),
            (lib.unit, (None, (0, False))),
        ]:
            self.assertEqual(await function(value), value)
        self.assertEqual([item async for item in lib.gaps()], [None, 1])

    async def test_out_of_range(self):
        for at in range(len(LOWEST)):
            for bad in [LOWEST[at] - 1, HIGHEST[at] + 1]:
                with self.assertRaisesRegex(OverflowError, "argument 'value'"):
                    await lib.numbers(lib.Numbers(*LOWEST[:at], bad, *LOWEST[at + 1 :], 0, 0))

    async def test_wrong_types(self):
        for function, value in [
            (lib.hold, "1"),
            (lib.hold, 1.0),
            (lib.hold, None),
            (lib.list, "text"),
            (lib.nested, "text"),
            (lib.nested, ["bare"]),
            (lib.nested, [lib.Some(b"")]),
            (lib.unit, (None,)),
            (lib.unit, (None, (0, 1))),
            (lib.numbers, lib.Numbers(*LOWEST, "1", 0)),
            (lib.reader, lib.Exception()),
            (lib.value, lib.Value()),
        ]:
            with self.assertRaises(TypeError):
                await function(value)
        self.assertRaises(TypeError, lib.drip, "1")
        self.assertRaises(UnicodeEncodeError, lib.len, "\ud800", 0)

    async def test_too_deep(self):
        value = lib.Value.Nested([], lib.Exception())
        value.item1.append(value)
        with self.assertRaises(RecursionError):
            await lib.value(value)

    def test_a_plain_call_panics(self):
        self.assertRaisesRegex(lib.BideError, "^panic: ", lib.divide, 1, 0)
        self.assertEqual(lib.divide(6, 3), 2)


class Cleanup(unittest.IsolatedAsyncioTestCase):
    async def test_cancelling_waits_however_often_it_is_repeated(self):
        task = asyncio.create_task(lib.hold(FOREVER))
        await until_open(1)
        while task.cancel():
            await asyncio.sleep(0)
        self.assertTrue(task.cancelled())
        self.assertEqual(lib.open(), 0)

    async def test_an_error_in_cleanup_outranks_the_cancellation(self):
        task = asyncio.create_task(lib.spoil(FOREVER))
        await until_open(1)
        task.cancel()
        with self.assertRaisesRegex(lib.BideError, "spoilt"):
            await task
        self.assertEqual(lib.open(), 0)

    async def test_closing_waits(self):
        stream = lib.drip(FOREVER)
        self.assertEqual((await anext(stream), lib.open()), (0, 1))
        await stream.aclose()
        self.assertEqual(lib.open(), 0)

    async def test_a_stream_is_cancelled(self):
        stream = lib.drip(FOREVER)
        await anext(stream)
        with self.assertRaises(asyncio.TimeoutError):
            await asyncio.wait_for(anext(stream), 0.01)
        self.assertEqual(lib.open(), 0)

    async def test_a_dropped_stream_is_closed(self):
        async for _ in lib.drip(0):
            break
        await until_open(0)

    async def test_a_stream_panics(self):
        items = []
        with self.assertRaisesRegex(lib.BideError, "panic: dry"):
            async for item in lib.drip(0):
                items.append(item)
        self.assertEqual((items, lib.open()), ([0, 1, 2], 0))

    async def test_cancelling_races_each_step_of_a_stream(self):
        async def drain():
            return [item async for item in lib.drip(0)]

        tasks = [asyncio.create_task(drain()) for _ in range(400)]
        for task in tasks:
            await asyncio.sleep(0)
            task.cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        self.assertLessEqual({type(end) for end in ends}, {asyncio.CancelledError, lib.BideError})
        self.assertEqual(lib.open(), 0)


class Loops(unittest.TestCase):
    def test_each_thread_has_its_own(self):
        async def work(seed):
            thread = threading.get_ident()
            calls = [lib.lambda_(seed, index, lib.divide(index, 1), 0) for index in range(500)]
            self.assertEqual(await asyncio.gather(*calls), [[seed, index, index, 0] for index in range(500)])
            self.assertEqual(threading.get_ident(), thread)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda seed: asyncio.run(work(seed)), range(8)))

    def test_a_closed_loop_gives_up_its_descriptor(self):
        asyncio.run(lib.nested([]))
        before = len(os.listdir("/proc/self/fd"))
        for _ in range(50):
            asyncio.run(lib.nested([]))
        # The worker that delivered the last result may still hold its mailbox.
        deadline = time.monotonic() + 10
        while len(os.listdir("/proc/self/fd")) > before and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertLessEqual(len(os.listdir("/proc/self/fd")), before)
