//! Packages in folders: where imports start, what each command takes, and C.

use std::fs;

use super::{Workspace, assert_has};
use crate::project::{ends, prints};

/// An application with a dependency inside its folder. Each has a module `util`, and only `kit` has a warning.
fn application() -> Workspace {
    let work = Workspace::new();
    work.package("app", r#"kit = { path = "kit" }"#);
    work.write("app/util.bide", "pub struct Id { pub n: int }\npub fn owner() -> str { \"app\" }\ntest \"own\" {}\n");
    let both =
        "import kit\nimport util\nfn main() { print(\"{util.owner()} {kit.owner()}\") }\ntest \"both\" { main() }\n";
    work.write("app/main.bide", both);
    work.write("app/tools/other.bide", both);
    work.package("app/kit", "");
    work.write("app/kit/util.bide", "pub struct Id { pub n: int }\npub fn owner() -> str { let spare = 1; \"kit\" }\n");
    work.write(
        "app/kit/lib.bide",
        "import util\npub fn owner() -> str { util.owner() }\ntest \"theirs\" { throw 1 }\n",
    );
    work
}

#[test]
fn commands_work_from_any_file_or_folder_and_cover_only_its_package() {
    let work = application();
    for (folder, words) in [
        ("app", "run"),
        ("app", "run tools/other.bide"),
        ("app/tools", "run"),
        ("app/tools", "run ./other.bide"),
        ("", "run app/tools"),
    ] {
        let said = ends(work.bide(words).arg("--deny-warnings").current_dir(work.path(folder)), 0);
        assert_eq!(said, ("app kit\n".into(), String::new()));
    }
    let in_tools = |words: &str| ends(work.bide(words).current_dir(work.path("app/tools")), 0);
    assert_has(&in_tools("test --deny-warnings").0, &["3 passed, 0 failed"]);
    assert_has(&in_tools("explain util.owner").0, &["fn util.owner (../util.bide:2:"]);
    assert_eq!(in_tools("check .. --deny-warnings"), Default::default());

    let in_kit = |words: &str, status| ends(work.bide(words).current_dir(work.path("app/kit")), status);
    assert_eq!(in_kit("check", 0).1.matches("`spare` is never used").count(), 1);
    assert_has(&in_kit("test", 1).0, &["0 passed, 1 failed"]);
    assert_has(&in_kit("run", 1).1, &["no `main.bide`"]);
    work.write(
        "app/tools/wrong.bide",
        "import kit.util as theirs\nimport util\nlet ID: util.Id = theirs.Id { n: 1 }\n",
    );
    work.refuses(&mut work.bide("check tools"), &["tools/wrong.bide:3:", "`util.Id`", "`kit.util.Id`"]);
    work.refuses(&mut work.bide("build -o bide.toml"), &["would overwrite a source file"]);
}

#[test]
fn a_file_keeps_its_package_whoever_imports_it() {
    let work = application();
    // The root is now in no package, and reaches `kit` as a folder.
    fs::remove_file(work.path("app/bide.toml")).unwrap();
    work.write("app/main.bide", "import kit.lib\nfn main() { print(lib.owner()) }\n");
    assert_eq!(prints(&mut work.bide("run main.bide")), "kit\n");
    fs::remove_file(work.path("app/kit/bide.toml")).unwrap();
    assert_eq!(prints(&mut work.bide("run main.bide")), "app\n");
}

#[test]
fn one_folder_is_one_package_and_a_package_sees_only_what_it_names() {
    let work = Workspace::new();
    work.package("base", "");
    work.write("base/lib.bide", "pub struct Id {}\npub trait Named { fn name(self) -> str }\n");
    std::os::unix::fs::symlink("base", work.path("linked")).unwrap();
    work.package("kit", r#"base = { path = "../linked" }"#);
    let named = "impl base.Named for base.Id { fn name(self) -> str { \"id\" } }\n";
    work.write("kit/lib.bide", format!("import base\npub fn make() -> base.Id {{ base.Id {{}} }}\n{named}"));
    let main = "import base\nimport kit\nfn main() { let id: base.Id = kit.make(); print(id.name()) }\n";
    work.write("app/main.bide", main);
    work.package("app", r#"kit = { path = "../kit" }"#);
    work.refuses(&mut work.bide("check"), &["main.bide:1:1", "cannot import `base`", "[dependencies]"]);
    work.package("app", "kit = { path = \"../kit\" }\nbase = { path = \"$ROOT/base\" }");
    prints(&mut work.bide("check"));

    work.write("app/main.bide", format!("{main}{named}"));
    work.refuses(&mut work.bide("check"), &["already implemented", "main.bide:4:", "../kit/lib.bide:3:"]);
    work.write("app/main.bide", main);
    work.write("app/util.bide", "");
    work.write("kit/lib.bide", "import util\n");
    work.refuses(&mut work.bide("check"), &["../kit/lib.bide:1:1", "cannot import `util`"]);
    work.package("base", r#"top = { path = "../app" }"#);
    work.refuses(&mut work.bide("check"), &["bide.toml:5:1", "app depends on kit depends on base depends on app"]);
    for module in ["kit/inner.bide", "kit.bide"] {
        work.write(format!("app/{module}"), "");
        work.refuses(&mut work.bide("check"), &["bide.toml:5:1", "has the name of a module", module]);
    }
}

#[test]
fn c_is_compiled_again_only_when_it_changes() {
    let work = Workspace::new();
    work.package("app", "[c]\nsources = [\"c/answer.c\"]");
    work.write("app/my $ #1.h", "#define ANSWER 41\n");
    work.write("app/c/answer.c", "#include \"my $ #1.h\"\nint answer(void) { return ANSWER; }\n");
    let program = "extern \"C\" fn answer() -> i32\nfn main() { print(unsafe { answer() }) }\n\
                   export fn ask() -> i32 { unsafe { answer() } }\ntest \"links\" { main() }\n";
    work.write("app/main.bide", program);
    // C cannot be compiled without a folder for temporary files, so this shows whether any was.
    let without_clang = || ends(work.bide("run --timings").env("TMPDIR", "/dev/null"), 0);
    assert_eq!(prints(&mut work.bide("run")), "41\n");
    assert!(!without_clang().1.contains("link"));
    work.make_new("app/main.bide");
    assert!(without_clang().1.contains("link"));
    work.write("app/my $ #1.h", "#define ANSWER 42\n");
    ends(work.bide("run").env("TMPDIR", "/dev/null"), 1);
    assert_eq!(prints(&mut work.bide("run")), "42\n");
    assert_has(&prints(&mut work.bide("test")), &["1 passed"]);
    prints(&mut work.bide("build --lib --quick -o out"));
    assert!(work.path("app/out/libapp.so").exists());

    work.package("app", "[c]\nsources = [\"c/answer.c\"]\nlibraries = [\"absent\"]");
    work.refuses(&mut work.bide("run"), &["bide.toml:7:14", "cannot find the C library `absent`", "-L"]);
    work.write("app/c/answer.c", "int answer(void) { return nothing; }\n");
    work.refuses(&mut work.bide("run"), &["bide.toml:6:12", "cannot be compiled", "answer.c:1:27"]);
    fs::rename(work.path("app/c"), work.path("c")).unwrap();
    work.refuses(&mut work.bide("run"), &["bide.toml:6:12", "is not a file"]);
    std::os::unix::fs::symlink("../c", work.path("app/c")).unwrap();
    work.refuses(&mut work.bide("run"), &["bide.toml:6:12", "leads outside the package"]);
}

#[test]
fn a_new_header_that_hides_another_is_noticed() {
    let work = Workspace::new();
    work.write("app/bide.toml", "[package]\nname = \"app\"\n[c]\nsources = [\"c/value.c\"]\n");
    work.write("app/c/value.c", "#include \"value.h\"\nlong value(void) { return VALUE; }\n");
    work.write("app/main.bide", "extern \"C\" fn value() -> int\nfn main() { print(unsafe { value() }) }\n");
    for (header, value) in [("app/value.h", 1), ("app/c/value.h", 2)] {
        work.write(header, format!("#define VALUE {value}\n"));
        assert_eq!(prints(&mut work.bide("run")), format!("{value}\n"));
    }
}
