//! Guesses at what a mistaken name was meant to be: a near spelling, or a habit from another language.

use std::sync::atomic::Ordering;

use bide_syntax::{Help, Span};

use crate::Program;

/// A suggestion may search the whole program, so only the first errors get one, and the time stays linear.
const MAX_SUGGESTIONS: u32 = 100;

impl Program {
    pub(crate) fn may_suggest(&self) -> bool {
        self.suggestions.fetch_add(1, Ordering::Relaxed) < MAX_SUGGESTIONS
    }
}

const MAX_CANDIDATES: usize = 5000;

/// Offers to replace `name`, which is written at `span`, with the candidate that is spelt most like it.
pub(crate) fn did_you_mean<'a>(name: &str, span: Span, candidates: impl IntoIterator<Item = &'a str>) -> Option<Help> {
    nearest(name, candidates).map(|best| Help::replace(format!("did you mean `{best}`?"), span, best))
}

pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (name.len() / 3).min(4);
    let lower = name.to_lowercase();
    let near = candidates.into_iter().take(MAX_CANDIDATES);
    let near = near.filter(|other| *other != name && other.len() < 100 && other.len().abs_diff(name.len()) <= allowed);
    let distances =
        |other: &str| (strsim::osa_distance(&lower, &other.to_lowercase()), strsim::osa_distance(name, other));
    let ((distance, _), best) = near.map(|other| (distances(other), other)).min()?;
    (distance <= allowed).then_some(best)
}

const CLOCKS: &str = "`now()`, `sleep` and `Duration` need no import; for the date, write `import std.time`";

/// For a name that is not in scope.
pub(crate) fn name_habit(name: &str) -> Option<&'static str> {
    Some(match name {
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
        "println" | "printf" | "puts" | "console" => "write `print(\"x is {x}\")`, which ends the line",
        "eprintln" => "write `eprint(\"x is {x}\")`, which ends the line",
        "format" => "any string literal interpolates: `\"x is {x}\"`",
        "null" | "nil" | "undefined" | "none" => "the absent value of a `T?` is `None`",
        "True" | "False" => "write `true` or `false`",
        "this" => "the receiver is `self`",
        "self" => "only a method whose first parameter is `self` has a receiver",
        "Self" => "`Self` exists only inside an `impl` or a trait",
        "len" => "write `value.len()`",
        "range" => "a range is written `a..b`",
        "Display" | "Debug" | "ToString" => "printing is the trait `Show`, which every type has",
        "PartialEq" | "Equatable" => "`==` is the trait `Eq`",
        "PartialOrd" | "Comparable" => "`<` is the trait `Ord`",
        "Hashable" => "the trait is `Hash`",
        "Clone" | "Copy" => "copying needs no bound: every type without a `Drop` in it is copyable",
        "Send" | "Sync" => "any value may be sent to another task, with no bound",
        "Add" | "Sub" | "Mul" | "Div" | "Numeric" => {
            "generic arithmetic needs the bound `Number`; a type of your own marks a method `@operator(\"+\")`"
        }
        "os" => "add `import std.os`",
        "io" => "add `import std.io`",
        "fs" => "add `import std.fs`",
        "net" => "add `import std.net`",
        "todo" | "unreachable" | "unimplemented" | "fatalError" => "write `panic(\"…\")`, which fits any type",
        "time" | "SystemTime" | "Date" => CLOCKS,
        "std" => "after `import std.os`, write `os.args()`",
        _ => return None,
    })
}

/// For a method or field that a type lacks.
pub(crate) fn member_habit(name: &str) -> Option<&'static str> {
    Some(match name {
        "clone" | "copy" | "to_owned" | "cloned" | "to_vec" => "assigning or passing a value makes an independent copy",
        "to_string" | "toString" | "description" => "write `\"{value}\"`",
        "as_str" | "as_ref" | "as_mut" | "borrow" | "as_slice" => "there are no references: use the value itself",
        "iter_mut" => "write `for item in mut list`",
        "into_iter" => "`for` takes the collection itself, and `iter()` gives a `Gen`",
        "await" => "write `await task`",
        "drop" => "write `drop(value)`",
        "unwrap_or" | "unwrap_or_else" => "write `option ?? fallback`",
        "then" | "then_some" => "write `if condition { Some(value) } else { None }`",
        "parse" => "write `parse_int()` or `parse_float()`",
        _ => return None,
    })
}

/// For a member that this type of the library lacks.
pub(crate) fn library_member_habit(ty: &str, name: &str) -> Option<&'static str> {
    Some(match (ty, name) {
        ("Task", "join" | "wait" | "value" | "result") => "write `await task`",
        ("Map", "entry" | "get_mut") => {
            "write `map.update(key, initial, |mut value| …)`, or change `map[key]` in place"
        }
        ("Duration", _) if name.starts_with("from_") => "write `secs(n)`, `ms(n)` or `us(n)`",
        ("str", "pad_start" | "pad_end" | "ljust" | "rjust") => "pad with a format: `\"{text:>8}\"` or `\"{text:<8}\"`",
        _ => return None,
    })
}

/// For a call of the library whose arguments do not fit.
pub(crate) fn call_habit(path: &str) -> Option<&'static str> {
    Some(match path {
        "assert" => "it takes a condition, which one message may follow",
        "print" | "eprint" => "it takes one value; put several in a string: `\"{a} {b}\"`",
        "sleep" | "timeout" => "a `Duration` is written `secs(n)`, `ms(n)` or `us(n)`",
        "Channel.new" => "give it a capacity of 1 or more: no channel is unbounded",
        "List.sort_by" | "List.sorted_by" | "List.min_by" | "List.max_by" => {
            "its closure gives the key of one item, as in `|item| item.name`, and does not compare two"
        }
        _ => return None,
    })
}

/// Points to the one of `known` that does what `name` does in another language.
pub(crate) fn by_synonym(name: &str, known: &[&str]) -> Option<String> {
    synonym(name).filter(|it| known.contains(it)).map(|it| format!("write `{it}(…)`"))
}

/// What the library calls a function that has another name elsewhere.
pub(crate) fn synonym(name: &str) -> Option<&'static str> {
    Some(match name {
        "length" | "size" | "count" => "len",
        "append" | "add" | "push_back" => "push",
        "contains_key" | "has" | "includes" => "contains",
        "to_uppercase" | "upper" | "uppercased" => "to_upper",
        "to_lowercase" | "lower" | "lowercased" => "to_lower",
        "sort_by_key" => "sort_by",
        "index_of" | "position" => "find",
        "as_bytes" => "bytes",
        "strip" => "trim",
        "receive" => "recv",
        "powi" | "powf" => "pow",
        "abort" => "cancel",
        "rev" => "reversed",
        "min_by_key" => "min_by",
        "max_by_key" => "max_by",
        "read_to_string" | "read_file" => "read_text",
        "read" => "read_bytes",
        "write" | "write_file" => "write_text",
        "write_all" => "write_bytes",
        "sync_all" | "sync_data" | "fsync" => "sync",
        "read_dir" | "listdir" => "list_dir",
        "remove_file" | "unlink" => "remove",
        "mkdir" => "create_dir",
        "var" | "getenv" => "env",
        "cpu_count" | "available_parallelism" => "thread_count",
        "basename" => "file_name",
        "dirname" => "parent",
        _ => return None,
    })
}

/// `1 field`, `2 fields`.
pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first few names, in backticks.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| format!("`{name}`")).collect();
    shown.join(", ") + if names.next().is_some() { " and more" } else { "" }
}
