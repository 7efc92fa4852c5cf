//! Where the function value, machine or task in each local comes from.
//!
//! An origin is seen through literals, direct calls, parameters, structs with one such field, and variables whose
//! assignments all agree. The analysis ignores the order of statements, so a local that may be overwritten in place
//! has an unknown origin.

use std::sync::Arc;

use bide_types::items::GlobalId;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::*;
use bide_mir::ir::*;

/// How many calls ahead of `discover` the search for a returned value's origin may go. Only `discover` stops generic
/// code that grows without end, so this search needs a bound of its own.
const LOOKAHEAD_LIMIT: u32 = 48;

/// Where each local of a body gets its origin from. This depends on the body alone, so its instances share it.
#[derive(Default)]
pub(crate) struct OriginSources {
    /// One source for each assignment to the local.
    by_local: FxHashMap<Local, SmallVec<[OriginSource; 1]>>,
    /// The locals that may be changed in place, and whose origin is therefore unknown.
    overwritten: FxHashSet<Local>,
    /// Whether the body is a generator that uses `yield foreach`.
    pub delegates: bool,
}

/// How one assignment gives a local its origin.
#[derive(Clone, Copy)]
enum OriginSource {
    Parameter(u32),
    Capture(u32),
    /// The value is a copy, a move or a loan of this local, or a struct that holds it.
    Same(Local),
    /// The statement at this position in the block creates the value.
    Made(BlockId, usize),
    /// The call that ends this block returns the value.
    Returned(BlockId),
    Global(GlobalId),
    Unknown,
}

/// Returns the local whose origin is also that of the place. There is one only if every step of the place's path is to
/// the single field that holds a function value, machine or task.
pub(crate) fn carrier_in(types: &Types, body: &Body, place: &Place) -> Option<Local> {
    let (local, carrier) = (place.local()?, |ty| types.facts(ty).carries.map(|_| ty));
    let field = |ty, step: &Step| matches!(step, Step::Field(_)).then(|| carrier(step.apply(types, ty)))?;
    place.path.iter().try_fold(carrier(body.locals[local].ty)?, field).map(|_| local)
}

fn called_def(types: &Types, target: &Target, now: bool) -> Option<Def> {
    match target {
        Target::Def(def) | Target::Outermost(def) => Some(def.clone()),
        Target::Destructor(ty) => types.destructor(*ty, now),
        Target::Extern(_) | Target::Entry(..) => None,
    }
}

