//! The names that newcomers bring from other languages, and what Bide has in their place.

use bide_syntax::{Help, Span};

use crate::suggest::nearest;

/// What takes the place of a name of another language, for those that have an exact counterpart.
fn counterpart(name: &str, is_type: bool) -> Option<&'static str> {
    Some(match name {
        "Vec" | "Array" | "ArrayList" => "List",
        "String" | "string" | "Str" if is_type => "str",
        "HashMap" | "Dictionary" | "Dict" => "Map",
        "dict" if is_type => "Map",
        "HashSet" => "Set",
        "VecDeque" => "Deque",
        "usize" | "isize" | "Int" | "long" | "uint" | "int64" => "int",
        "double" | "Double" | "float64" => "float",
        "float32" => "f32",
        "int32" => "i32",
        "uint32" => "u32",
        "uint64" => "u64",
        "byte" | "uint8" if is_type => "u8",
        "rune" if is_type => "char",
        "Bool" | "boolean" if is_type => "bool",
        "Void" | "unit" | "Unit" if is_type => "void",
        "null" | "nil" | "undefined" | "none" if !is_type => "None",
        "True" => "true",
        "False" => "false",
        "PartialEq" | "Equatable" => "Eq",
        "PartialOrd" | "Comparable" => "Ord",
        "Hashable" => "Hash",
        "Display" | "Debug" | "ToString" => "Show",
        _ => return None,
    })
}

/// For a name that is not in scope. `after` is the text that follows it.
pub(crate) fn name_habit(name: &str, span: Span, is_type: bool, after: &str) -> Option<Help> {
    let advice = match after.chars().next() {
        _ if is_type => None,
        Some('(') => function_habit(name),
        Some('.') => module_habit(name),
        _ => None,
    };
    match (advice.or_else(|| word_habit(name, is_type)), counterpart(name, is_type)) {
        (Some(advice), Some(text)) => Some(Help::replace(advice, span, text)),
        (None, Some(text)) => Some(Help::write(span, text)),
        (advice, None) => advice.map(Help::from),
    }
}

/// For a name that is called.
fn function_habit(name: &str) -> Option<&'static str> {
    Some(match name {
        "println" | "printf" | "puts" => PRINTING,
        "eprintln" => "write `eprint(\"x is {x}\")`, which ends the line",
        "format" => "any string literal interpolates: `\"x is {x}\"`",
        "len" => "write `value.len()`",
        "append" => "write `list.push(item)`",
        "range" => "a range is written `a..b`",
        "todo" | "unreachable" | "unimplemented" | "fatalError" => "write `panic(\"…\")`, which fits any type",
        _ => return None,
    })
}

/// For a name before a `.`.
fn module_habit(name: &str) -> Option<&'static str> {
    Some(match name {
        "console" | "fmt" => PRINTING,
        "Math" | "math" => "these are methods of numbers, as in `x.sqrt()` and `a.max(b)`",
        "strings" => "these are methods of `str`, as in `text.to_upper()`",
        "time" => CLOCKS,
        "std" => "after `import std.os`, write `os.args()`",
        _ => return None,
    })
}

const PRINTING: &str = "write `print(\"x is {x}\")`, which ends the line";
const CLOCKS: &str = "`now()`, `sleep` and `Duration` need no import; for the date, write `import std.time`";

fn word_habit(name: &str, is_type: bool) -> Option<&'static str> {
    Some(match name {
        // In an expression these are more likely misspelt variables.
        "vec" | "string" | "byte" | "unit" | "number" | "any" | "boolean" if !is_type => return None,
        "number" => "a number is an `int` or a `float`",
        "any" | "Any" => "use a type parameter, an `enum`, or `dyn` and a trait",
        "pass" if !is_type => "a block that does nothing is `{}`",
        "Vec" | "Array" | "ArrayList" | "vec" => "a growable array is a `List`, written `[1, 2]`",
        "String" | "string" | "Str" => "the string type is `str`, and the empty string is `\"\"`",
        "HashMap" | "BTreeMap" | "Dictionary" | "Dict" => "the map type is `Map`",
        "HashSet" | "BTreeSet" => "the set type is `Set`",
        "VecDeque" => "the double-ended queue is `Deque`",
        "BinaryHeap" => "the priority queue is `Heap`",
        "usize" | "isize" | "Int" | "long" | "uint" => "lengths, indices and ordinary integers are `int`",
        "i128" | "u128" => "the widest integers are `i64` and `u64`",
        "double" | "Double" => "the 64-bit float is `float`",
        "Bool" | "boolean" => "the type of `true` and `false` is `bool`",
        "byte" => "a byte is a `u8`",
        "Void" | "unit" | "Unit" => "the type with one value is `void`",
        "Optional" => "an optional `T` is written `T?`",
        "Box" => "structs and enums may be recursive without a box",
        "Rc" | "Arc" | "RefCell" | "RwLock" => "shared state is a `Cell` or a `Mutex`, whose copies name one object",
        "Result" | "Ok" | "Err" => {
            "a function returns its value, and fails with `throw`; callers use `try` and `catch`"
        }
        "Iterator" | "Iter" | "Sequence" => "a lazy sequence is a `Gen[T]`, made by a function that contains `yield`",
        "Future" | "Promise" | "JoinHandle" => "`spawn f()` and `async f()` give a `Task[T]`",
        "null" | "nil" | "undefined" | "none" => "the absent value of a `T?` is `None`",
        "self" | "this" => "only a method whose first parameter is `self` has a receiver",
        "Self" => "`Self` exists only inside an `impl` or a trait",
        "Display" | "Debug" | "ToString" => "printing is the trait `Show`, which every type has",
        "PartialEq" | "Equatable" => "`==` is the trait `Eq`",
        "PartialOrd" | "Comparable" => "`<` is the trait `Ord`",
        "Hashable" => "the trait is `Hash`",
        "Clone" | "Copy" => "copying needs no bound: every type without a `Drop` in it is copyable",
        "Send" | "Sync" => "any value may be sent to another task, with no bound",
        "Add" | "Sub" | "Mul" | "Div" | "Numeric" => {
            "generic arithmetic needs the bound `Number`; a type of your own marks a method `@operator(\"+\")`"
        }
        "SystemTime" | "Date" => CLOCKS,
        _ => return None,
    })
}

