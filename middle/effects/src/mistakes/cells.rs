//! Finds the uses of a `Cell` inside `Cell.update` that are certain to panic.
//!
//! A call that is written in the closure is refused if it panics whenever it runs: it is a method of `Cell`, or every
//! path through it calls one. The panic remains for all other cases.

use bide_mir::ir::{BlockId, Def, ENTRY, End, Entry};
use bide_syntax::{Diagnostic, Span};
use bide_types::hir::{ClosureKind, ExprKind};
use bide_types::lang::{Attribute, LangType};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::{Analysis, Instance, InstanceId, Origin, Site};

pub(super) fn check(analysis: &Analysis, errors: &mut Vec<Diagnostic>) {
    let mut finder = Finder { analysis, certain_uses: FxHashMap::default(), errors };
    for (id, update) in analysis.instances.iter() {
        if analysis.has_attribute(id, Attribute::PlainClosure) {
            for site in update.sites.values().flatten() {
                if let Site::Value(Origin::Known(closure), Entry::Call) = *site {
                    finder.argument(closure, update);
                }
            }
        }
    }
}

struct Finder<'a> {
    analysis: &'a Analysis<'a>,
    /// For each instance that has been asked about, a call in it that leads to a `Cell`, if every path has one.
    certain_uses: FxHashMap<InstanceId, Option<BlockId>>,
    errors: &'a mut Vec<Diagnostic>,
}

impl Finder<'_> {
    /// Checks the function value that `update` is given.
    fn argument(&mut self, id: InstanceId, update: &Instance) {
        if self.is_lent_closure(id) {
            return self.closure(id);
        }
        let mut callers = self.analysis.ancestors(update.parent).map(|(_, span)| span);
        if let Some(span) = callers.find(|&span| !self.analysis.types.is_in_std(span))
            && self.uses_cell(id)
        {
            self.refuse(span, id);
        }
    }

    /// Checks a closure that runs only inside `update`, and those that it lends in turn.
    fn closure(&mut self, id: InstanceId) {
        let instance = &self.analysis.instances[id];
        for &block in &instance.built.order {
            if let Some(callee) = direct_callee(instance, block).filter(|&callee| self.uses_cell(callee)) {
                self.refuse(instance.built.body.blocks[block].span, callee);
            }
        }
        for &inner in instance.made.values() {
            if self.is_lent_closure(inner) {
                self.closure(inner);
            }
        }
    }

    fn is_lent_closure(&self, id: InstanceId) -> bool {
        let (types, def) = (&self.analysis.types, &self.analysis.instances[id].built.def);
        let Def::Closure(owner, expr) = def else { return false };
        let kind = &owner.body(types.program).exprs[*expr].kind;
        def.is_users(types)
            && matches!(kind, ExprKind::Closure(closure) if matches!(closure.kind, ClosureKind::Lent | ClosureKind::Once))
    }

    /// Whether the instance is one of the library's methods that lock a `Cell`.
    fn locks_cell(&self, id: InstanceId) -> bool {
        let program = self.analysis.types.program;
        let Def::Function(callee) = &self.analysis.instances[id].built.def else { return false };
        let function = &program.functions[callee.func];
        let is_method = function.params.first().is_some_and(|it| program.lang_args(LangType::Cell, it.ty).is_some());
        function.in_std && is_method && !program.is_internal(callee.func)
    }

    /// Whether every run of the instance that returns or throws has used a `Cell`.
    fn uses_cell(&mut self, id: InstanceId) -> bool {
        if self.locks_cell(id) {
            return true;
        }
        if let Some(known) = self.certain_uses.get(&id) {
            return known.is_some();
        }
        // A recursive call finds this answer.
        self.certain_uses.insert(id, None);
        let instance = &self.analysis.instances[id];
        let (mut work, mut seen, mut first_use) = (vec![ENTRY], EntitySet::new(), None);
        while let Some(block) = work.pop() {
            let end = &instance.built.body.blocks[block].end;
            let may_throw = || {
                let effects = instance.sites[block].and_then(|site| self.analysis.effects_at(site));
                effects.is_some_and(|it| !it.exits.errors.is_empty())
            };
            let leaves = matches!(end, End::Return | End::Raise { .. } | End::Yield(_)) || may_throw();
            if !seen.insert(block) {
                continue;
            } else if direct_callee(instance, block).is_some_and(|callee| self.uses_cell(callee)) {
                first_use.get_or_insert(block);
            } else if leaves {
                return false;
            } else {
                work.extend(end.normal_successors());
            }
        }
        self.certain_uses.insert(id, first_use);
        first_use.is_some()
    }

    fn refuse(&mut self, span: Span, mut callee: InstanceId) {
        let mut error = Diagnostic::error(span, "a `Cell` cannot be used inside `Cell.update`")
            .label("this would panic, because `update` holds its cell's lock")
            .help("use the other `Cell` before or after the `update`, or keep both values in one `Cell`");
        let mut innermost = None;
        while let Some(&Some(block)) = self.certain_uses.get(&callee) {
            let instance = &self.analysis.instances[callee];
            let at = instance.built.body.blocks[block].span;
            innermost = Some(at).filter(|&at| !self.analysis.types.is_in_std(at)).or(innermost);
            callee = direct_callee(instance, block).expect("the block calls what uses the cell");
        }
        if let Some(at) = innermost {
            error = error.related(at, "the `Cell` is used here");
        }
        self.errors.push(error);
    }
}

/// The one instance that the call at the end of a block runs.
fn direct_callee(instance: &Instance, block: BlockId) -> Option<InstanceId> {
    match (&instance.built.body.blocks[block].end, instance.sites[block]?) {
        (End::Call(_), Site::Instance(callee) | Site::Value(Origin::Known(callee), Entry::Call)) => Some(callee),
        _ => None,
    }
}
