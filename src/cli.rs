//! The command line. The comments on its fields are the text of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, ValueEnum};

use crate::target::Target;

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
        /// Where to write [default: the program's name, in the current folder; standard output for text]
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
    },
    /// Report a program's errors without compiling it
    Check {
        #[command(flatten)]
        input: Input,
    },
    /// Serve an editor, speaking the Language Server Protocol on standard input and output
    Lsp {
        /// Changes nothing; some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
}

#[derive(Args)]
pub struct Input {
    /// The program's root file
    pub file: PathBuf,
    /// How to report errors in the program
    #[arg(long, value_name = "FORMAT", default_value = "human")]
    pub message_format: MessageFormat,
    /// Print the time that each stage took
    #[arg(long)]
    pub timings: bool,
}

#[derive(Args, Hash)]
pub struct Settings {
    /// Compile quickly with Cranelift [default for `run`]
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
    /// Look for C libraries in this folder too
    #[arg(short = 'L', value_name = "DIR")]
    pub library_folders: Vec<String>,
    /// Make the program exit 102 if it ends with an allocation still live
    #[arg(long)]
    pub check_leaks: bool,
    /// Check the program and the runtime for memory errors or data races as they run
    #[arg(long, value_name = "KIND", conflicts_with = "is_static")]
    pub sanitize: Option<Sanitizer>,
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
