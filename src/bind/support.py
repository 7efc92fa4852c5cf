"""The exports of a Bide library, for asyncio. `bide build --lib --bind python` writes this module.

No Python code runs on the library's threads: they append outcomes to a mailbox, which the event loop empties.
"""

# An export may be called `len` or `struct`, so every global that this code reads starts with an underscore.
from __future__ import annotations

import asyncio as _asyncio
import builtins as _py
import collections.abc as _abc
import ctypes as _ctypes
import dataclasses as _dataclasses
import functools as _functools
import operator as _operator
import os as _os
import struct as _struct
import typing as _typing
import weakref as _weakref

_T = _typing.TypeVar("_T")
_PENDING, _VALUE, _ERROR = -1, 0, 1
_COUNT = _struct.Struct("<Q")
_TAG = _struct.Struct("<I")
_OUTCOME = _struct.Struct("<QIQ")


class BideError(Exception):
    """An error that an export threw, or a panic."""


@_dataclasses.dataclass(frozen=True)
class Some(_typing.Generic[_T]):
    """A present option that holds another option, where a bare `None` would be ambiguous."""

    value: _T


class _Library:
    """The shared library beside this file."""

    def __init__(self, file: _py.str) -> None:
        path = _os.path.join(_os.path.dirname(_os.path.abspath(__file__)), file)
        # What never blocks keeps the interpreter's lock, which is cheaper than handing it over.
        self.brief, self.slow = _ctypes.PyDLL(path, use_errno=True), _ctypes.CDLL(path)
        pointer, number = _ctypes.c_void_p, _ctypes.c_uint64
        call = (pointer, pointer, pointer, _ctypes.c_char_p, number, number)
        self.start = self.entry(self.brief, "bide_mailbox_call", *call)
        self.run = self.entry(self.slow, "bide_mailbox_call", *call)
        self.cancel = self.entry(self.brief, "bide_task_cancel", None, pointer)
        self.release = self.entry(self.brief, "bide_task_release", None, pointer)
        self.next = self.entry(self.brief, "bide_export_next", pointer, pointer)
        self.close = self.entry(self.brief, "bide_export_close", pointer, pointer)
        self.new_mailbox = self.entry(self.brief, "bide_mailbox_new", pointer)
        self.descriptor = self.entry(self.brief, "bide_mailbox_descriptor", _ctypes.c_int, pointer)
        self.take = self.entry(self.brief, "bide_mailbox_take", _ctypes.POINTER(_ctypes.c_char), pointer)
        self.release_mailbox = self.entry(self.brief, "bide_mailbox_release", None, pointer)
        # By the id of the loop, whose reader is what keeps a mailbox alive.
        self.mailboxes: _weakref.WeakValueDictionary[_py.int, _Mailbox] = _weakref.WeakValueDictionary()
        self.spare_mailboxes: _py.list[_Mailbox] = []

    @staticmethod
    def entry(library: _ctypes.CDLL, name: _py.str, result: _typing.Any, *parameters: _typing.Any) -> _typing.Any:
        function = library[name]
        function.restype, function.argtypes = result, parameters
        return function

    def mailbox(self) -> _Mailbox:
        loop = _asyncio.get_running_loop()
        mailbox = self.mailboxes.get(_py.id(loop))
        if mailbox is None:
            mailbox = _Mailbox(self)
            mailbox.loop = loop
            loop.add_reader(self.descriptor(mailbox.address), mailbox.deliver)
            self.mailboxes[_py.id(loop)] = mailbox
        return mailbox


