//! Builds each body and checks its ownership, once.
//!
//! Copy elision and the search for templates look at the body of a callee before anything else has asked for it. That
//! body waits here until then.

use std::sync::Arc;

use bide_syntax::Diagnostic;

use crate::build::{self, Uses};
use crate::ir::{Body, Conventions, Def, Owner};
use crate::table::SharedTable;
use crate::types::Types;
use crate::{ownership, verify};

#[derive(Default)]
pub(crate) struct CheckedBodies {
    waiting: SharedTable<Def, Checked>,
    /// Only for the owners that have several bodies, such as closures.
    uses: SharedTable<Owner, Arc<Uses>>,
}

pub(crate) struct Checked {
    pub body: Body,
    pub diagnostics: Vec<Diagnostic>,
}

impl CheckedBodies {
    /// Shows a body to `look`, and keeps it for `take`.
    pub fn peek<R>(&self, types: &Types, def: &Def, look: impl FnOnce(&Checked) -> R) -> R {
        let checked = self.take(types, def);
        let result = look(&checked);
        self.waiting.insert(def.clone(), checked);
        result
    }

    pub fn take(&self, types: &Types, def: &Def) -> Checked {
        self.waiting.remove(def).unwrap_or_else(|| self.check(types, def))
    }

    fn check(&self, types: &Types, def: &Def) -> Checked {
        let owner = def.owner();
        let type_errors = owner.as_ref().map_or(&[][..], |owner| &owner.body(types.program).diagnostics);
        let (mut body, mut diagnostics) = match owner {
            _ if !type_errors.is_empty() => (build::nothing(types), type_errors.to_vec()),
            Some(owner) => self.build_source(types, def, owner),
            None => build::build(types, def, &Uses::default()),
        };
        ownership::check(types, &mut body, &mut diagnostics);
        if types.verifies && diagnostics.is_empty() {
            verify::assert_valid(types, def, &body, &Conventions::default(), "ownership");
        }
        Checked { body, diagnostics }
    }

    fn build_source(&self, types: &Types, def: &Def, owner: Owner) -> (Body, Vec<Diagnostic>) {
        let uses = self.uses.get(&owner).unwrap_or_else(|| Arc::new(Uses::collect(types, &owner)));
        let (body, diagnostics) = build::build(types, def, &uses);
        if body.inner_defs().next().is_some() {
            self.uses.insert(owner, uses);
        }
        (body, diagnostics)
    }
}
