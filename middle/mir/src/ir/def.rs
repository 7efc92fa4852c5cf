//! Names for bodies: those that the user wrote, and those that the compiler makes.

use std::rc::Rc;

use bide_syntax::Span;
use bide_types::Program;
use bide_types::hir::{self, ExprId};
use bide_types::items::{Callee, GlobalId, Structural};
use bide_types::lang::Hook;
use bide_types::ty::Ty;

use super::LocalKind;
use crate::types::Types;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    /// For a generator, the function that makes its machine.
    Function(Callee),
    Generator(Callee),
    /// Calls the builder's `on_return`.
    GeneratorResult(Callee),
    Closure(Owner, ExprId),
    /// Drops the captures of a stored closure.
    ClosureDrop(Owner, ExprId),
    /// A named function as a value.
    Adapter(Callee),
    /// A function as its host calls it.
    Export(Callee),
    Global(GlobalId),
    SetGlobals,
    Root(Rc<Root>),
    Drop(Ty),
    DropElements(Ty),
    Retain(Ty),
    /// Gives a boxed enum a box of its own.
    Unshare(Ty),
    Structural(Structural, Ty),
}

/// What a typed body belongs to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Function(Callee),
    Global(GlobalId),
}

/// The bottom of a frame: it holds the arguments, makes the call, and stores the outcome.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Root {
    pub target: RootTarget,
    pub params: Vec<RootParam>,
    pub result: Ty,
    pub span: Span,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum RootTarget {
    Function(Callee),
    /// The first parameter.
    Value,
    Block(Def),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RootParam {
    pub ty: Ty,
    pub kind: LocalKind,
    /// Whether the callee takes it.
    pub given: bool,
}

impl Owner {
    pub fn body<'p>(&self, program: &'p Program) -> &'p hir::Body {
        match self {
            Owner::Function(callee) => program.body(callee.func),
            Owner::Global(global) => program.global_body(*global),
        }
    }

    pub fn args(&self) -> &[Ty] {
        match self {
            Owner::Function(callee) => &callee.args,
            Owner::Global(_) => &[],
        }
    }
}

impl Def {
    /// The source that the body comes from, if any.
    pub fn owner(&self) -> Option<Owner> {
        match self {
            Def::Function(callee) | Def::Generator(callee) | Def::GeneratorResult(callee) | Def::Export(callee) => {
                Some(Owner::Function(callee.clone()))
            }
            Def::Closure(owner, _) | Def::ClosureDrop(owner, _) => Some(owner.clone()),
            Def::Global(global) => Some(Owner::Global(*global)),
            _ => None,
        }
    }

    pub fn is_hook(&self, types: &Types, hook: Hook) -> bool {
        matches!(self, Def::Function(callee) if types.program.functions[callee.func].is_hook(hook))
    }

    /// Whether its source is outside the library.
    pub fn is_users(&self, types: &Types) -> bool {
        let body = self.owner().map(|owner| owner.body(types.program));
        body.is_some_and(|body| !types.is_in_std(body.exprs[body.value].span))
    }

    pub fn name(&self, types: &Types) -> String {
        let program = types.program;
        let function = |callee: &Callee| {
            let path = &program.functions[callee.func].path;
            let args: Vec<String> = callee.args.iter().map(|&arg| types.show(arg)).collect();
            if args.is_empty() { path.clone() } else { format!("{path}[{}]", args.join(", ")) }
        };
        let closure = |owner: &Owner, expr: ExprId| {
            let (line, _) = program.sources.line_and_column(owner.body(program).exprs[expr].span);
            match owner {
                Owner::Function(callee) => format!("{}.closure@{line}", function(callee)),
                Owner::Global(global) => format!("{}.closure@{line}", program.globals[*global].name),
            }
        };
        match self {
            Def::Function(callee) | Def::Export(callee) => function(callee),
            Def::Generator(callee) => format!("{}.machine", function(callee)),
            Def::GeneratorResult(callee) => format!("{}.result", function(callee)),
            Def::Closure(owner, expr) => closure(owner, *expr),
            Def::ClosureDrop(owner, expr) => format!("{}.drop", closure(owner, *expr)),
            Def::Adapter(callee) => format!("{}.value", function(callee)),
            Def::Global(global) => program.globals[*global].name.clone(),
            Def::SetGlobals => "set_globals".into(),
            Def::Root(root) => match &root.target {
                RootTarget::Function(callee) => format!("{}.frame", function(callee)),
                RootTarget::Value => "closure.frame".into(),
                RootTarget::Block(def) => format!("{}.frame", def.name(types)),
            },
            Def::Drop(ty) => format!("drop[{}]", types.show(*ty)),
            Def::DropElements(ty) => format!("drop_elements[{}]", types.show(*ty)),
            Def::Retain(ty) => format!("retain[{}]", types.show(*ty)),
            Def::Unshare(ty) => format!("unshare[{}]", types.show(*ty)),
            Def::Structural(method, ty) => format!("{method:?}[{}]", types.show(*ty)),
        }
    }
}
