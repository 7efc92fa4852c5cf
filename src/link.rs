//! Makes an executable or a shared library from a program's object files and the runtime.
//!
//! The runtime is compiled from embedded source on first use, so any sysroot works. The linker gets
//! the arguments that clang would give one; once both are cached, a build never starts clang.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use bide_passes::Timings;

use crate::bind;
use crate::cache::Cache;
use crate::cli::Settings;
use crate::embedded::{Bundle, MIMALLOC, RUNTIME};
use crate::packages::c::Native;
use crate::system_libraries::{self, SystemLibrary};
use crate::target::Target;
use crate::toolchain::{self, Clang, OBJECT_FLAGS};
use bide_linker::Linked;

const C_FLAGS: &[&str] = &["-std=gnu11", "-fvisibility=hidden"];
/// In an executable a thread-local is one instruction away.
const EXECUTABLE_FLAGS: &[&str] = &["-ftls-model=local-exec"];
const TEST_FLAGS: &[&str] = &["-ftls-model=local-exec", "-DBIDE_TESTING"];
/// A host may load any number of libraries, and their workers outlive its exit handlers.
const LIBRARY_FLAGS: &[&str] = &["-ftls-model=local-dynamic", "-DBIDE_LIBRARY", "-DMI_SKIP_COLLECT_ON_EXIT=1"];
/// mimalloc shares the runtime's translation unit, so that its fast path is the body of `bide_alloc`.
const MIMALLOC_FLAGS: &[&str] = &[
    "-Iinclude",
    "-include",
    "src/static.c",
    "-D_GNU_SOURCE=",
    "-DNDEBUG",
    "-DMI_DEBUG=0",
    // No Bide value needs more, and this gives sizes such as 24 a class of their own.
    "-DMI_MAX_ALIGN_SIZE=8",
    "-DMI_BUILD_RELEASE",
    "-DMI_NO_CXX_NEW_HANDLER",
];
const EXTENSION_FLAGS: &[&str] = &["-std=gnu11", "-fno-plt"];
const LINK_FLAGS: &[&str] = &["-pthread", "-Wl,--gc-sections,--build-id=none,--as-needed", "-lm"];
/// Traces need these, and loading the shared unwinder would slow every start.
const TRACE_FLAGS: &[&str] = &["-lbacktrace", "-static-libgcc"];

/// Stands for the inputs in the cached linker arguments. clang wants an input that exists.
const INPUTS: &str = "/dev/null";
const SYMBOL_LIST: &str = "/<program>/symbols";

#[derive(Clone, Copy, PartialEq)]
pub enum Product<'a> {
    Executable,
    Tests,
    /// Of this name.
    Library(&'a str),
}

pub fn link(
    product: Product,
    objects: Vec<Vec<u8>>,
    native: &Native,
    system: &[&SystemLibrary],
    settings: &Settings,
    timings: &mut Timings,
) -> Result<Linked> {
    let build = Build { settings, product, native, system, clang: Clang::find(settings)?, cache: Cache::open() };
    let (arguments, runtime) = timings.time("runtime", || anyhow::Ok((build.linker_arguments()?, build.runtime()?)))?;
    let linked = timings.time("link", || build.link(objects, runtime, arguments)).context("cannot link the program");
    linked.map_err(|error| native.explain(system_libraries::explain(error, system, settings), settings))
}

/// The extension that every library's Python module loads. Python's own symbols come from the interpreter.
pub fn python_extension(settings: &Settings) -> Result<Vec<u8>> {
    let (clang, cache) = (Clang::find(settings)?, Cache::open());
    let key = (&clang, RUNTIME.digest, bind::EXTENSION_SOURCES, OBJECT_FLAGS, EXTENSION_FLAGS);
    let object = cache.toolchain_entry("python", key).read_or_make(|| {
        let sources = Bundle { digest: 0, files: &bind::EXTENSION_SOURCES };
        compile_beside_runtime(clang.command().args(EXTENSION_FLAGS), &sources, "python.c")
    });
    let object = object.with_context(|| format!("cannot compile the Python extension for {}", settings.target))?;
    let (product, native, name) = (Product::Library("python"), &Native::default(), "/<runtime>/python.o");
    let mut arguments = Build { settings, product, native, system: &[], clang, cache }.linker_arguments()?;
    arguments.iter_mut().filter(|argument| *argument == INPUTS).for_each(|argument| *argument = name.to_owned());
    let linked = bide_linker::link(&arguments, vec![(name.to_owned(), object)], crate::cache::stamp);
    Ok(linked.context("cannot link the Python extension")?.executable)
}

/// Gives the object of `file`, which is compiled in a folder that holds the runtime's sources and the `others`.
fn compile_beside_runtime(clang: &mut Command, others: &Bundle, file: &str) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    RUNTIME.unpack(scratch.path())?;
    others.unpack(scratch.path())?;
    Ok(toolchain::run(clang.current_dir(scratch.path()).args(OBJECT_FLAGS).args(["-c", file, "-o", "-"]))?.stdout)
}

