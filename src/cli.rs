//! The command line. The comments on its fields are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;

use bide_passes::printable_passes;
use bide_support::{Optimisation, Optimisations};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args, Parser, ValueEnum};
use clap_complete::Shell;

use crate::target::Target;
use crate::testing::TestPlan;

#[derive(Parser)]
#[command(name = "bide", version, about, long_about = None)]
pub enum Command {
    /// Compile a program and run it
    Run {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        settings: Settings,
        /// Arguments for the program
        #[arg(last = true)]
        args: Vec<OsString>,
    },
    /// Compile a program into an executable, or a library
    Build {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        settings: Settings,
        /// Where to write [default: the name of FILE or of the package, in the current folder; standard output for text]
        #[arg(short, long, value_name = "OUT")]
        output: Option<PathBuf>,
        /// Stop at this stage, and write it instead of an executable
        #[arg(long, value_name = "STAGE")]
        emit: Option<Stage>,
        /// Write a shared library and its C header, into the folder OUT [default: the current one]
        #[arg(long, conflicts_with_all = ["is_static", "check_leaks"])]
        lib: bool,
        /// Write the library's bindings for these languages too
        #[arg(long, value_name = "LANGUAGES", value_delimiter = ',', requires = "lib", conflicts_with = "emit")]
        bind: Vec<Language>,
        /// Write the Python bindings, and pack them as a wheel of this version too
        #[arg(long, value_name = "VERSION", requires = "lib", conflicts_with = "emit", value_parser = wheel_version)]
        #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "0.1.0")]
        wheel: Option<String>,
    },
    /// Report a program's errors and warnings without compiling it
    Check {
        #[command(flatten)]
        input: Input,
    },
    /// Run `test` blocks, each in a process of its own, in virtual time
    Test {
        #[command(flatten)]
        plan: TestPlan,
        #[command(flatten)]
        settings: Settings,
    },
    /// Say what waits, what throws and why, and what each function compiles to
    Explain {
        #[command(flatten)]
        input: Input,
        /// A name such as `f`, `Point.shift` or `shapes.area` [default: all in the root file]
        function: Option<String>,
        /// Show what lies at each offset of a context, and what each fragment keeps
        #[arg(long)]
        offsets: bool,
    },
    /// Write the reference of a package, with its dependencies and the library
    Doc(DocPlan),
    /// Format source files in place
    Fmt {
        /// Files, and folders to search [default: the current folder]
        #[arg(conflicts_with = "stdin")]
        paths: Vec<PathBuf>,
        /// Change nothing; list the files that would change, and fail if there are any
        #[arg(long)]
        check: bool,
        /// Format standard input to standard output
        #[arg(long)]
        stdin: bool,
    },
    /// Serve an editor, speaking the Language Server Protocol on standard input and output
    Lsp {
        /// Changes nothing; some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Add a dependency to the package's `bide.toml`, or change one
    Add(Addition),
    /// Pin git dependencies in `bide.lock` to the commits that their manifests now name
    Update {
        /// The dependencies [default: all]
        names: Vec<String>,
    },
    /// Start a package in a new folder
    New {
        /// The folder
        name: PathBuf,
    },
    /// Print a script that completes `bide` commands in a shell
    Completions { shell: Shell },
}

impl Command {
    pub fn message_format(&self) -> MessageFormat {
        match self {
            Command::Run { input, .. }
            | Command::Build { input, .. }
            | Command::Check { input }
            | Command::Explain { input, .. } => input.message_format,
            _ => MessageFormat::Human,
        }
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true)), group(ArgGroup::new("reference").conflicts_with("path")))]
pub struct Addition {
    /// The name to import it by
    pub name: String,
    /// The package's folder
    #[arg(long, value_name = "DIR", group = "source")]
    pub path: Option<String>,
    /// The package's git repository
    #[arg(long, value_name = "URL", group = "source")]
    pub git: Option<String>,
    /// Take this tag of the repository [default: its default branch]
    #[arg(long, group = "reference")]
    pub tag: Option<String>,
    /// Take this branch
    #[arg(long, group = "reference")]
    pub branch: Option<String>,
    /// Take this commit
    #[arg(long, value_name = "HASH", group = "reference")]
    pub rev: Option<String>,
    /// The package's folder in the repository
    #[arg(long, conflicts_with = "path")]
    pub dir: Option<String>,
}

