//! Decides the `Convention` of each function, from what its body does with its parameters and its result.
//!
//! The decision reads bodies as ownership left them, never as this stage rewrites them. So it does not depend on the
//! order in which functions are compiled, and eliding the copies of one body never elides those of another.

use std::sync::Arc;

use bide_types::items::{Callee, FnKind};
use bide_types::lang::{Attribute, Hook, LangFn};
use bide_types::ty::{Mode, Ty, TyKind};
use rustc_hash::FxHashSet;

use super::destinations::{Destination, Destinations, Parameter, may_be_slice};
use super::results;
use crate::aliases::Aliases;
use crate::checked::{Checked, CheckedBodies};
use crate::idset::IdSet;
use crate::ir::*;
use crate::stand_ins::Templates;
use crate::table::SharedTable;
use crate::types::Types;

/// How many parameters one argument is followed through, so that generic code that grows without end cannot hang this.
const MOST_BORROWERS: usize = 200;

#[derive(Default)]
pub(crate) struct Callees {
    summaries: SharedTable<Def, Arc<Summary>>,
    conventions: SharedTable<Def, Convention>,
}

/// Finds conventions. A function that a template serves has the convention of that template.
pub(crate) struct Lookup<'a> {
    pub types: &'a Types<'a>,
    pub callees: &'a Callees,
    pub checked: &'a CheckedBodies,
    pub templates: &'a Templates,
}

/// What one body shows by itself.
#[derive(Default)]
struct Summary {
    result: Returned,
    /// The read-only parameters that are plain memory, by position. The others have nothing to elide.
    params: Vec<(usize, ParameterUse)>,
}

#[derive(Default)]
struct ParameterUse {
    /// The parameters that it is lent on to.
    lent_to: Vec<Parameter>,
    /// Whether it is a list, and the body does nothing with it as a whole but lend it on.
    is_only_lent: bool,
    /// Whether the function seems to make a new version of it, as in `list = step(list)`.
    is_updated: bool,
    /// Whether the body copies it, a field of it or a slice of it. If it were owned, that could be a move.
    is_copied: bool,
}

/// Returns the function that `def` is, if its signature leaves room for any convention but the declared one.
fn candidate<'d>(types: &Types, def: &'d Def) -> Option<&'d Callee> {
    let Def::Function(callee) = def else { return None };
    let function = &types.program.functions[callee.func];
    let read_only = function.params.iter().filter(|param| param.mode == Mode::Read).map(|param| param.ty);
    let is_plain = |ty: Ty| types.is_plain_memory(ty.subst(&callee.args));
    (function.kind == FnKind::Defined && !function.is_generator && read_only.chain([function.result]).any(is_plain))
        .then_some(callee)
}

impl Lookup<'_> {
    /// Summarises a body that is about to be rewritten, which saves building it again for its callers.
    pub(super) fn summarise_own(&self, def: &Def, body: &Body, blocks: &[BlockId]) {
        if let Some(callee) = candidate(self.types, def) {
            self.callees.summaries.get_or_make(def, || Arc::new(summarise(self.types, callee, body, blocks)));
        }
    }

    /// Returns the conventions of `def`, whose body is `body`, and of each function that it calls.
    pub fn conventions(&self, def: &Def, body: &Body, blocks: &[BlockId]) -> Conventions {
        let called = blocks.iter().filter_map(|&block| body.blocks[block].end.call()?.target.def());
        let mut conventions = Conventions::default();
        for def in called.chain([def]) {
            if !conventions.contains_key(def) && candidate(self.types, def).is_some() {
                let served = self.templates.find(self.types, def, self.checked).def;
                conventions
                    .insert(def.clone(), self.callees.conventions.get_or_make(&served, || self.convention(&served)));
            }
        }
        conventions
    }

    fn convention(&self, def: &Def) -> Convention {
        let summary = self.summary(def);
        let mut convention = Convention { result: summary.result, ..Convention::default() };
        for &(position, _) in &summary.params {
            let parameter = Parameter { function: def.clone(), position };
            if self.is_taken(&parameter) {
                convention.taken.push(position);
            } else if self.accepts_slice(&parameter) {
                convention.accepts_slices.push(position);
            }
        }
        convention
    }

    /// Owning a parameter pays if the function updates it, by itself or through others that it lends it to. The caller
    /// can then hand over the only reference, so that the update copies nothing.
    fn is_taken(&self, parameter: &Parameter) -> bool {
        let is_found = self.explore(parameter, |_, _, used| match used {
            Some(used) if used.is_updated && used.is_copied => Verdict::Found,
            Some(used) if used.is_updated => Verdict::LookFurther,
            _ => Verdict::DeadEnd,
        });
        is_found == Some(true) && self.summary(&parameter.function).result == Returned::Owned
    }

    fn accepts_slice(&self, parameter: &Parameter) -> bool {
        let finds_keeper = self.explore(parameter, |this, reached, used| match used {
            Some(used) if used.is_only_lent && !(used.is_updated && this.is_taken(reached)) => Verdict::LookFurther,
            _ => Verdict::Found,
        });
        finds_keeper == Some(false)
    }

    /// Follows an argument from parameter to parameter. Returns whether `judge` found what it looks for, or `None` if
    /// there were too many parameters to tell.
    fn explore(
        &self,
        start: &Parameter,
        judge: impl Fn(&Self, &Parameter, Option<&ParameterUse>) -> Verdict,
    ) -> Option<bool> {
        let (mut seen, mut work) = (FxHashSet::default(), vec![start.clone()]);
        while let Some(parameter) = work.pop() {
            let summary = self.summary(&parameter.function);
            let used = summary.params.iter().find(|param| param.0 == parameter.position).map(|param| &param.1);
            match judge(self, &parameter, used) {
                Verdict::Found => return Some(true),
                Verdict::DeadEnd => continue,
                Verdict::LookFurther => {}
            }
            let onward = used.into_iter().flat_map(|used| &used.lent_to);
            work.extend(onward.filter(|&next| next != start && seen.insert(next.clone())).cloned());
            if seen.len() >= MOST_BORROWERS {
                return None;
            }
        }
        Some(false)
    }

    fn summary(&self, def: &Def) -> Arc<Summary> {
        let def = &self.templates.find(self.types, def, self.checked).def;
        self.callees.summaries.get_or_make(def, || {
            let summary = candidate(self.types, def).and_then(|callee| {
                self.checked.peek(self.types, def, |Checked { body, diagnostics }| {
                    diagnostics.is_empty().then(|| summarise(self.types, callee, body, &body.postorder()))
                })
            });
            Arc::new(summary.unwrap_or_default())
        })
    }
}

