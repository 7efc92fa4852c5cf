//! Unrolls a loop that reads `a[i - 1]` and `a[i]`, so that its rounds share what they work out from each item.
//!
//! LLVM leaves a loop that can panic rolled, and mostly it is right to.

use inkwell::llvm_sys::core::{LLVMMDNodeInContext2, LLVMMetadataAsValue, LLVMValueAsMetadata};
use inkwell::llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
use inkwell::values::{AsValueRef, InstructionOpcode as Opcode, MetadataValue};

use super::read::{Kind, Loop, Node};
use super::strides::Strides;
use crate::body::Built;

const COPIES: u64 = 4;
/// In values.
const LARGEST_UNROLLED_LOOP: usize = 80;

/// These carry out the requests.
pub(super) const PASSES: &str = "loop-unroll<no-partial;no-runtime;no-peeling>,early-cse";

/// Says whether it has asked.
pub(super) fn ask_if_worthwhile(found: &Loop, strides: &Strides) -> Built<bool> {
    let addresses = |is_wanted: fn(&Kind) -> bool| {
        found.nodes.values().filter(move |def| is_wanted(&def.kind)).map(|def| def.args[0])
    };
    let moving = |address: Node| Some((split(found, address), strides[address].filter(|&stride| stride != 0)?));
    let loads: Vec<_> = addresses(|kind| matches!(kind, Kind::Load)).filter_map(moving).collect();
    let is_read_again = |((terms, offset), stride): &((Vec<Node>, i64), i64)| {
        loads.iter().any(|(other, _)| other.0 == *terms && other.1 == offset.wrapping_add(*stride))
    };
    // A store into a list might change the item.
    let only_reads = addresses(|kind| matches!(kind, Kind::Store)).all(|address| strides[address] == Some(0));
    let is_worthwhile = found.nodes.len() <= LARGEST_UNROLLED_LOOP && only_reads && loads.iter().any(is_read_again);
    if is_worthwhile {
        ask(found)?;
    }
    Ok(is_worthwhile)
}

/// Into the values that it depends on, and a constant.
fn split(found: &Loop, node: Node) -> (Vec<Node>, i64) {
    let def = &found.nodes[node];
    let apply = |change: &dyn Fn(i64) -> i64| {
        let (terms, constant) = split(found, def.args[0]);
        (terms, change(constant))
    };
    match (&def.kind, def.args.get(1).and_then(|&arg| found.constant(arg))) {
        (Kind::Offset | Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add), Some(by)) => {
            apply(&|it| it.wrapping_add(by))
        }
        (Kind::Binary(Opcode::Mul), Some(by)) => apply(&|it| it.wrapping_mul(by)),
        (Kind::Binary(Opcode::Shl), Some(by)) => apply(&|it| it.wrapping_shl(by as u32)),
        (Kind::Offset, None) => {
            let [base, index] = [0, 1].map(|side| split(found, def.args[side]));
            ([base.0, index.0].concat(), base.1.wrapping_add(index.1))
        }
        _ => (vec![node], 0),
    }
}

fn ask(found: &Loop) -> Built {
    let context = found.last.get_context();
    let count = context.i32_type().const_int(COPIES, false);
    let request = context.metadata_node(&[context.metadata_string("llvm.loop.unroll.count").into(), count.into()]);
    // SAFETY: all belong to one context, and the placeholder is not used after it has been replaced.
    let name = unsafe {
        // A loop's node starts with itself.
        let placeholder = LLVMTemporaryMDNode(context.raw(), std::ptr::null_mut(), 0);
        let mut parts = [placeholder, LLVMValueAsMetadata(request.as_value_ref())];
        let node = LLVMMDNodeInContext2(context.raw(), parts.as_mut_ptr(), parts.len());
        LLVMMetadataReplaceAllUsesWith(placeholder, node);
        MetadataValue::new(LLVMMetadataAsValue(context.raw(), node))
    };
    Ok(found.last.get_terminator().expect("a block has an end").set_metadata(name, context.get_kind_id("llvm.loop"))?)
}
