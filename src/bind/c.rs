//! Writes a library's C header: the common entry points, and each export's descriptor under its signature in Bide.

use bide_passes::{Access, Export, ExportKind, HostType, Interface, NamedType, Shape, Variant};

use super::list;

const COMMON: &str = include_str!("../../runtime-c/host.h");

pub fn generate(library: &str, interface: &Interface) -> String {
    let common = &COMMON[COMMON.find("#ifndef").expect("the header has a guard")..];
    let mut text = format!("// The interface of lib{library}.so. Written by `bide build --lib`.\n\n{common}\n");
    text += "#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
    for named in &interface.types {
        text += &comment(&named.doc, &definition(named, interface));
    }
    for (index, thrown) in interface.thrown.iter().enumerate() {
        text +=
            &comment("", &format!("BIDE_THROWN {index}: {}, with {}", thrown.name, spell(&thrown.value, interface)));
    }
    for object in &interface.objects {
        text += &comment(&object.doc, &format!("Closes an object: fn(own self: {})", object.name));
        text += &declaration(&object.symbol);
    }
    for export in &interface.exports {
        text += &comment(&export.doc, &signature(export, interface));
        text += &declaration(&export.symbol);
    }
    text + "\n#ifdef __cplusplus\n}\n#endif\n"
}

fn declaration(symbol: &str) -> String {
    format!("extern const bide_export {symbol};\n")
}

fn comment(doc: &str, declaration: &str) -> String {
    // A backslash at the end, or its trigraph, would continue the comment on the next line.
    let line = |line: &str| {
        let stop = if line.ends_with('\\') || line.ends_with("??/") { " ." } else { "" };
        format!("// {line}{stop}").trim_end().to_owned() + "\n"
    };
    "\n".to_owned()
        + &doc.split_terminator(['\n', '\r']).map(str::trim_end).chain([declaration]).map(line).collect::<String>()
}

fn definition(named: &NamedType, interface: &Interface) -> String {
    match &named.shape {
        Shape::Struct(fields) => format!("struct {} {{ {} }}", named.name, spell_fields(fields, interface)),
        Shape::Enum(variants) => {
            let variant = |(tag, variant): (usize, &Variant)| {
                let (name, fields) = (&variant.name, &variant.fields);
                match fields.as_slice() {
                    [] => format!("{tag}: {name}"),
                    _ if variant.has_names() => format!("{tag}: {name} {{ {} }}", spell_fields(fields, interface)),
                    _ => format!("{tag}: {name}({})", spell_all(fields.iter().map(|field| &field.1), interface)),
                }
            };
            format!("enum {} {{ {} }}", named.name, list(variants.iter().enumerate().map(variant)))
        }
    }
}

fn signature(export: &Export, interface: &Interface) -> String {
    let (name, params, result) =
        (&export.name, spell_fields(&export.params, interface), spell(&export.result, interface));
    match export.kind {
        ExportKind::Async => format!("fn {name}({params}) -> {result}"),
        ExportKind::Plain => format!("nosuspend fn {name}({params}) -> {result}"),
        ExportKind::Stream => format!("fn {name}({params}) -> Gen[{result}]"),
    }
}

fn spell_fields(fields: &[(String, HostType)], interface: &Interface) -> String {
    let mode = |ty: &HostType| match ty {
        HostType::Object(_, Access::Exclusive) => "mut ",
        HostType::Object(_, Access::Consumed) => "own ",
        _ => "",
    };
    list(fields.iter().map(|(name, ty)| format!("{}{name}: {}", mode(ty), spell(ty, interface))))
}

fn spell_all<'a>(types: impl IntoIterator<Item = &'a HostType>, interface: &Interface) -> String {
    list(types.into_iter().map(|ty| spell(ty, interface)))
}

fn spell(ty: &HostType, interface: &Interface) -> String {
    match ty {
        HostType::Int { bits, signed } => format!("{}{bits}", if *signed { 'i' } else { 'u' }),
        HostType::Float { bits } => format!("f{bits}"),
        HostType::Bool => "bool".into(),
        HostType::Str => "str".into(),
        HostType::Bytes => "Bytes".into(),
        HostType::Option(inner) => spell(inner, interface) + "?",
        HostType::List(item) => format!("List[{}]", spell(item, interface)),
        HostType::Tuple(parts) if parts.is_empty() => "void".into(),
        HostType::Tuple(parts) => format!("({})", spell_all(parts, interface)),
        HostType::Named(index) => interface.types[*index].name.clone(),
        HostType::Duration => "Duration".into(),
        HostType::Map(key, value) => format!("Map[{}, {}]", spell(key, interface), spell(value, interface)),
        HostType::Set(item) => format!("Set[{}]", spell(item, interface)),
        HostType::Object(index, _) => interface.objects[*index].name.clone(),
        HostType::Function(params, result) => {
            format!("fn({}) -> {}", spell_all(params, interface), spell(result, interface))
        }
        HostType::Stream(item) => format!("Gen[{}]", spell(item, interface)),
        HostType::Task(value) => format!("Task[{}]", spell(value, interface)),
    }
}
