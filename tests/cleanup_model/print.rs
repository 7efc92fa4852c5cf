//! Writes a program as Bide, with a `main` that runs each scenario under each fault at each point in turn.

use crate::ast::{
    Block, DEPTH, Expression, Function, FunctionId, FunctionKind, Place, Program, Shape, Statement, TURNS, Type,
};

pub fn source(program: &Program) -> String {
    let printer = Printer(program);
    let functions = program.functions.iter().enumerate().map(|(id, function)| printer.function(id, function));
    let faults = list(program.faults().iter().map(|fault| format!("Fault.{fault:?}")));
    let runs = program.scenarios.iter().map(|id| {
        let call = if program.recovers { format!("recover(|| f{id}())") } else { format!("f{id}()") };
        let run = format!("begin({id}, fault, point)\ndrive(async {call})\nif !struck() {{ break }}");
        format!("for fault in [{faults}] {}", braces(&format!("for point in 1..int.MAX {}", braces(&run))))
    });
    let main = format!("fn main() {}\n", braces(&runs.collect::<Vec<_>>().join("\n")));
    [include_str!("prelude.bide").to_owned()].into_iter().chain(functions).chain([main]).collect::<Vec<_>>().join("\n")
}

struct Printer<'a>(&'a Program);

impl Printer<'_> {
    fn function(&self, id: FunctionId, function: &Function) -> String {
        let depth = (function.kind != FunctionKind::Plain).then(|| "depth: int".to_owned());
        let owned = function.parameters.iter().map(|(variable, ty)| format!("own v{variable}: {}", name(ty)));
        let parameters = list(depth.into_iter().chain(owned));
        format!("fn f{id}({parameters}) -> {} {}\n", name(&function.result), self.block(&function.body))
    }

    fn block(&self, block: &Block) -> String {
        braces(&self.lines(block))
    }

    fn lines(&self, block: &Block) -> String {
        let statements = block.statements.iter().map(|statement| self.statement(statement));
        statements.chain(block.value.iter().map(|value| self.expression(value))).collect::<Vec<_>>().join("\n")
    }

    fn statement(&self, statement: &Statement) -> String {
        let (block, value) = (|block| self.block(block), |value| self.expression(value));
        match statement {
            Statement::Pause => "pause()".to_owned(),
            Statement::Let(variable, Type::Frame(_), call) => format!("let v{variable} = {}", value(call)),
            Statement::Let(variable, ty, new) => format!("var v{variable}: {} = {}", name(ty), value(new)),
            Statement::Assign(target, new) => format!("{} = {}", place(target), value(new)),
            Statement::Drop(_, old @ Expression::Move(_)) => format!("drop({})", value(old)),
            Statement::Drop(ty, old) => format!("take[{}]({})", name(ty), value(old)),
            Statement::Look(lent, mark) => format!("look({}, {mark})", place(lent)),
            Statement::Temporaries(pair) => {
                let [(first_type, first), (second_type, second)] = &**pair;
                format!("lend[{}, {}]({}, {})", name(first_type), name(second_type), value(first), value(second))
            }
            Statement::Scope(body) => block(body),
            Statement::If(then, otherwise) => format!("if flip() {} else {}", block(then), block(otherwise)),
            Statement::Repeat(body) => format!("for _ in 0..{TURNS} {}", block(body)),
            Statement::For(item, source, body) => {
                let body = braces(&format!("if abandons() {{ break }}\n{}", self.lines(body)));
                format!("for v{item} in {} {body}", value(source))
            }
            Statement::Defer(body) => format!("defer {}", block(body)),
            Statement::Try { body, catch, finally } => {
                let handler = |catch| braces(&format!("report(error)\n{}", self.lines(catch)));
                let catch = catch.as_ref().map(|catch| format!(" catch error {}", handler(catch)));
                let finally = finally.as_ref().map(|finally| format!(" finally {}", block(finally)));
                format!("try {}{}{}", block(body), catch.unwrap_or_default(), finally.unwrap_or_default())
            }
            Statement::Shield(body) => format!("shield {}", block(body)),
            Statement::Break => "break".to_owned(),
            Statement::Continue => "continue".to_owned(),
            Statement::Return(result) => format!("return {}", value(result)),
            Statement::Throw(mark) => format!("throw \"error {mark}\""),
            Statement::Yield(item) => format!("yield {}", value(item)),
            Statement::YieldEach(source) => format!("yield foreach {}", value(source)),
            Statement::Recurse(id, arguments) => {
                format!("if depth > 0 {{ yield foreach {} }}", self.call(*id, "depth - 1", arguments))
            }
            Statement::YieldReturn => "yield return".to_owned(),
            Statement::InitYield => "init yield".to_owned(),
        }
    }

    fn expression(&self, expression: &Expression) -> String {
        match expression {
            Expression::New(token) => format!("{token:?} {{ id: fresh() }}"),
            Expression::Move(source) | Expression::Copy(source) => place(source),
            Expression::Build(shape, parts) => {
                literal(*shape, parts.iter().map(|part| self.expression(part)).collect())
            }
            Expression::Call(id, arguments) => self.call(*id, &DEPTH.to_string(), arguments),
            Expression::Async(id, arguments) => format!("async {}", self.call(*id, "", arguments)),
            Expression::Hide(value) => format!("hide({})", self.expression(value)),
            Expression::Await(variable) => format!("await v{variable}"),
            Expression::Cancel(variable) => format!("v{variable}.cancel()"),
            Expression::Next(variable) => format!("v{variable}.next()"),
            Expression::Select(first, second) => format!("select {{ a = f{first}() => a, b = f{second}() => b }}"),
        }
    }

    fn call(&self, id: FunctionId, depth: &str, arguments: &[Expression]) -> String {
        let depth = (self.0.functions[id].kind != FunctionKind::Plain).then(|| depth.to_owned());
        format!("f{id}({})", list(depth.into_iter().chain(arguments.iter().map(|value| self.expression(value)))))
    }
}

