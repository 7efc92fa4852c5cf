//! Checks the programs in `programs/` against the real library.
//!
//! A line that ends in `//! error TEXT` must be refused with TEXT in the message, a note or the help. No other may be.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bide_syntax::Diagnostic;
use bide_types::items::{Callee, FnKind, Resolved, Structural};
use bide_types::lang::*;
use bide_types::ty::Ty;
use bide_types::{Loader, Program, load};

#[test]
fn inference_uses_the_whole_body() {
    expect_marked_errors("inference");
}

#[test]
fn bad_declarations_are_refused() {
    expect_marked_errors("declarations");
}

#[test]
fn bad_expressions_are_refused() {
    expect_marked_errors("expressions");
}

#[test]
fn bad_control_flow_is_refused() {
    expect_marked_errors("control");
}

#[test]
fn misused_traits_and_operators_are_refused() {
    expect_marked_errors("traits");
}

#[test]
fn misused_forms_are_refused() {
    expect_marked_errors("forms");
}

#[test]
fn modules_keep_their_private_names() {
    expect_marked_errors("importer");
}

#[test]
fn an_import_cycle_is_refused() {
    let program = load_text("import cycle".to_owned());
    let notes: Vec<_> = errors(&program).into_iter().map(|error| error.notes).collect();
    assert_eq!(notes, [["cycle.bide imports cycle.bide"]]);
}

#[test]
fn a_type_that_doubles_is_refused() {
    for step in ["(a, a)", "twice(a)"] {
        let steps = format!("let a = {step}\n").repeat(100);
        let program =
            load_text(format!("fn twice[T](x: T) -> (T, T) {{ (x, x) }}\nfn main() {{ let a = 1\n{steps} }}"));
        let messages: Vec<_> = errors(&program).into_iter().map(|error| error.message).collect();
        assert_eq!(messages, ["this type is too large"]);
    }
}

#[test]
fn a_trait_call_reaches_an_impl_or_the_derived_method() {
    let text = "struct A {}\nstruct B {}\nimpl Show for A { fn show(self) -> str { \"a\" } }\nfn main() {}\nfn f(a: A, b: B) {}";
    let program = load_text(text.to_owned());
    let params = &program.functions.values().find(|function| function.path == "f").unwrap().params;
    let resolve = |method, ty: Ty| program.resolve(&Callee { func: program.trait_method(method), args: vec![ty] });
    let path = |resolved| match resolved {
        Resolved::Function(callee) => program.functions[callee.func].path.clone(),
        Resolved::Structural(..) | Resolved::Dynamic => "derived".to_owned(),
    };
    assert_eq!(path(resolve(TraitMethod::Show, params[0].ty)), "A.show");
    assert_eq!(path(resolve(TraitMethod::ShowInto, params[0].ty)), "Show.show_into");
    assert_eq!(path(resolve(TraitMethod::Show, params[1].ty)), "Show.show");
    assert!(matches!(resolve(TraitMethod::ShowInto, params[1].ty), Resolved::Structural(Structural::Show, _)));
}

#[test]
fn the_library_has_every_language_item() {
    let program = load_text("fn main() {}".to_owned());
    // Each of these look-ups panics if the item is missing.
    LangFn::ALL.iter().for_each(|&item| _ = program.lang_fn(item));
    LangType::ALL.iter().for_each(|&item| _ = program.lang_adt(item));
    TraitMethod::ALL.iter().for_each(|&item| _ = program.trait_method(item));
    FrameField::ALL.iter().for_each(|field| _ = program.lang_field(LangType::RawFrame, field.name()));
    FormatField::ALL.iter().for_each(|field| _ = program.lang_field(LangType::FormatSpec, field.name()));
    for &item in LangTrait::ALL {
        assert!(program.has_lang_trait(item), "{item:?}");
    }
    let functions = || program.functions.values();
    for &hook in Hook::ALL {
        assert!(functions().any(|function| function.is_hook(hook)), "{hook:?}");
    }
    for &item in BuilderFn::ALL {
        assert!(functions().any(|function| function.name == item.name()), "{item:?}");
    }
    for &item in Intrinsic::ALL {
        assert_eq!(functions().filter(|function| function.kind == FnKind::Intrinsic(item)).count(), 1, "{item:?}");
    }
}

fn expect_marked_errors(name: &str) {
    let text = read_program(name).unwrap();
    let program = load_text(text.clone());
    let marks = (1..).zip(text.lines()).filter_map(|(line, text)| Some((line, text.split_once("//! error")?.1.trim())));
    let mut unmet: Vec<(usize, &str)> = marks.collect();
    assert!(unmet.iter().all(|(_, text)| !text.is_empty()), "each mark needs a part of the message");
    let mut unexpected = Vec::new();
    for error in errors(&program) {
        let line = program.sources.line_and_column(error.span).0;
        let said = format!("{} {} {}", error.message, error.notes.join(" "), error.help.unwrap_or_default());
        match unmet.iter().position(|&(at, text)| at == line && said.contains(text)) {
            Some(index) => _ = unmet.remove(index),
            None => unexpected.push(format!("{}: {said}", program.sources.location(error.span))),
        }
    }
    assert!(unmet.is_empty() && unexpected.is_empty(), "not reported: {unmet:#?}\nnot expected: {unexpected:#?}");
}

/// The errors in declarations, and in the bodies outside the library.
fn errors(program: &Program) -> Vec<Diagnostic> {
    let functions = program.functions.iter().filter(|(_, it)| !it.in_std && it.kind == FnKind::Defined);
    let globals = program.globals.iter().filter(|(_, global)| !global.in_std);
    let bodies = functions.map(|(id, _)| program.body(id)).chain(globals.map(|(id, _)| program.global_body(id)));
    program.diagnostics.iter().chain(bodies.flat_map(|body| &body.diagnostics)).cloned().collect()
}

fn load_text(text: String) -> Program {
    load("root.bide".to_owned(), text, &mut Files)
}

fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read_program(name: &str) -> std::io::Result<String> {
    fs::read_to_string(in_crate(&format!("tests/programs/{name}.bide")))
}

static LIBRARY: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let mut files = Vec::new();
    for folder in ["core/", "fs/", "io/", "net/", "os/", ""] {
        for entry in fs::read_dir(in_crate("../../std").join(folder)).unwrap().map(Result::unwrap) {
            let name = format!("{folder}{}", entry.file_name().display());
            if name.ends_with(".bide") {
                files.push((&*name.leak(), &*fs::read_to_string(entry.path()).unwrap().leak()));
            }
        }
    }
    files.sort();
    files
});

struct Files;

impl Loader for Files {
    fn library(&self) -> &[(&'static str, &'static str)] {
        &LIBRARY
    }

    fn read(&mut self, name: &str) -> Result<String, String> {
        read_program(name.trim_end_matches(".bide")).map_err(|_| "no such file".into())
    }
}
