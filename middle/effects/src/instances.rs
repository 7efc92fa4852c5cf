//! Makes instances, and resolves the calls and drops in each.

use bide_syntax::{Diagnostic, Span};
use bide_types::hir::{ClosureKind, ExprKind};
use bide_types::items::FnId;
use bide_types::lang::LangFn;
use bide_types::ty::Ty;
use cranelift_entity::{EntityRef, SecondaryMap};

use crate::agenda::{Direct, DirectKind, Task};
use crate::*;
use bide_mir::ir::*;
use bide_mir::types::{Facts, VALUE_LIMIT};

/// How deeply origins may nest, as they do in a pipeline of generators. Past this limit or one of the next two, an
/// origin is widened to "any value made by that definition". There are finitely many of those, so discovery ends.
const ORIGIN_DEPTH_LIMIT: u32 = 24;
/// How many instances of one definition there may be along one chain of calls.
const RECURSION_LIMIT: usize = 3;
/// How many instances of one definition there may be in all.
const SPECIALISATION_LIMIT: u32 = 4096;
/// How far up a chain of calls `RECURSION_LIMIT` is counted, so that a long chain does not take quadratic time.
const ANCESTORS_SEARCHED: usize = 256;

/// How often a generic definition may ask for itself with bigger type arguments.
const GROWTH_LIMIT: usize = 64;
/// A program may have this many instances, and one more for every `BYTES_PER_INSTANCE` of its source.
const INSTANCE_LIMIT: usize = 30_000;
const BYTES_PER_INSTANCE: usize = 4;

