//! Divides a very long function into pieces, since a back end takes far more than linear time in a function's length.
//!
//! ```text
//! function:  next = the entry;  loop { next = piece[next >> 32](state, next) }  until next is a way out
//! piece:     switch next { each of the blocks at which it can be entered }
//! ```
//!
//! A piece is a run of blocks in topological order, so control only passes to later pieces and no loop is divided. The
//! `state` is a slot of the function. It holds all the other slots, and the variables that several pieces mention.
//! The calls of pieces have no trail, so traces do not show them.

use bide_lir::{BinaryOp, BlockId, Convention, End, FuncId, Hint, Type, Value, Var};
use cranelift_entity::SecondaryMap;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::memory::Area;
use crate::ir::rewrite::{Component, Renaming, compact, components, entry, mentioned_vars, retarget, successors};
use crate::ir::{Block, Body, Cursor, Func, Kind, Op, Program, Stored, int, signature};

/// A function is divided if it has more instructions than this outside its largest loop. Up to here the back ends are
/// nearly linear, and inlining alone does not make a function so long.
const LONGEST_WHOLE_FUNCTION: usize = 6000;
/// The same for a function whose paths are all short, such as one big `match`. A call of it does so little that the
/// calls of its pieces would show, so it is divided only when the back ends would be very slow.
const LONGEST_WIDE_FUNCTION: usize = 50_000;
/// The length at which a piece ends. It takes so long to run that its call costs nothing beside it.
const PIECE_LENGTH: usize = 1000;
/// In the number of a way into a piece, the number of the piece lies above this many bits.
const ENTRANCE_BITS: u32 = 32;

struct Piece {
    blocks: Vec<BlockId>,
    /// The blocks that other pieces lead to.
    entrances: IndexSet<BlockId, FxBuildHasher>,
    /// The variables that its loops mention. It loads these when it starts and stores them when it ends.
    looping: IndexSet<Var, FxBuildHasher>,
}

/// All that is decided before any piece is written.
struct Division {
    /// The last one holds the function's ways out, and stays in the function.
    pieces: Vec<Piece>,
    piece_of: SecondaryMap<BlockId, usize>,
    state: Area,
}

/// Divides the function if it is too long.
pub(super) fn divide(program: &mut Program, id: FuncId) {
    let func = &mut program.funcs[id];
    // A debugger looks for a function's variables in the frame of that function.
    if program.folder.is_some() || func.body.blocks.values().map(length).sum::<usize>() <= LONGEST_WHOLE_FUNCTION {
        return;
    }
    compact(func, entry());
    if !is_worth_dividing(&func.body) {
        return;
    }
    let (mut source, name, repeats) = (std::mem::take(&mut func.body), func.name.clone(), func.repeats);
    let _activity = bide_support::activity::function(|| name.clone());
    shorten_blocks(&mut source);
    let ways_out = join_ways_out(&mut source);
    let mut division = Division::of(&source, ways_out);
    let mut callees = Vec::new();
    for index in 0..division.pieces.len() - 1 {
        let signature = signature(Convention::Plain, &[Type::Ptr, Type::I64], &[Type::I64]);
        let mut piece = Func::new(format!("{name}#piece{index}"), Kind::Plain, signature);
        let has_loop = !division.pieces[index].looping.is_empty();
        piece.hint = if repeats || has_loop { Hint::Piece { has_loop } } else { Hint::Once };
        piece.body = division.write_piece(&mut source, index);
        callees.push(program.funcs.push(piece));
    }
    let start = division.write_dispatch(&mut source, &callees);
    program.funcs[id].body = source;
    compact(&mut program.funcs[id], start);
}

fn is_worth_dividing(body: &Body) -> bool {
    let (mut total, mut largest_loop, mut longest_path) = (0, 0, 0);
    // The length of the longest path to each block, with each loop on it counted once.
    let mut before: SecondaryMap<BlockId, usize> = SecondaryMap::new();
    for component in components(body, |block| successors(body, block)) {
        let length = component_length(body, &component);
        let path = length + component.blocks.iter().map(|&block| before[block]).max().unwrap_or(0);
        for next in component.blocks.iter().flat_map(|&block| successors(body, block)) {
            before[next] = before[next].max(path);
        }
        (total, longest_path) = (total + length, longest_path.max(path));
        largest_loop = largest_loop.max(if component.is_loop { length } else { 0 });
    }
    let is_wide = longest_path < 2 * PIECE_LENGTH;
    total - largest_loop > if is_wide { LONGEST_WIDE_FUNCTION } else { LONGEST_WHOLE_FUNCTION }
}

fn length(block: &Block) -> usize {
    block.insts.len() + 1
}

