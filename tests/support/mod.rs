//! What the harness and the tests of the command line share.

pub const BIDE: &str = env!("CARGO_BIN_EXE_bide");

/// Turns the compiler's verifiers on, and gives all tests one cache of runtimes.
pub const ENVIRONMENT: [(&str, &str); 3] =
    [("BIDE_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache")), ("BIDE_VERIFY", "1"), ("NO_COLOR", "1")];
