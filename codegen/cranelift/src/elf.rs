//! Lays compiled functions and a module's data out as an ELF object.

use std::error::Error;

use bide_lir::{Convention, Data, FuncId, LOCAL_PREFIX, Linkage, Module, Value};
use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::gimli::{self, write::RelocationTarget, write::Sections};
use cranelift_codegen::ir::{self, ExternalName};
use cranelift_codegen::{CompiledCode, FinalizedMachReloc, FinalizedRelocTarget};
use object::write::{self, Object, Relocation, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind, SymbolFlags,
    SymbolKind, SymbolScope, elf,
};
use rustc_hash::FxHashMap;
use target_lexicon::Architecture;

use crate::abi::{ALIGNMENT, Symbol};
use crate::dwarf::{self, Origin, Stretch};

const FUNCTION_ALIGNMENT: u64 = 16;

/// `mov al, 8` and a `jmp`. On x86-64 the caller of a variadic function says in `al` how many vector registers may hold
/// arguments, which Cranelift cannot do. On AArch64 Linux such a call is like any other.
const VARIADIC_STUB: [u8; 7] = [0xb0, 8, 0xe9, 0, 0, 0, 0];

/// One function's machine code.
pub(crate) struct Code {
    pub id: FuncId,
    pub bytes: Vec<u8>,
    pub stretches: Vec<Stretch>,
    alignment: u64,
    references: Vec<Reference>,
}

struct Reference {
    offset: u32,
    target: Symbol,
    addend: i64,
    flags: RelocationFlags,
}

impl Code {
    pub fn new(
        id: FuncId,
        compiled: &CompiledCode,
        function: &ir::Function,
        origins: &[Origin],
    ) -> Result<Code, String> {
        let reference = |reloc: &FinalizedMachReloc| {
            let unexpected = || format!("there is no relocation for {reloc:?}");
            let FinalizedRelocTarget::ExternalName(ExternalName::User(name)) = reloc.target else {
                return Err(unexpected());
            };
            let r_type = match reloc.kind {
                Reloc::X86CallPCRel4 => elf::R_X86_64_PLT32,
                // This kind lets the linker turn the load into an `lea`.
                Reloc::X86GOTPCRel4 => elf::R_X86_64_REX_GOTPCRELX,
                Reloc::Arm64Call => elf::R_AARCH64_CALL26,
                Reloc::Aarch64AdrGotPage21 => elf::R_AARCH64_ADR_GOT_PAGE,
                Reloc::Aarch64Ld64GotLo12Nc => elf::R_AARCH64_LD64_GOT_LO12_NC,
                _ => return Err(unexpected()),
            };
            let target = Symbol::named(&function.params.user_named_funcs()[name]);
            Ok(Reference { offset: reloc.offset, target, addend: reloc.addend, flags: RelocationFlags::Elf { r_type } })
        };
        let references = compiled.buffer.relocs().iter().map(reference).collect::<Result<_, _>>()?;
        let alignment = FUNCTION_ALIGNMENT.max(compiled.buffer.alignment.into());
        let located = compiled.buffer.get_srclocs_sorted().iter().filter(|it| !it.loc.is_default());
        let stretches = located
            .map(|it| Stretch { start: it.start, end: it.end, origin: origins[it.loc.bits() as usize] })
            .collect();
        Ok(Code { id, bytes: compiled.code_buffer().to_vec(), stretches, alignment, references })
    }
}

pub(crate) fn write(lir: &Module, architecture: Architecture, functions: &[Code]) -> Result<Vec<u8>, Box<dyn Error>> {
    let (machine, r_type) = match architecture {
        Architecture::X86_64 => (object::Architecture::X86_64, elf::R_X86_64_64),
        _ => (object::Architecture::Aarch64, elf::R_AARCH64_ABS64),
    };
    let mut object = Object::new(BinaryFormat::Elf, machine, Endianness::Little);
    // Says that the stack need not be executable.
    object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    let mut writer = Writer { lir, object, symbols: FxHashMap::default() };

    // Everything is defined before anything is referred to, since an import may name an export.
    let code_places: Vec<_> = functions.iter().map(|code| writer.define_function(code)).collect();
    let defined_data = lir.data.iter().filter(|(_, data)| data.linkage.is_defined());
    let data_places: Vec<_> =
        defined_data.map(|(id, data)| (data, writer.define_data(Symbol::Data(id), data))).collect();
    let placed: Vec<_> = code_places.iter().map(|place| place.1).zip(functions).collect();
    writer.add_dwarf(&dwarf::sections(lir, architecture, &placed)?)?;
    if architecture == Architecture::X86_64 {
        let mut imports =
            lir.functions.iter().filter(|(_, it)| matches!(it.signature.convention, Convention::Variadic { .. }));
        imports.try_for_each(|(id, _)| writer.interpose_stub(id))?;
    }
    for (code, place) in functions.iter().zip(code_places) {
        code.references.iter().try_for_each(|reference| writer.refer(place, reference))?;
    }
    for (data, place) in data_places {
        for &(offset, value) in &data.addresses {
            let (target, addend) = match value {
                Value::Func(id) => (Symbol::Func(id), 0),
                Value::Data(id, addend) => (Symbol::Data(id), addend.into()),
                other => unreachable!("a datum holds {other}, which is not a constant address"),
            };
            writer.refer(place, &Reference { offset, target, addend, flags: RelocationFlags::Elf { r_type } })?;
        }
    }
    Ok(writer.object.write()?)
}