impl Analysis<'_> {
    /// Returns the known origins among those of these locals, by position.
    pub(crate) fn origins_of(&mut self, id: InstanceId, locals: impl Iterator<Item = Option<Local>>) -> Origins {
        (0..).zip(locals).filter_map(|(index, local)| Some((index, self.known_origin(id, local?)?))).collect()
    }

    /// Returns the origin of a local. If that is unknown, it is the class of all values of its type.
    pub(crate) fn origin(&mut self, id: InstanceId, local: Local) -> Origin {
        self.known_origin(id, local).unwrap_or_else(|| self.unknown_origin(id, local))
    }

    fn unknown_origin(&mut self, id: InstanceId, local: Local) -> Origin {
        let ty = self.instances[id].fill(self.instances[id].built.body.locals[local].ty);
        Origin::Among(self.class(ClassKey::Type(self.types.facts(ty).carries.unwrap_or(ty))))
    }

    /// Whether the machine in a local may delegate. The instance must ask this with an `Rvalue::Delegates`.
    pub fn local_delegates(&self, id: InstanceId, local: Local) -> bool {
        self.delegates(self.instances[id].tested_machines[&local])
    }

    fn known_origin(&mut self, id: InstanceId, local: Local) -> Option<Origin> {
        if !self.instances[id].built.has_carriers {
            return None;
        }
        let table = self.origin_sources_of(self.instances[id].key.def);
        let sources = table.by_local.get(&local).filter(|_| !table.overwritten.contains(&local))?;
        if let Some(&origin) = self.instances[id].origins.get(&local) {
            return origin;
        }
        // If the sources lead back to this local, that look-up finds it unknown.
        self.instances[id].origins.insert(local, None);
        let first = self.follow(id, local, sources[0]);
        let origin = first.filter(|_| sources[1..].iter().all(|&source| self.follow(id, local, source) == first));
        self.instances[id].origins.insert(local, origin);
        origin
    }

    /// Returns the origin that one source gives a local in this instance, if it is known.
    fn follow(&mut self, id: InstanceId, local: Local, source: OriginSource) -> Option<Origin> {
        let (key, built) = (&self.instances[id].key, self.instances[id].built.clone());
        let given = |origins: &Origins, index| origins.iter().find(|given| given.0 == index).map(|given| given.1);
        match source {
            OriginSource::Parameter(index) => given(&key.params, index),
            OriginSource::Capture(index) => given(&key.captures, index),
            OriginSource::Same(other) => self.known_origin(id, other),
            OriginSource::Made(block, index) => {
                let (Statement::Assign(_, value), span) = &built.body.blocks[block].statements[index] else {
                    return None;
                };
                Some(Origin::Known(self.made(id, local, value, *span)))
            }
            OriginSource::Returned(block)
                if self.instances[id].depth
                    < self.instances[InstanceId::from_u32(self.discovered as u32 - 1)].depth + LOOKAHEAD_LIMIT =>
            {
                let End::Call(call) = &built.body.blocks[block].end else { return None };
                let callee = match call.target {
                    Target::Extern(_) => return None,
                    Target::Entry(value, _) => match self.known_origin(id, value)? {
                        Origin::Known(body) if self.instances[body].built.body.machine.is_none() => body,
                        _ => return None,
                    },
                    _ => self.callee(id, block, call, built.body.blocks[block].span),
                };
                self.known_origin(callee, RESULT)
            }
            OriginSource::Global(global) => {
                let key = self.key(&Def::Global(global));
                let initialiser = self.instance(key, None);
                self.known_origin(initialiser, RESULT)
            }
            OriginSource::Returned(_) | OriginSource::Unknown => None,
        }
    }

    pub(crate) fn origin_sources_of(&mut self, def: DefId) -> Arc<OriginSources> {
        if let Some(table) = &self.origin_sources[def] {
            return table.clone();
        }
        // While this is being worked out, recursion sees a body that overwrites everything.
        let built = self.bodies.get(def).clone();
        let everything = built.body.params.iter().chain(&built.body.captures).copied().collect();
        self.origin_sources[def] = Some(Arc::new(OriginSources { overwritten: everything, ..Default::default() }));
        let table = Arc::new(self.find_origin_sources(&built));
        self.origin_sources[def] = Some(table.clone());
        table
    }

    fn find_origin_sources(&mut self, built: &Built) -> OriginSources {
        let (types, body) = (self.types.clone(), &built.body);
        if !built.has_carriers {
            return OriginSources::default();
        }
        let carries = |local: Local| types.facts(body.locals[local].ty).carries.is_some();
        let carrier_in = |place: &Place| carrier_in(&types, body, place);
        let from = |place: &Place| match place.base {
            Base::Global(global) if place.path.is_empty() => OriginSource::Global(global),
            _ => carrier_in(place).map_or(OriginSource::Unknown, OriginSource::Same),
        };
        let mut table = OriginSources::default();
        let mut found: Vec<(Local, OriginSource)> = Vec::new();
        // Each pair is a local and the one that it was lent from. A write through the first changes the second.
        let mut aliases = Vec::new();
        for &id in &built.order {
            for (index, (statement, _)) in body.blocks[id].statements.iter().enumerate() {
                match statement {
                    Statement::Bind { local, place, .. } if carries(*local) => {
                        found.push((*local, from(place)));
                        aliases.extend(carrier_in(place).map(|source| (*local, source)));
                    }
                    Statement::Assign(dest, value) => {
                        if let Rvalue::Function { def, captures, .. } = value {
                            let written =
                                self.overwritten_inputs(def, captures.iter().map(carrier_in), |body| &body.captures);
                            table.overwritten.extend(written);
                        }
                        let Some(local) = carrier_in(dest) else { continue };
                        let is_again = body.captures.contains(&local) && found.iter().any(|earlier| earlier.0 == local);
                        if body.locals[local].kind != LocalKind::Owned || is_again {
                            table.overwritten.insert(local);
                        }
                        let operands =
                            |args: &[Operand]| args.iter().filter_map(Operand::local).find(|&arg| carries(arg));
                        found.push((
                            local,
                            match value {
                                Rvalue::Use(value) => operands(std::slice::from_ref(value))
                                    .map_or(OriginSource::Unknown, OriginSource::Same),
                                Rvalue::Aggregate(_, fields) => {
                                    operands(fields).map_or(OriginSource::Unknown, OriginSource::Same)
                                }
                                Rvalue::Copy(place) | Rvalue::Move(place) | Rvalue::Bits(place) => from(place),
                                Rvalue::Function { .. } | Rvalue::Machine(..) | Rvalue::Frame(..) => {
                                    OriginSource::Made(id, index)
                                }
                                _ => OriginSource::Unknown,
                            },
                        ));
                    }
                    _ => {}
                }
            }
            match &body.blocks[id].end {
                End::Call(call) => {
                    let lent = |arg: &Operand| {
                        arg.local().filter(|&arg| body.locals[arg].kind == LocalKind::Mut && carries(arg))
                    };
                    // A destructor may be `drop` or `drop_now`.
                    let styles = if matches!(call.target, Target::Destructor(_)) { 2 } else { 1 };
                    for now in [false, true].into_iter().take(styles) {
                        let lent = call.args.iter().map(lent);
                        table.overwritten.extend(match called_def(&types, &call.target, now) {
                            Some(def) => self.overwritten_inputs(&def, lent, |body| &body.params),
                            None => lent.flatten().collect(),
                        });
                    }
                    if carries(call.dest) {
                        found.push((call.dest, OriginSource::Returned(id)));
                    }
                }
                End::Yield(pause) => table.delegates |= matches!(pause.pause, Pause::Delegate(_)),
                _ => {}
            }
            for (statement, _) in &body.blocks[id].statements {
                if let Statement::Assign(_, Rvalue::Frame(def, _, args)) = statement {
                    let lent = |arg: &Operand| {
                        arg.local().filter(|&arg| body.locals[arg].kind == LocalKind::Mut && carries(arg))
                    };
                    table.overwritten.extend(self.overwritten_inputs(def, args.iter().map(lent), |body| &body.params));
                }
            }
        }
        found.retain(|(local, _)| !body.captures.contains(local));
        found.extend(
            (0..)
                .zip(&body.params)
                .filter(|(_, local)| carries(**local))
                .map(|(at, &local)| (local, OriginSource::Parameter(at))),
        );
        found.extend(
            (0..)
                .zip(&body.captures)
                .filter(|(_, local)| carries(**local))
                .map(|(at, &local)| (local, OriginSource::Capture(at))),
        );
        for (local, source) in found {
            table.by_local.entry(local).or_default().push(source);
            if body.locals[local].pinned {
                table.overwritten.insert(local);
            }
        }
        for &(alias, source) in aliases.iter().rev() {
            if body.locals[alias].kind == LocalKind::Mut && table.overwritten.contains(&alias) {
                table.overwritten.insert(source);
            }
        }
        table
    }

    /// Returns those of `locals` that `def` may overwrite, when it is given them as its `inputs`.
    fn overwritten_inputs(
        &mut self,
        def: &Def,
        locals: impl Iterator<Item = Option<Local>>,
        inputs: fn(&Body) -> &Vec<Local>,
    ) -> Vec<Local> {
        let given: Vec<(usize, Local)> =
            locals.enumerate().filter_map(|(index, local)| Some((index, local?))).collect();
        if given.is_empty() {
            return Vec::new();
        }
        let def = self.bodies.id(&self.types, &self.bodies.templated(&self.types, def).def);
        let (table, body) = (self.origin_sources_of(def), &self.bodies.get(def).body);
        let is_written =
            |&input: &Local| body.locals[input].kind == LocalKind::Mut && table.overwritten.contains(&input);
        given
            .into_iter()
            .filter(|&(index, _)| inputs(body).get(index).is_some_and(is_written))
            .map(|given| given.1)
            .collect()
    }
}
