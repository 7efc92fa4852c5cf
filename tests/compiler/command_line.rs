//! The command line as a user meets it: commands, odd files and paths, and what it says when something is missing.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::project::{HELLO, Project, ends, prints};

const WRONG: &str = "fn main() {\n    print(missing)\n}\n";
pub const FOREIGN: &str = if cfg!(target_arch = "aarch64") { "x86_64-linux-gnu" } else { "aarch64-linux-gnu" };

#[test]
fn build_leaves_one_executable_named_after_the_program() {
    let project = Project::new();
    assert_eq!(ends(&mut project.bide("build hello.bide"), 0), Default::default());
    assert_eq!(project.names(), ["hello".into(), "hello.bide".into()].into());
    assert_eq!(prints(&mut Command::new(project.path("hello"))), "hello\n");
    prints(&mut project.bide("build hello.bide --static --cpu native -o hello"));
    assert_eq!(prints(&mut Command::new(project.path("hello"))), "hello\n");
}

#[test]
fn run_passes_on_arguments_and_status_on_both_targets() {
    let project = Project::new();
    project.write("echo.bide", "import std.os\nfn main() {\n    print(os.args())\n    os.exit(7)\n}\n");
    for flags in ["--release".to_owned(), format!("--target {FOREIGN}"), format!("--target {FOREIGN} --static")] {
        let (stdout, _) = ends(project.bide(&format!("run echo.bide {flags} -- -x")).arg("a b"), 7);
        assert_eq!(stdout, "[\"-x\", \"a b\"]\n");
    }
    assert_eq!(project.names().len(), 2);
}

#[test]
fn each_stage_can_be_emitted() {
    let project = Project::new();
    for (stage, part) in
        [("mir", "main"), ("lir", "export fn"), ("clif", "block0"), ("llvm-ir", "define "), ("asm", ".cfi_startproc")]
    {
        assert!(prints(&mut project.bide(&format!("build hello.bide --emit {stage}"))).contains(part), "{stage}");
    }
    project.write("waits.bide", "fn nap() {\n    sleep(ms(1))\n}\nfn main() {\n    nap()\n}\n");
    assert_eq!(prints(&mut project.bide("build waits.bide --emit fragments -o out.txt")), "");
    assert!(fs::read_to_string(project.path("out.txt")).unwrap().contains("main"));
    prints(&mut project.bide("build hello.bide --emit obj"));
    assert!(fs::read(project.path("hello.o")).unwrap().starts_with(b"\x7fELF"));
    assert!(prints(&mut project.bide("build hello.bide --emit llvm-ir -o /dev/stdout")).contains("define "));
}

#[test]
fn timings_go_to_standard_error() {
    let project = Project::new();
    project.make_new("hello.bide");
    let (stdout, stderr) = ends(&mut project.bide("run hello.bide --timings"), 0);
    assert_eq!(stdout, "hello\n");
    assert!(["load", "link", "total"].iter().all(|row| stderr.contains(row)), "{stderr}");
}

#[test]
fn only_a_build_needs_main() {
    let project = Project::new();
    project.write("module.bide", "pub fn one() -> int { 1 }\n");
    assert_eq!(ends(&mut project.bide("check module.bide"), 0), Default::default());
    project.refuses(&mut project.bide("build module.bide"), 1, &["main"]);
}

#[test]
fn a_wrong_program_is_shown_as_text_or_json() {
    let project = Project::new();
    project.write("wrong.bide", WRONG);
    for command in ["check", "build", "run"] {
        project.refuses(&mut project.bide(&format!("{command} wrong.bide")), 1, &["wrong.bide:2:11", "print(missing)"]);
    }
    let (stdout, stderr) = ends(&mut project.bide("check wrong.bide --message-format json"), 1);
    let error: serde_json::Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!((&error["file"], stderr.as_str()), (&"wrong.bide".into(), ""));
    assert_eq!(["line", "column", "end_column"].map(|name| error[name].as_u64()), [2, 11, 18].map(Some));
    assert!(error["message"].as_str().unwrap().contains("missing"));
}

#[test]
fn unreadable_files_are_named() {
    let project = Project::new();
    project.write("latin.bide", b"fn main() {\n    print(\"caf\xe9\")\n}\n");
    project.write("folder.bide/inside", "");
    project.write("imports.bide", "import absent\nimport latin\nfn main() {}\n");
    project.refuses(&mut project.bide("build absent.bide"), 1, &["absent.bide", "No such file"]);
    project.refuses(&mut project.bide("build latin.bide"), 1, &["UTF-8", "latin.bide:2:15"]);
    project.refuses(&mut project.bide("build folder.bide"), 1, &["folder.bide", "directory"]);
    project.refuses(&mut project.bide("build imports.bide"), 1, &["imports.bide:1:", "absent.bide", "UTF-8"]);
    project.refuses(&mut project.bide("check /dev/zero"), 1, &["at most 256 MB"]);
}

