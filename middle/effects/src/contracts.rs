//! Checks the promises about what may be thrown: `nothrow`, `throws`, and the types of functions that say so.

use bide_mir::ir::*;
use bide_types::lang::LangType;
use bide_types::ty::TyKind;

use super::causes::EffectKind;
use super::effects::ErrorType;
use crate::*;

/// What one body has promised.
struct Contract {
    /// Completes "…, but it can throw".
    subject: String,
    span: Span,
    allowed: Vec<Ty>,
    help: &'static str,
}

impl Analysis<'_> {
    pub(crate) fn check_contract(&self, id: InstanceId) -> Option<Diagnostic> {
        let escaping = &self.effects(id, Entry::Call).exits.errors;
        let Contract { subject, span, allowed, help } = (!escaping.is_empty()).then(|| self.contract(id))??;
        if allowed.contains(&self.types.error) {
            return None;
        }
        let (culprit, thrown) = escaping.iter().find_map(|error| match error {
            ErrorType::ANY if !allowed.is_empty() => {
                let others = self.thrown_types().filter(|ty| !allowed.contains(ty));
                let first = others.map(|ty| self.types.show(ty)).min()?;
                Some((error, format!("an `Error`, which may hold `{first}`")))
            }
            _ => {
                let ty = self.types.with_id(error.as_u32());
                (!allowed.contains(&ty)).then(|| (error, format!("`{}`", self.types.show(ty))))
            }
        })?;
        let (message, kind) = (format!("{subject}, but it can throw {thrown}"), EffectKind::Throws(Some(culprit)));
        let error = match self.causes(id, Entry::Call, kind).first() {
            Some(&block) => self.explain(message, id, block, kind),
            None => Diagnostic::error(span, message),
        };
        Some(if error.help.is_some() { error } else { error.help(help) })
    }

    fn contract(&self, id: InstanceId) -> Option<Contract> {
        let (program, def) = (self.types.program, &self.instances[id].built.def);
        let span = def.declaration(program)?;
        let catch_it = "catch the error with `try { … } catch e { … }`";
        let (subject, allowed, help) = match def {
            Def::Function(callee) | Def::Generator(callee) | Def::Export(callee) => {
                let function = &program.functions[callee.func];
                let allowed: Vec<Ty> = function.throws.iter().map(|ty| ty.subst(&callee.args)).collect();
                let listed: Vec<_> = allowed.iter().map(|&ty| format!("`{}`", self.types.show(ty))).collect();
                let (promise, help) = match () {
                    _ if function.is_callback => ("is a callback for C".to_owned(), catch_it),
                    _ if function.nothrow => (
                        "is a `nothrow fn`".to_owned(),
                        "catch the error with `try { … } catch e { … }`, or remove `nothrow`",
                    ),
                    _ if allowed.is_empty() => return None,
                    _ => (
                        format!("may throw only {}", listed.join(" and ")),
                        "catch the error, or list it after `throws`",
                    ),
                };
                (format!("`{}` {promise}", function.path), allowed, help)
            }
            Def::Closure(owner, expr) if owner.body(program).exprs[*expr].ty.promises().nothrow => {
                ("this function is given as a `nothrow fn`".to_owned(), Vec::new(), catch_it)
            }
            _ => return None,
        };
        Some(Contract { subject, span, allowed, help })
    }

    /// The types that an `Error` of unknown origin may hold.
    fn thrown_types(&self) -> impl Iterator<Item = Ty> {
        let recovers = self.instances.keys().any(|id| self.has_attribute(id, Attribute::Recovers));
        let panic = self.types.lang_type(LangType::Panic, &[]);
        // The library's private types only wrap other errors.
        let is_wrapper = |ty: &Ty| matches!(ty.kind(), TyKind::Adt(id, _) if self.types.program.is_internal_type(*id));
        self.error_functions.keys().copied().filter(move |ty| !is_wrapper(ty)).chain(recovers.then_some(panic))
    }
}
