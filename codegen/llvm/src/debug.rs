//! Debugging information: the trails of instructions, and the variables that they describe.
//!
//! Every function has a subprogram, or LLVM would forget what it inlines there. Line 0 is no part of the source. This
//! uses LLVM's C interface, since inkwell's takes a variable's record for an instruction.

use std::ffi::c_char;
use std::ptr::{from_ref, null_mut};

use bide_lir::{Body, DEBUG_PRODUCER, DebugType, Form, Routine, STOP_LABEL, Trail, Variable};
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
const UTF: u32 = 0x10;
const STRUCTURE: u32 = 0x13;
const DEREFERENCE: u64 = 0x06;

/// `assembly.rs` knows a stop by its having a column.
const STOP_COLUMN: u32 = 1;

pub(crate) type Node = LLVMMetadataRef;

/// Of one module. Every node that it holds or is given belongs to that module's context, and every text goes to LLVM
/// with its length; that is all that the calls below ask for.
pub(crate) struct DebugInfo {
    context: LLVMContextRef,
    builder: LLVMDIBuilderRef,
    files: FxHashMap<&'static str, Node>,
    /// The subprograms of routines that are inlined.
    inlined: FxHashMap<*const Routine, Node>,
    types: FxHashMap<*const DebugType, Node>,
    /// What the paths of files are joined to. For a debugger it is empty, so that they start at the unit's folder.
    directory: &'static str,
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

fn line_of(trail: &Trail) -> u32 {
    trail.positions()[0].line
}

impl DebugInfo {
    pub fn new(module: &Module, folder: Option<&str>) -> DebugInfo {
        let has_variables = folder.is_some();
        let number = |value| module.get_context().i32_type().const_int(value, false);
        module.add_basic_value_flag("Dwarf Version", FlagBehavior::Warning, number(DWARF_VERSION));
        module.add_basic_value_flag("Debug Info Version", FlagBehavior::Warning, number(METADATA_VERSION));
        let this = DebugInfo {
            context: module.get_context().as_ctx_ref(),
            // SAFETY: the module outlives `finish`.
            builder: unsafe { LLVMCreateDIBuilder(module.as_mut_ptr()) },
            files: FxHashMap::default(),
            inlined: FxHashMap::default(),
            types: FxHashMap::default(),
            directory: if has_variables { "" } else { "." },
            function: Scope { subprogram: null_mut(), routine: None, nowhere: null_mut() },
            locations: FxHashMap::default(),
        };
        let kind = match has_variables {
            true => LLVMDWARFEmissionKind::LLVMDWARFEmissionKindFull,
            false => LLVMDWARFEmissionKind::LLVMDWARFEmissionKindLineTablesOnly,
        };
        let producer = if has_variables { DEBUG_PRODUCER } else { "bide" };
        let (file, language, none) = (
            this.new_file("program", folder.unwrap_or(".")),
            LLVMDWARFSourceLanguage::LLVMDWARFSourceLanguageC,
            chars(""),
        );
        // With line tables alone, only "debug info for profiling" gives every function an entry with its name.
        let (is_optimised, for_profiling) = (1, (!has_variables).into());
        // SAFETY: see the type.
        unsafe {
            LLVMDIBuilderCreateCompileUnit(
                this.builder,
                language,
                file,
                chars(producer),
                producer.len(),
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
            Some(routine) => self.subprogram(&routine.name, &routine.path, routine.line),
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

    /// Makes a scope directly in the function. A routine that has scenes is never inlined.
    pub fn lexical_block(&mut self, trail: &Trail) -> Node {
        let parent = self.function.subprogram;
        // SAFETY: see the type.
        unsafe { LLVMDIBuilderCreateLexicalBlock(self.builder, parent, LLVMDIScopeGetFile(parent), line_of(trail), 0) }
    }

    /// Like `locate`, within a lexical block.
    pub fn locate_in(&mut self, builder: &Builder, trail: &Trail, scope: Node) {
        // SAFETY: see the type.
        unsafe { LLVMSetCurrentDebugLocation2(builder.as_mut_ptr(), self.at(line_of(trail), 0, scope)) }
    }

    /// Says that what `builder` makes next, at the end of `block`, is a stop. It gets a label, since gdb gives a line
    /// one breakpoint in each scope, and ignores a scope that declares nothing.
    pub fn locate_stop(&mut self, builder: &Builder, trail: &Trail, scope: Node, block: BasicBlock) {
        let (location, name) = (self.at(line_of(trail), STOP_COLUMN, scope), STOP_LABEL);
        // SAFETY: see the type.
        unsafe {
            let label =
                LLVMDIBuilderCreateLabel(self.builder, scope, chars(name), name.len(), LLVMDIScopeGetFile(scope), 0, 0);
            LLVMDIBuilderInsertLabelAtEnd(self.builder, label, location, block.as_mut_ptr());
            LLVMSetCurrentDebugLocation2(builder.as_mut_ptr(), location);
        }
    }

    /// Adds a variable to a scope. `home` holds the variable or its address, and without one it is optimised out.
    pub fn declare(&mut self, variable: &'static Variable, scope: Node, home: Option<PointerValue>, block: BasicBlock) {
        let (location, ty) = (self.at(variable.line, 0, scope), self.ty(variable.ty));
        let (builder, name, mut operations) = (self.builder, &variable.name, [DEREFERENCE]);
        // SAFETY: see the type.
        unsafe {
            let (file, is_kept) = (LLVMDIScopeGetFile(scope), home.is_none().into());
            let node = LLVMDIBuilderCreateAutoVariable(
                builder,
                scope,
                chars(name),
                name.len(),
                file,
                variable.line,
                ty,
                is_kept,
                0,
                0,
            );
            let Some(home) = home else { return };
            let expression =
                LLVMDIBuilderCreateExpression(builder, operations.as_mut_ptr(), variable.offsets.is_none().into());
            LLVMDIBuilderInsertDeclareRecordAtEnd(
                builder,
                home.as_value_ref(),
                node,
                expression,
                location,
                block.as_mut_ptr(),
            );
        }
    }

    fn at(&self, line: u32, column: u32, scope: Node) -> Node {
        // SAFETY: see the type.
        unsafe { LLVMDIBuilderCreateDebugLocation(self.context, line, column, scope, null_mut()) }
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
            location = unsafe { LLVMDIBuilderCreateDebugLocation(self.context, position.line, 0, scope, location) };
        }
        self.locations.insert(from_ref(trail), location);
        location
    }

    fn inlined(&mut self, routine: &'static Routine) -> Node {
        self.inlined.get(&from_ref(routine)).copied().unwrap_or_else(|| {
            let subprogram = self.subprogram(&routine.name, &routine.path, routine.line);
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
        let file = self.files.get(name).copied().unwrap_or_else(|| self.new_file(name, self.directory));
        *self.files.entry(name).or_insert(file)
    }

    fn new_file(&self, name: &str, folder: &str) -> Node {
        // SAFETY: see the type.
        unsafe { LLVMDIBuilderCreateFile(self.builder, chars(name), name.len(), chars(folder), folder.len()) }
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
            match ty.form.get().expect("every type is complete") {
                Form::Signed => basic(SIGNED),
                Form::Unsigned => basic(UNSIGNED),
                Form::Float => basic(FLOAT),
                Form::Bool => basic(BOOLEAN),
                Form::Character => basic(UTF),
                Form::Pointer(to) => LLVMDIBuilderCreatePointerType(builder, self.ty(to), bits, 0, 0, name, 0),
                Form::Overlay(item) => {
                    let mut range = LLVMDIBuilderGetOrCreateSubrange(builder, 0, 0);
                    LLVMDIBuilderCreateArrayType(builder, bits, 0, self.ty(item), &raw mut range, 1)
                }
                Form::Enumeration(names) => {
                    let value = |(name, value): &(String, u32)| {
                        LLVMDIBuilderCreateEnumerator(builder, chars(name), name.len(), (*value).into(), 1)
                    };
                    let mut values: Vec<Node> = names.iter().map(value).collect();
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
                    // A member that leads back to this type gets a placeholder, which is replaced below.
                    let placeholder = LLVMDIBuilderCreateReplaceableCompositeType(
                        builder, STRUCTURE, name, length, none, none, 0, 0, bits, 0, 0, name, 0,
                    );
                    self.types.insert(from_ref(ty), placeholder);
                    // Without an identity, LLVM may merge two types as it replaces a placeholder, and free one.
                    let identity = self.types.len().to_string();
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
                    let record = LLVMDIBuilderCreateStructType(
                        builder,
                        none,
                        name,
                        length,
                        none,
                        0,
                        bits,
                        0,
                        0,
                        none,
                        first,
                        count,
                        0,
                        none,
                        chars(&identity),
                        identity.len(),
                    );
                    LLVMMetadataReplaceAllUsesWith(placeholder, record);
                    record
                }
            }
        };
        self.types.insert(from_ref(ty), node);
        node
    }
}
