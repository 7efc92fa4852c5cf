//! Chooses and runs LLVM's passes.

use bide_support::{Optimisation, activity};
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::TargetMachine;
use inkwell::values::FunctionValue;
use rustc_hash::FxHashSet;
use target_lexicon::Architecture;

use crate::body::Built;
use crate::loops::{self, successors};
use crate::{Options, Sanitizer};

pub(crate) fn optimise(context: &Context, module: &Module, machine: &TargetMachine, options: &Options) -> Built {
    let run =
        |passes: &str| Ok(module.run_passes(passes, machine, pass_options()).map_err(|fault| fault.to_string())?);
    match options.sanitizer {
        Some(sanitizer) => return run(instrument(context, module, sanitizer)),
        None if !options.optimisations.has(Optimisation::Llvm) => return run("default<O0>"),
        // Only the library's functions are optimised for a debugger, and their speed matters little there.
        None if options.debug => return run("default<O1>"),
        None => run("default<O3>")?,
    }
    let is_baseline = options.target.architecture == Architecture::X86_64 && options.cpu.is_none();
    let avx2_flag = is_baseline.then_some(options.avx2_flag);
    for function in module.get_functions().filter(|&function| has_loop(function)).collect::<Vec<_>>() {
        let _activity = activity::function(|| function.get_name().to_string_lossy().into_owned());
        loops::improve(module, function, machine, options.optimisations, avx2_flag)?;
    }
    if options.verify {
        module.verify().map_err(|fault| fault.to_string())?;
    }
    Ok(())
}

pub(crate) fn run_passes(function: FunctionValue, passes: &str, machine: &TargetMachine) -> Built {
    Ok(function.run_passes(passes, machine, pass_options()).map_err(|fault| fault.to_string())?)
}

/// Every loop has a branch to an earlier block. Blocks lie roughly in reverse postorder, so few other branches do.
fn has_loop(function: FunctionValue) -> bool {
    let mut earlier = FxHashSet::default();
    function.get_basic_block_iter().any(|block| {
        earlier.insert(block);
        successors(block).iter().any(|next| earlier.contains(next))
    })
}

/// Marks every function for the sanitizer, and gives the passes to run.
fn instrument(context: &Context, module: &Module, sanitizer: Sanitizer) -> &'static str {
    let (attribute, passes) = match sanitizer {
        Sanitizer::Address => ("sanitize_address", "default<O1>,asan"),
        Sanitizer::Thread => ("sanitize_thread", "default<O1>,tsan-module,function(tsan)"),
    };
    let attribute = context.create_enum_attribute(Attribute::get_named_enum_kind_id(attribute), 0);
    for function in module.get_functions().filter(|function| function.count_basic_blocks() > 0) {
        function.add_attribute(AttributeLoc::Function, attribute);
    }
    passes
}

fn pass_options() -> PassBuilderOptions {
    let options = PassBuilderOptions::create();
    options.set_loop_interleaving(true);
    options.set_loop_vectorization(true);
    options.set_loop_slp_vectorization(true);
    options.set_loop_unrolling(true);
    options
}
