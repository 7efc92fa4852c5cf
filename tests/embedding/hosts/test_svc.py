"""Drives svc.bide from asyncio: every type, failures, streams, and many calls at once."""

import asyncio
import unittest
from contextlib import aclosing

import svc


class Svc(unittest.IsolatedAsyncioTestCase):
    async def test_calls(self):
        self.assertEqual(await svc.fetch_all(["a", "né", ""]), [1, 3, 0])
        self.assertEqual(await svc.greet(name="世界"), "grüß dich, 世界")
        self.assertEqual(await svc.moved(svc.Point(1, 1.5, "p"), 2), svc.Point(x=3, y=3.0, label="p!"))
        self.assertEqual(await svc.class_(def_=5, lambda_=3), 2)
        self.assertIsNone(await svc.nothing())
        self.assertEqual(svc.shout("é"), "é!")

    async def test_every_type(self):
        leaf = svc.Tree.Leaf()
        for echo, value in [
            (svc.echo_numbers, svc.Numbers(-1, -2, -3, -4, 5, 6, 7, 2**64 - 1, 0.5, 0.1, True)),
            (svc.echo_text, "\0ß🙂"),
            (svc.echo_bytes, bytes(range(256))),
            (svc.echo_option, None),
            (svc.echo_option, 0),
            (svc.echo_lists, [[], ["a", ""]]),
            (svc.echo_tuple, (255, "t", False)),
            (svc.echo_pair, svc.Pair_int_str(1, "one")),
            (svc.echo_color, svc.Color.Blue()),
            (svc.echo_shape, svc.Shape.Circle(2.5)),
            (svc.echo_shape, svc.Shape.Named("n", [svc.Point(1, 2.0, "p")])),
            (svc.echo_tree, svc.Tree.Node(svc.Tree.Node(leaf, 1, leaf), 2, leaf)),
            (svc.echo_link, svc.Link("a", svc.Link("b", None))),
            (svc.echo_json, svc.Json.Items([svc.Json.Null(), svc.Json.Text("t")])),
            (svc.register, svc.Words(class_=1, lambda_="l", double=2.0)),
        ]:
            self.assertEqual(await echo(value), value)

    async def test_a_deep_value(self):
        tree = await svc.echo_tree(await svc.deep_tree(250))
        self.assertEqual(tree.item2, 249)

    async def test_failures(self):
        for call, message in [
            (svc.fail("ärger"), "ärger"),
            (svc.refuse(4), "Refusal { code: 4 }"),
            (svc.divide(1, 0), "panic: "),
            (svc.panic_in_task("boom"), "boom"),
            (svc.deep_tree(300), "deep"),
        ]:
            with self.assertRaises(svc.BideError) as caught:
                await call
            self.assertIn(message, str(caught.exception))

    async def test_streams(self):
        before = svc.count()
        self.assertEqual([tick async for tick in svc.ticks(3)], [0, 1, 2])
        async with aclosing(svc.ticks(10**12)) as ticks:
            async for tick in ticks:
                if tick == 2:
                    break
        self.assertEqual(svc.count(), before + 2)
        failing = svc.failing_ticks()
        self.assertEqual(await anext(failing), 1)
        with self.assertRaisesRegex(svc.BideError, "no more"):
            await anext(failing)

    async def test_many_at_once(self):
        asyncio.get_running_loop().set_debug(False)
        self.assertEqual(await asyncio.gather(*[svc.delayed(n, 20) for n in range(10_000)]), list(range(10_000)))
