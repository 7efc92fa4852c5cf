//! The quick back end: turns a module of low-level IR into machine code through Cranelift. It knows nothing of the
//! language, and touches no file.
//!
//! Functions are compiled on rayon's threads and laid out in the module's order, so the threads leave no trace.

mod abi;
mod body;
mod dwarf;
mod elf;
mod flow;
mod ops;

use bide_lir::{Body, FuncId, Module, Op};
use bide_support::activity;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use rayon::prelude::*;
use target_lexicon::{Architecture, Triple};

use crate::dwarf::Origin;
use crate::elf::Code;
use crate::flow::Flow;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// Position-independent ELF.
    Object,
    /// Cranelift's own text.
    Ir,
}

pub struct Options<'a> {
    /// Linux on x86-64 or AArch64.
    pub target: &'a Triple,
    pub output: Output,
    /// Whether Cranelift checks its IR.
    pub verify: bool,
}

/// `lir` must pass `bide_lir::verify`, so an error here is a fault of the compiler.
pub fn compile(lir: &Module, options: &Options) -> Result<Vec<u8>, String> {
    let isa = |allocator| target_isa(options, allocator).map_err(|fault| fault.to_string());
    let (hasty, careful) = (&*isa("single_pass")?, &*isa("backtracking")?);
    let bodies: Vec<_> = lir
        .functions
        .iter()
        .filter(|(_, function)| function.linkage.is_defined())
        .filter_map(|(id, function)| Some((id, function.body.as_ref()?)))
        .collect();
    let new_worker = || Worker { lir, hasty, careful, context: Context::new(), builder: FunctionBuilderContext::new() };
    match options.output {
        Output::Ir => {
            let texts = bodies.par_iter().map_init(new_worker, |worker, &(id, body)| worker.text(id, body));
            Ok(texts.collect::<String>().into_bytes())
        }
        Output::Object => {
            let code = bodies.par_iter().map_init(new_worker, |worker, &(id, body)| worker.code(id, body));
            elf::write(lir, options.target.architecture, &code.collect::<Result<Vec<_>, _>>()?)
                .map_err(|fault| fault.to_string())
        }
    }
}

/// Keeps Cranelift's tables from one function to the next.
struct Worker<'a> {
    lir: &'a Module,
    /// Allocates registers in one pass, which nearly halves the time but keeps nothing in one between blocks.
    hasty: &'a dyn TargetIsa,
    /// For functions that loop or call themselves, where a program's time goes.
    careful: &'a dyn TargetIsa,
    context: Context,
    builder: FunctionBuilderContext,
}

impl<'a> Worker<'a> {
    fn text(&mut self, id: FuncId, body: &Body) -> String {
        let name = &self.lir.functions[id].name;
        let _activity = activity::function(|| name.clone());
        self.translate(id, body);
        format!("; {name}\n{}\n", self.context.func.display())
    }

    fn code(&mut self, id: FuncId, body: &Body) -> Result<Code, String> {
        let name = &self.lir.functions[id].name;
        let _activity = activity::function(|| name.clone());
        let (isa, origins) = self.translate(id, body);
        if let Err(fault) = self.context.compile(isa, &mut ControlPlane::default()) {
            return Err(format!("in function `{name}`: {:?}", fault.inner));
        }
        let compiled = self.context.compiled_code().expect("the function was just compiled");
        Code::new(id, compiled, &self.context.func, &origins)
    }

    /// Gives the settings to compile it with, and the origins that its source locations number.
    fn translate(&mut self, id: FuncId, body: &Body) -> (&'a dyn TargetIsa, Vec<Origin>) {
        let flow = Flow::new(body);
        let recurses = || body.blocks.values().flat_map(|block| &block.insts).any(|inst| inst.op == Op::Call(id));
        let isa = if flow.has_loop || recurses() { self.careful } else { self.hasty };
        self.context.clear();
        (isa, body::translate(self.lir, id, body, flow, isa, &mut self.context.func, &mut self.builder))
    }
}

fn target_isa(options: &Options, register_allocator: &str) -> Result<OwnedTargetIsa, Box<dyn std::error::Error>> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "none"),
        ("regalloc_algorithm", register_allocator),
        ("enable_verifier", if options.verify { "true" } else { "false" }),
        ("is_pic", "true"),
        // Tail calls need these, and `dwarf.rs` unwinds by them.
        ("preserve_frame_pointers", "true"),
        ("unwind_info", "false"),
        // A large frame must not step over the guard page.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("enable_multi_ret_implicit_sret", "true"),
    ] {
        flags.set(name, value)?;
    }
    let mut isa = isa::lookup(options.target.clone())?;
    if options.target.architecture == Architecture::X86_64 {
        // This level counts bits and rounds floats in one instruction.
        isa.enable("x86-64-v2")?;
    }
    Ok(isa.finish(settings::Flags::new(flags))?)
}
