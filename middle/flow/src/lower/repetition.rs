//! Finds the instances that may run repeatedly: those that a loop or a recursion can reach.
//!
//! Any other instance takes a bounded time outside its own loops, so that part of it is not worth optimising. A call
//! that prepares or shares a loop's data counts as part of the loop, which is faster for what is known of that data.

use bide_effects::{Analysis, ClassId, Instance, InstanceId, Origin, Site};
use bide_mir::bodies::Built;
use bide_mir::graph::{Successors, postorder};
use bide_mir::ir::{BlockId, Def, End, Entry, Local, LocalKind, Operand, Place, Rvalue, Statement, Waits};
use bide_support::parallel;
use bide_types::lang::Attribute;
use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::Roots;
use super::layout::MAX_SCALARS;
use crate::loops::Loops;

/// An instance, under its own number, or after all of those, a node that stands for several.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Node(u32);
entity_impl!(Node);

struct CallGraph<'a, 'p> {
    analysis: &'a Analysis<'p>,
    callees: PrimaryMap<Node, Successors<Node>>,
    /// A class has a node for each of its entries, so that the edges do not multiply its callers by its members.
    classes: FxHashMap<(ClassId, Entry), Node>,
}

pub(super) fn find_repeating(analysis: &Analysis, roots: &Roots) -> EntitySet<InstanceId> {
    let callees = analysis.instances.keys().map(|_| Successors::new()).collect();
    let mut graph = CallGraph { analysis, callees, classes: FxHashMap::default() };
    let mut repeated_calls = Vec::new();
    let callers: Vec<InstanceId> =
        analysis.instances.keys().filter(|&id| !analysis.has_attribute(id, Attribute::Reports)).collect();
    for (&id, calls) in callers.iter().zip(parallel::map(&callers, |&id| calls_of(analysis, &analysis.instances[id]))) {
        for (site, is_repeated) in calls {
            let Some(callee) = graph.node_at(site) else { continue };
            graph.callees[node(id)].push(callee);
            repeated_calls.extend(is_repeated.then_some((node(id), callee)));
        }
    }

    // The callers of the other roots are not in the graph, and may call them any number of times.
    let from_entry = graph.reach(vec![node(roots.entry)]).1;
    let is_other_root = |&id: &InstanceId| analysis.instances[id].parent.is_none() && !from_entry.contains(node(id));
    let mut seeds: Vec<Node> = roots
        .others()
        .chain(analysis.callbacks())
        .chain(analysis.instances.keys().filter(is_other_root))
        .map(node)
        .collect();
    let (order, reached) = graph.reach([&seeds[..], &[node(roots.entry)]].concat());
    let cycles = Loops::find(&order, |caller| graph.callees[caller].clone());
    seeds.extend(order.into_iter().filter(|&it| cycles.contains(it)));
    seeds.extend(repeated_calls.into_iter().filter(|call| reached.contains(call.0)).map(|call| call.1));

    let (repeating, mut found) = (graph.reach(seeds).1, EntitySet::new());
    found.extend(analysis.instances.keys().filter(|&id| repeating.contains(node(id))));
    found
}

fn node(instance: InstanceId) -> Node {
    Node::new(instance.index())
}

/// Gives all that an instance runs or starts, each with whether one run of the instance may repeat it.
fn calls_of(analysis: &Analysis, instance: &Instance) -> Vec<(Site, bool)> {
    let Built { def, body, order, .. } = &*instance.built;
    // The only cycle in a root is the handler that stops the program, whose unwind edge leads back to itself.
    let searched: &[BlockId] = if matches!(def, Def::Root(_)) { &[] } else { order };
    let loops = Loops::find(searched, |block| body.blocks[block].end.successors());
    let recurses = order.iter().any(|&block| matches!(body.blocks[block].end, End::Recurse { .. }));
    let (serves_loop, mut calls) = (calls_that_serve_loops(analysis, &instance.built, &loops), Vec::new());
    for &block in order {
        calls
            .extend(frames_made(instance, block).map(|root| (Site::Instance(root), recurses || loops.contains(block))));
        let site = instance.sites[block].filter(|_| runs_its_site(&body.blocks[block].end));
        calls.extend(site.map(|site| (site, recurses || serves_loop.contains(block))));
    }
    calls
}

