//! Takes a value out of a place that nothing will read again, and leaves an empty value behind.
//!
//! This reaches what a move cannot, because the place keeps its drop: a field of a `mut` parameter, the payload of an
//! enum, or a variable that only an unwind edge could still read. In `self.list = step(self.list)`, the old list must
//! survive if `step` throws. Whether it can is known only for each instance, so a take lists the edges that forbid it.

use bide_types::lang::{Attribute, Hook};
use bide_types::ty::Ty;

use super::calls::GetterCall;
use crate::aliases::Aliases;
use crate::ir::*;
use crate::liveness::{Liveness, RawPointers};
use crate::types::Types;

/// A struct that can only be taken field by field is copied whole if it has more numbers and pointers than this.
const LARGEST_SPLIT_VALUE: u32 = 64;

/// A use of a place that could take its value, if nothing reads the place afterwards.
struct Candidate {
    point: Point,
    place: Place,
    purpose: Purpose,
}

enum Purpose {
    /// The statement copies the place into this local.
    Copy(Local),
    /// The call slices the place, and can cut its buffer instead.
    Slice,
    /// The statement copies a getter's result, which may be the value in the place. Dropping the original at once leaves
    /// the copy as the only owner, as in `list = step(checked(list))`.
    Release,
}

pub(super) fn take_dead_values(types: &Types, body: &mut Body, aliases: &Aliases, getter_calls: &[GetterCall]) {
    let postorder = body.postorder();
    let candidates = candidates(types, body, &postorder, aliases, getter_calls);
    if candidates.is_empty() {
        return;
    }
    let places = candidates.iter().map(|candidate| &candidate.place);
    let liveness = Liveness::new(types, body, &postorder, aliases, places, RawPointers::KeepAlive);
    let with_edges =
        |candidate: Candidate| Some((liveness.reading_edges(candidate.point, &candidate.place)?, candidate));
    let mut takes: Vec<(Vec<BlockId>, Candidate)> = candidates.into_iter().filter_map(with_edges).collect();
    // Going backward through each block keeps the positions of the earlier statements valid.
    takes.sort_by_key(|(_, candidate)| {
        (std::cmp::Reverse(candidate.point.index), matches!(candidate.purpose, Purpose::Copy(_)))
    });
    for (unless, Candidate { point, place, purpose }) in takes {
        let (ty, mut statements) = (body.place_ty(types, &place), Vec::new());
        let dest = if let Purpose::Copy(dest) = purpose { dest } else { body.new_temporary(ty, LocalKind::Owned) };
        take_into(types, body, dest, place, &unless, &mut statements);
        match purpose {
            Purpose::Copy(_) => {
                let all = &mut body.blocks[point.block].statements;
                let span = all[point.index].1;
                all.splice(point.index..=point.index, statements.into_iter().map(|statement| (statement, span)));
            }
            Purpose::Slice => {
                statements.into_iter().for_each(|statement| body.append(point.block, statement));
                cut_instead_of_slicing(types, body.call_mut(point.block), dest, ty);
            }
            Purpose::Release => {
                let end = std::mem::replace(&mut body.blocks[point.block].end, End::Unreachable);
                let release = body.new_block(end, point.block);
                body.blocks[point.block].end = End::Goto(release);
                statements.into_iter().for_each(|statement| body.append(release, statement));
                body.drop_before_end(release, dest);
            }
        }
    }
}

fn candidates(
    types: &Types,
    body: &Body,
    postorder: &[BlockId],
    aliases: &Aliases,
    getter_calls: &[GetterCall],
) -> Vec<Candidate> {
    let mut found = Vec::new();
    let mut consider = |point, place: &Place, purpose| {
        let place = aliases.exclusive_place(types, body, place);
        let place = place.filter(|place| has_part_to_take(types, body.place_ty(types, place)));
        found.extend(place.map(|place| Candidate { point, place, purpose }));
    };
    body.copies(postorder).for_each(|copy| consider(copy.point, copy.source, Purpose::Copy(copy.dest)));
    for call in getter_calls {
        let point = Point { block: call.copy, index: 0 };
        if let Some(Statement::Assign(_, Rvalue::Copy(_))) = body.statement_at(point) {
            call.alike_args.iter().for_each(|&arg| consider(point, &arg.into(), Purpose::Release));
        }
    }
    for &block in postorder {
        let end = &body.blocks[block].end;
        if let Some(sliced) = sliced_operand(types, body, end)
            && end.call().is_some_and(|call| body.locals[call.dest].kind == LocalKind::Owned)
        {
            consider(body.end_point(block), &sliced.into(), Purpose::Slice);
        }
    }
    // One call may be given the same place twice.
    found.dedup_by(|a, b| a.point == b.point && a.place == b.place);
    found
}

/// Returns what this call slices, if it is a call of `slice` for which `into_slice` could stand in.
pub(super) fn sliced_operand(types: &Types, body: &Body, end: &End) -> Option<Local> {
    let call = end.call().filter(|call| call.target.def().is_some_and(|def| def.is_hook(types, Hook::Slice)))?;
    call.args.first()?.local().filter(|&sliced| types.hook(body.locals[sliced].ty, Hook::IntoSlice).is_some())
}

fn has_part_to_take(types: &Types, ty: Ty) -> bool {
    let has_field_to_take = || types.fields(ty, 0).into_iter().any(|field| has_part_to_take(types, field));
    types.empty_value(ty).is_some() || (is_taken_by_field(types, ty) && has_field_to_take())
}

/// A function value in a struct is left alone, because the analysis of effects follows it through whole copies.
fn is_taken_by_field(types: &Types, ty: Ty) -> bool {
    let (facts, is_enum) = (types.facts(ty), types.adt(ty).is_some_and(|adt| adt.is_enum));
    facts.needs_drop && facts.carries.is_none() && facts.scalars <= LARGEST_SPLIT_VALUE && !is_enum && types.splits(ty)
}

/// Adds to `out` the statements that set `dest` to the value at `place`. They take each part that has an empty value to
/// leave behind, and copy the others.
fn take_into(types: &Types, body: &mut Body, dest: Local, place: Place, unless: &[BlockId], out: &mut Vec<Statement>) {
    let ty = body.locals[dest].ty;
    let value = if types.empty_value(ty).is_some() {
        Rvalue::Take { place, unless: unless.to_vec() }
    } else if has_part_to_take(types, ty) {
        let take_field = |(index, ty)| {
            let field = body.new_temporary(ty, LocalKind::Owned);
            take_into(types, body, field, place.then(Step::Field(index)), unless, out);
            Operand::Move(field)
        };
        Rvalue::Aggregate(0, (0..).zip(types.fields(ty, 0)).map(take_field).collect())
    } else if types.needs_drop(ty) {
        Rvalue::Copy(place)
    } else {
        Rvalue::Bits(place)
    };
    out.push(Statement::Assign(dest.into(), value));
}

/// Makes a call of `slice` call `into_slice`, which takes the same arguments but owns the first.
fn cut_instead_of_slicing(types: &Types, call: &mut Call, taken: Local, ty: Ty) {
    let into_slice = types.hook(ty, Hook::IntoSlice).expect("a candidate has the hook");
    assert!(types.program.functions[into_slice.func].attrs.has(Attribute::Track), "`slice` passes the call's place");
    call.target = Target::Def(Def::Function(into_slice));
    call.args[0] = Operand::Move(taken);
}
