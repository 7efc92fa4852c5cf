//! Lets one body of the library serve many of the user's types.
//!
//! `List.push[Row]` does nothing with a `Row` but move, copy and drop it. So it is built, checked and analysed once, as
//! `List.push[S0]`, where `S0` is a *stand-in*: a type of which only a few facts are known. Such a body is a *template*.
//! Lowering puts the real types back, so the generated code is what it would have been without templates.
//!
//! A stand-in takes the place only of a struct or enum whose copy and drop no program can observe. A body is a template
//! only if nothing that it reaches could tell two such types apart, for instance by calling a trait's method.
//! Usually its effects cannot depend on the types either, and then they share its instances too.

use bide_types::items::Callee;
use bide_types::ty::{Ty, TyKind};
use rustc_hash::FxHashSet;

use crate::checked::{Checked, CheckedBodies};
use crate::ir::*;
use crate::table::SharedTable;
use crate::types::{EmptyValue, Facts, Types};

/// A larger value gets no stand-in, so that a template cannot hide a value that is over `VALUE_LIMIT`.
const MOST_SCALARS: u32 = 1_000;
/// Nor does a larger type argument. Generic code that grows without end is then refused as the real types grow.
const MOST_NODES: u32 = 32;

/// All that a template knows of the type that a stand-in replaces. It is the `class` of `TyKind::StandIn`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Class {
    NoDrop,
    ZeroIsEmpty,
    HasEmptyVariant,
    NeverEmpty,
}

/// How much the types that a template serves have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sharing {
    /// The definition is no template.
    Nothing,
    /// Each has its own instances, since effects are found by the type of a function value, a machine or an error.
    Body,
    Instances,
}

/// A definition, and if it is a template, the types that its stand-ins replace.
pub struct Templated {
    pub def: Def,
    /// A tuple with a part for each stand-in.
    pub replaced: Option<Ty>,
}

/// Remembers which definitions with stand-ins are templates.
#[derive(Default)]
pub(crate) struct Templates(SharedTable<Def, Sharing>);

impl Templates {
    /// Returns the template that serves `def`, if there is one, and otherwise `def` itself.
    pub fn find(&self, types: &Types, def: &Def, checked: &CheckedBodies) -> Templated {
        match with_stand_ins(types, def) {
            Some(found) if self.sharing(types, &found.def, checked) != Sharing::Nothing => found,
            _ => {
                assert!(!def.has_stand_ins(), "a template calls `{}`, which is not one", def.name(types));
                Templated { def: def.clone(), replaced: None }
            }
        }
    }

    /// Returns the least that any body with stand-ins which `def` reaches can share.
    pub fn sharing(&self, types: &Types, def: &Def, checked: &CheckedBodies) -> Sharing {
        if let Some(known) = self.0.get(def).or((!def.has_stand_ins()).then_some(Sharing::Nothing)) {
            return known;
        }
        let (mut seen, mut work, mut least) =
            (FxHashSet::from_iter([def.clone()]), vec![def.clone()], Sharing::Instances);
        while let Some(next) = work.pop().filter(|_| least != Sharing::Nothing) {
            let inspect = |it: &Checked| it.diagnostics.is_empty().then(|| inspect(types, &it.body))?;
            let (sharing, callees) = match self.0.get(&next) {
                Some(known) => (known, Vec::new()),
                None => checked.peek(types, &next, inspect).unwrap_or((Sharing::Nothing, Vec::new())),
            };
            least = least.min(sharing);
            work.extend(callees.into_iter().filter(|callee| seen.insert(callee.clone())));
        }
        // The others reach only a part of this, so their answer is known only if it cannot be better.
        seen.into_iter().filter(|it| it == def || least == Sharing::Instances).for_each(|it| self.0.insert(it, least));
        least
    }
}

/// Returns what a body by itself can share, and the definitions with stand-ins that it may run. Returns `None` if it
/// cannot be a template.
fn inspect(types: &Types, body: &Body) -> Option<(Sharing, Vec<Def>)> {
    // The second list holds the types by which the analysis of effects looks something up.
    let (mut defs, mut looked_up) = (Vec::new(), Vec::new());
    for block in body.postorder().into_iter().map(|block| &body.blocks[block]) {
        for (statement, _) in &block.statements {
            match statement {
                Statement::Assign(_, Rvalue::Function { .. } | Rvalue::Machine(..) | Rvalue::Frame(..)) => return None,
                Statement::Assign(_, Rvalue::ErrorRecord(ty, _)) | Statement::AllowThrow(ty) => looked_up.push(*ty),
                Statement::Assign(_, Rvalue::Delegates(local)) => looked_up.push(body.locals[*local].ty),
                Statement::Assign(_, Rvalue::Copy(place)) => defs.push(Def::Retain(body.place_ty(types, place))),
                _ => {}
            }
        }
        match &block.end {
            End::Call(call) => match call.target {
                Target::Def(ref def) | Target::Outermost(ref def) => defs.push(def.clone()),
                Target::Destructor(ty) => {
                    defs.extend([false, true].into_iter().filter_map(|now| types.destructor(ty, now)))
                }
                Target::Entry(local, _) => looked_up.push(body.locals[local].ty),
                Target::Extern(_) => {}
            },
            End::Drop(drop) => defs.push(drop.glue(types, body)),
            End::Raise { source: Source::Error(ty) | Source::Injected(ty), .. }
            | End::Catch { filter: Filter::Type(ty), .. } => looked_up.push(*ty),
            End::Raise { source: Source::Caught { missed, wanted, .. }, .. } => looked_up.extend([*missed, *wanted]),
            End::Raise { source: Source::Entry(local, _), .. } => looked_up.push(body.locals[*local].ty),
            _ => {}
        }
    }
    let sharing = if looked_up.into_iter().any(Ty::has_stand_ins) { Sharing::Body } else { Sharing::Instances };
    let callees = defs.iter().filter(|def| def.has_stand_ins()).map(|def| Some(with_stand_ins(types, def)?.def));
    Some((sharing, callees.collect::<Option<_>>()?))
}

