//! Finds the instances that lowering names though no call in MIR does: retain glue, the library's support functions,
//! and what a library or `bide explain` exports.
//!
//! This is the last step that adds to the analysis. Layouts and calling conventions depend on all of the instances, so
//! lowering only reads it.

use bide_effects::{Analysis, Instance, InstanceId};
use bide_mir::exports;
use bide_mir::ir::{Def, End, Rvalue, Statement};
use bide_mir::types::Types;
use bide_types::hir::StartKind;
use bide_types::lang::LangFn;
use bide_types::ty::Ty;
use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Options;

/// Nearly every program needs these, and whether one does depends on which of its edges are live.
const ALWAYS_NEEDED: [LangFn; 4] = [LangFn::HoldBegin, LangFn::HoldEnd, LangFn::ExitCancelled, LangFn::ExitMerge];

pub struct Roots {
    /// The function through which the runtime starts the program.
    pub(super) entry: InstanceId,
    helpers: FxHashMap<Helper, InstanceId>,
    /// The bodies that a library's descriptors point to.
    exports: FxHashMap<Def, InstanceId>,
}

/// A function that lowering calls of its own accord.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Helper {
    Retain(Ty),
    Support(LangFn),
}

pub fn find_roots(analysis: &mut Analysis, entry: &Def, options: &Options) -> Roots {
    let types = analysis.types.clone();
    let exported = if options.library.is_some() { exports::bodies(&types) } else { Vec::new() };
    let mut roots = Roots {
        entry: analysis.require(entry),
        helpers: FxHashMap::default(),
        exports: exported.into_iter().map(|body| (body.clone(), analysis.require(&body))).collect(),
    };
    // A helper's own instances may need further helpers.
    let mut needed: IndexSet<Helper, FxBuildHasher> = ALWAYS_NEEDED.map(Helper::Support).into_iter().collect();
    let mut searched = 0;
    while searched < analysis.instances.len() {
        find_helpers(&types, &analysis.instances[InstanceId::new(searched)], &mut needed);
        searched += 1;
        while let Some(&helper) = needed.get_index(roots.helpers.len()) {
            let def = match helper {
                Helper::Retain(ty) => Def::Retain(ty),
                Helper::Support(item) => Def::Function(types.lang(item, &[])),
            };
            roots.helpers.insert(helper, analysis.require(&def));
        }
    }
    roots
}

/// Adds the helpers that lowering this instance may call.
fn find_helpers(types: &Types, instance: &Instance, needed: &mut IndexSet<Helper, FxBuildHasher>) {
    let body = &instance.built.body;
    needed.extend(instance.built.copied_types().filter(|&ty| types.needs_drop(ty)).map(Helper::Retain));
    for block in instance.built.order.iter().map(|&block| &body.blocks[block]) {
        for (statement, _) in &block.statements {
            match statement {
                Statement::Assign(_, Rvalue::Frame(_, StartKind::Spawn, _)) => {
                    needed.insert(Helper::Support(LangFn::TaskNew));
                }
                Statement::Assign(_, Rvalue::Frame(..)) => {
                    needed.extend([LangFn::FrameNew, LangFn::FrameInit].map(Helper::Support));
                }
                _ => {}
            }
        }
        // A panic unwinds only where a `recover` can catch it.
        let support = match (&block.end, instance.recovers) {
            (End::Check { .. }, false) => LangFn::CheckStop,
            (End::Check { .. }, true) => LangFn::CheckExit,
            (End::Panic { .. }, false) => LangFn::PanicStop,
            (End::Panic { .. }, true) => LangFn::PanicExit,
            (End::Recurse { .. }, _) => LangFn::MachineGrow,
            _ => continue,
        };
        needed.insert(Helper::Support(support));
    }
}

impl Roots {
    pub(super) fn helper(&self, helper: Helper) -> InstanceId {
        *self.helpers.get(&helper).unwrap_or_else(|| panic!("{helper:?} was not found before lowering"))
    }

    pub(super) fn export(&self, body: &Def) -> InstanceId {
        self.exports[body]
    }
}
