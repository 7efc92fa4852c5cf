//! What a library offers to its hosts, as plain data for the generators of bindings.

#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub exports: Vec<Export>,
    /// Every struct and enum that the exports reach. They may refer to each other in cycles.
    pub types: Vec<NamedType>,
}

#[derive(Clone, Debug)]
pub struct Export {
    /// Its descriptor's symbol is the library's name, `_`, and this.
    pub name: String,
    /// The lines of its `///` comment, without the slashes.
    pub doc: String,
    pub params: Vec<(String, HostType)>,
    /// For a stream, the type of an item.
    pub result: HostType,
    pub kind: ExportKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportKind {
    Async,
    /// `nosuspend`: it runs on the caller's thread.
    Plain,
    Stream,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum HostType {
    Int {
        bits: u8,
        signed: bool,
    },
    Float {
        bits: u8,
    },
    Bool,
    Str,
    /// `List[u8]`, which is never given as a `List`.
    Bytes,
    Option(Box<HostType>),
    List(Box<HostType>),
    /// `void` is the empty tuple.
    Tuple(Vec<HostType>),
    /// An index into `Interface::types`.
    Named(usize),
}

#[derive(Clone, Debug)]
pub struct NamedType {
    /// An identifier that no other type of the interface has: `Point`, or `Pair_int_str` for `Pair[int, str]`.
    pub name: String,
    pub doc: String,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub enum Shape {
    Struct(Vec<(String, HostType)>),
    /// Each variant's name and fields, in the order of their tags.
    Enum(Vec<(String, Vec<HostType>)>),
}
