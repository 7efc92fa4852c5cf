//! Where the function value, machine or task in each local comes from.
//!
//! An origin is seen through literals, direct calls, parameters, structs with one such field, and variables whose
//! assignments all agree. The analysis ignores the order of statements, so a local that may be overwritten in place
//! has an unknown origin.

use crate::origin_sources::OriginSource;
use crate::*;
use bide_mir::ir::*;

/// How many calls ahead of `discover` the search for a returned value's origin may go. Only `discover` stops generic
/// code that grows without end, so this search needs a bound of its own.
const LOOKAHEAD_LIMIT: u32 = 48;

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

    pub(crate) fn known_origin(&mut self, id: InstanceId, local: Local) -> Option<Origin> {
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
                    Target::Entry(value, entry @ Entry::Method(slot)) => {
                        let Some(origin @ Origin::Known(object)) = self.known_origin(id, value) else {
                            return Some(self.results_of(id, value, slot));
                        };
                        self.call_slot(origin, slot);
                        self.entry_of(object, entry)?.0
                    }
                    Target::Entry(value, _) => match self.known_origin(id, value)? {
                        Origin::Known(body) if self.instances[body].built.body.machine.is_none() => body,
                        _ => return None,
                    },
                    _ => {
                        let agenda = self.agenda(id);
                        self.callee(id, agenda.direct(block))
                    }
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
}
