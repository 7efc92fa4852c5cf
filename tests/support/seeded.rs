//! What the tests of random programs share.
//!
//! `BIDE_SEEDS=100..400` picks the seeds. `BIDE_COMPILER`, read when a test is built, names another compiler.

#[path = "mod.rs"]
mod common;

use std::env;
use std::ops::Range;

pub use common::ENVIRONMENT;

pub const BIDE: &str = match option_env!("BIDE_COMPILER") {
    Some(path) => path,
    None => common::BIDE,
};

pub fn seeds(default: Range<u64>) -> Result<Range<u64>, &'static str> {
    let Ok(text) = env::var("BIDE_SEEDS") else { return Ok(default) };
    let seeds = text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    seeds.filter(|seeds| !seeds.is_empty()).ok_or("BIDE_SEEDS must be a range that is not empty, such as 100..400")
}
