//! Finds the name at a place, and what it means.

use bide_syntax::{FileId, Span};
use bide_types::hir::{Body, Expr, ExprKind, Local, Target};
use bide_types::items::{Callee, FnId, Function, Resolved};
use bide_types::ty::Ty;
use bide_types::{Program, Symbol};

use crate::declarations::{Declaration, declaration, declarations, type_parameter};

pub(crate) struct Name {
    pub span: Span,
    pub symbol: Symbol,
    /// For a trait's method, that of the `impl` if the call's types decide it.
    pub definition: Option<Span>,
    /// Whether this is a call whose types decide which function runs.
    pub is_decided: bool,
}

/// The function or global that a place may lie in: the last whose name starts before it.
pub(crate) struct Enclosing<'p> {
    program: &'p Program,
    function: Option<&'p Function>,
    pub body: &'p Body,
}

/// A cursor just after a name is on it too.
pub(crate) fn find(program: &Program, file: FileId, offset: u32) -> Option<Name> {
    let place = Span { file, start: offset, end: offset };
    let enclosing = Enclosing::at(program, place);
    let local = || {
        let mut locals = enclosing.as_ref()?.body.locals.values();
        let local = locals.find(|local| local.span.contains(place) && is_written(program, local))?;
        Some((local.span, Symbol::Local(local.span)))
    };
    let declared = || {
        let found = declarations(program, file).into_iter().find(|found| found.name.span.contains(place))?;
        Some((found.name.span, Symbol::Declared(found.name.span)))
    };
    let (span, symbol) = program.mention(place).map(|it| (it.span, it.symbol)).or_else(local).or_else(declared)?;
    let decided = match symbol {
        Symbol::Declared(declared) => enclosing.and_then(|it| it.implementation(declared, span)),
        _ => None,
    };
    let definition = match symbol {
        Symbol::Local(declared) | Symbol::Label(declared) => Some(declared),
        Symbol::Declared(declared) => decided.or(Some(declared)),
        Symbol::Module(file) => Some(Span { file, start: 0, end: 0 }),
        Symbol::TypeParameter => type_parameter(&declarations(program, file), program.sources.snippet(span), span),
        Symbol::BuiltInType | Symbol::Constant => None,
    };
    Some(Name { span, symbol, definition, is_decided: decided.is_some() })
}

/// The compiler's own locals have the span of an expression.
pub(crate) fn is_written(program: &Program, local: &Local) -> bool {
    let Span { file, start, end } = local.span;
    !local.is_generated && program.sources.text(file).get(start as usize..end as usize) == Some(&local.name)
}

pub(crate) fn function_declared_at(program: &Program, name: Span) -> Option<FnId> {
    program.functions.iter().find(|(_, function)| function.span == name).map(|(id, _)| id)
}

impl Name {
    /// `found` is its definition. A method of an `impl` has the doc of its trait's, unless it has its own.
    pub fn doc<'p>(&self, program: &'p Program, found: &Declaration<'p>) -> Option<&'p str> {
        match self.symbol {
            Symbol::Declared(named) if found.doc.is_empty() => Some(declaration(program, named)?.doc),
            _ => Some(found.doc),
        }
    }
}

impl<'p> Enclosing<'p> {
    /// Checks the body, if that has not been done.
    pub fn at(program: &'p Program, place: Span) -> Option<Enclosing<'p>> {
        let precedes = |name: Span| name.file == place.file && name.start <= place.start;
        let function = program.functions.iter().filter(|(_, it)| precedes(it.span)).max_by_key(|(_, it)| it.span);
        let global = program.globals.iter().filter(|(_, it)| precedes(it.span)).max_by_key(|(_, it)| it.span);
        Some(match function.filter(|(_, function)| global.is_none_or(|(_, global)| global.span < function.span)) {
            Some((id, function)) => Enclosing { program, function: Some(function), body: program.body(id) },
            None => Enclosing { program, function: None, body: program.global_body(global?.0) },
        })
    }

    pub fn show(&self, ty: Ty) -> String {
        self.program.show(ty, self.function.map_or(&[], |function| &function.generics))
    }

    /// The local that is declared at `name`, written as a parameter is.
    pub fn describe_local(&self, name: Span) -> Option<String> {
        let local = self.body.locals.values().find(|local| local.span == name)?;
        let param = self.function.and_then(|function| function.params.iter().find(|param| param.span == name));
        Some(format!("{}{}: {}", param.map_or("", |param| param.mode.prefix()), local.name, self.show(local.ty)))
    }

    /// The smallest wanted expression that `place` lies in.
    pub fn innermost(&self, place: Span, wanted: impl Fn(&Expr) -> bool) -> Option<&'p Expr> {
        let around = self.body.exprs.values().filter(|expr| expr.span.contains(place) && wanted(expr));
        around.min_by_key(|expr| expr.span.end - expr.span.start)
    }

    /// What `name` stands for, where it names the function that is declared at `declared`.
    pub fn callee(&self, declared: Span, name: Span) -> Option<&'p Callee> {
        let is_declared = |callee: &Callee| self.program.functions[callee.func].span == declared;
        callee_of(self.innermost(name, |expr| callee_of(expr).is_some_and(is_declared))?)
    }

    fn implementation(&self, declared: Span, name: Span) -> Option<Span> {
        let callee = self.callee(declared, name)?;
        let is_concrete = callee.args.first().is_some_and(|ty| !ty.has_params() && !ty.has_unknowns());
        match is_concrete.then(|| self.program.resolve(callee))? {
            Resolved::Function(callee) => Some(self.program.functions[callee.func].span),
            Resolved::Structural(..) | Resolved::Dynamic => None,
        }
    }
}

pub(crate) fn callee_of(expr: &Expr) -> Option<&Callee> {
    match &expr.kind {
        ExprKind::Function(callee) => Some(callee),
        ExprKind::Call(call) | ExprKind::Start(_, call) if let Target::Function(callee) = &call.target => Some(callee),
        _ => None,
    }
}
