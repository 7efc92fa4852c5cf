//! Libraries as a C program and the linker see them. The hosts are in `c/`.

use std::path::Path;
use std::process::Command;

use crate::project::{Project, prints};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/embedding");
const NATIVE: &str = include_str!("native.bide");

/// A project with `svc.bide` built into `out`.
fn built(options: &str) -> Project {
    built_from(include_str!("svc.bide"), options)
}

fn built_from(source: &str, options: &str) -> Project {
    let project = Project::new();
    project.write("svc.bide", source);
    prints(&mut project.bide(&format!("build svc.bide --lib -o out {options}")));
    project
}

/// Compiles `c/NAME.c`, and gives a command that runs it through `runner`.
fn host(project: &Project, name: &str, flags: &[&str], runner: &[&str]) -> Command {
    let mut clang = Command::new("clang-22");
    clang.current_dir(project.path("out")).arg(Path::new(FOLDER).join(format!("c/{name}.c"))).args(flags);
    clang.args(["-Wall", "-Wextra", "-Werror", "-O1", "-fuse-ld=lld", "-pthread", "-I.", "-L.", "-lsvc"]);
    prints(clang.args(["-Wl,-rpath,$ORIGIN", "-o", name]));
    let mut command = Command::new("timeout");
    command.current_dir(project.path("out")).arg("120").args(runner).arg(format!("./{name}"));
    command
}

/// The name and size of each symbol of one of these kinds.
fn symbols(project: &Project, options: &[&str], kinds: &str) -> Vec<(String, u64)> {
    let table = prints(Command::new("nm").current_dir(project.path("")).args(["-P", "--defined-only"]).args(options));
    let symbol = |line: &str| {
        let [name, kind, _, size] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
        kinds.contains(kind).then(|| (name.to_owned(), u64::from_str_radix(size, 16).unwrap_or(0)))
    };
    table.lines().filter_map(symbol).collect()
}

