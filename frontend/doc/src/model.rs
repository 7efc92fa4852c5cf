//! What a reference says, apart from how it is laid out.

use bide_syntax::Span;

use crate::code::Code;

/// The name of the library, as a package.
pub const STD: &str = "std";
/// The name of the library's module whose names are always in scope.
pub const CORE: &str = "core";

pub struct Reference {
    /// The first is the one that the reference is about. The others are those that it can use.
    pub(crate) packages: Vec<Package>,
    /// The names of the first package's public items that have no doc comment. A field or variant needs none.
    pub undocumented: Vec<Span>,
}

pub(crate) struct Package {
    pub name: String,
    /// Only those that have something public.
    pub modules: Vec<Module>,
}

#[derive(Default)]
pub(crate) struct Module {
    /// As an `import` spells it, or `CORE`.
    pub name: String,
    /// Whether it is the library's core. A package may have the same name.
    pub is_core: bool,
    pub doc: String,
    /// Functions, globals, aliases and the names that it passes on, in source order.
    pub entries: Vec<Entry>,
    /// Types and traits, by name.
    pub sections: Vec<Section>,
}

impl Module {
    /// What a program writes before the module's names.
    pub fn prefix(&self) -> String {
        if self.is_core { String::new() } else { format!("{}.", self.name.rsplit('.').next().unwrap_or_default()) }
    }
}

/// What a link leads to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    /// The span is that of the name in the declaration.
    Declared(Span),
    BuiltIn(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Struct,
    Enum,
    Trait,
    BuiltIn,
    Function,
    Method,
    /// A use of a type that has its own syntax, such as an operator.
    Syntax,
    Global,
    Alias,
    Reexport,
    Field,
    Variant,
}

/// A type or a trait, with its members.
pub(crate) struct Section {
    pub kind: Kind,
    pub name: String,
    pub target: Target,
    /// It is empty for a type that no program can name.
    pub declaration: Code,
    pub doc: String,
    /// Fields or variants.
    pub parts: Vec<Entry>,
    pub methods: Vec<Entry>,
    /// The traits that a type implements, or the types that implement a trait.
    pub implementations: Vec<Implementation>,
}

pub(crate) struct Implementation {
    pub name: Code,
    /// The bounds of the `impl`.
    pub bounds: Code,
}

pub(crate) struct Entry {
    pub kind: Kind,
    pub name: String,
    /// That of its name.
    pub span: Span,
    /// The words before a function's name, such as `nothrow fn`.
    pub keywords: String,
    /// Its declaration, and any syntax that calls it.
    pub forms: Vec<Code>,
    /// The bounds of the `impl` that it is in.
    pub bounds: Code,
    /// The type of that `impl`, if it is narrower than the section's own, as `List[u8]` is.
    pub only_for: Code,
    pub doc: String,
    /// It is empty for anything but a function.
    pub effects: Vec<Effect>,
}

/// One statement about what a function can do.
#[derive(PartialEq)]
pub(crate) enum Effect {
    NeverWaits,
    Waits,
    WaitingDepends,
    NeverThrows,
    Throws(Vec<Code>),
    ThrowsAny,
    ErrorsDepend,
    /// Both its waiting and its errors.
    AllDepends,
}

impl Effect {
    /// The types of `Throws` follow its words.
    pub fn words(&self) -> &'static str {
        match self {
            Effect::NeverWaits => "never waits",
            Effect::Waits => "can wait",
            Effect::WaitingDepends => "waiting depends on its arguments",
            Effect::NeverThrows => "never throws",
            Effect::Throws(_) => "throws",
            Effect::ThrowsAny => "throws any error",
            Effect::ErrorsDepend => "errors depend on its arguments",
            Effect::AllDepends => "depends on its arguments",
        }
    }

    pub fn errors(&self) -> &[Code] {
        if let Effect::Throws(errors) = self { errors } else { &[] }
    }
}