/// For a method or field that a type lacks.
pub(crate) fn member_habit(name: &str) -> Option<&'static str> {
    Some(match name {
        "to_string" | "toString" | "description" => "write `\"{value}\"`",
        "as_str" | "as_ref" | "as_mut" | "borrow" | "as_slice" => "there are no references: use the value itself",
        "drop" => "write `drop(value)`",
        _ => return None,
    })
}

/// For a member that this type of the library lacks.
pub(crate) fn library_member_habit(ty: &str, name: &str) -> Option<&'static str> {
    Some(match (ty, name) {
        ("Task", "join" | "wait" | "value" | "result" | "await" | "then") => "write `await task`",
        ("List" | "Deque" | "Map", "iter_mut") => "write `for item in mut list`",
        ("List" | "Deque" | "Map" | "Set", "into_iter") => {
            "`for` takes the collection itself, and `iter()` gives a `Gen`"
        }
        ("Map", "items" | "entries") => "write `for (key, value) in map`, or `iter()` for a `Gen` of the pairs",
        ("Option", "unwrap_or" | "unwrap_or_else") => "write `option ?? fallback`",
        ("bool", "then" | "then_some") => "write `if condition { Some(value) } else { None }`",
        ("str", "parse") => "write `parse_int()` or `parse_float()`",
        ("str", "join") => "the list comes first: `parts.join(\", \")`",
        ("str", "format") => "any string literal interpolates: `\"x is {x}\"`",
        ("Map", "entry" | "get_mut") => {
            "write `map.update(key, initial, |mut value| …)`, or change `map[key]` in place"
        }
        ("Duration", _) if name.starts_with("from_") => "write `secs(n)`, `ms(n)` or `us(n)`",
        ("str", "ljust" | "rjust") => "pad with `text.pad_end(8)` or `text.pad_start(8)`",
        _ => return None,
    })
}

/// For a call of the library that has `given` arguments, which is the wrong number.
pub(crate) fn call_habit(path: &str, given: usize) -> Option<&'static str> {
    Some(match (path, given) {
        ("assert", _) => "it takes a condition, which one message may follow",
        ("print" | "eprint", 0) => "for an empty line, give it `\"\"`",
        ("print" | "eprint", _) => "it takes one value; put several in a string: `\"{a} {b}\"`",
        ("Channel.new", 0) => "give it a capacity of 1 or more: no channel is unbounded",
        _ => return None,
    })
}

/// For a function of the library that is given a closure of two parameters.
pub(crate) fn comparator_habit(path: &str) -> Option<&'static str> {
    matches!(path, "List.sort_by" | "List.sorted_by" | "List.min_by" | "List.max_by")
        .then_some("its closure gives the key of one item, as in `|item| item.name`, and does not compare two")
}

/// The one of `known` that does what `name` does in another language.
pub(crate) fn synonym(name: &str, known: &[&str]) -> Option<&'static str> {
    SYNONYMS.iter().find(|(others, ours)| others.contains(&name) && known.contains(ours)).map(|it| it.1)
}

/// Like `synonym`, for a name that is also misspelt.
pub(crate) fn near_synonym(name: &str, known: &[&str]) -> Option<&'static str> {
    let others = SYNONYMS.iter().filter(|it| known.contains(&it.1)).flat_map(|it| it.0);
    // A short word is near to too many others.
    synonym(nearest(name, others.copied().filter(|other| other.len() > 5)).first()?, known)
}

/// What the library calls a function that has another name elsewhere.
const SYNONYMS: &[(&[&str], &str)] = &[
    (&["length", "size", "count"], "len"),
    (&["append", "add", "push_back"], "push"),
    (&["contains_key", "has", "includes"], "contains"),
    (&["to_uppercase", "upper", "uppercased"], "to_upper"),
    (&["to_lowercase", "lower", "lowercased"], "to_lower"),
    (&["sort_by_key"], "sort_by"),
    (&["index_of", "position"], "find"),
    (&["as_bytes"], "bytes"),
    (&["strip"], "trim"),
    (&["receive"], "recv"),
    (&["powi", "powf"], "pow"),
    (&["abort"], "cancel"),
    (&["rev"], "reversed"),
    (&["min_by_key"], "min_by"),
    (&["max_by_key"], "max_by"),
    (&["read_to_string", "read_file"], "read_text"),
    (&["read"], "read_bytes"),
    (&["write", "write_file"], "write_text"),
    (&["write_all"], "write_bytes"),
    (&["sync_all", "sync_data", "fsync"], "sync"),
    (&["read_dir", "listdir"], "list_dir"),
    (&["remove_file", "unlink"], "remove"),
    (&["mkdir"], "create_dir"),
    (&["var", "getenv"], "env"),
    (&["cpu_count", "available_parallelism"], "thread_count"),
    (&["basename"], "file_name"),
    (&["dirname"], "parent"),
];
