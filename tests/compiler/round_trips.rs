//! Makes random `@data` types and values, each with the JSON that the manual promises for it. A program must write that
//! JSON, and must read the value back from it, and from a copy with its members shuffled among unknown ones.

use fastrand::Rng;
use serde_json::Value;

use crate::project::{Project, ends};
use crate::support::seeds;

const TYPES: usize = 10;
const VALUES_OF_EACH: usize = 3;
const CHARACTERS: [char; 12] = ['a', 'Z', ' ', '"', '\\', '/', '{', '\n', '\u{1}', 'é', '€', '😀'];

#[derive(Clone)]
enum Type {
    Integer(&'static str, i128, i128),
    Float,
    Bool,
    Text,
    Option(Box<Type>),
    List(Box<Type>),
    Map(Box<Type>),
    Pair(Box<Type>, Box<Type>),
    Declared(usize),
}

/// A struct, or an enum that has a variant of each kind. Its fields are named `f0`, `f1` and so on.
struct Declaration {
    form: Form,
    /// Each field's name in the data, and its type.
    fields: Vec<(String, Type)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Struct,
    Enum,
    Tagged,
}

/// A value as Bide source, as compact JSON, and as other JSON that means the same.
struct Sample {
    source: String,
    exact: String,
    loose: String,
}

impl Sample {
    fn plain(source: String, json: String) -> Sample {
        Sample { source, loose: format!(" {json}\r\n"), exact: json }
    }

    fn list(items: &[Sample]) -> Sample {
        let joined = |part: fn(&Sample) -> &str| items.iter().map(part).collect::<Vec<_>>().join(",");
        let (exact, loose) = (format!("[{}]", joined(|it| &it.exact)), format!("[{} ]", joined(|it| &it.loose)));
        Sample { source: joined(|it| &it.source), exact, loose }
    }

    /// Puts the source between `before` and `after`.
    fn within(self, before: &str, after: &str) -> Sample {
        Sample { source: format!("{before}{}{after}", self.source), ..self }
    }
}

fn literal(text: &str) -> String {
    format!("\"{}\"", text.escape_unicode())
}

fn spell(ty: &Type) -> String {
    match ty {
        Type::Integer(name, ..) => (*name).to_owned(),
        Type::Float => "float".to_owned(),
        Type::Bool => "bool".to_owned(),
        Type::Text => "str".to_owned(),
        Type::Option(inner) => format!("{}?", spell(inner)),
        Type::List(item) => format!("List[{}]", spell(item)),
        Type::Map(value) => format!("Map[str, {}]", spell(value)),
        Type::Pair(first, second) => format!("({}, {})", spell(first), spell(second)),
        Type::Declared(index) => format!("D{index}"),
    }
}

struct Generator {
    rng: Rng,
    declarations: Vec<Declaration>,
}

impl Generator {
    fn text(&mut self) -> String {
        (0..self.rng.usize(..12)).map(|_| CHARACTERS[self.rng.usize(..CHARACTERS.len())]).collect()
    }

    fn ty(&mut self, depth: usize) -> Type {
        let mut part = || Box::new(self.ty(depth + 1));
        let parts = (depth < 2).then(|| (part(), part()));
        match (self.rng.usize(..12), parts) {
            (0 | 1, Some((inner, _))) if !matches!(*inner, Type::Option(_)) => Type::Option(inner),
            (2, Some((item, _))) => Type::List(item),
            (3, Some((value, _))) => Type::Map(value),
            (4, Some((first, second))) => Type::Pair(first, second),
            (0..7, _) if !self.declarations.is_empty() => Type::Declared(self.rng.usize(..self.declarations.len())),
            (7, _) => Type::Float,
            (8, _) => Type::Bool,
            (9, _) => Type::Text,
            _ => match self.rng.usize(..4) {
                0 => Type::Integer("u8", 0, 255),
                1 => Type::Integer("i16", -32768, 32767),
                2 => Type::Integer("u64", 0, u64::MAX.into()),
                _ => Type::Integer("int", i64::MIN.into(), i64::MAX.into()),
            },
        }
    }

    /// Adds a declaration, and returns its source.
    fn declare(&mut self) -> String {
        let fields: Vec<_> = (0..self.rng.usize(2..5)).map(|at| (format!("{}{at}", self.text()), self.ty(0))).collect();
        let named =
            fields.iter().enumerate().map(|(at, (key, ty))| format!("@name({}) f{at}: {}", literal(key), spell(ty)));
        let named = named.collect::<Vec<_>>().join(", ");
        let (index, first, second) = (self.declarations.len(), spell(&fields[0].1), spell(&fields[1].1));
        let form = [Form::Struct, Form::Enum, Form::Tagged][self.rng.usize(..3)];
        self.declarations.push(Declaration { form, fields });
        match form {
            Form::Struct => format!("@data struct D{index} {{ {named} }}\n"),
            Form::Tagged => format!("@data(tag = \"t\") enum D{index} {{ Unit, Named {{ {named} }} }}\n"),
            Form::Enum => {
                format!("@data enum D{index} {{ Unit, Named {{ {named} }}, One({first}), Two({first}, {second}) }}\n")
            }
        }
    }