/// Gives each of the user's types in a definition of the library a stand-in, numbered in order of appearance. A
/// stand-in that is there already is numbered anew.
fn with_stand_ins(types: &Types, def: &Def) -> Option<Templated> {
    let args = match def {
        Def::Function(Callee { func, args }) if !args.is_empty() => {
            let program = types.program;
            // An error about a move type names the function that the user called, so that must have its real types.
            let may_be_blamed = || args.iter().any(|&arg| types.moves(arg));
            Some(&args[..])
                .filter(|_| program.functions[*func].in_std && !program.is_trait_member(*func) && !may_be_blamed())?
        }
        Def::Drop(ty) | Def::DropElements(ty) | Def::Retain(ty) => std::slice::from_ref(ty),
        _ => return None,
    };
    if args.iter().any(|arg| arg.has_params() || arg.nodes() > MOST_NODES) {
        return None;
    }
    // No stand-in can take the place of a `dyn`, whose methods are found by its whole type.
    let (mut replaced, is_users) =
        (Vec::new(), |ty: Ty| types.is_users_adt(ty) || matches!(ty.kind(), TyKind::Dyn(..)));
    args.iter().for_each(|&arg| find_replaced(arg, &is_users, &mut replaced));
    let classes: Vec<u8> = replaced.iter().map(|&ty| Class::of(types, ty)).collect::<Option<_>>()?;
    let stand_in = |ty| {
        let index = replaced.iter().position(|&found| found == ty)?;
        Some(Ty::new(TyKind::StandIn { index: index as u32, class: classes[index] }))
    };
    let def = (!replaced.is_empty()).then(|| def.map_types(|arg| replace(arg, &stand_in)))?;
    Some(Templated { def, replaced: Some(Ty::new(TyKind::Tuple(replaced))) })
}

/// Returns a tuple of the stand-ins of a template, which leaves any of its types as it is when filled in.
pub fn own_stand_ins(template: &Def) -> Ty {
    let mut stand_ins = Vec::new();
    template.type_arguments().iter().for_each(|&arg| find_replaced(arg, &|_| false, &mut stand_ins));
    Ty::new(TyKind::Tuple(stand_ins))
}

/// Adds the stand-ins in `ty`, and the outermost parts that are the user's, unless they have been added already.
fn find_replaced(ty: Ty, is_users: &impl Fn(Ty) -> bool, replaced: &mut Vec<Ty>) {
    if !is_users(ty) && !matches!(ty.kind(), TyKind::StandIn { .. }) {
        ty.kind().parts().for_each(|part| find_replaced(part, is_users, replaced));
    } else if !replaced.contains(&ty) {
        replaced.push(ty);
    }
}

fn replace(ty: Ty, stand_in: &impl Fn(Ty) -> Option<Ty>) -> Ty {
    stand_in(ty).unwrap_or_else(|| if ty.nodes() == 1 { ty } else { ty.map_parts(|part| replace(part, stand_in)) })
}

impl Class {
    /// Returns the class of the stand-in for a type, unless none can take its place.
    fn of(types: &Types, ty: Ty) -> Option<u8> {
        let facts = types.facts(ty);
        // Each of these would show in the facts of a type that holds this one.
        if facts.observable || facts.recursive || facts.endless || facts.raw || facts.scalars > MOST_SCALARS {
            return None;
        }
        let class = match types.empty_value(ty) {
            _ if !facts.needs_drop => Class::NoDrop,
            Some(EmptyValue::Zeroed) => Class::ZeroIsEmpty,
            Some(EmptyValue::Variant(_)) => Class::HasEmptyVariant,
            None => Class::NeverEmpty,
        };
        Some(class as u8)
    }

    /// The facts of a stand-in of this class.
    pub fn facts(class: u8) -> Facts {
        let (needs_drop, zero_is_empty) = (class != Class::NoDrop as u8, class == Class::ZeroIsEmpty as u8);
        Facts { needs_drop, zero_is_empty, ..Facts::default() }
    }
}
