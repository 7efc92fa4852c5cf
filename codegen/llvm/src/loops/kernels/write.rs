//! Emits a kernel: a function from the live-in values of a loop to its carried values some strips later.
//!
//! ```text
//!   entry
//!     ▼
//!   choose the strip's length ◄──────────────────────────────────┐
//!     ▼                                                          │
//!   test the exits, the overlaps and the accumulators ──► stop   │
//!     ▼                                                          │
//!   run the strip, and measure its numbers                       │
//!     ▼                                                          │
//!   test that they were within bounds ──────────────────► stop   │
//!     ▼                                                          │
//!   if it defers its stores, run it again and store ─────────────┘
//! ```
//!
//! Invariant: `stop` returns the carried values from the start of the strip that failed, and that strip has changed no
//! memory that the program can load before the scalar loop stores to it again.

use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::module::{Linkage, Module};
use inkwell::values::{BasicValueEnum, FunctionValue, IntValue};

use super::iterations::{Traversal, Values, Writer};
use super::plan::{Plan, size};
use super::{LONGEST_STRIP, STRIP_MULTIPLE};
use crate::abi;
use crate::body::Built;
use crate::loops::read::{Kind, Node};

pub(super) fn kernel<'c>(module: &Module<'c>, plan: &Plan<'_, 'c>, with_avx2: bool) -> Built<FunctionValue<'c>> {
    let (context, scalar) = (module.get_context(), &plan.scalar);
    let params: Vec<_> = scalar.inputs().map(|(_, value)| value.get_type().into()).collect();
    let results: Vec<_> = scalar.carried().map(|(.., first)| first.get_type()).collect();
    let host = scalar.header.get_parent().expect("a block has a function");
    let name = format!("{}.kernel", host.get_name().to_string_lossy());
    let ty = context.struct_type(&results, false).fn_type(&params, false);
    let kernel = module.add_function(&name, ty, Some(Linkage::Internal));
    kernel.set_call_conventions(abi::PLAIN);
    abi::copy_for_kernel(host, kernel, with_avx2);

    let builder = &context.create_builder();
    builder.position_at_end(context.append_basic_block(kernel, ""));
    let writer = Writer { module, builder, plan };
    let (entry, next_strip, stop) = (writer.block(), writer.new_block(), writer.new_block());
    // The measured values of one type are ORed into one variable, so that a single test covers them all.
    let (mut gathered, mut measured) = (Vec::new(), Vec::new());
    for &node in &plan.speculation.every_iteration {
        let ty = scalar.nodes[node].ty.into_int_type();
        if gathered.iter().all(|(other, _)| *other != ty) {
            gathered.push((ty, builder.build_alloca(ty, "")?));
        }
        measured.extend(gathered.iter().filter(|(other, _)| *other == ty).map(|(_, variable)| (node, *variable)));
    }
    builder.build_unconditional_branch(next_strip)?;

    builder.position_at_end(next_strip);
    let (mut start, mut phis) = (writer.given(&kernel.get_params()), Vec::new());
    for (node, ..) in scalar.carried() {
        let phi = builder.build_phi(scalar.nodes[node].ty, "")?;
        phi.add_incoming(&[(&start[node].replace(phi.as_basic_value()).expect("an input has a value"), entry)]);
        phis.push(phi);
    }
    let strip = Strip { writer: &writer, stop };
    let count = strip.length(&mut start)?;
    strip.test_ahead(&mut start, count)?;
    gathered.iter().try_for_each(|&(ty, variable)| builder.build_store(variable, ty.const_zero()).map(drop))?;
    let mut left = writer.iterations(&start, count, Traversal { measured: &measured, writes: !plan.defers_stores })?;
    for &(ty, variable) in &gathered {
        strip.require_bits(builder.build_load(ty, variable, "")?.into_int_value(), plan.speculation.bits)?;
    }
    if plan.defers_stores {
        left = writer.iterations(&start, count, Traversal { measured: &[], writes: true })?;
    }
    phis.iter().zip(left).for_each(|(phi, value)| phi.add_incoming(&[(&value, writer.block())]));
    builder.build_unconditional_branch(next_strip)?;

    builder.position_at_end(stop);
    builder.build_aggregate_return(&phis.iter().map(|phi| phi.as_basic_value()).collect::<Vec<BasicValueEnum>>())?;
    Ok(kernel)
}

struct Strip<'a, 'c> {
    writer: &'a Writer<'a, 'c>,
    /// The block that returns the carried values as they were before the strip.
    stop: BasicBlock<'c>,
}

