//! Finds the instances that lowering names though no call in MIR does: retain glue, the glue of the types that stand-ins
//! replace, the library's support functions, and what a library or `bide explain` exports.
//!
//! This is the last step that adds to the analysis. Layouts and calling conventions depend on all of the instances, so
//! lowering only reads it.

use bide_effects::{Analysis, InstanceId, Origin, Site};
use bide_mir::bodies::{Built, DefId, Templated};
use bide_mir::exports;
use bide_mir::ir::{Def, End, Entry, Rvalue, Statement};
use bide_support::{Optimisation, parallel};
use bide_types::hir::StartKind;
use bide_types::lang::LangFn;
use bide_types::ty::{Ty, TyKind};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Options;
use super::layout::counted_types;
use super::repetition::find_repeating;

/// Nearly every program needs these, and whether one does depends on which of its edges are live.
const ALWAYS_NEEDED: [LangFn; 4] = [LangFn::HoldBegin, LangFn::HoldEnd, LangFn::ExitCancelled, LangFn::ExitMerge];

pub struct Roots {
    /// The function through which the runtime starts the program.
    pub(crate) entry: InstanceId,
    /// The bodies that a library's descriptors point to.
    pub(crate) exports: IndexMap<Def, InstanceId, FxBuildHasher>,
    /// The library's functions that lowering calls of its own accord.
    pub(crate) support: IndexMap<LangFn, InstanceId, FxBuildHasher>,
    /// The retain glue of each type that a body copies.
    retains: FxHashMap<Ty, Concrete>,
    /// The glue that drops or retains each type that a stand-in replaces.
    glue: FxHashMap<Def, InstanceId>,
    /// All that the lowering of each instance may name, apart from the support functions, in a fixed order.
    pub(crate) named: SecondaryMap<InstanceId, Vec<Concrete>>,
    /// For each shared instance that one of the others names, all that it reaches.
    pub(crate) templates: FxHashMap<InstanceId, Vec<Concrete>>,
    /// The types whose counts matter, because the program copies them. `None` stands for all types.
    pub(crate) counted: Option<FxHashSet<Ty>>,
    /// The instances that may run repeatedly. `None` stands for all instances.
    repeating: Option<EntitySet<InstanceId>>,
}

/// An instance, and if it is shared, the types that its stand-ins replace. Lowering makes one function for each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Concrete {
    pub instance: InstanceId,
    pub replaced: Option<Ty>,
}

impl From<InstanceId> for Concrete {
    fn from(instance: InstanceId) -> Concrete {
        Concrete { instance, replaced: None }
    }
}

impl Concrete {
    /// The same, with the types that the instance itself knows if it is a template that is not shared.
    pub fn with_own_types(self, analysis: &Analysis) -> Concrete {
        Concrete { replaced: self.replaced.or(analysis.instances[self.instance].key.replaced), ..self }
    }

    /// Puts the real types into a type of this instance's body.
    pub fn fill(self, ty: Ty) -> Ty {
        self.replaced.map_or(ty, |replaced| ty.fill(replaced))
    }

    /// Puts the real types into a template that this instance names.
    pub fn fill_in(self, callee: Concrete) -> Concrete {
        Concrete { replaced: callee.replaced.map(|replaced| self.fill(replaced)), ..callee }
    }

    /// The definition as it would be without stand-ins.
    pub fn def(self, analysis: &Analysis) -> Def {
        let (def, typed) = (&analysis.instances[self.instance].built.def, self.with_own_types(analysis));
        if typed.replaced.is_some() { def.map_types(|ty| typed.fill(ty)) } else { def.clone() }
    }

    /// Whether it drops or retains a bare stand-in. Its body is empty, and the glue of the real type runs in its place.
    pub fn is_placeholder(self, analysis: &Analysis) -> bool {
        let def = &analysis.instances[self.instance].built.def;
        self.replaced.is_some()
            && matches!(def, Def::Drop(ty) | Def::Retain(ty) if matches!(ty.kind(), TyKind::StandIn { .. }))
    }
}

pub fn find_roots(analysis: &mut Analysis, entry: &Def, options: &Options) -> Roots {
    let exported = if options.library.is_some() { exports::bodies(&analysis.types) } else { Vec::new() };
    let roots = Roots {
        entry: analysis.require(entry),
        exports: exported.into_iter().map(|body| (body.clone(), analysis.require(&body))).collect(),
        support: IndexMap::default(),
        retains: FxHashMap::default(),
        glue: FxHashMap::default(),
        named: SecondaryMap::new(),
        templates: FxHashMap::default(),
        counted: None,
        repeating: None,
    };
    let mut finder = Finder { analysis, roots, searched: FxHashSet::default(), copies: Vec::new() };
    // A helper's own instances may need further helpers, and a template must have all of its own before it is used.
    let (mut with_helpers, mut with_glue) = (0, 0);
    while with_glue < finder.analysis.instances.len() {
        while with_helpers < finder.analysis.instances.len() {
            let new = with_helpers..finder.analysis.instances.len();
            with_helpers = new.end;
            finder.add_helpers(new.map(InstanceId::new));
        }
        finder.add_glue((with_glue..with_helpers).map(InstanceId::new).collect());
        with_glue = with_helpers;
    }
    let Finder { analysis, roots, copies, .. } = finder;
    let counted = options.optimisations.has(Optimisation::Uncounted).then(|| counted_types(&analysis.types, copies));
    let repeating = options.optimisations.has(Optimisation::RunOnce).then(|| find_repeating(analysis, &roots));
    Roots { counted, repeating, ..roots }
}

