//! Finds the variables that a body may read before it has set them.
//!
//! From each read that its own block does not satisfy, the search goes backward until it meets an assignment. So its
//! time is the total length of the live ranges, and it needs no set for each block.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::{BlockId, Body, Value, Var};

pub struct UnsetRead {
    pub var: Var,
    pub block: BlockId,
}

/// The blocks in which one variable is set, and those that read it before any assignment of their own.
#[derive(Clone, Default)]
struct Mentions {
    assignments: SmallVec<[BlockId; 2]>,
    exposed_reads: SmallVec<[BlockId; 2]>,
}

impl<O> Body<O> {
    /// Gives a read of each variable that some path from the entry leaves unset, apart from those in `may_be_unset`.
    pub fn unset_reads(&self) -> Vec<UnsetRead> {
        let mut predecessors: SecondaryMap<BlockId, SmallVec<[BlockId; 2]>> = SecondaryMap::new();
        for (id, block) in &self.blocks {
            block.end.targets().for_each(|target| predecessors[target].push(id));
        }
        // The last variable for which the search need not look at the end of each block again.
        let mut settled: SecondaryMap<BlockId, Option<Var>> = SecondaryMap::with_capacity(self.blocks.len());
        let (mut found, mut work) = (Vec::new(), Vec::new());
        for (var, mentions) in self.mentions().iter().filter(|&(var, _)| !self.may_be_unset.contains(var)) {
            mentions.assignments.iter().for_each(|&block| settled[block] = Some(var));
            let mut reaches_entry = |read: BlockId| {
                work.clear();
                work.push(read);
                while let Some(block) = work.pop() {
                    if block.index() == 0 {
                        return true;
                    }
                    work.extend(predecessors[block].iter().filter(|&&from| settled[from].replace(var) != Some(var)));
                }
                false
            };
            let unset = mentions.exposed_reads.iter().find(|&&read| reaches_entry(read));
            found.extend(unset.map(|&block| UnsetRead { var, block }));
        }
        found
    }

    fn mentions(&self) -> SecondaryMap<Var, Mentions> {
        let mut all: SecondaryMap<Var, Mentions> = SecondaryMap::with_capacity(self.vars.len());
        self.params.iter().for_each(|&param| all[param].assignments.push(BlockId::new(0)));
        for (id, block) in &self.blocks {
            let is_noted = |blocks: &[BlockId]| blocks.last() == Some(&id);
            let read = |all: &mut SecondaryMap<Var, Mentions>, value: Value| {
                if let Value::Var(var) = value
                    && !is_noted(&all[var].assignments)
                    && !is_noted(&all[var].exposed_reads)
                {
                    all[var].exposed_reads.push(id);
                }
            };
            for inst in &block.insts {
                inst.args.iter().for_each(|&arg| read(&mut all, arg));
                for &result in &inst.results {
                    if !is_noted(&all[result].assignments) {
                        all[result].assignments.push(id);
                    }
                }
            }
            block.end.operands().for_each(|value| read(&mut all, value));
        }
        all
    }
}
