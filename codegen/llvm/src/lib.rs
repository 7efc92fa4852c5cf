//! The optimising back end: turns a module of low-level IR into machine code through LLVM. It knows nothing of the
//! language, and touches no file.

mod abi;
mod assembly;
mod body;
mod debug;
mod loops;
mod ops;
mod partition;
mod pipeline;
mod scenes;
mod symbols;

use std::ffi::{CStr, CString};
use std::sync::Once;

use bide_support::{Optimisations, activity};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::targets::{CodeModel, FileType, InitializationConfig, RelocMode, Target, TargetMachine, TargetTriple};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use target_lexicon::{Architecture, Triple};

use crate::debug::DebugInfo;
use crate::partition::{Item, Part, Role};
use crate::symbols::Symbols;

/// A `switch` with fewer cases becomes comparisons. A processor learns far longer patterns of those than of the targets
/// of one jump.
const FEWEST_JUMP_TABLE_CASES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Position-independent ELF.
    Object,
    Assembly,
    /// LLVM's own text, after optimisation.
    Ir,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sanitizer {
    Address,
    Thread,
}

pub struct Options<'a> {
    /// Linux on x86-64 or AArch64.
    pub target: &'a Triple,
    /// A name that LLVM knows for this target, or `native`.
    pub cpu: Option<&'a str>,
    /// A C `bool` that says whether the processor has AVX2. It is read only on x86-64, and if there is no `cpu`.
    pub avx2_flag: &'a str,
    pub output: Output,
    pub sanitizer: Option<Sanitizer>,
    pub optimisations: Optimisations,
    /// Whether the module is for a debugger.
    pub debug: bool,
    /// Whether LLVM checks its IR before optimising it.
    pub verify: bool,
}

/// `lir` must pass `bide_lir::verify`, so an error here is a fault of the compiler.
pub fn compile(lir: &bide_lir::Module, options: &Options) -> Result<Vec<u8>, String> {
    compile_part(lir, &partition::whole(lir), &partition::unoptimised(lir), options)
}

/// Like `compile`, but faster for a big module, which gives several objects to link together. It uses rayon's threads.
pub fn compile_in_parts(lir: &bide_lir::Module, options: &Options) -> Result<Vec<Vec<u8>>, String> {
    let unoptimised = partition::unoptimised(lir);
    partition::split(lir, &unoptimised)
        .par_iter()
        .with_max_len(1)
        .map(|part| compile_part(lir, part, &unoptimised, options))
        .collect()
}

fn compile_part(
    lir: &bide_lir::Module,
    part: &Part,
    unoptimised: &FxHashSet<Item>,
    options: &Options,
) -> Result<Vec<u8>, String> {
    let machine = target_machine(options, part.is_optimised)?;
    let context = Context::create();
    let module = context.create_module("program");
    module.set_triple(&machine.get_triple());
    module.set_data_layout(&machine.get_target_data().get_data_layout());

    let symbols = Symbols::declare(&context, &module, lir, part, unoptimised, options);
    let mut debug = DebugInfo::new(&module, lir.folder.as_deref());
    for &(item, role) in &part.items {
        if let (Item::Func(id), Role::Private | Role::Shared | Role::Copied) = (item, role) {
            let _activity = activity::function(|| lir.functions[id].name.clone());
            body::translate(&symbols, &mut debug, id)
                .map_err(|fault| format!("in function `{}`: {fault}", lir.functions[id].name))?;
        }
    }
    debug.finish();
    if options.verify {
        module.verify().map_err(|fault| fault.to_string())?;
    }
    if part.is_optimised || options.sanitizer.is_some() {
        pipeline::optimise(&context, &module, &machine, options).map_err(|fault| fault.to_string())?;
    }

    match options.output {
        Output::Ir => Ok(module.to_string().into_bytes()),
        Output::Assembly => assembly::emit(&machine, &module, FileType::Assembly),
        Output::Object if lir.folder.is_some() => assembly::emit_with_stops(&machine, &module),
        Output::Object => assembly::emit(&machine, &module, FileType::Object),
    }
}

/// Gives an object that holds only a Python script, which gdb runs when it loads the program.
pub fn gdb_script(name: &str, script: &str, options: &Options) -> Result<Vec<u8>, String> {
    assembly::gdb_script(&target_machine(options, false)?, name, script)
}

fn target_machine(options: &Options, optimises: bool) -> Result<TargetMachine, String> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let config = InitializationConfig { disassembler: false, ..InitializationConfig::default() };
        Target::initialize_x86(&config);
        Target::initialize_aarch64(&config);
        // A cache line. With less, where a small loop happens to lie changes its speed by a fifth.
        let alignment = c"-x86-experimental-pref-innermost-loop-alignment=6";
        // Described variables lie in memory, so they need none of this costly tracking of values.
        let tracking = c"-experimental-debug-variable-locations=false";
        // By default only a call in two nested loops counts as hot, but the outer one is often in another function.
        let hotness = c"-hot-callsite-rel-freq=16";
        let tables = CString::new(format!("-min-jump-table-entries={FEWEST_JUMP_TABLE_CASES}")).expect("it has no NUL");
        let words = [c"bide", alignment, tracking, hotness, &tables].map(CStr::as_ptr);
        // SAFETY: the strings outlive the call, and no other thread uses LLVM before this `Once` is over.
        unsafe { LLVMParseCommandLineOptions(words.len() as i32, words.as_ptr(), c"".as_ptr()) }
    });
    // The second level of x86-64 counts bits and rounds floats in one instruction. Outlined atomics use those of
    // ARMv8.1 where the processor has them.
    let (triple, baseline, baseline_features) = match options.target.architecture {
        Architecture::X86_64 => ("x86_64-unknown-linux-gnu", "x86-64-v2", ""),
        Architecture::Aarch64(_) => ("aarch64-unknown-linux-gnu", "generic", "+outline-atomics"),
        other => return Err(format!("there is no code generator for {other}")),
    };
    let (cpu, features) = match options.cpu {
        None => (baseline.to_owned(), baseline_features.to_owned()),
        Some("native") => host_processor(),
        Some(name) => (name.to_owned(), String::new()),
    };
    let level = match (optimises, options.debug) {
        (false, _) => OptimizationLevel::None,
        (true, true) => OptimizationLevel::Less,
        (true, false) => OptimizationLevel::Aggressive,
    };
    let triple = TargetTriple::create(triple);
    Target::from_triple(&triple)
        .map_err(|fault| fault.to_string())?
        .create_target_machine(&triple, &cpu, &features, level, RelocMode::PIC, CodeModel::Default)
        .ok_or_else(|| format!("LLVM cannot generate code for {}", options.target))
}

/// The name and the features of the processor that `native` stands for.
pub fn host_processor() -> (String, String) {
    (TargetMachine::get_host_cpu_name().to_string(), TargetMachine::get_host_cpu_features().to_string())
}
