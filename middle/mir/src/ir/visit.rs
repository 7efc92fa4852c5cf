//! What each statement touches, and where each block leads.

use bide_types::ty::Ty;
use smallvec::smallvec;

use super::*;
use crate::graph::{self, Successors};
use crate::types::{Types, pointee};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Takes the address, and promises nothing about what is there.
    Address,
    Exclusive,
    Move,
    Drop,
    /// Stores a value where there was none.
    Write,
}

impl Body {
    pub fn postorder(&self) -> Vec<BlockId> {
        graph::postorder(ENTRY, |block| self.blocks[block].end.successors())
    }

    /// The closures, blocks and generator body that are written inside this one.
    pub fn inner_defs(&self) -> impl Iterator<Item = &Def> {
        let statements = self.postorder().into_iter().rev().flat_map(|block| &self.blocks[block].statements);
        statements.filter_map(|(statement, _)| match statement {
            Statement::Assign(_, Rvalue::Function { def, .. } | Rvalue::Machine(def, _) | Rvalue::Frame(def, ..)) => {
                match &**def {
                    Def::Closure(..) | Def::Generator(_) => Some(&**def),
                    Def::Root(root) if let RootTarget::Block(def) = &root.target => Some(def),
                    _ => None,
                }
            }
            _ => None,
        })
    }

    pub fn place_ty(&self, types: &Types, place: &Place) -> Ty {
        let base = match place.base {
            Base::Local(local) => self.locals[local].ty,
            Base::Global(global) => types.global(global),
        };
        place.path.iter().fold(base, |ty, &step| step.apply(types, ty))
    }

    /// Whether a place lies in its local's own bits, and not behind a pointer or in a box that others may share.
    pub fn is_inline(&self, types: &Types, place: &Place) -> bool {
        let inside = |ty, &step: &Step| (step != Step::Deref && !types.facts(ty).boxed).then(|| step.apply(types, ty));
        place.local().is_some_and(|local| place.path.iter().try_fold(self.locals[local].ty, inside).is_some())
    }

    /// Whether a place is an owned local, or a field of one that can leave it on its own.
    pub fn can_move_from(&self, types: &Types, place: &Place) -> bool {
        let field =
            |ty, &step: &Step| (matches!(step, Step::Field(_)) && types.splits(ty)).then(|| step.apply(types, ty));
        let decl = place.local().map(|local| &self.locals[local]).filter(|decl| decl.kind == LocalKind::Owned);
        decl.is_some_and(|decl| place.path.iter().try_fold(decl.ty, field).is_some())
    }

    /// Visits `local`, and each local that a use of it keeps in use.
    pub fn with_ancestors(&self, local: Local, visit: &mut impl FnMut(Local)) {
        visit(local);
        for &parent in &self.locals[local].parents {
            self.with_ancestors(parent, visit);
        }
    }

    /// The place as the user would write it, as far as it has a name.
    pub fn describe(&self, types: &Types, place: &Place) -> String {
        let (mut text, mut ty) = match place.base {
            Base::Local(local) => (self.locals[local].name.clone(), self.locals[local].ty),
            Base::Global(global) => (types.program.globals[global].name.clone(), types.global(global)),
        };
        if text.is_empty() {
            return "this value".into();
        }
        for &step in &place.path {
            let Step::Field(index) = step else { break };
            let name = types.adt(ty).map(|adt| adt.variants[0].fields[index as usize].name.clone());
            text = format!("{text}.{}", name.unwrap_or_else(|| index.to_string()));
            ty = step.apply(types, ty);
        }
        format!("`{text}`")
    }
}

impl Step {
    pub fn apply(self, types: &Types, ty: Ty) -> Ty {
        match self {
            Step::Field(index) => types.field(ty, 0, index),
            Step::Payload { variant, field } => types.field(ty, variant, field),
            Step::Deref => pointee(ty),
        }
    }
}

fn operand(operand: &Operand, visit: &mut impl FnMut(&Place, Access)) {
    match *operand {
        Operand::Const(_) => {}
        Operand::Read(local) => visit(&local.into(), Access::Read),
        Operand::Move(local) => visit(&local.into(), Access::Move),
    }
}

/// Through a pointer, any access only reads the pointer.
fn place(place: &Place, access: Access, visit: &mut impl FnMut(&Place, Access)) {
    match place.path.iter().position(|&step| step == Step::Deref) {
        Some(at) => visit(&Place { base: place.base, path: place.path[..at].into() }, Access::Read),
        None => visit(place, access),
    }
}

