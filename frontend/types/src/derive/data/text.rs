//! Writes the source of a type's `Encode` and `Decode`.
//!
//! The text never spells a field's type, which may not be in scope: inference finds it from the literal that the field
//! ends up in. Each field is read by one call and written by one, to a method that all fields of its type share.

use super::schema::{Field, Form, Schema, Variant};

/// Returns the two `impl`s, and the functions that describe the type to a format.
pub(super) fn impls(schema: &Schema) -> String {
    let writer = Writer { schema };
    let mut text = String::new();
    for (index, variant) in schema.variants.iter().enumerate().filter(|(_, it)| it.form == Form::Record) {
        text += &writer.record_description(index, variant);
    }
    let (encode, decode) = if schema.is_enum {
        text += &writer.variants_description();
        (writer.encode_enum(), writer.decode_enum())
    } else {
        (writer.encode_value(0, |_, field| format!("self.{}", name_of(field))), writer.decode_value(0))
    };
    text += &writer.implementation("Encode", "encode[E: Encoder](self, mut to: E)", &encode, "encodes_as_key");
    text + &writer.implementation("Decode", "decode[D: Decoder](mut from: D) -> Self", &decode, "decodes_as_key")
}

struct Writer<'a> {
    schema: &'a Schema<'a>,
}

