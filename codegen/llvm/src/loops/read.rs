//! Copies a loop out of LLVM's IR into plain data, with one node for each SSA value and each store.
//!
//! Invariant: apart from loads and stores, no node can trap or has a side effect, so a kernel may evaluate it
//! speculatively. Flags such as `nsw` and all metadata are dropped, because LLVM inferred them from the checks, which a
//! kernel leaves out.

use cranelift_entity::{PrimaryMap, entity_impl};
use inkwell::basic_block::BasicBlock;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{
    AnyValue, BasicValueEnum, FunctionValue, InstructionOpcode as Opcode, InstructionValue, PhiValue,
};
use inkwell::{FloatPredicate, IntPredicate};
use rustc_hash::FxHashMap;

use super::inspect::{
    Destination, arguments, callee, destination, intrinsic_name, is_constant, is_ordinary, operands, successors,
};

/// A loop with more values is ignored, which bounds the time spent on planning a kernel.
const MOST_LOOP_VALUES: usize = 240;

/// The LLVM intrinsics that a loop may call: they cannot trap, and they have vector forms.
const INTRINSICS: [&str; 11] =
    ["abs", "smin", "smax", "umin", "umax", "ctpop", "fabs", "sqrt", "floor", "ceil", "trunc"];

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Node(u32);
entity_impl!(Node);

/// An innermost loop. Other files call it the *scalar* loop, to tell it from the loops of its kernel.
pub(super) struct Loop<'c> {
    /// The only block outside the loop that enters it. It has no other successor.
    pub preheader: BasicBlock<'c>,
    pub header: BasicBlock<'c>,
    /// The only block that branches back to the header.
    pub latch: BasicBlock<'c>,
    /// Every node comes after its arguments, unless it is `Carried`.
    pub nodes: PrimaryMap<Node, Def<'c>>,
    /// The blocks are in topological order, so the header is first and the latch is last.
    pub blocks: Vec<Block>,
    pub exits: Vec<Exit>,
    /// Whether the loop starts or ends the lifetime of some memory on the stack.
    pub has_locals: bool,
}

pub(super) struct Def<'c> {
    pub kind: Kind<'c>,
    /// The type of the value, or for a store the type of what it stores.
    pub ty: BasicTypeEnum<'c>,
    pub args: Vec<Node>,
}

