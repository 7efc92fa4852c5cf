//! The patterns of lists: testing a list's length and items, and binding them.

use bide_lir::{BinaryOp, Comparison, Op};
use bide_syntax::Diagnostic;
use bide_types::hir::{ListPattern, Pattern, PatternKind};
use bide_types::lang::{Hook, LangType};
use bide_types::ty::Ty;

use super::Builder;
use super::pattern::{Viewer, binds};
use crate::ir::*;
use crate::types::arguments;

impl Builder<'_> {
    fn list_len(&mut self, list: &Place) -> Operand {
        let (len, lent) = (self.temporary(Ty::int()), self.lend(list.clone(), LocalKind::Lent));
        self.call_hook(len, self.place_ty(list), Hook::Len, vec![Operand::Read(lent)]);
        Operand::Read(len)
    }

    /// The index that lies `count` before the end of a list.
    fn before_end(&mut self, list: &Place, count: usize) -> Operand {
        let len = self.list_len(list);
        self.low(Op::Binary(BinaryOp::Sub), [len, Operand::int(count as i64)], Ty::int())
    }

    /// Builds `each` for the items whose patterns are `wanted`, in a list that is long enough.
    fn each_item(
        &mut self,
        pattern: &ListPattern,
        (list, kind): (&Place, LocalKind),
        wanted: fn(&Pattern) -> bool,
        mut each: impl FnMut(&mut Self, &Pattern, Place),
    ) {
        // Only one item at a time may be lent for writing, unless they all come from one loan of the list.
        let items: Vec<_> = pattern.front.iter().chain(&pattern.back).enumerate().filter(|it| wanted(it.1)).collect();
        let index = |&(at, _): &(usize, _)| match at < pattern.front.len() {
            true => Operand::int(at as i64),
            false => self.before_end(list, pattern.named() - at),
        };
        let indices: Vec<Operand> = items.iter().map(index).collect();
        let lent = self.lend(list.clone(), kind);
        let hook = if kind == LocalKind::Mut { Hook::IndexMut } else { Hook::IndexRef };
        let pointers: Vec<Local> = indices.into_iter().map(|index| self.element_pointer(lent, hook, index)).collect();
        for ((_, item), pointer) in items.into_iter().zip(pointers) {
            let element = self.element_at(lent, pointer);
            each(self, item, element.into());
        }
    }

    /// As `test_pattern`.
    pub(super) fn test_list(&mut self, pattern: &ListPattern, list: &Place, mut fail: BlockId) -> BlockId {
        let (len, how) = (self.list_len(list), if pattern.rest.is_some() { Comparison::Ge } else { Comparison::Eq });
        let fits = self.test(how, len, Operand::int(pattern.named() as i64), Ty::int());
        self.require(fits, fail);
        let is_tested = |item: &Pattern| !matches!(item.kind, PatternKind::Wild | PatternKind::Bind(_));
        self.each_item(pattern, (list, LocalKind::Lent), is_tested, |this, item, place| {
            fail = this.test_pattern(item, &place, fail);
        });
        fail
    }

    /// Calls a hook that gives the items between the front and the back of a pattern as a list.
    fn middle(&mut self, pattern: &ListPattern, list: &Place, hook: Hook) -> Local {
        let (ty, end) = (self.place_ty(list), self.before_end(list, pattern.back.len()));
        let end = self.compute(self.types.lang_type(LangType::Option, &[Ty::int()]), Rvalue::Aggregate(1, vec![end]));
        let (middle, lent) = (self.temporary(ty), self.lend(list.clone(), LocalKind::Lent));
        let args = vec![Operand::Read(lent), Operand::int(pattern.front.len() as i64), Operand::Read(end)];
        self.call_hook(middle, ty, hook, args);
        middle
    }

    pub(super) fn view_list(&mut self, pattern: &ListPattern, list: Place, kind: LocalKind, viewer: Viewer) {
        self.each_item(pattern, (&list, kind), binds, |this, item, place| this.bind_views(item, place, kind, viewer));
        let Some(rest) = pattern.rest.as_ref().filter(|rest| binds(rest)) else { return };
        if !self.types.moves(self.place_ty(&list)) {
            let copy = self.middle(pattern, &list, Hook::Slice);
            self.schedule_drop(copy);
            return self.bind_views(rest, copy.into(), kind, viewer);
        }
        if viewer == Viewer::Body {
            let name = self.body.describe(self.types, &list);
            let (reason, help) = self.why_fixed(&list).unwrap_or(("it is not consumed here", "write `..` alone"));
            let error = Diagnostic::error(rest.span, format!("cannot move {name}: {reason}"));
            self.diagnostics.push(error.label("these items cannot be copied, so this takes the list").help(help));
        }
        // A guard only reads, so it is shown the items where they lie.
        let view = self.middle(pattern, &list, Hook::View);
        self.emit(Statement::Forget(view));
        self.bind_views(rest, view.into(), kind, viewer);
    }

    /// As `bind_owned`. The list is taken apart only if something that moves is bound.
    pub(super) fn own_list(&mut self, pattern: &ListPattern, list: Place, takes_apart: bool) {
        if !takes_apart {
            self.each_item(pattern, (&list, LocalKind::Lent), binds, |this, item, at| this.bind_owned(item, at, false));
            if let Some(rest) = pattern.rest.as_ref().filter(|rest| binds(rest)) {
                let copy = self.middle(pattern, &list, Hook::Slice);
                self.schedule_drop(copy);
                self.bind_owned(rest, copy.into(), true);
            }
            return;
        }
        let ty = self.place_ty(&list);
        let whole = self.temporary(ty);
        self.move_into(whole, list);
        self.schedule_drop(whole);
        let mut remove = |from_back: bool| {
            let index = if from_back { self.before_end(&whole.into(), 1) } else { Operand::int(0) };
            let (item, lent) = (self.temporary(arguments(ty)[0]), self.lend(whole.into(), LocalKind::Mut));
            self.call_hook(item, ty, Hook::Remove, vec![Operand::Read(lent), index]);
            self.schedule_drop(item);
            item
        };
        let mut parts: Vec<Local> = pattern.back.iter().map(|_| remove(true)).collect();
        let front: Vec<Local> = pattern.front.iter().map(|_| remove(false)).collect();
        parts.extend(pattern.rest.as_ref().map(|_| whole));
        parts.extend(front.into_iter().rev());
        // Scheduled once more, whatever is not bound goes in the order of the list.
        parts.iter().for_each(|&part| self.schedule_drop(part));
        pattern.parts().zip(parts.into_iter().rev()).for_each(|(item, part)| self.bind_owned(item, part.into(), true));
    }
}
