//! Finds innermost loops, and reads each into plain data.
//!
//! No flag or metadata is read. LLVM has drawn those from the checks, which a kernel leaves out.

use cranelift_entity::{PrimaryMap, entity_impl};
use inkwell::basic_block::BasicBlock;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{
    AnyValue, BasicValue, BasicValueEnum, CallSiteValue, FunctionValue, InstructionOpcode as Opcode, InstructionValue,
    PhiValue,
};
use inkwell::{AtomicOrdering, FloatPredicate, IntPredicate};
use rustc_hash::FxHashMap;

/// In blocks, and in values.
const LARGEST_STRIPPED_LOOP: (usize, usize) = (48, 240);

/// Those that cannot trap, and that vectors have.
const INTRINSICS: [&str; 11] =
    ["abs", "smin", "smax", "umin", "umax", "ctpop", "fabs", "sqrt", "floor", "ceil", "trunc"];

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Node(u32);
entity_impl!(Node);

pub(super) struct Loop<'c> {
    /// Leads to the header and nowhere else.
    pub before: BasicBlock<'c>,
    pub header: BasicBlock<'c>,
    /// Each comes after its arguments, unless it is `Carried`.
    pub nodes: PrimaryMap<Node, Def<'c>>,
    /// Each comes before those that it leads to, so the header is first and the last goes round.
    pub blocks: Vec<Block>,
    pub exits: Vec<Exit>,
}

pub(super) struct Def<'c> {
    pub kind: Kind<'c>,
    /// For a store, that of what it stores.
    pub ty: BasicTypeEnum<'c>,
    pub args: Vec<Node>,
}

pub(super) enum Kind<'c> {
    /// A constant, or a value from before the loop.
    Outside(BasicValueEnum<'c>),
    /// Has this value in the first round, and afterwards the one that its argument had in the round before.
    Carried(PhiValue<'c>, BasicValueEnum<'c>),
    /// Its argument for whichever of these blocks led here.
    Join(Vec<usize>),
    Binary(Opcode),
    /// A signed `Add`, `Sub` or `Mul` whose overflow is tested.
    Checked(Opcode),
    Compare(IntPredicate),
    CompareFloats(FloatPredicate),
    Cast(Opcode),
    Select,
    /// `(pointer, bytes)`.
    Offset,
    Intrinsic(FunctionValue<'c>),
    Load,
    /// `(pointer, value)`.
    Store,
}

pub(super) struct Block {
    pub nodes: Vec<Node>,
    /// Within the loop. If there are two, `test` holds for the first.
    pub onward: Vec<usize>,
    pub test: Option<Node>,
}

pub(super) struct Exit {
    pub test: Node,
    /// What `test` is in a round that goes on.
    pub stays: bool,
    /// Whether it ends the process without looking at what the loop has written.
    pub stops: bool,
    /// Whether `test` asks if something has overflowed. It is read as if nothing had.
    pub asks_overflow: bool,
}

impl<'c> Loop<'c> {
    /// What the loop needs from before it, constants apart.
    pub fn inputs(&self) -> impl Iterator<Item = (Node, BasicValueEnum<'c>)> {
        self.nodes.iter().filter_map(|(node, def)| match def.kind {
            Kind::Outside(value) if !is_constant(value) => Some((node, value)),
            Kind::Carried(_, first) => Some((node, first)),
            _ => None,
        })
    }

    pub fn carried(&self) -> impl Iterator<Item = (Node, PhiValue<'c>, BasicValueEnum<'c>)> {
        self.nodes.iter().filter_map(|(node, def)| match def.kind {
            Kind::Carried(phi, first) => Some((node, phi, first)),
            _ => None,
        })
    }

    pub fn constant(&self, node: Node) -> Option<i64> {
        let Kind::Outside(BasicValueEnum::IntValue(value)) = self.nodes[node].kind else { return None };
        value.get_sign_extended_constant()
    }
}

/// Those that call nothing, and do nothing else that a kernel could not.
pub(super) fn innermost_loops(function: FunctionValue) -> Vec<Loop> {
    let mut predecessors: FxHashMap<BasicBlock, Vec<BasicBlock>> = FxHashMap::default();
    for block in function.get_basic_block_iter() {
        targets(block).into_iter().for_each(|next| predecessors.entry(next).or_default().push(block));
    }
    let find = |header| {
        let &[one, other] = &predecessors.get(&header)?[..] else { return None };
        [(one, other), (other, one)].into_iter().find_map(|(before, last)| {
            let mut blocks = vec![header];
            (targets(before) == [header]).then(|| gather(last, &predecessors, &mut blocks, 0))??;
            (!blocks.contains(&before)).then(|| Reader::read(before, &blocks))?
        })
    };
    function.get_basic_block_iter().filter_map(find).collect()
}

/// Adds `block` after all that lead to it. Fails on a way in that avoids those already there, or on a cycle.
fn gather<'c>(
    block: BasicBlock<'c>,
    predecessors: &FxHashMap<BasicBlock<'c>, Vec<BasicBlock<'c>>>,
    blocks: &mut Vec<BasicBlock<'c>>,
    depth: usize,
) -> Option<()> {
    if !blocks.contains(&block) {
        let earlier = predecessors.get(&block).filter(|_| depth + blocks.len() < LARGEST_STRIPPED_LOOP.0)?;
        earlier.iter().try_for_each(|&from| gather(from, predecessors, blocks, depth + 1))?;
        blocks.push(block);
    }
    Some(())
}