#[derive(Args)]
pub struct DocPlan {
    /// A folder or file of the package [default: the current package, or outside one, the library alone]
    pub path: Option<PathBuf>,
    /// Describe the library alone
    #[arg(long, conflicts_with = "path")]
    pub std: bool,
    /// Where to write [default: the folder `bide-doc`, beside the manifest if there is one; standard output for Markdown]
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// What to write
    #[arg(long, default_value = "html")]
    pub format: DocFormat,
    /// Fail if a public item of the package has no doc comment
    #[arg(long)]
    pub require_docs: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DocFormat {
    /// A folder of pages that can be searched
    Html,
    /// One page, about the package alone
    Markdown,
}

#[derive(Args)]
pub struct Input {
    /// The program's root file, or a folder of its package [default: the package's `main.bide`]
    pub file: Option<PathBuf>,
    /// How to report errors and warnings
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    pub message_format: MessageFormat,
    /// Treat warnings as errors
    #[arg(long)]
    pub deny_warnings: bool,
    /// Print the time that each stage took
    #[arg(long)]
    pub timings: bool,
    /// Print the program on standard error after these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',', value_parser = pass_names())]
    pub print_after: Vec<String>,
}

#[derive(Args, Hash)]
pub struct Settings {
    /// Compile quickly with Cranelift [default for `run` and `test`]
    #[arg(long, conflicts_with = "release")]
    pub quick: bool,
    /// Optimise with LLVM [default for `build`]
    #[arg(long)]
    pub release: bool,
    /// x86_64-linux-gnu or aarch64-linux-gnu
    #[arg(long, value_name = "TRIPLE", default_value_t = Target::host())]
    pub target: Target,
    /// Use the instructions of this processor, or of this machine's with `native`
    #[arg(long, value_name = "NAME")]
    pub cpu: Option<String>,
    /// Link the C library statically
    #[arg(long = "static")]
    pub is_static: bool,
    /// Take the target's headers and libraries from this folder
    #[arg(long, value_name = "DIR")]
    pub sysroot: Option<PathBuf>,
    /// Link a C library
    #[arg(short = 'l', value_name = "LIB")]
    pub libraries: Vec<String>,
    /// Look for C libraries in this folder too; with `run` and `test`, also when the program starts
    #[arg(short = 'L', value_name = "DIR")]
    pub library_folders: Vec<String>,
    /// Have the program look for shared libraries in this folder when it starts; `$ORIGIN` is its own folder
    #[arg(long, value_name = "DIR", conflicts_with = "is_static")]
    pub rpath: Vec<String>,
    /// Keep what a debugger needs: lines, and unless the build is quick, variables
    #[arg(short = 'g')]
    pub debug: bool,
    /// Make the program exit 102 if it ends with an allocation still live
    #[arg(long)]
    pub check_leaks: bool,
    /// Check the program and the runtime for memory errors or data races as they run
    #[arg(long, value_name = "KIND", conflicts_with = "is_static")]
    pub sanitize: Option<Sanitizer>,
    /// Turn these optimisations off
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = optimisation_names())]
    pub without: Vec<Optimisations>,
}

fn wheel_version(text: &str) -> Result<String, &'static str> {
    let is_number = |part: &str| part.parse::<u64>().is_ok_and(|number| number.to_string() == part);
    text.split('.').all(is_number).then(|| text.to_owned()).ok_or("a version is numbers with dots between, as 1.2.0 is")
}

fn pass_names() -> PossibleValuesParser {
    PossibleValuesParser::new(printable_passes())
}

/// Reads the name of one optimisation, or `all`.
fn optimisation_names() -> impl TypedValueParser<Value = Optimisations> {
    let names = Optimisation::ALL.iter().map(|optimisation| optimisation.name());
    PossibleValuesParser::new(["all"].into_iter().chain(names)).map(|name| {
        let named = Optimisation::ALL.iter().find(|optimisation| optimisation.name() == name);
        named.map_or(Optimisations::ALL, |&one| Optimisations::of(&[one]))
    })
}

#[derive(Clone, Copy, Hash, ValueEnum)]
pub enum Sanitizer {
    Address,
    Thread,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Language {
    C,
    Python,
    Csharp,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Stage {
    Mir,
    Flow,
    Fragments,
    Lir,
    Clif,
    LlvmIr,
    Asm,
    Obj,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum MessageFormat {
    /// Text on standard error
    Human,
    /// One object a line on standard output
    Json,
}
