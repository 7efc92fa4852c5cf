//! Debugging information: the trails of instructions, and the variables that they describe.
//!
//! Every function has a subprogram, or LLVM would forget what it inlines there. Line 0 is no part of the source. This
//! uses LLVM's C interface, since inkwell's takes a variable's record for an instruction.

use std::ffi::c_char;
use std::ptr::{from_ref, null_mut};

use bide_lir::{Body, DebugType, Form, Routine, Trail, Variable};
use inkwell::basic_block::BasicBlock;
use inkwell::builder::Builder;
use inkwell::context::AsContextRef;
use inkwell::llvm_sys::core::LLVMSetCurrentDebugLocation2;
use inkwell::llvm_sys::debuginfo::*;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMDIBuilderRef, LLVMMetadataRef};
use inkwell::module::{FlagBehavior, Module};
use inkwell::values::{AsValueRef, FunctionValue, PointerValue};
use rustc_hash::FxHashMap;

const DWARF_VERSION: u64 = 4;
const METADATA_VERSION: u64 = 3;

// From the DWARF standard.
const BOOLEAN: u32 = 0x02;
const FLOAT: u32 = 0x04;
const SIGNED: u32 = 0x05;
const UNSIGNED: u32 = 0x07;
const UNSIGNED_CHAR: u32 = 0x08;
const UTF: u32 = 0x10;
const DEREFERENCE: u64 = 0x06;

type Node = LLVMMetadataRef;

/// Of one module. Every node that it holds or is given belongs to that module's context, and every text goes to LLVM
/// with its length; that is all that the calls below ask for.
pub(crate) struct DebugInfo {
    context: LLVMContextRef,
    builder: LLVMDIBuilderRef,
    files: FxHashMap<&'static str, Node>,
    /// The subprograms of routines that are inlined.
    inlined: FxHashMap<*const Routine, Node>,
    types: FxHashMap<*const DebugType, Node>,
    variables: FxHashMap<(*const Variable, Node), Node>,
    /// Of the function being translated.
    function: Scope,
    locations: FxHashMap<*const Trail, Node>,
}

#[derive(Clone, Copy)]
struct Scope {
    subprogram: Node,
    routine: Option<&'static Routine>,
    nowhere: Node,
}

fn chars(text: &str) -> *const c_char {
    text.as_ptr().cast()
}

impl DebugInfo {
    pub fn new(module: &Module, has_variables: bool) -> DebugInfo {
        let number = |value| module.get_context().i32_type().const_int(value, false);
        module.add_basic_value_flag("Dwarf Version", FlagBehavior::Warning, number(DWARF_VERSION));
        module.add_basic_value_flag("Debug Info Version", FlagBehavior::Warning, number(METADATA_VERSION));
        let mut this = DebugInfo {
            context: module.get_context().as_ctx_ref(),
            // SAFETY: the module outlives `finish`.
            builder: unsafe { LLVMCreateDIBuilder(module.as_mut_ptr()) },
            files: FxHashMap::default(),
            inlined: FxHashMap::default(),
            types: FxHashMap::default(),
            variables: FxHashMap::default(),
            function: Scope { subprogram: null_mut(), routine: None, nowhere: null_mut() },
            locations: FxHashMap::default(),
        };
        let kind = match has_variables {
            true => LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull,
            false => LLVMDWARFEmissionKind::LLVMDWARFEmissionKindLineTablesOnly,
        };
        let (file, language, none) =
            (this.file("program"), LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageC, chars(""));
        // With line tables alone, only "debug info for profiling" gives every function an entry with its name.
        let (is_optimised, for_profiling) = (1, (!has_variables).into());
        // SAFETY: see the type.
        unsafe {
            LLVMDIBuilderCreateCompileUnit(
                this.builder,
                language,
                file,
                chars("bide"),
                4,
                is_optimised,
                none,
                0,
                0,
                none,
                0,
                kind,
                0,
                0,
                for_profiling,
                none,
                0,
                none,
                0,
            );
        }
        this
    }

