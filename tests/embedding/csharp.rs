//! Drives several libraries from one .NET assembly, which must compile without a warning.

use std::path::Path;
use std::process::Command;

use crate::bindings::{host, with_hosts};
use crate::project::{ends, prints};

#[test]
fn dotnet_drives_the_exports_and_may_exit_at_any_time() {
    let project = with_hosts("csharp");
    prints(&mut project.bide("build overloads.bide --lib --bind csharp -o ."));
    let mut build = dotnet();
    let built =
        build.args(["build", "--disable-build-servers", "-o", "out"]).current_dir(project.path(".")).output().unwrap();
    assert!(
        built.status.success(),
        "{}{}",
        String::from_utf8_lossy(&built.stdout),
        String::from_utf8_lossy(&built.stderr)
    );

    let assembly = project.path("out/host.dll");
    assert_eq!(prints(dotnet().arg(&assembly)), "passed\n");
    for _ in 0..5 {
        assert_eq!(ends(dotnet().arg(&assembly).arg("leave"), 7), Default::default());
    }
}

/// The one that scripts/install-tools installs, or else the one on `PATH`.
fn dotnet() -> Command {
    let installed = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/target/dotnet/lib/dotnet/dotnet"));
    let mut command = host(if installed.exists() { installed } else { Path::new("dotnet") });
    command.env("DOTNET_CLI_TELEMETRY_OPTOUT", "1").env("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false");
    command
}
