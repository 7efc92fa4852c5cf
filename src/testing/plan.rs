//! The options of `bide test`. The comments on the fields are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, value_parser};

#[derive(Args)]
pub struct TestPlan {
    /// A file, or a folder to search [default: the package's folder, or else the current one]
    pub path: Option<PathBuf>,
    /// Run only the tests whose names contain this
    pub filter: Option<String>,
    /// Run each test under this many interleavings of its tasks
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub seeds: Option<u64>,
    /// Replay one interleaving
    #[arg(long, value_name = "S", conflicts_with = "seeds")]
    pub seed: Option<u64>,
    /// Run each test again for each of its waits, and cancel it there
    #[arg(long)]
    pub cancel_points: bool,
    /// Replay the run that is cancelled at this wait
    #[arg(long, value_name = "WAIT", conflicts_with = "cancel_points", value_parser = value_parser!(u32).range(1..))]
    pub cancel_at: Option<u32>,
    /// Use the real clock, and real threads
    #[arg(long, conflicts_with_all = ["seeds", "seed", "cancel_points", "cancel_at"])]
    pub real_time: bool,
    /// Fail a run that takes this long in real time
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// Treat warnings as errors
    #[arg(long)]
    pub deny_warnings: bool,
}