    pub fn finish(self) {
        // SAFETY: nothing uses the builder again.
        unsafe {
            LLVMDIBuilderFinalize(self.builder);
            LLVMDisposeDIBuilder(self.builder);
        }
    }

    pub fn begin_function(&mut self, function: FunctionValue, name: &str, body: &Body) {
        let routine = body.routine();
        let subprogram = match routine {
            Some(routine) => self.subprogram(&routine.name, &routine.file, routine.line),
            None => self.subprogram(name, "program", 0),
        };
        // SAFETY: see the type.
        let nowhere = unsafe {
            LLVMSetSubprogram(function.as_value_ref(), subprogram);
            LLVMDIBuilderCreateDebugLocation(self.context, 0, 0, subprogram, null_mut())
        };
        self.function = Scope { subprogram, routine, nowhere };
        self.locations.clear();
    }

    /// Says where what `builder` makes next comes from.
    pub fn locate(&mut self, builder: &Builder, trail: Option<&'static Trail>) {
        let location = self.location(trail);
        // SAFETY: see the type.
        unsafe { LLVMSetCurrentDebugLocation2(builder.as_mut_ptr(), location) }
    }

    /// Says that `home`, which is in `entry`, holds the variable or its address.
    pub fn declare(
        &mut self,
        variable: &'static Variable,
        trail: &'static Trail,
        home: PointerValue,
        entry: BasicBlock,
    ) {
        let (location, ty) = (self.location(Some(trail)), self.ty(variable.ty));
        let (builder, name, mut operations) = (self.builder, &variable.name, [DEREFERENCE]);
        // SAFETY: see the type. `home` is an instruction, and is the block's first.
        unsafe {
            let scope = LLVMDILocationGetScope(location);
            let node = *self.variables.entry((from_ref(variable), scope)).or_insert_with(|| {
                let file = LLVMDIScopeGetFile(scope);
                LLVMDIBuilderCreateAutoVariable(
                    builder,
                    scope,
                    chars(name),
                    name.len(),
                    file,
                    variable.line,
                    ty,
                    0,
                    0,
                    0,
                )
            });
            let expression =
                LLVMDIBuilderCreateExpression(builder, operations.as_mut_ptr(), variable.offsets.is_none().into());
            match home.as_instruction().and_then(|home| home.get_next_instruction()) {
                Some(next) => LLVMDIBuilderInsertDeclareRecordBefore(
                    builder,
                    home.as_value_ref(),
                    node,
                    expression,
                    location,
                    next.as_value_ref(),
                ),
                None => LLVMDIBuilderInsertDeclareRecordAtEnd(
                    builder,
                    home.as_value_ref(),
                    node,
                    expression,
                    location,
                    entry.as_mut_ptr(),
                ),
            };
        }
    }

    /// Tells apart the copies of a routine that have been inlined into this function.
    pub fn copy_of_routine(&mut self, trail: &'static Trail) -> usize {
        // SAFETY: see the type.
        unsafe { LLVMDILocationGetInlinedAt(self.location(Some(trail))).addr() }
    }

    fn location(&mut self, trail: Option<&'static Trail>) -> Node {
        let Scope { subprogram, routine, nowhere } = self.function;
        let Some(trail) = trail else { return nowhere };
        if let Some(&known) = self.locations.get(&from_ref(trail)) {
            return known;
        }
        let mut location = if routine.is_some() { null_mut() } else { nowhere };
        for position in trail.positions() {
            let scope = if location.is_null() { subprogram } else { self.inlined(position.routine) };
            // SAFETY: see the type.
            location = unsafe {
                LLVMDIBuilderCreateDebugLocation(self.context, position.line, position.column, scope, location)
            };
        }
        self.locations.insert(from_ref(trail), location);
        location
    }

