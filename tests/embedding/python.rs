//! Drives two libraries in one CPython process, from outside their folder.

use crate::bindings::{host, with_hosts};
use crate::project::ends;

#[test]
fn asyncio_drives_the_exports_and_may_exit_at_any_time() {
    let project = with_hosts("python");
    let mut checks = host("python3");
    let (_, report) =
        ends(checks.args(["-m", "unittest", "test_svc", "test_awkward"]).env("PYTHONPATH", project.path(".")), 0);
    assert!(report.ends_with("\nOK\n") && !report.contains("Traceback"), "{report}");
    for _ in 0..5 {
        let (_, complaints) = ends(host("python3").arg(project.path("leave.py")), 7);
        assert!(!complaints.contains("Traceback"), "{complaints}");
    }
}
