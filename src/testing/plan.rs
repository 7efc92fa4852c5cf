//! The options of `bide test`. The comments on the fields are the text of `--help`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{Args, ValueEnum, value_parser};

/// How many seeds `--io-faults` tries if it is given none.
const USUAL_FAULT_SEEDS: u64 = 20;

#[derive(Args)]
pub struct TestPlan {
    /// A file, or a folder to search [default: the package's folder, or else the current one]
    pub path: Option<PathBuf>,
    /// Run only the tests whose names contain this
    pub filter: Option<String>,
    /// Take FILTER to be a test's whole name
    #[arg(long, requires = "filter")]
    pub exact: bool,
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
    /// Disturb reads and writes as each seed chooses [default: all kinds, and 20 seeds]
    #[arg(long, value_name = "KINDS", num_args = 0.., require_equals = true, value_delimiter = ',')]
    pub io_faults: Option<Vec<Fault>>,
    /// Use the real clock, and real threads, whose order no seed chooses
    #[arg(long, conflicts_with_all = ["cancel_points", "cancel_at"])]
    pub real_time: bool,
    /// Fail a run that takes this long in real time
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// Treat warnings as errors
    #[arg(long)]
    pub deny_warnings: bool,
}

/// In the order of their bits in runtime-c/testing.h.
#[derive(Clone, Copy, ValueEnum)]
pub enum Fault {
    /// A read or write moves fewer bytes than it could
    Split,
    /// A read or write waits a moment
    Delay,
    /// A TCP connection is reset
    Reset,
    /// The disk fills up
    Full,
}

impl TestPlan {
    pub(super) fn takes(&self, name: &str) -> bool {
        self.filter.as_deref().is_none_or(|filter| if self.exact { name == filter } else { name.contains(filter) })
    }

    /// Zero stands for the ordinary order.
    pub(super) fn seeds_to_try(&self) -> RangeInclusive<u64> {
        let count = self.seeds.or(self.io_faults.as_ref().map(|_| USUAL_FAULT_SEEDS));
        self.seed.map(|seed| seed..=seed).or(count.map(|count| 1..=count)).unwrap_or(0..=0)
    }

    pub(super) fn fault_bits(&self) -> u32 {
        let kinds =
            self.io_faults.as_deref().map(|kinds| if kinds.is_empty() { Fault::value_variants() } else { kinds });
        kinds.into_iter().flatten().fold(0, |bits, &kind| bits | 1 << kind as u32)
    }
}
