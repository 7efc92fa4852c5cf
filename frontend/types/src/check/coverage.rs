//! Finds a value that no pattern of a list matches, by splitting the patterns' rows on one column at a time.

use cranelift_entity::PrimaryMap;

use crate::Program;
use crate::hir::{Expr, ExprId, ExprKind, ListPattern, Pattern, PatternKind};
use crate::lang::LangType;
use crate::ty::{Ty, TyKind};

/// Exhaustiveness is NP-hard, so one search gets this many steps, and `STEPS_PER_ARM` more for each pattern.
const STEPS: usize = 5_000_000;
const STEPS_PER_ARM: usize = 1_000;

pub(super) enum Coverage {
    Complete,
    /// With an example, written as a pattern.
    Misses(String),
    TooComplex,
}

pub(super) fn coverage(program: &Program, exprs: &PrimaryMap<ExprId, Expr>, patterns: &[&Pattern], ty: Ty) -> Coverage {
    if patterns.iter().any(|pattern| !constrains(pattern)) {
        return Coverage::Complete;
    }
    let mut search = Search { program, exprs, steps: STEPS + STEPS_PER_ARM * patterns.len() };
    match search.missing(patterns.iter().map(|&pattern| vec![Some(pattern)]).collect(), &[ty]) {
        _ if search.steps == 0 => Coverage::TooComplex,
        Some(mut example) => Coverage::Misses(example.pop().unwrap_or_default()),
        None => Coverage::Complete,
    }
}

/// The values of a type that ranges can cover, as inclusive intervals.
pub(crate) fn domain(ty: Ty) -> Vec<(i128, i128)> {
    match ty.kind() {
        TyKind::Int(int) => vec![(int.min(), int.max())],
        TyKind::Bool => vec![(0, 1)],
        TyKind::Char => vec![(0, 0xD7FF), (0xE000, u32::from(char::MAX).into())],
        _ => Vec::new(),
    }
}

fn constrains(pattern: &Pattern) -> bool {
    !matches!(pattern.kind, PatternKind::Wild | PatternKind::Bind(_))
}

/// The patterns for the columns that are left, the next one last. `None` matches anything.
type Row<'a> = Vec<Option<&'a Pattern>>;

/// A value for each column, in the same order.
type Example = Vec<String>;

/// The rows, without their next column.
#[derive(Default)]
struct Split<'a> {
    /// Those that match anything in it.
    open: Vec<Row<'a>>,
    /// The others, each with what it asks.
    tests: Vec<(&'a Pattern, Row<'a>)>,
}

impl<'a> Split<'a> {
    fn add(&mut self, head: Option<&'a Pattern>, rest: Row<'a>) {
        match head.filter(|pattern| constrains(pattern)) {
            None => self.open.push(rest),
            Some(Pattern { kind: PatternKind::Or(alternatives), .. }) => {
                alternatives.iter().for_each(|it| self.add(Some(it), rest.clone()))
            }
            Some(pattern) => self.tests.push((pattern, rest)),
        }
    }
}

struct Search<'a> {
    program: &'a Program,
    exprs: &'a PrimaryMap<ExprId, Expr>,
    steps: usize,
}

impl<'a> Search<'a> {
    fn missing(&mut self, rows: Vec<Row<'a>>, columns: &[Ty]) -> Option<Example> {
        self.steps = self.steps.saturating_sub((rows.len() + 1) * (columns.len() + 1));
        if self.steps == 0 || rows.iter().any(|row| !row.iter().flatten().any(|pattern| constrains(pattern))) {
            return None;
        }
        let Some((&ty, rest)) = columns.split_last() else { return Some(Vec::new()) };
        let mut split = Split::default();
        for mut row in rows {
            split.add(row.pop().flatten(), row);
        }
        match ty.kind() {
            TyKind::Never => None,
            TyKind::Adt(id, _) if self.program.adts[*id].variants.is_empty() => None,
            _ if split.tests.is_empty() => self.beyond(split.open, rest, "_".to_owned()),
            _ if matches!(split.tests[0].0.kind, PatternKind::Parts { .. }) => self.by_variant(split, ty, rest),
            _ if let Some(&[item]) = self.program.lang_args(LangType::List, ty) => self.by_length(split, item, rest),
            _ => self.by_interval(split, ty, rest),
        }
    }

