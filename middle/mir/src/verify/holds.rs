//! Checks that each hold on cancellation is released exactly once on every path.

use cranelift_entity::SecondaryMap;

use super::{Fault, in_block, require};
use crate::ir::*;

pub(super) fn check(body: &Body, postorder: &[BlockId]) -> Result<(), Fault> {
    let mut at_start: SecondaryMap<BlockId, Option<usize>> = SecondaryMap::new();
    for &id in postorder.iter().rev() {
        let block = &body.blocks[id];
        let begun = block.statements.iter().filter(|(statement, _)| matches!(statement, Statement::Hold)).count();
        let mut holds = *at_start[id].get_or_insert(0) + begun;
        match block.end {
            End::Release { .. } => {
                in_block(id, require(holds > 0, || "a release has no hold to end".into()))?;
                holds -= 1;
            }
            End::Return | End::Unwind | End::Finish => {
                in_block(id, require(holds == 0, || "the body ends with a hold in force".into()))?;
            }
            _ => {}
        }
        for next in block.end.successors() {
            let expected = *at_start[next].get_or_insert(holds);
            let message = || format!("{next} is reached with {holds} holds, and from elsewhere with {expected}");
            in_block(id, require(holds == expected, message))?;
        }
    }
    Ok(())
}
