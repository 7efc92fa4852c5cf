//! Finds the types whose derived hash must leave out some of what their own `eq` compares.

use bide_mir::ir::Def;
use bide_syntax::Diagnostic;
use bide_types::items::Structural;

use crate::Analysis;

/// Only a type that the program really hashes draws the warning.
pub(super) fn check(analysis: &Analysis, warnings: &mut Vec<Diagnostic>) {
    let program = analysis.types.program;
    for instance in analysis.instances.values() {
        let Def::Structural(Structural::Hash, ty) = instance.built.def else { continue };
        let Some(equality) = program.custom_equality(ty).filter(|equality| !equality.is_exact) else { continue };
        let eq = &program.functions[equality.eq];
        let name = program.show(eq.params[0].ty, &eq.generics);
        let warning = Diagnostic::warning(eq.span, format!("`{name}` is hashed, and has its own `eq` but no `hash`"))
            .note("the derived hash uses only the fields that `eq` compares with `==`, so a `Map` or `Set` may be slow")
            .help(format!("add `impl Hash for {name}`, whose `hash` feeds the hasher what `eq` compares"));
        warnings.extend((!eq.in_std).then_some(warning));
    }
}