    /// Goes on with `value`, which no row tests for, in this column.
    fn beyond(&mut self, open: Vec<Row<'a>>, rest: &[Ty], value: String) -> Option<Example> {
        let mut example = self.missing(open, rest)?;
        example.push(value);
        Some(example)
    }

    fn by_variant(&mut self, split: Split<'a>, ty: Ty, rest: &[Ty]) -> Option<Example> {
        let variants = match ty.kind() {
            TyKind::Adt(id, _) => self.program.adts[*id].variants.len(),
            _ => 1,
        };
        self.steps = self.steps.saturating_sub(variants);
        let mut buckets = vec![Vec::new(); variants];
        for (pattern, row) in split.tests {
            if let PatternKind::Parts { variant, fields } = &pattern.kind {
                buckets[variant.unwrap_or(0) as usize].push((fields, row));
            }
        }
        let is_possible = |variant| !self.field_types(ty, variant).contains(&Ty::never());
        if let Some(absent) = (0..variants).find(|&variant| buckets[variant].is_empty() && is_possible(variant)) {
            let value = self.write_variant(ty, absent, vec!["_".to_owned(); self.field_types(ty, absent).len()]);
            return self.beyond(split.open, rest, value);
        }
        buckets.into_iter().enumerate().find_map(|(variant, bucket)| {
            let types = self.field_types(ty, variant);
            let columns: Vec<_> = rest.iter().chain(types.iter().rev()).copied().collect();
            let widen = |fields: &'a [(u32, Pattern)], mut row: Row<'a>| {
                row.resize(columns.len(), None);
                fields.iter().for_each(|(index, part)| row[columns.len() - 1 - *index as usize] = Some(part));
                row
            };
            let tested = bucket.into_iter().map(|(fields, row)| widen(fields, row));
            let rows = tested.chain(split.open.iter().map(|row| widen(&[], row.clone())));
            let mut example = if self.steps == 0 { None } else { self.missing(rows.collect(), &columns) }?;
            let parts = example.drain(rest.len()..).rev().collect();
            example.push(self.write_variant(ty, variant, parts));
            Some(example)
        })
    }

