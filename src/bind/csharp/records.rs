//! The record of each struct and enum, and its codec.

use bide_passes::{HostType, NamedType, Shape, Variant};

use super::text::{block, pascal, summary};
use super::{Binding, MEMBERS};
use crate::bind::list;
use crate::bind::scope::Scope;

/// A struct, or a variant of an enum.
struct Case<'a> {
    name: String,
    fields: Vec<Field<'a>>,
}

struct Field<'a> {
    name: String,
    /// In a variant, its name by position: `Value`, or `Item1` and so on. In a struct, just its name.
    alias: String,
    ty: &'a HostType,
}

impl Binding {
    pub fn record(&self, index: usize, named: &NamedType) -> String {
        let (name, doc) = (&self.types[index], summary(&named.doc));
        let declare = |case: &Case| {
            let fields = list(case.fields.iter().map(|field| format!("{} {}", self.name(field.ty), field.name)));
            format!("public sealed record {}({fields})", case.name)
        };
        let cases = cases(name, named);
        match named.shape {
            Shape::Struct(_) => format!("{doc}{};\n", declare(&cases[0])),
            Shape::Enum(_) => {
                let base = self.name(&HostType::Named(index));
                let variants: String =
                    cases.iter().map(|case| format!("{} : {base}{}", declare(case), self.aliases(case))).collect();
                format!("{doc}public abstract record {name}\n{}", block(&format!("private {name}() {{ }}\n{variants}")))
            }
        }
    }

    /// The end of a variant's declaration. It lets fields that have names be reached and given by position too.
    fn aliases(&self, case: &Case) -> String {
        let property = |Field { name, alias, ty }: &Field| {
            format!("public {} {alias} {{ get => {name}; init => {name} = value; }}\n", self.name(ty))
        };
        let properties: String = case.fields.iter().filter(|field| field.name != field.alias).map(property).collect();
        if properties.is_empty() {
            return ";\n".into();
        }
        let each = |text: &dyn Fn(&Field) -> String| list(case.fields.iter().map(text));
        let members = format!(
            "public {}({}, global::System.ValueTuple _ = default) : this({}) {{ }}\n{properties}\
             protected override bool PrintMembers(global::System.Text.StringBuilder _b) {{ _b.Append($\"{}\"); return true; }}",
            case.name,
            each(&|field| format!("{} {}", self.name(field.ty), field.alias)),
            each(&|field| field.alias.clone()),
            each(&|field| format!("{0} = {{{0}}}", field.name)),
        );
        format!("\n{}", block(&members))
    }

    pub fn codec(&self, index: usize, named: &NamedType) -> String {
        let (ty, cases) = (self.name(&HostType::Named(index)), cases(&self.types[index], named));
        let write = |case: &Case, value: &str| {
            let field = |(at, field): (usize, &Field)| {
                self.write(field.ty, &format!("{value}.{}", field.name), &format!("{value}_{at}"))
            };
            case.fields.iter().enumerate().map(field).collect::<Vec<_>>().join(" ")
        };
        let read = |case: &Case| list(case.fields.iter().map(|field| self.read(field.ty)));
        let (writes, reads) = match named.shape {
            Shape::Struct(_) => (write(&cases[0], "_v"), format!("new({})", read(&cases[0]))),
            Shape::Enum(_) => {
                let (mut writes, mut reads) = (String::new(), "_r.Number<uint>() switch\n{\n".to_string());
                for (tag, case) in cases.iter().enumerate() {
                    let (variant, fields) = (format!("{ty}.{}", case.name), write(case, &format!("_v{tag}")));
                    writes += &format!("if (_v is {variant} _v{tag}) {{ _w.Number({tag}u); {fields} return; }}\n");
                    reads += &format!("    {tag} => new {variant}({}),\n", read(case));
                }
                (writes + "throw _w.UnknownVariant();", reads + "    _ => throw Reader.UnknownTag(),\n}")
            }
        };
        format!(
            "public static void Write{index}(Writer _w, {ty} _v)\n{}\npublic static {ty} Read{index}(Reader _r) => {reads};\n",
            block(&format!("_w.Present(_v);\n{writes}"))
        )
    }
}

fn cases<'a>(name: &str, named: &'a NamedType) -> Vec<Case<'a>> {
    let mut scope = Scope::without(MEMBERS.split_whitespace().chain([name]));
    match &named.shape {
        Shape::Struct(fields) => {
            let names = scope.claim(fields.iter().map(|(field, _)| pascal(field)));
            let fields = names.into_iter().zip(fields).map(|(name, (_, ty))| Field { alias: name.clone(), name, ty });
            vec![Case { name: name.into(), fields: fields.collect() }]
        }
        Shape::Enum(variants) => {
            // A variant inherits the names of all variants, so its fields must avoid them.
            let names = scope.claim(variants.iter().map(|variant| pascal(&variant.name)));
            let case = |(name, variant)| Case { name, fields: variant_fields(scope.clone(), variant) };
            names.into_iter().zip(variants).map(case).collect()
        }
    }
}

fn variant_fields(mut scope: Scope, variant: &Variant) -> Vec<Field<'_>> {
    let count = variant.fields.len();
    let aliases = scope.claim((1..=count).map(|at| if count == 1 { "Value".into() } else { format!("Item{at}") }));
    let mut fields = Vec::new();
    for (alias, (name, ty)) in aliases.into_iter().zip(&variant.fields) {
        let name = pascal(name);
        let name = if variant.has_names() && name != alias { scope.claim([name]).remove(0) } else { alias.clone() };
        fields.push(Field { name, alias, ty });
    }
    fields
}