class _Mailbox:
    """Collects the outcomes of one event loop's calls, or of one plain call at a time."""

    loop: _asyncio.AbstractEventLoop

    def __init__(self, library: _Library) -> None:
        self.library = library
        self.calls: _py.dict[_py.int, _Call] = {}
        self.queued: _py.list[_py.tuple[_Call, _py.int, _py.bytes]] = []
        self.address = library.new_mailbox()
        if not self.address:
            raise _py.OSError(_ctypes.get_errno(), _os.strerror(_ctypes.get_errno()))
        # A daemon thread may still be using it at exit.
        _weakref.finalize(self, library.release_mailbox, self.address).atexit = False

    def start_queued(self) -> None:
        queued, self.queued = self.queued, []
        start, address = self.library.start, self.address
        for call, descriptor, arguments in queued:
            call.handle = start(address, descriptor, arguments, _py.len(arguments), _py.id(call))

    def take(self) -> _py.bytes:
        taken = self.library.take(self.address)
        outcomes: _py.bytes = taken[_COUNT.size : _COUNT.size + _COUNT.unpack(taken[: _COUNT.size])[0]]
        return outcomes

    def deliver(self) -> None:
        outcomes, at = self.take(), 0
        while at < _py.len(outcomes):
            token, outcome, size = _OUTCOME.unpack_from(outcomes, at)
            at += _OUTCOME.size + size
            call = self.calls.pop(token)
            call.outcome, call.data = outcome, outcomes[at - size : at]
            if call.woken is not None and not call.woken.done():
                call.woken.set_result(None)


class _Call:
    """Keeps an outcome apart from the future that announces it, which a cancellation uses up."""

    __slots__ = ("data", "handle", "outcome", "woken")
    data: _py.bytes

    def __init__(self) -> None:
        self.outcome = _PENDING
        self.handle: _py.int | None = None
        self.woken: _asyncio.Future[None] | None = None

    async def run(self, library: _Library, descriptor: _py.int, arguments: _py.bytes, result: _Codec) -> _typing.Any:
        mailbox = library.mailbox()
        mailbox.calls[_py.id(self)] = self
        mailbox.queued.append((self, descriptor, arguments))
        try:
            if _py.len(mailbox.calls) == 1:
                # A lone call is often over once a worker has had a turn, and the loop then need not go to sleep.
                mailbox.start_queued()
                _os.sched_yield()
                mailbox.deliver()
                await _asyncio.sleep(0)
            elif _py.len(mailbox.queued) == 1:
                # The calls of one turn start together, so that a worker is not woken for each.
                mailbox.loop.call_soon(mailbox.start_queued)
            if self.outcome == _PENDING:
                self.woken = mailbox.loop.create_future()
                await self.woken
        except _py.BaseException as interruption:
            mailbox.start_queued()
            library.cancel(self.handle)
            if _py.isinstance(interruption, _asyncio.CancelledError):
                await self.wait_for_cleanup(mailbox.loop)
                if self.outcome == _ERROR:
                    raise BideError(self.data.decode(errors="replace")) from interruption
            raise
        finally:
            library.release(self.handle)
        if self.outcome == _VALUE:
            return result.read(self.data, 0)[0]
        raise BideError(self.data.decode(errors="replace")) if self.outcome == _ERROR else _asyncio.CancelledError()

    async def wait_for_cleanup(self, loop: _asyncio.AbstractEventLoop) -> None:
        while self.outcome == _PENDING:
            self.woken = loop.create_future()
            try:
                await self.woken
            except _asyncio.CancelledError:
                continue  # the caller raises the first one


