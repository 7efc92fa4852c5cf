//! Lowers instances to flow IR: values become scalars and addresses, and only live blocks and edges are kept.
//!
//! It works outward from the entry point, so library code that folds away is never lowered.

mod abi;
mod calls;
mod constants;
mod debug_types;
mod export_shapes;
mod exports;
mod foreign;
mod fresh_stack;
mod function;
mod generator;
mod layout;
mod places;
mod repetition;
mod roots;
mod source;
mod statements;
mod unit;
mod visibility;

use std::rc::Rc;

use bide_lir::{Convention, DebugType, FuncId, Hint, Value};
use bide_support::Optimisations;
use bide_types::lang::{Attribute, FrameField, LangFn, LangType};
use bide_types::ty::{Ty, TyKind};
use rustc_hash::FxHashMap;

use crate::ir::rewrite::references;
use crate::ir::{FrameOffsets, Func, Inline, Kind, MachineEntry, Program};
use crate::optimise::simplify;
use crate::units::Job;
use bide_effects::{Analysis, InstanceId, Origin};
use bide_mir::bodies::Built;
use bide_mir::ir::{Def, Entry};
use bide_mir::types::Types;
use constants::Constants;
use layout::Layout;
pub(crate) use layout::{GlobalOffsets, Layouts};
pub(crate) use roots::{Concrete, value_parts};
pub use roots::{Roots, find_roots};
pub use source::SourcePaths;

/// How many functions are lowered before they are simplified. They are then still in the processor's cache, and the
/// memory that simplifying frees serves the next wave.
const LARGEST_WAVE: usize = 256;

#[derive(Default, Hash)]
pub struct Options {
    pub optimisations: Optimisations,
    /// Whether those optimisations should spend time on better code, as a release build does.
    pub thorough: bool,
    /// Set in order to keep what a debugger needs.
    pub debug: Option<SourcePaths>,
    /// Whether to verify each function between the steps of a pass.
    pub verifies: bool,
    /// Whether to describe what becomes of each function.
    pub describe: bool,
    /// Whether to compile each of the user's functions by itself too, even if it is inlined or nothing calls it.
    pub keep_all: bool,
    /// For a library, the symbols of its descriptors: those of the exports, and then those of the objects.
    pub library: Option<Vec<String>>,
}

/// Lowers the unit of `job`, or without one, the whole program.
pub fn lower(analysis: &Analysis, roots: &Roots, options: &Options, job: Option<&Job>) -> Program {
    let mut lowerer = Lowerer {
        analysis,
        roots,
        job,
        types: &analysis.types,
        keeps_names: options.describe,
        debug: options.debug.as_ref(),
        debug_types: FxHashMap::default(),
        layouts: Layouts::new(roots),
        program: Program::default(),
        funcs: FxHashMap::default(),
        unlowered: FxHashMap::default(),
        fresh_stack_calls: FxHashMap::default(),
        callbacks: FxHashMap::default(),
        constants: Constants::default(),
    };
    lowerer.find_offsets();
    lowerer.program.thorough = options.thorough;
    lowerer.program.folder = options.debug.as_ref().map(|paths| paths.folder.clone());
    (lowerer.program.optimisations, lowerer.program.verifies) = (options.optimisations, options.verifies);
    let mut named = lowerer.open_unit();
    if lowerer.program.starts() {
        let main = lowerer.func(roots.entry.into());
        lowerer.export_entry(if options.library.is_some() { "bide_host_launch" } else { "bide_program" }, main);
        named.push(Value::Func(main));
        named.extend(options.library.iter().flat_map(|library| lowerer.export_descriptors(library)));
    }
    if options.keep_all {
        named.extend(lowerer.keep_written());
    }
    while !named.is_empty() {
        let wave = lowerer.lower_wave(&mut named);
        lowerer.program.edit_all(&wave, |program, _, func| {
            program.verify_step("lowering", func);
            simplify(program, func);
        });
        named.extend(wave.into_iter().flat_map(|id| lowerer.needed_by(id)));
    }
    lowerer.close_unit()
}