struct Finder<'a, 'p> {
    analysis: &'a mut Analysis<'p>,
    roots: Roots,
    /// The definitions whose helpers have been found, each with its replaced types and whether its panics unwind.
    searched: FxHashSet<(DefId, Option<Ty>, bool)>,
    /// The types of all the copies that the program makes.
    copies: Vec<Ty>,
}

impl Finder<'_, '_> {
    /// Requires the support functions and the retain glue that lowering these instances may call.
    fn add_helpers(&mut self, ids: impl Iterator<Item = InstanceId>) {
        let Analysis { types, instances, bodies, .. } = &*self.analysis;
        let new =
            ids.map(|id| &instances[id]).filter(|it| self.searched.insert((it.key.def, it.key.replaced, it.recovers)));
        let new: Vec<_> = new.collect();
        let needs = parallel::map(&new, |instance| {
            (support_for(&instance.built, instance.recovers), instance.built.copied_types().collect::<Vec<_>>())
        });
        let mut support: IndexSet<LangFn, FxBuildHasher> = ALWAYS_NEEDED.into_iter().collect();
        let mut retained: IndexSet<Ty, FxBuildHasher> = IndexSet::default();
        for (instance, (items, copies)) in new.into_iter().zip(needs) {
            support.extend(items);
            retained.extend(copies.iter().filter(|&ty| types.needs_drop(*ty) && !self.roots.retains.contains_key(ty)));
            self.copies.extend(copies.into_iter().map(|ty| instance.fill(ty)).filter(|ty| !ty.has_stand_ins()));
        }
        let functions: Vec<Def> = support.iter().map(|&item| Def::Function(types.lang(item, &[]))).collect();
        let retain = |&ty: &Ty| bodies.templated(types, &Def::Retain(ty));
        let (glue, replaced): (Vec<_>, Vec<_>) =
            retained.iter().map(retain).map(|Templated { def, replaced }| (def, replaced)).unzip();
        self.roots.support.extend(support.into_iter().zip(self.analysis.require_all(&functions)));
        for ((ty, replaced), instance) in retained.into_iter().zip(replaced).zip(self.analysis.require_all(&glue)) {
            assert!(self.analysis.instances[instance].is_shared() == replaced.is_some(), "retaining has no effects");
            self.roots.retains.insert(ty, Concrete { instance, replaced });
        }
    }

    /// Notes what the templates that these instances name do with the real types, and requires the glue for that.
    fn add_glue(&mut self, ids: Vec<InstanceId>) {
        let analysis = &*self.analysis;
        let all_named = parallel::map(&ids, |&id| self.roots.find_named(analysis, id));
        let mut used: IndexSet<Concrete, FxBuildHasher> = IndexSet::default();
        for (id, named) in ids.into_iter().zip(all_named) {
            used.extend(named.iter().filter(|it| it.replaced.is_some() && !analysis.instances[id].is_shared()));
            self.roots.named[id] = named;
        }
        let mut copied_by: FxHashMap<InstanceId, IndexSet<Ty, FxBuildHasher>> = FxHashMap::default();
        let mut glue: IndexSet<Def, FxBuildHasher> = IndexSet::default();
        for template in used {
            if !self.roots.templates.contains_key(&template.instance) {
                let reached = self.roots.reached_by(analysis, template.instance);
                self.roots.templates.insert(template.instance, reached);
            }
            let reached = &self.roots.templates[&template.instance];
            let copies = |it: &Concrete| {
                analysis.instances[it.instance].built.copied_types().map(|ty| it.fill(ty)).collect::<Vec<_>>()
            };
            let copied =
                copied_by.entry(template.instance).or_insert_with(|| reached.iter().flat_map(copies).collect());
            self.copies.extend(copied.iter().map(|&ty| template.fill(ty)));
            let placeholders = reached.iter().filter(|it| it.is_placeholder(analysis));
            glue.extend(placeholders.map(|&it| template.fill_in(it).def(analysis)));
        }
        let glue: Vec<Def> = glue.into_iter().collect();
        let instances = self.analysis.require_all(&glue);
        self.roots.glue.extend(glue.into_iter().zip(instances));
    }
}

