//! Finds the assignments from which each local of a body may get its origin, and the locals that may be overwritten.

use bide_mir::ir::*;
use bide_types::items::GlobalId;

use crate::*;

/// Where each local of a body gets its origin from. This depends on the body alone, so its instances share it.
#[derive(Default)]
pub(crate) struct OriginSources {
    /// One source for each assignment to the local.
    pub by_local: FxHashMap<Local, SmallVec<[OriginSource; 1]>>,
    /// The locals that may be changed in place, and whose origin is therefore unknown.
    pub overwritten: FxHashSet<Local>,
    /// Whether the body is a generator that uses `yield foreach`.
    pub delegates: bool,
}

/// How one assignment gives a local its origin.
#[derive(Clone, Copy)]
pub(crate) enum OriginSource {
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

/// What a body shows by itself, before it is known which of its callees overwrite what they are lent.
#[derive(Default)]
pub(crate) struct Draft {
    table: OriginSources,
    loans: Vec<Loan>,
    /// Each pair is a `mut` local and the one that it was lent from. A write through the first changes the second.
    aliases: Vec<(Local, Local)>,
}

/// The locals that one callee or closure is given.
struct Loan {
    def: Def,
    /// Each local, with its position among the `inputs` of the body of `def`.
    given: Vec<(usize, Local)>,
    inputs: fn(&Body) -> &Vec<Local>,
}

impl Loan {
    fn new(def: &Def, locals: impl Iterator<Item = Option<Local>>, inputs: fn(&Body) -> &Vec<Local>) -> Option<Loan> {
        let given: Vec<_> = locals.enumerate().filter_map(|(index, local)| Some((index, local?))).collect();
        (!given.is_empty()).then(|| Loan { def: def.clone(), given, inputs })
    }
}

impl Draft {
    pub fn of(types: &Types, built: &Built) -> Draft {
        let body = &built.body;
        if !built.has_carriers {
            return Draft::default();
        }
        let carries = |local: Local| types.facts(body.locals[local].ty).carries.is_some();
        let carrier_in = |place: &Place| carrier_in(types, body, place);
        let from = |place: &Place| match place.base {
            Base::Global(global) if place.path.is_empty() => OriginSource::Global(global),
            _ => carrier_in(place).map_or(OriginSource::Unknown, OriginSource::Same),
        };
        let mut table = OriginSources::default();
        let mut found: Vec<(Local, OriginSource)> = Vec::new();
        let (mut aliases, mut loans) = (Vec::new(), Vec::new());
        let is_mut = |local: Local| body.locals[local].kind == LocalKind::Mut;
        let lent = |arg: &Operand| arg.local().filter(|&arg| is_mut(arg) && carries(arg));
        for &id in &built.order {
            for (index, (statement, _)) in body.blocks[id].statements.iter().enumerate() {
                match statement {
                    Statement::Bind { local, place, .. } if carries(*local) => {
                        found.push((*local, from(place)));
                        aliases.extend(carrier_in(place).filter(|_| is_mut(*local)).map(|source| (*local, source)));
                    }
                    Statement::Assign(dest, value) => {
                        match value {
                            Rvalue::Function { def, captures, .. } => {
                                loans.extend(Loan::new(def, captures.iter().map(carrier_in), |body| &body.captures))
                            }
                            Rvalue::Frame(def, _, args) => {
                                loans.extend(Loan::new(def, args.iter().map(lent), |body| &body.params))
                            }
                            _ => {}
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
                    // A destructor may be `drop` or `drop_now`.
                    let styles = if matches!(call.target, Target::Destructor(_)) { 2 } else { 1 };
                    for now in [false, true].into_iter().take(styles) {
                        let lent = call.args.iter().map(lent);
                        match called_def(types, &call.target, now) {
                            Some(def) => loans.extend(Loan::new(&def, lent, |body| &body.params)),
                            None => table.overwritten.extend(lent.flatten()),
                        }
                    }
                    if carries(call.dest) {
                        found.push((call.dest, OriginSource::Returned(id)));
                    }
                }
                End::Yield(pause) => table.delegates |= matches!(pause.pause, Pause::Delegate(_)),
                _ => {}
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
        Draft { table, loans, aliases }
    }
}

impl Analysis<'_> {
    pub(crate) fn origin_sources_of(&mut self, def: DefId) -> Arc<OriginSources> {
        if let Some(table) = &self.origin_sources[def] {
            return table.clone();
        }
        // While this is being worked out, recursion sees a body that overwrites everything.
        let built = self.bodies.get(def).clone();
        let everything = built.body.params.iter().chain(&built.body.captures).copied().collect();
        self.origin_sources[def] = Some(Arc::new(OriginSources { overwritten: everything, ..Default::default() }));
        let draft = self.origin_drafts.remove(&def).unwrap_or_else(|| Draft::of(&self.types, &built));
        let table = Arc::new(self.finish(draft));
        self.origin_sources[def] = Some(table.clone());
        table
    }

    fn finish(&mut self, Draft { mut table, loans, aliases }: Draft) -> OriginSources {
        for loan in loans {
            let def = self.bodies.id(&self.types, &self.bodies.templated(&self.types, &loan.def).def);
            let (callee, body) = (self.origin_sources_of(def), &self.bodies.get(def).body);
            let is_written =
                |&input: &Local| body.locals[input].kind == LocalKind::Mut && callee.overwritten.contains(&input);
            let written = loan.given.iter().filter(|given| (loan.inputs)(body).get(given.0).is_some_and(is_written));
            table.overwritten.extend(written.map(|given| given.1));
        }
        for (alias, source) in aliases.into_iter().rev() {
            if table.overwritten.contains(&alias) {
                table.overwritten.insert(source);
            }
        }
        table
    }
}