impl Writer<'_> {
    fn implementation(&self, of: &str, signature: &str, body: &str, as_key: &str) -> String {
        let Schema { name, generics, variants, .. } = self.schema;
        let parameters = bracketed(generics.iter().enumerate().map(|(index, generic)| {
            if self.schema.encodes(generic) { format!("T{index}: {of}") } else { format!("T{index}") }
        }));
        let is_key = variants.iter().all(|variant| variant.form == Form::Nothing);
        let as_key = if is_key { format!("fn {as_key}() -> bool {{ true }}\n") } else { String::new() };
        let (name, arguments) = (&name.name, self.type_arguments());
        format!("impl{parameters} {of} for source.{name}{arguments} {{\nfn {signature} {{\n{body}}}\n{as_key}}}\n")
    }

    fn type_arguments(&self) -> String {
        bracketed((0..self.schema.generics.len()).map(|index| format!("T{index}")))
    }

    /// The name of a function that describes the type, or its variant at `index`.
    fn describer(&self, what: &str, index: usize) -> String {
        format!("{what}_{index}_of_{}", self.schema.name.name)
    }

    fn record_description(&self, index: usize, variant: &Variant) -> String {
        let fields: Vec<_> = variant.encoded_fields().map(|(_, field)| field_description(field)).collect();
        let (record, field) = (self.describer("record", index), self.describer("field", index));
        let (heading, is_strict, len) =
            (heading(&variant.key, variant.doc), self.schema.options.is_strict, fields.len());
        let index_of = self.describer("index", index);
        let indices: String = (variant.encoded_fields().enumerate())
            .map(|(number, (_, it))| format!("if name == {} {{ return Some({number}) }}\n", literal(&it.key)))
            .collect();
        format!(
            "fn {record}() -> Record {{\nRecord {{ {heading}, is_strict: {is_strict}, len: {len}, field: {field}, \
             index_of: Some({index_of}) }}\n}}\n\
             fn {field}(index: int) -> Field {{ {} }}\n\
             fn {index_of}(name: str) -> int? {{\n{indices}None\n}}\n",
            choice(&fields),
        )
    }

    fn variants_description(&self) -> String {
        let Schema { name, doc, options, variants, .. } = self.schema;
        let each: Vec<_> = (variants.iter())
            .map(|it| format!("Variant {{ {}, has_value: {} }}", heading(&it.key, it.doc), it.form != Form::Nothing))
            .collect();
        let (all, variant) = (self.describer("variants", 0), self.describer("variant", 0));
        let tag = options.tag.map_or("None".to_owned(), |tag| format!("Some({})", literal(tag)));
        let (heading, len) = (heading(&name.name, doc), each.len());
        format!(
            "fn {all}() -> Variants {{ Variants {{ {heading}, tag: {tag}, len: {len}, variant: {variant} }} }}\n\
             fn {variant}(index: int) -> Variant {{ {} }}\n",
            choice(&each),
        )
    }

    /// The struct or the variant at `index`, as a pattern or a literal. `part` spells the field at a position.
    fn construction(&self, index: usize, part: impl Fn(usize, &Field) -> String) -> String {
        let (Schema { name, is_enum, .. }, variant) = (self.schema, &self.schema.variants[index]);
        let path = if *is_enum {
            format!("source.{}.{}", name.name, variant.name.name)
        } else {
            format!("source.{}", name.name)
        };
        let parts = variant.fields.iter().enumerate().map(|(at, field)| match variant.form {
            Form::Record => format!("{}: {},\n", name_of(field), part(at, field)),
            _ => format!("{},\n", part(at, field)),
        });
        let parts: String = parts.collect();
        match variant.form {
            _ if *is_enum && parts.is_empty() => path,
            Form::Record => format!("{path} {{\n{parts}}}"),
            _ => format!("{path}(\n{parts})"),
        }
    }

    fn encode_enum(&self) -> String {
        let variants = &self.schema.variants;
        if variants.is_empty() {
            return String::new();
        }
        let (mut numbers, mut values) = (String::new(), String::new());
        for (index, variant) in variants.iter().enumerate() {
            numbers += &format!("{} => {index}\n", self.construction(index, |_, _| "_".to_owned()));
            if variant.form != Form::Nothing {
                let pattern = self.construction(index, |at, _| format!("f{at}"));
                values += &format!("{pattern} => {{\n{}}}\n", self.encode_value(index, |at, _| format!("f{at}")));
            }
        }
        format!(
            "let variants = {}()\nlet index = match self {{\n{numbers}}}\nto.begin_variant(variants, index)\n\
             match self {{\n{values}_ => {{}}\n}}\nto.end_variant(variants, index)\n",
            self.describer("variants", 0),
        )
    }

    /// The statements that write what the variant at `index` holds. `place` spells the field at a position.
    fn encode_value(&self, index: usize, place: impl Fn(usize, &Field) -> String) -> String {
        let variant = &self.schema.variants[index];
        let places = variant.encoded_fields().map(|(at, field)| place(at, field));
        match variant.form {
            Form::Nothing | Form::Value => places.map(|place| format!("Encode.encode({place}, mut to)\n")).collect(),
            Form::List => {
                let items: String = places.map(|place| format!("to.write_item({place})\n")).collect();
                format!("to.begin_list({})\n{items}to.end_list()\n", variant.fields.len())
            }
            Form::Record => {
                let record = self.describer("record", index);
                let fields: String = (variant.encoded_fields().zip(places))
                    .map(|((_, field), place)| format!("to.write_field({}, {place})\n", field_description(field)))
                    .collect();
                format!("to.begin_record({record}())\n{fields}to.end_record()\n")
            }
        }
    }

    fn decode_enum(&self) -> String {
        let values: Vec<_> =
            (0..self.schema.variants.len()).map(|index| format!("{{\n{}}}", self.decode_value(index))).collect();
        format!(
            "let variants = {}()\nlet index = from.begin_variant(variants)\nlet value: Self = {}\n\
             from.end_variant(variants, index)\nvalue\n",
            self.describer("variants", 0),
            choice(&values),
        )
    }

    /// The statements that read what the variant at `index` holds, the last of which gives the whole value.
    fn decode_value(&self, index: usize) -> String {
        let variant = &self.schema.variants[index];
        let len = variant.fields.len();
        match variant.form {
            Form::Nothing | Form::Value => self.construction(index, |_, _| "from.read()".to_owned()) + "\n",
            Form::List => {
                let value = self.construction(index, |_, _| format!("from.read_item({len})"));
                format!("from.begin_list()\nlet value: Self = {value}\nfrom.end_items(value, {len})\n")
            }
            Form::Record => self.decode_record(index, variant),
        }
    }

    fn decode_record(&self, index: usize, variant: &Variant) -> String {
        let mut slots = String::new();
        let mut numbers = vec![0; variant.fields.len()];
        for (number, (at, _)) in variant.encoded_fields().enumerate() {
            slots += &format!("var f{at} = None\n");
            numbers[at] = number;
        }
        let value = self.construction(index, |at, field| {
            let default = field.default.as_ref().map(|function| format!("{function}{}()", self.type_arguments()));
            match default {
                _ if field.is_skipped => default.unwrap_or_else(|| "None".to_owned()),
                Some(default) => format!("match f{at} {{ Some(value) => value, None => {default} }}"),
                None => format!("from.require_field(f{at}, record, {})", numbers[at]),
            }
        });
        format!(
            "let record = {}()\n{slots}var at = -1\nfrom.begin_record(record)\n{}{value}\n",
            self.describer("record", index),
            read_fields(variant),
        )
    }
}

