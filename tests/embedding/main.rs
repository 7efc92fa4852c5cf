//! Tests that build `svc.bide` as a library and drive it from real hosts.

mod bindings;
mod c;
mod csharp;
#[expect(dead_code, reason = "the tests of the command line use the rest")]
#[path = "../compiler/project.rs"]
mod project;
mod python;
#[path = "../support/mod.rs"]
mod support;
