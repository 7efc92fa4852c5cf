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

    pub fn place_ty(&self, types: &Types, place: &Place) -> Ty {
        let base = match place.base {
            Base::Local(local) => self.locals[local].ty,
            Base::Global(global) => types.global(global),
        };
        place.path.iter().fold(base, |ty, &step| step.apply(types, ty))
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
                    Rvalue::Copy(from) | Rvalue::Bits(from) | Rvalue::Tag(from) | Rvalue::BoxOf(from) => {
                        place(from, Access::Read, visit);
                    }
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
            Statement::Hold | Statement::Dead(_) | Statement::AllowThrow(_) => {}
            Statement::Forget(_) | Statement::Adopt(_) => {}
        }
    }
}

impl End {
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
