//! Writes a library's Python module: `support.py`, a class for each type, a function for each export, and the table
//! that leads the extension in `python.c`.
//!
//! Every global of the support code starts with an underscore, so an export may take the name of a builtin.

use std::collections::{HashMap, HashSet};

use bide_passes::{Export, ExportKind, HostType, Interface, Shape, Variant};
use unicode_normalization::UnicodeNormalization;

use super::scope::Scope;
use super::{list, shared_object};

const SUPPORT: &str = include_str!("support.py");
const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    BideError Some _result";
/// The files of the extension, which is the same for every library. `python.c` includes the others.
pub const EXTENSION_SOURCES: [(&str, &str); 3] = [
    ("python.c", include_str!("python.c")),
    ("python_abi.h", include_str!("python_abi.h")),
    ("python_values.h", include_str!("python_values.h")),
];
const HANDLE: HostType = HostType::Int { bits: 64, signed: false };
const VOID: HostType = HostType::Tuple(Vec::new());

/// Each library has a copy of its own, so that those of different compilers can share a folder.
pub fn extension_file(library: &str) -> String {
    format!("{library}.bide.abi3.so")
}

pub fn generate(library: &str, interface: &Interface) -> String {
    let module = Module::new(interface);
    let mut table = Table::new(&module);
    let mut parts = vec![SUPPORT.trim_end().to_string()];
    parts.extend((0..interface.types.len()).map(|index| module.class(index)));
    parts.extend((0..interface.thrown.len()).map(|index| module.exception(index)));
    parts.extend((0..interface.objects.len()).map(|index| module.object(index, &mut table)));
    parts
        .extend(module.exports_of(None).zip(&module.functions).map(|(it, name)| module.function(name, it, &mut table)));

    let mut end = String::new();
    if interface.exports.iter().any(|export| matches!(export.result, HostType::Task(_))) {
        end += &format!("{} = _Task\n", module.task);
    }
    for (named, class) in interface.types.iter().zip(&module.types) {
        let Shape::Enum(variants) = &named.shape else { continue };
        for ((variant, member), global) in variants.iter().zip(&class.members).zip(&class.variants) {
            let fields = module.variant_fields(variant);
            let aliases =
                list(aliases(&fields).map(|(alias, at)| format!("{}: {}", quoted(&alias), quoted(&fields[at]))));
            end += &format!("_add_variant({}, {}, {global}, {{{aliases}}})\n", class.name, quoted(member));
        }
    }
    for (thrown, name) in interface.thrown.iter().zip(&module.exceptions) {
        end += &format!("_thrown.append(({name}, {}))\n", table.result(&thrown.value));
    }
    for (index, class) in module.types.iter().enumerate() {
        if let Some(exception) = module.exception_of(index) {
            end += &format!("_py.setattr({}, \"Error\", {exception})\n", class.name);
        }
    }
    let plain = module.exports_of(None).zip(&module.functions).filter(|(it, _)| it.kind == ExportKind::Plain);
    let shortcuts: String = plain.map(|(it, name)| format!("_shorten({name}, {})\n", table.export(it))).collect();
    let rows: String = table.rows.iter().enumerate().map(|(at, row)| format!("    {row},  # {at}\n")).collect();
    let (file, extension) = (quoted(&shared_object(library)), quoted(&extension_file(library)));
    parts.push(format!("{end}_load({file}, {extension}, [\n{rows}])\n{shortcuts}"));
    parts.join("\n\n\n")
}

/// The Python names of all that the interface declares.
struct Module<'a> {
    interface: &'a Interface,
    /// What no name in any scope may be.
    reserved: Scope,
    /// Of the exports that belong to no object.
    functions: Vec<String>,
    types: Vec<Class>,
    objects: Vec<Class>,
    exceptions: Vec<String>,
    task: String,
    /// The names that may hide a builtin from a type hint.
    declared: HashSet<String>,
}

struct Class {
    name: String,
    /// Its fields, its variants or its methods.
    members: Vec<String>,
    /// The global under which each variant is defined.
    variants: Vec<String>,
}

/// Where a type hint stands.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Value,
    /// A whole argument, which may be of more types than a result.
    Argument,
}

