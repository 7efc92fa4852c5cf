"""The exports of a Bide library, for asyncio. `bide build --lib --bind python` writes this module.

It ends with a table of the library's types and exports, which leads the generic extension beside this file.
"""

# An export may be called `len` or `struct`, so every global that this code reads starts with an underscore.
from __future__ import annotations

import asyncio as _asyncio
import atexit as _atexit
import builtins as _py
import collections as _collections
import collections.abc as _abc
import contextlib as _contextlib
import contextvars as _contextvars
import dataclasses as _dataclasses
import datetime as _datetime
import functools as _functools
import importlib.machinery as _machinery
import inspect as _inspect
import os as _os
import select as _select
import struct as _struct
import typing as _typing
import weakref as _weakref

_T = _typing.TypeVar("_T")
_Self = _typing.TypeVar("_Self", bound="_Object")
_Any: _typing.TypeAlias = _typing.Any
# A kind, a detail, the positions of other rows, and their names. The extension's source explains each kind.
_Row: _typing.TypeAlias = _py.tuple[_py.str, _py.object, _py.list[_py.int], _py.list[_py.str]]
# Unlike a `WeakSet`, it can be copied while another thread changes it.
_Peers: _typing.TypeAlias = "_py.set[_weakref.ref[_Peer]]"
_PENDING, _NO_MEMORY, _VALUE, _ERROR, _CANCELLED, _THROWN = _py.range(-2, 4)
_THROWN_HEAD = _struct.Struct("<IQ")
_MICROSECOND = _datetime.timedelta(microseconds=1)

# The extension, its capsule for each row, and the exception class and row of each thrown type. `_load` sets them.
_bide: _Any = None
_table: _py.list[_py.object] = []
_thrown: _py.list[_py.tuple[_py.type[BideError], _py.int]] = []


class BideError(Exception):
    """An error that an export threw, or a panic."""


@_dataclasses.dataclass(frozen=True)
class Some(_typing.Generic[_T]):
    """A present option that holds another option, where a bare `None` would be ambiguous."""

    value: _T


def _load(library: _py.str, extension: _py.str, rows: _py.list[_Row]) -> None:
    global _bide
    folder = _os.path.dirname(_os.path.abspath(__file__))
    loader = _machinery.ExtensionFileLoader("_bide", _os.path.join(folder, extension))
    _bide = loader.create_module(_machinery.ModuleSpec("_bide", loader, origin=loader.path))
    _table.extend(_bide.define(_os.fsencode(_os.path.join(folder, library)), rows, _raise_failure))
    _atexit.register(_bide.before_exit)
    _os.register_at_fork(after_in_child=_after_fork)


def _shorten(function: _Any, export: _py.int) -> None:
    """Puts the extension's own function, which is quicker to call, in the place of a plain export's."""
    function.__reduce_ex__ = lambda _protocol: function.__name__
    _py.globals()[function.__name__] = _bide.shortcut(_table[export], function)


def _after_fork() -> None:
    _bide.after_fork()
    _Mailbox.is_inherited = _Mailbox.is_inherited or _py.bool(_Mailbox.by_loop)
    _Mailbox.by_loop.clear()


def _failure(outcome: _py.int, data: _py.bytes, peers: _py.list[_Peer] | None) -> _py.BaseException:
    """Gives the exception for an outcome that is no value. That of a callback is given as itself."""
    if outcome in (_CANCELLED, _NO_MEMORY):
        return _asyncio.CancelledError() if outcome == _CANCELLED else _py.MemoryError()
    if outcome == _THROWN:
        number, size = _THROWN_HEAD.unpack_from(data)
        (kind, row), end = _thrown[number], _THROWN_HEAD.size + size
        error: BideError = kind(data[_THROWN_HEAD.size : end].decode())
        _py.vars(error)["value"] = _bide.decode(_table[row], data, end)
    else:
        error = BideError(data.decode(errors="replace"))
    text = _py.str(error)
    # A function that the library keeps can fail in any call.
    suspects: _py.list[_Peer] = [*(peers or ()), *_living(_Peer.failed)]
    for peer in suspects:
        for failure in _py.reversed(peer.failures.copy()):
            if failure[0] == text:
                with _contextlib.suppress(_py.ValueError):
                    peer.failures.remove(failure)
                return failure[1]
            if failure[0] in text and peer in (peers or ()):
                error.__cause__ = failure[1]
    return error


