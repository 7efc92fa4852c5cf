//! Checks one body: resolves its names, infers its types and builds its typed tree, all in one walk.
//!
//! Where the walk needs a type that only a later use reveals, as in `for x in xs { x.f() }; xs.push(a)`, it skips that
//! place and goes on. It then starts again, told what it had learnt about those places by the end.

mod arguments;
mod calls;
mod choices;
mod closures;
mod control;
mod coverage;
mod exprs;
mod finish;
mod foreign;
mod frames;
mod generators;
mod indexing;
mod literals;
mod loops;
mod members;
mod methods;
mod mismatches;
mod names;
mod needs;
mod objects;
mod obligations;
mod operators;
mod options;
mod patterns;
mod places;
pub(crate) mod table;

use bide_syntax::ast::{self, ItemKind, Name};
use bide_syntax::{Diagnostic, FileId, Help, Span};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use self::control::Region;
pub(crate) use self::coverage::domain;
use self::generators::GeneratorState;
use self::needs::Requirement;
use self::obligations::Obligation;
use self::places::{Access, Binding};
use self::table::{Class, Table};
use crate::Program;
use crate::decls::Position;
use crate::hir::{Body, Expr, ExprId, ExprKind, Local, LocalId};
use crate::items::{FnId, GlobalId};
use crate::ty::{MAX_NODES, Mode, TraitRef, Ty};
use crate::written::{TypeScope, too_large};

/// How many times a body may be walked, which keeps the time linear.
const MAX_WALKS: usize = 32;

pub(crate) fn body_syntax(program: &Program, id: FnId) -> Option<&ast::Block> {
    if let Some(function) = program.function_syntax(id) {
        return function.body.as_ref();
    }
    let Position { item, method } = program.fn_info[id].position;
    match &program.syntax(program.functions[id].span.file).items[item].kind {
        ItemKind::Test(test) => Some(&test.body),
        kind => kind.named_fields().get(method)?.default.as_ref(),
    }
}

pub(crate) fn function(program: &Program, id: FnId) -> Body {
    let (function, info, block) = (&program.functions[id], &program.fn_info[id], body_syntax(program, id));
    let self_ty = program.self_ty(info.owner);
    let item = &program.syntax(function.span.file).items[info.position.item];
    let is_default = matches!(item.kind, ItemKind::Struct(_) | ItemKind::Enum(_));
    let context = Context {
        file: function.span.file,
        generics: &function.generics,
        bounds: &info.bounds,
        self_ty,
        subject: if is_default { Subject::Default } else { Subject::Function(id) },
    };
    let mut body = settle(program, context, |checker| {
        let params = function.params.iter().map(|param| {
            let access = if matches!(param.mode, Mode::Mut | Mode::Own) { Access::Writable } else { Access::Parameter };
            checker.declare(param.name.as_str().into(), param.span, param.ty, access)
        });
        let params = params.collect();
        let value = match block {
            Some(block) if function.is_generator => checker.generator_body(id, block),
            Some(block) => checker.check_block(block, function.result),
            None => checker.error(function.span),
        };
        (params, value)
    });
    if program.is_derived(function.span.file) {
        crate::derive::drop_consequences(program, &mut body.diagnostics);
    }
    body
}

pub(crate) fn global(program: &Program, id: GlobalId) -> Body {
    let (file, info) = (program.globals[id].span.file, &program.global_info[id]);
    let ItemKind::Global(global) = &program.syntax[file.0 as usize].items[info.item].kind else {
        unreachable!("not a global")
    };
    let context = Context { file, generics: &[], bounds: &[], self_ty: None, subject: Subject::Global(id) };
    settle(program, context, |checker| {
        let value = match info.annotation {
            Some(ty) => {
                let value = checker.check(&global.value, ty);
                checker.typed_as(value, ty)
            }
            None => checker.infer(&global.value, None),
        };
        (Vec::new(), value)
    })
}

/// Walks a body until a walk teaches nothing new.
fn settle(program: &Program, context: Context, walk: impl Fn(&mut Checker) -> (Vec<LocalId>, ExprId)) -> Body {
    let mut hints = FxHashMap::default();
    let mut walks = 1;
    loop {
        let mut checker = Checker::new(program, context, hints);
        let (params, value) = walk(&mut checker);
        checker.force_obligations();
        if walks == MAX_WALKS || !checker.learn() {
            return checker.finish(params, value);
        }
        hints = checker.hints;
        walks += 1;
    }
}

