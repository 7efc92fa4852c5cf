//! Writes a library's C header: the common entry points, and each export's descriptor under its signature in Bide.

use std::fmt::Write;

use bide_passes::{Export, ExportKind, HostType, Interface, NamedType, Shape};

const COMMON: &str = include_str!("../../runtime-c/host.h");

pub fn generate(library: &str, interface: &Interface) -> String {
    let common = &COMMON[COMMON.find("#ifndef").expect("the header has a guard")..];
    let mut text = format!("// The interface of lib{library}.so. Written by `bide build --lib`.\n\n{common}\n");
    text += "#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
    for named in &interface.types {
        text += &comment(&named.doc, &definition(named, interface));
    }
    for export in &interface.exports {
        text += &comment(&export.doc, &signature(export, interface));
        writeln!(text, "extern const bide_export {library}_{};", export.name).expect("a string takes any text");
    }
    text + "\n#ifdef __cplusplus\n}\n#endif\n"
}

fn comment(doc: &str, declaration: &str) -> String {
    // A backslash at the end, or its trigraph, would continue the comment on the next line.
    let line = |line: &str| {
        let stop = if line.ends_with('\\') || line.ends_with("??/") { " ." } else { "" };
        format!("// {line}{stop}").trim_end().to_owned() + "\n"
    };
    "\n".to_owned() + &doc.split_terminator(['\n', '\r']).chain([declaration]).map(line).collect::<String>()
}

fn definition(named: &NamedType, interface: &Interface) -> String {
    match &named.shape {
        Shape::Struct(fields) => format!("struct {} {{ {} }}", named.name, spell_fields(fields, interface)),
        Shape::Enum(variants) => {
            let variant = |(tag, (name, fields)): (usize, &(String, Vec<HostType>))| match fields.as_slice() {
                [] => format!("{tag}: {name}"),
                fields => format!("{tag}: {name}({})", spell_all(fields, interface)),
            };
            let variants: Vec<_> = variants.iter().enumerate().map(variant).collect();
            format!("enum {} {{ {} }}", named.name, variants.join(", "))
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
    fields.iter().map(|(name, ty)| format!("{name}: {}", spell(ty, interface))).collect::<Vec<_>>().join(", ")
}

fn spell_all(types: &[HostType], interface: &Interface) -> String {
    types.iter().map(|ty| spell(ty, interface)).collect::<Vec<_>>().join(", ")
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
    }
}
