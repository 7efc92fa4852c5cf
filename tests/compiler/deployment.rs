//! What it takes to ship a program or the compiler: the version of glibc, `strip`, shared libraries and packaging.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::command_line::FOREIGN;
use crate::is_full_matrix;
use crate::project::{Project, ends, prints};
use crate::support::{BIDE, ENVIRONMENT};

const HOST: &str = if cfg!(target_arch = "aarch64") { "aarch64-linux-gnu" } else { "x86_64-linux-gnu" };
const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const LIBRARY: &str = "export fn length(x: float, y: float) -> float { x.hypot(y) }\n";

/// The other architecture is checked only in the full matrix.
fn targets() -> impl Iterator<Item = &'static str> {
    [HOST].into_iter().chain(is_full_matrix().then_some(FOREIGN))
}

fn tool(project: &Project, words: &str) -> Command {
    let mut words = words.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.current_dir(project.path(".")).args(words);
    command
}

/// Returns the newest version of glibc that a file needs, such as `[2, 34]`.
fn glibc_of(project: &Project, file: &str) -> Vec<u32> {
    let versions = prints(&mut tool(project, &format!("llvm-readelf-22 --version-info {file}")));
    let numbers = |word: &str| word.strip_prefix("GLIBC_")?.split('.').map(|part| part.parse().ok()).collect();
    versions.split_whitespace().filter_map(numbers).max().unwrap()
}

fn glibc_of_c(project: &Project, target: &str) -> Vec<u32> {
    project.write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"hello\"); }\n");
    prints(&mut tool(project, &format!("clang-22 --target={target} -fuse-ld=lld hello.c -o hello-c")));
    glibc_of(project, "hello-c")
}

#[test]
fn an_executable_or_library_needs_no_newer_glibc_than_c_does() {
    let project = Project::new();
    project.write("geometry.bide", LIBRARY);
    for target in targets() {
        let limit = glibc_of_c(&project, target);
        for (words, file) in [("hello.bide", "hello"), ("geometry.bide --lib", "libgeometry.so")] {
            prints(&mut project.bide(&format!("build {words} --quick --target {target}")));
            assert!(glibc_of(&project, file) <= limit, "{file} for {target} needs more than glibc {limit:?}");
        }
    }
}

/// A program has only the parts of the library and of the runtime that it reaches, so this looks at all of both.
#[test]
fn nothing_in_the_library_or_the_runtime_needs_a_newer_glibc_than_c_does() {
    let project = Project::new();
    let sources = walkdir::WalkDir::new(Path::new(ROOT).join("std")).into_iter().map(|it| it.unwrap().into_path());
    let sources = sources.filter(|path| path.extension().is_some_and(|extension| extension == "bide"));
    let library: String = sources.map(|path| fs::read_to_string(path).unwrap()).collect();
    let declared = library.split("extern \"C\" fn ").skip(1).filter_map(|rest| rest.split('(').next());
    let uses = declared.enumerate().map(|(at, name)| format!("void {name}(void), (*use{at})(void) = {name};\n"));
    project.write("library.c", uses.collect::<String>());
    let runtime = format!("{ROOT}/runtime-c/runtime.c");
    for target in targets() {
        let archive =
            prints(&mut tool(&project, &format!("clang-22 --target={target} -print-file-name=libbacktrace.a")));
        let words = format!("clang-22 --target={target} -fuse-ld=lld -shared -fPIC -w library.c -lm -o all.so -iquote");
        prints(tool(&project, &words).arg(Path::new(archive.trim()).with_file_name("include")).arg(&runtime));
        let symbols = prints(&mut tool(&project, "llvm-nm-22 --dynamic --undefined-only all.so"));
        assert!(symbols.contains(" tanh@GLIBC_") && symbols.contains(" epoll_ctl@GLIBC_"), "{symbols}");
        assert!(glibc_of(&project, "all.so") <= glibc_of_c(&project, target), "for {target}:\n{symbols}");
    }
}

