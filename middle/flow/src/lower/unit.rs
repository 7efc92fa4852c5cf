//! What differs when only one unit of a program is lowered. Without a `Job`, none of this does anything.

use bide_lir::{FuncId, Linkage, Value};

use super::{Concrete, Lowerer};
use crate::ir::rewrite::references;
use crate::ir::{Kind, Program};
use crate::optimise::wanted_copies;
use crate::units::{Boundary, symbol};

impl Lowerer<'_, '_> {
    /// Declares the unit's exports, and returns them.
    pub(super) fn open_unit(&mut self) -> Vec<Value> {
        let Some(job) = self.job else { return Vec::new() };
        let (_, earlier) = job.all_units().split_last().expect("there is a last unit");
        let others = job.is_last().then(|| earlier.iter().map(|unit| unit.name).collect());
        self.program.boundary = Some(Boundary { name: job.unit().name, others, ..Boundary::default() });
        if job.is_last() {
            self.globals();
        }
        let exports: Vec<FuncId> = job.unit().exports.iter().map(|&export| self.func(export.into())).collect();
        self.program.exports.extend(&exports);
        let named = exports.iter().copied().map(Value::Func).collect();
        self.boundary().exports = exports;
        named
    }

    /// Notes where a function that has just been declared is defined, and returns whether it is to be lowered here.
    pub(super) fn place_in_unit(&mut self, concrete: Concrete, id: FuncId) -> bool {
        let Some(job) = self.job.filter(|_| concrete.replaced.is_none()) else { return true };
        let identity = job.name_of(concrete.instance);
        self.boundary().identities[id] = Some(identity);
        if job.owns(concrete.instance) {
            return true;
        }
        let export = job.import(concrete.instance);
        for (position, part) in self.program.funcs[id].with_entries(id).enumerate() {
            let func = &mut self.program.funcs[part];
            (func.name, func.linkage) = (symbol(&func.name, identity), Linkage::Elsewhere);
            func.size = export.map_or(0, |export| export.sizes[position]);
        }
        if matches!(self.program.funcs[id].kind, Kind::Plain | Kind::Waiting) {
            self.boundary().copy_sizes[id] = export.and_then(|export| export.copy_size);
        }
        export.is_some_and(|export| export.copy_names.is_some())
    }

    /// Returns what must be lowered for a function that has just been: all that it names, but for the functions of
    /// other units that it would not inline.
    pub(super) fn needed_by(&mut self, id: FuncId) -> Vec<Value> {
        let (func, found) = (&self.program.funcs[id], references(&self.program.funcs[id]));
        let Some(boundary) = &self.program.boundary else { return found };
        let mut needed = wanted_copies(&self.program, func, |callee| boundary.copy_sizes[callee]);
        needed.extend(found.iter().filter(|&&value| !self.is_offered(value)));
        self.boundary().lowered_references[id] = Some(found);
        needed
    }

    /// Whether the value names a function of another unit, which is worth lowering only to be inlined.
    pub(super) fn is_offered(&self, value: Value) -> bool {
        matches!((value, &self.program.boundary), (Value::Func(id), Some(boundary)) if boundary.copy_sizes[id].is_some())
    }

    pub(super) fn close_unit(mut self) -> Program {
        if let Some(boundary) = &mut self.program.boundary {
            let asked = self.layouts.asked_if_counted.take().into_iter();
            boundary.counted = asked.map(|ty| (self.types.identity(ty), self.layouts.is_counted(ty))).collect();
        }
        self.program
    }

    fn boundary(&mut self) -> &mut Boundary {
        self.program.boundary.as_mut().expect("the unit is open")
    }
}