impl<'c> Strip<'_, 'c> {
    /// Emits the length of the next strip. It is only an estimate of the remaining trip count, which `test_ahead` then
    /// checks.
    fn length(&self, start: &mut Values<'c>) -> Built<IntValue<'c>> {
        let Writer { builder, plan, .. } = self.writer;
        let mut count = self.writer.word(LONGEST_STRIP as i64);
        for limit in plan.limits() {
            let iterations = self.writer.iterations_until(limit, start)?;
            let is_nearer = self.writer.compare(IntPredicate::ULT, iterations, count)?;
            count = builder.build_select(is_nearer, iterations, count, "")?.into_int_value();
        }
        count = builder.build_and(count, self.writer.word(-(STRIP_MULTIPLE as i64)), "")?;
        self.require(IntPredicate::NE, count, self.writer.word(0))?;
        Ok(count)
    }

    /// Emits every test of a strip that needs no load.
    fn test_ahead(&self, start: &mut Values<'c>, count: IntValue<'c>) -> Built {
        let (writer, plan) = (self.writer, self.writer.plan);
        for &(node, bits) in &plan.speculation.first_iteration {
            self.require_bits(writer.biased(writer.value(node, start)?.into_int_value(), bits)?, bits)?;
        }
        for exit in &plan.scalar.exits {
            let test = writer.value(exit.test, start)?.into_int_value();
            self.require(IntPredicate::EQ, test, test.get_type().const_int(exit.continues_if.into(), false))?;
        }
        let steps = writer.builder.build_int_sub(count, writer.word(1), "")?;
        let mut last = writer.later(start, steps)?;
        for &comparison in &plan.comparisons {
            self.require_same_outcome(
                comparison,
                writer.sides(comparison, start)?,
                writer.sides(comparison, &mut last)?,
            )?;
        }
        for &(store, load) in &plan.disjoint {
            let [written, read] = [self.extent(store, start, steps)?, self.extent(load, start, steps)?];
            for ((from, _), (other, length)) in [(written, read), (read, written)] {
                self.require(IntPredicate::UGE, writer.builder.build_int_sub(from, other, "")?, length)?;
            }
        }
        Ok(())
    }

    /// Requires a comparison of induction variables to have one outcome throughout the strip. If neither side wraps,
    /// their difference is monotonic, so it is enough that the first and last iterations agree.
    fn require_same_outcome(&self, comparison: Node, first: [IntValue<'c>; 2], last: [IntValue<'c>; 2]) -> Built {
        use IntPredicate::*;
        let (writer, def) = (self.writer, &self.writer.plan.scalar.nodes[comparison]);
        let is_unsigned = matches!(def.kind, Kind::Compare(ULT | ULE | UGT | UGE));
        let (less, greater) = if is_unsigned { (ULT, UGT) } else { (SLT, SGT) };
        for side in 0..2 {
            if let Some(stride) = writer.plan.strides[def.args[side]].filter(|&stride| stride != 0) {
                self.require(if stride > 0 { less } else { greater }, first[side], last[side])?;
            }
        }
        let tests = if let Kind::Compare(test @ (SLT | SLE | SGT | SGE | ULT | ULE | UGT | UGE)) = def.kind {
            vec![test]
        } else {
            vec![less, greater]
        };
        tests.into_iter().try_for_each(|test| {
            self.require(EQ, writer.compare(test, first[0], first[1])?, writer.compare(test, last[0], last[1])?)
        })
    }

    /// Emits the lowest address that a load or store touches in the strip, and the length in bytes from there.
    fn extent(&self, access: Node, start: &mut Values<'c>, steps: IntValue<'c>) -> Built<(IntValue<'c>, IntValue<'c>)> {
        let Writer { builder, plan, .. } = self.writer;
        let address = plan.scalar.nodes[access].args[0];
        let stride = plan.strides[address].expect("every address has a stride");
        let first = self.writer.bits(self.writer.value(address, start)?)?;
        let distance = builder.build_int_mul(steps, self.writer.word(stride.abs()), "")?;
        let lowest = if stride < 0 { builder.build_int_sub(first, distance, "")? } else { first };
        Ok((lowest, builder.build_int_add(distance, self.writer.word(size(plan.scalar, access) as i64), "")?))
    }

    /// Requires a value to lie in `-2^bits..2^bits`. It takes the value as `Writer::biased` returns it.
    fn require_bits(&self, biased: IntValue<'c>, bits: u32) -> Built {
        self.require(IntPredicate::ULT, biased, biased.get_type().const_int(2 << bits, false))
    }

    /// Emits a branch to `stop` unless the comparison holds.
    fn require(&self, test: IntPredicate, left: IntValue<'c>, right: IntValue<'c>) -> Built {
        let (holds, next) = (self.writer.compare(test, left, right)?, self.writer.new_block());
        self.writer.builder.build_conditional_branch(holds, next, self.stop)?;
        self.writer.builder.position_at_end(next);
        Ok(())
    }
}
