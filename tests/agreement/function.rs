//! Writes functions and generators, and the ways to run them: calls, loops, frames and tasks.

use std::rc::Rc;

use crate::program::{Generator, Scope, commas};
use crate::types::Type;

/// Bounds the statements that one call site runs, and with them a program's run time.
const MAX_COST: usize = 2000;
const MAX_RECURSION: usize = 3;

pub struct Function {
    name: String,
    parameters: Vec<(Pass, Type)>,
    /// A last parameter: how it is passed, its argument and its result.
    callback: Option<(Pass, Type, Type)>,
    /// For a generator, its item.
    pub result: Type,
    pub generates: bool,
    /// It then takes the levels that are left as a first parameter.
    recurses: bool,
    waits: bool,
    throws: bool,
    cost: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Lent,
    Own,
    Mut,
    Once,
}

impl Generator {
    /// Gives a new function's name, and its declaration with that of `run_NAME(round)`, which calls it.
    pub fn function(&mut self) -> (String, String) {
        let mut function = self.signature();
        let (waits, throws) = (function.waits, function.throws);
        (self.scope, self.cost) = (Scope { waits, throws, repeats: 1, depth: 3, ..Scope::default() }, 0);
        let declaration = self.declaration(&function);
        function.cost = self.cost * if function.recurses { 1 + MAX_RECURSION } else { 1 };

        self.scope = Scope { waits, repeats: 1, depth: 2, ..Scope::default() };
        let mut inputs = String::new();
        for (_, ty) in &function.parameters {
            let choices = self.nested(|g| g.several(2..=3, |g| g.nested(|g| g.expression(ty))));
            let index = format!("round / {} % {}", self.rng.u8(1..=5), choices.len());
            inputs += &format!("var {} = [{}][{index}]\n", self.bind(ty, true), commas(&choices));
        }
        let (name, call) = (function.name.clone(), self.call_statement(&function));
        self.functions.push(Rc::new(function));
        let text = format!("\n{declaration}\nfn run_{name}(round: int) {{\n{inputs}{call}}}\n");
        (name, text)
    }

    fn signature(&mut self) -> Function {
        let (generates, most) = (self.chance(30), self.pick(&[2, 4, 8, 16]));
        let third = if generates || self.chance(50) { Pass::Lent } else { Pass::Mut };
        let parameters = self.several(most / 2..=most, |g| (g.pick(&[Pass::Lent, Pass::Own, third]), g.any_type()));
        let callback = (self.pick(&[Pass::Lent, Pass::Once, Pass::Own]), self.any_type(), self.any_type());
        let callback = (!generates && self.chance(35)).then_some(callback);
        // Results in common let functions nest in expressions, and generators delegate.
        let earlier = self.rng.choice(&self.functions).map(|function| function.result.clone());
        Function {
            name: format!("p{}", self.fresh()),
            result: earlier.filter(|_| self.chance(30)).unwrap_or_else(|| self.any_type()),
            recurses: callback.is_none() && self.chance(25),
            waits: self.chance(50),
            throws: self.chance(40),
            cost: 0,
            parameters,
            callback,
            generates,
        }
    }

    fn declaration(&mut self, function: &Function) -> String {
        let Function { name, result, .. } = function;
        let mut parameters = Vec::from_iter(function.recurses.then(|| "levels: int".to_owned()));
        let mut names = Vec::new();
        for (pass, ty) in &function.parameters {
            let name = self.bind(ty, *pass != Pass::Lent);
            parameters.push(format!("{}{name}: {ty}", pass.keyword()));
            names.push(name);
        }
        *if function.generates { &mut self.scope.yields } else { &mut self.scope.returns } = Some(result.clone());
        let mut body = self.statements(1..=3);
        if let Some((pass, argument, result)) = &function.callback {
            parameters.push(format!("{}callback: fn({argument}) -> {result}", pass.keyword()));
            let call = format!("callback({})", self.expression(argument));
            body += &self.variable(result, &call);
            self.scope
                .closures
                .extend((*pass != Pass::Once).then(|| ("callback".into(), argument.clone(), result.clone())));
        }
        if function.recurses {
            let call = format!("{name}(levels - 1, {})", commas(self.arguments(function).0));
            let step = if function.generates { format!("yield foreach {call}\n") } else { self.note(&call) };
            body += &format!("if levels > 0 {{\n{step}}}\n");
        }
        for _ in 0..2 {
            body.extend(self.yielding());
            body += &self.statements(1..=2);
        }
        body.extend(names.iter().map(|name| self.note(name)));
        let (result, last) = if function.generates {
            (format!("Gen[{result}]"), "".into())
        } else {
            (result.to_string(), self.expression(result) + "\n")
        };
        format!("fn {name}({}) -> {result} {{\n{body}{last}}}\n", commas(parameters))
    }

    /// An earlier function that the scope can afford, and that adds no effect to it.
    pub fn callee(&mut self, wanted: impl Fn(&Function) -> bool) -> Option<Rc<Function>> {
        let scope = &self.scope;
        let fits =
            |f: &Function| f.waits <= scope.waits && f.throws <= scope.throws && f.cost * scope.repeats <= MAX_COST;
        let choices: Vec<_> = self.functions.iter().filter(|f| scope.depth > 0 && wanted(f) && fits(f)).collect();
        let function = self.rng.choice(choices)?.clone();
        self.cost += function.cost * scope.repeats;
        Some(function)
    }