/// A record with more fields than this is offered none by name, since the time that it takes to optimise the offers
/// grows with the square of their number.
const MOST_OFFERED_FIELDS: usize = 32;

/// The loop that reads each field of a record into its slot.
///
/// Fields mostly come in their order, so after each the format is offered the next by name. While it takes them,
/// control falls from one `if` into the next, and each name is a constant where it is compared.
fn read_fields(variant: &Variant) -> String {
    let fields: Vec<_> = variant.encoded_fields().collect();
    let reads: Vec<_> = fields.iter().map(|(at, _)| format!("from.read_field(mut f{at})")).collect();
    let (len, next) = (fields.len(), "at = from.next_field(record, at) ?? break");
    if len > MOST_OFFERED_FIELDS {
        return format!("loop {{\n{next}\nlet index = at\n{}\n}}\n", choice(&reads));
    }
    let offer = |number: usize| match fields.get(number) {
        Some((_, it)) => format!("if from.take_field({}, {}) {{ at = {number} }}\n", literal(&it.key), number == 0),
        None => String::new(),
    };
    let steps: String = (reads.iter().enumerate())
        .map(|(number, read)| format!("if at == {number} {{\n{read}\n{}}}\n", offer(number + 1)))
        .collect();
    format!("{}loop {{\n{steps}{next}\nif at < 0 || at >= {len} {{ panic({NO_SUCH_INDEX}) }}\n}}\n", offer(0))
}

const NO_SUCH_INDEX: &str = r#""no field or variant has this index""#;

/// An expression whose value is the one of `values` that the variable `index` picks. Only a faulty format gives an index with no value.
fn choice(values: &[String]) -> String {
    let arms: String = values.iter().enumerate().map(|(at, value)| format!("{at} => {value}\n")).collect();
    format!("match index {{\n{arms}_ => panic({NO_SUCH_INDEX})\n}}")
}

fn field_description(field: &Field) -> String {
    format!("Field {{ {}, has_default: {} }}", heading(&field.key, field.doc), field.default.is_some())
}

fn name_of<'a>(field: &Field<'a>) -> &'a str {
    &field.name.expect("the fields of a record have names").name
}

fn bracketed(parts: impl Iterator<Item = String>) -> String {
    let parts: Vec<_> = parts.collect();
    if parts.is_empty() { String::new() } else { format!("[{}]", parts.join(", ")) }
}

/// The first two fields of every description.
fn heading(name: &str, doc: &str) -> String {
    format!("name: {}, doc: {}", literal(name), literal(doc))
}

/// A string literal whose value is `text`, whatever that holds.
fn literal(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '{' | '}' | '"' | '\\' | '\0'..' ' | '\x7F'.. => character.escape_unicode().to_string(),
        _ => character.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
