//! Writes an expression of a given type. Each can be a method's receiver, and needs no context to infer its type.

use crate::program::{Generator, commas};
use crate::types::{INT, Type, variant};

const CHARS: [&str; 6] = ["'a'", "'Z'", "'\\n'", "'é'", "'€'", "'\\u{10FFFF}'"];

impl Generator {
    pub fn expression(&mut self, ty: &Type) -> String {
        if self.scope.depth == 0 || self.chance(20) {
            return self.nested(|g| g.leaf(ty));
        }
        self.nested(|g| {
            let special = match g.rng.u8(0..24) {
                0 => Some(format!("(if {} {} else {})", g.condition(), g.valued_block(ty), g.valued_block(ty))),
                1 => Some(format!("({})", g.matching(|g| g.valued_block(ty)))),
                2 => Some(g.element(ty)),
                3 | 4 => g.closure_call(ty),
                5..9 => g.call_giving(ty),
                9 => g.chained_field(ty),
                _ => None,
            };
            special.unwrap_or_else(|| g.operation(ty))
        })
    }

    pub fn condition(&mut self) -> String {
        let ty = self.place(|_| true).map_or(INT, |place| place.ty);
        let ordered = matches!(ty, Type::Integer(_) | Type::Float(_) | Type::Char | Type::Str);
        let operator = if ordered { self.pick(&["<", "<=", ">", ">=", "==", "!="]) } else { self.pick(&["==", "!="]) };
        self.nested(|g| format!("({} {operator} {})", g.expression(&ty), g.expression(&ty)))
    }

    /// An `int` from 0 to 3.
    pub fn small(&mut self) -> String {
        let ty = self.integer();
        format!("int({} & 3)", self.nested(|g| g.expression(&ty)))
    }

    pub fn valued_block(&mut self, ty: &Type) -> String {
        self.nested(|g| format!("{{\n{}{}\n}}", g.statements(0..=1), g.expression(ty)))
    }

    pub fn closure(&mut self, argument: &Type, result: &Type, by_value: bool) -> String {
        self.enclosed(by_value, |g| {
            g.scope.repeats *= 4;
            let name = g.bind(argument, false);
            format!("|{name}: {argument}| {{\n{}{}\n}}", g.statements(0..=2), g.expression(result))
        })
    }

    pub fn matching(&mut self, arm: impl Fn(&mut Self) -> String) -> String {
        let ty = match self.rng.u8(0..10) {
            0..6 => self.pick(&self.types.clone()),
            6 | 7 => Type::List(self.any_type().into()),
            _ => self.integer(),
        };
        let subject = self.expression(&ty);
        let arms = self.several(1..=3, |g| {
            g.nested(|g| {
                let pattern = g.pattern(&ty);
                let guard =
                    if g.chance(25) { g.enclosed(true, |g| format!(" if {}", g.condition())) } else { "".into() };
                format!("{pattern}{guard} => {}\n", arm(g))
            })
        });
        format!("match {subject} {{\n{}_ => {}\n}}", arms.concat(), arm(self))
    }

    fn pattern(&mut self, ty: &Type) -> String {
        let part = |g: &mut Self, part: &Type| match g.rng.u8(0..8) {
            0 => g.pattern(part),
            1..4 => "_".to_owned(),
            _ => g.bind(part, false),
        };
        match ty {
            Type::Integer(integer) => {
                let (a, b) = (self.integer_value(*integer), self.integer_value(*integer));
                if self.chance(30) { format!("{a} | {b}") } else { format!("{}..={}", a.min(b), a.max(b)) }
            }
            Type::Bool => self.rng.bool().to_string(),
            Type::Option(inner) => format!("Some({})", part(self, inner)),
            Type::List(item) => {
                let mut parts = self.several(0..=2, |g| part(g, item));
                if self.chance(70) {
                    let name = if self.chance(50) { self.bind(ty, false) } else { String::new() };
                    parts.insert(self.rng.usize(..=parts.len()), format!("..{name}"));
                }
                format!("[{}]", commas(parts))
            }
            Type::Tuple(_) | Type::Struct(..) => self.record(ty, part),
            Type::Enum(_, variants) => self.variant(ty, variants, part),
            _ => self.bind(ty, false),
        }
    }

    fn leaf(&mut self, ty: &Type) -> String {
        match self.place(|place| place.ty == *ty) {
            Some(place) if self.chance(85) => place.path,
            _ => self.literal(ty),
        }
    }