#[test]
fn a_stripped_executable_or_library_works() {
    let project = Project::new();
    project.write("geometry.bide", LIBRARY);
    project.write("host.c", "#include <dlfcn.h>\nint main(int n, char **words) { return !dlsym(dlopen(words[1], RTLD_NOW), \"geometry_length\"); }\n");
    prints(&mut tool(&project, "clang-22 host.c -o host"));
    for words in ["hello.bide -o dynamic", "hello.bide --static -o static", "geometry.bide --lib"] {
        prints(&mut project.bide(&format!("build {words} --quick")));
    }
    let stripped = |strip: &str, file: &str| {
        prints(&mut tool(&project, &format!("{strip} {file} -o stripped")));
        let size = |name| fs::metadata(project.path(name)).unwrap().len();
        assert!(size("stripped") < size(file), "{strip} {file}");
        project.path("stripped")
    };
    for strip in ["llvm-strip-22", "strip"] {
        for file in ["dynamic", "static"] {
            assert_eq!(prints(&mut Command::new(stripped(strip, file))), "hello\n");
        }
        prints(Command::new(project.path("host")).arg(stripped(strip, "libgeometry.so")));
    }
    prints(&mut project.bide(&format!("build hello.bide --quick --static --target {FOREIGN} -o foreign")));
    let emulator = format!("qemu-{}", FOREIGN.split('-').next().unwrap());
    assert_eq!(prints(Command::new(emulator).arg(stripped("llvm-strip-22", "foreign"))), "hello\n");
}

#[test]
fn run_and_test_find_a_shared_library_where_the_linker_does() {
    let project = Project::new();
    project.write("native/inner.c", "int inner(void) { return 20; }\n");
    project.write("native/outer.c", "int inner(void);\nint outer(void) { return inner() + 1; }\n");
    prints(&mut tool(&project, "clang-22 -shared -fPIC native/inner.c -o native/libinner.so"));
    prints(&mut tool(&project, "clang-22 -shared -fPIC native/outer.c -Lnative -linner -o native/libouter.so"));
    let source = "extern \"C\" fn outer() -> i32
fn main() { print(unsafe { outer() }) }
test \"calls C\" { assert_eq(unsafe { outer() }, 21) }
";
    project.write("app.bide", source);
    assert_eq!(prints(&mut project.bide("run app.bide -L native -l outer")), "21\n");
    assert!(prints(&mut project.bide("test app.bide -L native -l outer")).contains("1 passed"));

    // An executable that is to be shipped holds no path of this machine's, even if `run` has just cached one that does.
    prints(&mut project.bide("build app.bide --quick -L native -l outer"));
    assert!(ends(&mut Command::new(project.path("app")), 127).1.contains("libouter.so"));
    prints(&mut project.bide("build app.bide --quick -L native -l outer --rpath $ORIGIN/native"));
    assert_eq!(prints(&mut Command::new(project.path("app"))), "21\n");

    fs::rename(project.path("native"), project.path("a:b")).unwrap();
    project.refuses(&mut project.bide("run app.bide -L a:b -l outer"), 1, &["a:b", "has a `:`"]);
}

#[test]
fn an_installed_compiler_has_the_database_packages() {
    if !is_full_matrix() {
        return;
    }
    let project = Project::new();
    prints(Command::new(format!("{ROOT}/scripts/package")).args(["install", BIDE]).arg(project.path("prefix")));
    project.write("app/bide.toml", "[package]\nname = \"app\"\n");
    let source = "import postgres
import sqlite
fn main() {
    for n in sqlite.open(\":memory:\").rows[int](\"select 6 * 7\", ()) { print(n) }
}
";
    project.write("app/main.bide", source);
    let installed = |words: &[&str]| {
        let mut command = Command::new(project.path("prefix/bin/bide"));
        prints(command.current_dir(project.path("app")).envs(ENVIRONMENT).env_remove("BIDE_VERIFY").args(words))
    };
    for name in ["sqlite", "postgres"] {
        installed(&["add", name, "--path", project.path("prefix/share/bide/packages").join(name).to_str().unwrap()]);
    }
    assert_eq!(installed(&["run"]), "42\n");
}
