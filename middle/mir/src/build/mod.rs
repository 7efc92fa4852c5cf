//! Builds the MIR of one definition, from its typed body or from its type alone.
//!
//! Drops are written for every variable on every exit. The ownership pass then removes those of moved values.

mod arithmetic;
mod call;
mod closure;
mod control;
mod data;
mod deep;
mod errors;
mod export;
mod expr;
mod foreign;
mod frame;
mod function;
mod generator;
mod glue;
mod intrinsic;
mod list_pattern;
mod marks;
mod object;
mod pattern;
mod place;
mod scope;
mod signature;
mod structural;
mod uses;

use bide_lir as lir;
use bide_syntax::{Diagnostic, Span};
use bide_types::hir::{self, ExprId, LocalId};
use bide_types::ty::Ty;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use crate::ir::*;
use crate::types::Types;
pub use arithmetic::scalar_type;
pub use expr::literal;
use marks::Marks;
use scope::{Cleanups, Jump};
pub use signature::{Passing, Signature};
pub(crate) use uses::Uses;

/// `uses` are those of the definition's owner, if it has one.
pub(crate) fn build(types: &Types, def: &Def, uses: &Uses) -> (Body, Vec<Diagnostic>) {
    let owner = def.owner();
    let mut builder = Builder::new(types, owner.as_ref(), uses);
    builder.begin_marks();
    match def {
        Def::Function(callee) => builder.function(callee),
        Def::Generator(callee) => builder.generator(callee),
        Def::GeneratorResult(_) => builder.generator_result(),
        Def::Closure(_, expr) => builder.closure_body(*expr),
        Def::ClosureDrop(_, expr) => builder.closure_drop(*expr),
        Def::Adapter(callee) => builder.adapter(callee),
        Def::Export(callee) => builder.export(callee),
        Def::Callback(func) => builder.callback(*func),
        Def::Dispatch(callee) => builder.dispatch(callee),
        Def::Object([_, ty]) => builder.object_drop(*ty),
        Def::Method(types, slot) => builder.method(*types, *slot),
        Def::Global(_) => builder.global(),
        Def::SetGlobals => builder.set_globals(),
        Def::Root(root) => builder.root(root),
        Def::Drop(ty) => builder.drop_glue(*ty),
        Def::DropElements(ty) => builder.drop_elements_glue(*ty),
        Def::Retain(ty) => builder.retain_glue(*ty),
        Def::Unshare(ty) => builder.unshare_glue(*ty),
        Def::Structural(method, ty) => builder.structural(*method, *ty),
    }
    (builder.body, builder.diagnostics)
}

struct Builder<'a> {
    types: &'a Types<'a>,
    owner: Option<&'a Owner>,
    uses: &'a Uses,
    body: Body,
    diagnostics: Vec<Diagnostic>,
    /// Where code goes now, and what it is blamed on.
    block: BlockId,
    span: Span,
    policy: WaitPolicy,
    variables: FxHashMap<LocalId, Local>,
    /// The parts of variables that this `once` closure has been given for its own.
    moved_parts: Vec<(uses::Use, Local)>,
    /// Which alternative each `|` pattern has matched.
    choices: FxHashMap<Span, Local>,
    /// The variables that are known to hold the `Error` which some `catch` has taken.
    caught: FxHashMap<LocalId, Source>,
    /// The locals that hold a lent function as an argument, each with its `LentFunction::parameter`.
    lent_functions: FxHashMap<Local, Option<usize>>,
    /// The receiver of a generator that holds a share of a `dyn` in its place.
    shared_receiver: Option<LocalId>,
    cleanups: Cleanups,
    marks: Marks,
    /// Where `break` and `continue` go for each loop, and where `return` goes.
    loops: FxHashMap<ExprId, (Jump, Jump)>,
    returns: Jump,
    /// The temporaries that each `@Frame` keeps alive.
    frame_temporaries: FxHashMap<Local, Vec<Local>>,
}

/// How calls and drops behave in a stretch of code.
#[derive(Clone, Copy)]
struct WaitPolicy {
    waits: Waits,
    drops_now: bool,
}

impl<'a> Builder<'a> {
    fn new(types: &'a Types<'a>, owner: Option<&'a Owner>, uses: &'a Uses) -> Self {
        let body = Body {
            locals: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            params: Vec::new(),
            captures: Vec::new(),
            caller: None,
            machine: None,
            is_glue: false,
            uses_pointers: uses.has_pointers(),
            drop_flags: Vec::new(),
            guarded: Default::default(),
            kept_functions: Vec::new(),
        };
        let mut builder = Builder {
            types,
            owner,
            uses,
            body,
            diagnostics: Vec::new(),
            block: ENTRY,
            span: Span::default(),
            policy: WaitPolicy { waits: Waits::Freely, drops_now: false },
            variables: FxHashMap::default(),
            moved_parts: Vec::new(),
            choices: FxHashMap::default(),
            caught: FxHashMap::default(),
            lent_functions: FxHashMap::default(),
            shared_receiver: None,
            cleanups: Cleanups::default(),
            marks: Marks::default(),
            loops: FxHashMap::default(),
            returns: Jump::default(),
            frame_temporaries: FxHashMap::default(),
        };
        for ty in [Ty::void(), types.exit, Ty::void()] {
            builder.temporary(ty);
        }
        builder.new_block();
        builder
    }

    /// Builds a body that computes `RESULT` in `inside`, drops what that left in scope, and returns.
    fn returning(&mut self, result: Ty, inside: impl FnOnce(&mut Self)) {
        let (returned, unwound) = self.with_exits(result, inside);
        self.body.blocks[returned].end = End::Return;
        self.body.blocks[unwound].end = End::Unwind;
    }