fn component_length(body: &Body, component: &Component) -> usize {
    component.blocks.iter().map(|&block| length(&body.blocks[block])).sum()
}

/// Splits the blocks that are too long to end a piece soon after it is full.
fn shorten_blocks(body: &mut Body) {
    const LONGEST_BLOCK: usize = PIECE_LENGTH / 4;
    for id in body.blocks.keys() {
        while let Some(kept) = body.blocks[id].insts.len().checked_sub(LONGEST_BLOCK).filter(|&kept| kept > 0) {
            let next = body.blocks.next_key();
            let block = &mut body.blocks[id];
            let (insts, end) = (block.insts.split_off(kept), std::mem::replace(&mut block.end, End::Jump(next)));
            let cold = block.cold;
            body.blocks.push(Block { insts, end, cold });
        }
    }
}

/// Makes all returns go through one new block, and all tail calls through another. Gives those blocks.
fn join_ways_out(body: &mut Body) -> Vec<BlockId> {
    let mut joins: IndexMap<bool, (BlockId, Vec<Var>), FxBuildHasher> = IndexMap::default();
    for block in body.blocks.keys() {
        let is_return = match body.blocks[block].end {
            End::Return(_) => true,
            End::TailCall(..) => false,
            _ => continue,
        };
        let operands: Vec<Value> = body.blocks[block].end.operands().collect();
        let (join, vars) = joins.entry(is_return).or_insert_with(|| {
            let mut cursor = Cursor::new(body);
            let vars: Vec<Var> = operands.iter().map(|&operand| cursor.var(cursor.ty(operand))).collect();
            let mut values = vars.iter().map(|&var| Value::Var(var));
            let callee = if is_return { None } else { values.next() };
            cursor.finish(match callee {
                Some(callee) => End::TailCall(callee, values.collect()),
                None => End::Return(values.collect()),
            });
            (cursor.block, vars)
        });
        let mut cursor = Cursor { body, block };
        vars.iter().zip(operands).for_each(|(&var, operand)| cursor.copy(var, operand));
        cursor.finish(End::Jump(*join));
    }
    joins.values().map(|join| join.0).collect()
}

impl Division {
    fn of(body: &Body, ways_out: Vec<BlockId>) -> Division {
        let new_piece = |blocks| Piece { blocks, entrances: IndexSet::default(), looping: IndexSet::default() };
        let (mut pieces, mut room): (Vec<Piece>, usize) = (Vec::new(), 0);
        for component in components(body, |block| successors(body, block)) {
            if ways_out.contains(&component.blocks[0]) {
                continue;
            }
            if room == 0 {
                pieces.push(new_piece(Vec::new()));
                room = PIECE_LENGTH;
            }
            room = room.saturating_sub(component_length(body, &component));
            let piece = pieces.last_mut().expect("there is room in one");
            let in_loop = component.blocks.iter().filter(|_| component.is_loop);
            piece.looping.extend(in_loop.flat_map(|&block| mentioned_vars(&body.blocks[block])));
            piece.blocks.extend(component.blocks);
        }
        pieces.push(new_piece(ways_out));

        let mut piece_of = SecondaryMap::new();
        for (index, piece) in pieces.iter().enumerate() {
            piece.blocks.iter().for_each(|&block| piece_of[block] = index);
        }
        pieces[piece_of[entry()]].entrances.insert(entry());
        let (mut first_piece, mut is_shared) = (SecondaryMap::<Var, Option<usize>>::new(), SecondaryMap::new());
        body.params.iter().for_each(|&param| is_shared[param] = true);
        for (id, block) in &body.blocks {
            for var in mentioned_vars(block) {
                is_shared[var] |= *first_piece[var].get_or_insert(piece_of[id]) != piece_of[id];
            }
            for target in block.end.targets().filter(|&target| piece_of[target] != piece_of[id]) {
                pieces[piece_of[target]].entrances.insert(target);
            }
        }
        let shared = body.vars.keys().filter(|&var| is_shared[var]).map(Stored::Var);
        let state = Area::of(body, shared.chain(body.slots.keys().map(Stored::Slot)), 0);
        Division { pieces, piece_of, state }
    }

    /// The number by which a block is named outside its piece.
    fn number(&self, entrance: BlockId) -> u64 {
        let piece = self.piece_of[entrance];
        let position = self.pieces[piece].entrances.get_index_of(&entrance).expect("an entrance");
        ((piece as u64) << ENTRANCE_BITS) + position as u64
    }

