//! A program checks only the part of the library that it reaches. These tests check all of it.

use bide_mir::bodies::Bodies;
use bide_mir::ir::Def;
use bide_mir::types::Types;
use bide_types::items::{Callee, FnKind};
use bide_types::ty::{Ty, TyKind};

use crate::{LIBRARY, load_with};

#[test]
fn the_whole_library_passes_every_check() {
    let errors = errors_in(&LIBRARY);
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}

/// Checks the types and the ownership of every body, and verifies its MIR. A generic body is checked with its own
/// type parameters as arguments.
fn errors_in(library: &[(&'static str, &'static str)]) -> Vec<String> {
    let modules = library.iter().filter_map(|(name, _)| name.strip_suffix(".bide").filter(|it| !it.contains('/')));
    let program = load_with(library, &modules.map(|name| format!("import std.{name}\n")).collect::<String>());
    let (mut types, mut bodies) = (Types::new(&program), Bodies::default());
    types.verifies = true;
    let functions = program.functions.iter().filter(|(_, function)| function.kind == FnKind::Defined);
    let functions = functions.map(|(func, function)| {
        let args = (0..function.generics.len() as u32).map(|index| Ty::new(TyKind::Param(index)));
        Def::Function(Callee { func, args: args.collect() })
    });
    let mut work: Vec<Def> = functions.chain(program.globals.keys().map(Def::Global)).collect();
    let mut errors = program.diagnostics.clone();
    while let Some(def) = work.pop() {
        let id = bodies.id(&types, &def);
        errors.extend_from_slice(&bodies.get(id).diagnostics);
        work.extend(bodies.get(id).inner_defs().cloned());
    }
    errors.sort_by_key(|error| error.span);
    errors.iter().map(|error| format!("{}: {}", program.sources.location(error.span), error.message)).collect()
}
