//! Lets one body of the library serve many of the user's types.
//!
//! `List.push[Row]` does nothing with a `Row` but move, copy and drop it. So it is built, checked and analysed once, as
//! `List.push[S0]`, where `S0` is a *stand-in*: a type of which only a few facts are known. Such a body is a *template*.
//! Lowering puts the real types back, so the generated code is what it would have been without templates.
//!
//! A stand-in takes the place only of a struct or enum whose copy and drop no program can observe. A body is a template
//! only if nothing that it reaches could tell two such types apart, for instance by calling a trait's method.

use bide_types::items::Callee;
use bide_types::ty::{Ty, TyKind};
use rustc_hash::FxHashSet;

use crate::checked::CheckedBodies;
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

/// A definition, and if it is a template, the types that its stand-ins replace.
pub struct Templated {
    pub def: Def,
    /// A tuple with a part for each stand-in.
    pub replaced: Option<Ty>,
}

/// Remembers which definitions with stand-ins are templates.
#[derive(Default)]
pub(crate) struct Templates(SharedTable<Def, bool>);

impl Templates {
    /// Returns the template that serves `def`, if there is one, and otherwise `def` itself.
    pub fn find(&self, types: &Types, def: &Def, checked: &CheckedBodies) -> Templated {
        match with_stand_ins(types, def) {
            Some(found) if self.is_template(types, &found.def, checked) => found,
            _ => {
                assert!(!def.has_stand_ins(), "a template calls `{}`, which is not one", def.name(types));
                Templated { def: def.clone(), replaced: None }
            }
        }
    }

    fn is_template(&self, types: &Types, def: &Def, checked: &CheckedBodies) -> bool {
        if let Some(known) = self.0.get(def) {
            return known;
        }
        let (mut seen, mut work) = (FxHashSet::from_iter([def.clone()]), vec![def.clone()]);
        while let Some(next) = work.pop() {
            let callees = match self.0.get(&next) {
                Some(known) => known.then(Vec::new),
                None => checked.peek(types, &next, |it| it.diagnostics.is_empty().then(|| callees(types, &it.body))?),
            };
            let Some(callees) = callees else {
                self.0.insert(next, false);
                self.0.insert(def.clone(), false);
                return false;
            };
            work.extend(callees.into_iter().filter(|callee| seen.insert(callee.clone())));
        }
        seen.into_iter().for_each(|def| self.0.insert(def, true));
        true
    }
}

/// Returns the definitions with stand-ins that a body may run, or `None` if the body itself cannot be a template.
fn callees(types: &Types, body: &Body) -> Option<Vec<Def>> {
    // The analysis of effects tells function values, machines, tasks and errors apart by their types.
    if body.locals.values().any(|local| types.facts(local.ty).carries.is_some_and(Ty::has_stand_ins)) {
        return None;
    }
    let mut defs = Vec::new();
    for block in body.postorder().into_iter().map(|block| &body.blocks[block]) {
        for (statement, _) in &block.statements {
            match statement {
                Statement::Assign(_, Rvalue::Function { .. } | Rvalue::Machine(..) | Rvalue::Frame(..)) => return None,
                Statement::Assign(_, Rvalue::ErrorRecord(ty, _)) | Statement::AllowThrow(ty) if ty.has_stand_ins() => {
                    return None;
                }
                Statement::Assign(_, Rvalue::Copy(place)) => defs.push(Def::Retain(body.place_ty(types, place))),
                _ => {}
            }
        }
        match &block.end {
            End::Call(call) => match call.target {
                Target::Def(ref def) | Target::Outermost(ref def) => defs.push(def.clone()),
                Target::Destructor(ty) => {
                    defs.extend([false, true].map(|now| types.destructor(ty, now)).into_iter().flatten())
                }
                Target::Extern(_) | Target::Entry(..) => {}
            },
            End::Drop(drop) => defs.push(drop.glue(types, body)),
            End::Raise { source: Source::Error(ty) | Source::Injected(ty), .. }
            | End::Catch { filter: Filter::Type(ty), .. }
                if ty.has_stand_ins() =>
            {
                return None;
            }
            End::Raise { source: Source::Entry(local, _), .. } if body.locals[*local].ty.has_stand_ins() => {
                return None;
            }
            _ => {}
        }
    }
    defs.iter().filter(|def| def.has_stand_ins()).map(|def| Some(with_stand_ins(types, def)?.def)).collect()
}

/// Gives each of the user's types in a definition of the library a stand-in, numbered in order of appearance. A
/// stand-in that is there already is numbered anew.
fn with_stand_ins(types: &Types, def: &Def) -> Option<Templated> {
    let args = match def {
        Def::Function(Callee { func, args }) if !args.is_empty() => {
            let program = types.program;
            Some(&args[..]).filter(|_| program.functions[*func].in_std && !program.is_trait_member(*func))?
        }
        Def::Drop(ty) | Def::DropElements(ty) | Def::Retain(ty) => std::slice::from_ref(ty),
        _ => return None,
    };
    if args.iter().any(|arg| arg.has_params() || arg.nodes() > MOST_NODES) {
        return None;
    }
    let mut replaced = Vec::new();
    args.iter().for_each(|&arg| find_replaced(arg, &|ty| types.is_users_adt(ty), &mut replaced));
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