def _raise_failure(outcome: _py.int, data: _py.bytes, peers: _py.list[_Peer] | None) -> _typing.NoReturn:
    raise _failure(outcome, data, peers)


class _Mailbox:
    """Collects the outcomes of one event loop's calls, or of one call that blocks."""

    # By the id of the loop, whose reader is what keeps a mailbox alive.
    by_loop: _typing.ClassVar[_weakref.WeakValueDictionary[_py.int, _Mailbox]] = _weakref.WeakValueDictionary()
    is_inherited = False

    def __init__(self, loop: _asyncio.AbstractEventLoop | None) -> None:
        if self.is_inherited:
            # The loop may be the parent's too, and a new reader would disturb it there.
            raise BideError("the library was in use when this process was forked, so it cannot run here")
        self.loop = loop
        self.calls: _py.dict[_py.int, _Call] = {}
        self.capsule, self.descriptor = _bide.new_mailbox()

    @staticmethod
    def current() -> _Mailbox:
        loop = _asyncio.get_running_loop()
        mailbox = _Mailbox.by_loop.get(_py.id(loop))
        if mailbox is None:
            mailbox = _Mailbox(loop)
            loop.add_reader(mailbox.descriptor, mailbox.deliver)
            _Mailbox.by_loop[_py.id(loop)] = mailbox
        return mailbox

    def deliver(self) -> None:
        for token, outcome, data in _py.reversed(_bide.take(self.capsule)):
            self.calls.pop(token).end(outcome, data)

    def block(self) -> None:
        poll = _select.poll()
        poll.register(self.descriptor, _select.POLLIN)
        while self.calls:
            poll.poll()
            self.deliver()


class _Owed:
    """A cancellation that a result has beaten, and that its task is still to be given.

    It is an attribute of the task, where every library finds it. Cancelling the task again at once would not do, since
    asyncio discards the result of a task that returns with a cancellation pending.
    """

    def __init__(self, task: _Any, before: _py.int, cancellation: _asyncio.CancelledError) -> None:
        self.task, self.message = task, cancellation.args[:1]
        self.before: _py.int = _py.min(before, _cancelling(task) - 1)
        task._bide_owed = self
        task.get_loop().call_soon(self.deliver)

    def claim(self) -> _py.bool:
        """Says, at most once, that it is due. It is not if, say, `asyncio.timeout` has taken it back."""
        if self.task._bide_owed is not self:
            return False
        self.task._bide_owed = None
        return _py.bool(_cancelling(self.task) > self.before)

    def deliver(self) -> None:
        if self.claim() and self.task.cancel(*self.message) and _py.hasattr(self.task, "uncancel"):
            self.task.uncancel()


def _cancelling(task: _Any) -> _py.int:
    """Python 3.10 does not count cancellations, and cannot take one back."""
    return task.cancelling() if _py.hasattr(task, "cancelling") else 0


def _checkpoint() -> None:
    """Raises a cancellation that is owed, so that one quick call after another cannot put it off for ever."""
    owed = _py.getattr(_asyncio.current_task(), "_bide_owed", None)
    if owed is not None and owed.claim():
        raise _asyncio.CancelledError(*owed.message)


class _Call:
    """Keeps an outcome apart from the futures that announce it, which a cancellation uses up."""

    __slots__ = ("export", "handle", "outcome", "peers", "value", "waiters")

    def __init__(self, mailbox: _Mailbox, export: _py.int, encoded: _Any, peers: _py.list[_Peer] | None) -> None:
        self.export, self.peers, self.outcome = _table[export], peers, _PENDING
        self.value: _Any = None
        self.waiters: _py.list[_asyncio.Future[None]] = []
        self.handle = None
        mailbox.calls[_py.id(self)] = self
        self.handle = _bide.start(mailbox.capsule, self.export, encoded, _py.id(self))

    @staticmethod
    def start(mailbox: _Mailbox, export: _py.int, *arguments: _py.object) -> _Call:
        return _Call(mailbox, export, *_bide.encode(_table[export], False, *arguments))

    def end(self, outcome: _py.int, data: _py.bytes) -> None:
        """Decodes at once, so that an object is collected even if nothing is left to wait for it."""
        try:
            is_value = outcome == _VALUE
            self.value = _bide.decode(self.export, data, 0) if is_value else _failure(outcome, data, self.peers)
        except _py.Exception as error:  # noqa: BLE001 - whoever waits raises it
            outcome, self.value = _ERROR, error
        self.outcome, self.handle, self.peers = outcome, None, None
        for waiter in self.waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def wait(self, mailbox: _Mailbox) -> _Any:
        task, cancellation = _asyncio.current_task(), None
        before = _cancelling(task)
        # A lone call is often over once a worker has had a turn, and the loop then need not go to sleep.
        is_lone = _py.len(mailbox.calls) == 1
        while self.outcome == _PENDING:
            try:
                if is_lone:
                    is_lone = False
                    _os.sched_yield()
                    mailbox.deliver()
                    await _asyncio.sleep(0)
                else:
                    self.waiters.append(_asyncio.get_running_loop().create_future())
                    await self.waiters[-1]
            except _py.BaseException as interruption:
                _bide.cancel(self.handle)
                if not _py.isinstance(interruption, _asyncio.CancelledError):
                    raise
                cancellation = cancellation or interruption
        try:
            if cancellation is not None:
                if self.outcome == _CANCELLED:
                    raise cancellation
                _Owed(task, before, cancellation)
            if self.outcome != _VALUE:
                raise self.value
            return self.value
        finally:
            # A traceback holds this frame, and a cycle would keep the caller's objects open until the next collection.
            del self, task, cancellation