class _Export:
    """One exported function: `plain`, `call` or `stream` serves it, according to its kind."""

    def __init__(
        self, library: _Library, symbol: _py.str, parameters: _py.dict[_py.str, _Codec], result: _Codec
    ) -> None:
        self.library = library
        self.descriptor = _ctypes.addressof(_ctypes.c_char.in_dll(library.brief, symbol))
        self.parameters = _py.list(parameters.items())
        self.result = result

    def encode(self, *values: _py.object) -> _py.bytes:
        out = _py.bytearray()
        for index, value in _py.enumerate(values):
            name, codec = self.parameters[index]
            try:
                codec.write(out, value)
            except (_py.TypeError, _py.OverflowError) as error:
                kind = _py.TypeError if _py.isinstance(error, _py.TypeError) else _py.OverflowError
                raise kind(f"argument '{name}': {error}") from None
        return _py.bytes(out)

    def plain(self, arguments: _py.bytes) -> _typing.Any:
        # Not a callback, in which ctypes would swallow a KeyboardInterrupt.
        library = self.library
        try:
            mailbox = library.spare_mailboxes.pop()
        except _py.IndexError:
            mailbox = _Mailbox(library)
        library.run(mailbox.address, self.descriptor, arguments, _py.len(arguments), 0)
        taken = mailbox.take()
        library.spare_mailboxes.append(mailbox)
        if _OUTCOME.unpack_from(taken)[1] != _VALUE:
            raise BideError(taken[_OUTCOME.size :].decode(errors="replace"))
        return self.result.read(taken, _OUTCOME.size)[0]

    def call(self, arguments: _py.bytes) -> _abc.Awaitable[_typing.Any]:
        return _Call().run(self.library, self.descriptor, arguments, self.result)

    async def stream(self, arguments: _py.bytes) -> _abc.AsyncGenerator[_typing.Any, None]:
        library = self.library
        opening = latest = _Call()
        try:
            await opening.run(library, self.descriptor, arguments, _nothing)
            step, boxed = library.next(self.descriptor), _option(_tuple([self.result]))
            while box := await (latest := _Call()).run(library, step, opening.data, boxed):
                yield box[0]
        finally:
            # The opening may have won a race with a cancellation. Only a loop's end leaves a call pending.
            if opening.outcome == _VALUE and latest.outcome != _PENDING:
                await _Call().run(library, library.close(self.descriptor), opening.data, _nothing)


@_dataclasses.dataclass(slots=True)
class _Codec:
    """Checks and appends a value, and reads one at an offset to give it and the offset after it."""

    write: _abc.Callable[[_py.bytearray, _typing.Any], None]
    read: _abc.Callable[[_py.bytes, _py.int], _py.tuple[_typing.Any, _py.int]]


def _mismatch(expected: _py.str, value: _py.object) -> _py.TypeError:
    return _py.TypeError(f"expected {expected}, not {_py.type(value).__qualname__}")


def _scalar(code: _py.str, check: _abc.Callable[[_typing.Any], _py.object]) -> _Codec:
    layout = _struct.Struct("<" + code)
    pack, unpack, size = layout.pack, layout.unpack_from, layout.size

    def write(out: _py.bytearray, value: _py.object) -> None:
        try:
            out += pack(check(value))
        except _struct.error:
            raise _py.OverflowError(f"out of range for {'u' if code.isupper() else 'i'}{size * 8}") from None

    return _Codec(write, lambda data, at: (unpack(data, at)[0], at + size))


def _check_float(value: _py.object) -> _py.float:
    if not _py.hasattr(value, "__float__"):
        raise _mismatch("float", value)
    return _py.float(value)


def _check_bool(value: _py.object) -> _py.bool:
    if not _py.isinstance(value, _py.bool):
        raise _mismatch("bool", value)
    return value


def _write_bytes(out: _py.bytearray, value: _py.object) -> None:
    if not _py.isinstance(value, (_py.bytes, _py.bytearray, _py.memoryview)):
        raise _mismatch("bytes", value)
    data = _py.bytes(value)
    out += _COUNT.pack(_py.len(data))
    out += data


def _read_bytes(data: _py.bytes, at: _py.int) -> _py.tuple[_py.bytes, _py.int]:
    start = at + _COUNT.size
    end = start + _COUNT.unpack_from(data, at)[0]
    return data[start:end], end


def _write_str(out: _py.bytearray, value: _py.object) -> None:
    if not _py.isinstance(value, _py.str):
        raise _mismatch("str", value)
    _write_bytes(out, value.encode())


def _read_str(data: _py.bytes, at: _py.int) -> _py.tuple[_py.str, _py.int]:
    text, at = _read_bytes(data, at)
    return text.decode(), at


_i8, _i16, _i32, _i64, _u8, _u16, _u32, _u64 = (_scalar(code, _operator.index) for code in "bhiqBHIQ")
_f32, _f64 = (_scalar(code, _check_float) for code in "fd")
_bool = _scalar("?", _check_bool)
_bytes = _Codec(_write_bytes, _read_bytes)
_str = _Codec(_write_str, _read_str)
_nothing = _Codec(lambda out, value: None, lambda data, at: (None, at))


