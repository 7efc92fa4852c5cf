//! Lets a function return a borrowed value, when its result is always a part of a read-only parameter.
//!
//! Such a function is a *getter*. Its caller makes the copy instead, and may find that it needs none.

use bide_types::lang::LangFn;

use crate::aliases::Aliases;
use crate::idset::IdSet;
use crate::ir::*;
use crate::types::Types;

/// With `is_trusted`, whatever the body reads through a raw pointer is taken to be a part of an argument.
pub(super) fn is_borrowable(
    types: &Types,
    body: &Body,
    postorder: &[BlockId],
    aliases: &Aliases,
    is_trusted: bool,
) -> bool {
    let is_read_only = |&param: &Local| match &body.locals[param] {
        decl if decl.kind == LocalKind::Owned => !types.needs_drop(decl.ty),
        decl => decl.kind == LocalKind::Lent,
    };
    if (body.uses_pointers && !is_trusted) || !body.params.iter().all(is_read_only) {
        return false;
    }
    let outlives_call = |place: &Place| {
        let mut outlives = true;
        aliases.visit(body, place, &mut |lender| {
            let decl = lender.local().map(|local| &body.locals[local]);
            outlives &= decl.is_none_or(|decl| decl.kind == LocalKind::Lent || !types.needs_drop(decl.ty));
        });
        outlives
    };
    let (holders, mut spares_a_copy) = (holders(types, body, postorder), false);
    let is_holder = |place: &Place| place.local().is_some_and(|local| holders.contains(local));
    for point in postorder.iter().flat_map(|&block| body.points(block)) {
        let is_fit = match body.statement_at(point) {
            Some(Statement::Assign(dest, value)) if is_holder(dest) => {
                spares_a_copy |= matches!(value, Rvalue::Copy(_));
                dest.path.is_empty()
                    && match value {
                        Rvalue::Copy(source) => outlives_call(source),
                        Rvalue::Use(_) => true,
                        Rvalue::Move(source) => source.path.is_empty(),
                        // The caller's copy would count all the fields, and a box would need an owner.
                        Rvalue::Aggregate(_, fields) => {
                            let ty = body.place_ty(types, dest);
                            fields.is_empty() || (fields.len() == 1 && types.splits(ty) && !types.facts(ty).boxed)
                        }
                        _ => false,
                    }
            }
            Some(Statement::Adopt(local) | Statement::Forget(local)) => !holders.contains(*local),
            _ => {
                let mut is_untouched = true;
                body.accesses(point, |place, access| is_untouched &= access == Access::Drop || !is_holder(place));
                is_untouched
            }
        };
        if !is_fit {
            return false;
        }
    }
    spares_a_copy
}

/// Returns `RESULT`, and the locals whose values go into it.
fn holders(types: &Types, body: &Body, postorder: &[BlockId]) -> IdSet<Local> {
    let (mut holders, mut again) = (IdSet::from_iter([RESULT]), true);
    while std::mem::take(&mut again) {
        for (statement, _) in postorder.iter().flat_map(|&block| body.blocks[block].statements.iter().rev()) {
            if let Statement::Assign(dest, value) = statement
                && dest.local().is_some_and(|local| holders.contains(local))
                && matches!(value, Rvalue::Use(_) | Rvalue::Move(_) | Rvalue::Aggregate(..))
            {
                statement.accesses(|place, _| {
                    let counted = place.local().filter(|&local| types.needs_drop(body.locals[local].ty));
                    again |= counted.is_some_and(|local| holders.insert(local));
                });
            }
        }
    }
    holders
}

/// Makes a getter or a `@slice` function return its result borrowed.
pub(super) fn borrow_result(types: &Types, body: &mut Body) {
    let postorder = body.postorder();
    let holders = holders(types, body, &postorder);
    holders.iter().for_each(|local| body.locals[local].kind = LocalKind::Borrowed);
    super::borrows::rewrite(body, &postorder, &holders, |call| call.target.is_lang(types, LangFn::ListFromRaw));
}