impl Statement {
    /// In the order in which they happen.
    pub fn accesses(&self, mut visit: impl FnMut(&Place, Access)) {
        let visit = &mut visit;
        match self {
            Statement::Assign(dest, rvalue) => {
                match rvalue {
                    Rvalue::Use(value) | Rvalue::Function { env: value, .. } => operand(value, visit),
                    Rvalue::Copy(from)
                    | Rvalue::Borrow(from)
                    | Rvalue::Bits(from)
                    | Rvalue::Tag(from)
                    | Rvalue::BoxOf(from) => place(from, Access::Read, visit),
                    Rvalue::Take { place: from, .. } => place(from, Access::Exclusive, visit),
                    Rvalue::Move(from) => place(from, Access::Move, visit),
                    Rvalue::Address(from) => place(from, Access::Address, visit),
                    Rvalue::Aggregate(_, args) | Rvalue::Machine(_, args) | Rvalue::Frame(_, _, args) => {
                        args.iter().for_each(|arg| operand(arg, visit));
                    }
                    Rvalue::ErrorRecord(..) | Rvalue::Delegates(_) | Rvalue::CurrentFrame => {}
                }
                place(dest, Access::Write, visit);
            }
            Statement::Bind { place: from, exclusive, .. } => {
                place(from, if *exclusive { Access::Exclusive } else { Access::Read }, visit);
            }
            Statement::Low { args, results, .. } => {
                args.iter().for_each(|arg| operand(arg, visit));
                results.iter().for_each(|&result| visit(&result.into(), Access::Write));
            }
            Statement::Hold | Statement::Dead(_) | Statement::AllowThrow(_) | Statement::Mark { .. } => {}
            Statement::Forget(_) | Statement::Adopt(_) => {}
        }
    }
}

impl Rvalue {
    pub fn operands_mut(&mut self) -> &mut [Operand] {
        match self {
            Rvalue::Use(value) | Rvalue::Function { env: value, .. } => std::slice::from_mut(value),
            Rvalue::Aggregate(_, args) | Rvalue::Machine(_, args) | Rvalue::Frame(_, _, args) => args,
            _ => &mut [],
        }
    }
}

impl End {
    pub fn call(&self) -> Option<&Call> {
        if let End::Call(call) = self { Some(call) } else { None }
    }

    /// The operands that may be values which need a drop.
    pub fn operands_mut(&mut self) -> &mut [Operand] {
        match self {
            End::Panic { message: value, .. } | End::Raise { exit: value, .. } => std::slice::from_mut(value),
            End::Call(call) => &mut call.args,
            End::Recurse { args, .. } => args,
            _ => &mut [],
        }
    }

    /// All but the write of a call's result, which happens only on its normal edge.
    pub fn accesses(&self, mut visit: impl FnMut(&Place, Access)) {
        let visit = &mut visit;
        match self {
            End::If(value, ..)
            | End::Switch(value, ..)
            | End::Check { failed: value, .. }
            | End::Panic { message: value, .. }
            | End::Raise { exit: value, .. }
            | End::Catch { test: value, .. } => operand(value, visit),
            End::Call(call) => {
                if let Target::Entry(local, _) = call.target {
                    visit(&local.into(), Access::Read);
                }
                call.args.iter().for_each(|arg| operand(arg, visit));
            }
            End::Recurse { args, .. } => args.iter().for_each(|arg| operand(arg, visit)),
            End::Drop(drop) => {
                drop.count.iter().for_each(|count| operand(count, visit));
                place(&drop.place, Access::Drop, visit);
            }
            _ => {}
        }
    }

    pub fn unwind(&self) -> Option<Edge> {
        match self {
            End::Call(call) => Some(call.unwind),
            End::Drop(drop) => Some(drop.unwind),
            End::Yield(pause) => Some(pause.dropped),
            End::Check { unwind, .. }
            | End::Panic { unwind, .. }
            | End::Raise { unwind, .. }
            | End::Forward { unwind, .. }
            | End::Release { unwind, .. }
            | End::Recurse { unwind, .. } => Some(*unwind),
            _ => None,
        }
    }

    pub fn normal_successors(&self) -> Successors<BlockId> {
        match self {
            End::Goto(next)
            | End::SwitchOut(next)
            | End::Check { next, .. }
            | End::Release { next, .. }
            | End::Recurse { next, .. } => smallvec![*next],
            End::If(_, first, second) | End::Catch { hit: first, miss: second, .. } => smallvec![*first, *second],
            End::Switch(_, cases, default) => cases.iter().map(|case| case.1).chain([*default]).collect(),
            End::Call(call) => smallvec![call.next],
            End::Drop(drop) => smallvec![drop.next],
            End::Yield(pause) => smallvec![pause.resume],
            _ => Successors::new(),
        }
    }

    pub fn successors(&self) -> Successors<BlockId> {
        let mut all = self.normal_successors();
        all.extend(self.unwind().map(|edge| edge.block));
        all
    }
}
