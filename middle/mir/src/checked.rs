//! Builds each body and checks its ownership, once.
//!
//! Copy elision looks at the body of a callee before anything else has asked for it. That body waits here until then.

use bide_syntax::Diagnostic;
use rustc_hash::FxHashMap;

use crate::build::{self, Uses};
use crate::ir::{Body, Conventions, Def, Owner};
use crate::types::Types;
use crate::{ownership, verify};

#[derive(Default)]
pub(crate) struct CheckedBodies {
    waiting: FxHashMap<Def, Checked>,
    uses: FxHashMap<Owner, Uses>,
}

pub(crate) struct Checked {
    pub body: Body,
    pub diagnostics: Vec<Diagnostic>,
}

impl CheckedBodies {
    pub fn get(&mut self, types: &Types, def: &Def) -> &Checked {
        let checked = self.take(types, def);
        self.waiting.entry(def.clone()).or_insert(checked)
    }

    pub fn take(&mut self, types: &Types, def: &Def) -> Checked {
        self.waiting.remove(def).unwrap_or_else(|| self.check(types, def))
    }

    fn check(&mut self, types: &Types, def: &Def) -> Checked {
        let owner = def.owner();
        let type_errors = owner.as_ref().map_or(&[][..], |owner| &owner.body(types.program).diagnostics);
        let (mut body, mut diagnostics) = match owner {
            _ if !type_errors.is_empty() => (build::nothing(types), type_errors.to_vec()),
            Some(owner) => {
                build::build(types, def, self.uses.entry(owner).or_insert_with_key(|it| Uses::collect(types, it)))
            }
            None => build::build(types, def, &Uses::default()),
        };
        ownership::check(types, &mut body, &mut diagnostics);
        if types.verifies && diagnostics.is_empty() {
            verify::assert_valid(types, def, &body, &Conventions::default(), "ownership");
        }
        Checked { body, diagnostics }
    }
}
