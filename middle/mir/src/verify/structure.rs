//! Checks that every block, local and field that a body names exists. The other checks rely on that.

use bide_types::ty::{Ty, TyKind};

use super::{Checked, Fault, in_block, require};
use crate::ir::*;
use crate::types::Types;

pub(super) fn check(types: &Types, body: &Body) -> Result<(), Fault> {
    let mut declared = body.params.iter().chain(&body.captures);
    in_block(ENTRY, declared.try_for_each(|&local| check_local(body, local)))?;
    for (id, block) in &body.blocks {
        for next in block.end.successors() {
            in_block(id, require(body.blocks.is_valid(next), || format!("the successor {next} does not exist")))?;
            in_block(id, require(next != ENTRY, || "an edge leads to the entry block".into()))?;
        }
    }
    body.postorder().into_iter().try_for_each(|id| in_block(id, check_block(types, body, &body.blocks[id])))
}

fn check_block(types: &Types, body: &Body, block: &Block) -> Checked {
    let mut places = Vec::new();
    for (statement, _) in &block.statements {
        statement.accesses(|place, _| places.push(place.clone()));
        match statement {
            Statement::Bind { local, .. } | Statement::Forget(local) | Statement::Adopt(local) => {
                check_local(body, *local)?;
            }
            _ => {}
        }
    }
    block.end.accesses(|place, _| places.push(place.clone()));
    places.extend(block.end.unwind().map(|edge| Place::from(edge.exit)));
    match &block.end {
        End::Call(call) => places.push(call.dest.into()),
        End::Yield(_) | End::Recurse { .. } => {
            require(body.machine.is_some(), || "a body that is no generator yields".into())?;
        }
        End::Switch(_, cases, _) => {
            let mut values: Vec<u64> = cases.iter().map(|case| case.0).collect();
            values.sort_unstable();
            require(values.windows(2).all(|pair| pair[0] != pair[1]), || "a switch repeats a case".into())?;
        }
        _ => {}
    }
    places.iter().try_for_each(|place| check_place(types, body, place))
}

fn check_local(body: &Body, local: Local) -> Checked {
    require(body.locals.is_valid(local), || format!("the local {local} does not exist"))
}

fn check_place(types: &Types, body: &Body, place: &Place) -> Checked {
    let mut ty = match place.base {
        Base::Local(local) => check_local(body, local).map(|()| body.locals[local].ty)?,
        Base::Global(global) => types.global(global),
    };
    for &step in &place.path {
        require(has_step(types, ty, step), || format!("{place} names a part that `{}` lacks", types.show(ty)))?;
        ty = step.apply(types, ty);
    }
    Ok(())
}

fn has_step(types: &Types, ty: Ty, step: Step) -> bool {
    let is_enum = types.adt(ty).is_some_and(|adt| adt.is_enum);
    let has_field = |variant, field| (field as usize) < types.fields(ty, variant).len();
    match step {
        Step::Field(field) => !is_enum && has_field(0, field),
        Step::Payload { variant, field } => is_enum && variant < types.variant_count(ty) && has_field(variant, field),
        Step::Deref => matches!(ty.kind(), TyKind::Ptr(_)),
    }
}