    fn sample(&mut self, ty: &Type) -> Sample {
        let same = |text: String| Sample::plain(text.clone(), text);
        match ty {
            Type::Integer(_, low, high) => {
                same([*low, *high, self.rng.i128(low..=high)][self.rng.usize(..3)].to_string())
            }
            Type::Float if self.rng.bool() => same(format!("{:?}", f64::from(self.rng.i32(..)) / 1000.0)),
            Type::Float => same(format!("{:?}", f64::from_bits(self.rng.u64(..f64::INFINITY.to_bits())))),
            Type::Bool => same(self.rng.bool().to_string()),
            Type::Text => {
                let text = self.text();
                Sample { source: literal(&text), loose: escaped(&text), exact: Value::from(text).to_string() }
            }
            Type::Option(_) if self.rng.bool() => Sample::plain("None".to_owned(), "null".to_owned()),
            Type::Option(inner) => self.sample(inner).within("Some(", ")"),
            Type::List(item) => {
                let items: Vec<_> = (0..self.rng.usize(..3)).map(|_| self.sample(item)).collect();
                Sample::list(&items).within("[", "]")
            }
            Type::Map(value) => {
                let entries: Vec<_> =
                    (0..self.rng.usize(..3)).map(|at| (format!("{}{at}", self.text()), self.sample(value))).collect();
                let source: String =
                    entries.iter().map(|(key, it)| format!("({}, {}),", literal(key), it.source)).collect();
                self.object(format!("Map.from([{source}])"), &entries, false)
            }
            Type::Pair(first, second) => Sample::list(&[self.sample(first), self.sample(second)]).within("(", ")"),
            Type::Declared(index) => self.declared_sample(*index),
        }
    }

    fn declared_sample(&mut self, index: usize) -> Sample {
        let (form, fields) = (self.declarations[index].form, self.declarations[index].fields.clone());
        let variant = match form {
            Form::Struct => return self.record(&format!("D{index}"), &fields, Vec::new()),
            Form::Tagged => ["Unit", "Named", "Named"][self.rng.usize(..3)],
            Form::Enum => ["Unit", "Named", "One", "Two"][self.rng.usize(..4)],
        };
        let path = format!("D{index}.{variant}");
        let name = Sample::plain(path.clone(), format!("\"{variant}\""));
        let value = match (form, variant) {
            (Form::Tagged, "Unit") => return self.object(path, &[("t".to_owned(), name)], true),
            (Form::Tagged, _) => return self.record(&path, &fields, vec![("t".to_owned(), name)]),
            (_, "Unit") => return name,
            (_, "Named") => self.record(&path, &fields, Vec::new()),
            (_, "One") => self.sample(&fields[0].1).within(&format!("{path}("), ")"),
            _ => Sample::list(&[self.sample(&fields[0].1), self.sample(&fields[1].1)]).within(&format!("{path}("), ")"),
        };
        self.object(value.source.clone(), &[(variant.to_owned(), value)], false)
    }

    fn record(&mut self, path: &str, fields: &[(String, Type)], mut members: Vec<(String, Sample)>) -> Sample {
        let mut source = String::new();
        for (at, (key, ty)) in fields.iter().enumerate() {
            let value = self.sample(ty);
            source += &format!("f{at}: {},", value.source);
            if value.source != "None" {
                members.push((key.clone(), value));
            }
        }
        self.object(format!("{path} {{ {source} }}"), &members, true)
    }

    fn object(&mut self, source: String, members: &[(String, Sample)], is_record: bool) -> Sample {
        let exact: Vec<_> = members.iter().map(|(key, it)| format!("{}:{}", Value::from(&**key), it.exact)).collect();
        let mut loose = Vec::new();
        for (key, value) in members {
            let key = if self.rng.bool() { escaped(key) } else { Value::from(&**key).to_string() };
            loose.push(format!("{key} :{}", value.loose));
        }
        if is_record {
            loose.push(r#""unknown": [{"t": "}\""}, -1e3, null]"#.to_owned());
            self.rng.shuffle(&mut loose);
        }
        Sample { source, exact: format!("{{{}}}", exact.join(",")), loose: format!("{{ {}}}", loose.join(",")) }
    }
}

/// A JSON string in which every character is an escape.
fn escaped(text: &str) -> String {
    format!("\"{}\"", text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect::<String>())
}

const CHECK: &str = "import std.json
fn check[T: Encode + Decode + Eq](value: T, exact: str, loose: str) {
    assert_eq(json.encode(value), exact)
    for text in [exact, loose, json.encode_pretty(value)] { assert_eq(json.decode[T](text), value) }
    print(\"ok\")
}
";

#[test]
fn random_types_and_values_survive_json() {
    for seed in seeds(0..1).unwrap() {
        let mut generator = Generator { rng: Rng::with_seed(seed), declarations: Vec::new() };
        let (mut program, mut checks) = (CHECK.to_owned(), String::new());
        for index in 0..TYPES {
            program += &generator.declare();
            for _ in 0..VALUES_OF_EACH {
                let Sample { source, exact, loose } = generator.declared_sample(index);
                checks += &format!("    check({source}, {}, {})\n", literal(&exact), literal(&loose));
            }
        }
        let project = Project::new();
        project.write(format!("seed_{seed}.bide"), format!("{program}fn main() {{\n{checks}}}\n"));
        let (stdout, _) = ends(&mut project.bide(&format!("run seed_{seed}.bide --check-leaks")), 0);
        assert_eq!(stdout, "ok\n".repeat(TYPES * VALUES_OF_EACH));
    }
}
