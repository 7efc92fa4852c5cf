//! Places: finding them, lending them, taking values out and putting values in.
//!
//! A place is found in two steps, as the language asks: `prepare` evaluates its indices, and `locate`, once the
//! rest of the call or assignment has been evaluated, does the indexing.

use bide_syntax::{Diagnostic, Span};
use bide_types::hir::{BinaryOp, ExprId, ExprKind};
use bide_types::lang::Hook;
use bide_types::ty::{Mode, Ty};

use super::Builder;
use super::call::Argument;
use super::uses::Use;
use crate::ir::*;
use crate::types::pointee;

pub(super) struct Prepared {
    start: Place,
    rest: Vec<Pending>,
    pub span: Span,
}

enum Pending {
    Field(u32),
    Index(Box<Argument>, Span),
}

impl Builder<'_> {
    pub(super) fn is_place(&self, expr: ExprId) -> bool {
        use ExprKind::*;
        matches!(self.expr(expr).kind, Local(_) | Global(_) | Field(..) | Deref(_) | Index(..))
    }

    /// The place that `expr` names, or a temporary that holds its value.
    pub(super) fn place(&mut self, expr: ExprId, mutable: bool) -> Place {
        let prepared = self.prepare(expr, expr);
        self.locate(prepared, mutable)
    }

    /// `whole` is the expression that runs before the place is located.
    pub(super) fn prepare(&mut self, expr: ExprId, whole: ExprId) -> Prepared {
        let span = self.expr(expr).span;
        let start = match self.expr(expr).kind {
            ExprKind::Field(..) if let Some(local) = self.moved_part(expr) => local.into(),
            ExprKind::Local(variable) => {
                // A lent function is called or lent on by its name. Whatever else found its place could copy it.
                if self.uses.lent_function(variable).is_some() {
                    let outer = std::mem::replace(&mut self.span, span);
                    self.refuse_keeping(variable);
                    self.span = outer;
                }
                self.variables[&variable].into()
            }
            ExprKind::Global(global) if !self.types.program.globals[global].is_stored => {
                let value = self.temporary(self.ty(expr));
                self.call_target(value, Target::Def(Def::Global(global)), Vec::new());
                self.schedule_drop(value);
                value.into()
            }
            ExprKind::Global(global) => Place { base: Base::Global(global), path: [].as_slice().into() },
            ExprKind::Field(base, index) => {
                let mut prepared = self.prepare(base, whole);
                prepared.rest.push(Pending::Field(index));
                return Prepared { span, ..prepared };
            }
            ExprKind::Index(base, index) => {
                let mut prepared = self.prepare(base, whole);
                prepared.rest.push(Pending::Index(Box::new(self.lent_argument(index, whole)), span));
                return Prepared { span, ..prepared };
            }
            ExprKind::Deref(pointer) => {
                let value = self.value(pointer);
                Place::from(self.in_local(value, self.ty(pointer))).then(Step::Deref)
            }
            _ => {
                let value = self.value(expr);
                self.in_local(value, self.ty(expr)).into()
            }
        };
        Prepared { start, rest: Vec::new(), span }
    }

    fn moved_part(&self, field: ExprId) -> Option<Local> {
        let (variable, fields) = (!self.moved_parts.is_empty()).then(|| super::uses::root(self.hir(), field))??;
        let mut base = field;
        while let ExprKind::Field(inner, _) = self.expr(base).kind {
            base = inner;
        }
        let is_in_element = !matches!(self.expr(base).kind, ExprKind::Local(_));
        let is_this = |(part, _): &&(Use, Local)| !is_in_element && part.local == variable && part.fields == fields;
        self.moved_parts.iter().find(is_this).map(|moved| moved.1)
    }

    pub(super) fn in_local(&mut self, value: Operand, ty: Ty) -> Local {
        value.local().unwrap_or_else(|| {
            let local = self.compute(ty, Rvalue::Use(value));
            self.schedule_drop(local);
            local
        })
    }

    pub(super) fn locate(&mut self, prepared: Prepared, mutable: bool) -> Place {
        let (kind, hook) = if mutable { (LocalKind::Mut, Hook::IndexMut) } else { (LocalKind::Lent, Hook::IndexRef) };
        let mut place = prepared.start;
        for step in prepared.rest {
            match step {
                Pending::Field(index) => place.path.push(Step::Field(index)),
                Pending::Index(index, span) => {
                    let outer = std::mem::replace(&mut self.span, span);
                    let index = self.pass(*index);
                    let collection = self.lend(place, kind);
                    place = self.element(collection, hook, index).into();
                    self.span = outer;
                }
            }
        }
        place
    }

    /// Calls a hook that gives an element's address. The collection stays lent while the element is in use.
    pub(super) fn element(&mut self, collection: Local, hook: Hook, index: Operand) -> Local {
        let pointer = self.element_pointer(collection, hook, index);
        self.element_at(collection, pointer)
    }

    pub(super) fn element_pointer(&mut self, collection: Local, hook: Hook, index: Operand) -> Local {
        let callee = self.types.hook(self.body.locals[collection].ty, hook).expect("the checker found the hook");
        let pointer = self.temporary(self.types.result(&callee));
        self.call_function(pointer, &callee, vec![Operand::Read(collection), index]);
        pointer
    }

    pub(super) fn element_at(&mut self, collection: Local, pointer: Local) -> Local {
        let kind = self.body.locals[collection].kind;
        let element = self.local(pointee(self.body.locals[pointer].ty), kind, Role::Element);
        self.body.locals[element].parents.push(collection);
        self.bind(element, Place::from(pointer).then(Step::Deref), kind == LocalKind::Mut);
        element
    }

    pub(super) fn lend(&mut self, place: Place, kind: LocalKind) -> Local {
        let local = self.local(self.place_ty(&place), kind, Role::Argument);
        self.bind(local, place, kind == LocalKind::Mut);
        local
    }

    pub(super) fn bind(&mut self, local: Local, place: Place, exclusive: bool) {
        // The alternatives of a `|` pattern each bind the same local, to parts of the same subject.
        let parents = &mut self.body.locals[local].parents;
        parents.extend(place.local().filter(|parent| !parents.contains(parent)));
        self.emit(Statement::Bind { local, place, exclusive });
    }

    pub(super) fn read_into(&mut self, dest: Local, expr: ExprId) {
        let place = self.place(expr, false);
        self.take_into(dest, place);
    }

    pub(super) fn refuse_keeping(&mut self, variable: bide_types::hir::LocalId) {
        self.diagnostics.push(self.cannot_keep(variable, self.span));
    }

    pub(super) fn cannot_keep(&self, variable: bide_types::hir::LocalId, span: Span) -> Diagnostic {
        let source = &self.hir().locals[variable];
        let once = if self.uses.lent_function(variable) == Some(Mode::Once) { "once " } else { "" };
        Diagnostic::error(span, format!("`{}` is only lent, so it cannot be kept", source.name))
            .label(format!("it may be called, or lent on to a parameter `{once}f: fn(…)`"))
            .related(source.span, "it may use its caller's variables in place")
            .help(format!("to keep it, declare the parameter as `own {}`", source.name))
    }

    /// Copies a copyable value out of its place, or moves any other.
    pub(super) fn take(&mut self, place: Place) -> Operand {
        let result = self.temporary(self.place_ty(&place));
        self.take_into(result, place);
        self.owned(result)
    }

    pub(super) fn take_into(&mut self, dest: Local, place: Place) {
        let ty = self.place_ty(&place);
        let facts = self.types.facts(ty);
        if self.types.is_frame(ty) {
            self.refuse_moving_frame(self.span);
            // `dest` still gets a value, so that its uses do not each draw a second error.
            self.assign(dest, Rvalue::Bits(place));
        } else if facts.moves {
            self.move_into(dest, place);
        } else {
            self.assign(dest, if facts.needs_drop { Rvalue::Copy(place) } else { Rvalue::Bits(place) });
        }
    }

    pub(super) fn refuse_moving_frame(&mut self, span: Span) {
        let error = Diagnostic::error(span, "a `@Frame` cannot move")
            .label("it lives inside the function that started it")
            .help("write `let task: Task[…] = async …` to get a task, which can move");
        self.diagnostics.push(error);
    }

    pub(super) fn move_into(&mut self, dest: Local, place: Place) {
        if let Some((reason, help)) = self.why_fixed(&place) {
            let (name, ty) = (self.body.describe(self.types, &place), self.types.show(self.place_ty(&place)));
            let error = Diagnostic::error(self.span, format!("cannot move {name}: {reason}"));
            self.diagnostics.push(error.label(format!("`{ty}` cannot be copied, so this would move it")).help(help));
            return self.assign(dest, Rvalue::Bits(place));
        }
        self.assign(dest, Rvalue::Move(place));
    }

    /// Why nothing can move out of this place, and what to do about it.
    pub(super) fn why_fixed(&self, place: &Place) -> Option<(&'static str, &'static str)> {
        const REPLACE: &str = "leave another value in its place with `replace(mut place, new)`, or `take()` an option";
        let Some(local) = place.local() else { return Some(("it is a global", "lend it, or keep it in a `Cell`")) };
        let decl = &self.body.locals[local];
        match (decl.kind, decl.role) {
            (LocalKind::Owned, _) => {}
            (_, Role::Element) => return Some(("it is in a collection", "use `remove`, `pop` or `replace`")),
            (_, Role::Capture) => {
                return Some(("a closure that may run again captured it", "only a `once` closure may move a capture"));
            }
            (LocalKind::Mut, _) => return Some(("it is only lent for writing", REPLACE)),
            (LocalKind::Lent, Role::Parameter) => return Some(("it is only lent", "declare the parameter `own`")),
            (LocalKind::Lent | LocalKind::Borrowed, _) => {
                return Some(("it is part of a value that is only lent", REPLACE));
            }
        }
        let mut ty = decl.ty;
        for &step in &place.path {
            match step {
                Step::Field(_) if self.types.splits(ty) => ty = step.apply(self.types, ty),
                Step::Deref => return Some(("it is behind a pointer or in a collection", "use `remove` or `pop`")),
                _ => return Some(("it is part of a value that has a `Drop` of its own", REPLACE)),
            }
        }
        None
    }

    pub(super) fn assignment(&mut self, whole: ExprId, target: ExprId, value: ExprId) {
        if let ExprKind::Index(base, key) = self.expr(target).kind
            && let Some(set) = self.types.hook(self.ty(base), Hook::IndexSet)
        {
            let prepared = self.prepare(base, whole);
            let (key, value) = (self.value(key), self.value(value));
            let place = self.locate(prepared, true);
            let collection = self.lend(place, LocalKind::Mut);
            let old = self.temporary(self.types.result(&set));
            self.call_function(old, &set, vec![Operand::Read(collection), key, value]);
            return self.drop_place(old.into(), Path::Onward);
        }
        let prepared = self.prepare(target, whole);
        let value = self.value(value);
        let place = self.locate(prepared, true);
        self.consume(std::slice::from_ref(&value));
        // Nothing else can see the place meanwhile, so dropping in place and storing on both edges is as if the
        // store came first.
        if self.types.needs_drop(self.place_ty(&place)) {
            let (stored, failed, outer) = (self.new_block(), self.new_block(), self.edge());
            self.drop_with(place.clone(), None, Path::Onward, stored, Edge { block: failed, ..outer });
            self.block = failed;
            self.assign(place.clone(), Rvalue::Use(value.clone()));
            self.end(End::Goto(outer.block), stored);
        }
        self.assign(place, Rvalue::Use(value));
    }

    pub(super) fn compound_assignment(&mut self, whole: ExprId, op: BinaryOp, target: ExprId, value: ExprId) {
        let prepared = self.prepare(target, whole);
        let right = self.value(value);
        let place = self.locate(prepared, true);
        let ty = self.ty(target);
        let left = Operand::Read(self.compute(ty, Rvalue::Bits(place.clone())));
        let result = self.arithmetic(op, (left, ty), (right, self.ty(value)));
        self.assign(place, Rvalue::Use(result));
    }
}
