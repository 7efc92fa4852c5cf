//! Finds the arms of a `match` that no value reaches.
//!
//! The patterns form a matrix, which is specialised on one column at a time until its first row matches everything
//! that is left; that row's arm is then reachable. Every test is an interval: of numbers, of variants' indices, or of
//! the ids that strings and floats are given here.

use rustc_hash::FxHashMap;

use crate::Program;
use crate::check::domain;
use crate::hir::{Arm, Body, ExprKind, Pattern, PatternKind};
use crate::lang::LangType;
use crate::ty::{Ty, TyKind};

/// The problem is NP-hard, so a search that takes more steps than this gives up and reports nothing.
const MAX_STEPS: usize = 1_000_000;

/// The indices of the arms whose every value is taken by an earlier arm that has no guard.
pub(super) fn hidden_arms(program: &Program, body: &Body, arms: &[Arm]) -> Vec<usize> {
    let reached = vec![false; arms.len()];
    let mut search = Search { program, body, arms, reached, literals: FxHashMap::default(), steps: 0 };
    let row = |arm: usize| Row { arm, columns: vec![Some(&arms[arm].pattern).filter(|pattern| tests(pattern))] };
    search.mark_reached((0..arms.len()).map(row).collect());
    (0..arms.len()).filter(|&arm| !search.reached[arm] && search.steps <= MAX_STEPS).collect()
}

fn tests(pattern: &Pattern) -> bool {
    !matches!(pattern.kind, PatternKind::Wild | PatternKind::Bind(_))
}

#[derive(Clone)]
struct Row<'a> {
    arm: usize,
    /// The patterns that are left, the next one last. `None` matches anything.
    columns: Vec<Option<&'a Pattern>>,
}

/// A row without its next column, and the values that it accepts in that column.
struct Branch<'a> {
    low: i128,
    high: i128,
    fields: Vec<(u32, &'a Pattern)>,
    rest: Row<'a>,
}

#[derive(PartialEq, Eq, Hash)]
enum Literal<'a> {
    Text(&'a [u8]),
    Float(u64),
}

struct Search<'a> {
    program: &'a Program,
    body: &'a Body,
    arms: &'a [Arm],
    reached: Vec<bool>,
    /// The id of each literal that is not an integer.
    literals: FxHashMap<Literal<'a>, i128>,
    steps: usize,
}

impl<'a> Search<'a> {
    fn mark_reached(&mut self, mut rows: Vec<Row<'a>>) {
        self.steps += rows.iter().map(|row| row.columns.len() + 1).sum::<usize>();
        let is_total = |row: &Row| row.columns.iter().all(Option::is_none);
        if let Some(last) = rows.iter().position(|row| is_total(row) && self.arms[row.arm].guard.is_none()) {
            rows.truncate(last + 1);
        }
        let matching = rows.iter().take_while(|row| is_total(row)).count();
        rows.drain(..matching).for_each(|row| self.reached[row.arm] = true);
        if self.steps > MAX_STEPS || rows.iter().all(|row| self.reached[row.arm]) {
            return;
        }
        let ty = rows.iter().find_map(|row| *row.columns.last()?).map(|pattern| pattern.ty);
        let mut branches = Vec::new();
        for mut row in rows {
            self.add_branches(row.columns.pop().flatten(), row, &mut branches);
        }
        self.specialise(&branches, ty);
    }