struct Reader<'a, 'c> {
    found: Loop<'c>,
    blocks: &'a [BasicBlock<'c>],
    nodes: FxHashMap<BasicValueEnum<'c>, Node>,
    /// Those that depend on whether something has overflowed.
    asks_overflow: Vec<Node>,
}

impl<'c> Reader<'_, 'c> {
    fn read(before: BasicBlock<'c>, blocks: &[BasicBlock<'c>]) -> Option<Loop<'c>> {
        let found = Loop { before, header: blocks[0], nodes: PrimaryMap::new(), blocks: Vec::new(), exits: Vec::new() };
        let mut this = Reader { found, blocks, nodes: FxHashMap::default(), asks_overflow: Vec::new() };
        for block in blocks {
            this.found.blocks.push(Block { nodes: Vec::new(), onward: Vec::new(), test: None });
            block.get_instructions().try_for_each(|inst| this.instruction(inst))?;
        }
        for (node, phi, _) in this.found.carried().collect::<Vec<_>>() {
            let next = this.node(phi.get_incomings().find(|incoming| incoming.1 != before)?.0)?;
            this.found.nodes[node].args.push(next);
        }
        Some(this.found)
    }

    fn node(&mut self, value: BasicValueEnum<'c>) -> Option<Node> {
        if !self.nodes.contains_key(&value) {
            let node = self.add(Kind::Outside(value), value.get_type(), Vec::new())?;
            self.nodes.insert(value, node);
        }
        Some(self.nodes[&value])
    }

    fn add(&mut self, kind: Kind<'c>, ty: BasicTypeEnum<'c>, args: Vec<Node>) -> Option<Node> {
        let is_scalar = match ty {
            BasicTypeEnum::IntType(int) => int.get_bit_width() <= 64,
            other => other.is_float_type() || other.is_pointer_type(),
        };
        if !is_scalar || self.found.nodes.len() >= LARGEST_STRIPPED_LOOP.1 {
            return None;
        }
        let (is_inside, asks) =
            (!matches!(kind, Kind::Outside(_)), args.iter().any(|it| self.asks_overflow.contains(it)));
        let node = self.found.nodes.push(Def { kind, ty, args });
        self.found.blocks.last_mut()?.nodes.extend(is_inside.then_some(node));
        self.asks_overflow.extend(asks.then_some(node));
        Some(node)
    }

    fn position(&self, block: BasicBlock<'c>) -> Option<usize> {
        self.blocks.iter().position(|&member| member == block)
    }

    fn instruction(&mut self, inst: InstructionValue<'c>) -> Option<()> {
        if inst.get_opcode() == Opcode::Call {
            return self.call(inst);
        }
        let mut args: Vec<_> = operands(inst).collect();
        let kind = match inst.get_opcode() {
            Opcode::Br => return self.branch(inst.get_parent()?, args.first().copied()),
            Opcode::Store if is_ordinary(inst) => {
                let nodes = vec![self.node(args[1])?, self.node(args[0])?];
                return self.add(Kind::Store, args[0].get_type(), nodes).map(drop);
            }
            Opcode::Load if is_ordinary(inst) => Kind::Load,
            Opcode::Phi => {
                let phi = PhiValue::try_from(inst).ok()?;
                match phi.get_incomings().find(|incoming| incoming.1 == self.found.before) {
                    Some((first, _)) => {
                        args.clear();
                        Kind::Carried(phi, first)
                    }
                    None => Kind::Join(phi.get_incomings().map(|it| self.position(it.1)).collect::<Option<_>>()?),
                }
            }
            Opcode::ExtractValue => return self.half_of_checked(inst, args[0]),
            Opcode::Freeze => return self.node(args[0]).and_then(|node| self.name(inst, node)),
            Opcode::GetElementPtr if inst.get_gep_source_element_type() == Ok(self.byte_type()) => Kind::Offset,
            Opcode::ICmp => Kind::Compare(inst.get_icmp_predicate()?),
            Opcode::FCmp => Kind::CompareFloats(inst.get_fcmp_predicate()?),
            Opcode::Select => Kind::Select,
            Opcode::Or if inst.get_disjoint_flag() == Ok(true) => Kind::Binary(Opcode::Add),
            other => arithmetic(other, &args)?,
        };
        self.define(inst, kind, inst.get_type().try_into().ok()?, args)
    }

    fn call(&mut self, inst: InstructionValue<'c>) -> Option<()> {
        let name = intrinsic_name(inst)?;
        let name = name.rsplit_once('.').map_or(&*name, |(untyped, _)| untyped);
        let kind = match name {
            "assume" | "experimental.noalias.scope" => return Some(()),
            "sadd.with.overflow" => Kind::Checked(Opcode::Add),
            "ssub.with.overflow" => Kind::Checked(Opcode::Sub),
            "smul.with.overflow" => Kind::Checked(Opcode::Mul),
            _ if INTRINSICS.contains(&name) => Kind::Intrinsic(callee(inst)?),
            _ => return None,
        };
        let mut args = arguments(inst);
        if name == "abs" {
            // The least number must give itself, and not poison.
            args[1] = args[1].get_type().const_zero();
        }
        self.define(inst, kind, args[0].get_type(), args)
    }

    fn define(
        &mut self,
        inst: InstructionValue<'c>,
        kind: Kind<'c>,
        ty: BasicTypeEnum<'c>,
        args: Vec<BasicValueEnum<'c>>,
    ) -> Option<()> {
        let args = args.into_iter().map(|arg| self.node(arg)).collect::<Option<_>>()?;
        self.add(kind, ty, args).and_then(|node| self.name(inst, node))
    }

    fn byte_type(&self) -> BasicTypeEnum<'c> {
        self.found.header.get_context().i8_type().into()
    }

    fn name(&mut self, inst: InstructionValue<'c>, node: Node) -> Option<()> {
        self.nodes.insert(inst.as_any_value_enum().try_into().ok()?, node);
        Some(())
    }

    fn half_of_checked(&mut self, inst: InstructionValue<'c>, pair: BasicValueEnum<'c>) -> Option<()> {
        let mut node = *self.nodes.get(&pair)?;
        if inst.get_indices() == [1] {
            let never = self.found.header.get_context().bool_type().const_zero().as_basic_value_enum();
            node = self.add(Kind::Outside(never), never.get_type(), Vec::new())?;
            self.asks_overflow.push(node);
        }
        self.name(inst, node)
    }

    fn branch(&mut self, block: BasicBlock<'c>, test: Option<BasicValueEnum<'c>>) -> Option<()> {
        let (targets, mut test) = (targets(block), test.map_or(Some(None), |test| self.node(test).map(Some))?);
        if let Some(leaving) = targets.iter().position(|&next| self.position(next).is_none()) {
            let (test, stays, stops) = (test.take()?, leaving == 1, stops(targets[leaving]));
            self.found.exits.push(Exit { test, stays, stops, asks_overflow: self.asks_overflow.contains(&test) });
        }
        let onward = targets.iter().filter_map(|&next| self.position(next)).collect();
        let read = self.found.blocks.last_mut()?;
        (read.onward, read.test) = (onward, test);
        Some(())
    }
}

