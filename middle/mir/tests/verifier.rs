//! Each test breaks a sound body as a faulty stage might, and expects the verifier to say so.

mod load;

use std::sync::Arc;

use bide_mir::bodies::{Bodies, Built};
use bide_mir::ir::*;
use bide_mir::types::Types;
use bide_mir::verify::{assert_valid, verify};
use bide_types::items::Callee;

use load::{LIBRARY, load_with};

const SOURCE: &str = "
struct Door { name: str }
impl Drop for Door { fn drop(mut self) { print(self.name) } }
fn give(own door: Door) {}
fn look(door: Door, times: int) {}

fn keeps(own door: Door) { look(door, 1) }
fn gives(own door: Door) { give(door) }
fn may_give(own door: Door, wanted: bool) { if wanted { give(door) } }
fn gives_one(own pair: (Door, Door)) { give(pair.0) }
fn shields(door: Door) { shield { look(door, 1) } }
fn adds(a: int) -> int { a + 1 }

fn reads(own rows: List[List[int]]) -> int { let row = rows[0]; row.len() }
fn rewrites(mut rows: List[List[int]]) -> int { let row = rows[0]; rows.clear(); row.len() }
fn name(door: Door) -> str { door.name }
fn hold(items: List[int]) -> List[List[int]] { [items] }
fn count(items: List[int]) -> int { items.len() }
fn slices(items: List[int]) -> int { count(items[1..]) + hold(items).len() }
fn step(own items: List[int]) -> List[int] { items }
fn steps(mut items: List[int]) { items = step(items) }
fn peeks(mut items: List[int]) { step(items) }
";

#[test]
fn a_missing_drop_is_refused() {
    expect_fault("keeps", "may still own a value", |body| skip_drop(body, Path::Returning));
}

#[test]
fn a_missing_drop_while_unwinding_is_refused() {
    expect_fault("keeps", "may still own a value", |body| skip_drop(body, Path::Held));
}

#[test]
fn a_missing_drop_of_what_a_partial_move_leaves_is_refused() {
    expect_fault("gives_one", ".1 may still own a value", |body| skip_drop(body, Path::Returning));
}

#[test]
fn a_second_drop_is_refused() {
    expect_fault("keeps", "unset, moved or dropped", |body| {
        let Block { end: End::Drop(drop), span, .. } = &body.blocks[find_drop(body, Path::Returning)] else { panic!() };
        let second = Block { statements: Vec::new(), end: End::Drop(drop.clone()), span: *span };
        let (first, second) = (find_drop(body, Path::Returning), body.blocks.push(second));
        let End::Drop(drop) = &mut body.blocks[first].end else { panic!() };
        drop.next = second;
    });
}

#[test]
fn a_use_after_a_move_is_refused() {
    expect_fault("gives", "unset, moved or dropped", |body| {
        let (door, next) = (body.params[0], first_call(body).next);
        let (block, read) = (&mut body.blocks[next], Rvalue::Bits(door.into()));
        block.statements.insert(0, (Statement::Assign(door.into(), read), block.span));
    });
}

#[test]
fn giving_away_borrowed_bits_is_refused() {
    expect_fault("gives", "only borrowed", |body| {
        let (door, block) = (body.params[0], &mut body.blocks[ENTRY]);
        block.statements.insert(0, (Statement::Forget(door), block.span));
    });
}

#[test]
fn a_drop_flag_that_is_out_of_step_is_refused() {
    for (wrong, fault) in [(true, "unset, moved or dropped"), (false, "may still own a value")] {
        expect_fault("may_give", fault, |body| {
            let flag = Place::from(body.drop_flags[0].local);
            for (statement, _) in body.blocks.values_mut().flat_map(|block| &mut block.statements) {
                if let Statement::Assign(dest, value) = statement
                    && *dest == flag
                {
                    *value = Rvalue::Use(Operand::bool(wrong));
                }
            }
        });
    }
}

#[test]
fn a_read_of_an_unset_number_is_refused() {
    expect_fault("adds", "read before it is set", |body| {
        body.blocks[ENTRY].statements.retain(|(statement, _)| !matches!(statement, Statement::Low { .. }));
    });
}

#[test]
fn an_unbound_loan_is_refused() {
    expect_fault("keeps", "read before it is set", |body| body.blocks[ENTRY].statements.clear());
}

#[test]
fn a_call_that_does_not_fit_its_signature_is_refused() {
    expect_fault("keeps", "1 arguments go to 2 parameters", |body| first_call(body).args.truncate(1));
    expect_fault("keeps", "is no `int`", |body| first_call(body).args[1] = Operand::bool(true));
    expect_fault("keeps", "expected `int`, found `Door`", |body| {
        let args = &mut first_call(body).args;
        args[1] = args[0].clone();
    });
    expect_fault("gives", "lent to an `own` parameter", |body| {
        let args = &mut first_call(body).args;
        args[0] = Operand::Read(args[0].local().unwrap());
    });
}

#[test]
fn an_edge_to_no_block_is_refused() {
    expect_fault("keeps", "does not exist", |body| first_call(body).next = body.blocks.next_key());
}

#[test]
fn an_unbalanced_hold_is_refused() {
    expect_fault("shields", "no hold to end", |body| {
        body.blocks[ENTRY].statements.retain(|(statement, _)| !matches!(statement, Statement::Hold));
    });
    expect_fault("adds", "a hold in force", |body| {
        let block = &mut body.blocks[ENTRY];
        block.statements.push((Statement::Hold, block.span));
    });
}

