//! Says whether a slice can stay where it lies, in the middle of its list's buffer.
//!
//! There is no count in front of it, so nothing may copy it, take it or take its address: neither its own function, nor
//! any that it is lent to.

use bide_types::lang::Hook;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

/// How many parameters one slice is followed through.
const MOST_BORROWERS: usize = 200;

/// A definition and the position of one of its parameters.
type Param = (Def, usize);

/// What is known of the parameters that slices have been lent to.
#[derive(Default)]
pub(crate) struct Borrowers {
    /// Those that each is lent on to, unless its own function keeps it.
    onward: FxHashMap<Param, Option<FxHashSet<Param>>>,
    only_read: FxHashMap<Param, bool>,
}

/// Looks into other functions. It reads their MIR as it is built, so that checking one body never checks another.
pub(crate) struct Callees<'a> {
    pub borrowers: &'a mut Borrowers,
    /// Gives nothing for a body with errors.
    pub build: &'a mut dyn FnMut(&Def) -> Option<Body>,
}

impl Callees<'_> {
    /// Those of `slices` that something may keep, among other locals.
    pub(super) fn kept(&mut self, flows: &Flows, slices: Vec<Local>, views: &IdSet<Local>) -> IdSet<Local> {
        let (mut kept, mut work, mut sources) = (IdSet::default(), Vec::new(), FxHashMap::<_, Vec<_>>::default());
        flows.follow(slices, views, |local, flow| match flow {
            Flow::Bound(other) => sources.entry(*other).or_default().push(local),
            Flow::Assigned(view) if views.contains(*view) => sources.entry(*view).or_default().push(local),
            Flow::Lent(param) if self.only_reads(param) => {}
            _ => work.push(local),
        });
        while let Some(local) = work.pop() {
            work.extend(sources.get(&local).filter(|_| !kept.contains(local)).into_iter().flatten());
            kept.insert(local);
        }
        kept
    }

    fn only_reads(&mut self, param: &Param) -> bool {
        if !self.borrowers.only_read.contains_key(param) {
            let answer = self.search(param.clone());
            self.borrowers.only_read.insert(param.clone(), answer);
        }
        self.borrowers.only_read[param]
    }

    fn search(&mut self, start: Param) -> bool {
        let (mut seen, mut work) = (FxHashSet::from_iter([start.clone()]), vec![start]);
        while let Some(param) = work.pop() {
            let onward = self.borrowers.onward.entry(param).or_insert_with_key(|(def, position)| {
                (self.build)(def).and_then(|body| lent_on(&body, body.params[*position]))
            });
            let Some(onward) = onward.as_ref().filter(|_| seen.len() <= MOST_BORROWERS) else { return false };
            work.extend(onward.iter().filter(|&next| seen.insert(next.clone())).cloned());
        }
        true
    }
}

/// The parameters that a body lends its own to, unless it keeps it.
fn lent_on(body: &Body, param: Local) -> Option<FxHashSet<Param>> {
    let (mut onward, mut is_kept) = (FxHashSet::default(), false);
    Flows::of(body, &body.postorder()).follow(vec![param], &IdSet::default(), |_, flow| match flow {
        Flow::Bound(_) => {}
        Flow::Lent(param) => _ = onward.insert(param.clone()),
        Flow::Assigned(_) | Flow::Kept => is_kept = true,
    });
    (!is_kept).then_some(onward)
}

/// The slice that this call makes a list of.
pub(super) fn copied_slice(types: &Types, call: &Call) -> Option<Local> {
    let Target::Def(Def::Function(callee)) = &call.target else { return None };
    let function = &types.program.functions[callee.func];
    call.args.first()?.local().filter(|_| function.is_hook(Hook::CopySlice))
}

/// Where the whole value of each local goes.
pub(super) struct Flows(FxHashMap<Local, Vec<Flow>>);

enum Flow {
    Bound(Local),
    /// By a copy or a move.
    Assigned(Local),
    Lent(Param),
    Kept,
}

impl Flows {
    pub fn of(body: &Body, order: &[BlockId]) -> Flows {
        let mut flows: FxHashMap<Local, Vec<Flow>> = FxHashMap::default();
        let mut add = |place: &Place, access, flow| match (place.whole(), access) {
            (None, _) | (_, Access::Write | Access::Drop) => {}
            (Some(local), _) => flows.entry(local).or_default().push(flow),
        };
        for block in order.iter().map(|&block| &body.blocks[block]) {
            for (statement, _) in &block.statements {
                statement.accesses(|place, access| add(place, access, flow_of(statement)));
            }
            let End::Call(call) = &block.end else {
                block.end.accesses(|place, access| add(place, access, Flow::Kept));
                continue;
            };
            for (position, arg) in call.args.iter().enumerate() {
                let Some(local) = arg.local() else { continue };
                let flow = match (arg, &call.target) {
                    (Operand::Read(_), Target::Def(def @ Def::Function(_))) => Flow::Lent((def.clone(), position)),
                    _ => Flow::Kept,
                };
                add(&local.into(), Access::Read, flow);
            }
        }
        Flows(flows)
    }

    /// Visits each flow out of the locals of `work`, and out of the loans and views that stand for them.
    fn follow(&self, mut work: Vec<Local>, views: &IdSet<Local>, mut visit: impl FnMut(Local, &Flow)) {
        let mut seen = IdSet::default();
        while let Some(local) = work.pop() {
            for flow in self.0.get(&local).filter(|_| seen.insert(local)).into_iter().flatten() {
                visit(local, flow);
                match *flow {
                    Flow::Bound(loan) => work.push(loan),
                    Flow::Assigned(view) if views.contains(view) => work.push(view),
                    _ => {}
                }
            }
        }
    }
}

fn flow_of(statement: &Statement) -> Flow {
    match statement {
        Statement::Bind { local, exclusive: false, .. } => Flow::Bound(*local),
        Statement::Assign(dest, Rvalue::Copy(_) | Rvalue::Move(_) | Rvalue::Use(Operand::Move(_))) => {
            dest.whole().map_or(Flow::Kept, Flow::Assigned)
        }
        _ => Flow::Kept,
    }
}
