//! A program checks only the part of the library that it reaches. These tests check all of it.

#[path = "../../mir/tests/load/mod.rs"]
mod load;

use std::sync::Arc;

use bide_effects::{Analysis, find_mistakes};
use bide_mir::bodies::Bodies;
use bide_mir::ir::Def;
use bide_mir::types::Types;
use bide_types::items::{Callee, FnKind};
use bide_types::lint::Subject;
use bide_types::ty::Ty;

use load::{LIBRARY, load_with};

#[test]
fn the_whole_library_has_no_errors_or_warnings() {
    let errors = errors_in(&LIBRARY);
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}

#[test]
fn a_file_outside_the_unsafe_core_is_checked_as_a_users_is() {
    let cases = [
        ("fn f(p: Ptr[int]) -> int { *p }", "using a `Ptr` needs `unsafe`"),
        ("fn f(p: Ptr[u8]) -> int { strlen(p) }", "calling a C function needs `unsafe`"),
        ("fn f(own s: str) { forget(s) }", "using `forget`, which is private to the unsafe core, needs `unsafe`"),
        ("fn f(mut l: List[int]) { l.push_reserved(1) }", "push_reserved`, which is private to the unsafe core"),
        ("fn f(mut l: List[int]) { l.len = 9 }", "using `len`, which is private to the unsafe core"),
        ("fn f() -> SpinLock { SpinLock { word: 1 } }", "using `word`, which is private to the unsafe core"),
        ("fn f(s: str) -> u64 { let SpinLock { word } = g(); 0 }\nfn g() -> SpinLock { g() }", "using `word`"),
        ("fn f() { let g: fn(own str) = forget }", "using `forget`"),
        ("@safe fn f() {}", "`@safe` belongs in a file of the unsafe core"),
        ("fn f(own t: Task[int]) { drop(t); drop(t) }", "`t` is used after it has moved"),
    ];
    let text: String = (0..).zip(cases).map(|(n, case)| case.0.replace("fn f(", &format!("fn f{n}(")) + "\n").collect();
    let errors = errors_in(&[&LIBRARY[..], &[("extra.bide", &*text.leak())]].concat());
    assert_eq!(errors.len(), cases.len(), "{errors:#?}");
    for (error, (_, expected)) in errors.iter().zip(cases) {
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn an_unsafe_block_or_the_unsafe_core_may_use_the_core() {
    let files = [
        ("block.bide", "pub fn f(l: List[int]) -> int { add_wrapping(unsafe { l.len }, 1) }"),
        ("whole.bide", "unsafe core\npub fn f(l: List[int]) -> int { *l.data }"),
    ];
    assert_eq!(errors_in(&[&LIBRARY[..], &files].concat()), [""; 0]);
}

#[test]
fn the_library_draws_warnings() {
    let file = ("extra.bide", "import std.os\nfn f() { let unread = 1; return; print(2) }");
    let warnings = errors_in(&[&LIBRARY[..], &[file]].concat()).join("\n");
    for expected in ["import `os`", "function `f`", "variable `unread`", "can never run"] {
        assert!(warnings.contains(expected), "{warnings}");
    }
}

/// Checks the types and the ownership of every body, and verifies its MIR. A generic body is checked with its own
/// type parameters as arguments. If there are no errors, it returns the warnings that need no instance of a body.
fn errors_in(library: &[(&'static str, &'static str)]) -> Vec<String> {
    let modules = library.iter().filter_map(|(name, _)| name.strip_suffix(".bide").filter(|it| !it.contains('/')));
    let program = load_with(library, &modules.map(|name| format!("import std.{name}\n")).collect::<String>());
    let (mut types, mut bodies) = (Types::new(&program), Bodies::default());
    types.verifies = true;
    let functions = program.functions.iter().filter(|(_, function)| function.kind == FnKind::Defined);
    let functions = functions.map(|(func, function)| {
        let args = (0..function.generics.len()).map(Ty::param);
        Def::Function(Callee { func, args: args.collect() })
    });
    let mut work: Vec<Def> = functions.chain(program.globals.keys().map(Def::Global)).collect();
    let mut errors = program.diagnostics.clone();
    while let Some(def) = work.pop() {
        let id = bodies.id(&types, &def);
        errors.extend_from_slice(&bodies.get(id).diagnostics);
        work.extend(bodies.get(id).body.inner_defs().cloned());
    }
    if errors.is_empty() {
        let no_instances = Analysis::new(Arc::new(types), bodies);
        errors = find_mistakes(&no_instances, &no_instances, Subject::Library);
    }
    errors.sort_by_key(|error| error.span);
    errors.iter().map(|error| format!("{}: {}", program.sources.location(error.span), error.message)).collect()
}
