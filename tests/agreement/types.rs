//! The types of generated programs, and the choice of those that one program uses. All are copyable.

use std::fmt;
use std::rc::Rc;

use crate::program::{Generator, commas};

const INTEGERS: [Integer; 8] = {
    const fn of(bits: u32, signed: bool) -> Integer {
        Integer { bits, signed }
    }
    [of(8, true), of(16, true), of(32, true), of(64, true), of(8, false), of(16, false), of(32, false), of(64, false)]
};
pub const INT: Type = Type::Integer(Integer { bits: 64, signed: true });
const MAX_PARTS: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub struct Integer {
    pub bits: u32,
    pub signed: bool,
}

#[derive(Clone, PartialEq)]
pub enum Type {
    Integer(Integer),
    Float(u32),
    Bool,
    Char,
    Str,
    Tuple(Rc<[Type]>),
    Option(Rc<Type>),
    List(Rc<Type>),
    Map(Rc<Type>, Rc<Type>),
    Struct(usize, Rc<[Type]>),
    Enum(usize, Rc<[Vec<Type>]>),
    /// In a variant, its own enum. Only the last variant has it, and once, so that values grow linearly.
    Itself(usize),
}

impl Generator {
    /// Adds a compound type to those in use, and gives its declaration if it needs one.
    pub fn declare_type(&mut self) -> String {
        let id = self.fresh();
        let ty = match self.rng.u8(0..12) {
            0..4 => Type::Struct(id, self.parts(0).into()),
            4..6 => Type::Tuple(self.parts(2).into()),
            6..9 => {
                let mut variants = self.several(1..=4, |g| g.parts(0));
                if self.chance(40) {
                    variants.push(vec![self.scalar(), Type::Itself(id), self.scalar()]);
                }
                Type::Enum(id, variants.into())
            }
            9 => Type::Option(self.any_type().into()),
            10 => Type::List(self.any_type().into()),
            _ => Type::Map(if self.chance(50) { Type::Str } else { self.integer() }.into(), self.any_type().into()),
        };
        self.types.push(ty.clone());
        match &ty {
            Type::Struct(_, fields) => {
                let field = |(ty, n): (&Type, u32)| match ty.default() {
                    Some(value) => format!("f{n}: {ty} = {value}"),
                    None => format!("f{n}: {ty}"),
                };
                format!("struct {ty} {{ {} }}\n", commas(fields.iter().zip(0..).map(field)))
            }
            Type::Enum(_, variants) => {
                format!("enum {ty} {{ {} }}\n", commas(variants.iter().zip(0..).map(|(parts, n)| variant(n, parts))))
            }
            _ => String::new(),
        }
    }

    pub fn any_type(&mut self) -> Type {
        let compound = self.rng.choice(&self.types).cloned();
        compound.filter(|_| self.chance(40)).unwrap_or_else(|| self.scalar())
    }

    pub fn scalar(&mut self) -> Type {
        match self.rng.u8(0..16) {
            0..9 => self.integer(),
            9..13 => Type::Float(self.pick(&[32, 64])),
            _ => self.pick(&[Type::Bool, Type::Char, Type::Str]),
        }
    }

    pub fn integer(&mut self) -> Type {
        Type::Integer(self.pick(&INTEGERS))
    }

    /// Mostly few, where the calling conventions differ most.
    fn parts(&mut self, least: usize) -> Vec<Type> {
        let (most, mut weight) = (self.pick(&[2, 3, 5, MAX_PARTS]), 0);
        self.several(least..=most, |g| {
            let part = g.any_type();
            weight += part.weight();
            if weight <= MAX_PARTS { part } else { g.scalar() }
        })
    }
}

impl Type {
    /// The fields of a struct or tuple, each with what follows its dot.
    pub fn fields(&self) -> Vec<(String, Type)> {
        let (prefix, parts): (_, &[Type]) = match self {
            Type::Struct(_, parts) => ("f", parts),
            Type::Tuple(parts) => ("", parts),
            _ => ("", &[]),
        };
        parts.iter().zip(0..).map(|(part, n)| (format!("{prefix}{n}"), part.clone())).collect()
    }

    /// The default that a struct's field of this type is declared with.
    pub fn default(&self) -> Option<&'static str> {
        match self {
            Type::Integer(_) => Some("opaque(7)"),
            Type::Str => Some("clip(\"a default that needs the heap\" + \".\")"),
            Type::Option(_) => Some("None"),
            Type::List(_) => Some("[]"),
            Type::Map(..) => Some("[:]"),
            _ => None,
        }
    }

    /// The type of a variant's part.
    pub fn within<'a>(&'a self, owner: &'a Type) -> &'a Type {
        if matches!(self, Type::Itself(_)) { owner } else { self }
    }

    /// About how many scalars a literal holds.
    fn weight(&self) -> usize {
        let total = |parts: &[Type]| parts.iter().map(Type::weight).sum();
        match self {
            Type::Tuple(parts) | Type::Struct(_, parts) => total(parts),
            Type::Enum(_, variants) => variants.iter().map(|parts| total(parts)).max().unwrap_or(0),
            Type::Option(inner) => inner.weight(),
            Type::List(inner) | Type::Map(_, inner) => 3 * inner.weight(),
            _ => 1,
        }
    }
}

/// A variant as it is declared, built or matched.
pub fn variant(index: usize, parts: &[impl fmt::Display]) -> String {
    if parts.is_empty() { format!("V{index}") } else { format!("V{index}({})", commas(parts)) }
}

impl Integer {
    pub fn min(self) -> i128 {
        if self.signed { -self.max() - 1 } else { 0 }
    }

    pub fn max(self) -> i128 {
        (1 << (self.bits - u32::from(self.signed))) - 1
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Integer(Integer { bits, signed }) => write!(f, "{}{bits}", if *signed { 'i' } else { 'u' }),
            Type::Float(bits) => write!(f, "f{bits}"),
            Type::Bool => write!(f, "bool"),
            Type::Char => write!(f, "char"),
            Type::Str => write!(f, "str"),
            Type::Tuple(parts) => write!(f, "({})", commas(parts.iter())),
            Type::Option(inner) => write!(f, "{inner}?"),
            Type::List(item) => write!(f, "List[{item}]"),
            Type::Map(key, value) => write!(f, "Map[{key}, {value}]"),
            Type::Struct(id, _) => write!(f, "S{id}"),
            Type::Enum(id, _) | Type::Itself(id) => write!(f, "E{id}"),
        }
    }
}