struct Lowerer<'a, 'p> {
    analysis: &'a Analysis<'p>,
    roots: &'a Roots,
    /// Set if only one unit of the program is lowered.
    job: Option<&'a Job<'a>>,
    types: &'a Types<'p>,
    keeps_names: bool,
    debug: Option<&'a SourcePaths>,
    debug_types: FxHashMap<Ty, &'static DebugType>,
    layouts: Layouts<'a>,
    program: Program,
    funcs: FxHashMap<Concrete, FuncId>,
    unlowered: FxHashMap<FuncId, Concrete>,
    /// For each function that is called on a fresh stack, the function that makes that call.
    fresh_stack_calls: FxHashMap<FuncId, FuncId>,
    /// For each callback, the function that C calls.
    callbacks: FxHashMap<InstanceId, FuncId>,
    constants: Constants,
}

impl Lowerer<'_, '_> {
    /// Takes values from `named`, and lowers and gives the functions that they name and that have no body yet.
    fn lower_wave(&mut self, named: &mut Vec<Value>) -> Vec<FuncId> {
        let mut lowered = Vec::new();
        while lowered.len() < LARGEST_WAVE
            && let Some(value) = named.pop()
        {
            match value {
                Value::Func(id) if let Some(concrete) = self.unlowered.remove(&id) => {
                    function::lower(self, concrete, id);
                    lowered.push(id);
                }
                // An entry of a machine, or a thunk.
                Value::Func(id)
                    if let func = &self.program.funcs[id]
                        && (matches!(func.kind, Kind::Entry { .. }) || func.signature.convention == Convention::C) =>
                {
                    named.extend(references(func));
                }
                Value::Data(id, _) => {
                    let addresses = self.program.data[id].addresses.iter().map(|address| address.1);
                    named.extend(addresses.filter(|&address| !self.is_offered(address)));
                }
                _ => {}
            }
        }
        lowered
    }

    /// Keeps the user's functions alive, whether or not anything else does.
    fn keep_written(&mut self) -> Vec<Value> {
        let written: Vec<InstanceId> = self.analysis.written_instances().map(|found| found.0).collect();
        let kept: Vec<FuncId> = written.into_iter().filter_map(|id| self.entry_func(id, Entry::Call)).collect();
        self.program.exports.extend(&kept);
        kept.into_iter().map(Value::Func).collect()
    }

    fn layout(&self, ty: Ty) -> Rc<Layout> {
        self.layouts.of(self.types, ty)
    }

    fn find_offsets(&mut self) {
        let layout = self.layout(self.types.raw_frame);
        let index = |field: FrameField| self.types.program.lang_field(LangType::RawFrame, field.name());
        let offset = |field| layout.offsets[0][index(field) as usize] as i32;
        let [resume, context, limit, value] =
            [FrameField::Resume, FrameField::Context, FrameField::Limit, FrameField::Value].map(offset);
        self.program.frame = FrameOffsets { resume, context, limit, value };
        self.program.machine_header_size = self.layout(self.types.lang_type(LangType::MachineHeader, &[])).size;
    }

    /// The function for an instance, declared on first use.
    fn func(&mut self, concrete: Concrete) -> FuncId {
        if let Some(&id) = self.funcs.get(&concrete) {
            return id;
        }
        let instance = concrete.instance;
        let (built, abi) = (&self.analysis.instances[instance].built, self.abi(concrete));
        let kind = match built.def {
            Def::Root(_) => Kind::Root,
            _ if self.analysis.effects(instance, Entry::Call).waits => Kind::Waiting,
            _ => Kind::Plain,
        };
        let mut func =
            Func::new(concrete.def(self.analysis).name(self.types), kind, abi.signature(kind == Kind::Plain));
        (func.inline, func.repeats) = (inline_policy(self.analysis, instance), self.roots.repeats(instance));
        if self.analysis.has_attribute(instance, Attribute::Cold) {
            let is_support = |item| self.roots.support.get(&item) == Some(&instance);
            func.hint = if built.body.locals[bide_mir::ir::RESULT].ty == Ty::never() && !abi.unwinds {
                Hint::Stops
            } else if is_support(LangFn::CheckExit) || is_support(LangFn::PanicExit) {
                Hint::Panics
            } else {
                Hint::Cold
            };
        }
        if self.analysis.has_attribute(instance, Attribute::Apart) {
            func.hint = Hint::Apart;
        }
        if self.analysis.has_attribute(instance, Attribute::Reports) {
            func.hint = Hint::Reports;
        }
        let id = self.program.funcs.push(func);
        if built.body.machine.is_some() {
            self.declare_entries(instance, id);
        }
        self.funcs.insert(concrete, id);
        if self.place_in_unit(concrete, id) {
            self.unlowered.insert(id, concrete);
        }
        id
    }

