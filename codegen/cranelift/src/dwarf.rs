//! The sections that traces and debuggers read: lines, functions, and how to find a caller.
//!
//! Every function keeps a frame pointer, and sets it up in the same way, so the rules for unwinding are fixed.

use std::ptr::from_ref;

use bide_lir::{DEBUG_PRODUCER, Module, Position, STOP_LABEL, Trail};
use cranelift_codegen::gimli::write::{
    Address, AttributeValue, CallFrameInstruction, CommonInformationEntry, DwarfUnit, EndianVec, FileId,
    FrameDescriptionEntry, FrameTable, LineProgram, LineString, RelocateWriter, Relocation, Result, Sections,
    UnitEntryId,
};
use cranelift_codegen::gimli::{self, AArch64, Encoding, Format, LineEncoding, LittleEndian, X86_64};
use rustc_hash::FxHashMap;
use target_lexicon::Architecture;

use crate::elf::Code;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

/// A stretch of a function's code, from its start, and where that comes from.
pub(crate) struct Stretch {
    pub start: u32,
    pub end: u32,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub trail: Option<&'static Trail>,
    pub is_stop: bool,
}

/// Each symbol that its relocations name is the start of the code.
#[derive(Clone)]
pub(crate) struct Section {
    pub bytes: EndianVec<LittleEndian>,
    pub relocations: Vec<Relocation>,
}

