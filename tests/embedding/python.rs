//! Drives three libraries in one CPython process, from outside their folder, and from wheels.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::bindings::{host, with_hosts};
use crate::project::{Project, ends, prints};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn passes(python: &mut Command, tests: &[&str]) {
    let (_, report) = ends(python.args(["-m", "unittest"]).args(tests), 0);
    assert!(report.ends_with("\nOK\n") || report.contains("\nOK (skipped"), "{report}");
    assert!(!report.contains("Traceback"), "{report}");
}

#[test]
fn asyncio_drives_the_exports_and_may_exit_at_any_time() {
    let project = with_hosts("python");
    project.write("native.bide", include_str!("native.bide"));
    prints(&mut project.bide("build native.bide --lib --bind python -o ."));
    passes(host("python3").env("PYTHONPATH", project.path(".")), &["test_svc", "test_awkward", "test_native"]);
    for _ in 0..5 {
        let (_, complaints) = ends(host("python3").arg(project.path("leave.py")), 7);
        assert!(!complaints.contains("Traceback"), "{complaints}");
    }
}

/// pip and mypy come from the tools that `scripts/install-tools` sets up.
#[test]
fn pip_installs_wheels_whose_types_mypy_checks() {
    let (project, tools) = (Project::new(), Path::new(ROOT).join("target/python-tools/bin"));
    project.write("src/native.bide", include_str!("native.bide"));
    project.write("src/svc.bide", include_str!("svc.bide"));
    project.write("typed.py", include_str!("hosts/typed.py"));
    project.write("test_svc.py", include_str!("hosts/test_svc.py"));
    project.refuses(&mut project.bide("build src/svc.bide --lib --wheel=1.x"), 2, &["numbers with dots"]);
    prints(&mut project.bide("build src/native.bide --quick --lib --wheel -o out"));
    prints(&mut project.bide("build src/svc.bide --quick --lib --wheel=2.10 -o out"));

    let in_project = |program: &Path| {
        let mut command = host(program);
        command.current_dir(project.path("."));
        command
    };
    let python = project.path("fresh/bin/python");
    prints(in_project(Path::new("python3")).args(["-m", "venv", "--without-pip", "fresh"]));
    let install = "install --no-index --no-compile --disable-pip-version-check -f out native==0.1.0 svc==2.10";
    ends(in_project(&tools.join("pip")).arg("--python").arg(&python).args(install.split(' ')), 0);
    fs::remove_dir_all(project.path("out")).unwrap();
    assert_eq!(prints(in_project(&python).arg("typed.py")), "17é 3\n");
    passes(&mut in_project(&python), &["test_svc.Svc.test_calls"]);
    prints(in_project(&tools.join("mypy")).args(["--strict", "typed.py", "--python-executable"]).arg(&python));
}

#[test]
fn the_extension_agrees_with_the_stable_abi() {
    let headers = prints(host("python3").args(["-c", "import sysconfig; print(sysconfig.get_path('include'))"]));
    // First both headers must agree, and then the real one must be enough.
    for ours in ["-UBIDE_PYTHON_ABI_H", "-DBIDE_PYTHON_ABI_H"] {
        let mut clang = Command::new("clang-22");
        clang.current_dir(ROOT).args(["-std=gnu11", "-fsyntax-only", "-Wall", "-Werror", "-Wno-deprecated"]);
        clang.args([
            "-DPy_LIMITED_API=0x030A0000",
            "-include",
            "Python.h",
            "-include",
            "structmember.h",
            "-isystem",
            headers.trim(),
            ours,
        ]);
        prints(clang.args(["-Iruntime-c", "src/bind/python.c"]));
    }
}