/// A section, and an offset in it.
type Place = (SectionId, u64);

struct Writer<'a> {
    lir: &'a Module,
    object: Object<'a>,
    symbols: FxHashMap<Symbol, SymbolId>,
}

impl Writer<'_> {
    fn define_function(&mut self, code: &Code) -> Place {
        self.define(Symbol::Func(code.id), StandardSection::Text, &code.bytes, code.alignment)
    }

    /// Makes every later reference to a variadic import go to a stub that jumps to it.
    fn interpose_stub(&mut self, id: FuncId) -> write::Result<()> {
        let (target, text) = (Symbol::Func(id), self.object.section_id(StandardSection::Text));
        let start = self.object.append_section_data(text, &VARIADIC_STUB, FUNCTION_ALIGNMENT);
        let flags = RelocationFlags::Elf { r_type: elf::R_X86_64_PLT32 };
        self.refer((text, start), &Reference { offset: 3, target, addend: -4, flags })?;
        let stub = self.object.add_symbol(write::Symbol {
            name: format!("{LOCAL_PREFIX}{}.variadic", self.lir.functions[id].name).into_bytes(),
            value: start,
            size: VARIADIC_STUB.len() as u64,
            kind: SymbolKind::Text,
            scope: SymbolScope::Compilation,
            weak: false,
            section: SymbolSection::Section(text),
            flags: SymbolFlags::None,
        });
        self.symbols.insert(target, stub);
        Ok(())
    }

    fn define_data(&mut self, symbol: Symbol, data: &Data) -> Place {
        let section = match (data.writable, data.addresses.is_empty()) {
            (true, _) => StandardSection::Data,
            (false, true) => StandardSection::ReadOnlyData,
            (false, false) => StandardSection::ReadOnlyDataWithRel,
        };
        self.define(symbol, section, &data.bytes, ALIGNMENT)
    }

    fn define(&mut self, symbol: Symbol, section: StandardSection, bytes: &[u8], alignment: u64) -> Place {
        let (symbol, section) = (self.symbol(symbol), self.object.section_id(section));
        (section, self.object.add_symbol_data(symbol, section, bytes, alignment))
    }

    fn add_dwarf(&mut self, sections: &Sections<dwarf::Section>) -> write::Result<()> {
        let (text, mut added) = (self.object.section_id(StandardSection::Text), Vec::new());
        sections.for_each(|name, section| {
            if !section.bytes.slice().is_empty() {
                let (kind, alignment) = if name == gimli::SectionId::EhFrame {
                    (SectionKind::ReadOnlyData, 8)
                } else {
                    (SectionKind::Debug, 1)
                };
                let id = self.object.add_section(Vec::new(), name.name().into(), kind);
                self.object.append_section_data(id, section.bytes.slice(), alignment);
                added.push((name, id, section));
            }
            Ok(())
        })?;
        for (id, found) in
            added.iter().flat_map(|(_, id, section)| section.relocations.iter().map(|found| (*id, found)))
        {
            let target = match found.target {
                RelocationTarget::Symbol(_) => text,
                RelocationTarget::Section(name) => added.iter().find(|it| it.0 == name).expect("it has contents").1,
            };
            let kind = if found.eh_pe.is_some() { RelocationKind::Relative } else { RelocationKind::Absolute };
            let flags = RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size: 8 * found.size };
            let (offset, symbol) = (found.offset as u64, self.object.section_symbol(target));
            self.object.add_relocation(id, Relocation { offset, symbol, addend: found.addend, flags })?;
        }
        Ok(())
    }

    fn refer(&mut self, (section, start): Place, reference: &Reference) -> write::Result<()> {
        let (offset, symbol) = (start + u64::from(reference.offset), self.symbol(reference.target));
        self.object
            .add_relocation(section, Relocation { offset, symbol, addend: reference.addend, flags: reference.flags })
    }

    fn symbol(&mut self, symbol: Symbol) -> SymbolId {
        *self.symbols.entry(symbol).or_insert_with(|| {
            let (name, linkage, kind) = match symbol {
                Symbol::Func(id) => (&*self.lir.functions[id].name, self.lir.functions[id].linkage, SymbolKind::Text),
                Symbol::Data(id) => (&*self.lir.data[id].name, self.lir.data[id].linkage, SymbolKind::Data),
                Symbol::MemMove => ("memmove", Linkage::Import, SymbolKind::Text),
            };
            let (name, scope) = match (linkage, kind) {
                // The linker leaves such names out of the executable.
                (Linkage::Local, SymbolKind::Data) => (format!(".L{name}"), SymbolScope::Compilation),
                (Linkage::Local, _) => (format!("{LOCAL_PREFIX}{name}"), SymbolScope::Compilation),
                (Linkage::Shared | Linkage::Elsewhere, _) => (linkage.symbol(name), SymbolScope::Linkage),
                (Linkage::Export | Linkage::Import, _) => (linkage.symbol(name), SymbolScope::Dynamic),
            };
            let name = name.into_bytes();
            self.object.symbol_id(&name).filter(|_| linkage == Linkage::Import).unwrap_or_else(|| {
                let (section, flags) = (SymbolSection::Undefined, SymbolFlags::None);
                self.object.add_symbol(write::Symbol {
                    name,
                    value: 0,
                    size: 0,
                    kind,
                    scope,
                    weak: false,
                    section,
                    flags,
                })
            })
        })
    }
}