pub(super) enum Kind<'c> {
    /// A constant, or a value that is defined outside the loop.
    Invariant(BasicValueEnum<'c>),
    /// A loop-carried value: a phi of the header, with its value in the first iteration. In each later iteration it has
    /// the value that the node's argument had in the one before.
    Carried(PhiValue<'c>, BasicValueEnum<'c>),
    /// A phi of any other block. It has one argument for each of these predecessors.
    Join(Vec<usize>),
    Binary(Opcode),
    /// A signed `Add`, `Sub` or `Mul` whose overflow is tested.
    Checked(Opcode),
    /// Whether the checked operation that is its argument has overflowed.
    Overflowed,
    Compare(IntPredicate),
    CompareFloats(FloatPredicate),
    Cast(Opcode),
    Select,
    /// Its arguments are a pointer and the number of bytes to add to it.
    Offset,
    Intrinsic(FunctionValue<'c>),
    Load,
    /// Its arguments are a pointer and the value to store there.
    Store,
}

pub(super) struct Block {
    pub nodes: Vec<Node>,
    /// The successors inside the loop. If there are two, the first is taken when `test` holds.
    pub successors: Vec<usize>,
    pub test: Option<Node>,
}

/// A branch out of the loop.
pub(super) struct Exit {
    pub test: Node,
    /// The value of `test` for which control stays in the loop.
    pub continues_if: bool,
    pub destination: Destination,
}

impl<'c> Loop<'c> {
    /// Returns the live-in values: the invariants that are not constants, and the initial value of each carried one.
    pub fn inputs(&self) -> impl Iterator<Item = (Node, BasicValueEnum<'c>)> {
        self.nodes.iter().filter_map(|(node, def)| match def.kind {
            Kind::Invariant(value) if !is_constant(value) => Some((node, value)),
            Kind::Carried(_, first) => Some((node, first)),
            _ => None,
        })
    }

    /// Returns each loop-carried node, with its phi and its initial value.
    pub fn carried(&self) -> impl Iterator<Item = (Node, PhiValue<'c>, BasicValueEnum<'c>)> {
        self.nodes.iter().filter_map(|(node, def)| match def.kind {
            Kind::Carried(phi, first) => Some((node, phi, first)),
            _ => None,
        })
    }

    pub fn constant(&self, node: Node) -> Option<i64> {
        let Kind::Invariant(BasicValueEnum::IntValue(value)) = self.nodes[node].kind else { return None };
        value.get_sign_extended_constant()
    }
}

/// Reads the loop that consists of `blocks`, which are in topological order. It returns `None` if the loop calls a
/// function, or has any other instruction that `Kind` cannot express.
pub(super) fn read<'c>(preheader: BasicBlock<'c>, blocks: &[BasicBlock<'c>]) -> Option<Loop<'c>> {
    let (header, latch, (nodes, exits)) = (blocks[0], blocks[blocks.len() - 1], Default::default());
    let scalar = Loop { preheader, header, latch, nodes, blocks: Vec::new(), exits, has_locals: false };
    let mut this = Reader { scalar, blocks, nodes: FxHashMap::default() };
    for block in blocks {
        this.scalar.blocks.push(Block { nodes: Vec::new(), successors: Vec::new(), test: None });
        block.get_instructions().try_for_each(|inst| this.instruction(inst))?;
    }
    for (node, phi, _) in this.scalar.carried().collect::<Vec<_>>() {
        let next = this.node(phi.get_incomings().find(|incoming| incoming.1 != preheader)?.0)?;
        this.scalar.nodes[node].args.push(next);
    }
    Some(this.scalar)
}

struct Reader<'a, 'c> {
    scalar: Loop<'c>,
    blocks: &'a [BasicBlock<'c>],
    nodes: FxHashMap<BasicValueEnum<'c>, Node>,
}

impl<'c> Reader<'_, 'c> {
    fn node(&mut self, value: BasicValueEnum<'c>) -> Option<Node> {
        if !self.nodes.contains_key(&value) {
            let node = self.add(Kind::Invariant(value), value.get_type(), Vec::new())?;
            self.nodes.insert(value, node);
        }
        Some(self.nodes[&value])
    }

    fn add(&mut self, kind: Kind<'c>, ty: BasicTypeEnum<'c>, args: Vec<Node>) -> Option<Node> {
        let is_scalar = match ty {
            BasicTypeEnum::IntType(int) => int.get_bit_width() <= 64,
            other => other.is_float_type() || other.is_pointer_type(),
        };
        if !is_scalar || self.scalar.nodes.len() >= MOST_LOOP_VALUES {
            return None;
        }
        let is_inside = !matches!(kind, Kind::Invariant(_));
        let node = self.scalar.nodes.push(Def { kind, ty, args });
        self.scalar.blocks.last_mut()?.nodes.extend(is_inside.then_some(node));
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
                match phi.get_incomings().find(|incoming| incoming.1 == self.scalar.preheader) {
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
            "lifetime.start" | "lifetime.end" => {
                self.scalar.has_locals = true;
                return Some(());
            }
            "sadd.with.overflow" => Kind::Checked(Opcode::Add),
            "ssub.with.overflow" => Kind::Checked(Opcode::Sub),
            "smul.with.overflow" => Kind::Checked(Opcode::Mul),
            _ if INTRINSICS.contains(&name) => Kind::Intrinsic(callee(inst)?),
            _ => return None,
        };
        let mut args = arguments(inst);
        if name == "abs" {
            // With this flag clear, the absolute value of the least number is that number and not poison.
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
        self.scalar.header.get_context().i8_type().into()
    }

    fn name(&mut self, inst: InstructionValue<'c>, node: Node) -> Option<()> {
        self.nodes.insert(inst.as_any_value_enum().try_into().ok()?, node);
        Some(())
    }

    /// Reads an `extractvalue` from a checked operation, which gives either its result or its overflow flag.
    fn half_of_checked(&mut self, inst: InstructionValue<'c>, pair: BasicValueEnum<'c>) -> Option<()> {
        let mut node = *self.nodes.get(&pair)?;
        if inst.get_indices() == [1] {
            node = self.add(Kind::Overflowed, inst.get_type().try_into().ok()?, vec![node])?;
        }
        self.name(inst, node)
    }

    fn branch(&mut self, block: BasicBlock<'c>, test: Option<BasicValueEnum<'c>>) -> Option<()> {
        let (successors, mut test) = (successors(block), test.map_or(Some(None), |test| self.node(test).map(Some))?);
        if let Some(leaving) = successors.iter().position(|&next| self.position(next).is_none()) {
            let destination = destination(successors[leaving]);
            self.scalar.exits.push(Exit { test: test.take()?, continues_if: leaving == 1, destination });
        }
        let successors = successors.iter().filter_map(|&next| self.position(next)).collect();
        let read = self.scalar.blocks.last_mut()?;
        (read.successors, read.test) = (successors, test);
        Some(())
    }
}

/// Classifies arithmetic and casts. A division is accepted only by a positive constant, since no other is sure not to
/// trap.
fn arithmetic<'c>(opcode: Opcode, args: &[BasicValueEnum]) -> Option<Kind<'c>> {
    use Opcode::*;
    Some(match opcode {
        Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | FAdd | FSub | FMul | FDiv => Kind::Binary(opcode),
        SDiv | UDiv | SRem | URem if args[1].is_int_value() => {
            (args[1].into_int_value().get_sign_extended_constant()? > 0).then_some(Kind::Binary(opcode))?
        }
        SExt | ZExt | Trunc | SIToFP | UIToFP | FPExt | FPTrunc | BitCast | IntToPtr => Kind::Cast(opcode),
        _ => return None,
    })
}