def _option(inner: _Codec) -> _Codec:
    def write(out: _py.bytearray, value: _py.object) -> None:
        out.append(value is not None)
        if value is not None:
            inner.write(out, value)

    return _Codec(write, lambda data, at: inner.read(data, at + 1) if data[at] else (None, at + 1))


def _some(inner: _Codec) -> _Codec:
    return _struct_of(Some, [inner])


def _list(item: _Codec) -> _Codec:
    def write(out: _py.bytearray, value: _py.object) -> None:
        if not _py.isinstance(value, (_py.list, _py.tuple)):
            raise _mismatch("list", value)
        out += _COUNT.pack(_py.len(value))
        for each in value:
            item.write(out, each)

    def read(data: _py.bytes, at: _py.int) -> _py.tuple[_py.object, _py.int]:
        items, count = [], _COUNT.unpack_from(data, at)[0]
        at += _COUNT.size
        for _ in _py.range(count):
            each, at = item.read(data, at)
            items.append(each)
        return items, at

    return _Codec(write, read)


def _read_fields(
    fields: _py.list[_Codec], data: _py.bytes, at: _py.int
) -> _py.tuple[_py.tuple[_py.object, ...], _py.int]:
    values = []
    for field in fields:
        value, at = field.read(data, at)
        values.append(value)
    return _py.tuple(values), at


def _tuple(fields: _py.list[_Codec]) -> _Codec:
    def write(out: _py.bytearray, value: _py.object) -> None:
        if not _py.isinstance(value, _py.tuple):
            raise _mismatch("tuple", value)
        if _py.len(value) != _py.len(fields):
            raise _py.TypeError(f"expected a tuple of {_py.len(fields)}, not of {_py.len(value)}")
        for field, each in _py.zip(fields, value):
            field.write(out, each)

    return _Codec(write, _functools.partial(_read_fields, fields))


def _struct_of(kind: _typing.Any, fields: _py.list[_Codec]) -> _Codec:
    def write(out: _py.bytearray, value: _py.object) -> None:
        if not _py.isinstance(value, kind):
            raise _mismatch(kind.__qualname__, value)
        for field, name in _py.zip(fields, kind.__match_args__):
            field.write(out, _py.getattr(value, name))

    def read(data: _py.bytes, at: _py.int) -> _py.tuple[_py.object, _py.int]:
        values, at = _read_fields(fields, data, at)
        return kind(*values), at

    return _Codec(write, read)


def _enum_of(kind: _py.type, variants: _py.dict[_py.str, _py.tuple[_py.type, _py.list[_Codec]]]) -> _Codec:
    """Also makes each variant's class an attribute of the enum's, which its own body cannot do."""
    for name, (variant, _) in variants.items():
        variant.__qualname__ = f"{kind.__name__}.{name}"
        _py.setattr(kind, name, variant)
    tags = {variant: tag for tag, (variant, _) in _py.enumerate(variants.values())}
    codecs = [_struct_of(variant, fields) for variant, fields in variants.values()]

    def write(out: _py.bytearray, value: _py.object) -> None:
        tag = tags.get(_py.type(value))
        if tag is None:
            raise _mismatch(f"a variant of {kind.__name__}", value)
        out += _TAG.pack(tag)
        codecs[tag].write(out, value)

    return _Codec(write, lambda data, at: codecs[_TAG.unpack_from(data, at)[0]].read(data, at + _TAG.size))


class _Named:
    """The codecs of structs and enums. These refer to each other in cycles, so one may be used before it is set."""

    def __init__(self) -> None:
        self.codecs: _py.dict[_py.type, _Codec] = {}

    def __getitem__(self, kind: _py.type) -> _Codec:
        return self.codecs.setdefault(kind, _Codec(_nothing.write, _nothing.read))

    def __setitem__(self, kind: _py.type, codec: _Codec) -> None:
        self[kind].write, self[kind].read = codec.write, codec.read


_named = _Named()