fn literal(shape: Shape, parts: Vec<String>) -> String {
    let all = parts.join(", ");
    match (shape, &parts[..]) {
        (Shape::Struct, _) => format!("Pair {{ f0: {}, f1: {} }}", parts[0], parts[1]),
        (Shape::Tuple, _) => format!("({all})"),
        (Shape::Enum, []) => "Choice.Neither".to_owned(),
        (Shape::Enum, [_]) => format!("Choice.One({all})"),
        (Shape::Enum, _) => format!("Choice.Both({all})"),
        (Shape::Option, []) => "None".to_owned(),
        (Shape::Option, _) => format!("Some({all})"),
        (Shape::List, _) => format!("[{all}]"),
        (Shape::Map, _) => format!("map_of({all})"),
        (Shape::Owner, _) => format!("Owner {{ held: {all}, id: fresh() }}"),
        (Shape::Closure, _) => format!("capture({all})"),
        (Shape::Cell, _) => format!("Cell.new({all})"),
    }
}

fn name(ty: &Type) -> String {
    match ty {
        Type::Token(token) => format!("{token:?}"),
        Type::Gen(item) => format!("Gen[{}]", name(item)),
        Type::Task(result) => format!("Task[{}]", name(result)),
        Type::Frame(_) => unreachable!("the type of a frame is never written"),
        Type::Holder(shape, parts) => {
            let parts = list(parts.iter().map(name));
            match shape {
                Shape::Struct => format!("Pair[{parts}]"),
                Shape::Tuple => format!("({parts})"),
                Shape::Enum => format!("Choice[{parts}]"),
                Shape::Option if parts.starts_with("fn") => format!("({parts})?"),
                Shape::Option => format!("{parts}?"),
                Shape::List => format!("List[{parts}]"),
                Shape::Map => format!("Map[int, {parts}]"),
                Shape::Owner => format!("Owner[{parts}]"),
                Shape::Closure => "fn()".to_owned(),
                Shape::Cell => format!("Cell[{parts}]"),
            }
        }
    }
}

fn place(place: &Place) -> String {
    match place.field {
        None => format!("v{}", place.variable),
        Some((Shape::Tuple, index)) => format!("v{}.{index}", place.variable),
        Some((_, index)) => format!("v{}.f{index}", place.variable),
    }
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn braces(lines: &str) -> String {
    format!("{{\n{}}}", lines.lines().flat_map(|line| ["    ", line, "\n"]).collect::<String>())
}
