//! The MIR of each definition, which is built, checked and optimised when it is first asked for.

use std::sync::Arc;

use bide_support::parallel;
use bide_syntax::Diagnostic;
use bide_types::Program;
use bide_types::items::GlobalId;
use bide_types::ty::Ty;
use cranelift_entity::{EntityRef, entity_impl};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::checked::{Checked, CheckedBodies};
use crate::elision::{self, Callees, Lookup};
use crate::ir::{Base, BlockId, Body, Conventions, Def, Owner, Rvalue, Statement};
use crate::stand_ins::Templates;
pub use crate::stand_ins::{Sharing, Templated, own_stand_ins};
use crate::types::Types;
use crate::verify;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DefId(u32);
entity_impl!(DefId, "def");

#[derive(Default)]
pub struct Bodies {
    built: IndexMap<Def, Arc<Built>, FxBuildHasher>,
    /// Those of an earlier version of the program that still hold.
    inherited: FxHashMap<Def, Arc<Built>>,
    checked: CheckedBodies,
    callees: Callees,
    templates: Templates,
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
    pub sharing: Sharing,
    /// Whether any local holds a function value, a machine or a task whose origin can be followed.
    pub has_carriers: bool,
}

impl Bodies {
    /// Takes over what has been built from the files that `program` reuses from an earlier version. Neither version may
    /// elide copies, since that makes a body depend on those of its callees.
    pub fn inheriting(earlier: &Bodies, program: &Program) -> Bodies {
        let holds = |built: &Built| match (&built.def, built.def.owner()) {
            (_, Some(Owner::Function(callee))) => program.is_reused(program.functions[callee.func].span.file),
            (Def::SetGlobals, _) | (_, Some(Owner::Global(_))) => false,
            // Glue has no declaration, and so counts as part of the library's first file.
            (def, None) => program.is_reused(def.declaration(program).unwrap_or_default().file),
        };
        let kept = earlier.all().filter(|built| built.diagnostics.is_empty() && holds(built));
        Bodies { inherited: kept.map(|built| (built.def.clone(), built.clone())).collect(), ..Bodies::default() }
    }

    /// Returns the id of a definition, and builds its body if this is the first request for it.
    pub fn id(&mut self, types: &Types, def: &Def) -> DefId {
        if let Some(index) = self.built.get_index_of(def) {
            return DefId::new(index);
        }
        let built = self.find_or_build(types, def);
        DefId::new(self.built.insert_full(def.clone(), built).0)
    }

    /// Like `id` for each definition, but builds the new bodies on all threads.
    pub fn ids<'d>(&mut self, types: &Types, defs: impl IntoIterator<Item = &'d Def>) -> Vec<DefId> {
        let mut new: IndexSet<&Def, FxBuildHasher> = IndexSet::default();
        let index = |def| self.built.get_index_of(def).unwrap_or_else(|| self.built.len() + new.insert_full(def).0);
        let ids = defs.into_iter().map(index).map(DefId::new).collect();
        let new: Vec<&Def> = new.into_iter().collect();
        let built = parallel::map(&new, |def| self.find_or_build(types, def));
        self.built.extend(new.into_iter().cloned().zip(built));
        ids
    }

    pub fn get(&self, id: DefId) -> &Arc<Built> {
        &self.built[id.index()]
    }

    /// The bodies that have been built so far.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Built>> {
        self.built.values()
    }

    /// Returns the template that serves a call of `def`, if there is one, and otherwise `def` itself.
    pub fn templated(&self, types: &Types, def: &Def) -> Templated {
        self.templates.find(types, def, &self.checked)
    }

    /// How copy elision has changed the calls of `def`, whose body is `body`, and the calls that it makes.
    pub fn conventions(&self, types: &Types, def: &Def, body: &Body) -> Conventions {
        self.lookup(types).conventions(def, body, &body.postorder())
    }

    fn lookup<'a>(&'a self, types: &'a Types) -> Lookup<'a> {
        Lookup { types, callees: &self.callees, checked: &self.checked, templates: &self.templates }
    }

    fn find_or_build(&self, types: &Types, def: &Def) -> Arc<Built> {
        self.inherited.get(def).cloned().unwrap_or_else(|| Arc::new(self.build(types, def)))
    }

    fn build(&self, types: &Types, def: &Def) -> Built {
        let _activity = bide_support::activity::function(|| def.name(types));
        let Checked { mut body, diagnostics } = self.checked.take(types, def);
        // A body with type parameters is only checked, and never runs.
        let is_generic = def.type_arguments().iter().any(|arg| arg.has_params());
        if types.elides && diagnostics.is_empty() && !is_generic {
            elision::elide_copies(&self.lookup(types), def, &mut body);
            if types.verifies {
                verify::assert_valid(types, def, &body, &self.conventions(types, def, &body), "copy elision");
            }
        }
        body.shrink();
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
        let has_carriers = body.locals.values().any(|local| types.facts(local.ty).carries.is_some());
        let sharing = self.templates.sharing(types, def, &self.checked);
        Built { def: def.clone(), body, order, diagnostics, last_global, sharing, has_carriers }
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
}
