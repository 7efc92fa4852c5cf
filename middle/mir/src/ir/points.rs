//! Names each instruction of a body, for the analyses that treat statements and the ends of blocks alike.

use super::*;

/// A statement, or the end of a block, whose index is the number of statements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Point {
    pub block: BlockId,
    pub index: usize,
}

/// An `Rvalue::Copy` into a local.
pub struct CopyAt<'b> {
    pub point: Point,
    pub dest: Local,
    pub source: &'b Place,
}

impl Body {
    pub fn points(&self, block: BlockId) -> impl DoubleEndedIterator<Item = Point> + use<> {
        (0..self.blocks[block].statements.len() + 1).map(move |index| Point { block, index })
    }

    pub fn end_point(&self, block: BlockId) -> Point {
        Point { block, index: self.blocks[block].statements.len() }
    }

    pub fn statement_at(&self, point: Point) -> Option<&Statement> {
        self.blocks[point.block].statements.get(point.index).map(|(statement, _)| statement)
    }

    pub fn end_at(&self, point: Point) -> Option<&End> {
        (point == self.end_point(point.block)).then(|| &self.blocks[point.block].end)
    }

    /// Visits the accesses of one instruction in the order in which they happen. That includes a call's write of its result.
    pub fn accesses(&self, point: Point, mut visit: impl FnMut(&Place, Access)) {
        if let Some(statement) = self.statement_at(point) {
            return statement.accesses(visit);
        }
        let end = &self.blocks[point.block].end;
        end.accesses(&mut visit);
        if let Some(call) = end.call() {
            visit(&call.dest.into(), Access::Write);
        }
    }

    /// Returns the copies in these blocks, block by block.
    pub fn copies<'b>(&'b self, blocks: &'b [BlockId]) -> impl Iterator<Item = CopyAt<'b>> {
        blocks.iter().flat_map(|&block| self.points(block)).filter_map(|point| match self.statement_at(point)? {
            Statement::Assign(dest, Rvalue::Copy(source)) => Some(CopyAt { point, dest: dest.whole()?, source }),
            _ => None,
        })
    }
}
