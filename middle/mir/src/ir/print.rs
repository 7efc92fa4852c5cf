//! MIR as text, for `--emit mir` and for the reports of the verifier.
//!
//! ```text
//! fn greet(_3) -> void {
//!     let _3: lent str                 // name, parameter
//!   b0:
//!     _4 = copy _3
//!     _2 = call print(_4) -> b1, unwind b2 with _1
//! ```
//!
//! Only the reachable blocks and the locals that they mention are printed, each block before those that it leads to.

use std::fmt::{self, Write};

use super::*;
use crate::types::Types;

/// The column at which the comments on locals begin.
const COMMENT_COLUMN: usize = 48;

pub fn print(types: &Types, def: &Def, body: &Body, out: &mut String) -> fmt::Result {
    let printer = Printer { types, body };
    let mut order = crate::graph::postorder(ENTRY, |block| {
        // The verifier prints bodies whose edges lead nowhere.
        body.blocks[block].end.successors().into_iter().filter(|&next| body.blocks.is_valid(next)).collect()
    });
    order.reverse();
    let result = types.show(body.locals[RESULT].ty);
    writeln!(out, "fn {}({}) -> {result} {{", def.name(types), list(&body.params))?;
    let mentioned = mentioned_locals(body, &order);
    for local in body.locals.keys().filter(|&local| mentioned.contains(local)) {
        writeln!(out, "    {}", printer.declaration(local))?;
    }
    for block in order {
        writeln!(out, "  {block}:")?;
        for (statement, _) in &body.blocks[block].statements {
            writeln!(out, "    {}", printer.statement(statement))?;
        }
        let end = &body.blocks[block].end;
        write!(out, "    {}", printer.end(end))?;
        match end.unwind() {
            Some(Edge { block, exit, merges: true }) => writeln!(out, ", unwind {block} merging into {exit}")?,
            Some(Edge { block, exit, merges: false }) => writeln!(out, ", unwind {block} with {exit}")?,
            None => writeln!(out)?,
        }
    }
    writeln!(out, "}}\n")
}

fn mentioned_locals(body: &Body, order: &[BlockId]) -> IdSet<Local> {
    let mut found: IdSet<Local> = body.params.iter().copied().collect();
    for block in order.iter().map(|&block| &body.blocks[block]) {
        let mut note = |place: &Place, _| place.local().into_iter().for_each(|local| _ = found.insert(local));
        for (statement, _) in &block.statements {
            statement.accesses(&mut note);
            if let Statement::Bind { local, .. } = statement {
                note(&(*local).into(), Access::Write);
            }
        }
        block.end.accesses(&mut note);
        block.end.unwind().into_iter().for_each(|edge| note(&edge.exit.into(), Access::Write));
        if let End::Call(call) = &block.end {
            note(&call.dest.into(), Access::Write);
        }
    }
    found
}

struct Printer<'a> {
    types: &'a Types<'a>,
    body: &'a Body,
}