    /// Takes each length of a list for a variant. From some length on, all are matched alike, so that is the last.
    fn by_length(&mut self, split: Split<'a>, item: Ty, rest: &[Ty]) -> Option<Example> {
        let as_list = |(pattern, row): (&'a Pattern, Row<'a>)| match &pattern.kind {
            PatternKind::List(list) => Some((&**list, row)),
            _ => None,
        };
        let tests: Vec<(&ListPattern, Row)> = split.tests.into_iter().filter_map(as_list).collect();
        let most = |count: fn(&ListPattern) -> usize| tests.iter().map(|test| count(test.0)).max().unwrap_or(0);
        let longest = (most(|list| list.front.len()) + most(|list| list.back.len())).max(most(ListPattern::named) + 1);
        (0..=longest).find_map(|length| {
            let columns = [rest, &vec![item; length]].concat();
            let widen = |front: &'a [Pattern], back: &'a [Pattern], row: &Row<'a>| {
                let between = std::iter::repeat_n(None, length - front.len() - back.len());
                let items = front.iter().map(Some).chain(between).chain(back.iter().map(Some));
                row.iter().copied().chain(items.rev()).collect()
            };
            let fits = |list: &ListPattern| list.named() == length || list.rest.is_some() && list.named() < length;
            let tested =
                tests.iter().filter(|test| fits(test.0)).map(|(list, row)| widen(&list.front, &list.back, row));
            let rows = tested.chain(split.open.iter().map(|row| widen(&[], &[], row)));
            let mut example = if self.steps == 0 { None } else { self.missing(rows.collect(), &columns) }?;
            let items: Vec<_> = example.drain(rest.len()..).rev().collect();
            example.push(format!("[{}]", items.join(", ")));
            Some(example)
        })
    }

    fn field_types(&self, ty: Ty, variant: usize) -> Vec<Ty> {
        match ty.kind() {
            TyKind::Adt(id, args) => {
                self.program.adts[*id].variants[variant].fields.iter().map(|field| field.ty.subst(args)).collect()
            }
            kind => kind.parts().collect(),
        }
    }

    fn write_variant(&self, ty: Ty, variant: usize, parts: Vec<String>) -> String {
        let TyKind::Adt(id, _) = ty.kind() else { return format!("({})", parts.join(", ")) };
        let (adt, variant) = (&self.program.adts[*id], &self.program.adts[*id].variants[variant]);
        let stands_alone = !adt.is_enum || self.program.lang_args(LangType::Option, ty).is_some();
        let name = if stands_alone { variant.name.clone() } else { format!("{}.{}", adt.name, variant.name) };
        match variant.fields.first() {
            None => name,
            Some(first) if first.name == "0" => format!("{name}({})", parts.join(", ")),
            Some(_) => {
                let fields: Vec<_> =
                    variant.fields.iter().zip(parts).map(|(field, part)| format!("{}: {part}", field.name)).collect();
                format!("{name} {{ {} }}", fields.join(", "))
            }
        }
    }

    fn by_interval(&mut self, split: Split<'a>, ty: Ty, rest: &[Ty]) -> Option<Example> {
        let domain = domain(ty);
        if domain.is_empty() {
            return self.beyond(split.open, rest, "_".to_owned());
        }
        let mut tests: Vec<_> =
            split.tests.into_iter().filter_map(|(pattern, row)| Some((self.interval(pattern)?, row))).collect();
        tests.sort_by_key(|(interval, _)| *interval);
        // Between one cut and the next, every value is matched by the same rows.
        let ends = tests.iter().map(|(interval, _)| interval).chain(&domain);
        let mut cuts: Vec<_> = ends.flat_map(|&(low, high)| [low, high + 1]).chain([0]).collect();
        cuts.retain(|cut| domain.iter().any(|(low, high)| (low..=high).contains(&cut)));
        cuts.sort_unstable();
        cuts.dedup();

        let (mut waiting, mut active, mut pieces) = (tests.iter().peekable(), Vec::new(), Vec::new());
        for cut in cuts {
            active.extend(std::iter::from_fn(|| waiting.next_if(|((low, _), _)| *low <= cut)));
            active.retain(|((_, high), _)| *high >= cut);
            self.steps = self.steps.saturating_sub(active.len());
            if self.steps == 0 {
                return None;
            }
            pieces.push((cut, active.clone()));
        }
        let gaps = pieces.iter().filter(|(_, rows)| rows.is_empty()).map(|(cut, _)| *cut);
        if let Some(gap) = gaps.min_by_key(|cut| cut.abs()) {
            return self.beyond(split.open, rest, write_scalar(ty, gap));
        }
        pieces.into_iter().find_map(|(cut, rows)| {
            let rows = rows.into_iter().map(|(_, row)| row).chain(&split.open).cloned();
            if self.steps == 0 { None } else { self.beyond(rows.collect(), rest, write_scalar(ty, cut)) }
        })
    }

    fn interval(&self, pattern: &Pattern) -> Option<(i128, i128)> {
        let value = match pattern.kind {
            PatternKind::Range(low, high) => return Some((low, high)),
            PatternKind::Literal(literal) => match self.exprs[literal].kind {
                ExprKind::Int(value) => value,
                ExprKind::Bool(value) => value.into(),
                ExprKind::Char(value) => u32::from(value).into(),
                _ => return None,
            },
            _ => return None,
        };
        Some((value, value))
    }
}

fn write_scalar(ty: Ty, value: i128) -> String {
    match ty.kind() {
        TyKind::Bool => (value == 1).to_string(),
        TyKind::Char => format!("{:?}", char::from_u32(value as u32).unwrap_or_default()),
        _ => value.to_string(),
    }
}
