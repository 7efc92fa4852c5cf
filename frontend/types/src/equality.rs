//! Decides what the derived hash of a type may use when the type has an `eq` of its own.
//!
//! Equal values must hash alike. So the hash takes only the fields that `eq` is seen to require equal, and if there
//! are none, all values hash alike: a `Map` of them is then slow, but never wrong.

use crate::Program;
use crate::hir::{BinaryOp, Body, ExprId, ExprKind};
use crate::items::{Callee, FnId, Resolved};
use crate::lang::{LangTrait, TraitMethod};
use crate::ty::{TraitRef, Ty};

pub struct CustomEquality {
    pub eq: FnId,
    /// The path of each field that `eq` compares with `==`, and without which it is false.
    pub fields: Vec<Vec<u32>>,
    /// Whether `eq` does nothing else, so that hashing those fields tells unequal values apart.
    pub is_exact: bool,
}

impl Program {
    /// `None` if the equality of `ty`, which is concrete, is derived.
    pub fn custom_equality(&self, ty: Ty) -> Option<CustomEquality> {
        let declared = Callee { func: self.trait_method(TraitMethod::Eq), args: vec![ty] };
        let Resolved::Function(Callee { func, args }) = self.resolve(&declared) else { return None };
        let body = self.body(func);
        // A `return` could give `true` without making the comparisons after it.
        let returns = body.any(body.value, |expr| matches!(body.exprs[expr].kind, ExprKind::Return(_)));
        let found = CustomEquality { eq: func, fields: Vec::new(), is_exact: !returns };
        let mut reader = Reader { program: self, body, args: &args, found };
        if !returns {
            reader.require(body.value);
        }
        Some(reader.found)
    }
}

/// Reads the body of one instance of `eq`.
struct Reader<'a> {
    program: &'a Program,
    body: &'a Body,
    args: &'a [Ty],
    found: CustomEquality,
}

impl Reader<'_> {
    /// Takes in a condition that must be true for the two values to be equal.
    fn require(&mut self, condition: ExprId) {
        match self.body.exprs[condition].kind {
            ExprKind::Block(_, Some(tail)) => self.require(tail),
            ExprKind::And(left, right) => {
                self.require(left);
                self.require(right);
            }
            ExprKind::Binary(BinaryOp::Eq, left, right) => self.require_equal(left, right),
            ExprKind::Bool(_) => {}
            _ => self.found.is_exact = false,
        }
    }

    fn require_equal(&mut self, left: ExprId, right: ExprId) {
        let exprs = &self.body.exprs;
        if let (ExprKind::Tuple(lefts), ExprKind::Tuple(rights)) = (&exprs[left].kind, &exprs[right].kind) {
            return lefts.iter().zip(rights).for_each(|(&left, &right)| self.require_equal(left, right));
        }
        match self.common_field(left, right) {
            Some(path) => self.found.fields.push(path),
            None => self.found.is_exact = false,
        }
    }

    /// The path of the field, if these are one field of the two parameters and it can be hashed.
    fn common_field(&self, left: ExprId, right: ExprId) -> Option<Vec<u32>> {
        let of_parameter = |place| self.body.field_path(place).filter(|(local, _)| self.body.params.contains(local));
        let ((first, path), (second, other)) = (of_parameter(left)?, of_parameter(right)?);
        let (ty, hash) = (self.body.exprs[left].ty.subst(self.args), self.program.lang_trait(LangTrait::Hash)?);
        let is_common = first != second && path == other && !path.is_empty();
        (is_common && self.program.implements(ty, TraitRef::new(hash, Vec::new()), &[]).is_ok()).then_some(path)
    }
}