enum Verdict {
    Found,
    LookFurther,
    DeadEnd,
}

fn summarise(types: &Types, callee: &Callee, body: &Body, postorder: &[BlockId]) -> Summary {
    let function = &types.program.functions[callee.func];
    let aliases = Aliases::of(types, body, postorder);
    // Code that is generated after MIR calls language items as they are declared.
    let may_differ = || !function.in_std || LangFn::from_name(&function.path).is_none();
    let is_trusted = function.attrs.has(Attribute::Getter);
    let result = match () {
        _ if !types.is_plain_memory(body.locals[RESULT].ty) => Returned::Owned,
        _ if function.attrs.has(Attribute::Slice) => Returned::Slice,
        _ if results::is_borrowable(types, body, postorder, &aliases, is_trusted) && may_differ() => Returned::Borrowed,
        _ => Returned::Owned,
    };
    let is_candidate = |&(_, &local): &(usize, &Local)| {
        body.locals[local].kind == LocalKind::Lent && types.is_plain_memory(body.locals[local].ty)
    };
    let (mut params, mut destinations) = (Vec::new(), None);
    for (position, &local) in body.params.iter().enumerate().filter(is_candidate) {
        let mut used = ParameterUse::default();
        if !body.uses_pointers {
            let copies = copies_of(types, body, postorder, &aliases, local);
            let is_edited = || copies.iter().any(|copy| is_edited_copy(types, body, postorder, local, copy));
            used.is_copied = !copies.is_empty();
            used.is_updated =
                (gives_back(function.result, function.params[position].ty) || is_edited()) && may_differ();
        }
        used.is_only_lent = may_be_slice(types, body.locals[local].ty);
        if used.is_only_lent || used.is_updated {
            let destinations = destinations.get_or_insert_with(|| Destinations::of(body, postorder));
            destinations.follow(vec![local], &IdSet::default(), |_, destination| match destination {
                Destination::Loan(_) => {}
                Destination::Parameter(parameter) => used.lent_to.push(parameter.clone()),
                Destination::Local(_) | Destination::Unknown => used.is_only_lent = false,
            });
            used.is_copied |= used.lent_to.iter().any(|parameter| parameter.function.is_hook(types, Hook::Slice));
        }
        params.push((position, used));
    }
    Summary { result, params }
}

/// Whether a function's result is of a parameter's type, or is a tuple with a part of that type.
fn gives_back(result: Ty, param: Ty) -> bool {
    result == param || matches!(result.kind(), TyKind::Tuple(parts) if parts.contains(&param))
}

/// Returns the copies of `param`, and of the parts of it that could be moved out if it were owned.
fn copies_of<'b>(
    types: &Types,
    body: &'b Body,
    postorder: &'b [BlockId],
    aliases: &Aliases,
    param: Local,
) -> Vec<CopyAt<'b>> {
    let is_of_param = |copy: &CopyAt| {
        let source = aliases.resolve(body, copy.source);
        source.local() == Some(param) && body.is_inline(types, &source)
    };
    body.copies(postorder).filter(is_of_param).collect()
}

/// Whether this copies the whole of `param` to a variable that is then changed. A variable of a recursive type that is
/// only assigned anew is a cursor, which is better off borrowed.
fn is_edited_copy(types: &Types, body: &Body, postorder: &[BlockId], param: Local, copy: &CopyAt) -> bool {
    if copy.source.whole() != Some(param) || body.locals[copy.dest].name.is_empty() {
        return false;
    }
    let (may_be_cursor, mut is_edited) = (types.facts(body.locals[param].ty).recursive, false);
    for point in postorder.iter().flat_map(|&block| body.points(block)).filter(|&point| point != copy.point) {
        body.accesses(point, |place, access| {
            let is_change = match access {
                Access::Write => !(may_be_cursor && place.path.is_empty()),
                other => other == Access::Exclusive,
            };
            is_edited |= is_change && place.local() == Some(copy.dest);
        });
    }
    is_edited
}
