//! Reads a loop into plain data.
//!
//! No flag or metadata is kept. LLVM has drawn those from the checks, which a kernel leaves out.

use cranelift_entity::{PrimaryMap, entity_impl};
use inkwell::basic_block::BasicBlock;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{
    AnyValue, BasicValueEnum, FunctionValue, InstructionOpcode as Opcode, InstructionValue, PhiValue,
};
use inkwell::{FloatPredicate, IntPredicate};
use rustc_hash::FxHashMap;

use super::inspect::{arguments, callee, intrinsic_name, is_constant, is_ordinary, operands, stops, targets};

const MOST_LOOP_VALUES: usize = 240;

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
    /// Goes round.
    pub last: BasicBlock<'c>,
    /// Each comes after its arguments, unless it is `Carried`.
    pub nodes: PrimaryMap<Node, Def<'c>>,
    /// Each comes before those that it leads to, so the header is first and the last goes round.
    pub blocks: Vec<Block>,
    pub exits: Vec<Exit>,
    /// Whether it starts or ends the life of some memory on the stack.
    pub has_locals: bool,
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
    /// Whether its argument, which is `Checked`, has.
    Overflowed,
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
    /// Whether it is a panic that ends the process, and looks at no memory that the loop can write.
    pub stops: bool,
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

/// Nothing, if it calls a function or does anything else unusual. The header is the first of `blocks`.
pub(super) fn read<'c>(before: BasicBlock<'c>, blocks: &[BasicBlock<'c>]) -> Option<Loop<'c>> {
    let (header, last, (nodes, exits)) = (blocks[0], blocks[blocks.len() - 1], Default::default());
    let found = Loop { before, header, last, nodes, blocks: Vec::new(), exits, has_locals: false };
    let mut this = Reader { found, blocks, nodes: FxHashMap::default() };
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

struct Reader<'a, 'c> {
    found: Loop<'c>,
    blocks: &'a [BasicBlock<'c>],
    nodes: FxHashMap<BasicValueEnum<'c>, Node>,
}

impl<'c> Reader<'_, 'c> {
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
        if !is_scalar || self.found.nodes.len() >= MOST_LOOP_VALUES {
            return None;
        }
        let is_inside = !matches!(kind, Kind::Outside(_));
        let node = self.found.nodes.push(Def { kind, ty, args });
        self.found.blocks.last_mut()?.nodes.extend(is_inside.then_some(node));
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
            "lifetime.start" | "lifetime.end" => {
                self.found.has_locals = true;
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
            node = self.add(Kind::Overflowed, inst.get_type().try_into().ok()?, vec![node])?;
        }
        self.name(inst, node)
    }

    fn branch(&mut self, block: BasicBlock<'c>, test: Option<BasicValueEnum<'c>>) -> Option<()> {
        let (targets, mut test) = (targets(block), test.map_or(Some(None), |test| self.node(test).map(Some))?);
        if let Some(leaving) = targets.iter().position(|&next| self.position(next).is_none()) {
            let (test, stays, stops) = (test.take()?, leaving == 1, stops(targets[leaving]));
            self.found.exits.push(Exit { test, stays, stops });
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
        SExt | ZExt | Trunc | SIToFP | UIToFP | FPExt | FPTrunc | BitCast | IntToPtr => Kind::Cast(opcode),
        _ => return None,
    })
}