impl Analysis<'_> {
    pub(crate) fn key(&mut self, def: &Def) -> Key {
        Key::plain(self.bodies.id(&self.types, def))
    }

    /// Finds or makes the instance for a key. A new one is queued for `discover` and `solve`.
    pub(crate) fn instance(&mut self, mut key: Key, parent: Option<(InstanceId, Span)>) -> InstanceId {
        if let Some(&id) = self.by_key.get(&key) {
            return id;
        }
        if self.origin_depth(&key) > 0 && self.is_overspecialised(&key, parent) {
            for (_, origin) in key.params.iter_mut().chain(&mut key.captures) {
                if let Origin::Known(body) = *origin {
                    *origin = Origin::Among(self.class(ClassKey::Def(self.instances[body].key.def)));
                }
            }
            if let Some(&id) = self.by_key.get(&key) {
                return id;
            }
        }
        *self.instance_counts.entry(key.source()).or_default() += 1;
        let id = self.instances.push(Instance {
            built: self.bodies.get(key.def).clone(),
            parent,
            depth: parent.map_or(0, |(parent, _)| self.instances[parent].depth + 1),
            origin_depth: self.origin_depth(&key),
            key: key.clone(),
            sites: SecondaryMap::with_capacity(self.bodies.get(key.def).body.blocks.len()),
            made: FxHashMap::default(),
            origins: FxHashMap::default(),
            tested_machines: FxHashMap::default(),
            drop: None,
            result: None,
            methods: Vec::new(),
            classes: SmallVec::new(),
            effects: Default::default(),
            users: Vec::new(),
            recovers: false,
            live: Live::default(),
        });
        self.by_key.insert(key, id);
        self.unsolved.insert(id);
        id
    }

    fn origin_depth(&self, key: &Key) -> u32 {
        let depth = |(_, origin): &(u32, Origin)| match origin {
            Origin::Known(body) => self.instances[*body].origin_depth + 1,
            Origin::Among(_) => 0,
        };
        key.params.iter().chain(&key.captures).map(depth).max().unwrap_or(0)
    }

    /// Follows the chain of parents outward, giving each with the place where it needed the one before.
    pub(crate) fn ancestors(&self, from: Option<(InstanceId, Span)>) -> impl Iterator<Item = (&Instance, Span)> {
        std::iter::successors(from, |&(id, _)| self.instances[id].parent).map(|(id, span)| (&self.instances[id], span))
    }

    fn is_overspecialised(&self, key: &Key, parent: Option<(InstanceId, Span)>) -> bool {
        // Dropping a pipeline passes through the same glue at each stage, with ever smaller origins.
        let depth = self.origin_depth(key);
        let repeats =
            |(ancestor, _): &(&Instance, Span)| ancestor.key.source() == key.source() && ancestor.origin_depth <= depth;
        depth > ORIGIN_DEPTH_LIMIT
            || self.instance_counts.get(&key.source()).is_some_and(|&count| count > SPECIALISATION_LIMIT)
            || self.ancestors(parent).take(ANCESTORS_SEARCHED).filter(repeats).count() >= RECURSION_LIMIT
    }

    pub(crate) fn class(&mut self, key: ClassKey) -> ClassId {
        let class = || Class { key, members: vec![], effects: vec![], slots: vec![], supersets: vec![], users: vec![] };
        *self.class_ids.entry(key).or_insert_with(|| self.classes.push(class()))
    }

    /// Adds a body to a class and to all its supersets.
    pub(crate) fn join(&mut self, class: ClassId, body: InstanceId) {
        if self.instances[body].classes.contains(&class) {
            return;
        }
        self.classes[class].members.push(body);
        self.instances[body].classes.push(class);
        self.classes[class].supersets.clone().into_iter().for_each(|superset| self.join(superset, body));
    }

    /// Resolves the calls and drops of every new instance, which may make further instances.
    pub(crate) fn discover(&mut self) {
        let limit =
            INSTANCE_LIMIT + self.types.program.sources.bytes_from(self.types.program.root) / BYTES_PER_INSTANCE;
        let mut prepared = self.discovered;
        while self.discovered < self.instances.len() {
            if self.discovered == prepared {
                self.write_agendas(self.instances.values().skip(prepared).map(|instance| instance.key.def).collect());
                prepared = self.instances.len();
            }
            let id = InstanceId::new(self.discovered);
            self.discovered += 1;
            let _activity = self.working_on(id);
            let built = self.instances[id].built.clone();
            self.origin_sources_of(self.instances[id].key.def);
            if let Some(error) = self.outgrown(id, limit) {
                self.diagnostics.push(error);
                self.discovered = self.instances.len();
                self.unsolved.clear();
                return;
            }
            self.reached = self.reached.map(|(attribute, seen)| (attribute, seen || self.has_attribute(id, attribute)));
            for task in &self.agenda(id).tasks {
                let (block, site) = match *task {
                    Task::Statement(block, index) => {
                        let (statement, span) = &built.body.blocks[block].statements[index];
                        self.note_statement(id, statement, *span);
                        continue;
                    }
                    Task::Value(block) => (block, self.value_site(id, &built.body.blocks[block].end)),
                    Task::Direct(block, ref direct) => (block, Some(Site::Instance(self.callee(id, direct)))),
                };
                self.instances[id].sites[block] = site;
                site.into_iter().for_each(|site| self.depend(id, site));
            }
            if let Def::Method([object, _], slot) = built.def {
                self.note_result(id, object, slot);
            }
        }
    }

    /// Gives the C function of each call of one in the bodies that the program reaches.
    pub fn called_c_functions(&self) -> impl Iterator<Item = FnId> {
        let mut seen = FxHashSet::default();
        let bodies = self.instances.values().filter(move |instance| seen.insert(instance.key.def));
        let ends = bodies.flat_map(|it| it.built.order.iter().map(|&block| &it.built.body.blocks[block].end));
        ends.filter_map(|end| match end {
            End::Call(call) if let Target::Extern(function) = call.target => Some(function),
            _ => None,
        })
    }

    /// Returns an error if this instance shows that the program has outgrown a limit.
    fn outgrown(&self, id: InstanceId, limit: usize) -> Option<Diagnostic> {
        let instance = &self.instances[id];
        let size = |instance: &Instance| match &instance.built.def {
            Def::Function(callee) | Def::Generator(callee) => {
                Some((callee.func, callee.args.iter().map(|t| t.nodes()).sum::<u32>()))
            }
            _ => None,
        };
        let grows = size(instance).is_some_and(|(func, nodes)| {
            let smaller =
                |(ancestor, _): &(&Instance, Span)| size(ancestor).is_some_and(|s| s.0 == func && s.1 < nodes);
            nodes as usize > GROWTH_LIMIT && self.ancestors(instance.parent).filter(smaller).count() > GROWTH_LIMIT
        });
        let is_first = self.instance_counts[&instance.key.source()] == 1;
        let mut locals = instance.built.body.locals.values().filter(|_| is_first);
        let is_huge = |facts: Facts| facts.endless || facts.scalars > VALUE_LIMIT;
        let huge = locals.find(|local| is_huge(self.types.facts(local.ty)));
        let (message, label, help) = match huge {
            Some(local) if !self.types.facts(local.ty).endless => (
                format!("a value of type `{}` is too large", self.types.show(local.ty)),
                format!("it is made of more than {VALUE_LIMIT} numbers and pointers"),
                "keep its parts in a `List`",
            ),
            _ if grows || huge.is_some() => (
                "generic code here asks for ever bigger types".into(),
                "generics are compiled once for each type argument, so this would never end".into(),
                "make the recursion use the same type arguments each time",
            ),
            _ if self.instances.len() > limit => (
                "generic code here asks for too many different types".into(),
                format!(
                    "generics are compiled once for each type argument, and this needs more than {limit} instances"
                ),
                "make generic functions that call one another pass on the type arguments that they were given",
            ),
            _ => return None,
        };
        let own = instance.built.body.blocks[ENTRY].span;
        let callers = self.ancestors(instance.parent).map(|(_, span)| span);
        let mut spans =
            huge.filter(|local| !self.types.facts(local.ty).endless).map(|local| local.span).into_iter().chain(callers);
        let span = spans.find(|&span| !self.types.is_in_std(span)).unwrap_or(own);
        Some(Diagnostic::error(span, message).label(label).help(help))
    }

    /// Makes the instances that a statement needs, such as the body of a closure that it creates.
    fn note_statement(&mut self, id: InstanceId, statement: &Statement, span: Span) {
        match statement {
            Statement::AllowThrow(ty) => _ = self.thrown_into.insert(self.instances[id].fill(*ty)),
            Statement::Assign(dest, value @ (Rvalue::Function { .. } | Rvalue::Machine(..) | Rvalue::Frame(..))) => {
                self.made(id, dest.whole().expect("made in a local"), value, span);
            }
            Statement::Assign(_, Rvalue::Delegates(local)) => {
                let origin = self.origin(id, *local);
                self.instances[id].tested_machines.insert(*local, origin);
            }
            Statement::Assign(_, Rvalue::ErrorRecord(ty, _))
                if let ty = &self.instances[id].fill(*ty)
                    && !self.error_functions.contains_key(ty) =>
            {
                let functions = [LangFn::ErrorShow, LangFn::ErrorRelease].map(|item| {
                    let callee = self.types.lang(item, &[*ty]);
                    let function = &self.types.program.functions[callee.func];
                    let params = function.params.iter().map(|param| (param.mode, param.ty)).collect();
                    let ty = Ty::function(params, function.result);
                    let key = self.key(&Def::Adapter(callee));
                    self.value_body(key, ty, Some((id, span)))
                });
                self.error_functions.insert(*ty, functions);
            }
            _ => {}
        }
    }

    /// Returns the body of the function value, machine or frame that a statement makes in `dest`.
    pub(crate) fn made(&mut self, id: InstanceId, dest: Local, value: &Rvalue, span: Span) -> InstanceId {
        if let Some(&made) = self.instances[id].made.get(&dest) {
            return made;
        }
        let key = match value {
            Rvalue::Function { def, .. } if matches!(**def, Def::Object(_)) => {
                Key { style: Some(DropStyle::default()), ..self.key(def) }
            }
            Rvalue::Function { def, captures, .. } => {
                Key { captures: self.origins_of(id, captures.iter().map(Place::local)), ..self.key(def) }
            }
            Rvalue::Machine(def, args) | Rvalue::Frame(def, _, args) => {
                Key { params: self.origins_of(id, args.iter().map(Operand::local)), ..self.key(def) }
            }
            _ => unreachable!("makes no value with a body"),
        };
        // A pointer for C carries nothing, as only C calls it.
        let made = match self.types.facts(self.instances[id].built.body.locals[dest].ty).carries {
            Some(ty) => self.value_body(key, ty, Some((id, span))),
            None => {
                let callback = self.instance(key, Some((id, span)));
                self.instances[callback].users.push(id);
                callback
            }
        };
        self.instances[id].made.insert(dest, made);
        made
    }

    /// Returns the instance that is the body of a value of type `ty`. On first use, this adds it to its classes and
    /// makes the instances for its other entries.
    pub(crate) fn value_body(&mut self, key: Key, ty: Ty, parent: Option<(InstanceId, Span)>) -> InstanceId {
        let body = self.instance(key, parent);
        if !self.instances[body].classes.is_empty() {
            return body;
        }
        let (key, built) = (self.instances[body].key.clone(), self.instances[body].built.clone());
        for key in [ClassKey::Type(ty), ClassKey::Def(key.def)] {
            let class = self.class(key);
            self.join(class, body);
        }
        let companion = |this: &mut Self, def: Def, style| {
            let key = Key { captures: key.captures.clone(), style, ..this.key(&def) };
            let companion = this.instance(key, parent);
            this.instances[companion].users.push(body);
            Some(companion)
        };
        match &built.def {
            Def::Generator(callee) => {
                self.instances[body].result = companion(self, Def::GeneratorResult(callee.clone()), None)
            }
            Def::Object(_) => {
                self.instances[body].drop = Some(body);
                self.fill_called_slots(body);
            }
            Def::Closure(owner, expr) if !built.body.captures.is_empty() => {
                let source = &owner.body(self.types.program).exprs[*expr].kind;
                if matches!(source, ExprKind::Closure(closure) if closure.kind == ClosureKind::Stored) {
                    let def = Def::ClosureDrop(owner.clone(), *expr);
                    self.instances[body].drop = companion(self, def, Some(DropStyle::default()));
                }
            }
            _ => {}
        }
        body
    }

    /// Resolves the function value, machine or task that the end of a block runs, if it runs one.
    fn value_site(&mut self, id: InstanceId, end: &End) -> Option<Site> {
        let (local, entry) = match *end {
            End::Call(ref call) if let Target::Entry(local, entry) = call.target => (local, entry),
            End::Raise { source: Source::Entry(local, entry), .. } => (local, entry),
            End::Yield(ref pause) if let Pause::Delegate(local) = pause.pause => (local, Entry::Call),
            _ => return None,
        };
        let origin = self.origin(id, local);
        if let Entry::Method(slot) = entry {
            self.call_slot(origin, slot);
        }
        Some(Site::Value(origin, entry))
    }

    /// Returns the instance that a direct call or a drop reaches.
    pub(crate) fn callee(&mut self, id: InstanceId, direct: &Direct) -> InstanceId {
        let known = |&(position, local): &(u32, Local)| Some((position, self.known_origin(id, local)?));
        let params = direct.carriers.iter().filter_map(known).collect();
        let style = self.instances[id].key.style;
        let is_now = style.is_some_and(|style| style.now);
        let key = match direct.kind {
            DirectKind::Drop { prefers_now, is_observable } => {
                let style = Some(DropStyle { now: (prefers_now || is_now) && is_observable });
                Key { params, style, ..self.direct_key(id, direct, false) }
            }
            DirectKind::Call { is_outermost } => {
                let key = self.direct_key(id, direct, is_now);
                let built = self.bodies.get(key.def);
                let outermost = is_outermost && cleans_up_last(built);
                Key { params, style: style.filter(|_| built.body.is_glue), outermost, ..key }
            }
        };
        self.instance(key, Some((id, direct.span)))
    }

    /// Records that `id` must be solved again whenever the effects at `site` grow.
    fn depend(&mut self, id: InstanceId, site: Site) {
        let users = match site {
            Site::Instance(callee) => &mut self.instances[callee].users,
            Site::Value(Origin::Known(body), entry) => {
                let callee = self.entry_of(body, entry).map_or(body, |found| found.0);
                &mut self.instances[callee].users
            }
            Site::Value(Origin::Among(class), _) => &mut self.classes[class].users,
        };
        if users.last() != Some(&id) {
            users.push(id);
        }
    }
}

fn cleans_up_last(built: &Built) -> bool {
    built.order.iter().any(|&block| match &built.body.blocks[block].end {
        End::Drop(drop) => drop.path == Path::Returning,
        End::Release { path, .. } => *path == Path::Returning,
        _ => false,
    })
}