impl<'a> Module<'a> {
    fn new(interface: &'a Interface) -> Self {
        let words = SUPPORT.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.starts_with('_'));
        let reserved = Scope::without(KEYWORDS.split_whitespace().chain(words));
        let exports_of = |object| {
            interface
                .exports
                .iter()
                .filter(move |export| export.object == object)
                .map(|export| identifier(&export.name))
        };
        let mut globals = reserved.clone();
        let functions = globals.claim(exports_of(None));
        let names = globals.claim(interface.types.iter().map(|named| identifier(&named.name)));
        let object_names = globals.claim(interface.objects.iter().map(|object| identifier(&object.name)));
        let mut types = Vec::new();
        for (named, name) in interface.types.iter().zip(names) {
            types.push(match &named.shape {
                Shape::Struct(fields) => Class { name, members: locals(&reserved, fields), variants: Vec::new() },
                Shape::Enum(variants) => {
                    let members = reserved.clone().claim(variants.iter().map(|variant| identifier(&variant.name)));
                    let variants = globals.claim(members.iter().map(|variant| format!("{name}_{variant}")));
                    Class { name, members, variants }
                }
            });
        }
        let mut methods = reserved.clone();
        methods.claim(["close", "aclose"].map(String::from));
        let object =
            |(index, name)| Class { name, members: methods.clone().claim(exports_of(Some(index))), variants: vec![] };
        let objects: Vec<_> = object_names.into_iter().enumerate().map(object).collect();
        let exceptions = globals.claim(interface.thrown.iter().map(|thrown| exception_name(&thrown.name)));
        let task = globals.claim(["Task".to_string()]).remove(0);
        let in_classes = types.iter().chain(&objects).flat_map(|class| class.members.iter().chain([&class.name]));
        let fields = interface.types.iter().flat_map(|named| fields(&named.shape)).map(|(name, _)| name);
        let params = interface.exports.iter().flat_map(|export| &export.params).map(|(name, _)| name);
        let declared = functions.iter().chain(in_classes).chain(fields).chain(params).cloned().collect();
        Module { interface, reserved, functions, types, objects, exceptions, task, declared }
    }

    fn exports_of(&self, object: Option<usize>) -> impl Iterator<Item = &'a Export> {
        self.interface.exports.iter().filter(move |export| export.object == object)
    }

    fn variant_fields(&self, variant: &Variant) -> Vec<String> {
        let count = variant.fields.len();
        if variant.has_names() {
            return locals(&self.reserved, &variant.fields);
        }
        (0..count).map(|at| positional_name(at, count)).collect()
    }

    /// The exception class that the type offers as its attribute `Error`.
    fn exception_of(&self, index: usize) -> Option<&String> {
        let at = self.interface.thrown.iter().position(|thrown| thrown.value == HostType::Named(index))?;
        self.types[index].members.iter().all(|member| member != "Error").then(|| &self.exceptions[at])
    }

    fn class(&self, index: usize) -> String {
        let (named, class) = (&self.interface.types[index], &self.types[index]);
        let (name, mut start) = (&class.name, docstring(&named.doc));
        if let Some(exception) = self.exception_of(index) {
            start += &format!("    Error: _typing.ClassVar[_py.type[{exception}]]\n");
        }
        let variants = match &named.shape {
            Shape::Struct(fields) => return self.dataclass(name, start, &class.members, fields),
            Shape::Enum(variants) => variants,
        };
        let mut text = format!("class {name}:\n{start}    __slots__ = ()");
        for (member, global) in class.members.iter().zip(&class.variants) {
            text += &format!("\n    {member}: _typing.TypeAlias = {}", quoted(global));
        }
        for (global, variant) in class.variants.iter().zip(variants) {
            let names = self.variant_fields(variant);
            text += "\n\n\n";
            text += &self.dataclass(&format!("{global}({name})"), String::new(), &names, &variant.fields);
            for (alias, at) in aliases(&names) {
                let hint = self.hint(&variant.fields[at].1, Place::Value);
                text += &format!(
                    "\n    if _typing.TYPE_CHECKING:\n        {alias}: {hint} = _dataclasses.field(init=False)"
                );
            }
        }
        text
    }

    fn dataclass(&self, head: &str, start: String, names: &[String], fields: &Fields) -> String {
        let field = |body: String, (name, (_, ty)): (_, &(_, _))| {
            body + &format!("    {name}: {}\n", self.hint(ty, Place::Value))
        };
        let body: String = names.iter().zip(fields).fold(start, field);
        let body = if body.is_empty() { "    pass" } else { body.trim_end() };
        format!("@_dataclasses.dataclass(slots=True)\nclass {head}:\n{body}")
    }

    fn exception(&self, index: usize) -> String {
        let (thrown, name) = (&self.interface.thrown[index], &self.exceptions[index]);
        let doc = docstring(&format!("A thrown `{}`.", thrown.name));
        format!("class {name}(BideError):\n{doc}\n    value: {}", self.result_hint(&thrown.value))
    }

    fn object(&self, index: usize, table: &mut Table) -> String {
        let class = &self.objects[index];
        let mut members = Vec::new();
        for (export, name) in self.exports_of(Some(index)).zip(&class.members) {
            let is_method = export.params.first().is_some_and(|(name, _)| name == "self");
            let makes_one = matches!(export.result, HostType::Object(made, _) if made == index);
            if export.name == "new" && !is_method && makes_one && export.kind != ExportKind::Stream {
                members.push(self.constructor(&class.name, export, table));
            }
            members.push(
                if is_method { "" } else { "@_py.staticmethod\n" }.to_owned() + &self.function(name, export, table),
            );
        }
        let indented = |line: &str| if line.is_empty() { "\n".to_string() } else { format!("    {line}\n") };
        let body = docstring(&self.interface.objects[index].doc)
            + &members.join("\n\n").lines().map(indented).collect::<String>();
        format!("class {}(_Object):\n{}", class.name, if body.is_empty() { "    pass" } else { body.trim_end() })
    }

    fn constructor(&self, class: &str, export: &Export, table: &mut Table) -> String {
        let ((params, arguments), row) = (self.parameters(export), table.export(export));
        let calls_back = export.params.iter().any(|(_, ty)| matches!(ty, HostType::Function(..) | HostType::Stream(_)));
        let body = match export.kind {
            ExportKind::Plain => format!("self._become(_bide.plain(_table[{row}]{arguments}))"),
            _ if calls_back => {
                format!("raise _py.TypeError(\"its callbacks need the event loop, so write `await {class}.new(...)`\")")
            }
            _ => format!("self._become(_block({row}{arguments}))"),
        };
        let params = list(["self".to_string()].into_iter().chain(params));
        format!("def __init__({params}) -> None:\n{}    {body}", docstring(&export.doc))
    }

    /// Each parameter with its hint, and all their names with a comma before each.
    fn parameters(&self, export: &Export) -> (Vec<String>, String) {
        let names = locals(&self.reserved, &export.params);
        let param = |(name, (_, ty)): (&String, &(_, _))| match name.as_str() {
            "self" => name.clone(),
            _ => format!("{name}: {}", self.hint(ty, Place::Argument)),
        };
        (names.iter().zip(&export.params).map(param).collect(), names.iter().map(|name| format!(", {name}")).collect())
    }

    fn function(&self, name: &str, export: &Export, table: &mut Table) -> String {
        let ((params, arguments), row) = (self.parameters(export), table.export(export));
        let (define, call, result) = match export.kind {
            ExportKind::Async => ("async def", format!("await _call({row}"), self.result_hint(&export.result)),
            ExportKind::Plain => ("def", format!("_bide.plain(_table[{row}]"), self.result_hint(&export.result)),
            ExportKind::Stream => {
                let item = self.hint(&export.result, Place::Value);
                ("def", format!("_stream({row}"), format!("_abc.AsyncGenerator[{item}, None]"))
            }
        };
        let (params, doc) = (params.join(", "), docstring(&export.doc));
        let body = format!("    _result: {result} = {call}{arguments})\n    return _result");
        format!("{define} {name}({params}) -> {result}:\n{doc}{body}")
    }

    fn result_hint(&self, ty: &HostType) -> String {
        if *ty == VOID { "None".to_string() } else { self.hint(ty, Place::Value) }
    }

    fn hint(&self, ty: &HostType, place: Place) -> String {
        let builtin = |name: &str| if self.declared.contains(name) { format!("_py.{name}") } else { name.to_string() };
        let inner = |ty| self.hint(ty, Place::Value);
        let is_argument = place == Place::Argument;
        match ty {
            HostType::Int { .. } => builtin("int"),
            HostType::Float { .. } => builtin("float"),
            HostType::Bool => builtin("bool"),
            HostType::Str => builtin("str"),
            HostType::Bytes if is_argument => ["bytes", "bytearray", "memoryview"].map(builtin).join(" | "),
            HostType::Bytes => builtin("bytes"),
            HostType::Duration => "_datetime.timedelta".to_string(),
            HostType::Option(some) if matches!(**some, HostType::Option(_)) => format!("Some[{}] | None", inner(some)),
            HostType::Option(some) => format!("{} | None", self.hint(some, place)),
            HostType::List(item) => format!("{}[{}]", builtin("list"), inner(item)),
            HostType::Tuple(fields) if fields.is_empty() => format!("{}[()]", builtin("tuple")),
            HostType::Tuple(fields) => format!("{}[{}]", builtin("tuple"), list(fields.iter().map(inner))),
            HostType::Map(keys, values) if is_argument => format!("_abc.Mapping[{}, {}]", inner(keys), inner(values)),
            HostType::Map(keys, values) => format!("{}[{}, {}]", builtin("dict"), inner(keys), inner(values)),
            HostType::Set(item) if is_argument => format!("_abc.Set[{}]", inner(item)),
            HostType::Set(item) => format!("{}[{}]", builtin("set"), inner(item)),
            HostType::Named(index) => self.types[*index].name.clone(),
            HostType::Object(index, _) => self.objects[*index].name.clone(),
            HostType::Function(params, result) => {
                let result = if **result == VOID { builtin("object") } else { self.hint(result, Place::Argument) };
                format!("_abc.Callable[[{}], {result} | _abc.Awaitable[{result}]]", list(params.iter().map(inner)))
            }
            HostType::Stream(item) => format!("_abc.AsyncIterable[{0}] | _abc.Iterable[{0}]", self.hint(item, place)),
            HostType::Task(result) => format!("_Task[{}]", self.result_hint(result)),
        }
    }
}