def _call(export: _py.int, *arguments: _py.object) -> _abc.Awaitable[_Any]:
    _checkpoint()
    mailbox = _Mailbox.current()
    return _Call.start(mailbox, export, *arguments).wait(mailbox)


def _block(export: _py.int, *arguments: _py.object) -> _Any:
    mailbox = _Mailbox(None)
    call = _Call.start(mailbox, export, *arguments)
    try:
        mailbox.block()
    except _py.BaseException:
        _bide.cancel(call.handle)
        mailbox.block()
        raise
    if call.outcome != _VALUE:
        raise call.value
    return call.value


class _Handle:
    """Something that the library holds until the export `_closer` is called. Collection calls it too."""

    _handle = 0
    _closer: _py.int

    def _give_up(self) -> _py.int:
        handle: _py.int = self.__dict__.pop("_handle", 0)
        return handle

    def __del__(self) -> None:
        if self._handle:
            _bide.abandon(_table[self._closer], self._give_up())

    def __reduce__(self) -> _typing.NoReturn:
        raise _py.TypeError(f"a {_py.type(self).__name__} lives in its library, and cannot be copied or pickled")


def _adopt(kind: _Any, closer: _py.int, handle: _py.int) -> _Any:
    adopted = _py.object.__new__(kind)
    adopted._closer, adopted._handle = closer, handle
    return adopted


class _Object(_Handle):
    """An `export struct`."""

    _closing: _Call | None = None

    def __init__(self) -> None:
        raise _py.TypeError(f"{_py.type(self).__name__} has no constructor")

    def _become(self, made: _Object) -> None:
        self._closer, self._handle = made._closer, made._give_up()

    def _finish_closing(self, error: BideError) -> None:
        # A call that took it as `own` has closed it already.
        if _py.str(error) != "the object is closed":
            raise error

    async def aclose(self) -> None:
        """Waits for the calls that were made before, and then for the drop. Closing again does no harm."""
        mailbox = _Mailbox.current()
        if handle := self._give_up():
            self._closing = _Call.start(mailbox, self._closer, handle)
        elif self._closing is None or _py.id(self._closing) not in mailbox.calls:
            return
        try:
            await self._closing.wait(mailbox)
        except BideError as error:
            self._finish_closing(error)

    def close(self) -> None:
        """Works like `aclose`, but blocks. Where a callback may need this very thread, it only starts the closing."""
        loop = _running_loop()
        if _bide.is_in_plain_call() or (loop and _py.any(peer.loop is loop for peer in _living(_Peer.made))):
            self.__del__()
        elif self._handle:
            try:
                _block(self._closer, self._handle)
            except BideError as error:
                self._finish_closing(error)
            self._give_up()

    async def __aenter__(self: _Self) -> _Self:  # noqa: PYI019 - Python 3.10 has no `Self`
        return self

    async def __aexit__(self, *_: _py.object) -> None:
        await self.aclose()

    def __enter__(self: _Self) -> _Self:  # noqa: PYI019
        return self

    def __exit__(self, *_: _py.object) -> None:
        self.close()


