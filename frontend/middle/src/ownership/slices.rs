//! Says whether a slice can stay where it lies, in the middle of its list's buffer.
//!
//! There is no count in front of it, so nothing may copy it, take it or take its address: neither its own function, nor
//! any that it is lent to.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::mir::*;
use crate::types::Types;

/// How many parameters one slice is followed through.
const MOST_BORROWERS: usize = 200;

/// A definition and the position of one of its parameters.
type Param = (Def, usize);

/// What is known of the parameters that slices have been lent to: those that each is lent on to, unless it is kept.
#[derive(Default)]
pub(crate) struct Borrowers(FxHashMap<Param, Option<Vec<Param>>>);

/// Looks into other functions. It reads their MIR as it is built, so that checking one body never checks another.
pub(crate) struct Callees<'a> {
    pub borrowers: &'a mut Borrowers,
    /// Gives nothing for a body with errors.
    pub build: &'a mut dyn FnMut(&Def) -> Option<Body>,
}

impl Callees<'_> {
    /// Whether the value in `local` is only ever read, given which locals are views.
    pub(super) fn only_read(&mut self, flows: &Flows, local: Local, is_view: impl Fn(Local) -> bool) -> bool {
        let Some(mut work) = flows.lent_to(local, is_view) else { return false };
        let mut seen = FxHashSet::default();
        while let Some(param) = work.pop() {
            if !seen.insert(param.clone()) {
                continue;
            }
            let onward = self.borrowers.0.entry(param).or_insert_with_key(|(def, position)| {
                let body = (self.build)(def)?;
                Flows::of(&body, &body.postorder()).lent_to(body.params[*position], |_| false)
            });
            match onward {
                Some(onward) if seen.len() <= MOST_BORROWERS => work.extend_from_slice(onward),
                _ => return false,
            }
        }
        true
    }
}

/// The slice that this call makes a list of.
pub(super) fn copied_slice(types: &Types, call: &Call) -> Option<Local> {
    let Target::Def(Def::Function(callee)) = &call.target else { return None };
    let function = &types.program.functions[callee.func];
    call.args.first()?.local().filter(|_| function.in_std && function.name == "copy_slice")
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

    /// The parameters that the value in `start` is lent to, unless this body keeps it.
    fn lent_to(&self, start: Local, is_view: impl Fn(Local) -> bool) -> Option<Vec<Param>> {
        let (mut params, mut seen, mut work) = (Vec::new(), FxHashSet::default(), vec![start]);
        while let Some(local) = work.pop() {
            for flow in self.0.get(&local).filter(|_| seen.insert(local)).into_iter().flatten() {
                match flow {
                    Flow::Bound(alias) => work.push(*alias),
                    Flow::Assigned(view) if is_view(*view) => work.push(*view),
                    Flow::Lent(param) => params.push(param.clone()),
                    Flow::Assigned(_) | Flow::Kept => return None,
                }
            }
        }
        Some(params)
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