type Fields = [(String, HostType)];

/// The rows of `_load`, whose kinds `python_values.h` explains. A named type's row has its index in the interface.
struct Table<'a> {
    module: &'a Module<'a>,
    rows: Vec<String>,
    positions: HashMap<String, usize>,
}

impl<'a> Table<'a> {
    fn new(module: &'a Module<'a>) -> Self {
        let mut table = Table { module, rows: vec![String::new(); module.types.len()], positions: HashMap::new() };
        for (index, (named, class)) in module.interface.types.iter().zip(&module.types).enumerate() {
            table.rows[index] = match &named.shape {
                Shape::Struct(fields) => row("r", &class.name, &table.fields(fields), &class.members),
                Shape::Enum(variants) => {
                    let variant = |(variant, global): (&Variant, &String)| {
                        let fields = table.fields(&variant.fields);
                        table.add(row("r", global, &fields, &module.variant_fields(variant)))
                    };
                    row("e", &class.name, &variants.iter().zip(&class.variants).map(variant).collect::<Vec<_>>(), &[])
                }
            };
        }
        table
    }

    fn add(&mut self, row: String) -> usize {
        *self.positions.entry(row).or_insert_with_key(|row| {
            self.rows.push(row.clone());
            self.rows.len() - 1
        })
    }