class _Task(_Handle, _typing.Generic[_T]):
    """A task that runs in the library. Await it for its result. One that is collected first is cancelled."""

    _joining: _Call | None = None

    def _join(self) -> _Call | None:
        if self._handle:
            # The row of `next` is the one before that of `close`.
            self._joining = _Call.start(_Mailbox.current(), self._closer - 1, self._give_up())
        return self._joining

    def cancel(self) -> None:
        """Asks it to stop. Awaiting it then waits for its cleanup, and gives its result if it had one."""
        if _running_loop() is None:
            self.__del__()
        if joining := self._join():
            _bide.cancel(joining.handle)

    def __await__(self) -> _abc.Generator[_Any, None, _T]:
        _checkpoint()
        joining = self._join()
        if joining is None:
            raise _asyncio.CancelledError
        mailbox = _Mailbox.current()
        if joining.outcome == _PENDING and _py.id(joining) not in mailbox.calls:
            raise _py.RuntimeError("the task belongs to the event loop that first awaited or cancelled it")
        result: _T = yield from joining.wait(mailbox).__await__()
        return result


def _stream(export: _py.int, *arguments: _py.object) -> _abc.AsyncGenerator[_Any, None]:
    encoded, peers = _bide.encode(_table[export], True, *arguments)
    return _items(export, encoded, peers, arguments)


async def _items(
    export: _py.int, encoded: _Any, peers: _py.list[_Peer] | None, arguments: _py.object
) -> _abc.AsyncGenerator[_Any, None]:
    """`arguments` keeps any object among them from being collected before the call is made."""
    _checkpoint()
    mailbox = _Mailbox.current()
    latest = _Call(mailbox, export, encoded, peers)
    stream = await latest.wait(mailbox)
    del arguments
    step = stream._closer - 1
    try:
        while True:
            _checkpoint()
            mailbox = _Mailbox.current()
            latest = _Call(mailbox, step, _bide.encode(_table[step], False, stream._handle)[0], peers)
            if not await latest.wait(mailbox):
                return
            # An object must not stay alive here once its taker has let go of it.
            box, latest.value = _py.list(latest.value), None
            yield box.pop()
    finally:
        # Only a loop's end leaves a call pending, and the stream then cannot be closed.
        if latest.outcome == _PENDING:
            stream._give_up()
        elif _running_loop():
            mailbox = _Mailbox.current()
            await _Call.start(mailbox, stream._closer, stream._give_up()).wait(mailbox)


def _running_loop() -> _asyncio.AbstractEventLoop | None:
    loop: _asyncio.AbstractEventLoop | None = _asyncio._get_running_loop()
    return loop


def _living(peers: _Peers) -> _abc.Iterator[_Peer]:
    return (peer for reference in peers.copy() if (peer := reference()))


class _Peer:
    """A function that the library may call. The extension calls `ask` and `withdraw`, on any thread."""

    made: _typing.ClassVar[_Peers] = _py.set()
    failed: _typing.ClassVar[_Peers] = _py.set()

    def __init__(self, parameters: _py.int, result: _py.int, function: _Any) -> None:
        if not _py.callable(function):
            raise _mismatch("a function", function)
        self.parameters, self.result, self.function = _table[parameters], _table[result], function
        self.loop, self.context = _running_loop(), _contextvars.copy_context()
        self.running: _py.dict[_py.int, _asyncio.Future[_Any]] = {}
        # The latest exceptions, each with the text by which the library knows it.
        self.failures: _collections.deque[_py.tuple[_py.str, _py.BaseException]] = _collections.deque(maxlen=16)
        self.made.add(_weakref.ref(self, self.made.discard))

    def ask(self, key: _py.int, reply: _py.object, data: _py.bytes) -> None:
        if self.loop is None or _bide.is_in_plain_call():
            self.begin(None, key, reply, data)
        else:
            self.post(self.begin, self.loop, key, reply, data)

    def withdraw(self, key: _py.int) -> None:
        self.post(lambda: key in self.running and self.running[key].cancel())

    def post(self, *work: _Any) -> None:
        # A closed loop refuses it, and the reply that is then let go of reports that.
        if self.loop is not None:
            with _contextlib.suppress(_py.RuntimeError):
                self.loop.call_soon_threadsafe(*work, context=self.context)

    def begin(self, loop: _asyncio.AbstractEventLoop | None, key: _py.int, reply: _py.object, data: _py.bytes) -> None:
        try:
            result = self.function(*_bide.decode(self.parameters, data, 0))
            if not _inspect.isawaitable(result):
                _bide.reply(reply, _VALUE, self.result, result)
            elif loop is not None:
                self.running[key] = _asyncio.ensure_future(result)
                self.running[key].add_done_callback(_functools.partial(self.end, key, reply))
            else:
                if _inspect.iscoroutine(result):
                    result.close()
                raise _py.TypeError("a callback cannot be asynchronous in a plain call, or with no event loop")
        except _py.BaseException as error:
            self.fail(reply, error)
            if loop is not None and _py.isinstance(error, (_py.KeyboardInterrupt, _py.SystemExit)):
                raise

    def end(self, key: _py.int, reply: _py.object, future: _asyncio.Future[_Any]) -> None:
        del self.running[key]
        try:
            _bide.reply(reply, _VALUE, self.result, future.result())
        except _py.BaseException as error:  # noqa: BLE001 - the library throws it
            self.fail(reply, error)

    def fail(self, reply: _py.object, error: _py.BaseException) -> None:
        if _py.isinstance(error, _asyncio.CancelledError):
            _bide.reply(reply, _CANCELLED, None, b"")
            return
        name = _py.type(error).__name__
        text = name.encode()
        # The library waits for the reply, even if the exception cannot be shown.
        with _contextlib.suppress(_py.Exception):
            text = f"{name}: {error}".encode(errors="replace")
        self.failures.append((text.decode(), error))
        self.failed.add(_weakref.ref(self, self.failed.discard))
        _bide.reply(reply, _ERROR, None, text)


