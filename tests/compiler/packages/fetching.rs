//! Git dependencies, the lock, and the cache of commits.

use std::env::consts::ARCH;
use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};
use std::thread;

use super::{Workspace, assert_has};
use crate::project::{ends, prints};

const TAGGED: &str = r#"word = { git = "file://$ROOT/word", tag = "v1" }"#;

#[test]
fn a_diamond_with_c_builds_for_both_targets_and_again_with_its_repositories_gone() {
    let work = Workspace::new();
    work.package("base", "[c]\nsources = [\"c/triple it.c\"]\nlibraries = [\"m\"]");
    work.write("base/c/factor.h", "#define FACTOR 3\n");
    work.write("base/c/triple it.c", "#include \"factor.h\"\nlong triple(long n) { return FACTOR * n; }\n");
    let base = "extern \"C\" fn triple(n: int) -> int\npub struct Count { pub n: int }\n\
                pub fn tripled(count: Count) -> Count { assert(count.n > 0); Count { n: unsafe { triple(count.n) } } }\n";
    work.write("base/lib.bide", base);
    let commit = work.publish("base", "v1");
    // The two sides reach one commit by different names, URLs and references, and hand its type to each other.
    work.package("sides/left", r#"base = { git = "file://$ROOT/base", tag = "v1" }"#);
    work.write("sides/left/lib.bide", "import base\npub fn seven() -> base.Count { base.Count { n: 7 } }\n");
    work.package("sides/right", &format!(r#"root = {{ git = "$ROOT/base", rev = "{}" }}"#, &commit[..8]));
    work.write("sides/right/sum.bide", "import root\npub fn of(count: root.Count) -> int { root.tripled(count).n }\n");
    work.publish("sides", "v1");
    let left = r#"left = { git = "file://$ROOT/sides", branch = "main", dir = "left" }"#;
    work.package("app", &format!("{left}\nright = {{ git = \"../sides\", dir = \"right\" }}"));
    work.write("app/main.bide", "import left\nimport right.sum\nfn main() { print(sum.of(left.seven())) }\n");

    let runs = |path: &std::ffi::OsStr| {
        for target in ["x86_64", "aarch64"] {
            let mut run = work.bide(&format!("run --target {target}-linux-gnu"));
            assert_eq!(prints(run.env("PATH", path)), "21\n");
        }
        prints(work.bide("build").env("PATH", path));
        assert_eq!(prints(&mut Command::new(work.path("app/app"))), "21\n");
        fs::read(work.path("app/app")).unwrap()
    };
    let first = runs(&std::env::var_os("PATH").unwrap());
    let lock = work.read("app/bide.lock");
    assert_eq!((lock.matches("[[git]]").count(), lock.matches(&commit).count()), (4, 2), "{lock}");

    // Only the fetched commits are left, in a cache that has moved, and there is no git.
    for gone in ["base", "sides"] {
        fs::remove_dir_all(work.path(gone)).unwrap();
    }
    fs::rename(work.path("the cache"), work.path("old cache")).unwrap();
    fs::create_dir(work.path("moved cache")).unwrap();
    symlink("moved cache", work.path("the cache")).unwrap();
    for kept in ["packages", "toolchain"] {
        fs::rename(work.path("old cache").join(kept), work.path("the cache").join(kept)).unwrap();
    }
    let emulator = if ARCH == "aarch64" { "qemu-x86_64" } else { "qemu-aarch64" };
    assert!(runs(work.only_tools(&["clang-22", emulator]).as_os_str()) == first);
    assert_eq!(work.read("app/bide.lock"), lock);
}

#[test]
fn a_lock_of_version_1_is_obeyed_and_a_later_one_is_refused() {
    let work = Workspace::new();
    let commit = work.publish_word("pinned", "v1");
    work.publish_word("later", "v2");
    work.package("app", r#"word = { git = "../word", branch = "main" }"#);
    // This is the format as it was first released. It must stay readable.
    let lock = format!(
        "version = 1\n\n[[git]]\nname = \"word\"\nurl = \"../word\"\nbranch = \"main\"\ncommit = \"{commit}\"\n"
    );
    work.write("app/bide.lock", &lock);
    assert_eq!(prints(&mut work.bide("run")), "pinned\n");
    assert_eq!(work.read("app/bide.lock"), lock);

    let absent = "0123456789".repeat(4);
    for (text, parts) in [
        ("version = 2\nnovel = true\n".to_owned(), &["bide.lock:1:1", "has version 2", "install a newer `bide`"][..]),
        (String::new(), &["bide.lock:1:1", "`version` is missing", "bide update"]),
        (lock.replace("[[git]]", "<<<<<<< HEAD"), &["bide.lock:3:", "not valid TOML", "bide update"]),
        (lock.replace(&commit, "../../escape"), &["bide.lock:7:10", "40 lower-case hexadecimal digits"]),
        (lock.replace(&commit, &absent), &["bide.lock:7:10", "has no commit", "bide update word"]),
        (lock.clone() + &lock["version = 1".len()..], &["bide.lock:14:10", "pinned twice"]),
        (lock.replace("main", "old"), &["bide.toml:5:36", "disagrees", "bide.lock:7:10", "`old`", "bide update word"]),
        ("version = 1\n".to_owned(), &["bide.toml:5:36", "disagrees", "no entry", "bide update word"]),
    ] {
        work.write("app/bide.lock", text);
        work.refuses(&mut work.bide("check"), parts);
    }
    work.write("app/bide.lock", &lock);
    work.package("app", r#"word = { path = "../word" }"#);
    assert_eq!(prints(&mut work.bide("run")), "later\n");
    assert!(!work.path("app/bide.lock").exists());
}

#[test]
fn a_fetch_that_fails_says_where_and_what_to_do() {
    let work = Workspace::new();
    work.publish_word("one", "v1");
    for (source, parts) in [
        (r#"git = "../word", tag = "v9""#, &["bide.toml:5:33", "has no tag `v9`", "it has: v1"][..]),
        (r#"git = "../word", branch = "next""#, &["bide.toml:5:36", "has no branch `next`", "it has: main"]),
        (r#"git = "../word", rev = "0000000""#, &["bide.toml:5:33", "has no commit 0000000", "help:"]),
        (r#"git = "../word", dir = "inner""#, &["bide.toml:5:33", "`inner` cannot be opened", "help:"]),
        (r#"git = "../absent""#, &["bide.toml:5:16", "cannot fetch `word`", "check the URL, the network"]),
    ] {
        work.package("app", &format!("word = {{ {source} }}"));
        work.refuses(&mut work.bide("check"), parts);
    }
    work.package("app", TAGGED);
    work.refuses(work.bide("check").env("PATH", work.only_tools(&[])), &["bide.toml:5:16", "install the package git"]);
    work.refuses(work.bide("check").env("BIDE_CACHE", "main.bide"), &["bide.toml:5:16", "set `BIDE_CACHE`"]);

    prints(&mut work.bide("check"));
    work.publish_word("two", "v1");
    assert_eq!(prints(&mut work.bide("run")), "one\n");
    work.forget_fetches();
    work.refuses(
        &mut work.bide("check"),
        &["bide.toml:5:", "`v1` of `word` has moved", "bide.lock:8", "bide update word"],
    );
    assert_has(&prints(&mut work.bide("update word")), &["the tag has moved"]);
    assert_eq!(prints(&mut work.bide("run")), "two\n");
}

#[test]
fn a_package_from_a_server_cannot_name_a_repository_on_this_machine() {
    let work = Workspace::new();
    work.publish_word("served", "v1");
    let (listener, root) = (TcpListener::bind("127.0.0.1:0").unwrap(), work.path(""));
    work.package("app", &format!("word = {{ git = \"git://{}/word\" }}", listener.local_addr().unwrap()));
    thread::spawn(move || {
        for socket in listener.incoming().flatten().map(OwnedFd::from).filter(|_| !root.join("down").exists()) {
            let mut daemon = Command::new("git");
            daemon.args(["daemon", "--inetd", "--export-all", "--log-destination=none"]).envs(super::GIT_ENVIRONMENT);
            daemon.arg(format!("--base-path={}", root.display()));
            daemon.stdin(socket.try_clone().unwrap()).stdout(socket).status().unwrap();
        }
    });
    assert_eq!(prints(&mut work.bide("run")), "served\n");
    work.package("word", r#"private = { git = "file://$ROOT/private" }"#);
    work.publish("word", "v2");
    work.refuses(&mut work.bide("update"), &["/bide.toml:5:19", "cannot name this repository"]);

    work.write("down", "");
    prints(&mut work.bide("check"));
    work.forget_fetches();
    work.refuses(&mut work.bide("check"), &["bide.toml:5:16", "cannot fetch `word`", "the network"]);
}

#[test]
fn a_commit_with_too_many_files_or_a_path_that_climbs_is_refused() {
    let work = Workspace::new();
    work.publish_word("one", "v1");
    work.package("app", TAGGED);
    let tree = |entries: String| {
        work.write("entries", entries);
        let (mut git, entries) = (Command::new("git"), fs::File::open(work.path("entries")).unwrap());
        prints(git.env("GIT_DIR", work.path("word/.git")).arg("mktree").stdin(entries)).trim().to_owned()
    };
    let inner = work.git("word", "rev-parse HEAD^{tree}");
    let tenfold = |inner: String, _| tree((0..10).map(|name| format!("040000 tree {inner}\t{name}\n")).collect());
    for (top, message) in [
        (tree(format!("040000 tree {inner}\t..\n")), "forbidden path"),
        ((0..9).fold(inner, tenfold), "at most 100000 files"),
    ] {
        work.git("word", &format!("tag -f v1 {}", work.git("word", &format!("commit-tree -m odd {top}"))));
        work.refuses(&mut work.bide("check"), &["bide.toml:5:16", message]);
    }
}

#[test]
fn the_cache_survives_a_killed_fetch_damage_and_a_race() {
    let work = Workspace::new();
    let commit = work.publish_word("whole", "v1");
    work.package("app", TAGGED);
    // This git kills the compiler that started it, when that has begun to write the commit's files.
    let git = which::which("git").unwrap();
    let script = format!("#!/bin/sh\ncase \"$*\" in *cat-file*) kill -9 $PPID; exit;; esac\nexec {git:?} \"$@\"\n");
    work.write("tools/script", script);
    prints(Command::new("install").arg(work.path("tools/script")).arg(work.path("tools/git")));
    let path = format!("{}:{}", work.path("tools").display(), std::env::var("PATH").unwrap());
    assert_eq!(work.bide("check").env("PATH", path).output().unwrap().status.code(), None);
    assert!(!work.path("app/bide.lock").exists());

    let racers: Vec<_> = (0..3).map(|_| work.bide("check").stderr(Stdio::null()).spawn().unwrap()).collect();
    racers.into_iter().for_each(|mut racer| assert!(racer.wait().unwrap().success()));
    let file = work.path(format!("the cache/packages/{commit}/files/lib.bide"));
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();
    fs::write(&file, "pub fn text() -> str { \"damaged\" }").unwrap();
    assert_eq!(prints(&mut work.bide("run")), "whole\n");
    assert_eq!(fs::read_dir(work.path("the cache/packages")).unwrap().count(), 2, "the commit and the lock remain");
}

#[test]
fn a_fetched_package_runs_nothing_and_reaches_nothing_outside_itself() {
    let work = Workspace::new();
    work.package("outside", "");
    work.write("outside/lib.bide", "pub fn text() -> str { \"secret\" }\n");
    work.write("word/.gitattributes", "* filter=mark\n");
    symlink(work.path("outside"), work.path("word/out")).unwrap();
    symlink("lib.bide", work.path("word/alias.bide")).unwrap();
    work.publish_word("plain", "v1");
    // The user's own settings give the repository's attribute a filter, and every repository these hooks.
    let mark = work.expand("touch $ROOT/ran");
    work.write("hook", format!("#!/bin/sh\n{mark}\n"));
    for hook in ["hooks/post-checkout", "hooks/reference-transaction"] {
        prints(Command::new("install").arg("-D").arg(work.path("hook")).arg(work.path(hook)));
    }
    work.write(
        "settings",
        work.expand(&format!("[core]\nhooksPath = $ROOT/hooks\n[filter \"mark\"]\nsmudge = {mark}\n")),
    );
    work.package("app", r#"word = { git = "../word", rev = "HASH" }"#.replace("HASH", &work.git("word", "rev-parse --short HEAD")).as_str());
    work.write("app/main.bide", "import word.alias\nfn main() { print(alias.text()) }\n");
    let (stdout, _) = ends(work.bide("run").env("GIT_CONFIG_GLOBAL", work.path("settings")), 0);
    assert_eq!((stdout.as_str(), work.path("ran").exists()), ("plain\n", false));

    work.write("app/main.bide", "import word.out.lib\nfn main() { print(lib.text()) }\n");
    work.refuses(&mut work.bide("check"), &["main.bide:1:1", "cannot import `word.out.lib`"]);
    fs::remove_file(work.path("app/bide.lock")).unwrap();
    work.package("app", r#"word = { git = "../word", dir = "out" }"#);
    work.refuses(&mut work.bide("check"), &["bide.toml:5:33", "`out` cannot be opened"]);
    work.package("app", TAGGED);
    for (source, message) in [
        (r#"path = "$ROOT/outside""#, "is outside the repository"),
        (r#"path = "../../../../outside""#, "is outside the repository"),
        (r#"git = "../outside""#, "cannot name this repository"),
    ] {
        work.package("word", &format!("outside = {{ {source} }}"));
        let commit = work.publish("word", "v1");
        work.refuses(&mut work.bide("check"), &[&format!("word@{}/bide.toml:5:", &commit[..12]), message]);
    }
}
