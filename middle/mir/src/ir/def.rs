//! Names for bodies: those that the user wrote, and those that the compiler makes.

use std::sync::Arc;

use bide_syntax::Span;
use bide_types::Program;
use bide_types::hir::{self, ExprId};
use bide_types::items::{Callee, FnId, GlobalId, Structural};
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
    /// A function as C calls it.
    Callback(FnId),
    /// A trait's method whose `Self` is a `dyn`.
    Dispatch(Callee),
    /// The body of a `dyn` of the first type that holds a value of the second. It drops that value.
    Object([Ty; 2]),
    /// What the slot of this number calls, in such a `dyn`.
    Method([Ty; 2], u32),
    Global(GlobalId),
    SetGlobals,
    Root(Arc<Root>),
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

    /// The types for which a generic function or glue is made.
    pub fn type_arguments(&self) -> &[Ty] {
        match self {
            Def::Function(callee)
            | Def::Generator(callee)
            | Def::GeneratorResult(callee)
            | Def::Adapter(callee)
            | Def::Dispatch(callee)
            | Def::Export(callee) => &callee.args,
            Def::Object(types) | Def::Method(types, _) => types,
            Def::Closure(owner, _) | Def::ClosureDrop(owner, _) => owner.args(),
            Def::Drop(ty) | Def::DropElements(ty) | Def::Retain(ty) | Def::Unshare(ty) | Def::Structural(_, ty) => {
                std::slice::from_ref(ty)
            }
            Def::Callback(_) | Def::Global(_) | Def::SetGlobals | Def::Root(_) => &[],
        }
    }

    /// Where it is written, unless the compiler makes it from a type alone.
    pub fn declaration(&self, program: &Program) -> Option<Span> {
        match self {
            Def::Function(callee)
            | Def::Generator(callee)
            | Def::GeneratorResult(callee)
            | Def::Adapter(callee)
            | Def::Export(callee) => Some(program.functions[callee.func].span),
            Def::Closure(owner, expr) | Def::ClosureDrop(owner, expr) => Some(owner.body(program).exprs[*expr].span),
            Def::Global(global) => Some(program.globals[*global].span),
            Def::Callback(func) => Some(program.functions[*func].span),
            Def::Root(root) => Some(root.span),
            _ => None,
        }
    }

    pub fn has_stand_ins(&self) -> bool {
        self.type_arguments().iter().any(|ty| ty.has_stand_ins())
    }

    /// Changes the type arguments of one of the kinds of definition that can be a template.
    pub fn map_types(&self, change: impl Fn(Ty) -> Ty) -> Def {
        match self {
            Def::Function(Callee { func, args }) => {
                Def::Function(Callee { func: *func, args: args.iter().map(|&arg| change(arg)).collect() })
            }
            Def::Drop(ty) => Def::Drop(change(*ty)),
            Def::DropElements(ty) => Def::DropElements(change(*ty)),
            Def::Retain(ty) => Def::Retain(change(*ty)),
            other => unreachable!("{other:?} cannot be a template"),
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
            Def::Function(callee) | Def::Export(callee) | Def::Dispatch(callee) => function(callee),
            Def::Callback(func) => format!("{}.callback", program.functions[*func].path),
            Def::Object([object, ty]) => format!("drop[{} as {}]", types.show(*ty), types.show(*object)),
            Def::Method([object, ty], slot) => {
                let method = program.slots(*object).nth(*slot as usize).map(|it| &program.functions[it.func].name);
                format!("({} as {}).{}", types.show(*ty), types.show(*object), method.expect("the `dyn` has this slot"))
            }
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
