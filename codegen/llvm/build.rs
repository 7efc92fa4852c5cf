//! Links the parts of LLVM that the back end uses statically. Loading the shared library would add more than 10 ms
//! to every command, whether or not it used LLVM.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const COMPONENTS: [&str; 4] = ["x86", "aarch64", "passes", "executionengine"];

fn main() {
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    let prefix = env::var_os("LLVM_SYS_221_PREFIX").map(PathBuf::from);
    let config = prefix.map_or("llvm-config-22".into(), |prefix| prefix.join("bin/llvm-config"));
    println!("cargo::rustc-link-search=native={}", ask(Command::new(&config).arg("--libdir")));
    let archives = ask(Command::new(&config).args(["--link-static", "--libnames"]).args(COMPONENTS));
    // The archives are called `dylib` so that they come after every crate, where GNU ld needs them. Naming the run-time
    // libraries in full spares their development packages.
    for library in archives.split_whitespace().chain(["libstdc++.so.6", "libz.so.1", "libzstd.so.1"]) {
        println!("cargo::rustc-link-lib=dylib:+verbatim={library}");
    }
}

fn ask(config: &mut Command) -> String {
    let output = config.output().unwrap_or_else(|cause| {
        panic!("cannot run {config:?}: {cause}; install the package llvm-22-dev, or build with --no-default-features")
    });
    assert!(output.status.success(), "{config:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