def _source(parameters: _py.int, result: _py.int, items: _Any) -> _Peer:
    """Makes a stream the function that the library asks for each item, and at the end, to close."""
    iterator: _Any = _py.aiter(items) if _py.isinstance(items, _abc.AsyncIterable) else _py.iter(items)

    async def step_waiting(close: _py.bool) -> _py.object:
        if not close:
            with _contextlib.suppress(_py.StopAsyncIteration):
                return (await _py.anext(iterator),)
        elif _py.hasattr(iterator, "aclose"):
            await iterator.aclose()
        return None

    def step(close: _py.bool) -> _py.object:
        if not close:
            with _contextlib.suppress(_py.StopIteration):
                return (_py.next(iterator),)
        elif _py.isinstance(iterator, _abc.Generator):
            iterator.close()
        return None

    return _Peer(parameters, result, step_waiting if _py.isinstance(items, _abc.AsyncIterable) else step)


# The conversions that the table names. Each is a function to what is encoded, and one from it.


def _mismatch(expected: _py.str, value: _py.object) -> _py.TypeError:
    return _py.TypeError(f"expected {expected}, not {_py.type(value).__qualname__}")


def _conversion(kind: _Any, write: _abc.Callable[[_Any], _Any], read: _abc.Callable[[_Any], _Any]) -> _py.object:
    def checked(value: _py.object) -> _Any:
        if not _py.isinstance(value, kind):
            raise _mismatch(kind.__name__, value)
        return write(value)

    return checked, read


def _handle_of(kind: _py.type, closer: _py.int) -> _py.object:
    return _conversion(kind, lambda value: value._handle, _functools.partial(_adopt, kind, closer))


_some = _conversion(Some, lambda some: some.value, Some)
_map = _conversion(_abc.Mapping, lambda entries: _py.list(entries.items()), _py.dict)
_set = _conversion(_abc.Set, _py.list, _py.set)
_duration = _conversion(
    _datetime.timedelta,
    lambda length: length // _MICROSECOND * 1000,
    lambda nanoseconds: _datetime.timedelta(microseconds=(nanoseconds + 500) // 1000),
)


def _add_variant(enum: _py.type, name: _py.str, variant: _Any, aliases: _py.dict[_py.str, _py.str]) -> None:
    """Makes a variant an attribute of its enum, and lets `value` or `item1` stand for a field that has a name."""
    variant.__qualname__ = f"{enum.__name__}.{name}"
    _py.setattr(enum, name, variant)
    for alias, field in aliases.items():
        _py.setattr(variant, alias, _py.getattr(variant, field))
    initialise = variant.__init__

    @_functools.wraps(initialise)
    def initialise_by_alias(self: _py.object, /, *values: _py.object, **named: _py.object) -> None:
        initialise(self, *values, **{aliases.get(key, key): value for key, value in named.items()})

    if aliases:
        variant.__init__ = initialise_by_alias
