//! Finds the list literals that are made of constants alone, and so can be data rather than code.

use bide_lir as lir;
use bide_types::hir::{ExprId, ExprKind};

use super::{Builder, literal};
use crate::ir::*;

/// A literal with fewer parts than this is built by code if it holds another list or a recursive enum. As data, those
/// would be shared, so every value of their type would need a count, and the first write to one would copy it.
const SMALLEST_NESTED_TABLE: usize = 100;

/// What has been seen of a literal so far.
#[derive(Default)]
struct Survey {
    parts: usize,
    has_counted_part: bool,
}

impl Builder<'_> {
    /// The items of a list literal as data, if they can be that and it pays.
    pub(super) fn constant_items(&self, items: &[ExprId]) -> Option<Vec<Datum>> {
        // Data is copied out of the executable, and never dropped. Only a value without a destructor allows that.
        if self.types.facts(self.ty(*items.first()?)).observable {
            return None;
        }
        let mut survey = Survey::default();
        let data = self.data(items, &mut survey)?;
        (!survey.has_counted_part || survey.parts >= SMALLEST_NESTED_TABLE).then_some(data)
    }

    fn data(&self, exprs: &[ExprId], survey: &mut Survey) -> Option<Vec<Datum>> {
        exprs.iter().map(|&expr| self.datum(expr, survey)).collect()
    }

    fn datum(&self, expr: ExprId, survey: &mut Survey) -> Option<Datum> {
        let ty = self.ty(expr);
        survey.parts += 1;
        Some(match &self.expr(expr).kind {
            ExprKind::Tuple(parts) => Datum::Aggregate(0, self.data(parts, survey)?),
            ExprKind::Adt { variant, fields } => {
                let is_boxed = self.types.facts(ty).boxed;
                // The address of a box shares its word with a tag, which a linker cannot add.
                if is_boxed && !fields.is_empty() {
                    return None;
                }
                survey.has_counted_part |= is_boxed;
                let mut fields = fields.clone();
                fields.sort_by_key(|field| field.0);
                let parts = fields.iter().map(|field| self.datum(field.1, survey));
                Datum::Aggregate(*variant, parts.collect::<Option<_>>()?)
            }
            ExprKind::List(items) => {
                survey.has_counted_part = true;
                Datum::List(self.data(items, survey)?)
            }
            ExprKind::Bytes(bytes) => {
                survey.has_counted_part = true;
                Datum::List(byte_data(bytes))
            }
            other => Datum::Literal(literal(other, ty)?),
        })
    }
}

pub(super) fn byte_data(bytes: &[u8]) -> Vec<Datum> {
    bytes.iter().map(|&byte| Datum::Literal(Const::Scalar(lir::Type::I8, byte.into()))).collect()
}