impl Printer<'_> {
    fn declaration(&self, local: Local) -> String {
        let (body, decl) = (self.body, &self.body.locals[local]);
        let kind = if decl.kind == LocalKind::Owned { String::new() } else { format!("{} ", words(decl.kind)) };
        let flag = body.drop_flags.iter().find(|flag| flag.local == local);
        let notes = [
            (!decl.name.is_empty()).then(|| format!("`{}`", decl.name)),
            (local == RESULT).then(|| "result".into()),
            (decl.role != Role::Variable).then(|| words(decl.role)),
            (body.caller == Some(local)).then(|| "place of the call".into()),
            body.machine.filter(|machine| machine.contains(local)).map(|_| "passed by each resumption".into()),
            flag.map(|flag| format!("drop flag of {}", flag.place)),
            body.guarded.contains(local).then(|| "guarded".into()),
            decl.pinned.then(|| "pinned".into()),
            (!decl.parents.is_empty()).then(|| format!("keeps {} in use", list(&decl.parents))),
        ];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        let text = format!("let {local}: {kind}{}", self.types.show(decl.ty));
        if notes.is_empty() { text } else { format!("{text:COMMENT_COLUMN$} // {}", notes.join(", ")) }
    }

    fn statement(&self, statement: &Statement) -> String {
        match statement {
            Statement::Assign(dest, value) => format!("{dest} = {}", self.rvalue(value)),
            Statement::Bind { local, place, exclusive: false } => format!("{local} = lend {place}"),
            Statement::Bind { local, place, exclusive: true } => format!("{local} = lend exclusively {place}"),
            Statement::Low { op, args, results } if results.is_empty() => format!("{op:?}({})", self.operands(args)),
            Statement::Low { op, args, results } => format!("{} = {op:?}({})", list(results), self.operands(args)),
            Statement::Hold => "hold cancellation".into(),
            Statement::Mark { is_stop, variables } => {
                format!("{} {}", if *is_stop { "stop" } else { "mark" }, list(variables))
            }
            Statement::Dead(locals) => format!("dead {}", list(locals)),
            Statement::Forget(local) => format!("forget {local}"),
            Statement::Adopt(local) => format!("adopt {local}"),
            Statement::AllowThrow(ty) => format!("allow throw into {}", self.types.show(*ty)),
        }
    }

    fn rvalue(&self, rvalue: &Rvalue) -> String {
        let types = self.types;
        match rvalue {
            Rvalue::Use(value) => self.operand(value),
            Rvalue::Copy(place) => format!("copy {place}"),
            Rvalue::Move(place) => format!("move {place}"),
            Rvalue::Borrow(place) => format!("borrow {place}"),
            Rvalue::Take { place, unless } if unless.is_empty() => format!("take {place}"),
            Rvalue::Take { place, unless } => format!("take {place}, or copy it if {} can unwind", list(unless)),
            Rvalue::Bits(place) => format!("bits of {place}"),
            Rvalue::Address(place) => format!("address of {place}"),
            Rvalue::Tag(place) => format!("tag of {place}"),
            Rvalue::BoxOf(place) => format!("box of {place}"),
            Rvalue::Aggregate(variant, args) => format!("variant {variant} ({})", self.operands(args)),
            Rvalue::Function { def, env, captures } => {
                format!("function {} with {} capturing ({})", def.name(types), self.operand(env), list(captures))
            }
            Rvalue::Machine(def, args) => format!("new {}({})", def.name(types), self.operands(args)),
            Rvalue::Frame(def, kind, args) => {
                format!("new {}({}) for {}", def.name(types), self.operands(args), words(kind))
            }
            Rvalue::ErrorRecord(ty, _) => format!("error record of {}", types.show(*ty)),
            Rvalue::Delegates(machine) => format!("whether {machine} delegates"),
            Rvalue::CurrentFrame => "current frame".into(),
        }
    }

    fn end(&self, end: &End) -> String {
        match end {
            End::Goto(next) => format!("goto {next}"),
            End::If(test, then, otherwise) => format!("if {} -> {then}, else {otherwise}", self.operand(test)),
            End::Switch(value, cases, default) => {
                let cases: String = cases.iter().map(|(value, block)| format!("{value}: {block}, ")).collect();
                format!("switch {} -> {cases}else {default}", self.operand(value))
            }
            End::Call(call) => {
                let (target, args) = (self.target(&call.target), self.operands(&call.args));
                format!("{} = call {target}({args}){} -> {}", call.dest, waits(call.waits), call.next)
            }
            End::Drop(drop) => {
                let verb = if drop.style.now { "drop now" } else { "drop" };
                let count =
                    drop.count.as_ref().map_or(String::new(), |count| format!(" times {}", self.operand(count)));
                format!("{verb} {}{count} [{}]{} -> {}", drop.place, words(drop.path), waits(drop.waits), drop.next)
            }
            End::Check { failed, message, next, .. } => {
                format!("panic {message:?} if {}, else {next}", self.operand(failed))
            }
            End::Panic { message, .. } => format!("panic {}", self.operand(message)),
            End::Raise { exit, source, .. } => format!("raise {} as {}", self.operand(exit), self.source(source)),
            End::Catch { exit, filter, test, hit, miss } => {
                format!("catch {exit} as {} if {} -> {hit}, else {miss}", self.filter(filter), self.operand(test))
            }
            End::Forward { exit, missed, may_throw, .. } => {
                let missed: String = missed.iter().map(|filter| format!(" [not {}]", self.filter(filter))).collect();
                format!("forward {exit}{missed}{}", if *may_throw { "" } else { " [may not throw]" })
            }
            End::Release { path, next, .. } => format!("release cancellation [{}] -> {next}", words(path)),
            End::Yield(pause) => {
                let what = match pause.pause {
                    Pause::Created { has_init: true } => "on creation, before `init`".into(),
                    Pause::Created { has_init: false } => "on creation".into(),
                    Pause::Init => "after `init`".into(),
                    Pause::Value => RESULT.to_string(),
                    Pause::Delegate(machine) => format!("to {machine}"),
                };
                format!("yield {what} -> {}", pause.resume)
            }
            End::Recurse { args, next, .. } => format!("recurse({}) -> {next}", self.operands(args)),
            End::SwitchOut(next) => format!("switch out -> {next}"),
            End::Return | End::Unwind | End::Finish | End::Unreachable => words(end),
        }
    }

    fn target(&self, target: &Target) -> String {
        match target {
            Target::Def(def) => def.name(self.types),
            Target::Outermost(def) => format!("outermost {}", def.name(self.types)),
            Target::Extern(func) => format!("extern {}", self.types.program.functions[*func].name),
            Target::Destructor(ty) => format!("{}.drop", self.types.show(*ty)),
            Target::Entry(local, entry) => format!("{local}.{}", words(entry)),
        }
    }

    fn source(&self, source: &Source) -> String {
        match source {
            Source::Error(ty) => self.types.show(*ty),
            Source::Caught { exit, .. } => format!("caught from {exit}"),
            Source::Cancellation => "cancellation".into(),
            Source::Injected(ty) => format!("thrown into {}", self.types.show(*ty)),
            Source::Entry(local, entry) => format!("exit of {local}.{}", words(entry)),
        }
    }

    fn filter(&self, filter: &Filter) -> String {
        if let Filter::Type(ty) = filter { self.types.show(*ty) } else { words(filter) }
    }

    fn operands(&self, operands: &[Operand]) -> String {
        list(operands.iter().map(|operand| self.operand(operand)))
    }

    fn operand(&self, operand: &Operand) -> String {
        if let Operand::Const(constant) = operand { self.constant(constant) } else { operand.to_string() }
    }

    /// Adds the types and places that `Display` cannot name.
    fn constant(&self, constant: &Const) -> String {
        match constant {
            Const::Zeroed(ty) | Const::SizeOf(ty) | Const::TypeId(ty) | Const::IsCounted(ty) => {
                format!("{constant}[{}]", self.types.show(*ty))
            }
            Const::Site(span) => {
                let (line, column) = self.types.program.sources.line_and_column(*span);
                format!("{constant} {line}:{column}")
            }
            _ => constant.to_string(),
        }
    }
}