    fn declare_entries(&mut self, instance: InstanceId, generator: FuncId) {
        let Func { name, signature: step, repeats, .. } = self.program.funcs[generator].clone();
        let create = crate::ir::signature(Convention::Plain, &self.creation_types(instance), &[]);
        let entries = [
            (MachineEntry::Step, Some(Entry::Call)),
            (MachineEntry::Drop, Some(Entry::Drop)),
            (MachineEntry::Init, Some(Entry::Init)),
            (MachineEntry::Create, None),
        ];
        let entries = entries.map(|(entry, effects)| {
            let waits = effects.is_some_and(|effects| self.analysis.effects(instance, effects).waits);
            let signature = if effects.is_some() { step.clone() } else { create.clone() };
            let name = format!("{name}.{}", format!("{entry:?}").to_lowercase());
            let kind = Kind::Entry { generator, entry, waits };
            self.program.funcs.push(Func { repeats, ..Func::new(name, kind, signature) })
        });
        self.program.funcs[generator].kind = Kind::Generator(entries);
    }

    /// The function for one entry of the value whose body is `body`.
    fn entry_func(&mut self, body: InstanceId, entry: Entry) -> Option<FuncId> {
        let (instance, entry) = self.analysis.entry_of(body, entry)?;
        let id = self.func(instance.into());
        Some(if let Kind::Generator(entries) = self.program.funcs[id].kind { entries[entry.index()] } else { id })
    }
}

pub(crate) fn inline_policy(analysis: &Analysis, instance: InstanceId) -> Inline {
    let (types, key) = (&analysis.types, &analysis.instances[instance].key);
    let bodies = key.params.iter().filter_map(|param| match param.1 {
        Origin::Known(body) => Some(&analysis.instances[body].built),
        Origin::Among(_) => None,
    });
    let is_given = |test: fn(&Built) -> bool| bodies.clone().any(|built| test(built));
    let is_machine = |ty: Ty| matches!(ty.kind(), TyKind::Adt(id, _) if *id == types.machine);
    let def = &analysis.instances[instance].built.def;
    match def {
        // A debugger finds a function's variables in a frame of its own.
        _ if types.program.is_debugged && def.declaration(types.program).is_some_and(|it| !types.is_in_std(it)) => {
            Inline::Never
        }
        _ if is_given(|built| built.body.machine.is_some()) => Inline::Fusible,
        Def::GeneratorResult(_) => Inline::Fusible,
        Def::Function(callee) if let Some(carried) = types.facts(types.result(callee)).carries => {
            if is_machine(carried) { Inline::Fusible } else { Inline::Specialised }
        }
        Def::Dispatch(_) => Inline::Always,
        _ if is_given(|built| !built.body.captures.is_empty()) => Inline::Capturing,
        _ if is_given(|built| !matches!(built.def, Def::Root(_))) => Inline::Specialised,
        Def::Closure(..) | Def::ClosureDrop(..) | Def::Adapter(_) | Def::Method(..) => Inline::Specialised,
        _ if analysis.has_attribute(instance, Attribute::Inline) => Inline::Always,
        _ if analysis.has_attribute(instance, Attribute::Outline) => Inline::Never,
        _ => Inline::IfSmall,
    }
}