#[derive(Clone, Copy)]
struct Context<'p> {
    file: FileId,
    generics: &'p [String],
    bounds: &'p [Vec<TraitRef>],
    self_ty: Option<Ty>,
    subject: Subject,
}

#[derive(Clone, Copy)]
enum Subject {
    Function(FnId),
    Global(GlobalId),
    /// The default of a field.
    Default,
}

/// A place that was skipped because its type was not known well enough.
struct Stuck {
    span: Span,
    ty: Ty,
    /// The template of `ty` at that moment.
    before: Ty,
    /// What to assume if nothing else decides it.
    guess: Option<Ty>,
}

struct Checker<'p> {
    program: &'p Program,
    context: Context<'p>,
    table: Table,
    exprs: PrimaryMap<ExprId, Expr>,
    locals: PrimaryMap<LocalId, Local>,
    bindings: PrimaryMap<LocalId, Binding>,
    in_scope: FxHashMap<Name, LocalId>,
    /// For each declaration in the open scopes, what its name meant before.
    shadowed: Vec<(Name, Option<LocalId>)>,
    regions: Vec<Region>,
    is_unsafe: bool,
    generator: Option<GeneratorState>,
    requirements: Vec<Requirement>,
    obligations: Vec<Obligation>,
    /// The value inside the option of the `?.` whose chain is about to be checked.
    present: Option<ExprId>,
    /// Templates of the types at places where earlier walks were stuck.
    hints: FxHashMap<Span, Ty>,
    stuck: Vec<Stuck>,
    errors: Vec<Diagnostic>,
    reported_overflow: bool,
}

impl<'p> Checker<'p> {
    fn new(program: &'p Program, context: Context<'p>, hints: FxHashMap<Span, Ty>) -> Self {
        Checker {
            program,
            context,
            table: Table::new(context.bounds.iter().map(|bounds| needs::class_of(program, bounds)).collect()),
            exprs: PrimaryMap::new(),
            locals: PrimaryMap::new(),
            bindings: PrimaryMap::new(),
            in_scope: FxHashMap::default(),
            shadowed: Vec::new(),
            regions: Vec::new(),
            is_unsafe: program.unsafe_core.contains(&context.file),
            generator: None,
            requirements: Vec::new(),
            obligations: Vec::new(),
            present: None,
            hints,
            stuck: Vec::new(),
            errors: Vec::new(),
            reported_overflow: false,
        }
    }

    /// The type of `expr`, with whatever earlier walks learnt about it.
    fn hinted(&mut self, expr: ExprId) -> Ty {
        let Expr { ty, span, .. } = self.exprs[expr];
        self.apply_hint(ty, span)
    }

    fn apply_hint(&mut self, ty: Ty, span: Span) -> Ty {
        if let Some(&hint) = self.hints.get(&span) {
            let hint = self.table.instantiate(hint);
            self.table.unify(ty, hint);
        }
        self.table.shallow(ty)
    }

    /// The type of `expr`, if its outermost part is known. If not, either the walk is stuck here or there has been an
    /// error, and `skipped` gives a stand-in for the expression that needed it.
    fn known(&mut self, expr: ExprId, guess: Option<Ty>) -> Option<Ty> {
        let mut ty = self.hinted(expr);
        if self.table.open(ty) == Some(Class::Any) {
            self.solve_obligations();
            ty = self.table.shallow(ty);
        }
        if self.table.open(ty) == Some(Class::Any) {
            self.get_stuck(ty, self.exprs[expr].span, guess);
            return None;
        }
        (!ty.is_error()).then_some(ty)
    }

    fn get_stuck(&mut self, ty: Ty, span: Span, guess: Option<Ty>) {
        let before = self.table.template(ty);
        self.stuck.push(Stuck { span, ty, before, guess });
    }

    fn skipped(&mut self, operand: ExprId, span: Span) -> ExprId {
        let ty = if self.ty(operand).is_error() { Ty::error() } else { self.fresh() };
        self.alloc(ExprKind::Error, ty, span)
    }

    /// Records what this walk found out about the places where it was stuck, and says whether that was anything.
    fn learn(&mut self) -> bool {
        self.record_hints() || {
            for index in 0..self.stuck.len() {
                if let Stuck { ty, guess: Some(guess), .. } = self.stuck[index] {
                    self.table.unify(ty, guess);
                }
            }
            self.record_hints()
        }
    }

    fn record_hints(&mut self) -> bool {
        let mut learnt = false;
        for stuck in &self.stuck {
            let now = self.table.template(stuck.ty);
            // An error in a hint could silence the very message that caused it.
            if now != stuck.before && !now.contains(Ty::error()) {
                learnt |= self.hints.insert(stuck.span, now) != Some(now);
            }
        }
        learnt
    }

