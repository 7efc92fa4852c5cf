//! Makes the instances behind the methods of `dyn` values.
//!
//! A method gets an instance for a type only if the program converts that type, and may call that method on the result.

use bide_mir::ir::{Def, Local, RESULT};

use crate::*;

impl Analysis<'_> {
    /// Notes that the method in a slot is called on a `dyn` of this origin.
    pub(crate) fn call_slot(&mut self, origin: Origin, slot: u32) {
        if let Origin::Among(class) = origin {
            if self.classes[class].slots.contains(&slot) {
                return;
            }
            self.classes[class].slots.push(slot);
        }
        self.members(&origin).to_vec().into_iter().for_each(|object| self.fill_slot(object, slot));
    }

    /// Fills the slots that are called on any of the classes which a new `dyn` has joined.
    pub(crate) fn fill_called_slots(&mut self, object: InstanceId) {
        let classes = self.instances[object].classes.iter();
        let called: Vec<u32> = classes.flat_map(|&class| self.classes[class].slots.iter().copied()).collect();
        called.into_iter().for_each(|slot| self.fill_slot(object, slot));
    }

    /// Returns the origin of what the method in a slot returns, when the `dyn` in `object` may hold any type. So a
    /// generator from such a call has the effects of that method's `impl`s, and not those of all generators.
    pub(crate) fn results_of(&mut self, id: InstanceId, object: Local, slot: u32) -> Origin {
        let instance = &self.instances[id];
        Origin::Among(self.class(ClassKey::Results(instance.fill(instance.built.body.locals[object].ty), slot)))
    }

    /// Adds whatever the instance `method` may return to the results of its slot.
    pub(crate) fn note_result(&mut self, method: InstanceId, object: Ty, slot: u32) {
        if self.types.facts(self.instances[method].built.body.locals[RESULT].ty).carries.is_none() {
            return;
        }
        let (results, origin) = (self.class(ClassKey::Results(object, slot)), self.origin(method, RESULT));
        if let Origin::Among(class) = origin {
            self.classes[class].supersets.push(results);
        }
        for body in self.members(&origin).to_vec() {
            self.join(results, body);
            self.fill_called_slots(body);
            // Solving it again adds its effects to those of the class.
            self.unsolved.insert(body);
        }
    }

    fn fill_slot(&mut self, object: InstanceId, slot: u32) {
        let Instance { built, methods, parent, .. } = &self.instances[object];
        let (&Def::Object(types), Err(position), parent) =
            (&built.def, methods.binary_search_by_key(&slot, |it| it.0), *parent)
        else {
            return;
        };
        let key = self.key(&Def::Method(types, slot));
        let method = self.instance(key, parent);
        self.instances[method].users.push(object);
        self.instances[object].methods.insert(position, (slot, method));
    }
}