#[test]
fn a_borrow_of_what_changes_is_refused() {
    expect_fault("rewrites", "that it is borrowed from has changed", |body| {
        let row = named(body, "row");
        body.locals[row].kind = LocalKind::Borrowed;
        replace_copy(body, Rvalue::Borrow);
        for block in body.blocks.values_mut() {
            if let End::Drop(drop) = &block.end {
                block.end = End::Goto(drop.next);
            }
        }
    });
}

#[test]
fn a_borrow_that_outlives_its_source_is_refused() {
    expect_fault("reads", "that it is borrowed from has changed", |body| {
        let (row, last) = (named(body, "row"), find_return(body));
        let loan = body.new_temporary(body.locals[row].ty, LocalKind::Lent);
        body.append(last, Statement::Bind { local: loan, place: row.into(), exclusive: false });
    });
}

#[test]
fn a_drop_of_a_borrowed_local_is_refused() {
    expect_fault("reads", "only borrowed", |body| body.drop_before_end(find_return(body), named(body, "row")));
}

#[test]
fn a_getter_that_returns_an_owned_value_is_refused() {
    expect_fault("name", "needs an owner", |body| {
        let Statement::Assign(_, value) = &mut body.blocks[ENTRY].statements[0].0 else { panic!() };
        let Rvalue::Borrow(place) = value else { panic!() };
        *value = Rvalue::Copy(place.clone());
    });
}

#[test]
fn a_slice_that_goes_where_it_may_be_kept_is_refused() {
    expect_fault("slices", "goes to a parameter that may copy it", |body| {
        let calls = body.postorder().into_iter().rev().filter(|&block| body.blocks[block].end.call().is_some());
        let [_slice, count, hold, ..] = calls.collect::<Vec<_>>()[..] else { panic!() };
        let slice = body.call_mut(count).args[0].clone();
        body.call_mut(hold).args[0] = slice;
    });
}

#[test]
fn a_take_that_something_can_see_is_refused() {
    expect_fault("peeks", "leaves it empty", |body| {
        replace_copy(body, |place| Rvalue::Take { place, unless: Vec::new() });
    });
    expect_fault("steps", "leaves it empty", |body| {
        let Statement::Assign(_, Rvalue::Take { unless, .. }) = &mut body.blocks[ENTRY].statements[0].0 else {
            panic!()
        };
        unless.clear();
    });
}

#[test]
#[should_panic = "the MIR of `keeps` is invalid after a test: in b"]
fn the_internal_error_names_the_function_and_the_stage() {
    with_body("keeps", |types, mut built, conventions| {
        skip_drop(&mut built.body, Path::Held);
        assert_valid(types, &built.def, &built.body, conventions, "a test");
    });
}

fn expect_fault(function: &str, expected: &str, damage: impl FnOnce(&mut Body)) {
    with_body(function, |types, Built { def, mut body, .. }, conventions| {
        verify(types, &def, &body, conventions).unwrap();
        damage(&mut body);
        let fault = verify(types, &def, &body, conventions).expect_err("the damaged body passed");
        assert!(fault.message.contains(expected), "{fault}");
    });
}

fn with_body(function: &str, test: impl FnOnce(&Types, Built, &Conventions)) {
    let program = load_with(&LIBRARY, SOURCE);
    let (func, _) = program.functions.iter().find(|(_, it)| !it.in_std && it.path == function).unwrap();
    let (types, mut bodies) = (Types::new(&program), Bodies::default());
    let id = bodies.id(&types, &Def::Function(Callee { func, args: Vec::new() }));
    let built = bodies.get(id).clone();
    let conventions = bodies.conventions(&types, &built.def, &built.body);
    drop(bodies);
    assert!(built.diagnostics.is_empty(), "{:?}", built.diagnostics);
    test(&types, Arc::into_inner(built).unwrap(), &conventions);
}

fn first_call(body: &mut Body) -> &mut Call {
    let calls =
        body.blocks.values_mut().filter_map(|it| if let End::Call(call) = &mut it.end { Some(call) } else { None });
    calls.into_iter().next().unwrap()
}

fn named(body: &Body, name: &str) -> Local {
    body.locals.iter().find(|(_, decl)| decl.name == name).unwrap().0
}

fn replace_copy(body: &mut Body, by: impl FnOnce(Place) -> Rvalue) {
    let (point, source) = body.copies(&body.postorder()).map(|copy| (copy.point, copy.source.clone())).next().unwrap();
    body.replace_rvalue(point, by(source));
}

fn find_return(body: &Body) -> BlockId {
    body.postorder().into_iter().find(|&block| matches!(body.blocks[block].end, End::Return)).unwrap()
}

fn find_drop(body: &Body, path: Path) -> BlockId {
    let is_wanted = |&block: &BlockId| matches!(&body.blocks[block].end, End::Drop(drop) if drop.path == path);
    body.postorder().into_iter().find(is_wanted).unwrap()
}

fn skip_drop(body: &mut Body, path: Path) {
    let block = find_drop(body, path);
    let end = &mut body.blocks[block].end;
    *end = End::Goto(end.normal_successors()[0]);
}