    fn alloc(&mut self, kind: ExprKind, mut ty: Ty, span: Span) -> ExprId {
        if ty.nodes() > MAX_NODES {
            (ty, self.table.overflowed) = (Ty::error(), true);
        }
        self.report_overflow(span);
        self.exprs.push(Expr { kind, ty, span })
    }

    fn report_overflow(&mut self, span: Span) {
        if self.table.overflowed && !self.reported_overflow {
            self.reported_overflow = true;
            self.errors.push(too_large(span));
        }
    }

    /// An expression that is of type `ty` even if `value` is `never`.
    fn typed_as(&mut self, value: ExprId, ty: Ty) -> ExprId {
        if self.diverges(value) {
            self.alloc(ExprKind::Block(Vec::new(), Some(value)), ty, self.exprs[value].span)
        } else {
            value
        }
    }

    fn error(&mut self, span: Span) -> ExprId {
        self.alloc(ExprKind::Error, Ty::error(), span)
    }

    fn fail(&mut self, error: Diagnostic) -> ExprId {
        let span = error.span;
        self.errors.push(error);
        self.error(span)
    }

    fn fresh(&mut self) -> Ty {
        self.table.fresh(Class::Any)
    }

    fn ty(&mut self, expr: ExprId) -> Ty {
        self.table.shallow(self.exprs[expr].ty)
    }

    fn diverges(&mut self, expr: ExprId) -> bool {
        self.ty(expr) == Ty::never()
    }

    fn show(&mut self, ty: Ty) -> String {
        let leaf = |class| if class == Class::Any { Ty::error() } else { Class::default_ty(class) };
        self.program.show(self.table.resolve(ty, leaf, &mut FxHashMap::default()), self.context.generics)
    }

    fn snippet(&self, span: Span) -> &'p str {
        self.program.snippet(span)
    }

    /// Takes the edits from the errors at `span` since the first `earlier`. The text there stands for more than one
    /// thing, as `x` does in `Point { x }`, so an edit for one of them would break the other.
    fn drop_edits(&mut self, earlier: usize, span: Span) {
        self.errors[earlier..].iter_mut().filter(|error| error.span == span).for_each(|error| error.fix.clear());
    }

    fn add_bound(&self, parameter: &str, bound: &str) -> Help {
        let function = if let Subject::Function(id) = self.context.subject { Some(id) } else { None };
        self.program.add_bound(function, parameter, bound)
    }

    fn with_types<R>(&mut self, resolve: impl FnOnce(&mut TypeScope) -> R) -> R {
        let Context { generics, self_ty, .. } = self.context;
        let mut hole = || self.table.fresh(Class::Any);
        resolve(&mut TypeScope {
            program: self.program,
            generics,
            self_ty,
            errors: &mut self.errors,
            hole: Some(&mut hole),
            expanding: Vec::new(),
        })
    }

    fn written(&mut self, ty: &ast::Type) -> Ty {
        self.with_types(|scope| scope.ty(ty))
    }

    /// A local that is not yet in scope.
    fn local(&mut self, name: &str, span: Span, ty: Ty, access: Access) -> LocalId {
        self.bindings.push(Binding { access, depth: self.regions.len() });
        self.locals.push(Local { name: name.to_owned(), span, ty, is_generated: false })
    }

    /// A local that the source does not name.
    fn generated_local(&mut self, name: &str, span: Span, ty: Ty) -> LocalId {
        let local = self.local(name, span, ty, Access::Writable);
        self.locals[local].is_generated = true;
        local
    }

    fn declare(&mut self, name: Name, span: Span, ty: Ty, access: Access) -> LocalId {
        let local = self.local(&name, span, ty, access);
        self.bring_into_scope(name, local);
        local
    }

    fn bring_into_scope(&mut self, name: Name, local: LocalId) {
        let before = self.in_scope.insert(name.clone(), local);
        self.shadowed.push((name, before));
    }

    fn scoped<R>(&mut self, inside: impl FnOnce(&mut Self) -> R) -> R {
        let mark = self.shadowed.len();
        let result = inside(self);
        for (name, before) in self.shadowed.drain(mark..).rev() {
            match before {
                Some(local) => self.in_scope.insert(name, local),
                None => self.in_scope.remove(&name),
            };
        }
        result
    }

    fn use_local(&mut self, local: LocalId, span: Span) -> ExprId {
        self.alloc(ExprKind::Local(local), self.locals[local].ty, span)
    }
}
