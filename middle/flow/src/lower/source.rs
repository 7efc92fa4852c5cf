//! Ties one instance's instructions to its source: for traces always, and for a debugger on request.
//!
//! Traces show only the user's code. The library's has a routine only for a debugger, and takes the position of its call
//! where it is inlined.

use std::collections::BTreeMap;

use bide_lir::{self as lir, Position, Routine, Scene, Trail, Type, Value, Variable};
use bide_syntax::Span;
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::function::{Function, Storage};
use super::visibility::{self, Visible};
use crate::finish::trace::trace_lines;
use crate::ir::Op;
use bide_effects::InstanceId;
use bide_mir::ir::*;

/// Begins the name of each routine of the library. runtime-c/trace.c leaves those out by this.
const LIBRARY_PREFIX: &str = "std::";

/// Where a debugger finds a program's files.
#[derive(Hash)]
pub struct SourcePaths {
    /// Where relative paths start.
    pub folder: String,
    /// The path of each file whose name is not one.
    pub by_name: BTreeMap<String, String>,
}

#[derive(Default)]
pub(super) struct Marks {
    pub routine: Option<&'static Routine>,
    /// Stands for code that has no place of its own.
    declaration: Span,
    /// By the block of each mark and its index there.
    visible: FxHashMap<(BlockId, usize), Visible>,
    /// What is visible during the call that ends each block.
    at_call: FxHashMap<BlockId, Visible>,
    variables: SecondaryMap<Local, Option<&'static Variable>>,
}

impl Lowerer<'_, '_> {
    pub(super) fn marks(&self, instance: InstanceId) -> Marks {
        let (def, program) = (&self.analysis.instances[instance].built.def, self.types.program);
        let Some(span) = def.declaration(program).filter(|&span| self.debug.is_some() || !self.types.is_in_std(span))
        else {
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
        let path = self.debug.and_then(|paths| paths.by_name.get(&file)).unwrap_or(&file).clone();
        let is_library = self.types.is_in_std(span);
        let name = if is_library { format!("{LIBRARY_PREFIX}{name}") } else { name };
        Marks {
            routine: Some(Box::leak(Box::new(Routine { name, file, path, line, is_library }))),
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
        Some(Trail::at(Position { routine, line: sources.line(span) as u32 }))
    }

    /// Gives the tag of an exit that leaves this block, with this place added to its trace if it may go uncaught.
    pub fn passing(&mut self, from: BlockId, tag: Value) -> Value {
        let is_traced = self.is_users() && self.cx.analysis.may_go_uncaught(self.concrete.instance, from);
        let Some(trail) = is_traced.then(|| self.trail(self.body.blocks[from].span)).flatten() else { return tag };
        let passed = self.cx.program.runtime("bide_error_passed", &[Type::I64, Type::Ptr], &[Type::I64]);
        let line = self.cx.bytes(trace_lines(trail).as_bytes());
        self.cursor.value(Op::call(passed), [tag, line], Type::I64)
    }

    fn is_users(&self) -> bool {
        self.marks.routine.is_some_and(|routine| !routine.is_library)
    }

    /// Gives the value that a branch tests. For a debugger it is hidden from folding, since gdb would move the
    /// breakpoint of a line that was folded away to the next line, which may be in the other arm.
    pub fn deciding(&mut self, operand: &Operand) -> Value {
        let value = self.scalar(operand);
        if self.cx.debug.is_none() || !self.is_users() {
            return value;
        }
        let slot = self.cursor.body.slots.push(8);
        self.cursor.store(Value::Slot(slot, 0), 0, value);
        let load = Op::Low(lir::Op::Atomic(lir::AtomicOp::Load, lir::Ordering::Relaxed));
        let hidden = self.cursor.value(load, [Value::Slot(slot, 0)], self.cursor.ty(value));
        self.cursor.emit(Op::Dead(slot), [], []);
        hidden
    }

    /// The quick back end shows no variables, so for it the marks stay empty.
    pub fn find_visible(&mut self, order: &[BlockId]) {
        if self.cx.debug.is_some() && self.cx.program.thorough && self.is_users() {
            self.marks.visible = visibility::at_marks(self, order);
        }
    }

    pub fn mark(&mut self, at: (BlockId, usize), is_stop: bool) {
        let visible = self.marks.visible.remove(&at).unwrap_or_default();
        if is_stop && self.is_users() {
            self.describe(visible, true);
        } else if !visible.is_empty() {
            self.marks.at_call.insert(at.0, visible);
        }
    }

    pub fn describe_caller(&mut self, block: BlockId) {
        if let Some(visible) = self.marks.at_call.remove(&block) {
            self.describe(visible, false);
        }
    }

    /// Each scene names its values afresh, so none can be stale, whatever fragment it comes to lie in.
    fn describe(&mut self, visible: Visible, is_stop: bool) {
        let (mut variables, mut args) = (Vec::new(), Vec::new());
        for (local, has_value) in visible {
            let (decl, ty) = (&self.body.locals[local], self.ty(local));
            let layout = self.cx.layout(ty);
            if layout.size == 0
                || decl.name.is_empty()
                || !self.cx.types.program.sources.snippet(decl.span).ends_with(&decl.name)
            {
                continue;
            }
            let (values, offsets) = match self.storage(local) {
                Storage::Vars(vars) => {
                    let offsets = layout.scalars.iter().flatten().map(|scalar| scalar.0).collect();
                    (vars.into_iter().map(Value::Var).collect(), Some(offsets))
                }
                Storage::Slot(slot) => (vec![Value::Slot(slot, 0)], None),
                Storage::Pointer(var) => (vec![Value::Var(var)], None),
            };
            let variable = *self.marks.variables[local].get_or_insert_with(|| {
                let (line, ty) = (self.cx.types.program.sources.line(decl.span) as u32, self.cx.debug_type(ty));
                Box::leak(Box::new(Variable { name: decl.name.clone(), line, ty, offsets }))
            });
            variables.push((variable, has_value));
            args.extend(values.into_iter().filter(|_| has_value));
        }
        self.cursor.emit(Op::Low(lir::Op::Describe(Box::leak(Box::new(Scene { is_stop, variables })))), args, []);
    }
}
