//! Writes a library's Python module: `support.py`, then a class for each type and a function for each export.
//!
//! Every global of the support code starts with an underscore, so an export may take the name of a builtin.

use std::collections::HashSet;

use bide_passes::{Export, ExportKind, HostType, Interface, NamedType, Shape};
use unicode_normalization::UnicodeNormalization;

use super::scope::Scope;
use super::shared_object;

const SUPPORT: &str = include_str!("support.py");
const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    BideError Some _exports _library _result";
const DATACLASS: &str = "@_dataclasses.dataclass(slots=True)";

pub fn generate(library: &str, interface: &Interface) -> Result<String, String> {
    let module = Module::new(interface);
    let mut parts = vec![SUPPORT.trim_end().to_string()];
    parts.extend(interface.types.iter().zip(&module.types).map(|(named, class)| module.class(named, class)));
    parts.extend(interface.exports.iter().enumerate().map(|(index, export)| module.function(index, export)));

    let mut tables = format!("_library = _Library({})\n", quoted(&shared_object(library)));
    for (named, class) in interface.types.iter().zip(&module.types) {
        tables += &format!("_named[{}] = {}\n", class.name, module.named_codec(named, class));
    }
    tables += "_exports: _abc.Sequence[_Export] = [\n";
    for export in &interface.exports {
        tables += &format!("    {},\n", module.descriptor(library, export));
    }
    parts.push(tables + "]\n");
    Ok(parts.join("\n\n\n"))
}

/// The Python names of all that the interface declares.
struct Module {
    /// What no name in any scope may be.
    reserved: Scope,
    functions: Vec<String>,
    types: Vec<Class>,
    /// The names that may hide a builtin from a type hint.
    declared: HashSet<String>,
}

struct Class {
    name: String,
    /// Its fields, or its variants.
    members: Vec<String>,
    /// The global under which each variant is defined.
    variants: Vec<String>,
}

