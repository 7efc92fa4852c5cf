//! Makes both sides of each call follow the callee's `Convention`.
//!
//! A copy that crosses a call is made once all the arguments have been evaluated and located, or as soon as the call
//! has returned. Nothing can happen in between, so the program cannot tell on which side it is made.

use bide_types::lang::Hook;

use super::results;
use crate::ir::*;
use crate::types::Types;

/// A call whose result is borrowed, and is copied straight afterwards.
pub(super) struct GetterCall {
    /// The block whose first statement makes the copy.
    pub copy: BlockId,
    pub result: Local,
    /// The arguments that the result may be the whole of.
    pub alike_args: Vec<Local>,
}

pub(super) fn adapt_callee(types: &Types, body: &mut Body, convention: &Convention) {
    if convention.result != Returned::Owned {
        results::borrow_result(types, body);
    }
    for &position in &convention.taken {
        let param = body.params[position];
        body.locals[param].kind = LocalKind::Owned;
        for block in body.postorder() {
            if matches!(body.blocks[block].end, End::Return | End::Unwind) {
                body.drop_before_end(block, param);
            }
        }
    }
}

/// Leaves the calls that return slices for `copy_kept_slices`, since most of their results turn out to need no copy.
pub(super) fn adapt_calls(body: &mut Body, blocks: &[BlockId], conventions: &Conventions) -> Vec<GetterCall> {
    let mut getter_calls = Vec::new();
    for &block in blocks {
        let Some(convention) = convention_at(body, block, conventions) else { continue };
        for &position in &convention.taken {
            // A constant has no count, so it can be given as it is.
            let Operand::Read(lent) = body.call_mut(block).args[position] else { continue };
            let copy = body.new_temporary(body.locals[lent].ty, LocalKind::Owned);
            body.append(block, Statement::Assign(copy.into(), Rvalue::Copy(lent.into())));
            let call = body.call_mut(block);
            call.args[position] = Operand::Move(copy);
            let next = call.next;
            body.end_scope_at(next, copy);
        }
        if convention.result == Returned::Borrowed {
            let BorrowedResult { result, dest, after } = receive_borrowed(body, block);
            body.append(after, Statement::Assign(dest.into(), Rvalue::Copy(result.into())));
            body.append(after, Statement::Dead(vec![result]));
            let args = body.locals[result].parents.iter().copied();
            let alike_args = args.filter(|&arg| body.locals[arg].ty == body.locals[result].ty).collect();
            getter_calls.push(GetterCall { copy: after, result, alike_args });
        }
    }
    getter_calls
}

/// Copies the items of each slice that could not be borrowed.
pub(super) fn copy_kept_slices(types: &Types, body: &mut Body, blocks: &[BlockId], conventions: &Conventions) {
    for &block in blocks {
        let is_slice = convention_at(body, block, conventions).is_some_and(|it| it.result == Returned::Slice);
        let Some(call) = body.blocks[block].end.call().filter(|_| is_slice) else { continue };
        let (waits, next) = (call.waits, call.next);
        if body.locals[call.dest].kind == LocalKind::Borrowed {
            continue;
        }
        let BorrowedResult { result, dest, after } = receive_borrowed(body, block);
        let copy_slice = types.hook(body.locals[dest].ty, Hook::CopySlice).expect("only a list is sliced in place");
        let (target, args) = (Target::Def(Def::Function(copy_slice)), vec![Operand::Read(result)]);
        let unwind = body.impossible_edge(block);
        body.blocks[after].end =
            End::Call(Box::new(Call { target, args, lent_functions: Default::default(), dest, waits, next, unwind }));
    }
}

fn convention_at<'c>(body: &Body, block: BlockId, conventions: &'c Conventions) -> Option<&'c Convention> {
    conventions.get(body.blocks[block].end.call()?.target.def()?)
}

struct BorrowedResult {
    result: Local,
    /// Where the result went before, and where its copy must go.
    dest: Local,
    /// A new, empty block between the call and what followed it.
    after: BlockId,
}

/// Gives the call that ends `block` a borrowed local for its result, which keeps the arguments in use.
fn receive_borrowed(body: &mut Body, block: BlockId) -> BorrowedResult {
    let call = body.call_mut(block);
    let (dest, next, args) = (call.dest, call.next, call.args.iter().filter_map(Operand::local).collect());
    let result = body.new_temporary(body.locals[dest].ty, LocalKind::Borrowed);
    body.locals[result].parents = args;
    let after = body.new_block(End::Goto(next), block);
    let call = body.call_mut(block);
    (call.dest, call.next) = (result, after);
    BorrowedResult { result, dest, after }
}
