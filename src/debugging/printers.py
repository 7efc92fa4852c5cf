"""Shows Bide's values in gdb as a program would print them. A build with `-g` carries this script.

middle/flow/src/lower/debug_types.rs gives the shapes of enums, and the library those of text and collections. One value
has one budget for all its parts, so that neither its size nor its depth can make gdb hang.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import gdb  # type: ignore

# Stand for gdb.Value and gdb.Type, which have no annotations outside gdb.
Value = Any
Type = Any

# These hold even when gdb's own limits are off.
MOST_ELEMENTS = 100_000
DEEPEST = 50
SHORT_TEXT_BYTES = 15
BOX_ADDRESS_MASK = (1 << 48) - 1
ENTRY_FLAG = 1 << 31
ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": "\\0"}
TIME_UNITS = [(9, "s"), (6, "ms"), (3, "µs"), (0, "ns")]


def limit(parameter: str, most: int) -> int:
    chosen = gdb.parameter(parameter)
    return min(chosen, most) if isinstance(chosen, int) and chosen > 0 else most


def quoted(text: str, quote: str) -> str:
    def escaped(letter: str) -> str:
        if letter == quote:
            return "\\" + letter
        return ESCAPES.get(letter, letter if letter.isprintable() else f"\\u{{{ord(letter):x}}}")

    return quote + "".join(map(escaped, text)) + quote


def field_names(kind: Type) -> list[str]:
    return [field.name for field in kind.fields()]


def is_positional(kind: Type) -> bool:
    return all(name == f"_{index}" for index, name in enumerate(field_names(kind)))


def list_items(items: Value) -> Iterator[Value]:
    return (items["data"][index] for index in range(int(items["len"])))


def deque_items(deque: Value) -> Iterator[Value]:
    data, word = deque["data"], deque["len"].type
    for index in range(int(deque["len"])):
        capacity = int(data.cast(word.pointer())[-1])
        yield data[(int(deque["start"]) + index) % capacity]


def table_length(owner: Value) -> int:
    head = owner["table"]["head"]
    return int(head["len"]) if int(head) else 0


def table_entries(owner: Value) -> Iterator[Value]:
    head, position = owner["table"]["head"], 0
    for _ in range(table_length(owner)):
        word = int(head["hashes"][position])
        # Where entries have been removed, the word holds the length of the gap.
        position += 0 if word & ENTRY_FLAG else word
        yield head["entries"][position]
        position += 1


def tree_entries(node: Value) -> Iterator[Value]:
    children = list_items(node["children"])
    for entry in list_items(node["entries"]):
        for child in itertools.islice(children, 1):
            yield from tree_entries(child)
        yield entry
    for child in children:
        yield from tree_entries(child)


class Writer:
    """Makes the text of one value, and of all that is in it."""

    def __init__(self) -> None:
        self.longest_text = limit("print elements", MOST_ELEMENTS)
        self.elements_left = self.longest_text
        self.levels_left = limit("print max-depth", DEEPEST)

    def show(self, value: Value) -> str:
        method = method_for(value.type)
        if method is not None:
            return method(self, value)
        if value.type.code == gdb.TYPE_CODE_STRUCT:
            return self.record(base_name(value.type), value)
        return str(value.format_string(raw=True))

    def join(self, parts: Iterable[Any], count: int, show: Callable[[Any], str]) -> str:
        """Shows as many of `count` parts as the budget allows."""
        shown = []
        self.levels_left -= 1
        for part in parts:
            if self.elements_left <= 0 or self.levels_left < 0:
                break
            self.elements_left -= 1
            shown.append(show(part))
        self.levels_left += 1
        return ", ".join(shown + [f"... {count - len(shown)} more"] * (len(shown) < count))

    def record(self, name: str, value: Value) -> str:
        names = field_names(value.type)
        if is_positional(value.type):
            return f"{name}({self.join(names, len(names), lambda field: self.show(value[field]))})"
        return f"{name} {{ {self.join(names, len(names), lambda field: f'{field}: {self.show(value[field])}')} }}"

    def items(self, items: Iterator[Value], count: int) -> str:
        return f"[{self.join(items, count, self.show)}]"

    def entries(self, entries: Iterator[Value], count: int) -> str:
        shown = self.join(entries, count, lambda entry: f"{self.show(entry['_0'])}: {self.show(entry['_1'])}")
        return f"{{{shown}}}"

    def text(self, value: Value) -> str:
        low, high = int(value["low"]), int(value["high"])
        if high >> 56 or not high:
            return quoted((high << 64 | low).to_bytes(16, "little")[: high >> 56].decode(errors="replace"), '"')
        count = min(high, max(self.longest_text, SHORT_TEXT_BYTES))
        data = bytes(gdb.selected_inferior().read_memory(low, count))
        self.elements_left -= count // SHORT_TEXT_BYTES
        if count == high:
            return quoted(data.decode(errors="replace"), '"')
        # The cut may fall inside a character.
        return quoted(data.decode(errors="ignore"), '"') + f"... {high} bytes in all"

    def variant(self, value: Value) -> str:
        name = value["tag"].format_string(raw=True)
        fields = value.type.fields()
        overlays = [field for field in fields if field.name == name and field.type.code == gdb.TYPE_CODE_ARRAY]
        if not overlays:
            return str(name)
        item = overlays[0].type.target()
        if item.code == gdb.TYPE_CODE_PTR:
            return self.record(name, gdb.Value(int(value["word"]) & BOX_ADDRESS_MASK).cast(item).dereference())
        return self.record(name, value.cast(item))

    def duration(self, value: Value) -> str:
        nanos = int(value["nanos"])
        digits, suffix = next((unit for unit in TIME_UNITS if abs(nanos) >= 10 ** unit[0]), TIME_UNITS[-1])
        whole, rest = divmod(abs(nanos), 10**digits)
        return "-" * (nanos < 0) + f"{whole}.{rest:0{digits}}".rstrip("0").rstrip(".") + suffix


Method = Callable[[Writer, Value], str]

# The library's types, by name and fields. A program may have a type of its own with one of these names.
LIBRARY: dict[tuple[str, ...], Method] = {
    ("str", "low", "high"): Writer.text,
    ("Duration", "nanos"): Writer.duration,
    ("List", "data", "len"): lambda out, it: out.items(list_items(it), int(it["len"])),
    ("Bytes", "data", "len"): lambda out, it: out.items(list_items(it), int(it["len"])),
    ("Deque", "data", "start", "len"): lambda out, it: out.items(deque_items(it), int(it["len"])),
    ("Heap", "items"): lambda out, it: out.show(it["items"]),
    ("Set", "table"): lambda out, it: f"{{{out.join(table_entries(it), table_length(it), out.show)}}}",
    ("Map", "table"): lambda out, it: out.entries(table_entries(it), table_length(it)),
    ("SortedMap", "root", "root_shift", "count"): lambda out, it: out.entries(
        tree_entries(it["root"]), int(it["count"])
    ),
    ("Cell", "shared"): lambda out, it: f"Cell({out.join([it['shared']['value']], 1, out.show)})",
}

# The scalars that gdb would show as C's, by name and size.
SCALARS: dict[tuple[str, int], Method] = {
    ("u8", 1): lambda _, it: str(int(it)),
    ("i8", 1): lambda _, it: str(int(it)),
    ("char", 4): lambda _, it: quoted(chr(int(it)), "'"),
    ("float", 8): lambda _, it: repr(float(it)),
}


def base_name(kind: Type) -> str:
    return str(kind.name or "").partition("[")[0]


def method_for(kind: Type) -> Method | None:
    """Gives `None` for a type that gdb shows well by itself, such as a struct."""
    if kind.code != gdb.TYPE_CODE_STRUCT:
        return SCALARS.get((kind.name, kind.sizeof))
    fields = kind.fields()
    if len(fields) > 1 and fields[0].name == "tag" and fields[0].type.code == gdb.TYPE_CODE_ENUM:
        is_overlay = fields[-1].type.code == gdb.TYPE_CODE_ARRAY and fields[-1].bitpos == 0
        if is_overlay:
            return Writer.variant
    if base_name(kind).startswith("(") and is_positional(kind):
        return lambda out, it: out.record("", it)
    return LIBRARY.get((base_name(kind), *field_names(kind)))


class Printer:
    def __init__(self, value: Value) -> None:
        self.value = value

    def to_string(self) -> str:
        try:
            text = Writer().show(self.value)
        # Memory that is not what its type says can lead to any of these.
        except (gdb.error, ArithmeticError, ValueError, RecursionError) as error:
            text = f"<cannot be read: {error}>"
        # gdb refuses text that its terminal's encoding lacks.
        for encoding in [gdb.host_charset(), gdb.target_charset()]:
            text = text.encode(encoding, "backslashreplace").decode(encoding)
        return text


def printer_for(value: Value) -> Printer | None:
    try:
        return Printer(value) if method_for(value.type) and not value.is_optimized_out else None
    except gdb.error:
        return None


gdb.current_objfile().pretty_printers.append(printer_for)