    fn inlined(&mut self, routine: &'static Routine) -> Node {
        self.inlined.get(&from_ref(routine)).copied().unwrap_or_else(|| {
            let subprogram = self.subprogram(&routine.name, &routine.file, routine.line);
            self.inlined.insert(from_ref(routine), subprogram);
            subprogram
        })
    }

    fn subprogram(&mut self, name: &str, file: &'static str, line: u32) -> Node {
        let (builder, file) = (self.builder, self.file(file));
        // SAFETY: see the type.
        unsafe {
            let ty = LLVMDIBuilderCreateSubroutineType(builder, file, null_mut(), 0, 0);
            LLVMDIBuilderCreateFunction(
                builder,
                file,
                chars(name),
                name.len(),
                chars(""),
                0,
                file,
                line,
                ty,
                1,
                1,
                line,
                0,
                1,
            )
        }
    }

    fn file(&mut self, name: &'static str) -> Node {
        // SAFETY: see the type.
        *self
            .files
            .entry(name)
            .or_insert_with(|| unsafe { LLVMDIBuilderCreateFile(self.builder, chars(name), name.len(), chars("."), 1) })
    }

    fn ty(&mut self, ty: &'static DebugType) -> Node {
        if let Some(&known) = self.types.get(&from_ref(ty)) {
            return known;
        }
        let (builder, name, length, bits) = (self.builder, chars(&ty.name), ty.name.len(), 8 * u64::from(ty.size));
        let none = null_mut();
        // SAFETY: see the type. Each list goes with its length.
        let node = unsafe {
            let basic = |encoding| LLVMDIBuilderCreateBasicType(builder, name, length, bits, encoding, 0);
            match &ty.form {
                Form::Signed => basic(SIGNED),
                Form::Unsigned => basic(UNSIGNED),
                Form::Float => basic(FLOAT),
                Form::Bool => basic(BOOLEAN),
                Form::Character => basic(if ty.size == 1 { UNSIGNED_CHAR } else { UTF }),
                Form::Pointer(to) => {
                    LLVMDIBuilderCreatePointerType(builder, to.map_or(none, |to| self.ty(to)), bits, 0, 0, name, 0)
                }
                Form::Array(item) => {
                    let mut range = LLVMDIBuilderGetOrCreateSubrange(builder, 0, (ty.size / item.size).into());
                    LLVMDIBuilderCreateArrayType(builder, bits, 0, self.ty(item), &raw mut range, 1)
                }
                Form::Enumeration(names) => {
                    let value = |(value, name): (i64, &String)| {
                        LLVMDIBuilderCreateEnumerator(builder, chars(name), name.len(), value, 1)
                    };
                    let mut values: Vec<Node> = (0..).zip(names).map(value).collect();
                    let (count, underlying) = (
                        values.len() as u32,
                        LLVMDIBuilderCreateBasicType(builder, chars("tag"), 3, bits, UNSIGNED, 0),
                    );
                    LLVMDIBuilderCreateEnumerationType(
                        builder,
                        none,
                        name,
                        length,
                        none,
                        0,
                        bits,
                        0,
                        values.as_mut_ptr(),
                        count,
                        underlying,
                    )
                }
                Form::Record(members) => {
                    let member = |&(ref name, offset, ty): &(String, u32, &'static DebugType)| {
                        let (bits, offset, ty) = (8 * u64::from(ty.size), 8 * u64::from(offset), self.ty(ty));
                        LLVMDIBuilderCreateMemberType(
                            builder,
                            none,
                            chars(name),
                            name.len(),
                            none,
                            0,
                            bits,
                            0,
                            offset,
                            0,
                            ty,
                        )
                    };
                    let mut members: Vec<Node> = members.iter().map(member).collect();
                    let (first, count) = (members.as_mut_ptr(), members.len() as u32);
                    LLVMDIBuilderCreateStructType(
                        builder, none, name, length, none, 0, bits, 0, 0, none, first, count, 0, none, name, 0,
                    )
                }
            }
        };
        self.types.insert(from_ref(ty), node);
        node
    }
}