fn support_for(built: &Built, recovers: bool) -> Vec<LangFn> {
    let mut needed = Vec::new();
    for block in built.order.iter().map(|&block| &built.body.blocks[block]) {
        for (statement, _) in &block.statements {
            match statement {
                Statement::Assign(_, Rvalue::Frame(_, StartKind::Spawn, _)) => needed.push(LangFn::TaskNew),
                Statement::Assign(_, Rvalue::Frame(..)) => needed.extend([LangFn::FrameNew, LangFn::FrameInit]),
                _ => {}
            }
        }
        // A panic unwinds only where a `recover` can catch it.
        needed.push(match (&block.end, recovers) {
            (End::Check { .. }, false) => LangFn::CheckStop,
            (End::Check { .. }, true) => LangFn::CheckExit,
            (End::Panic { .. }, false) => LangFn::PanicStop,
            (End::Panic { .. }, true) => LangFn::PanicExit,
            (End::Recurse { .. }, _) => LangFn::MachineGrow,
            _ => continue,
        });
    }
    needed
}

impl Roots {
    /// All but the entry.
    pub(super) fn others(&self) -> impl Iterator<Item = InstanceId> {
        let required = self.exports.values().chain(self.support.values()).chain(self.glue.values());
        required.copied().chain(self.retains.values().map(|retain| retain.instance))
    }

    /// Whether a loop or a recursion may reach the instance. A template has one answer for all types.
    pub(crate) fn repeats(&self, id: InstanceId) -> bool {
        self.repeating.as_ref().is_none_or(|repeating| repeating.contains(id))
    }

    pub(super) fn retain(&self, ty: Ty) -> Concrete {
        self.retains[&ty]
    }

    /// Returns what really runs for `named`, which must hold no stand-ins in the types that it replaces.
    pub(crate) fn resolve(&self, analysis: &Analysis, named: Concrete) -> Concrete {
        if named.is_placeholder(analysis) { self.glue[&named.def(analysis)].into() } else { named }
    }

    fn find_named(&self, analysis: &Analysis, id: InstanceId) -> Vec<Concrete> {
        let (instance, mut named) = (&analysis.instances[id], Vec::new());
        let body = &instance.built.body;
        named.extend(value_parts(analysis, id).skip(1));
        // Up to its first pause, a generator runs in no entry.
        let blocks =
            instance.built.order.iter().filter(|&&it| body.machine.is_some() || instance.live.blocks.contains(it));
        for &block in blocks {
            for (statement, _) in &body.blocks[block].statements {
                let Statement::Assign(dest, value) = statement else { continue };
                match value {
                    Rvalue::Function { .. } | Rvalue::Machine(..) | Rvalue::Frame(..) => {
                        named.extend(value_parts(analysis, instance.made[&dest.whole().expect("made in a local")]))
                    }
                    Rvalue::ErrorRecord(ty, _) => {
                        named.extend(analysis.error_functions[&instance.fill(*ty)].map(Concrete::from))
                    }
                    Rvalue::Take { unless, .. } if unless.is_empty() => {}
                    Rvalue::Copy(_) | Rvalue::Take { .. } => {
                        named.extend(self.retains.get(&body.place_ty(&analysis.types, dest)))
                    }
                    _ => {}
                }
            }
            match (&body.blocks[block].end, instance.sites[block]) {
                (_, Some(Site::Instance(instance))) => {
                    named.push(Concrete { instance, replaced: analysis.replaced_at(id, block) })
                }
                (End::Call(_), Some(Site::Value(Origin::Known(value), entry))) => {
                    named.extend(analysis.entry_of(value, entry).map(|found| Concrete::from(found.0)))
                }
                _ => {}
            }
        }
        let own = Concrete::from(id).with_own_types(analysis);
        named.into_iter().map(|named| own.fill_in(named)).collect()
    }

    /// Returns a template itself, the templates that it reaches, and the other instances that any of those names. The
    /// types that they replace are given in terms of its own stand-ins.
    fn reached_by(&self, analysis: &Analysis, template: InstanceId) -> Vec<Concrete> {
        let own = bide_mir::bodies::own_stand_ins(&analysis.instances[template].built.def);
        let mut reached: IndexSet<Concrete, FxBuildHasher> = IndexSet::default();
        reached.insert(Concrete { instance: template, replaced: Some(own) });
        let mut searched = 0;
        while let Some(&next) = reached.get_index(searched) {
            searched += 1;
            if next.replaced.is_some() {
                reached.extend(self.named[next.instance].iter().map(|&named| next.fill_in(named)));
            }
        }
        reached.into_iter().collect()
    }
}

/// Returns the body of a value, and then the other instances that its descriptor names.
pub(crate) fn value_parts(analysis: &Analysis, body: InstanceId) -> impl Iterator<Item = Concrete> {
    let parts = [Entry::Drop, Entry::Result].into_iter().filter_map(move |entry| analysis.entry_of(body, entry));
    let methods = analysis.instances[body].methods.iter().map(|method| method.1);
    [body]
        .into_iter()
        .chain(parts.map(|part| part.0).filter(move |&part| part != body))
        .chain(methods)
        .map(Concrete::from)
}