    /// Tries one value from each piece of the column in which all values are accepted by the same branches.
    fn specialise(&mut self, branches: &[Branch<'a>], ty: Option<Ty>) {
        let values = self.values_of(ty);
        let ends = branches.iter().map(|branch| (branch.low, branch.high)).chain(values.iter().copied());
        let mut cuts: Vec<i128> = ends.flat_map(|(low, high)| [low, high.saturating_add(1)]).collect();
        cuts.retain(|cut| values.iter().any(|(low, high)| (low..=high).contains(&cut)));
        cuts.sort_unstable();
        cuts.dedup();
        let mut by_start: Vec<usize> = (0..branches.len()).collect();
        by_start.sort_by_key(|&index| branches[index].low);
        let (mut waiting, mut active) = (by_start.into_iter().peekable(), Vec::new());
        for cut in cuts {
            if self.steps > MAX_STEPS {
                return;
            }
            active.extend(std::iter::from_fn(|| waiting.next_if(|&index| branches[index].low <= cut)));
            active.retain(|&index| branches[index].high >= cut);
            active.sort_unstable();
            let tested = active.iter().flat_map(|&index| &branches[index].fields);
            let width = tested.map(|&(field, _)| field as usize + 1).max().unwrap_or(0);
            let widen = |&index: &usize| {
                let mut row = branches[index].rest.clone();
                let start = row.columns.len();
                row.columns.resize(start + width, None);
                for &(field, pattern) in branches[index].fields.iter().filter(|(_, pattern)| tests(pattern)) {
                    row.columns[start + width - 1 - field as usize] = Some(pattern);
                }
                row
            };
            self.mark_reached(active.iter().map(widen).collect());
        }
    }

    fn add_branches(&mut self, pattern: Option<&'a Pattern>, rest: Row<'a>, branches: &mut Vec<Branch<'a>>) {
        let mut fields = Vec::new();
        let (low, high) = match pattern.map(|pattern| &pattern.kind) {
            None | Some(PatternKind::Wild | PatternKind::Bind(_)) => (i128::MIN, i128::MAX),
            Some(PatternKind::Or(alternatives)) => {
                return alternatives.iter().for_each(|it| self.add_branches(Some(it), rest.clone(), branches));
            }
            Some(PatternKind::Range(low, high)) => (*low, *high),
            Some(PatternKind::Parts { variant, fields: parts }) => {
                fields.extend(parts.iter().map(|(index, part)| (*index, part)));
                (variant.unwrap_or(0).into(), variant.unwrap_or(0).into())
            }
            // The test is of the length. Items count from either end as if they could never be the same, which can
            // only make more arms seem reachable.
            Some(PatternKind::List(list)) => {
                fields.extend((0..).step_by(2).zip(&list.front).chain((1..).step_by(2).zip(list.back.iter().rev())));
                (list.named() as i128, if list.rest.is_some() { u64::MAX.into() } else { list.named() as i128 })
            }
            Some(PatternKind::Literal(literal)) => {
                let value = self.value_of(&self.body.exprs[*literal].kind);
                (value, value)
            }
        };
        branches.push(Branch { low, high, fields, rest });
    }

    fn value_of(&mut self, literal: &'a ExprKind) -> i128 {
        let key = match literal {
            ExprKind::Int(value) => return *value,
            ExprKind::Bool(value) => return (*value).into(),
            ExprKind::Char(value) => return u32::from(*value).into(),
            ExprKind::Float(value) => Literal::Float(value.to_bits()),
            ExprKind::Str(text) => Literal::Text(text.as_bytes()),
            ExprKind::Bytes(bytes) => Literal::Text(bytes),
            _ => unreachable!("a pattern holds only literals"),
        };
        // The ids lie above every integer, since a column of a type parameter may mix integers and floats.
        let next = i128::from(u64::MAX) + 1 + self.literals.len() as i128;
        *self.literals.entry(key).or_insert(next)
    }

    /// The values of a column, as inclusive intervals. It has no type if nothing tests it.
    fn values_of(&self, ty: Option<Ty>) -> Vec<(i128, i128)> {
        let Some(ty) = ty else { return vec![(0, 0)] };
        let has_literals = [LangType::Str, LangType::List].iter().any(|&it| self.program.lang_args(it, ty).is_some());
        match ty.kind() {
            TyKind::Int(_) | TyKind::Bool | TyKind::Char => domain(ty),
            TyKind::Adt(id, _) if self.program.adts[*id].is_enum => {
                vec![(0, self.program.adts[*id].variants.len() as i128 - 1)]
            }
            TyKind::Adt(..) | TyKind::Tuple(_) if !has_literals => vec![(0, 0)],
            _ if self
                .program
                .lang_args(LangType::List, ty)
                .is_some_and(|args| args[0] != Ty::u8() && !ty.has_params()) =>
            {
                vec![(0, u64::MAX.into())]
            }
            _ => vec![(i128::MIN, i128::MAX)],
        }
    }
}
