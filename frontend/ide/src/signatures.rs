//! Describes the call that the cursor is in, and says which argument is being written.
//!
//! The call is found in the lossless tree, because one that is being typed often lacks its closing bracket.

use std::ops::Range;

use bide_syntax::{FileId, Kind, Span, SyntaxNode, SyntaxToken};
use bide_types::ty::TyKind;
use bide_types::{Program, Symbol};

use crate::declarations::{NameKind, declaration};
use crate::names::{self, Enclosing, Name};
use crate::{Snapshot, skip_blanks_back};

pub struct Signature {
    pub label: String,
    /// Where in the label each parameter is. The receiver of `value.method(…)` is not among them.
    pub params: Vec<Range<usize>>,
    /// The position of the argument at the cursor, which may be past the last parameter.
    pub active: usize,
    pub doc: String,
}

impl Snapshot {
    pub fn signature(&self, file: FileId, offset: u32) -> Option<Signature> {
        let program = self.program();
        let args = arguments_at(&bide_syntax::parse(file, program.sources.text(file)).tree.syntax(), offset)?;
        let callee = args.parent()?.first_child()?;
        let name = meaning(program, file, &callee);
        let found = name.as_ref().and_then(|name| declaration(program, name.definition?));
        let (label, params, skipped, doc) = match found {
            Some(found) if matches!(found.kind, NameKind::Function | NameKind::Method | NameKind::Variant) => {
                let has_receiver = found.kind == NameKind::Method && !is_named_through_type(program, file, &callee);
                let doc = name.and_then(|name| name.doc(program, &found)).unwrap_or_default();
                (found.signature, found.params, usize::from(has_receiver), doc)
            }
            found => {
                let (label, params) = of_value(program, span_of(file, &callee))?;
                (label, params, 0, found.map_or("", |found| found.doc))
            }
        };
        let params = locate(&label, &params).split_off(skipped);
        let is_passed =
            |comma: &SyntaxToken| comma.kind() == Kind::Comma && u32::from(comma.text_range().end()) <= offset;
        let mut active = args.children_with_tokens().filter_map(|child| child.into_token()).filter(is_passed).count();
        if params.last().is_some_and(|last| &label[last.clone()] == "...") {
            active = active.min(params.len() - 1);
        }
        Some(Signature { label, params, active, doc: doc.to_owned() })
    }
}

/// The arguments of the innermost call around `offset`. A block inside a call, such as a closure's, hides that call.
fn arguments_at(tree: &SyntaxNode, offset: u32) -> Option<SyntaxNode> {
    let previous = skip_blanks_back(tree.token_at_offset(offset.into()).left_biased())?;
    let is_open = |node: &SyntaxNode| {
        let is_closed = node.last_child_or_token().is_some_and(|last| last.kind().is_closer());
        !is_closed || offset < node.text_range().end().into()
    };
    let is_call =
        |node: &SyntaxNode| node.kind() == Kind::Args && node.parent().is_some_and(|it| it.kind() == Kind::CallExpr);
    let mut around = previous.parent_ancestors().filter(is_open);
    around.find(|node| is_call(node) || node.kind() == Kind::Block).filter(is_call)
}

/// What the last name of `a`, `a.b` or `a.b[T]` means.
fn meaning(program: &Program, file: FileId, expr: &SyntaxNode) -> Option<Name> {
    let path = without_brackets(expr).filter(|it| matches!(it.kind(), Kind::NameExpr | Kind::FieldExpr))?;
    names::find(program, file, path.last_token()?.text_range().start().into())
}

fn without_brackets(expr: &SyntaxNode) -> Option<SyntaxNode> {
    if expr.kind() == Kind::IndexExpr { expr.first_child() } else { Some(expr.clone()) }
}

/// Whether a method is called as `Type.method(value)`, with its receiver among the arguments.
fn is_named_through_type(program: &Program, file: FileId, callee: &SyntaxNode) -> bool {
    let base = without_brackets(callee).and_then(|path| meaning(program, file, &path.first_child()?));
    base.is_some_and(|base| match base.symbol {
        Symbol::TypeParameter | Symbol::BuiltInType => true,
        Symbol::Declared(name) => declaration(program, name).is_some_and(|found| {
            matches!(found.kind, NameKind::Struct | NameKind::Enum | NameKind::Trait | NameKind::Alias)
        }),
        _ => false,
    })
}

/// The type and the parameters of a function that is a value, such as a closure in a variable or a field.
fn of_value(program: &Program, span: Span) -> Option<(String, Vec<String>)> {
    let enclosing = Enclosing::at(program, span)?;
    let ty = enclosing.innermost(span, |expr| expr.span == span)?.ty;
    let TyKind::Fn(params, ..) = ty.kind() else { return None };
    let params = params.iter().map(|&(mode, ty)| format!("{}{}", mode.prefix(), enclosing.show(ty)));
    Some((enclosing.show(ty), params.collect()))
}

/// Finds the parameters in a signature, which has them in parentheses with a comma and a space between them.
fn locate(label: &str, params: &[String]) -> Vec<Range<usize>> {
    let mut next = label.find(&format!("({})", params.join(", "))).map_or(label.len(), |at| at + 1);
    let range = |param: &String| {
        let range = next.min(label.len())..(next + param.len()).min(label.len());
        next += param.len() + ", ".len();
        range
    };
    params.iter().map(range).collect()
}

fn span_of(file: FileId, node: &SyntaxNode) -> Span {
    Span { file, start: node.text_range().start().into(), end: node.text_range().end().into() }
}
