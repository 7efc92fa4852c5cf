//! Reads the attributes of a `@data` item into a description of how it is encoded, and refuses those that are wrong.
//! It sees only syntax, because companions are written before any name is resolved.

use bide_syntax::Diagnostic;
use bide_syntax::ast::{
    self, Attribute, AttributeArgument, ExprKind, Header, Ident, ItemKind, Name, TypeKind, VariantFields,
};
use rustc_hash::FxHashMap;

use super::names::Case;
use crate::derive::default_name;
use crate::lang;

/// How a struct or an enum is encoded.
pub(super) struct Schema<'a> {
    pub name: &'a Ident,
    pub generics: &'a [ast::Generic],
    pub is_enum: bool,
    pub doc: &'a str,
    pub options: Options<'a>,
    /// A struct has one.
    pub variants: Vec<Variant<'a>>,
}

/// The arguments of `@data`.
#[derive(Default)]
pub(super) struct Options<'a> {
    pub is_strict: bool,
    pub tag: Option<&'a str>,
    case: Option<Case>,
}

pub(super) struct Variant<'a> {
    pub name: &'a Ident,
    /// Its name in the data.
    pub key: String,
    pub doc: &'a str,
    pub form: Form,
    pub fields: Vec<Field<'a>>,
}

/// What a variant holds in the data.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Nothing,
    /// The value of its one positional field.
    Value,
    /// A list of its positional fields.
    List,
    /// Its named fields. Under a tag, a variant with no fields is an empty record.
    Record,
}

pub(super) struct Field<'a> {
    /// A positional field has neither this nor a key.
    pub name: Option<&'a Ident>,
    /// Its name in the data.
    pub key: String,
    pub doc: &'a str,
    pub ty: &'a ast::Type,
    pub is_skipped: bool,
    /// The function that gives its default, if it has one other than `None`.
    pub default: Option<Name>,
}

impl Schema<'_> {
    /// Whether the type parameter is a part of the type of some field that is not skipped.
    pub fn encodes(&self, parameter: &ast::Generic) -> bool {
        let mut fields = self.variants.iter().flat_map(Variant::encoded_fields);
        fields.any(|(_, field)| mentions(field.ty, &parameter.name.name))
    }
}

fn mentions(ty: &ast::Type, name: &str) -> bool {
    match &ty.kind {
        TypeKind::Path(path) => {
            matches!(&path.names[..], [only] if only.name == name) || path.args.iter().any(|arg| mentions(arg, name))
        }
        TypeKind::Tuple(parts) => parts.iter().any(|part| mentions(part, name)),
        TypeKind::Option(inner) => mentions(inner, name),
        _ => false,
    }
}

impl<'a> Variant<'a> {
    /// The fields that are not skipped, each with its position among all.
    pub fn encoded_fields(&self) -> impl Iterator<Item = (usize, &Field<'a>)> {
        self.fields.iter().enumerate().filter(|(_, field)| !field.is_skipped)
    }
}

/// Describes the item at `position` in its file, if it is a `@data` type.
pub(super) fn read<'a>(position: usize, item: &'a ast::Item, errors: &mut Vec<Diagnostic>) -> Option<Schema<'a>> {
    let (name, generics, syntax) = match &item.kind {
        ItemKind::Struct(it) => (&it.name, &it.generics, None),
        ItemKind::Enum(it) => (&it.name, &it.generics, Some(&it.variants)),
        _ => return None,
    };
    let Some(data) = attribute(&item.header, lang::Attribute::Data, errors) else {
        let fields = item.kind.named_fields().into_iter().map(|field| &field.header);
        for header in fields.chain(syntax.into_iter().flatten().map(|variant| &variant.header)) {
            for stray in [lang::Attribute::Name, lang::Attribute::Skip] {
                let Some(stray) = attribute(header, stray, errors) else { continue };
                let message = format!("`@{}` does nothing, because `{}` has no `@data`", stray.name.name, name.name);
                errors.push(Diagnostic::error(stray.span, message).help("write `@data` before the type"));
            }
        }
        return None;
    };
    let (is_enum, doc) = (syntax.is_some(), item.header.doc.as_str());
    let mut reader = Reader { position, fields_read: 0, options: options(data, is_enum, errors), errors };
    let variants = match syntax {
        Some(variants) => variants.iter().map(|variant| reader.variant(variant)).collect(),
        None => {
            let fields = reader.named_fields(item.kind.named_fields());
            vec![Variant { name, key: name.name.to_string(), doc, form: Form::Record, fields }]
        }
    };
    reader.distinct("variants", variants.iter().map(|it| (&*it.key, it.name)));
    Some(Schema { name, generics, is_enum, doc, options: reader.options, variants })
}

fn attribute<'a>(header: &'a Header, wanted: lang::Attribute, errors: &mut Vec<Diagnostic>) -> Option<&'a Attribute> {
    let mut all = header.attributes.iter().filter(|attribute| attribute.name.name == wanted.name());
    let first = all.next();
    errors.extend(all.map(|again| Diagnostic::error(again.span, format!("`@{}` is given twice", wanted.name()))));
    first
}

