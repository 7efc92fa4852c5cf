//! The edge of one unit: which of its functions later units may name or copy, and what becomes of its own copies.

use bide_lir::{FuncId, Linkage, Signature, Value};
use bide_support::{Digest, digest};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::{Export, Summary, symbol};
use crate::ir::rewrite::{references, size};
use crate::ir::{Body, Func, Kind, Program};
use crate::optimise::{copies_for_back_end, is_worth_copying};

/// What a program that is one unit of several knows of the others.
#[derive(Default)]
pub(crate) struct Boundary {
    pub name: Digest,
    /// In the last unit, the names of all the others.
    pub others: Option<Vec<Digest>>,
    /// The identity of each function that is an instance, and not of a template.
    pub identities: SecondaryMap<FuncId, Option<Digest>>,
    /// What each function named when it had just been lowered, as a copy of it will.
    pub lowered_references: SecondaryMap<FuncId, Option<Vec<Value>>>,
    /// The functions of the unit's exports.
    pub exports: Vec<FuncId>,
    /// For each export that may be copied, the identities of the instances that a copy names.
    pub copy_names: SecondaryMap<FuncId, Option<Vec<Digest>>>,
    /// The size of each export that may be copied, and of each function of another unit that is offered for inlining.
    pub copy_sizes: SecondaryMap<FuncId, Option<usize>>,
    pub counted: Vec<(Digest, bool)>,
}

/// Exports all that a copy of an export names, and turns this unit's own copies into declarations.
///
/// It comes after inlining, which shows what is small enough to copy, and which is all that a copy is for.
pub fn seal(program: &mut Program) {
    let Some(mut boundary) = program.boundary.take() else { return };
    let mut work = std::mem::take(&mut boundary.exports);
    program.exports.retain(|&id| program.funcs[id].linkage == Linkage::Export);
    while let Some(id) = work.pop() {
        if program.funcs[id].linkage != Linkage::Local {
            continue;
        }
        boundary.exports.push(id);
        for part in program.funcs[id].with_entries(id) {
            let func = &mut program.funcs[part];
            (func.name, func.linkage) = (symbol(&func.name, boundary.identity(id)), Linkage::Shared);
            // Only the entries of a generator become code.
            program.exports.extend((!matches!(func.kind, Kind::Generator(_))).then_some(part));
        }
        let size = size(&program.funcs[id].body);
        if is_worth_copying(program, &program.funcs[id], size) {
            boundary.copy_sizes[id] = Some(size);
            let named = boundary.named_by_copy(program, id);
            boundary.copy_names[id] = Some(named.iter().map(|&named| boundary.identity(named)).collect());
            work.extend(named);
        }
    }
    let copies = copies_for_back_end(program);
    for id in program.funcs.keys().collect::<Vec<_>>() {
        if copies.is_adopted(id) {
            program.funcs[id].linkage = Linkage::Local;
        } else if program.funcs[id].linkage == Linkage::Elsewhere && !copies.kept.contains(id) {
            declare(&mut program.funcs[id]);
        }
    }
    program.boundary = Some(boundary);
}

/// Makes a function of another unit look as the split will have left it there. Its size is known already.
fn declare(func: &mut Func) {
    func.body = Body::default();
    func.kind = match func.kind {
        Kind::Entry { waits: true, .. } => Kind::Waiting,
        Kind::Entry { .. } => Kind::Plain,
        other => other,
    };
}

/// Describes the exports, once the split has given them their sizes.
pub fn summarise(program: &mut Program) -> Summary {
    let Some(boundary) = &mut program.boundary else { return Summary::default() };
    let export = |&id: &FuncId| {
        let parts = || program.funcs[id].with_entries(id).map(|part| &program.funcs[part]);
        let interface = |it: &'_ Func| -> (String, Signature, _, _, _) {
            (it.name.clone(), it.signature.clone(), std::mem::discriminant(&it.kind), it.hint, it.size)
        };
        Export {
            name: boundary.identity(id),
            interface: digest((
                parts().map(interface).collect::<Vec<_>>(),
                &boundary.copy_names[id],
                boundary.copy_sizes[id],
            )),
            sizes: parts().map(|part| part.size).collect(),
            copy_names: boundary.copy_names[id].clone(),
            copy_size: boundary.copy_sizes[id],
        }
    };
    let mut exports: Vec<Export> = boundary.exports.iter().map(export).collect();
    exports.sort_unstable_by_key(|export| export.name);
    Summary { exports, counted: std::mem::take(&mut boundary.counted) }
}

impl Boundary {
    fn identity(&self, id: FuncId) -> Digest {
        self.identities[id].expect("only an instance is exported")
    }

    /// Returns the instances that a copy of this function names, by itself or through the data and the templates that
    /// another unit would make for it.
    fn named_by_copy(&self, program: &Program, id: FuncId) -> Vec<FuncId> {
        let named_by =
            |id: FuncId| self.lowered_references[id].clone().unwrap_or_else(|| references(&program.funcs[id]));
        let (mut work, mut seen, mut named) = (named_by(id), FxHashSet::default(), Vec::new());
        while let Some(value) = work.pop() {
            match value {
                _ if !seen.insert(value) => {}
                Value::Func(func) if self.identities[func].is_some() => named.push(func),
                Value::Func(func) => work.extend(named_by(func)),
                Value::Data(data, _) => work.extend(program.data[data].addresses.iter().map(|address| address.1)),
                _ => {}
            }
        }
        named
    }
}
