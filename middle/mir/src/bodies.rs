//! The MIR of each definition, which is built, checked and optimised when it is first asked for.

use std::rc::Rc;

use bide_syntax::Diagnostic;
use bide_types::items::GlobalId;
use bide_types::ty::Ty;
use cranelift_entity::{EntityRef, entity_impl};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::checked::{Checked, CheckedBodies};
use crate::ir::{Base, BlockId, Body, Conventions, Def, Rvalue, Statement};
use crate::types::Types;
use crate::{elision, verify};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DefId(u32);
entity_impl!(DefId, "def");

#[derive(Default)]
pub struct Bodies {
    built: IndexMap<Def, Rc<Built>, FxBuildHasher>,
    checked: CheckedBodies,
    callees: elision::Callees,
}

/// A finished body. If it has diagnostics, it is fit only for finding more of them.
pub struct Built {
    pub def: Def,
    pub body: Body,
    /// The reachable blocks, each before those that it leads to.
    pub order: Vec<BlockId>,
    pub diagnostics: Vec<Diagnostic>,
    /// Of the globals that the body reads, the one that is declared last.
    pub last_global: Option<GlobalId>,
}

impl Bodies {
    /// Returns the id of a definition, and builds its body if this is the first request for it.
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

    /// How copy elision has changed the calls of the functions that have been built, and of their callees.
    pub fn conventions(&self) -> &Conventions {
        self.callees.conventions()
    }

    fn build(&mut self, types: &Types, def: &Def) -> Built {
        let Checked { mut body, diagnostics } = self.checked.take(types, def);
        // A body with type parameters is only checked, and never runs.
        let is_generic = def.owner().is_some_and(|owner| owner.args().iter().any(|arg| arg.has_params()));
        if types.elides && diagnostics.is_empty() && !is_generic {
            elision::elide_copies(types, def, &mut body, &mut self.callees, &mut self.checked);
            if types.verifies {
                verify::assert_valid(types, def, &body, self.conventions(), "copy elision");
            }
        }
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

impl Built {
    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.order.iter().flat_map(|&block| &self.body.blocks[block].statements).map(|(statement, _)| statement)
    }

    /// The types of the values that the body may copy, and so may need the counts of.
    pub fn copied_types(&self) -> impl Iterator<Item = Ty> {
        self.statements().filter_map(|statement| match statement {
            Statement::Assign(_, Rvalue::Take { unless, .. }) if unless.is_empty() => None,
            Statement::Assign(dest, Rvalue::Copy(_) | Rvalue::Take { .. }) => Some(self.body.locals[dest.whole()?].ty),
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