fn options<'a>(data: &'a Attribute, is_enum: bool, errors: &mut Vec<Diagnostic>) -> Options<'a> {
    let mut options = Options::default();
    for argument in &data.arguments {
        let (name, text) = match argument {
            AttributeArgument::Named(name, text) => (Some(name), Some(text.as_str())),
            AttributeArgument::Type(ast::Type { kind: TypeKind::Path(path), .. }) if path.args.is_empty() => {
                (path.names.first().filter(|_| path.names.len() == 1), None)
            }
            _ => (None, None),
        };
        let refusal = |message: String| Diagnostic::error(name.map_or(data.span, |name| name.span), message);
        let name = name.map_or("", |name| name.name.as_str());
        let is_repeated = match (name, text) {
            ("strict", None) => std::mem::replace(&mut options.is_strict, true),
            ("tag", Some(tag)) if is_enum => options.tag.replace(tag).is_some(),
            ("names", Some(text)) if let Some(case) = Case::from_name(text) => options.case.replace(case).is_some(),
            _ => {
                errors.push(match (name, text) {
                    ("tag", Some(_)) => refusal("only an enum can have a `tag`".to_owned()),
                    ("names", Some(text)) => refusal(format!("`names` cannot be {text:?}"))
                        .help(r#"it takes "camelCase", "snake_case" or "kebab-case""#),
                    _ => refusal("`@data` has no such option".to_owned())
                        .help(r#"its options are `names = "camelCase"`, `tag = "type"` and `strict`"#),
                });
                false
            }
        };
        if is_repeated {
            errors.push(refusal(format!("`{name}` is given twice")));
        }
    }
    options
}

struct Reader<'a, 'e> {
    /// The item's position in its file.
    position: usize,
    /// How many of its named fields have been read.
    fields_read: usize,
    options: Options<'a>,
    errors: &'e mut Vec<Diagnostic>,
}

impl<'a> Reader<'a, '_> {
    fn variant(&mut self, syntax: &'a ast::Variant) -> Variant<'a> {
        let (form, fields) = match &syntax.fields {
            VariantFields::Named(fields) => (Form::Record, self.named_fields(fields)),
            VariantFields::Tuple(types) if !types.is_empty() => {
                let field =
                    |ty| Field { name: None, key: String::new(), doc: "", ty, is_skipped: false, default: None };
                (if types.len() == 1 { Form::Value } else { Form::List }, types.iter().map(field).collect())
            }
            _ => (if self.options.tag.is_some() { Form::Record } else { Form::Nothing }, Vec::new()),
        };
        let key = self.key(&syntax.header, &syntax.name);
        let variant = Variant { name: &syntax.name, key, doc: &syntax.header.doc, form, fields };
        for (_, field) in variant.encoded_fields().filter(|(_, field)| Some(&*field.key) == self.options.tag) {
            let Some(name) = field.name else { continue };
            let message = format!("the field `{}` has the name of the tag, {:?}", name.name, field.key);
            self.errors.push(Diagnostic::error(name.span, message).help(RENAME));
        }
        variant
    }

    fn named_fields(&mut self, syntax: impl IntoIterator<Item = &'a ast::Field>) -> Vec<Field<'a>> {
        let fields: Vec<_> = syntax.into_iter().map(|field| self.field(field)).collect();
        let encoded = fields.iter().filter(|field| !field.is_skipped);
        self.distinct("fields", encoded.filter_map(|it| Some((&*it.key, it.name?))));
        fields
    }

    fn field(&mut self, syntax: &'a ast::Field) -> Field<'a> {
        let ast::Field { header, name, ty, default } = syntax;
        let is_none = |value: &ast::Expr| matches!(&value.kind, ExprKind::Name(name) if name == "None");
        let has_default = default.as_ref().is_some_and(|default| !default.tail.as_deref().is_some_and(is_none));
        let default = has_default.then(|| default_name(self.position, self.fields_read));
        self.fields_read += 1;
        let skip = attribute(header, lang::Attribute::Skip, self.errors);
        let key = match skip {
            Some(skip) => {
                if !skip.arguments.is_empty() {
                    self.errors.push(Diagnostic::error(skip.span, "`@skip` takes no arguments"));
                }
                if let Some(renaming) = attribute(header, lang::Attribute::Name, self.errors) {
                    self.errors.push(Diagnostic::error(renaming.span, "a skipped field has no name in the data"));
                }
                String::new()
            }
            None => self.key(header, name),
        };
        Field { name: Some(name), key, doc: &header.doc, ty, is_skipped: skip.is_some(), default }
    }

    /// Returns the name in the data of the field or variant `name`.
    fn key(&mut self, header: &Header, name: &Ident) -> String {
        if let Some(attribute) = attribute(header, lang::Attribute::Name, self.errors) {
            if let [AttributeArgument::Text(key)] = &attribute.arguments[..] {
                return key.clone();
            }
            let error = Diagnostic::error(attribute.span, "`@name` takes one text");
            self.errors.push(error.help(r#"write `@name("kind")`"#));
        }
        self.options.case.map_or_else(|| name.name.to_string(), |case| case.apply(&name.name))
    }

    /// Refuses two members with one key.
    fn distinct<'m>(&mut self, noun: &str, members: impl Iterator<Item = (&'m str, &'m Ident)>) {
        let mut seen = FxHashMap::default();
        for (key, second) in members {
            let first = *seen.entry(key).or_insert(second);
            // Two with one declared name are refused in any type.
            if first.name != second.name {
                let message = format!("the {noun} `{}` and `{}` are both named {key:?}", first.name, second.name);
                let error = Diagnostic::error(second.span, message).related(first.span, "the first is here");
                self.errors.push(error.help(RENAME));
            }
        }
    }
}

const RENAME: &str = r#"give it another name in the data, with `@name("…")`"#;
