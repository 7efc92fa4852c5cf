//! Compiles hand-built low-level IR, links it with a C program that checks it, and runs that on both targets.
//! Whatever runs is compiled by the quick back end too.

mod calls;
mod draft;
mod operations;
mod optimisation;

use std::fs;
use std::process::Command;

use bide_lir::Module;
use bide_llvm::{Options, Output};

const ARCHITECTURES: [&str; 2] = ["x86_64", "aarch64"];

const C_HEADERS: &str = "#include <assert.h>\n#include <math.h>\n#include <stdint.h>\n#include <string.h>\n";

fn compile(module: &Module, architecture: &str, cpu: Option<&str>, output: Output) -> Vec<u8> {
    bide_lir::verify(module).unwrap();
    let target = &format!("{architecture}-linux-gnu").parse().unwrap();
    let options = Options {
        target,
        cpu,
        avx2_flag: "has_avx2",
        output,
        sanitizer: None,
        optimisations: bide_support::Optimisations::ALL,
        debug: false,
        verify: true,
    };
    bide_llvm::compile(module, &options).unwrap()
}

fn compile_quickly(module: &Module, architecture: &str) -> Vec<u8> {
    use bide_cranelift::{Options, Output};
    let target = &format!("{architecture}-linux-gnu").parse().unwrap();
    bide_cranelift::compile(module, &Options { target, output: Output::Object, verify: true }).unwrap()
}

fn text(module: &Module, architecture: &str, cpu: Option<&str>, output: Output) -> String {
    String::from_utf8(compile(module, architecture, cpu, output)).unwrap()
}

/// `checks` is C with a `main` that asserts.
fn run_on_both_targets(module: &Module, checks: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("checks.c"), format!("{C_HEADERS}{checks}")).unwrap();
    let both = |architecture| {
        [compile(module, architecture, None, Output::Object), compile_quickly(module, architecture)]
            .map(|object| (architecture, object))
    };
    for (architecture, object) in ARCHITECTURES.into_iter().flat_map(both) {
        fs::write(path("module.o"), object).unwrap();
        let mut link = Command::new("clang-22");
        link.arg(format!("--target={architecture}-linux-gnu")).args(["-O1", "-fuse-ld=lld", "-lm", "-o"]);
        succeed(link.args(["program", "checks.c", "module.o"].map(path)));

        let mut run = Command::new("timeout");
        run.arg("60");
        if architecture != std::env::consts::ARCH {
            run.args([format!("qemu-{architecture}"), "-L".into(), format!("/usr/{architecture}-linux-gnu")]);
        }
        succeed(run.arg(path("program")));
    }
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
}
