//! Decides which unit each instance belongs to, and what each unit exports and imports.

use bide_effects::{Analysis, ClassKey, InstanceId, Origin};
use bide_support::{Digest, digest, parallel};
use bide_syntax::FileId;
use bide_types::lang::Attribute;
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::contents::Contents;
use super::{Member, Plan, Unit};
use crate::lower::{Roots, value_parts};

/// The position of the library's unit. Those of the user's files follow, each after the files that it imports.
const LIBRARY: usize = 0;

pub fn plan(analysis: &Analysis, roots: &Roots) -> Plan {
    let program = analysis.types.program;
    let files: Vec<FileId> = program.file_order.iter().copied().filter(|&file| !program.is_library(file)).collect();
    let positions: FxHashMap<FileId, usize> = files.iter().copied().zip(LIBRARY + 1..).collect();
    let contents = Contents::new(analysis, roots);
    let ids: Vec<InstanceId> = analysis.instances.keys().collect();
    let nodes = parallel::map(&ids, |&id| {
        let (contents, named) = contents.of(id);
        Node { contents, named, least_unit: own_unit(analysis, id, &positions) }
    });

    let support: Vec<InstanceId> = roots.support.values().copied().collect();
    let exports = roots.exports.values().flat_map(|&body| value_parts(analysis, body)).map(|part| part.instance);
    let started: Vec<InstanceId> = exports.chain([roots.entry]).collect();
    let homes = place(analysis, &nodes, [&started[..], &support].concat());

    let names = [0].into_iter().chain(files.iter().map(|&file| contents.digests.file(file))).chain([1]);
    let mut drafts: Vec<Draft> = names.map(|name| Draft { name, ..Draft::default() }).collect();
    drafts.last_mut().expect("there is a last unit").imports = started;
    let mut instances: SecondaryMap<InstanceId, Member> = SecondaryMap::with_capacity(ids.len());
    for (&id, node) in ids.iter().zip(&nodes) {
        instances[id] =
            Member { unit: homes[id].unwrap_or(usize::MAX), name: contents.names[id], contents: node.contents };
        if let Some(unit) = homes[id] {
            drafts[unit].contents.push(node.contents);
            drafts[unit].imports.extend(node.named.iter().filter(|&&named| homes[named] != Some(unit)));
        }
    }
    let by_name = ids.iter().filter(|&&id| homes[id].is_some()).map(|&id| (instances[id].name, id)).collect();
    let units = finish_units(drafts, &support, &mut instances, &analysis.reached);
    let counted = roots.counted.iter().flatten().map(|&ty| analysis.types.identity(ty)).collect();
    Plan { units, instances, by_name, counted }
}

/// An instance in the graph of what names what. Templates are left out, and what they name counts as their users'.
struct Node {
    contents: Digest,
    named: Vec<InstanceId>,
    least_unit: usize,
}

#[derive(Default)]
struct Draft {
    name: Digest,
    contents: Vec<Digest>,
    exports: Vec<InstanceId>,
    imports: Vec<InstanceId>,
}

/// Returns the last unit that declares the instance's definition, one of its type arguments, or the definition to which
/// the origin of an argument has been widened.
fn own_unit(analysis: &Analysis, id: InstanceId, positions: &FxHashMap<FileId, usize>) -> usize {
    let (def, program) = (&analysis.instances[id].built.def, analysis.types.program);
    let position = |file| positions.get(&file).copied().unwrap_or(LIBRARY);
    let mut unit = def.declaration(program).map_or(LIBRARY, |span| position(span.file));
    for ty in def.type_arguments().iter().chain(&analysis.instances[id].key.replaced) {
        ty.for_each_adt(&mut |adt| unit = unit.max(position(program.adts[adt].span.file)));
    }
    let key = &analysis.instances[id].key;
    for (_, origin) in key.params.iter().chain(&key.captures) {
        if let Origin::Among(class) = *origin
            && let ClassKey::Def(maker) = analysis.class_key(class)
        {
            let declaration = analysis.bodies.get(maker).def.declaration(program);
            unit = unit.max(declaration.map_or(LIBRARY, |span| position(span.file)));
        }
    }
    unit
}

/// Gives a unit to each instance that `roots` reach: the last of its own, and those of all that it depends on.
fn place(analysis: &Analysis, nodes: &[Node], roots: Vec<InstanceId>) -> SecondaryMap<InstanceId, Option<usize>> {
    let mut dependents: SecondaryMap<InstanceId, Vec<InstanceId>> = SecondaryMap::with_capacity(nodes.len());
    let (mut is_reached, mut reached, mut work) = (vec![false; nodes.len()], Vec::new(), roots);
    while let Some(id) = work.pop() {
        if !std::mem::replace(&mut is_reached[id.index()], true) {
            reached.push(id);
            work.extend(&nodes[id.index()].named);
            // An instance that is made for one closure changes with that closure, even if it never calls it.
            let key = &analysis.instances[id].key;
            let origins = key.params.iter().chain(&key.captures).filter_map(|(_, origin)| match origin {
                Origin::Known(body) => Some(body),
                Origin::Among(_) => None,
            });
            nodes[id.index()].named.iter().chain(origins).for_each(|&other| dependents[other].push(id));
        }
    }
    reached.sort_by_key(|id| std::cmp::Reverse(nodes[id.index()].least_unit));
    let mut homes: SecondaryMap<InstanceId, Option<usize>> = SecondaryMap::with_capacity(nodes.len());
    for id in reached {
        let unit = nodes[id.index()].least_unit;
        work.push(id);
        while let Some(next) = work.pop() {
            if homes[next].is_none() {
                homes[next] = Some(unit);
                work.extend(&dependents[next]);
            }
        }
    }
    homes
}

/// Works out the exports, leaves out the units that have no instances, and numbers the rest anew.
fn finish_units(
    mut drafts: Vec<Draft>,
    support: &[InstanceId],
    instances: &mut SecondaryMap<InstanceId, Member>,
    reached: &[(Attribute, bool)],
) -> Vec<Unit> {
    let last = drafts.len() - 1;
    let in_order = |ids: &mut Vec<InstanceId>, instances: &SecondaryMap<InstanceId, Member>| {
        ids.sort_unstable_by_key(|&id| instances[id].name);
        ids.dedup();
    };
    // Every import is from an earlier unit, so going backward finds all the exports of a unit before its turn.
    for index in (LIBRARY..=last).rev() {
        let mut imports = std::mem::take(&mut drafts[index].imports);
        imports.extend(support.iter().filter(|_| index != LIBRARY));
        in_order(&mut imports, instances);
        imports.iter().for_each(|&id| drafts[instances[id].unit].exports.push(id));
        drafts[index].imports = imports;
    }
    let (mut numbers, mut units) = (Vec::new(), Vec::new());
    for (index, Draft { name, mut contents, mut exports, imports }) in drafts.into_iter().enumerate() {
        numbers.push(units.len());
        if contents.is_empty() && index != last {
            continue;
        }
        let mut dependencies: Vec<usize> = imports.iter().map(|&id| numbers[instances[id].unit]).collect();
        dependencies.sort_unstable();
        dependencies.dedup();
        contents.sort_unstable();
        in_order(&mut exports, instances);
        let exported: Vec<Digest> = exports.iter().map(|&id| instances[id].name).collect();
        units.push(Unit { dependencies, name, contents: digest((contents, exported, reached)), exports, imports });
    }
    instances.values_mut().for_each(|member| member.unit = numbers.get(member.unit).copied().unwrap_or(usize::MAX));
    units
}
