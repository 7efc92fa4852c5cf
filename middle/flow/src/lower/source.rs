//! Ties one instance's instructions to its source: for traces always, and for a debugger on request.
//!
//! Only the user's code has a routine. Library code takes the position of its call where it is inlined, and is left
//! out of traces.

use bide_lir::{self as lir, Position, Routine, Trail, Type, Value, Variable};
use bide_syntax::Span;
use cranelift_entity::{EntityRef, SecondaryMap};

use super::Lowerer;
use super::function::{Function, Storage};
use crate::finish::trace::trace_lines;
use crate::ir::Op;
use bide_effects::InstanceId;
use bide_mir::ir::*;

/// How many variables, the newest, are described again after a wait.
const MOST_VARIABLES: usize = 64;

#[derive(Default)]
pub(super) struct Marks {
    pub routine: Option<&'static Routine>,
    /// Stands for code that has no place of its own.
    declaration: Span,
    /// The variables in scope at the start of each block, and at the statement being lowered.
    at_start: SecondaryMap<BlockId, Option<Vec<Local>>>,
    in_scope: Vec<Local>,
    variables: SecondaryMap<Local, Option<&'static Variable>>,
}

impl Lowerer<'_, '_> {
    pub(super) fn marks(&self, instance: InstanceId) -> Marks {
        let (def, program) = (&self.analysis.instances[instance].built.def, self.types.program);
        let Some(span) = def.declaration(program).filter(|&span| !self.types.is_in_std(span)) else {
            return Marks::default();
        };
        let name = match def {
            Def::Function(callee) if program.functions[callee.func].is_generator => return Marks::default(),
            Def::Function(callee) | Def::Export(callee) | Def::Generator(callee) => {
                program.functions[callee.func].path.clone()
            }
            Def::Closure(..) | Def::Global(_) => def.name(self.types),
            Def::Root(_) => "a frame started".into(),
            _ => return Marks::default(),
        };
        let (file, line) = (program.sources.name(span.file).to_owned(), program.sources.line(span) as u32);
        Marks {
            routine: Some(Box::leak(Box::new(Routine { name, file, line }))),
            declaration: span,
            ..Marks::default()
        }
    }
}

impl Function<'_, '_, '_> {
    /// Runs `lower`, and marks what it emits as coming from `span`.
    pub fn located(&mut self, span: Span, lower: impl FnOnce(&mut Self)) {
        let (block, later) = (self.cursor.block, self.cursor.body.blocks.len());
        let first = self.cursor.body.blocks[block].insts.len();
        lower(self);
        if self.marks.routine.is_none() {
            return;
        }
        let mut trail = None;
        for (block, first) in [(block, first)]
            .into_iter()
            .chain((later..self.cursor.body.blocks.len()).map(|at| (lir::BlockId::new(at), 0)))
        {
            for index in first..self.cursor.body.blocks[block].insts.len() {
                self.cursor.body.blocks[block].insts[index].trail = *trail.get_or_insert_with(|| self.trail(span));
            }
        }
    }

    fn trail(&self, span: Span) -> Option<&'static Trail> {
        let sources = &self.cx.types.program.sources;
        let (routine, declaration) = (self.marks.routine?, self.marks.declaration);
        let span = if span.file == declaration.file { span } else { declaration };
        let (line, column) =
            if self.cx.program.debug { sources.line_and_column(span) } else { (sources.line(span), 0) };
        Some(Trail::at(Position { routine, line: line as u32, column: column as u32 }))
    }

    /// Gives the tag of an exit that leaves this block, with this place added to its trace if it may go uncaught.
    pub fn passing(&mut self, from: BlockId, tag: Value) -> Value {
        let is_traced = self.marks.routine.is_some() && self.cx.analysis.may_go_uncaught(self.concrete.instance, from);
        let Some(trail) = is_traced.then(|| self.trail(self.body.blocks[from].span)).flatten() else { return tag };
        let passed = self.cx.program.runtime("bide_error_passed", &[Type::I64, Type::Ptr], &[Type::I64]);
        let line = self.cx.bytes(trace_lines(trail).as_bytes());
        self.cursor.value(Op::call(passed), [tag, line], Type::I64)
    }

    fn describes(&self) -> bool {
        self.cx.describes_variables && self.marks.routine.is_some()
    }

    /// A fragment knows of no variable that it has not been told of, and any block may begin one.
    pub fn describe_at_start(&mut self, block: BlockId) {
        if !self.describes() {
            return;
        }
        let inherited = self.marks.at_start[block].take();
        self.marks.in_scope = inherited.unwrap_or_else(|| self.body.params.clone());
        if self.waits || self.body.machine.is_some() || block == ENTRY {
            self.marks.in_scope.clone().into_iter().rev().take(MOST_VARIABLES).for_each(|local| self.describe(local));
        }
    }

    pub fn describe_after(&mut self, statement: &Statement) {
        let set = match statement {
            _ if !self.describes() => return,
            Statement::Dead(locals) => return self.marks.in_scope.retain(|local| !locals.contains(local)),
            Statement::Assign(place, _) => place.local().into_iter().collect(),
            Statement::Bind { local, .. } => vec![*local],
            Statement::Low { results, .. } => results.to_vec(),
            Statement::Hold | Statement::Forget(_) | Statement::Adopt(_) | Statement::AllowThrow(_) => Vec::new(),
        };
        set.into_iter().for_each(|local| self.describe_set(local));
    }

    pub fn describe_set(&mut self, local: Local) {
        if self.describes() && self.is_written(local) {
            if !self.marks.in_scope.contains(&local) {
                self.marks.in_scope.push(local);
            }
            self.describe(local);
        }
    }

    pub fn pass_scope_on(&mut self, block: BlockId) {
        for next in self.body.blocks[block].end.successors().into_iter().filter(|_| self.cx.describes_variables) {
            let in_scope = &self.marks.in_scope;
            self.marks.at_start[next].get_or_insert_with(|| in_scope.clone()).retain(|local| in_scope.contains(local));
        }
    }

    fn is_written(&self, local: Local) -> bool {
        let decl = &self.body.locals[local];
        !decl.name.is_empty() && self.cx.types.program.sources.snippet(decl.span).ends_with(&decl.name)
    }

    fn describe(&mut self, local: Local) {
        let (decl, layout) = (&self.body.locals[local], self.cx.layout(self.ty(local)));
        // Showing a machine or closure would keep it from being fused or inlined.
        if !self.is_written(local) || layout.size == 0 || self.cx.types.facts(decl.ty).carries.is_some() {
            return;
        }
        let (args, offsets) = match self.storage(local) {
            Storage::Vars(vars) => {
                let offsets = layout.scalars.iter().flatten().map(|scalar| scalar.0).collect();
                (vars.into_iter().map(Value::Var).collect(), Some(offsets))
            }
            Storage::Slot(slot) => (vec![Value::Slot(slot, 0)], None),
            Storage::Pointer(var) => (vec![Value::Var(var)], None),
        };
        let variable = *self.marks.variables[local].get_or_insert_with(|| {
            let (line, ty) = (self.cx.types.program.sources.line(decl.span) as u32, self.cx.debug_type(decl.ty));
            Box::leak(Box::new(Variable { name: decl.name.clone(), line, ty, offsets }))
        });
        self.cursor.emit(Op::Low(lir::Op::Describe(variable)), args, []);
    }
}