    /// Gives the blocks, still open, that are reached with `RESULT` and with `EXIT`.
    fn with_exits(&mut self, result: Ty, inside: impl FnOnce(&mut Self)) -> (BlockId, BlockId) {
        self.body.locals[RESULT].ty = result;
        let unwound = self.new_block();
        self.push_handler(unwound, EXIT);
        self.returns = self.jump_target(RESULT);
        inside(self);
        self.jump(self.returns);
        (self.returns.block, unwound)
    }

    fn hir(&self) -> &'a hir::Body {
        self.owner.expect("only source has expressions").body(self.types.program)
    }

    fn expr(&self, expr: ExprId) -> &'a hir::Expr {
        &self.hir().exprs[expr]
    }

    /// Blames what is built next on `expr`, and gives what was blamed before.
    fn point_at(&mut self, expr: ExprId) -> Span {
        let span = self.expr(expr).span;
        std::mem::replace(&mut self.span, span)
    }

    fn type_arguments(&self) -> &'a [Ty] {
        self.owner.map_or(&[], Owner::args)
    }

    fn concrete(&self, ty: Ty) -> Ty {
        ty.subst(self.type_arguments())
    }

    fn ty(&self, expr: ExprId) -> Ty {
        self.concrete(self.expr(expr).ty)
    }

    fn place_ty(&self, place: &Place) -> Ty {
        self.body.place_ty(self.types, place)
    }

    fn local(&mut self, ty: Ty, kind: LocalKind, role: Role) -> Local {
        let (name, span, parents) = (String::new(), self.span, Default::default());
        let local = self.body.locals.push(LocalDecl { ty, kind, role, name, span, parents, pinned: false });
        if kind == LocalKind::Owned && scalar_type(ty).is_none() {
            self.declare(local);
        }
        local
    }

    fn temporary(&mut self, ty: Ty) -> Local {
        self.local(ty, LocalKind::Owned, Role::Variable)
    }

    /// Makes `local` stand for a variable of the source.
    fn name(&mut self, variable: LocalId, local: Local) {
        let source = &self.hir().locals[variable];
        let decl = &mut self.body.locals[local];
        (decl.name, decl.span) = (source.name.clone(), source.span);
        if scalar_type(decl.ty).is_some() && self.uses.is_written(variable) {
            self.declare(local);
        }
        self.variables.insert(variable, local);
        self.marks.variables.extend((self.marks.within.is_some() && !source.is_generated).then_some(local));
    }

    fn variable(&mut self, variable: LocalId, kind: LocalKind, role: Role) -> Local {
        let local = self.local(self.concrete(self.hir().locals[variable].ty), kind, role);
        self.name(variable, local);
        local
    }

    fn parameter(&mut self, ty: Ty, kind: LocalKind) -> Local {
        let local = self.local(ty, kind, Role::Parameter);
        self.body.params.push(local);
        local
    }

    fn new_block(&mut self) -> BlockId {
        self.body.blocks.push(Block { statements: Vec::new(), end: End::Unreachable, span: self.span })
    }

    fn emit(&mut self, statement: Statement) {
        self.body.blocks[self.block].statements.push((statement, self.span));
    }

    fn assign(&mut self, dest: impl Into<Place>, value: Rvalue) {
        self.emit(Statement::Assign(dest.into(), value));
    }

    /// Stores an operand, whose owner the destination becomes.
    fn store(&mut self, dest: impl Into<Place>, value: Operand) {
        self.consume(std::slice::from_ref(&value));
        self.assign(dest, Rvalue::Use(value));
    }

    /// A temporary that nothing will drop.
    fn compute(&mut self, ty: Ty, value: Rvalue) -> Local {
        let local = self.temporary(ty);
        self.assign(local, value);
        local
    }

    /// A temporary that takes over the value at `place`, which nothing else may drop afterwards.
    fn adopt(&mut self, place: Place) -> Local {
        let local = self.compute(self.place_ty(&place), Rvalue::Bits(place));
        self.emit(Statement::Adopt(local));
        local
    }

    fn low(&mut self, op: lir::Op, args: impl IntoIterator<Item = Operand>, ty: Ty) -> Operand {
        let result = self.temporary(ty);
        self.low_into(op, args, &[result]);
        Operand::Read(result)
    }

    fn low_into(&mut self, op: lir::Op, args: impl IntoIterator<Item = Operand>, results: &[Local]) {
        self.emit(Statement::Low { op, args: args.into_iter().collect(), results: results.into() });
    }

    /// Ends the current block, and goes on in `next`.
    fn end(&mut self, end: End, next: BlockId) {
        self.mark_end(&end);
        let block = &mut self.body.blocks[self.block];
        (block.end, block.span) = (end, self.span);
        self.block = next;
    }

    /// Ends the current block; whatever is built next is unreachable.
    fn diverge(&mut self, end: End) {
        let dead = self.new_block();
        self.end(end, dead);
    }

    fn goto(&mut self, target: BlockId) {
        self.end(End::Goto(target), target);
    }

    /// Goes on if `test` holds, and otherwise to `otherwise`.
    fn require(&mut self, test: Operand, otherwise: BlockId) {
        let next = self.new_block();
        self.end(End::If(test, next, otherwise), next);
    }

    fn when(&mut self, test: Operand, then: impl FnOnce(&mut Self)) {
        let after = self.new_block();
        self.require(test, after);
        self.scoped(VOID, then);
        self.goto(after);
    }

    fn with_policy(&mut self, policy: WaitPolicy, inside: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.policy, policy);
        inside(self);
        self.policy = outer;
    }
}

/// Stands for a body whose source has type errors.
pub(crate) fn nothing(types: &Types) -> Body {
    Builder::new(types, None, &Uses::default()).body
}