fn arithmetic<'c>(opcode: Opcode, args: &[BasicValueEnum]) -> Option<Kind<'c>> {
    use Opcode::*;
    Some(match opcode {
        Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | FAdd | FSub | FMul | FDiv => Kind::Binary(opcode),
        SDiv | UDiv | SRem | URem if args[1].is_int_value() => {
            (args[1].into_int_value().get_sign_extended_constant()? > 0).then_some(Kind::Binary(opcode))?
        }
        SExt | ZExt | Trunc | SIToFP | UIToFP | FPExt | FPTrunc | BitCast => Kind::Cast(opcode),
        _ => return None,
    })
}

/// Not for the call of an intrinsic that takes metadata.
pub(super) fn operands(inst: InstructionValue) -> impl Iterator<Item = BasicValueEnum> {
    inst.get_operands().flatten().filter_map(|operand| operand.value())
}

fn arguments(call: InstructionValue) -> Vec<BasicValueEnum> {
    operands(call).take(call.get_num_operands() as usize - 1).collect()
}

/// Without its `llvm.`.
pub(super) fn intrinsic_name(inst: InstructionValue) -> Option<String> {
    Some(callee(inst)?.get_name().to_str().ok()?.strip_prefix("llvm.")?.into())
}

fn callee(inst: InstructionValue) -> Option<FunctionValue> {
    CallSiteValue::try_from(inst).ok()?.get_called_fn_value()
}