struct Build<'a> {
    settings: &'a Settings,
    product: Product<'a>,
    native: &'a Native,
    system: &'a [&'a SystemLibrary],
    clang: Clang,
    cache: Cache,
}

impl Build<'_> {
    fn link(&self, objects: Vec<Vec<u8>>, runtime: Vec<u8>, template: Vec<String>) -> Result<Linked> {
        let names = (0..).map(|part| format!("/<program>/{part}.o"));
        let mut objects: Vec<_> = names.zip(objects).chain([("/<runtime>/runtime.o".to_owned(), runtime)]).collect();
        objects.extend(self.native.objects.iter().cloned());
        let mut arguments: Vec<_> =
            self.settings.library_folders.iter().flat_map(|folder| ["-L".to_owned(), folder.clone()]).collect();
        for argument in template {
            if argument == INPUTS {
                arguments.extend(objects.iter().map(|object| object.0.clone()));
                arguments.extend(
                    self.settings.libraries.iter().chain(self.native.libraries()).map(|name| format!("-l{name}")),
                );
                arguments.extend(self.system.iter().flat_map(|library| library.names).map(|name| format!("-l{name}")));
            } else {
                arguments.push(argument);
            }
        }
        // The older tag, DT_RPATH, also serves the libraries that those libraries need.
        arguments.extend((!self.settings.rpath.is_empty()).then(|| "--disable-new-dtags".to_owned()));
        arguments.extend(self.settings.rpath.iter().map(|folder| format!("--rpath={folder}")));
        // Debian keeps the packages of a foreign architecture here, and clang looks only among its cross packages.
        if self.settings.sysroot.is_none() && self.settings.target != Target::host() {
            arguments.push(format!("-L/usr/lib/{}", self.settings.target));
        }
        if let Product::Library(name) = self.product {
            // Its threads are never joined, so it may not be unloaded. A sanitizer's symbols come from the host.
            arguments
                .extend(["-Bsymbolic", "-znodelete", "--version-script", SYMBOL_LIST, "-soname"].map(String::from));
            arguments.push(bind::shared_object(name));
            arguments.extend(self.settings.sanitize.is_none().then(|| "--no-undefined".to_owned()));
            let list =
                format!("{{ global: {name}_*; bide_task_*; bide_export_*; bide_mailbox_*; bide_reply_*; local: *; }};");
            objects.push((SYMBOL_LIST.to_owned(), list.into()));
        }
        bide_linker::link(&arguments, objects, crate::cache::stamp)
    }

    fn linker_arguments(&self) -> Result<Vec<String>> {
        let mut ask = self.clang.command();
        ask.args(["-###", INPUTS]).args(LINK_FLAGS).args(self.settings.is_static.then_some("-static"));
        ask.args(if let Product::Library(_) = self.product { &["-shared"] } else { TRACE_FLAGS });
        let entry = self.cache.toolchain_entry("link", (&self.clang, format!("{ask:?}")));
        let mut missing = String::new();
        // The second round is for an entry that names files of a package since upgraded or removed.
        for _ in 0..2 {
            let answer = entry.read_or_make(|| Ok(toolchain::run(&mut ask)?.stderr))?;
            let answer = String::from_utf8_lossy(&answer);
            let words =
                answer.lines().last().and_then(shlex::split).context("cannot understand clang's link command")?;
            match words.iter().find(|word| (word.ends_with(".o") || word.ends_with(".a")) && !Path::new(word).is_file())
            {
                None => return Ok(words.into_iter().skip(1).collect()),
                Some(file) => missing.clone_from(file),
            }
            entry.remove();
        }
        let (target, packages) = (self.settings.target, self.settings.target.packages());
        if missing.contains("clang_rt") {
            bail!(
                "the sanitizer's library for {target}, `{missing}`, is missing; install the package libclang-rt-22-dev"
            );
        }
        bail!("the C library for {target} lacks `{missing}`; install the packages {packages}, or name a whole sysroot")
    }

    fn runtime(&self) -> Result<Vec<u8>> {
        let leaks = self.settings.check_leaks.then_some("-DBIDE_CHECK_LEAKS");
        let product = match self.product {
            Product::Executable => EXECUTABLE_FLAGS,
            Product::Tests => TEST_FLAGS,
            Product::Library(_) => LIBRARY_FLAGS,
        };
        let key = (&self.clang, RUNTIME.digest, MIMALLOC.digest, OBJECT_FLAGS, C_FLAGS, MIMALLOC_FLAGS, product, leaks);
        let object = self.cache.toolchain_entry("runtime", key).read_or_make(|| {
            let mut clang = self.clang.command();
            clang.arg("-iquote").arg(self.clang.gcc_headers()?).args(C_FLAGS).args(product).args(leaks);
            // A sanitizer brings its own allocator.
            clang.args(if self.settings.sanitize.is_some() { &["-g", "-D_GNU_SOURCE="] } else { MIMALLOC_FLAGS });
            compile_beside_runtime(&mut clang, &MIMALLOC, "runtime.c")
        });
        object.with_context(|| format!("cannot compile the runtime for {}", self.settings.target))
    }
}
