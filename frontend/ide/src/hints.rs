//! Marks each call and drop that can wait.
//!
//! The compiler points at a variable's declaration for its drop, but the wait is at the end of its block.

use bide_passes::Wait;
use bide_syntax::{FileId, Span};
use bide_types::Program;
use bide_types::hir::{Body, ExprKind, For, ForSource, Stmt};
use rustc_hash::FxHashMap;

use crate::diff::Carrier;
use crate::{Snapshot, file_named};

#[derive(Clone)]
pub struct Hint {
    /// The last byte of what the hint follows.
    pub after: Span,
    pub label: String,
    /// Markdown.
    pub explanation: String,
}

impl Snapshot {
    /// While the program has errors, they are those of `sound`, an earlier version, on the lines that are unchanged.
    pub fn hints(&self, file: FileId, sound: Option<&Snapshot>) -> Vec<Hint> {
        let earlier = || {
            let sound = sound?;
            let file = file_named(sound.program(), self.program().sources.name(file))?;
            let carrier = Carrier::new(sound, file, self)?;
            let carry = |hint: Hint| Some(Hint { after: carrier.carry(hint.after)?, ..hint });
            Some(sound.own_hints(file)?.into_iter().filter_map(carry).collect())
        };
        self.own_hints(file).or_else(earlier).unwrap_or_default()
    }

    fn own_hints(&self, file: FileId) -> Option<Vec<Hint>> {
        let all = self.with_checked(|checked| self.hints.get_or_init(|| place(self.program(), checked.waits())))?;
        Some(all.iter().filter(|hint| hint.after.file == file).cloned().collect())
    }
}

fn place(program: &Program, waits: Vec<Wait>) -> Vec<Hint> {
    let mut ends = Ends::default();
    let functions = program.functions.iter().filter(|(_, it)| !it.in_std).map(|(id, _)| program.body(id));
    let globals = program.globals.iter().filter(|(_, it)| !it.in_std).map(|(id, _)| program.global_body(id));
    functions.chain(globals).for_each(|body| ends.add(program, body));
    // Going backwards puts the drops at the end of a block in the order in which they run.
    let mut hints: Vec<_> = waits.iter().rev().map(|wait| (hint(program, &ends, wait), wait.is_drop)).collect();
    hints.sort_by_key(|(hint, is_drop)| (hint.after, *is_drop));
    hints.dedup_by(|(next, _), (kept, _)| {
        let is_same = next.after == kept.after && next.label == kept.label;
        if is_same {
            kept.explanation += &format!("\n\n{}", next.explanation);
        }
        is_same
    });
    hints.into_iter().map(|(hint, _)| hint).collect()
}

fn hint(program: &Program, ends: &Ends, wait: &Wait) -> Hint {
    let span = wait.cause.span;
    let end_in = |ends: &FxHashMap<Span, u32>| ends.get(&span).copied().unwrap_or(span.end);
    let (end, label) = match ends.variables.get(&span) {
        _ if !wait.is_drop => (end_in(&ends.heads), "waits".to_owned()),
        _ if wait.only_unwinding => (end_in(&ends.loops), "drop waits if left early".to_owned()),
        Some(&end) => (end, format!("drop {} waits", program.sources.snippet(span))),
        None => (end_in(&ends.loops), "drop waits".to_owned()),
    };
    let more = match wait {
        Wait { only_unwinding: true, .. } => " Only an error, a cancellation or a dropped generator leads to this.",
        Wait { cancels: true, .. } => " A cancellation can make the frame leave here.",
        _ => "",
    };
    let after = Span { file: span.file, start: end.saturating_sub(1), end };
    let mut explanation = format!("{}.{more}", wait.cause.text);
    explanation.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    Hint { after, label, explanation }
}

#[derive(Default)]
struct Ends {
    /// From the pattern of a `let`, or a parameter, to the end of its block.
    variables: FxHashMap<Span, u32>,
    /// From the keyword of a `for` to the end of its head.
    heads: FxHashMap<Span, u32>,
    /// From the keyword of a `for`, and from its subject, to the end of its body.
    loops: FxHashMap<Span, u32>,
}

impl Ends {
    fn add(&mut self, program: &Program, body: &Body) {
        let end = body.exprs[body.value].span.end;
        self.variables.extend(body.params.iter().map(|&param| (body.locals[param].span, end)));
        for expr in body.exprs.values() {
            match &expr.kind {
                ExprKind::Block(statements, _) => {
                    let patterns = statements.iter().filter_map(|statement| match statement {
                        Stmt::Let(pattern, _) => Some(pattern.span),
                        _ => None,
                    });
                    self.variables.extend(patterns.map(|pattern| (pattern, expr.span.end)));
                }
                ExprKind::For(For { pattern, source, .. }) => {
                    let (ForSource::Sequence { subject, .. } | ForSource::Collection { subject, .. }) = source else {
                        continue;
                    };
                    let before = program.sources.snippet(expr.span.until(pattern.span));
                    let start = expr.span.start + before.rfind("for").unwrap_or(0) as u32;
                    let keyword = Span { start, end: start + "for".len() as u32, ..expr.span };
                    let subject = body.exprs[*subject].span;
                    self.heads.insert(keyword, subject.end);
                    self.loops.extend([(keyword, expr.span.end), (subject, expr.span.end)]);
                }
                _ => {}
            }
        }
    }
}
