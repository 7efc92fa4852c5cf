//! Writes statements. Each ends with a newline, and most pass something they computed to `note`.

use std::ops::RangeInclusive;

use crate::program::{Generator, commas};
use crate::types::{INT, Type};

impl Generator {
    pub fn statements(&mut self, count: RangeInclusive<usize>) -> String {
        self.several(count, Self::statement).concat()
    }

    pub fn note(&mut self, value: &str) -> String {
        format!("note({}, {value})\n", self.fresh())
    }

    pub fn variable(&mut self, ty: &Type, value: &str) -> String {
        let writable = self.chance(70);
        let name = self.bind(ty, writable);
        format!("{} {name}: {ty} = {value}\n{}", if writable { "var" } else { "let" }, self.note(&name))
    }

    /// The body of a loop, which has the item in a variable. Gives the variable's name, and the block.
    pub fn loop_body(&mut self, item: &Type, writable: bool) -> (String, String) {
        self.nested(|g| {
            g.scope.in_loop = true;
            g.scope.repeats *= 4;
            let name = g.bind(item, writable);
            let block = format!("{{\n{}{}}}\n", g.note(&name), g.statements(1..=3));
            (name, block)
        })
    }

    fn statement(&mut self) -> String {
        self.cost += self.scope.repeats;
        let special = match self.rng.u8(0..if self.scope.depth < 2 { 13 } else { 36 }) {
            0..5 => self.assignment(),
            5 | 6 => self.scope.waits.then(|| "yield_now()\n".to_owned()),
            7..9 => self.yielding(),
            9 | 10 => self.jump(),
            13 | 14 => Some(format!("if {} {} else {}\n", self.condition(), self.block(), self.block())),
            15 => Some(self.matching(Self::block) + "\n"),
            16..19 => Some(self.looping()),
            19 => Some(format!("defer {}\n", self.enclosed(false, Self::block))),
            20 | 21 => Some(self.catching()),
            22 => Some(self.stored_closure()),
            23 => self.collection_change(),
            24..27 if self.scope.waits => self.frames(),
            32 | 33 => Some(self.shared_object()),
            34 => Some(self.moving_object()),
            35 => Some(self.own_operators()),
            24.. => self.callee(|_| true).map(|function| self.call_statement(&function)),
            _ => None,
        };
        special.unwrap_or_else(|| {
            let ty = self.any_type();
            let value = self.expression(&ty);
            self.variable(&ty, &value)
        })
    }

    fn block(&mut self) -> String {
        self.nested(|g| format!("{{\n{}}}", g.statements(1..=2)))
    }

    fn assignment(&mut self) -> Option<String> {
        let place = self.place(|place| place.writable)?;
        let operator = match place.ty {
            Type::Integer(_) => self.pick(&["=", "=", "^=", "|="]),
            Type::Float(_) => self.pick(&["=", "+=", "*="]),
            _ => "=",
        };
        Some(format!("{} {operator} {}\n", place.path, self.expression(&place.ty)))
    }

    fn collection_change(&mut self) -> Option<String> {
        let place = self.place(|place| place.writable && matches!(place.ty, Type::List(_) | Type::Map(..)))?;
        let path = place.path;
        let change = self.enclosed(true, |g| match (&place.ty, g.rng.u8(0..4)) {
            (Type::Map(key, _), 0) => format!("{path}.remove({})", g.expression(key)),
            (Type::Map(key, value), _) => format!("{path}[{}] = {}", g.expression(key), g.expression(value)),
            (Type::List(item), 0) => format!("{path}[{} % {path}.len()] = {}", g.small(), g.expression(item)),
            (Type::List(item), 1 | 2) => format!("{path}.push({})", g.expression(item)),
            _ => format!("{path}.pop()"),
        });
        Some(format!("if {path}.len() > 0 && {path}.len() < 8 {{\n{change}\n}}\n{}", self.note(&path)))
    }

    pub fn yielding(&mut self) -> Option<String> {
        let item = self.scope.yields.clone()?;
        let inner = self.callee(|function| function.generates && function.result == item);
        Some(match inner.filter(|_| self.chance(50)) {
            Some(function) => format!("yield foreach {}\n", self.call(&function)),
            None => format!("yield {}\n", self.expression(&item)),
        })
    }

    fn jump(&mut self) -> Option<String> {
        let jump = match self.rng.u8(0..4) {
            0 | 1 if self.scope.in_loop => self.pick(&["break", "continue"]).to_owned(),
            0..3 if self.scope.throws => {
                let ty = self.any_type();
                format!("throw {}", self.expression(&ty))
            }
            _ if self.scope.yields.is_some() => "yield return".to_owned(),
            _ => format!("return {}", self.expression(&self.scope.returns.clone()?)),
        };
        Some(format!("if {} && {} == 1 {{\n{jump}\n}}\n", self.condition(), self.small()))
    }

    fn looping(&mut self) -> String {
        match self.rng.u8(0..4) {
            0 => {
                let (counter, (name, body)) = (self.fresh(), self.loop_body(&INT, false));
                format!(
                    "var n{counter} = 0\nwhile n{counter} < 3 {{\nn{counter} += 1\nlet {name} = n{counter}\n{body}}}\n"
                )
            }
            1 => {
                let item = self.any_type();
                let (list, value) = (format!("l{}", self.fresh()), self.expression(&Type::List(item.clone().into())));
                let writable = self.chance(50);
                let ((name, body), mode) = (self.loop_body(&item, writable), if writable { "mut " } else { "" });
                format!("var {list} = {value}\nfor {name} in {mode}{list} {body}{}", self.note(&list))
            }
            _ => {
                let (end, (name, body)) = (self.small(), self.loop_body(&INT, false));
                format!("for {name} in 0..={end} {body}")
            }
        }
    }

    fn catching(&mut self) -> String {
        let body = self.nested(|g| {
            g.scope.throws = true;
            g.statements(2..=3)
        });
        let ty = self.any_type();
        let typed = self.nested(|g| format!("catch {}: {ty} {}", g.bind(&ty, false), g.block()));
        let cleanup =
            if self.chance(40) { format!(" finally {}", self.enclosed(false, Self::block)) } else { "".into() };
        let (first, second) = (self.integer(), Type::Float(64));
        let either = format!("catch error: {first} | {second} {{\n{}}}", self.note(&format!("error.get[{first}]()")));
        let rest = self.note("error.context(\"caught\")");
        format!("try {{\n{body}}} {typed} {either} catch error {{\n{rest}}}{cleanup}\n")
    }

    fn stored_closure(&mut self) -> String {
        let (name, argument, result) = (format!("c{}", self.fresh()), self.any_type(), self.any_type());
        let ty = format!("fn({argument}) -> {result}");
        let (declaration, callee) = if self.chance(50) {
            (format!("let {name}: {ty} = {}", self.closure(&argument, &result, true)), name)
        } else {
            let closures = commas(self.several(2..=2, |g| g.closure(&argument, &result, true)));
            let index = self.enclosed(true, Self::small);
            (
                format!("let {name}: List[{ty}] = [{closures}]\nlet {name}_at = {index} & 1"),
                format!("{name}[{name}_at]"),
            )
        };
        let call = format!("{callee}({})", self.expression(&argument));
        self.scope.closures.push((callee, argument, result.clone()));
        format!("{declaration}\n{}", self.variable(&result, &call))
    }
}
