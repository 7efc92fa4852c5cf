//! The machines that programs are compiled for, and the Debian packages that each needs.

use std::fmt::{self, Display};
use std::str::FromStr;

use target_lexicon::{Aarch64Architecture, Architecture, Environment, OperatingSystem, Triple};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    X86_64,
    Aarch64,
}

impl Target {
    pub fn host() -> Target {
        if cfg!(target_arch = "aarch64") { Target::Aarch64 } else { Target::X86_64 }
    }

    pub fn architecture(self) -> &'static str {
        match self {
            Target::X86_64 => "x86_64",
            Target::Aarch64 => "aarch64",
        }
    }

    pub fn debian_architecture(self) -> &'static str {
        match self {
            Target::X86_64 => "amd64",
            Target::Aarch64 => "arm64",
        }
    }

    /// The packages that hold its C library and start-up files.
    pub fn packages(self) -> &'static str {
        match self {
            _ if self == Target::host() => "libc6-dev and libgcc-12-dev",
            Target::X86_64 => "libc6-dev-amd64-cross and libgcc-12-dev-amd64-cross",
            Target::Aarch64 => "libc6-dev-arm64-cross and libgcc-12-dev-arm64-cross",
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}-linux-gnu", self.architecture())
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(text: &str) -> Result<Target, String> {
        let linux = text.parse::<Triple>().ok().filter(|triple| {
            triple.operating_system == OperatingSystem::Linux
                && matches!(triple.environment, Environment::Gnu | Environment::Unknown)
        });
        match linux.map(|triple| triple.architecture) {
            Some(Architecture::X86_64) => Ok(Target::X86_64),
            Some(Architecture::Aarch64(Aarch64Architecture::Aarch64)) => Ok(Target::Aarch64),
            _ => Err(format!("unknown target; the targets are {} and {}", Target::X86_64, Target::Aarch64)),
        }
    }
}