impl Module {
    fn new(interface: &Interface) -> Module {
        let words = SUPPORT.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.starts_with('_'));
        let reserved = Scope::without(KEYWORDS.split_whitespace().chain(words));
        let mut globals = reserved.clone();
        let functions = globals.claim(interface.exports.iter().map(|export| identifier(&export.name)));
        let names = globals.claim(interface.types.iter().map(|named| identifier(&named.name)));
        let class = |(named, name): (&NamedType, String)| match &named.shape {
            Shape::Struct(fields) => Class { name, members: locals(&reserved, fields), variants: Vec::new() },
            Shape::Enum(variants) => {
                let variants: &Vec<(String, Vec<HostType>)> = &variants.iter().map(|it| (it.name.clone(), it.fields.iter().map(|f| f.1.clone()).collect())).collect();
                let members = locals(&reserved, variants);
                let variants = globals.claim(members.iter().map(|variant| format!("{name}_{variant}")));
                Class { name, members, variants }
            }
        };
        let types: Vec<_> = interface.types.iter().zip(names).map(class).collect();
        let in_classes = types.iter().flat_map(|class| class.members.iter().chain([&class.name]));
        let declared = functions.iter().chain(in_classes).cloned().collect();
        Module { reserved, functions, types, declared }
    }

    fn class(&self, named: &NamedType, class: &Class) -> String {
        let (name, doc) = (&class.name, docstring(&named.doc));
        match &named.shape {
            Shape::Struct(fields) => {
                let fields = class.members.iter().cloned().zip(fields.iter().map(|(_, ty)| ty));
                self.dataclass(name, doc, fields)
            }
            Shape::Enum(variants) => {
                let variants: &Vec<(String, Vec<HostType>)> = &variants.iter().map(|it| (it.name.clone(), it.fields.iter().map(|f| f.1.clone()).collect())).collect();
                let mut text = format!("class {name}:\n{doc}    __slots__ = ()");
                for (member, global) in class.members.iter().zip(&class.variants) {
                    text += &format!("\n    {member}: _typing.TypeAlias = {}", quoted(global));
                }
                for (global, (_, fields)) in class.variants.iter().zip(variants) {
                    let field = |at| if fields.len() == 1 { "value".to_string() } else { format!("item{at}") };
                    text += "\n\n\n";
                    text += &self.dataclass(&format!("{global}({name})"), String::new(), (1..).map(field).zip(fields));
                }
                text
            }
        }
    }

    fn dataclass<'a>(&self, head: &str, doc: String, fields: impl Iterator<Item = (String, &'a HostType)>) -> String {
        let body = fields.fold(doc, |body, (name, ty)| body + &format!("    {name}: {}\n", self.hint(ty)));
        format!("{DATACLASS}\nclass {head}:\n{}", if body.is_empty() { "    pass" } else { body.trim_end() })
    }

    fn function(&self, index: usize, export: &Export) -> String {
        let names = locals(&self.reserved, &export.params);
        let params = list(names.iter().zip(&export.params).map(|(name, (_, ty))| format!("{name}: {}", self.hint(ty))));
        let result = if returns_nothing(export) { "None".to_string() } else { self.hint(&export.result) };
        let (define, wait, method, result) = match export.kind {
            ExportKind::Async => ("async def", "await ", "call", result),
            ExportKind::Plain => ("def", "", "plain", result),
            ExportKind::Stream => ("def", "", "stream", format!("_abc.AsyncGenerator[{result}, None]")),
        };
        let (name, doc, arguments) = (&self.functions[index], docstring(&export.doc), names.join(", "));
        format!(
            "{define} {name}({params}) -> {result}:\n{doc}    \
             _result: {result} = {wait}_exports[{index}].{method}(_exports[{index}].encode({arguments}))\n    \
             return _result"
        )
    }

    fn descriptor(&self, library: &str, export: &Export) -> String {
        let names = locals(&self.reserved, &export.params);
        let param = |(name, (_, ty)): (&String, &(String, HostType))| format!("{}: {}", quoted(name), self.codec(ty));
        let params = list(names.iter().zip(&export.params).map(param));
        let result = if returns_nothing(export) { "_nothing".to_string() } else { self.codec(&export.result) };
        format!("_Export(_library, {}, {{{params}}}, {result})", quoted(&format!("{library}_{}", export.name)))
    }

    fn named_codec(&self, named: &NamedType, class: &Class) -> String {
        match &named.shape {
            Shape::Struct(fields) => {
                format!("_struct_of({}, [{}])", class.name, self.codecs(fields.iter().map(|(_, ty)| ty)))
            }
            Shape::Enum(variants) => {
                let variants: &Vec<(String, Vec<HostType>)> = &variants.iter().map(|it| (it.name.clone(), it.fields.iter().map(|f| f.1.clone()).collect())).collect();
                let variants = variants.iter().enumerate().map(|(tag, (_, fields))| {
                    format!("{}: ({}, [{}])", quoted(&class.members[tag]), class.variants[tag], self.codecs(fields))
                });
                format!("_enum_of({}, {{{}}})", class.name, list(variants))
            }
        }
    }

    fn codecs<'a>(&self, types: impl IntoIterator<Item = &'a HostType>) -> String {
        list(types.into_iter().map(|ty| self.codec(ty)))
    }

    fn codec(&self, ty: &HostType) -> String {
        match ty {
            HostType::Int { bits, signed } => format!("_{}{bits}", if *signed { 'i' } else { 'u' }),
            HostType::Float { bits } => format!("_f{bits}"),
            HostType::Bool => "_bool".into(),
            HostType::Str => "_str".into(),
            HostType::Bytes => "_bytes".into(),
            HostType::Option(inner) if matches!(**inner, HostType::Option(_)) => {
                format!("_option(_some({}))", self.codec(inner))
            }
            HostType::Option(inner) => format!("_option({})", self.codec(inner)),
            HostType::List(item) => format!("_list({})", self.codec(item)),
            HostType::Tuple(fields) => format!("_tuple([{}])", self.codecs(fields)),
            HostType::Named(index) => format!("_named[{}]", self.types[*index].name),
            _ => todo!(),
        }
    }

    fn hint(&self, ty: &HostType) -> String {
        let builtin = |name: &str| if self.declared.contains(name) { format!("_py.{name}") } else { name.to_string() };
        match ty {
            HostType::Int { .. } => builtin("int"),
            HostType::Float { .. } => builtin("float"),
            HostType::Bool => builtin("bool"),
            HostType::Str => builtin("str"),
            HostType::Bytes => builtin("bytes"),
            HostType::Option(inner) if matches!(**inner, HostType::Option(_)) => {
                format!("Some[{}] | None", self.hint(inner))
            }
            HostType::Option(inner) => format!("{} | None", self.hint(inner)),
            HostType::List(item) => format!("{}[{}]", builtin("list"), self.hint(item)),
            HostType::Tuple(fields) if fields.is_empty() => format!("{}[()]", builtin("tuple")),
            HostType::Tuple(fields) => format!("{}[{}]", builtin("tuple"), list(fields.iter().map(|ty| self.hint(ty)))),
            HostType::Named(index) => self.types[*index].name.clone(),
            _ => todo!(),
        }
    }
}

fn returns_nothing(export: &Export) -> bool {
    export.kind != ExportKind::Stream && export.result == HostType::Tuple(Vec::new())
}

fn locals<T>(reserved: &Scope, declared: &[(String, T)]) -> Vec<String> {
    reserved.clone().claim(declared.iter().map(|(name, _)| identifier(name)))
}

/// Python compares names in NFKC, and gives a meaning to those that start with two underscores.
fn identifier(name: &str) -> String {
    let name: String = name.nfkc().collect();
    if name.starts_with("__") { format!("_0{}", &name[1..]) } else { name }
}

fn docstring(doc: &str) -> String {
    let lines: Vec<_> = doc.trim().lines().map(|line| escaped(line.strip_prefix(' ').unwrap_or(line))).collect();
    if lines.is_empty() { String::new() } else { format!("    \"\"\"{}\"\"\"\n", lines.join("\n    ")) }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\x{:02x}", u32::from(c)),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