fn waits(waits: Waits) -> String {
    match waits {
        Waits::Freely => String::new(),
        Waits::IfSuspending => " [waits if suspending]".into(),
        Waits::Now => " [runs now]".into(),
        Waits::NowUnder(rule) => format!(" [runs now, under {}]", words(rule)),
        Waits::Afar => " [on a fresh stack]".into(),
        Waits::Never(rule) => format!(" [may not wait: {}]", words(rule)),
    }
}

/// Spells the name of a variant in lower case, as separate words: `OnceFunction` becomes `once function`.
fn words(variant: impl fmt::Debug) -> String {
    let mut text = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_uppercase() && !text.is_empty() {
            text.push(' ');
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}

fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Const {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Const::Scalar(lir::Type::F64, bits) => write!(out, "{:?}", f64::from_bits(*bits)),
            Const::Scalar(lir::Type::F32, bits) => write!(out, "{:?}", f32::from_bits(*bits as u32)),
            Const::Scalar(lir::Type::Ptr, 0) => write!(out, "null"),
            Const::Scalar(_, bits) => write!(out, "{}", *bits as i64),
            Const::Str(text) => write!(out, "{text:?}"),
            Const::Elements(elements) => write!(out, "[{}]", list(elements.1.iter())),
            Const::CVariable(name) => write!(out, "extern {name}"),
            Const::Site(_) => write!(out, "site"),
            Const::Zeroed(_) => write!(out, "zeroed"),
            Const::SizeOf(_) => write!(out, "size of"),
            Const::TypeId(_) => write!(out, "id of"),
            Const::Reaches(attribute) => write!(out, "reaches @{}", attribute.name()),
            Const::IsCounted(_) => write!(out, "is counted"),
            other => write!(out, "{}", words(other)),
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Datum::Literal(constant) => write!(out, "{constant}"),
            Datum::Aggregate(0, fields) => write!(out, "({})", list(fields.iter())),
            Datum::Aggregate(variant, fields) => write!(out, "variant {variant}({})", list(fields.iter())),
            Datum::List(items) => write!(out, "[{}]", list(items.iter())),
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Operand::Const(constant) => write!(out, "{constant}"),
            Operand::Read(local) => write!(out, "{local}"),
            Operand::Move(local) => write!(out, "move {local}"),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.base {
            Base::Local(local) => write!(out, "{local}")?,
            Base::Global(global) => write!(out, "{global}")?,
        }
        self.path.iter().try_for_each(|step| match step {
            Step::Field(index) => write!(out, ".{index}"),
            Step::Payload { variant, field } => write!(out, ".{variant}:{field}"),
            Step::Deref => write!(out, ".*"),
        })
    }
}
