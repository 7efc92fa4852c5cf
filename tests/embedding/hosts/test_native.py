"""Drives native.bide: objects, tasks, callbacks, typed errors, and results that race with cancellation."""

import asyncio
import contextlib
import contextvars
import copy
import gc
import inspect
import os
import pickle
import random
import resource
import subprocess
import sys
import threading
import time
import unittest
import weakref
from datetime import timedelta
from unittest import mock

import native as lib

NOW, SOON, NEVER = timedelta(0), timedelta(milliseconds=2), timedelta(hours=1)
needs_timeout = unittest.skipIf(sys.version_info < (3, 11), "`asyncio.timeout` and `TaskGroup` came with 3.11")


async def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.001)


def resident():
    with open("/proc/self/statm") as sizes:
        return int(sizes.read().split()[1]) * resource.getpagesize()


class Case(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)

    async def asyncTearDown(self):
        await asyncio.sleep(0)
        gc.collect()
        await until(lambda: lib.live() == 0)


class Objects(Case):
    async def test_calls_keep_their_order(self):
        async with await lib.Session.new(False) as session:
            pushes = [session.push(number, SOON if number % 10 == 0 else NOW) for number in range(50)]
            self.assertEqual(await asyncio.gather(*pushes), list(range(1, 51)))
            self.assertEqual((await session.peek(NOW), session.count()), (list(range(50)), 50))

    async def test_closing_waits_for_the_drop(self):
        session = await lib.Session.new(slow_drop=True)
        first = asyncio.create_task(session.aclose())
        await asyncio.sleep(0)
        await session.aclose()
        self.assertEqual(lib.live(), 0)
        await first
        await session.aclose()
        session.close()
        self.assertRaisesRegex(lib.BideError, "closed", session.count)
        with self.assertRaisesRegex(lib.BideError, "closed"):
            await session.peek(NOW)

    def test_with_no_loop(self):
        with lib.Session(True) as session, lib.Counter(start=2) as counter:
            self.assertEqual((session.count(), counter.add(3), lib.Counter.new(1).add(1), lib.live()), (0, 5, 2, 1))
            self.assertRaises(TypeError, copy.copy, session)
        self.assertEqual(lib.live(), 0)

    async def test_a_constructor_that_would_block_its_callbacks_is_refused(self):
        self.assertRaisesRegex(TypeError, r"await Echo\.new", lib.Echo, int)
        echo = await lib.Echo.new(lambda: 4)
        self.assertEqual(echo.close_(), 4)

    async def test_objects_as_arguments_and_results(self):
        self.assertIsNone(await lib.maybe_session(False))
        one, other = await lib.maybe_session(True), await anext(lib.sessions(1))
        await other.push(7, NOW)
        await one.absorb(other)
        with self.assertRaisesRegex(TypeError, "argument 'other': expected Session, not Counter"):
            await one.absorb(lib.Counter(0))
        self.assertEqual(await one.finish(), [7])
        await one.aclose()
        self.assertEqual([number async for number in other.drain()], [7])
        self.assertEqual([number async for number in lib.Counter(5).upward(2)], [5, 6])

    async def test_a_plain_call_is_not_failed_by_a_later_call_that_can_wait(self):
        def slowly():
            has_turn.set()
            time.sleep(1.3)
            return 1

        counter, has_turn = lib.Counter(0), threading.Event()
        first = asyncio.create_task(asyncio.to_thread(counter.add_from, slowly))
        await until(has_turn.is_set)
        second = asyncio.create_task(asyncio.to_thread(counter.add, 10))
        # If this call gets ahead of the second after all, the second may rightly fail, so it is given ample time.
        await asyncio.sleep(0.8)
        self.assertEqual(await asyncio.gather(first, second, counter.announce()), [1, 11, None])

    async def test_a_plain_call_behind_one_that_can_wait_fails(self):
        async with await lib.Session.new(False) as session:
            ahead = asyncio.create_task(session.push(1, NEVER))
            await asyncio.sleep(0)
            self.assertRaisesRegex(lib.BideError, "in use", session.count)
            ahead.cancel()

    async def test_closing_collection_and_cancellation_race(self):
        choose, made = random.Random(1).randrange, 0

        async def use():
            nonlocal made
            session = await lib.Session.new(False)
            made += 1
            await session.push(1, NOW)
            if choose(2):
                await session.visit(lambda _: None)
            if choose(2):
                await asyncio.gather(session.peek(NOW), session.aclose(), return_exceptions=True)

        async def race(calls):
            # Each use makes at least two calls on average, counting the one that closes.
            for _ in range(calls // 200):
                tasks = [asyncio.create_task(use()) for _ in range(100)]
                for _ in range(10):
                    await asyncio.sleep(0)
                    for _ in range(5):
                        tasks[choose(100)].cancel()
                ends = await asyncio.gather(*tasks, return_exceptions=True)
                self.assertLessEqual({type(end) for end in ends}, {type(None), asyncio.CancelledError})

        drops = lib.drops()
        await race(4000)
        before = resident()
        await race(1_000_000 if os.environ.get("BIDE_FULL_MATRIX") else 20_000)
        await self.asyncTearDown()
        self.assertEqual(lib.drops() - drops, made)
        self.assertLess(resident() - before, 8 << 20)


class Tasks(Case):
    async def test_awaiting(self):
        task = await lib.later(SOON, 4)
        self.assertIsInstance(task, lib.Task)
        self.assertEqual([*await asyncio.gather(task, asyncio.ensure_future(task)), await task], [4, 4, 4])
        with self.assertRaisesRegex(lib.BideError, "negative"):
            await (await lib.later(NOW, -1))

    async def test_cancelling_waits_for_the_cleanup(self):
        task = await lib.session_later(NEVER)
        await until(lib.live)
        task.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await task
        self.assertEqual(lib.live(), 0)

    async def test_one_that_is_collected_is_cancelled(self):
        task = await lib.session_later(NEVER)
        await until(lib.live)
        del task
        await until(lambda: lib.live() == 0)


class Cancellation(Case):
    async def beaten(self, work):
        """Runs `work`, and cancels it once its `take` has an item that it has not yet been told of."""
        task = asyncio.create_task(work)
        await asyncio.sleep(0.001)
        self.put_unseen()
        task.cancel("why")
        return task

    def put_unseen(self):
        thread = threading.Thread(target=asyncio.run, args=[lib.put(1)])
        thread.start()
        thread.join()
        while lib.queued():
            time.sleep(0.001)

    async def test_no_item_is_lost(self):
        taken = []
        for number in range(200):
            taker = asyncio.create_task(lib.take())
            await asyncio.sleep(0)
            await lib.put(number)
            taker.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                taken.append(await taker)
        while lib.queued():
            taken.append(await lib.take())
        self.assertEqual(taken, list(range(200)))

    async def test_the_cancellation_comes_at_the_next_wait(self):
        async def work(wait):
            taken.append(await lib.take())
            with self.assertRaisesRegex(asyncio.CancelledError, "why"):
                await wait()
            if sys.version_info >= (3, 11):
                self.assertEqual(asyncio.current_task().uncancel(), 0)
            await asyncio.sleep(0.001)

        taken = []
        for wait in [lambda: asyncio.sleep(0), lambda: asyncio.sleep(60), lambda: lib.put(2)]:
            await (await self.beaten(work(wait)))
        self.assertEqual((taken, lib.queued()), ([1, 1, 1], 0))

    def late(self, interrupt):
        """Gives a callback that has its caller interrupted, and answers once it is cancelled."""

        async def stubborn(*_):
            interrupt()
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(60)
            return "late"

        return stubborn

    async def test_no_item_of_a_stream_is_lost(self):
        async def source():
            yield len(await self.late(task.cancel)())
            yield 5

        async def work():
            async with contextlib.aclosing(lib.doubled(source())) as numbers:
                async for number in numbers:
                    taken.append(number)

        taken, task = [], asyncio.create_task(work())
        await asyncio.wait([task])
        self.assertEqual((taken, task.cancelled()), ([8], True))

    async def test_wait_for_gives_a_late_result(self):
        started = asyncio.Event()
        task = asyncio.create_task(lib.apply(self.late(started.set), 0))
        await started.wait()
        self.assertEqual(await asyncio.wait_for(task, 0.001), "late")

    @needs_timeout
    async def test_a_timeout_takes_its_cancellation_back(self):
        expire = self.late(lambda: limit.reschedule(0))
        async with asyncio.timeout(None) as limit:
            result = await lib.apply(expire, 0)
        await asyncio.sleep(0.001)
        with self.assertRaises(TimeoutError):
            async with asyncio.timeout(None) as limit:
                result += await lib.apply(expire, 0)
                await asyncio.sleep(60)
        self.assertEqual((result, asyncio.current_task().cancelling()), ("latelate", 0))

    @needs_timeout
    async def test_a_task_group(self):
        async def fail():
            await until(lambda: len(started) == 2)
            raise KeyError

        started = []
        stubborn = self.late(lambda: started.append(1))
        with self.assertRaises(ExceptionGroup):
            async with asyncio.TaskGroup() as group:
                child = group.create_task(lib.apply(stubborn, 0))
                group.create_task(fail())
                own = await lib.apply(stubborn, 0)
        await asyncio.sleep(0.001)
        self.assertEqual((child.result(), own), ("late", "late"))


class Callbacks(Case):
    async def test_they_run_on_the_loop_in_the_context_of_the_call(self):
        variable, thread = contextvars.ContextVar("variable"), threading.get_ident()

        def plain(number, text):
            return f"{number}{text}{variable.get()}{threading.get_ident() == thread}"

        async def waiting(number, text):
            await asyncio.sleep(0)
            return plain(number, text)

        variable.set("!")
        self.assertEqual([await lib.apply(plain, 1), await lib.apply(waiting, 2)], ["1é!True", "2é!True"])
        self.assertFalse(await lib.apply_promised(lambda flag: not flag))

    def test_in_a_plain_call(self):
        data = bytes(range(256)) * 100
        self.assertEqual(lib.apply_plainly(lambda given: lib.same_bytes(given[::-1]), data), data[::-1])
        self.assertRaisesRegex(TypeError, "asynchronous", lib.apply_plainly, asyncio.sleep, b"")
        self.assertRaisesRegex(TypeError, "expected bytes, not int", lib.apply_plainly, len, b"")
        self.assertRaisesRegex(TypeError, "argument 'f'", lib.apply_plainly, 1, b"")

    async def test_an_exception_is_raised_as_itself(self):
        def fail(*_):
            raise error

        def items():
            yield fail()

        error, counter = KeyError("k"), lib.Counter(0)
        await counter.observe(fail)
        for call in [lib.apply(fail, 0), lib.sum_first(items(), 1), anext(lib.doubled(items())), counter.announce()]:
            with self.assertRaises(KeyError) as caught:
                await call
            self.assertIs(caught.exception, error)
        self.assertEqual(await lib.caught(fail), "caught KeyError: 'k'")

    async def test_an_exception_that_cannot_be_shown_is_answered(self):
        class UnshowableError(Exception):
            def __str__(self):
                raise ValueError

        def fail(*_):
            raise UnshowableError

        self.assertEqual(await lib.caught(fail), "caught UnshowableError")
        self.assertRaises(UnshowableError, lib.apply_plainly, fail, b"")

    async def test_the_library_cancels_one_and_waits(self):
        async def hang():
            steps.append("start")
            try:
                await asyncio.sleep(60)
            finally:
                await asyncio.sleep(0.01)
                steps.append("end")

        steps = []
        while not steps:
            self.assertIsNone(await lib.apply_within(hang, 10 * SOON))
        self.assertEqual(steps, ["start", "end"])

    async def test_a_kept_one_is_let_go_with_its_object(self):
        def observer(number):
            seen.append(number)

        seen, reference = [], weakref.ref(observer)
        with lib.Counter(3) as counter:
            await counter.observe(observer)
            del observer
            await counter.announce()
        await until(lambda: reference() is None)
        self.assertEqual(seen, [3])

    def test_one_whose_loop_has_closed_fails(self):
        counter = lib.Counter(0)
        asyncio.run(counter.observe(print))
        self.assertRaisesRegex(lib.BideError, "has ended", asyncio.run, counter.announce())

    async def test_streams_inward(self):
        async def numbers():
            try:
                for number in range(100):
                    yield number
            finally:
                await asyncio.sleep(0.01)
                ends.append(1)

        ends = []
        self.assertEqual((await lib.sum_first(numbers(), 4), ends), (6, [1]))
        self.assertEqual([number async for number in lib.doubled(lib.doubled([1, 2]))], [4, 8])


class Values(Case):
    def test_numbers_cross_with_and_without_padding(self):
        packed = [lib.Packed(-index, index / 2, 2**32 - 1 - index) for index in range(2000)]
        padded = [lib.Padded(index % 256, 2**40 + index) for index in range(2000)]
        self.assertEqual(lib.mirror(packed, padded), (packed[::-1], padded[::-1]))
        self.assertEqual(lib.weigh(1, -2, 3.0), 281.0)

    def test_a_list_leaves_the_collector_as_it_was(self):
        self.addCleanup(gc.enable)
        for switch in (gc.enable, gc.disable):
            switch()
            lib.mirror([lib.Packed(1, 2, 3)], [])
            self.assertEqual(gc.isenabled(), switch is gc.enable)

    def test_a_deleted_field_is_named(self):
        broken = lib.Padded(1, 2)
        del broken.wide
        self.assertRaisesRegex(AttributeError, "wide", lib.mirror, [], [broken])

    def test_a_plain_export_acts_as_a_function(self):
        self.assertEqual(lib.weigh(1, third=3.0, second=-2), 281.0)
        self.assertRaisesRegex(TypeError, "missing 1 required .* 'third'", lib.weigh, 1, 2)
        self.assertEqual(list(inspect.signature(lib.weigh).parameters), ["first", "second", "third"])
        self.assertEqual(lib.mirror.__doc__, "Gives both lists in reverse.")
        self.assertIs(pickle.loads(pickle.dumps(lib.weigh)), lib.weigh)
        self.assertTrue(inspect.isfunction(lib.weigh))
        self.assertIs(weakref.ref(lib.weigh)(), lib.weigh)
        self.assertRaises(TypeError, mock.create_autospec(lib.weigh), 1)
        self.assertEqual(type("Weight", (int,), {"weigh": lib.weigh})(1).weigh(-2, 3.0), 281.0)

    def test_a_subclass_of_a_variant_crosses(self):
        class Tall(lib.Size.Height):
            pass

        self.assertEqual(lib.measure(Tall(7)), 7)

    async def test_typed_errors(self):
        for how, kind, value in [
            (0, lib.MissingError, lib.Missing("a key that is not short", [1, 2])),
            (1, lib.Refusal.Error, lib.Refusal.TooLarge(size=9, limit=8)),
            (2, lib.IntError, 7),
            (3, lib.OpaqueError, None),
        ]:
            with self.assertRaises(lib.BideError) as caught:
                await lib.fail(how)
            self.assertEqual((type(caught.exception), caught.exception.value), (kind, value))

    async def test_collections_and_durations(self):
        self.assertEqual(await lib.invert({"a": {1, 2}, "b": frozenset([2])}), {1: {"a"}, 2: {"a", "b"}})
        self.assertEqual(lib.twice(timedelta(days=-1, microseconds=1)), timedelta(days=-2, microseconds=2))
        self.assertRaises(OverflowError, lib.twice, timedelta.max)
        self.assertRaises(TypeError, lib.twice, 1)

    def test_a_variant_has_both_names_for_a_field(self):
        turned = lib.turn_refusal(lib.Refusal.TooLarge(item1=1, item2=2))
        self.assertEqual((turned.size, turned.limit, turned.item1, turned.item2), (2, 1, 2, 1))

    async def test_kinds_of_bytes(self):
        data = bytes(range(256)) * 100
        for given in [data, bytearray(data), memoryview(data)[1:], memoryview(data)[::2]]:
            self.assertEqual([lib.same_bytes(given), await lib.same_bytes_later(given)], [bytes(given)] * 2)


class Processes(unittest.TestCase):
    def output(self, script):
        head = "import asyncio, os, resource, signal, native as lib\n"
        done = subprocess.run([sys.executable, "-Wignore", "-c", head + script], capture_output=True, timeout=100)
        self.assertEqual((done.returncode, done.stderr), (0, b""))
        return done.stdout.decode()

    def test_bytes_are_copied_once_each_way(self):
        for call in ["lib.same_bytes(data)", "asyncio.run(echo())"]:
            growth = self.output(f"""
async def echo():
    return [await lib.same_bytes_later(data) == data]
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
data = bytearray(b"x") * 100_000_000
before = peak()
assert {call} in (data, [True])
print(peak() - before)""")
            self.assertLess(int(growth), 230_000)

    def test_a_call_after_fork_raises(self):
        printed = self.output("""
loop = asyncio.new_event_loop()
session = loop.run_until_complete(lib.Session.new(False))
if os.fork() == 0:
    for call in [lib.live, lambda: asyncio.run(lib.take()), lambda: loop.run_until_complete(lib.take())]:
        try:
            call()
        except lib.BideError as error:
            print("forked" in str(error), flush=True)
    del session
    os._exit(0)
print(os.wait()[1], loop.run_until_complete(session.push(1, lib._MICROSECOND)))""")
        self.assertEqual(printed.split(), ["True", "True", "True", "0", "1"])

    def test_a_plain_call_needs_no_descriptor_and_no_output(self):
        self.output("""
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
reader, writer = os.pipe()
os.dup2(writer, 1)
os.close(reader)
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
assert lib.chatter() == 1""")

    def test_exiting_while_callbacks_run(self):
        self.output("""
import itertools, threading
started = threading.Event()
numbers = (started.set() or 1 for _ in itertools.count())
threading.Thread(target=asyncio.run, args=[lib.sum_first(numbers, 1 << 60)], daemon=True).start()
started.wait()""")
