//! Checks the types of operands, and each call against the signature of what it calls.

use bide_types::lang::LangType;
use bide_types::ty::{Ty, TyKind};

use super::{Checked, Fault, in_block, is_surely_counted, require};
use crate::build::{Passing, Signature, scalar_type};
use crate::ir::*;
use crate::types::Types;

struct Checker<'a> {
    types: &'a Types<'a>,
    body: &'a Body,
    conventions: &'a Conventions,
}

pub(super) fn check(
    types: &Types,
    def: &Def,
    body: &Body,
    postorder: &[BlockId],
    conventions: &Conventions,
) -> Result<(), Fault> {
    let checker = Checker { types, body, conventions };
    if let Some(signature) = checker.signature(def) {
        in_block(ENTRY, checker.parameters(&signature))?;
    }
    for &id in postorder.iter().rev() {
        let block = &body.blocks[id];
        in_block(id, block.statements.iter().try_for_each(|(statement, _)| checker.statement(statement)))?;
        in_block(id, checker.end(&block.end))?;
    }
    Ok(())
}

impl Checker<'_> {
    /// The declared signature, with the changes that copy elision has made to it.
    fn signature(&self, def: &Def) -> Option<Signature> {
        let mut signature = Signature::of(self.types, def)?;
        for &position in self.conventions.get(def).into_iter().flat_map(|convention| &convention.taken) {
            signature.params[position].1 = Passing::Own;
        }
        Some(signature)
    }

    fn parameters(&self, signature: &Signature) -> Checked {
        let params = &self.body.params;
        require(params.len() == signature.params.len(), || "the parameters are not those of the signature".into())?;
        for (&local, &(ty, how)) in params.iter().zip(&signature.params) {
            self.place(&local.into(), ty)?;
            let is_alike = self.body.locals[local].kind == how.local_kind();
            require(is_alike, || format!("{local} is not passed as the signature says"))?;
        }
        self.place(&RESULT.into(), signature.result)
    }

    fn statement(&self, statement: &Statement) -> Checked {
        match statement {
            Statement::Assign(dest, value) => self.rvalue(value, self.ty(dest)),
            Statement::Bind { local, place, exclusive } => {
                let decl = &self.body.locals[*local];
                require(matches!(decl.kind, LocalKind::Lent | LocalKind::Mut), || {
                    format!("{local} is bound, but is no loan")
                })?;
                require(decl.kind != LocalKind::Mut || *exclusive, || format!("{local} may write a shared loan"))?;
                self.place(place, decl.ty)
            }
            Statement::Low { args, results, .. } => {
                let mut locals = args.iter().filter_map(Operand::local).chain(results.iter().copied());
                locals.try_for_each(|local| self.scalar(self.body.locals[local].ty))
            }
            Statement::Forget(local) | Statement::Adopt(local) => {
                require(self.body.locals[*local].kind == LocalKind::Owned, || format!("{local} is only a loan"))
            }
            Statement::Hold | Statement::Dead(_) | Statement::AllowThrow(_) | Statement::Mark { .. } => Ok(()),
        }
    }

    fn rvalue(&self, value: &Rvalue, ty: Ty) -> Checked {
        match value {
            Rvalue::Use(value) => self.operand(value, ty),
            Rvalue::Copy(place)
            | Rvalue::Move(place)
            | Rvalue::Borrow(place)
            | Rvalue::Take { place, .. }
            | Rvalue::Bits(place) => self.place(place, ty),
            Rvalue::Tag(place) => self.enumeration(place).and(self.same(Ty::int(), ty)),
            Rvalue::BoxOf(place) => {
                require(self.types.facts(self.ty(place)).boxed, || format!("{place} has no box"))?;
                self.same(self.types.address, ty)
            }
            Rvalue::Address(_) | Rvalue::ErrorRecord(..) | Rvalue::CurrentFrame => self.same(self.types.address, ty),
            Rvalue::Delegates(_) => self.same(Ty::bool(), ty),
            Rvalue::Aggregate(variant, args) => {
                let name = || self.types.show(ty);
                require(*variant < self.types.variant_count(ty), || format!("`{}` has no such variant", name()))?;
                let fields = self.types.fields(ty, *variant);
                require(args.len() == fields.len(), || format!("a `{}` is given {} fields", name(), args.len()))?;
                args.iter().zip(fields).try_for_each(|(arg, field)| self.operand(arg, field))
            }
            Rvalue::Function { env, .. } => {
                let is_for_c = self.types.program.lang_args(LangType::CFunction, ty).is_some();
                let has_code = is_for_c || matches!(ty.kind(), TyKind::Fn(..) | TyKind::Dyn(..));
                require(has_code, || "a function is stored as another type".into())?;
                self.operand(env, self.types.address)
            }
            Rvalue::Frame(def, _, args) if let Def::Root(root) = &**def => {
                let passing = |kind| match kind {
                    LocalKind::Owned => Passing::Own,
                    LocalKind::Lent | LocalKind::Borrowed => Passing::Lent,
                    LocalKind::Mut => Passing::Mut,
                };
                self.arguments(args, &root.params.iter().map(|it| (it.ty, passing(it.kind))).collect::<Vec<_>>())
            }
            Rvalue::Machine(def, args) if let Def::Generator(callee) = &**def => {
                self.arguments(args, &self.types.parameters(callee).map(|ty| (ty, Passing::Own)).collect::<Vec<_>>())
            }
            Rvalue::Frame(..) | Rvalue::Machine(..) => Err("a frame or machine runs the wrong kind of body".into()),
        }
    }

    fn end(&self, end: &End) -> Checked {
        if let Some(edge) = end.unwind() {
            self.place(&edge.exit.into(), self.types.exit)?;
        }
        match end {
            End::If(test, ..) | End::Check { failed: test, .. } => self.operand(test, Ty::bool()),
            End::Switch(value, ..) => value.local().map_or(Ok(()), |local| self.scalar(self.body.locals[local].ty)),
            End::Call(call) => self.call(call),
            End::Drop(drop) => drop.count.iter().try_for_each(|count| self.operand(count, Ty::int())),
            End::Panic { message, .. } => self.operand(message, self.types.str),
            End::Raise { exit, .. } => self.operand(exit, self.types.exit),
            End::Catch { exit, test, .. } => {
                self.place(&(*exit).into(), self.types.exit).and(self.operand(test, Ty::bool()))
            }
            End::Forward { exit, .. } => self.place(&(*exit).into(), self.types.exit),
            End::Recurse { args, .. } => {
                let params = self.body.params.iter().map(|&param| (self.body.locals[param].ty, Passing::Own));
                self.arguments(args, &params.collect::<Vec<_>>())
            }
            _ => Ok(()),
        }
    }

    fn call(&self, call: &Call) -> Checked {
        let signature = match &call.target {
            Target::Def(def) | Target::Outermost(def) => self.signature(def),
            Target::Extern(func) => Some(Signature::of_extern(self.types, *func, call.args.len())),
            Target::Destructor(ty) => Some(Signature::procedure(vec![(*ty, Passing::Mut)])),
            Target::Entry(local, Entry::Call) => Signature::of_value(self.types, self.body.locals[*local].ty),
            &Target::Entry(local, Entry::Method(slot)) => {
                Some(Signature::of_slot(self.types, self.body.locals[local].ty, slot))
            }
            Target::Entry(..) => None,
        };
        let Some(mut signature) = signature else { return Ok(()) };
        if signature.is_untyped {
            // One body serves every type argument, so only the number of arguments and their passing can be compared.
            signature.params.iter_mut().for_each(|param| param.0 = Ty::never());
            signature.result = Ty::never();
        }
        self.arguments(&call.args, &signature.params)?;
        if call.dest == VOID && !self.types.needs_drop(signature.result) {
            return Ok(());
        }
        self.same(signature.result, self.body.locals[call.dest].ty)
    }

    fn arguments(&self, args: &[Operand], params: &[(Ty, Passing)]) -> Checked {
        require(args.len() == params.len(), || format!("{} arguments go to {} parameters", args.len(), params.len()))?;
        for (arg, &(ty, how)) in args.iter().zip(params) {
            self.operand(arg, ty)?;
            let decl = arg.local().map(|local| &self.body.locals[local]);
            let is_counted = decl.is_some_and(|decl| is_surely_counted(self.types, decl.ty));
            let is_moved = matches!(arg, Operand::Move(_));
            match how {
                Passing::Own => require(is_moved || !is_counted, || format!("{arg} is lent to an `own` parameter")),
                Passing::Mut => {
                    let is_writable = decl.is_some_and(|decl| decl.kind == LocalKind::Mut) && !is_moved;
                    require(is_writable, || format!("{arg} goes to a `mut` parameter, but is not lent for writing"))
                }
                _ => require(!is_moved || !is_counted, || format!("`{arg}` goes to a parameter that does not drop it")),
            }?;
        }
        Ok(())
    }

    fn operand(&self, operand: &Operand, expected: Ty) -> Checked {
        let constant = match operand {
            Operand::Read(local) | Operand::Move(local) => return self.place(&(*local).into(), expected),
            Operand::Const(constant) => constant,
        };
        let found = match constant {
            Const::Scalar(scalar, _) => {
                let fits = scalar_type(expected) == Some(*scalar) || is_opaque(expected);
                return require(fits, || format!("the {scalar:?} {operand} is no `{}`", self.types.show(expected)));
            }
            Const::Zeroed(ty) => *ty,
            Const::Str(_) => self.types.str,
            Const::Elements(..) | Const::Site(_) | Const::CVariable(_) => self.types.address,
            Const::Globals | Const::OwnDescriptor => self.types.address,
            Const::SizeOf(_) | Const::TypeId(_) | Const::GlobalsSize => Ty::int(),
            Const::Reaches(_) | Const::IsOptimised | Const::Suspends | Const::RecursesNatively => Ty::bool(),
            Const::IsCounted(_) => Ty::bool(),
        };
        self.same(found, expected).map_err(|message| format!("{operand}: {message}"))
    }

    fn place(&self, place: &Place, expected: Ty) -> Checked {
        self.same(self.ty(place), expected).map_err(|message| format!("{place}: {message}"))
    }

    /// Pointers are not told apart, because generated code passes typed pointers as plain addresses.
    fn same(&self, found: Ty, expected: Ty) -> Checked {
        let are_pointers = matches!((found.kind(), expected.kind()), (TyKind::Ptr(_), TyKind::Ptr(_)));
        require(found == expected || are_pointers || found == Ty::never() || expected == Ty::never(), || {
            format!("expected `{}`, found `{}`", self.types.show(expected), self.types.show(found))
        })
    }

    fn scalar(&self, ty: Ty) -> Checked {
        require(scalar_type(ty).is_some() || is_opaque(ty), || format!("`{}` is no scalar", self.types.show(ty)))
    }

    fn enumeration(&self, place: &Place) -> Checked {
        require(self.types.adt(self.ty(place)).is_some_and(|adt| adt.is_enum), || format!("{place} is no enum"))
    }

    fn ty(&self, place: &Place) -> Ty {
        self.body.place_ty(self.types, place)
    }
}

/// Whether the type could stand for any scalar.
fn is_opaque(ty: Ty) -> bool {
    matches!(ty.kind(), TyKind::Param(_) | TyKind::Never)
}
