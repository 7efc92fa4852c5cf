//! Unrolls a checked loop that loads both `a[i - 1]` and `a[i]`, so that neighbouring iterations share their loads and
//! what they compute from them.
//!
//! ```text
//!   header ◄─┐          header ──► copy ──► copy ──► copy ──┐     Each copy keeps the exits of the original.
//!   latch ───┘   into      ▲                                │
//!                          └────────────────────────────────┘
//! ```
//!
//! LLVM does not unroll a loop that can panic, and mostly it is right not to. This file only attaches a request to the
//! loop, and LLVM's passes carry it out, so a wrong choice here can cost time but cannot change what a program does.

use inkwell::llvm_sys::core::{LLVMMDNodeInContext2, LLVMMetadataAsValue, LLVMValueAsMetadata};
use inkwell::llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
use inkwell::values::{AsValueRef, InstructionOpcode as Opcode, MetadataValue};

use super::induction::Strides;
use super::read::{Kind, Loop, Node};
use crate::body::Built;

/// With four copies of the body, three iterations in four reuse a load.
const COPIES: u64 = 4;
/// A loop with more values is left alone, as its copies would add much code to save a small part of its work.
const LARGEST_UNROLLED_LOOP: usize = 80;

/// These passes carry out the requests, and then merge the repeated loads.
pub(super) const PASSES: &str = "loop-unroll<no-partial;no-runtime;no-peeling>,early-cse";

/// Asks for the loop to be unrolled if an iteration loads what the next one loads too, and returns whether it has
/// asked.
pub(super) fn ask_if_worthwhile(scalar: &Loop, strides: &Strides) -> Built<bool> {
    let addresses = |is_wanted: fn(&Kind) -> bool| {
        scalar.nodes.values().filter(move |def| is_wanted(&def.kind)).map(|def| def.args[0])
    };
    let advancing = |address: Node| Some((split(scalar, address), strides[address].filter(|&stride| stride != 0)?));
    let loads: Vec<_> = addresses(|kind| matches!(kind, Kind::Load)).filter_map(advancing).collect();
    let is_read_again = |(address, stride): &(Sum, i64)| {
        let next = address.constant.wrapping_add(*stride);
        loads.iter().any(|(other, _)| other.terms == address.terms && other.constant == next)
    };
    // A store into a list might change the item between its two loads.
    let only_reads = addresses(|kind| matches!(kind, Kind::Store)).all(|address| strides[address] == Some(0));
    let is_worthwhile = scalar.nodes.len() <= LARGEST_UNROLLED_LOOP && only_reads && loads.iter().any(is_read_again);
    if is_worthwhile {
        ask(scalar)?;
    }
    Ok(is_worthwhile)
}

/// A value as the nodes that it depends on, plus a constant. The factors of the nodes are not kept.
struct Sum {
    terms: Vec<Node>,
    constant: i64,
}

fn split(scalar: &Loop, node: Node) -> Sum {
    let def = &scalar.nodes[node];
    let apply = |change: &dyn Fn(i64) -> i64| {
        let Sum { terms, constant } = split(scalar, def.args[0]);
        Sum { terms, constant: change(constant) }
    };
    match (&def.kind, def.args.get(1).and_then(|&arg| scalar.constant(arg))) {
        (Kind::Offset | Kind::Binary(Opcode::Add) | Kind::Checked(Opcode::Add), Some(by)) => {
            apply(&|it| it.wrapping_add(by))
        }
        (Kind::Binary(Opcode::Mul), Some(by)) => apply(&|it| it.wrapping_mul(by)),
        (Kind::Binary(Opcode::Shl), Some(by)) => apply(&|it| it.wrapping_shl(by as u32)),
        (Kind::Offset, None) => {
            let [base, index] = [0, 1].map(|side| split(scalar, def.args[side]));
            Sum { terms: [base.terms, index.terms].concat(), constant: base.constant.wrapping_add(index.constant) }
        }
        _ => Sum { terms: vec![node], constant: 0 },
    }
}

fn ask(scalar: &Loop) -> Built {
    let context = scalar.latch.get_context();
    let count = context.i32_type().const_int(COPIES, false);
    let request = context.metadata_node(&[context.metadata_string("llvm.loop.unroll.count").into(), count.into()]);
    // SAFETY: all belong to one context, and the placeholder is not used after it has been replaced.
    let name = unsafe {
        // LLVM requires the first operand of a loop's metadata to be that metadata itself.
        let placeholder = LLVMTemporaryMDNode(context.raw(), std::ptr::null_mut(), 0);
        let mut parts = [placeholder, LLVMValueAsMetadata(request.as_value_ref())];
        let node = LLVMMDNodeInContext2(context.raw(), parts.as_mut_ptr(), parts.len());
        LLVMMetadataReplaceAllUsesWith(placeholder, node);
        MetadataValue::new(LLVMMetadataAsValue(context.raw(), node))
    };
    Ok(scalar
        .latch
        .get_terminator()
        .expect("a block has an end")
        .set_metadata(name, context.get_kind_id("llvm.loop"))?)
}