    fn operation(&mut self, ty: &Type) -> String {
        match ty {
            Type::Integer(integer) => self.integer_operation(*integer),
            Type::Float(_) => self.float_operation(ty),
            Type::Bool if self.chance(10) => {
                format!("(Numbered.from(i16({} - 1)).map(|it| i16(it) > 0) ?? false)", self.small())
            }
            Type::Bool if self.chance(60) => self.condition(),
            Type::Bool => format!("({} {} !{})", self.expression(ty), self.pick(&["&&", "||"]), self.expression(ty)),
            Type::Char => format!("char({} + 97)", self.small()),
            Type::Str => match self.place(|_| true).filter(|_| self.chance(50)) {
                Some(place) => format!("clip(\"<{{{}}}>\")", place.path),
                None => format!("clip({} + {})", self.expression(ty), self.expression(ty)),
            },
            Type::List(item) if self.chance(50) => {
                let from = self.any_type();
                let list = self.expression(&Type::List(from.clone().into()));
                format!("{list}.map({})", self.closure(&from, item, false))
            }
            Type::Struct(..) => self.partial_literal(ty),
            _ => self.literal(ty),
        }
    }

    /// A struct with some fields left to a base, or to their defaults.
    fn partial_literal(&mut self, ty: &Type) -> String {
        let (has_base, mut parts) = (self.chance(60), Vec::new());
        for (name, field) in ty.fields() {
            if self.chance(30) || !(has_base || field.default().is_some()) {
                parts.push(format!("{name}: {}", self.nested(|g| g.leaf(&field))));
            }
        }
        parts.extend(has_base.then(|| format!("..{}", self.expression(ty))));
        format!("({ty} {{ {} }})", commas(parts))
    }

    /// Reads a field through an option, by `?.`.
    fn chained_field(&mut self, ty: &Type) -> Option<String> {
        let field_of = |owner: &Type| Some((owner.clone(), owner.fields().into_iter().find(|it| it.1 == *ty)?.0));
        let (owner, name) = self.types.iter().find_map(field_of).filter(|_| !matches!(ty, Type::Option(_)))?;
        Some(format!("({}?.{name} ?? {})", self.expression(&Type::Option(owner.into())), self.expression(ty)))
    }

    fn literal(&mut self, ty: &Type) -> String {
        let wrapper = if self.chance(30) { "opaque" } else { "same" };
        // Wide values would otherwise fill the program.
        self.scope.depth = self.scope.depth.min(usize::from(ty.fields().len() < 4));
        let text = match ty {
            Type::Integer(integer) => self.integer_value(*integer).to_string(),
            Type::Float(bits) => self.float_value(*bits),
            Type::Bool => self.rng.bool().to_string(),
            Type::Char => self.pick(&CHARS).to_owned(),
            Type::Str => {
                let letters = self.several(0..=30, |g| g.pick(&["a", "b", "c", " ", "é"]));
                format!("\"{}\"", letters.concat())
            }
            Type::Tuple(_) | Type::Struct(..) => return format!("({})", self.record(ty, Self::expression)),
            Type::Enum(_, variants) => return self.variant(ty, variants, Self::expression),
            Type::Option(inner) if self.chance(75) => format!("Some({})", self.expression(inner)),
            Type::Option(_) => "None".to_owned(),
            Type::List(item) => format!("[{}]", commas(self.several(0..=3, |g| g.expression(item)))),
            Type::Map(key, value) => {
                let entries = self.several(0..=3, |g| format!("{}: {}", g.expression(key), g.expression(value)));
                if entries.is_empty() { "[:]".to_owned() } else { format!("[{}]", commas(entries)) }
            }
            Type::Itself(_) => unreachable!("`variant` replaces it"),
        };
        format!("{wrapper}[{ty}]({text})")
    }

    fn record(&mut self, ty: &Type, part: impl Fn(&mut Self, &Type) -> String) -> String {
        let fields = ty.fields().into_iter().map(|(name, field)| (name, part(self, &field)));
        match ty {
            Type::Tuple(_) => format!("({})", commas(fields.map(|(_, value)| value))),
            _ => format!("{ty} {{ {} }}", commas(fields.map(|(name, value)| format!("{name}: {value}")))),
        }
    }

    fn variant(&mut self, ty: &Type, variants: &[Vec<Type>], part: impl Fn(&mut Self, &Type) -> String) -> String {
        let index = self.rng.usize(..variants.len());
        let parts: Vec<_> = variants[index].iter().map(|field| part(self, field.within(ty))).collect();
        format!("{ty}.{}", variant(index, &parts))
    }

    /// Takes a value out of an option, list or map.
    fn element(&mut self, ty: &Type) -> String {
        let holds = |outer: &Type| matches!(outer, Type::Option(t) | Type::List(t) | Type::Map(_, t) if **t == *ty);
        let outer = self.place(|place| holds(&place.ty)).map_or(Type::Option(ty.clone().into()), |place| place.ty);
        let holder = self.expression(&outer);
        let lookup = match &outer {
            Type::List(_) => format!(".get({})", self.small()),
            Type::Map(key, _) => format!(".get({})", self.expression(key)),
            _ => String::new(),
        };
        format!("({holder}{lookup} ?? {})", self.expression(ty))
    }

    fn closure_call(&mut self, ty: &Type) -> Option<String> {
        let (name, argument, _) = self.scope.closures.iter().rfind(|(.., result)| result == ty)?.clone();
        Some(format!("{name}({})", self.expression(&argument)))
    }
}