#[test]
fn a_c_host_drives_the_library() {
    for back_end in ["--quick", "--release"] {
        let project = built(back_end);
        let mut host = host(&project, "behaviour", &[], &[]);
        for threads in ["1", "4"] {
            assert_eq!(prints(host.env("BIDE_THREADS", threads)), "done\n");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_c_host_drives_the_library_on_aarch64() {
    for back_end in ["--quick", "--release"] {
        let project = built(&format!("{back_end} --target aarch64-linux-gnu"));
        let qemu = ["qemu-aarch64"];
        assert_eq!(prints(&mut host(&project, "behaviour", &["--target=aarch64-linux-gnu"], &qemu)), "done\n");
    }
}

#[test]
fn a_million_calls_race_their_cancellations_in_flat_memory() {
    let grown: i64 = prints(host(&built("--quick"), "race", &[], &[]).arg("1000000")).trim().parse().unwrap();
    // The smallest leak, of 8 bytes a call, would be more.
    assert!(grown < 5 << 20, "the process grew by {grown} bytes");
}

#[test]
fn objects_callbacks_and_tasks_cross_and_race_in_flat_memory() {
    let project = built_from(NATIVE, "--quick");
    let mut host = host(&project, "native", &[], &[]);
    for threads in ["1", "4"] {
        assert_eq!(prints(host.env("BIDE_THREADS", threads)), "done\n");
    }
    let grown: i64 = prints(host.arg("1000000")).trim().parse().unwrap();
    assert!(grown < 1 << 20, "the process grew by {grown} bytes");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn objects_callbacks_and_tasks_cross_on_aarch64() {
    let project = built_from(NATIVE, "--release --target aarch64-linux-gnu");
    assert_eq!(prints(&mut host(&project, "native", &["--target=aarch64-linux-gnu"], &["qemu-aarch64"])), "done\n");
}

#[test]
fn what_a_host_thread_frees_goes_back_to_the_kernel() {
    assert_eq!(prints(&mut host(&built("--quick"), "spike", &[], &[])), "done\n");
}

fn is_clean_under(sanitizer: &str) {
    let (project, flag) = (built(&format!("--sanitize {sanitizer}")), format!("-fsanitize={sanitizer}"));
    assert_eq!(prints(&mut host(&project, "behaviour", &[&flag], &[])), "done\n");
    prints(host(&project, "race", &[&flag], &[]).arg("30000"));
    let project = built_from(NATIVE, &format!("--sanitize {sanitizer}"));
    let mut host = host(&project, "native", &[&flag], &[]);
    assert_eq!(prints(&mut host), "done\n");
    prints(host.arg("30000"));
}

#[test]
fn a_c_host_is_clean_under_the_address_sanitizer() {
    is_clean_under("address");
}

#[test]
fn a_c_host_is_clean_under_the_thread_sanitizer() {
    is_clean_under("thread");
}

#[test]
fn many_libraries_share_a_process() {
    let project = built("--quick");
    let source = "let COUNT = Cell.new(0)
        export fn bump() -> int {
            COUNT.set(COUNT.get() + 1)
            COUNT.get()
        }
        export fn hang() { sleep(secs(3600)) }";
    project.write("my-other.bide", source);
    prints(&mut project.bide("build my-other.bide --lib --quick"));
    let mut host = host(&project, "neighbours", &[], &[]);
    for copy in 0..12 {
        let path = project.path(format!("copy{copy}.so"));
        std::fs::copy(project.path("libmy_other.so"), &path).unwrap();
        host.arg(path);
    }
    assert_eq!(prints(&mut host), "done\n");
}

#[test]
fn globals_that_cannot_be_set_fail_every_call() {
    let project = Project::new();
    project.write("svc.bide", "let LAST = [1, 2][2]\nexport fn last() -> int { LAST }\n");
    prints(&mut project.bide("build svc.bide --lib --quick -o out"));
    assert_eq!(prints(&mut host(&project, "unstarted", &[], &[])), "done\n");
}

#[test]
fn signals_are_left_to_the_host() {
    let project = Project::new();
    let source = "extern \"C\" fn sigprocmask(how: i32, set: Ptr[u64], old: Ptr[u64]) -> i32
        export fn blocked() -> int {
            var mask = List[u64].filled(16, 0)
            unsafe { sigprocmask(0, Ptr.null(), Ptr.to_items_mut(mut mask)) }
            int(mask[0])
        }
        export fn shout() -> int { shout_here() }
        export nosuspend fn shout_here() -> int {
            print(1)
            eprint(2)
            3
        }";
    project.write("svc.bide", source);
    prints(&mut project.bide("build svc.bide --lib --quick -o out"));
    assert_eq!(prints(&mut host(&project, "signals", &[], &[])), "done\n");
}

#[test]
fn only_prefixed_symbols_are_exported() {
    let exported = symbols(&built("--quick"), &["-D", "out/libsvc.so"], "BDRTVW");
    assert!(exported.iter().any(|(name, _)| name == "svc_add"));
    let prefixes = ["svc_", "bide_task_", "bide_export_", "bide_mailbox_", "bide_reply_"];
    for (name, _) in exported {
        assert!(prefixes.iter().any(|prefix| name.starts_with(prefix)), "`{name}` is exported");
    }
}

#[test]
fn a_descriptor_replaces_no_symbol_of_the_c_library() {
    let project = Project::new();
    project.write("clock.bide", "export fn gettime() -> int { 1 }\nexport fn tick() {}\n");
    prints(&mut project.bide("build clock.bide --lib --quick"));
    let exported = symbols(&project, &["-D", "libclock.so"], "BDRTVW").into_iter().map(|(name, _)| name);
    let own: Vec<_> = exported.filter(|name| name.starts_with("clock_")).collect();
    assert_eq!(own, ["clock_gettime_", "clock_tick"]);
}

#[test]
fn exports_add_no_bridge_code() {
    let project = Project::new();
    let others = |count: usize| {
        let export =
            |n| format!("struct S{n} {{ n: int }}\nexport fn exported{n}(s: S{n}) -> (S{n}, int) {{ (s, {n}) }}\n");
        project.write("svc.bide", (0..count).map(export).collect::<String>());
        prints(&mut project.bide("build svc.bide --lib --release"));
        let (own, mut others): (Vec<_>, Vec<_>) =
            symbols(&project, &["libsvc.so"], "Tt").into_iter().partition(|(name, _)| name.contains("exported"));
        assert!(own.len() == count && own.iter().all(|(_, size)| *size <= 32), "{own:?}");
        others.sort();
        others
    };
    let (few, many) = (others(1), others(100));
    assert_eq!(few.iter().map(|it| &it.0).collect::<Vec<_>>(), many.iter().map(|it| &it.0).collect::<Vec<_>>());
    // The padding before a loop depends on where its function lies in a cache line.
    for ((name, before), (_, after)) in few.iter().zip(&many) {
        assert!(before.abs_diff(*after) < 64, "`{name}` went from {before} to {after} bytes");
    }
}

#[test]
fn a_library_that_cannot_be_built_leaves_nothing() {
    let project = Project::new();
    let refuses = |words: &str, status, message| project.refuses(&mut project.bide(words), status, &[message]);
    for name in ["svc.bide", "2fast.bide", "bide.bide"] {
        project.write(name, "export fn one() -> int { 1 }\n");
    }
    project.write("unlinked.bide", "extern \"C\" fn nowhere()\nexport fn call() { unsafe { nowhere() } }\n");
    refuses("build hello.bide --lib -o out", 1, "exports nothing");
    refuses("build svc.bide", 1, "add `--lib`");
    refuses("build 2fast.bide --lib", 1, "cannot start a C symbol");
    refuses("build bide.bide --lib", 1, "are the runtime's");
    refuses("build svc.bide --lib -o hello.bide", 1, "name a folder");
    refuses("build unlinked.bide --lib --quick -o out", 1, "nowhere");
    refuses("build svc.bide --bind python", 2, "--lib");
    refuses("build svc.bide --lib --static", 2, "--static");
}
