//! Which calls on a file a worker makes itself. It needs Linux 5.12 or later.

use crate::preload::preloadable;
use crate::running::{built, outcome, shell};

/// The calls that the worker makes when it appends `size` bytes to what the script `create` made.
fn calls_on_worker(mount_type: &str, create: &str, size: u32) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mock = preloadable("tests/io/programs/mock_storage.c", folder.path());
    // A link does not count as cached until following it has given it an access time later than its creation.
    let script =
        format!(r#"{create} watched; sleep 0.05; test -e watched; BIDE_THREADS=1 LD_PRELOAD="$1" "$0" {size}"#);
    let mut command = shell(&script, &built("tests/io/programs/storage.bide", &[]));
    let (status, _, calls) = outcome(command.arg(mock).env("MOUNT_TYPE", mount_type).current_dir(&folder));
    assert_eq!(status, 0, "{calls}");
    calls
}

#[test]
fn a_worker_does_small_work_on_a_local_file() {
    assert_eq!(calls_on_worker("ext4", "touch", 5), "open write close open close ");
    assert_eq!(calls_on_worker("ext4", "touch", 1 << 20), "open open close ");
}

#[test]
fn a_worker_leaves_a_server_alone() {
    for mount_type in ["nfs4", "fuse.sshfs", "fuseblk"] {
        assert_eq!(calls_on_worker(mount_type, "touch", 5), "(stat) ");
    }
}

#[test]
fn a_worker_does_not_open_a_device() {
    assert_eq!(calls_on_worker("ext4", "ln -s /dev/null", 5), "close close ");
}