#[test]
fn unknown_targets_and_processors_are_refused() {
    let project = Project::new();
    for target in ["riscv64-linux-gnu", "x86_64-pc-windows-msvc", "x86_64-linux-musl", "toaster"] {
        project.refuses(project.bide("build hello.bide --target").arg(target), 2, &[target, "aarch64-linux-gnu"]);
    }
    let spelt_otherwise = prints(&mut project.bide("build hello.bide --target arm64-unknown-linux-gnu --emit llvm-ir"));
    assert!(spelt_otherwise.contains("aarch64"));
    project.refuses(&mut project.bide("build hello.bide --cpu toaster"), 1, &["unknown processor `toaster`"]);
    project.refuses(project.bide("build hello.bide --cpu native --target").arg(FOREIGN), 1, &["native", FOREIGN]);
    project.refuses(&mut project.bide("build"), 2, &["FILE"]);
}

#[test]
fn a_missing_tool_or_library_names_its_package() {
    let project = Project::new();
    let no_clang = project.only_tools(&[]);
    assert_eq!(prints(project.bide("run hello.bide").env("PATH", project.only_tools(&["clang-22"]))), "hello\n");
    project.refuses(project.bide("build hello.bide").env("PATH", &no_clang), 1, &["package clang-22"]);
    project.refuses(project.bide("run hello.bide --target").arg(FOREIGN).env("PATH", &no_clang), 1, &["qemu-user"]);
    for sysroot in ["absent", "."] {
        let mut build = project.bide(&format!("build hello.bide --target {FOREIGN} --sysroot {sysroot}"));
        project.refuses(&mut build, 1, &["sysroot", "libc6-dev-", "-cross"]);
    }
    project.refuses(&mut project.bide("build hello.bide -l absent"), 1, &["cannot link", "absent"]);
    project.write("calls.bide", "extern \"C\" fn nowhere()\nfn main() { unsafe { nowhere() } }\n");
    project.refuses(&mut project.bide("run calls.bide"), 1, &["cannot link", "nowhere"]);
}

#[test]
fn the_output_never_replaces_a_source_file() {
    let project = Project::new();
    project.write("bare", HELLO);
    project.write("other.bide", WRONG);
    project.write("folder/inside", "");
    symlink("hello.bide", project.path("link")).unwrap();
    for words in ["bare", "hello.bide -o ./hello.bide", "hello.bide -o link", "hello.bide --emit asm -o other.bide"] {
        project.refuses(&mut project.bide(&format!("build {words}")), 1, &["would overwrite a source file"]);
    }
    project.refuses(&mut project.bide("build hello.bide -o folder"), 1, &["`folder` is a folder"]);
    project.refuses(&mut project.bide("build hello.bide -o absent/out"), 1, &["cannot write `absent/out`"]);
    let texts = ["bare", "hello.bide", "other.bide"].map(|name| fs::read_to_string(project.path(name)).unwrap());
    assert_eq!(texts, [HELLO, HELLO, WRONG]);
}

#[test]
fn odd_paths_and_line_ends_work() {
    let project = Project::new();
    let folder = Path::new("dé jà 'vu' $x").join(OsStr::from_bytes(b"\xff"));
    let (root, output) = (folder.join("-mon programme.bide"), folder.join("le résultat"));
    project.write(&root, "\u{feff}import greeting\r\n\r\nfn main() {\r\n\tprint(greeting.text())\r\n}\r\n");
    project.write(folder.join("greeting.bide"), "\u{feff}pub fn text() -> str {\r\n\t\"ça va\"\r\n}\r\n");
    prints(project.bide("build").arg(&root).arg("-o").arg(&output).env("TMPDIR", project.path(&folder)));
    assert_eq!(prints(&mut Command::new(project.path(output))), "ça va\n");

    project.write("wrong.bide", format!("\u{feff}{}", WRONG.replace('\n', "\r\n")));
    project.refuses(&mut project.bide("check wrong.bide"), 1, &["wrong.bide:2:11"]);
}

#[test]
fn a_bad_thread_count_stops_a_program_before_it_starts() {
    let project = Project::new();
    prints(&mut project.bide("build hello.bide"));
    let mut hello = Command::new(project.path("hello"));
    for bad in ["0", "-1", "two", "2 ", "4097", "99999999999999999999"] {
        let (stdout, stderr) = ends(hello.env("BIDE_THREADS", bad), 2);
        assert!(stdout.is_empty() && stderr.contains(&format!("BIDE_THREADS is `{bad}`")), "{stderr}");
    }
    for good in ["", "1", "4096"] {
        assert_eq!(prints(hello.env("BIDE_THREADS", good)), "hello\n");
    }
}