/// Each function comes with its offset in the code.
pub(crate) fn sections(
    lir: &Module,
    architecture: Architecture,
    functions: &[(u64, &Code)],
) -> Result<Sections<Section>> {
    let size = functions.last().map_or(0, |(start, code)| start + code.bytes.len() as u64);
    let text = |text: &str| LineString::String(text.into());
    let mut unit = Unit { dwarf: DwarfUnit::new(ENCODING), files: FxHashMap::default() };
    let folder = lir.folder.as_deref().unwrap_or(".");
    unit.dwarf.unit.line_program =
        LineProgram::new(ENCODING, LineEncoding::default(), text(folder), None, text("program"), None);
    let root = unit.dwarf.unit.root();
    unit.describe(root, "program", 0, size);
    unit.set(root, gimli::DW_AT_comp_dir, AttributeValue::String(folder.into()));
    if lir.folder.is_some() {
        unit.set(root, gimli::DW_AT_producer, AttributeValue::String(DEBUG_PRODUCER.into()));
    }
    unit.set(root, gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C));
    for &(start, code) in functions.iter().filter(|(_, code)| code.stretches.iter().any(|it| it.origin.trail.is_some()))
    {
        unit.function(lir, start, code);
    }
    let mut sections = Sections::new(Section { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    unit.dwarf.write(&mut sections)?;
    frames(architecture, functions).write_eh_frame(&mut sections.eh_frame)?;
    Ok(sections)
}

fn address(offset: u64) -> Address {
    Address::Symbol { symbol: 0, addend: offset as i64 }
}

fn frames(architecture: Architecture, functions: &[(u64, &Code)]) -> FrameTable {
    use CallFrameInstruction::{Cfa, CfaOffset, CfaRegister, Offset};
    // How much a call pushes, and where the prologue has saved the frame pointer and has set it.
    let (stack, frame, return_address, pushed, saved_at, set_at) = match architecture {
        Architecture::X86_64 => (X86_64::RSP, X86_64::RBP, X86_64::RA, 8, 1, 4),
        _ => (AArch64::SP, AArch64::X29, AArch64::X30, 0, 4, 8),
    };
    let mut common = CommonInformationEntry::new(Encoding { version: 1, ..ENCODING }, 1, -8, return_address);
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
    common.add_instruction(Cfa(stack, pushed));
    if pushed > 0 {
        common.add_instruction(Offset(return_address, -8));
    }
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for &(start, code) in functions {
        let mut entry = FrameDescriptionEntry::new(address(start), code.bytes.len() as u32);
        for rule in [CfaOffset(16), Offset(frame, -16), Offset(return_address, -8)] {
            entry.add_instruction(saved_at, rule);
        }
        entry.add_instruction(set_at, CfaRegister(frame));
        table.add_fde(common, entry);
    }
    table
}

struct Unit {
    dwarf: DwarfUnit,
    files: FxHashMap<&'static str, FileId>,
}

impl Unit {
    fn function(&mut self, lir: &Module, start: u64, code: &Code) {
        let (function, size) = (&lir.functions[code.id], code.bytes.len() as u64);
        let routine = function.body.as_ref().and_then(|body| body.routine());
        let entry = self.dwarf.unit.add(self.dwarf.unit.root(), gimli::DW_TAG_subprogram);
        self.describe(entry, routine.map_or(&function.name, |routine| &routine.name), start, size);
        self.dwarf.unit.line_program.begin_sequence(Some(address(start)));
        // In a module for a debugger, only a stop can take a breakpoint.
        let (is_statement, mut has_stopped) = (lir.folder.is_none(), false);
        self.row(0, routine.map(|routine| Position { routine, line: routine.line }), is_statement);
        let key = |stretch: &Stretch| (stretch.origin.trail.map(from_ref), stretch.origin.is_stop);
        for run in code.stretches.chunk_by(|a, b| key(a) == key(b)) {
            let (from, to) = (u64::from(run[0].start), u64::from(run[run.len() - 1].end));
            let Origin { trail, is_stop } = run[0].origin;
            let positions = trail.map(Trail::positions).unwrap_or_default();
            if is_stop {
                self.dwarf.unit.line_program.row().prologue_end = !std::mem::replace(&mut has_stopped, true);
                self.stop(entry, start + from, to - from);
            }
            self.row(from, positions.last().copied(), is_statement || is_stop);
            let (mut parent, mut call) = (entry, None);
            for position in positions {
                if call.is_some() || routine.is_none() {
                    parent = self.dwarf.unit.add(parent, gimli::DW_TAG_inlined_subroutine);
                    self.describe(parent, &position.routine.name, start + from, to - from);
                    self.set_call(parent, call);
                }
                call = Some(position);
            }
        }
        self.dwarf.unit.line_program.end_sequence(size);
    }

    /// gdb gives a line one breakpoint in each block, and ignores a block that declares nothing.
    fn stop(&mut self, function: UnitEntryId, start: u64, size: u64) {
        let block = self.dwarf.unit.add(function, gimli::DW_TAG_lexical_block);
        self.set(block, gimli::DW_AT_low_pc, AttributeValue::Address(address(start)));
        self.set(block, gimli::DW_AT_high_pc, AttributeValue::Udata(size));
        let label = self.dwarf.unit.add(block, gimli::DW_TAG_label);
        self.describe(label, STOP_LABEL, start, size);
    }

    fn describe(&mut self, entry: UnitEntryId, name: &str, start: u64, size: u64) {
        self.set(entry, gimli::DW_AT_name, AttributeValue::String(name.replace('\0', "").into()));
        self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(address(start)));
        self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Udata(size));
    }

    fn set_call(&mut self, entry: UnitEntryId, call: Option<Position>) {
        let Some(call) = call else { return };
        let file = self.file(call);
        self.set(entry, gimli::DW_AT_call_file, AttributeValue::FileIndex(Some(file)));
        self.set(entry, gimli::DW_AT_call_line, AttributeValue::Udata(call.line.into()));
    }

    fn set(&mut self, entry: UnitEntryId, name: gimli::DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    /// No position gives line 0, which is no part of the source.
    fn row(&mut self, offset: u64, position: Option<Position>, is_statement: bool) {
        let file = position.map(|position| self.file(position));
        let row = self.dwarf.unit.line_program.row();
        (row.address_offset, row.file) = (offset, file.unwrap_or(row.file));
        (row.line, row.is_statement) = (position.map_or(0, |position| position.line.into()), is_statement);
        self.dwarf.unit.line_program.generate_row();
    }

    fn file(&mut self, position: Position) -> FileId {
        let (name, lines) = (&*position.routine.path, &mut self.dwarf.unit.line_program);
        *self
            .files
            .entry(name)
            .or_insert_with(|| lines.add_file(LineString::String(name.into()), lines.default_directory(), None))
    }
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}
