//! Lists where the whole value of each list goes, to find out whether a slice can stay where it lies.
//!
//! A slice in place has no count in front of it. So nothing may copy it, keep it or take its address: neither the
//! function that makes it, nor any function that it is lent to.

use bide_types::lang::Hook;
use rustc_hash::FxHashMap;

use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Parameter {
    pub function: Def,
    pub position: usize,
}

pub(super) enum Destination {
    /// A read-only loan.
    Loan(Local),
    /// Another local, by a copy or a move.
    Local(Local),
    /// A read-only parameter of a named function.
    Parameter(Parameter),
    /// Anywhere else, where the value may be kept.
    Unknown,
}

pub(super) struct Destinations(FxHashMap<Local, Vec<Destination>>);

/// Whether a value of this type may be a slice that lies inside another.
pub(super) fn may_be_slice(types: &Types, ty: bide_types::ty::Ty) -> bool {
    types.is_plain_memory(ty) && types.hook(ty, Hook::CopySlice).is_some()
}

impl Destinations {
    pub fn of(body: &Body, postorder: &[BlockId]) -> Destinations {
        let mut all: FxHashMap<Local, Vec<Destination>> = FxHashMap::default();
        let mut add = |place: &Place, access, destination| match (place.whole(), access) {
            (None, _) | (_, Access::Write | Access::Drop) => {}
            (Some(local), _) if crate::build::scalar_type(body.locals[local].ty).is_some() => {}
            (Some(local), _) => all.entry(local).or_default().push(destination),
        };
        for block in postorder.iter().map(|&block| &body.blocks[block]) {
            for (statement, _) in &block.statements {
                statement.accesses(|place, access| add(place, access, destination_of(statement)));
            }
            let End::Call(call) = &block.end else {
                block.end.accesses(|place, access| add(place, access, Destination::Unknown));
                continue;
            };
            for (position, arg) in call.args.iter().enumerate() {
                let Some(local) = arg.local() else { continue };
                let destination = match (arg, &call.target) {
                    (Operand::Read(_), Target::Def(function @ Def::Function(_))) => {
                        Destination::Parameter(Parameter { function: function.clone(), position })
                    }
                    _ => Destination::Unknown,
                };
                add(&local.into(), Access::Read, destination);
            }
        }
        Destinations(all)
    }

    /// Visits each destination of the locals in `work`, of the loans of them, and of those of `borrowed` that they go to.
    pub fn follow(&self, mut work: Vec<Local>, borrowed: &IdSet<Local>, mut visit: impl FnMut(Local, &Destination)) {
        let mut seen = IdSet::default();
        while let Some(local) = work.pop() {
            for destination in self.0.get(&local).filter(|_| seen.insert(local)).into_iter().flatten() {
                visit(local, destination);
                match *destination {
                    Destination::Loan(loan) => work.push(loan),
                    Destination::Local(other) if borrowed.contains(other) => work.push(other),
                    _ => {}
                }
            }
        }
    }

    /// Returns those of `slices` that something may keep, together with the locals through which they get there.
    pub fn kept(&self, slices: Vec<Local>, borrowed: &IdSet<Local>, conventions: &Conventions) -> IdSet<Local> {
        let (mut kept, mut work, mut sources) = (IdSet::default(), Vec::new(), FxHashMap::<_, Vec<_>>::default());
        let accepts_slice = |Parameter { function, position }: &Parameter| {
            conventions.get(function).is_some_and(|convention| convention.accepts_slices.contains(position))
        };
        self.follow(slices, borrowed, |local, destination| match destination {
            Destination::Loan(loan) => sources.entry(*loan).or_default().push(local),
            Destination::Local(other) if borrowed.contains(*other) => sources.entry(*other).or_default().push(local),
            Destination::Parameter(parameter) if accepts_slice(parameter) => {}
            _ => work.push(local),
        });
        while let Some(local) = work.pop() {
            if kept.insert(local) {
                work.extend(sources.get(&local).into_iter().flatten());
            }
        }
        kept
    }
}

fn destination_of(statement: &Statement) -> Destination {
    match statement {
        Statement::Bind { local, exclusive: false, .. } => Destination::Loan(*local),
        Statement::Assign(dest, Rvalue::Copy(_) | Rvalue::Move(_) | Rvalue::Use(Operand::Move(_))) => {
            dest.whole().map_or(Destination::Unknown, Destination::Local)
        }
        _ => Destination::Unknown,
    }
}