    pub fn call_giving(&mut self, ty: &Type) -> Option<String> {
        let function = self.callee(|function| function.result == *ty && !function.writes())?;
        let call = self.call(&function);
        Some(if function.generates { format!("({call}.last() ?? {})", self.expression(ty)) } else { call })
    }

    /// For a function without `mut` parameters.
    pub fn call(&mut self, function: &Function) -> String {
        let arguments = self.arguments(function).0;
        self.apply(function, arguments)
    }

    pub fn call_statement(&mut self, function: &Function) -> String {
        if function.generates {
            return self.iteration(function);
        }
        let mut text = String::new();
        for (_, ty) in function.parameters.iter().filter(|(pass, _)| *pass == Pass::Mut) {
            let value = self.nested(|g| g.expression(ty));
            text += &format!("var {} = {value}\n", self.bind(ty, true));
        }
        let (arguments, written) = self.arguments(function);
        let call = self.apply(function, arguments);
        text += &self.variable(&function.result, &call);
        text.extend(written.iter().map(|path| self.note(path)));
        text
    }

    /// Gives the arguments, and the places passed as `mut`. The scope must have enough of those.
    fn arguments(&mut self, function: &Function) -> (Vec<String>, Vec<String>) {
        self.nested(|g| {
            let (mut arguments, mut written) = (Vec::new(), Vec::<String>::new());
            for (pass, ty) in &function.parameters {
                if *pass == Pass::Mut {
                    let is_free = |path: &String| !path.contains('.') && !written.contains(path);
                    let place = g.place(|place| place.writable && place.ty == *ty && is_free(&place.path));
                    let path = place.expect("the caller declared one").path;
                    arguments.push(format!("mut {path}"));
                    written.push(path);
                } else {
                    arguments.push(g.nested(|g| g.expression(ty)));
                }
            }
            if let Some((pass, argument, result)) = &function.callback {
                g.scope.places.retain(|place| !written.iter().any(|path| place.path.split('.').next() == Some(path)));
                arguments.push(g.closure(argument, result, *pass == Pass::Own));
            }
            (arguments, written)
        })
    }

    fn apply(&mut self, function: &Function, arguments: Vec<String>) -> String {
        let levels = function.recurses.then(|| self.rng.usize(1..=MAX_RECURSION).to_string());
        format!("{}({})", function.name, commas(levels.into_iter().chain(arguments)))
    }

    fn iteration(&mut self, function: &Function) -> String {
        let (mut source, mut item) = (self.call(function), function.result.clone());
        for _ in 0..self.rng.u8(0..3) {
            source = match self.rng.u8(0..5) {
                0 => format!("hidden({source})"),
                1 => format!("{source}.{}({})", self.pick(&["take", "skip"]), self.small()),
                2 => format!("{source}.filter({})", self.closure(&item, &Type::Bool, true)),
                3 => {
                    item = Type::Tuple([item, function.result.clone()].into());
                    format!("{source}.zip({})", self.call(function))
                }
                _ => {
                    let to = self.any_type();
                    let from = std::mem::replace(&mut item, to);
                    format!("{source}.map({})", self.closure(&from, &item, true))
                }
            };
        }
        let (id, (name, body)) = (self.fresh(), self.loop_body(&item, false));
        match self.rng.u8(0..4) {
            0 => self.note(&format!("{source}.collect()")),
            1 => format!("var g{id} = {source}\nwhile let Some({name}) = g{id}.next() {body}"),
            _ => format!("for {name} in ({source}) {body}"),
        }
    }

    /// Starts some frames and tasks, and awaits them. Only the one awaited last can fail, so none is cancelled.
    pub fn frames(&mut self) -> Option<String> {
        let function =
            self.callee(|function| !function.generates && !function.writes() && function.callback.is_none())?;
        let (mut inputs, mut names) = (String::new(), Vec::new());
        for value in self.arguments(&function).0 {
            let name = format!("a{}", self.fresh());
            inputs += &format!("let {name} = {value}\n");
            names.push(name);
        }
        let (mut starts, mut awaits) = (Vec::new(), String::new());
        for left in (0..self.rng.u8(1..=3)).rev() {
            let (name, call) = (format!("t{}", self.fresh()), self.apply(&function, names.clone()));
            let (work, mark) = if left == 0 { (call, "") } else { (format!("{{ attempt(|| {call}) }}"), "?") };
            let heap = if self.chance(30) { format!(": Task[{}{mark}]", function.result) } else { String::new() };
            starts.push(format!("let {name}{heap} = {} {work}\n", self.pick(&["async", "async", "spawn"])));
            awaits += &self.note(&format!("await {name}"));
        }
        self.rng.shuffle(&mut starts);
        Some(format!("{{\n{inputs}{}{awaits}}}\n", starts.concat()))
    }
}

impl Function {
    fn writes(&self) -> bool {
        self.parameters.iter().any(|(pass, _)| *pass == Pass::Mut)
    }
}

impl Pass {
    fn keyword(self) -> &'static str {
        match self {
            Pass::Lent => "",
            Pass::Own => "own ",
            Pass::Mut => "mut ",
            Pass::Once => "once ",
        }
    }
}