    fn bare(&mut self, kind: &str, parts: &[usize]) -> usize {
        self.add(row(kind, "None", parts, &[]))
    }

    fn converted(&mut self, conversion: &str, part: usize) -> usize {
        self.add(row("c", conversion, &[part], &[]))
    }

    fn fields(&mut self, fields: &Fields) -> Vec<usize> {
        fields.iter().map(|(_, ty)| self.value(ty)).collect()
    }

    fn export(&mut self, export: &Export) -> usize {
        let (mut parts, symbol) = (self.fields(&export.params), quoted(&export.symbol));
        let steps = match &export.result {
            item if export.kind == ExportKind::Stream => Some(("_Handle", self.item(item))),
            HostType::Task(result) => Some(("_Task", self.result(result))),
            _ => None,
        };
        parts.push(match steps {
            Some((class, next)) => {
                // These two rows are new together, so the support code finds the first just before the second.
                let (handle, void) = (self.value(&HANDLE), self.result(&VOID));
                self.add(row(">", &symbol, &[handle, next], &["handle".into()]));
                let closer = self.add(row(".", &symbol, &[handle, void], &["handle".into()]));
                self.converted(&format!("_handle_of({class}, {closer})"), handle)
            }
            None => self.result(&export.result),
        });
        self.add(row("x", &symbol, &parts, &locals(&self.module.reserved, &export.params)))
    }

