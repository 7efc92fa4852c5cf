//! What a library offers to its hosts, as plain data for the generators of bindings.

#[derive(Clone, Debug, Default)]
pub struct Interface {
    pub exports: Vec<Export>,
    pub objects: Vec<ObjectType>,
    /// Every type in the `throws` of some export. An outcome names one by its position.
    pub thrown: Vec<ThrownType>,
    /// Every struct and enum that the exports reach. They may refer to each other in cycles.
    pub types: Vec<NamedType>,
}

#[derive(Clone, Debug)]
pub struct Export {
    pub name: String,
    /// Of its descriptor.
    pub symbol: String,
    /// The object in whose `impl` it is. It is a method if its first parameter is `self`.
    pub object: Option<usize>,
    /// The lines of its `///` comment, without the slashes.
    pub doc: String,
    pub params: Vec<(String, HostType)>,
    /// For a stream, the type of an item.
    pub result: HostType,
    pub kind: ExportKind,
}

/// An `export struct`.
#[derive(Clone, Debug)]
pub struct ObjectType {
    /// No other object, struct or enum of the interface has it.
    pub name: String,
    /// Of the descriptor that closes one.
    pub symbol: String,
    pub doc: String,
}

#[derive(Clone, Debug)]
pub struct ThrownType {
    /// No other thrown type has it.
    pub name: String,
    /// `void` if the type cannot cross.
    pub value: HostType,
}

/// What a call does with an object. `std/core/host_object.bide` mirrors this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Shared,
    Exclusive,
    /// The object changes hands. As a parameter, its handle is closed by the call.
    Consumed,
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
    Duration,
    Map(Box<HostType>, Box<HostType>),
    Set(Box<HostType>),
    /// An index into `Interface::objects`. It is a whole parameter, result or item, or a result or item in an option.
    Object(usize, Access),
    /// A host's function, with its parameters and its result. It is a whole parameter.
    Function(Vec<HostType>, Box<HostType>),
    /// A host's stream of these items. It is a whole parameter.
    Stream(Box<HostType>),
    /// A whole result.
    Task(Box<HostType>),
}

impl HostType {
    pub(crate) fn given_object(index: usize) -> HostType {
        HostType::Object(index, Access::Consumed)
    }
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
    /// In the order of their tags.
    Enum(Vec<Variant>),
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: String,
    /// A field with no name of its own has its position for one.
    pub fields: Vec<(String, HostType)>,
}

impl Variant {
    pub fn has_names(&self) -> bool {
        self.fields.first().is_some_and(|(name, _)| name != "0")
    }
}