/// The roots of the frames that a block makes.
fn frames_made(instance: &Instance, block: BlockId) -> impl Iterator<Item = InstanceId> {
    instance.built.body.blocks[block].statements.iter().filter_map(|(statement, _)| match statement {
        Statement::Assign(dest, Rvalue::Frame(..)) => instance.made.get(&dest.whole()?).copied(),
        _ => None,
    })
}

/// The site of a raise only says where its errors come from, and a call from afar only starts the same work again on a
/// fresh stack.
fn runs_its_site(end: &End) -> bool {
    match end {
        End::Raise { .. } => false,
        End::Call(call) => call.waits != Waits::Afar,
        End::Drop(drop) => drop.waits != Waits::Afar,
        _ => true,
    }
}

impl CallGraph<'_, '_> {
    /// Gives what these nodes reach, both in reverse postorder and as a set.
    fn reach(&mut self, from: Vec<Node>) -> (Vec<Node>, EntitySet<Node>) {
        let start = self.callees.push(from.into());
        let (mut order, mut set) = (postorder(start, |caller| self.callees[caller].clone()), EntitySet::new());
        order.reverse();
        set.extend(order.iter().copied());
        (order, set)
    }

    fn node_at(&mut self, site: Site) -> Option<Node> {
        let analysis = self.analysis;
        let entry_of = |body, entry| analysis.entry_of(body, entry).map(|found| node(found.0));
        match site {
            Site::Instance(callee) => Some(node(callee)),
            Site::Value(Origin::Known(body), entry) => entry_of(body, entry),
            Site::Value(origin @ Origin::Among(class), entry) => {
                let members = analysis.members(&origin).iter().filter_map(|&body| entry_of(body, entry));
                Some(*self.classes.entry((class, entry)).or_insert_with(|| self.callees.push(members.collect())))
            }
        }
    }
}

/// The blocks that are in a loop, come before one, or end in a call that is given the address of a loop's variable.
fn calls_that_serve_loops(analysis: &Analysis, built: &Built, loops: &Loops<BlockId>) -> EntitySet<BlockId> {
    let (Built { body, order, .. }, mut found) = (built, EntitySet::new());
    if loops.are_absent() {
        return found;
    }
    // The locals that a loop uses, and those that are bound to them or to parts of them.
    let mut of_loops: EntitySet<Local> = EntitySet::new();
    let mut note = |place: &Place, _| of_loops.extend(place.local());
    for block in order.iter().filter(|&&block| loops.contains(block)).map(|&block| &body.blocks[block]) {
        block.statements.iter().for_each(|(statement, _)| statement.accesses(&mut note));
        block.end.accesses(&mut note);
    }
    for (statement, _) in order.iter().flat_map(|&block| &body.blocks[block].statements) {
        if let Statement::Bind { local, place, .. } = statement
            && place.local().is_some_and(|source| of_loops.contains(source))
        {
            of_loops.insert(*local);
        }
    }
    let is_big = |local: Local| analysis.types.facts(body.locals[local].ty).scalars as usize > MAX_SCALARS;
    let exposes = |arg: Local| of_loops.contains(arg) && (body.locals[arg].kind == LocalKind::Mut || is_big(arg));
    let args = |block: BlockId| body.blocks[block].end.call().into_iter().flat_map(|call| &call.args);
    let serves = |&block: &BlockId| loops.lie_ahead_of(block) || args(block).filter_map(Operand::local).any(exposes);
    found.extend(order.iter().copied().filter(serves));
    found
}
