//! The C# type of each value that crosses, and the code that writes and reads one.

use bide_passes::{Access, HostType};

use super::{Binding, GENERIC};
use crate::bind::list;

pub fn is_void(ty: &HostType) -> bool {
    matches!(ty, HostType::Tuple(fields) if fields.is_empty())
}

/// An expression that takes the handle of an object from `_r`.
pub fn read_handle(object: usize) -> String {
    format!("_r.Handle(_bide::Library.Close{object})")
}

impl Binding {
    pub fn name(&self, ty: &HostType) -> String {
        match ty {
            HostType::Int { bits: 8, signed } => if *signed { "sbyte" } else { "byte" }.into(),
            HostType::Int { bits, signed } => {
                let name = if *bits == 16 {
                    "short"
                } else if *bits == 32 {
                    "int"
                } else {
                    "long"
                };
                format!("{}{name}", if *signed { "" } else { "u" })
            }
            HostType::Float { bits } => if *bits == 32 { "float" } else { "double" }.into(),
            HostType::Bool => "bool".into(),
            HostType::Str => "string".into(),
            HostType::Bytes => "byte[]".into(),
            HostType::Option(inner) => self.present(inner) + "?",
            HostType::List(item) => format!("{GENERIC}.IReadOnlyList<{}>", self.name(item)),
            HostType::Tuple(fields) => match &fields[..] {
                [] => "global::System.ValueTuple".into(),
                [only] => format!("global::System.ValueTuple<{}>", self.name(only)),
                _ => format!("({})", list(fields.iter().map(|ty| self.name(ty)))),
            },
            HostType::Named(index) => format!("global::{}.{}", self.class, self.types[*index]),
            HostType::Duration => "global::System.TimeSpan".into(),
            HostType::Map(key, value) => {
                format!("{GENERIC}.IReadOnlyDictionary<{}, {}>", self.name(key), self.name(value))
            }
            HostType::Set(item) => format!("{GENERIC}.IReadOnlySet<{}>", self.name(item)),
            HostType::Object(index, _) => format!("global::{}.{}", self.class, self.objects[*index]),
            HostType::Stream(item) => format!("{GENERIC}.IAsyncEnumerable<{}>", self.name(item)),
            HostType::Task(value) => format!("global::{}.{}<{}>", self.class, self.task, self.name(value)),
            HostType::Function(..) => unreachable!("a function is a whole parameter, and each overload names it"),
        }
    }

    /// The type of an option's value when it is there.
    fn present(&self, inner: &HostType) -> String {
        let name = self.name(inner);
        if matches!(inner, HostType::Option(_)) { format!("global::{}.Some<{name}>", self.class) } else { name }
    }

    fn write_present(&self, inner: &HostType, value: &str, prefix: &str) -> String {
        let unwrap = if matches!(inner, HostType::Option(_)) { ".Value" } else { "" };
        self.write(inner, &format!("{value}{unwrap}"), prefix)
    }

    fn read_present(&self, inner: &HostType) -> String {
        let value = self.read(inner);
        if matches!(inner, HostType::Option(_)) { format!("new {}({value})", self.present(inner)) } else { value }
    }

    /// Statements that append `value` to `_w`. Their variables start with `prefix`, which is theirs alone.
    pub fn write(&self, ty: &HostType, value: &str, prefix: &str) -> String {
        let local = format!("{prefix}x");
        match ty {
            HostType::Int { .. } | HostType::Float { .. } => format!("_w.Number({value});"),
            HostType::Bool => format!("_w.Bool({value});"),
            HostType::Str => format!("_w.Str({value});"),
            HostType::Bytes => format!("_w.Bytes({value});"),
            HostType::Option(inner) => {
                let inner = self.write_present(inner, &local, &local);
                format!("if ({value} is {{ }} {local}) {{ _w.Bool(true); {inner} }} else _w.Bool(false);")
            }
            HostType::List(item) | HostType::Set(item) => {
                format!(
                    "_w.Count({value}); foreach (var {local} in {value}) {{ {} }}",
                    self.write(item, &local, &local)
                )
            }
            HostType::Tuple(fields) => {
                let field = |(at, ty)| self.write(ty, &format!("{value}.Item{at}"), &format!("{prefix}_{at}"));
                (1..).zip(fields).map(field).collect::<Vec<_>>().join(" ")
            }
            HostType::Named(index) => format!("_bide::Library.Write{index}(_w, {value});"),
            HostType::Duration => format!("_w.Duration({value});"),
            HostType::Map(key, item) => {
                let key = self.write(key, &format!("{local}.Key"), &format!("{local}k"));
                let item = self.write(item, &format!("{local}.Value"), &local);
                format!("_w.Count({value}); foreach (var {local} in {value}) {{ {key} {item} }}")
            }
            HostType::Object(_, access) => {
                format!("_w.Object({value}, _w.Present({value})._handle, isGiven: {});", *access == Access::Consumed)
            }
            HostType::Stream(item) => {
                format!("_w.Stream({value}, static (_w, {local}) => {{ {} }});", self.write(item, &local, &local))
            }
            HostType::Function(..) => unreachable!("a function is a whole parameter, and each overload writes it"),
            HostType::Task(_) => unreachable!("a task is only ever a result"),
        }
    }

    /// An expression that takes a value from `_r`.
    pub fn read(&self, ty: &HostType) -> String {
        match ty {
            HostType::Int { .. } | HostType::Float { .. } => format!("_r.Number<{}>()", self.name(ty)),
            HostType::Bool => "_r.Bool()".into(),
            HostType::Str => "_r.Str()".into(),
            HostType::Bytes => "_r.Bytes()".into(),
            HostType::Option(inner) => {
                format!("(_r.Bool() ? {} : default({}))", self.read_present(inner), self.name(ty))
            }
            HostType::List(item) => format!("_r.List<{}>(static _r => {})", self.name(item), self.read(item)),
            HostType::Tuple(fields) => {
                let constructor = if fields.len() < 2 { format!("new {}", self.name(ty)) } else { String::new() };
                format!("{constructor}({})", list(fields.iter().map(|ty| self.read(ty))))
            }
            HostType::Named(index) => format!("_bide::Library.Read{index}(_r)"),
            HostType::Duration => "_r.Duration()".into(),
            HostType::Map(key, value) => format!(
                "_r.Map<{}, {}>(static _r => {}, static _r => {})",
                self.name(key),
                self.name(value),
                self.read(key),
                self.read(value)
            ),
            HostType::Set(item) => format!("_r.Set<{}>(static _r => {})", self.name(item), self.read(item)),
            HostType::Object(index, _) => format!("new {}({})", self.name(ty), read_handle(*index)),
            HostType::Task(value) => format!("new {}(_r, static _r => {})", self.name(ty), self.read(value)),
            HostType::Function(..) | HostType::Stream(_) => unreachable!("these are only ever parameters"),
        }
    }
}