    /// Ends the cursor's block by going to the entrance of this piece that `next` names.
    fn enter(&self, cursor: &mut Cursor, piece: usize, next: Var) {
        let mut cases: Vec<_> = self.pieces[piece].entrances.iter().map(|&block| (self.number(block), block)).collect();
        let end = match cases.pop() {
            None => End::Unreachable,
            Some((_, only)) if cases.is_empty() => End::Jump(only),
            Some((_, last)) => End::Switch(Value::Var(next), cases, last),
        };
        cursor.finish(end);
    }

    /// Completes the piece inside `source`, and then moves it out.
    fn write_piece(&mut self, source: &mut Body, index: usize) -> Body {
        let (mut cursor, mut added) = (Cursor::new(source), IndexMap::<BlockId, BlockId, FxBuildHasher>::default());
        let (start, end) = (cursor.block, cursor.new_block());
        let (state, next) = (cursor.var(Type::Ptr), cursor.var(Type::I64));
        // While the piece is written, the variables of its loops are not in the state.
        let take = |&var: &Var| Some((var, self.state.offsets.remove(&Stored::Var(var))?));
        let held: Vec<(Var, i32)> = self.pieces[index].looping.iter().filter_map(take).collect();
        held.iter().for_each(|&(var, offset)| cursor.load_into(var, Value::Var(state), offset));
        self.enter(&mut cursor, index, next);
        for &block in &self.pieces[index].blocks {
            cursor.body.blocks[block].insts.retain(|inst| !matches!(inst.op, Op::Dead(_) | Op::Undefined));
            self.state.apply(Cursor { body: cursor.body, block }, Value::Var(state));
            let mut way = std::mem::replace(&mut cursor.body.blocks[block].end, End::Unreachable);
            retarget(&mut way, |target| match self.piece_of[target] == index {
                true => target,
                false => *added.entry(target).or_insert_with(|| {
                    cursor.block = cursor.new_block();
                    cursor.body.blocks[cursor.block].cold = cursor.body.blocks[target].cold;
                    cursor.copy(next, Value::Const(Type::I64, self.number(target)));
                    cursor.finish(End::Jump(end));
                    cursor.block
                }),
            });
            cursor.body.blocks[block].end = way;
        }
        cursor.block = end;
        held.iter().for_each(|&(var, offset)| cursor.store(Value::Var(state), offset, Value::Var(var)));
        cursor.finish(End::Return([Value::Var(next)].into_iter().collect()));
        self.state.offsets.extend(held.into_iter().map(|(var, offset)| (Stored::Var(var), offset)));
        let own = self.pieces[index].blocks.iter().copied();
        move_out(source, &[state, next], [start].into_iter().chain(own).chain(added.into_values()).chain([end]))
    }

    /// Writes the loop that calls the pieces, and gives its first block.
    fn write_dispatch(&self, source: &mut Body, callees: &[FuncId]) -> BlockId {
        let (state, params) = (Value::Slot(source.slots.push(self.state.size), 0), source.params.clone());
        let mut cursor = Cursor::new(source);
        let (start, again, next) = (cursor.block, cursor.new_block(), cursor.var(Type::I64));
        self.state.store(&mut cursor, state, &params);
        cursor.copy(next, Value::Const(Type::I64, self.number(entry())));
        cursor.finish(End::Jump(again));
        let mut cases = Vec::new();
        for (index, &callee) in (0..).zip(callees) {
            cursor.block = cursor.new_block();
            cursor.emit(Op::call(callee), [state, Value::Var(next)], [next]);
            cursor.finish(End::Jump(again));
            cases.push((index, cursor.block));
        }
        let leave = cursor.new_block();
        cursor.block = again;
        let piece = cursor.binary(BinaryOp::UShr, Value::Var(next), int(ENTRANCE_BITS));
        cursor.end(End::Switch(piece, cases, leave), leave);
        self.enter(&mut cursor, callees.len(), next);
        for &block in &self.pieces[callees.len()].blocks {
            self.state.apply(Cursor { body: source, block }, state);
        }
        start
    }
}

/// Takes these blocks, which lead only to one another, out of `source` and makes a body of them.
fn move_out(source: &mut Body, params: &[Var], blocks: impl Iterator<Item = BlockId>) -> Body {
    let (mut body, mut numbers) = (Body::default(), FxHashMap::default());
    let take = |id| {
        let block = &mut source.blocks[id];
        (id, Block { insts: std::mem::take(&mut block.insts), ..block.clone() })
    };
    let taken: Vec<(BlockId, Block)> = blocks.map(take).collect();
    let mut renaming = Renaming::new(source);
    body.params = params.iter().map(|&param| renaming.var(&mut body, param)).collect();
    for (id, mut block) in taken {
        renaming.block(&mut body, &mut block);
        numbers.insert(id, body.blocks.push(block));
    }
    body.blocks.values_mut().for_each(|block| retarget(&mut block.end, |target| numbers[&target]));
    body
}
