//! Describes what is under the cursor.

use bide_syntax::{FileId, Span};
use bide_types::hir::{Expr, ExprKind};
use bide_types::ty::Ty;
use bide_types::{Program, Symbol};

use crate::Snapshot;
use crate::declarations::{Declaration, NameKind, declaration};
use crate::diff::Carrier;
use crate::names::{self, Enclosing, Name};

pub struct Hover {
    pub span: Span,
    /// A signature or a type.
    pub code: String,
    /// Paragraphs of Markdown.
    pub notes: Vec<String>,
}

impl Snapshot {
    /// While the program has errors, effects come from `sound`, an earlier version that had none.
    pub fn hover(&self, file: FileId, offset: u32, sound: Option<&Snapshot>) -> Option<Hover> {
        let program = self.program();
        let Some(name) = names::find(program, file, offset) else { return expression(program, file, offset) };
        let text = program.sources.snippet(name.span);
        let code = match (name.symbol, name.definition) {
            (Symbol::Local(declared), _) => Enclosing::at(program, declared)?.describe_local(declared)?,
            (Symbol::Module(file), _) => format!("import {text}  // {}", program.sources.name(file)),
            (Symbol::Label(_), _) => format!("{text}:"),
            (_, Some(definition)) => return self.declared(&name, declaration(program, definition)?, sound),
            (_, None) => text.to_owned(),
        };
        Some(Hover { span: name.span, code, notes: Vec::new() })
    }

    fn declared(&self, name: &Name, found: Declaration, sound: Option<&Snapshot>) -> Option<Hover> {
        let (program, mut notes) = (self.program(), Vec::new());
        let mut code = signature(program, &found);
        let enclosing = Enclosing::at(program, name.span);
        if found.kind == NameKind::Field
            && let Some(enclosing) = &enclosing
            && let Some(field) = enclosing.innermost(name.span, |expr| matches!(expr.kind, ExprKind::Field(..)))
            && field.span.end == name.span.end
        {
            code = format!("{}: {}", found.name.name, enclosing.show(field.ty));
        }
        if let Some(enclosing) = &enclosing
            && let Some(callee) = enclosing.callee(found.name.span, name.span).filter(|it| !it.args.is_empty())
        {
            let arguments = program.functions[callee.func].generics.iter().zip(&callee.args);
            let arguments: Vec<_> = arguments.map(|(name, &ty)| format!("`{name} = {}`", enclosing.show(ty))).collect();
            notes.push(format!("Here {}.", arguments.join(", ")));
        }
        if matches!(found.kind, NameKind::Function | NameKind::Method) {
            notes.extend(self.effects(found.name.span, Some(name.span), name.is_decided).or_else(|| {
                let sound = sound?;
                let carry = |span: Span| Carrier::new(self, span.file, sound)?.carry(span);
                let effects = sound.effects(carry(found.name.span)?, carry(name.span), name.is_decided)?;
                let gap = if effects.contains('\n') { "\n\n" } else { " " };
                Some(format!("{effects}{gap}(As of the last check with no errors.)"))
            }));
        }
        let doc = name.doc(program, &found)?;
        notes.extend((!doc.is_empty()).then(|| doc.to_owned()));
        let code = if found.owner.is_empty() { code } else { format!("{}\n{code}", found.owner) };
        Some(Hover { span: name.span, code, notes })
    }
}

pub(crate) fn signature(program: &Program, found: &Declaration) -> String {
    match program.globals.iter().find(|(_, global)| global.span == found.name.span) {
        Some((id, _)) => format!("{}: {}", found.signature, program.show(program.global_ty(id), &[])),
        None => found.signature.clone(),
    }
}

/// The type of a literal, a constant, a tuple's part or an operator's result.
fn expression(program: &Program, file: FileId, offset: u32) -> Option<Hover> {
    use ExprKind::*;
    let text = program.sources.text(file).get(offset as usize..)?;
    let next = text.chars().next().filter(|next| !next.is_whitespace())?;
    let place = Span { file, start: offset, end: offset + next.len_utf8() as u32 };
    let enclosing = Enclosing::at(program, place)?;
    let Expr { kind, ty, span } = enclosing.innermost(place, |_| true)?;
    let is_value = matches!(kind, Int(_) | Float(_) | Bool(_) | Char(_) | Str(_) | Bytes(_) | Tuple(_) | List(_));
    let is_result = matches!(kind, Field(..) | Index(..) | Unary(..) | Binary(..) | Start(..) | Closure(_));
    // The checker makes up a `()` for a missing `else`.
    ((is_value || is_result) && *ty != Ty::void()).then(|| Hover {
        span: *span,
        code: enclosing.show(*ty),
        notes: Vec::new(),
    })
}