/// For a branch, where it goes if its test holds comes first.
fn targets(block: BasicBlock) -> Vec<BasicBlock> {
    let operands = block.get_terminator().into_iter().flat_map(|end| end.get_operands()).flatten();
    let mut targets: Vec<_> = operands.filter_map(|operand| operand.block()).collect();
    targets.reverse();
    targets
}

/// Whether the block, perhaps with the one that it jumps to, only makes a call with constants that never returns.
fn stops(block: BasicBlock) -> bool {
    let blocks = if let [next] = targets(block)[..] { vec![block, next] } else { vec![block] };
    let is_fixed = |value: BasicValueEnum| match value.as_instruction_value() {
        Some(inst) => inst.get_opcode() == Opcode::Phi && operands(inst).all(is_constant),
        None => is_constant(value),
    };
    let insts = blocks.iter().flat_map(|block| block.get_instructions());
    let work: Vec<_> = insts.filter(|inst| !matches!(inst.get_opcode(), Opcode::Phi | Opcode::Br)).collect();
    let &[call, end] = &work[..] else { return false };
    let is_plain_call = callee(call).is_some_and(|callee| callee.get_intrinsic_id() == 0);
    is_plain_call && end.get_opcode() == Opcode::Unreachable && arguments(call).into_iter().all(is_fixed)
}

fn is_ordinary(access: InstructionValue) -> bool {
    access.get_volatile() == Ok(false) && access.get_atomic_ordering() == Ok(AtomicOrdering::NotAtomic)
}

fn is_constant(value: BasicValueEnum) -> bool {
    match value {
        BasicValueEnum::IntValue(int) => int.is_constant_int(),
        BasicValueEnum::FloatValue(float) => float.is_const(),
        BasicValueEnum::PointerValue(pointer) => pointer.is_const(),
        _ => false,
    }
}
