//! The MIR of each definition, built and checked for ownership when it is first asked for.

use std::rc::Rc;

use bide_syntax::Diagnostic;
use bide_types::items::GlobalId;
use bide_types::ty::Ty;
use cranelift_entity::{EntityRef, entity_impl};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::build::{self, Uses};
use crate::ir::{Base, BlockId, Body, Def, Owner, Rvalue, Statement};
use crate::types::Types;
use crate::{ownership, verify};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DefId(u32);
entity_impl!(DefId, "def");

#[derive(Default)]
pub struct Bodies {
    built: IndexMap<Def, Rc<Built>, FxBuildHasher>,
    uses: FxHashMap<Owner, Uses>,
    borrowers: ownership::Borrowers,
}

pub struct Built {
    pub def: Def,
    pub body: Body,
    /// The reachable blocks, each before those that it leads to.
    pub order: Vec<BlockId>,
    pub diagnostics: Vec<Diagnostic>,
    /// The last global that it reads.
    pub last_global: Option<GlobalId>,
}

impl Bodies {
    pub fn id(&mut self, types: &Types, def: &Def) -> DefId {
        if let Some(index) = self.built.get_index_of(def) {
            return DefId::new(index);
        }
        let _activity = bide_support::activity::function(|| def.name(types));
        let built = self.build(types, def);
        DefId::new(self.built.insert_full(def.clone(), Rc::new(built)).0)
    }

    pub fn get(&self, id: DefId) -> &Rc<Built> {
        &self.built[id.index()]
    }

    /// The bodies that have been built so far.
    pub fn all(&self) -> impl Iterator<Item = &Rc<Built>> {
        self.built.values()
    }

    fn build(&mut self, types: &Types, def: &Def) -> Built {
        let (mut body, mut diagnostics) = unchecked(types, def, &mut self.uses);
        let build = &mut |callee: &Def| {
            let is_concrete = callee.owner().is_some_and(|owner| !owner.args().iter().any(|arg| arg.has_params()));
            let (body, diagnostics) = is_concrete.then(|| unchecked(types, callee, &mut self.uses))?;
            diagnostics.is_empty().then_some(body)
        };
        let callees = ownership::Callees { borrowers: &mut self.borrowers, build };
        let verify = |body: &Body, stage: &str| {
            if types.verifies {
                verify::assert_valid(types, def, body, stage);
            }
        };
        ownership::check(types, &mut body, def.is_users(types), callees, &mut diagnostics, verify);
        let mut order = body.postorder();
        order.reverse();
        let mut last_global = None;
        for (statement, _) in order.iter().flat_map(|&block| &body.blocks[block].statements) {
            statement.accesses(|place, _| {
                if let Base::Global(global) = place.base {
                    last_global = last_global.max(Some(global));
                }
            });
        }
        Built { def: def.clone(), body, order, diagnostics, last_global }
    }
}

/// A body whose moves and drops are still as they were written.
fn unchecked(types: &Types, def: &Def, uses: &mut FxHashMap<Owner, Uses>) -> (Body, Vec<Diagnostic>) {
    let owner = def.owner();
    let mistyped = owner.as_ref().map_or(&[][..], |owner| &owner.body(types.program).diagnostics);
    match owner {
        _ if !mistyped.is_empty() => (build::nothing(types), mistyped.to_vec()),
        Some(owner) => build::build(types, def, uses.entry(owner).or_insert_with_key(|it| Uses::collect(types, it))),
        None => build::build(types, def, &Uses::default()),
    }
}

impl Built {
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.order.iter().flat_map(|&block| &self.body.blocks[block].statements).map(|(statement, _)| statement)
    }

    pub fn copied_types(&self) -> impl Iterator<Item = Ty> {
        self.statements().filter_map(|statement| match statement {
            Statement::Assign(dest, Rvalue::Copy(_)) => Some(self.body.locals[dest.whole()?].ty),
            _ => None,
        })
    }

    /// The closures, blocks and generator body that are written inside this definition.
    pub fn inner_defs(&self) -> impl Iterator<Item = &Def> {
        self.statements().filter_map(|statement| match statement {
            Statement::Assign(_, Rvalue::Function { def: def @ Def::Closure(..), .. } | Rvalue::Machine(def, _)) => {
                Some(def)
            }
            Statement::Assign(_, Rvalue::Frame(Def::Root(root), ..)) => match &root.target {
                crate::ir::RootTarget::Block(def) => Some(def),
                _ => None,
            },
            _ => None,
        })
    }
}