    fn result(&mut self, ty: &HostType) -> usize {
        if *ty == VOID { self.bare("n", &[]) } else { self.value(ty) }
    }

    /// A step of a stream. The item comes in a tuple, which tells one that is `None` from the end.
    fn item(&mut self, item: &HostType) -> usize {
        self.value(&HostType::Option(Box::new(HostType::Tuple(vec![item.clone()]))))
    }

    fn peer(&mut self, maker: &str, params: &[HostType], result: usize) -> usize {
        let params = self.value(&HostType::Tuple(params.to_vec()));
        self.add(row("p", &format!("_functools.partial({maker}, {params}, {result})"), &[], &[]))
    }

    fn value(&mut self, ty: &HostType) -> usize {
        let parts: Vec<_> = inner_types(ty).into_iter().map(|ty| self.value(ty)).collect();
        match ty {
            HostType::Int { bits, signed } => {
                self.bare(&format!("{}{}", if *signed { 'i' } else { 'u' }, bits / 8), &[])
            }
            HostType::Float { bits } => self.bare(&format!("f{}", bits / 8), &[]),
            HostType::Bool => self.bare("!", &[]),
            HostType::Str => self.bare("s", &[]),
            HostType::Bytes => self.bare("b", &[]),
            HostType::Option(some) if matches!(**some, HostType::Option(_)) => {
                let some = self.converted("_some", parts[0]);
                self.bare("?", &[some])
            }
            HostType::Option(_) => self.bare("?", &parts),
            HostType::List(_) => self.bare("l", &parts),
            HostType::Tuple(_) => self.bare("t", &parts),
            HostType::Named(index) => *index,
            HostType::Duration => {
                let nanoseconds = self.bare("i8", &[]);
                self.converted("_duration", nanoseconds)
            }
            HostType::Map(..) => {
                let entry = self.bare("t", &parts);
                let entries = self.bare("l", &[entry]);
                self.converted("_map", entries)
            }
            HostType::Set(_) => {
                let items = self.bare("l", &parts);
                self.converted("_set", items)
            }
            HostType::Object(index, _) => {
                let (handle, void) = (self.value(&HANDLE), self.result(&VOID));
                let symbol = quoted(&self.module.interface.objects[*index].symbol);
                let closer = self.add(row("x", &symbol, &[handle, void], &["handle".into()]));
                self.converted(&format!("_handle_of({}, {closer})", self.module.objects[*index].name), handle)
            }
            HostType::Function(params, result) => {
                let result = self.result(result);
                self.peer("_Peer", params, result)
            }
            HostType::Stream(item) => {
                let item = self.item(item);
                self.peer("_source", &[HostType::Bool], item)
            }
            HostType::Task(_) => unreachable!("a task is a whole result, which `export` has dealt with"),
        }
    }
}

fn row(kind: &str, detail: &str, parts: &[usize], names: &[String]) -> String {
    let (parts, names) = (list(parts.iter().map(usize::to_string)), list(names.iter().map(|name| quoted(name))));
    format!("(\"{kind}\", {detail}, [{parts}], [{names}])")
}

fn inner_types(ty: &HostType) -> Vec<&HostType> {
    match ty {
        HostType::Option(it) | HostType::List(it) | HostType::Set(it) => {
            vec![it]
        }
        HostType::Tuple(fields) => fields.iter().collect(),
        HostType::Map(key, value) => vec![key, value],
        _ => Vec::new(),
    }
}

fn fields(shape: &Shape) -> Vec<&(String, HostType)> {
    match shape {
        Shape::Struct(fields) => fields.iter().collect(),
        Shape::Enum(variants) => variants.iter().flat_map(|variant| &variant.fields).collect(),
    }
}

fn positional_name(at: usize, count: usize) -> String {
    if count == 1 { "value".to_string() } else { format!("item{}", at + 1) }
}

/// The positional names that a variant's fields have besides their own.
fn aliases(names: &[String]) -> impl Iterator<Item = (String, usize)> {
    (0..names.len()).map(|at| (positional_name(at, names.len()), at)).filter(|(alias, _)| !names.contains(alias))
}

/// `MissingError` for `Missing`, `IntError` for `int`, and `ParseException` for `ParseError`.
fn exception_name(thrown: &str) -> String {
    let mut name = identifier(thrown);
    if let Some(first) = name.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    name.strip_suffix("Error").map_or_else(|| format!("{name}Error"), |start| format!("{start}Exception"))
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
