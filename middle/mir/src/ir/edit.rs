//! Small edits of a finished body, for the stages that rewrite one.

use bide_support::fit;
use cranelift_entity::EntityRef;

use super::*;

impl Body {
    /// Gives back the room that was kept for the body to grow in.
    pub fn shrink(&mut self) {
        fn fit_map<K: EntityRef, V>(map: &mut PrimaryMap<K, V>) {
            let mut items = Vec::from(std::mem::take(map));
            fit(&mut items);
            *map = items.into();
        }
        fit_map(&mut self.locals);
        fit_map(&mut self.blocks);
        self.blocks.values_mut().for_each(|block| fit(&mut block.statements));
    }

    pub fn new_temporary(&mut self, ty: Ty, kind: LocalKind) -> Local {
        let (role, name, span, parents) = (Role::Variable, String::new(), Span::default(), Default::default());
        self.locals.push(LocalDecl { ty, kind, role, name, span, parents, pinned: false })
    }

    /// Changes what the assignment at `point` stores.
    pub fn replace_rvalue(&mut self, point: Point, value: Rvalue) {
        let Statement::Assign(_, old) = &mut self.blocks[point.block].statements[point.index].0 else {
            unreachable!("only an assignment has an rvalue")
        };
        *old = value;
    }

    /// Adds a statement after the others of a block.
    pub fn append(&mut self, block: BlockId, statement: Statement) {
        let block = &mut self.blocks[block];
        block.statements.push((statement, block.span));
    }

    /// Ends the scope of a temporary as a block begins, so that its memory need not outlast a later wait.
    pub fn end_scope_at(&mut self, block: BlockId, local: Local) {
        let block = &mut self.blocks[block];
        block.statements.insert(0, (Statement::Dead(vec![local]), block.span));
    }

    /// Returns a new block with no statements, which is blamed on the same source as `like`.
    pub fn new_block(&mut self, end: End, like: BlockId) -> BlockId {
        let span = self.blocks[like].span;
        self.blocks.push(Block { statements: Vec::new(), end, span })
    }

    /// Returns an unwind edge for an operation that cannot unwind.
    pub fn impossible_edge(&mut self, like: BlockId) -> Edge {
        Edge { block: self.new_block(End::Unreachable, like), exit: EXIT, merges: false }
    }

    /// Drops a local between the statements of a block and its end, which moves to a new block. The drop must be
    /// unobservable, so that it can neither wait nor throw.
    pub fn drop_before_end(&mut self, block: BlockId, local: Local) {
        let end = std::mem::replace(&mut self.blocks[block].end, End::Unreachable);
        let (next, unwind) = (self.new_block(end, block), self.impossible_edge(block));
        let (style, waits, path) = (DropStyle::default(), Waits::Freely, Path::Held);
        let drop = Drop { place: local.into(), count: None, style, waits, path, next, unwind };
        self.blocks[block].end = End::Drop(Box::new(drop));
    }

    /// The call that ends a block.
    pub fn call_mut(&mut self, block: BlockId) -> &mut Call {
        let End::Call(call) = &mut self.blocks[block].end else { unreachable!("the block ends in a call") };
        call
    }
}
