//! Failures of name servers and networks, played by a preloaded library.

use std::path::Path;

use crate::preload::preloadable;
use crate::running::{built, outcome, shell};

#[track_caller]
fn prints(argument: &str, expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mock = preloadable("tests/io/programs/mock_network.c", folder.path());
    let mut command = shell(r#"LD_PRELOAD="$1" "$0" "$2""#, &built("tests/io/programs/network.bide", &[]));
    assert_eq!(outcome(command.arg(mock).arg(argument)), (0, expected.into(), "".into()));
}

#[test]
fn only_a_name_without_an_address_is_not_found() {
    prints("look-up", "Some(NotFound)\nSome(TimedOut)\nSome(Other)\n");
}

#[test]
fn accept_passes_over_failed_connections() {
    prints("accept", "hello\n");
}

#[test]
fn an_ipv6_listener_serves_ipv4_whatever_the_default() {
    let has_ipv6 = Path::new("/proc/net/if_inet6").exists();
    if has_ipv6 {
        prints("both-versions", "hello\n");
    }
}

#[test]
fn a_port_in_use_on_any_address_of_a_name_is_refused() {
    prints("listen-twice", &"Some(AddrInUse)\n".repeat(3));
}
