//! Static data: strings, constant lists, source locations, descriptors, error records and the globals' memory.

use bide_lir::{Data, DataId, Linkage, Type, Value};
use bide_syntax::Span;
use bide_types::items::GlobalId;
use bide_types::ty::Ty;
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::layout::{BOX_TAG_SHIFT, GlobalOffsets, Tag};
use crate::ir::int;
use bide_effects::InstanceId;
use bide_mir::ir::{Const, Datum, Entry};
use bide_mir::types::arguments;

/// A descriptor holds, for each entry, a function's address and then its context's size, or 0 if it is plain.
const ENTRY_BYTES: u32 = 16;

/// Where an entry lies in a descriptor.
pub(super) fn entry_offset(entry: Entry) -> u32 {
    let position = match entry {
        Entry::Call => 0,
        Entry::Drop => 1,
        Entry::Result => 2,
        Entry::Method(slot) => 2 + slot,
        Entry::Init => unreachable!("only a machine's maker runs it up to its `init yield`"),
    };
    position * ENTRY_BYTES
}

/// A byte that makes the address of the text odd, and a capacity of zero.
const LITERAL_HEADER: [u8; 9] = [0; 9];
const INLINE_TEXT_BYTES: usize = 15;
/// The state of a buffer with more owners than could ever leave it.
const IMMORTAL_STATE: u64 = 1 << 62;

/// The contents of a datum that is being written.
struct Image {
    bytes: Vec<u8>,
    addresses: Vec<(u32, Value)>,
}

impl Image {
    /// Writes constants and addresses, one to a word from the offset `at` on.
    fn write(&mut self, at: u32, words: &[Value]) {
        for (at, &word) in (at..).step_by(8).zip(words) {
            match word {
                Value::Const(ty, bits) => {
                    let size = ty.size() as usize;
                    self.bytes[at as usize..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                }
                address => self.addresses.push((at, address)),
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Constants {
    bytes: FxHashMap<Box<[u8]>, DataId>,
    c_variables: FxHashMap<String, DataId>,
    descriptors: FxHashMap<InstanceId, DataId>,
    /// The memory of the globals.
    globals: Option<(DataId, GlobalOffsets)>,
}

impl Lowerer<'_, '_> {
    pub(super) fn constant_data(&mut self, name: &str, bytes: Vec<u8>, addresses: Vec<(u32, Value)>) -> DataId {
        self.program.data.push(Data { name: name.into(), linkage: Linkage::Local, writable: false, bytes, addresses })
    }

    /// These bytes and a NUL.
    pub(super) fn bytes(&mut self, bytes: &[u8]) -> Value {
        let id = self.constants.bytes.get(bytes).copied().unwrap_or_else(|| {
            let id = self.constant_data("text", [bytes, &[0]].concat(), Vec::new());
            self.constants.bytes.insert(bytes.into(), id);
            id
        });
        Value::Data(id, 0)
    }

    /// The two words of the library's `str`. The first of a long one is an address.
    pub(super) fn text(&mut self, text: &str) -> [Value; 2] {
        if text.len() > INLINE_TEXT_BYTES {
            let Value::Data(padded, _) = self.bytes(&[&LITERAL_HEADER, text.as_bytes()].concat()) else {
                unreachable!("bytes are data")
            };
            return [Value::Data(padded, LITERAL_HEADER.len() as i32), int(text.len() as i64)];
        }
        let mut inline = [0; 16];
        inline[..text.len()].copy_from_slice(text.as_bytes());
        inline[INLINE_TEXT_BYTES] = text.len() as u8;
        let words = u128::from_le_bytes(inline);
        [words as u64, (words >> 64) as u64].map(|word| Value::Const(Type::I64, word))
    }

    /// A buffer with so many owners that it is neither written nor freed, which holds these values of type `ty`.
    pub(super) fn immortal_buffer(&mut self, ty: Ty, items: &[Datum]) -> Value {
        let bytes = [IMMORTAL_STATE, items.len() as u64].map(u64::to_le_bytes).concat();
        let (header, size) = (bytes.len() as u32, self.layout(ty).size);
        let mut image = Image { bytes, addresses: Vec::new() };
        image.bytes.resize(header as usize + items.len() * size as usize, 0);
        (0..).zip(items).for_each(|(index, item)| self.write_datum(&mut image, header + index * size, ty, item));
        let id = self.constant_data("list", image.bytes, image.addresses);
        self.program.data[id].writable = true;
        Value::Data(id, header as i32)
    }

    /// Writes a value at the offset `at`, where the image is still zero.
    fn write_datum(&mut self, image: &mut Image, at: u32, ty: Ty, datum: &Datum) {
        match datum {
            Datum::Literal(Const::Scalar(scalar, bits)) => image.write(at, &[Value::Const(*scalar, *bits)]),
            Datum::Literal(Const::Str(text)) => image.write(at, &self.text(text)),
            Datum::Literal(other) => unreachable!("{other} is no literal"),
            Datum::List(items) if items.is_empty() => {}
            Datum::List(items) => {
                image.write(at, &[self.immortal_buffer(arguments(ty)[0], items), int(items.len() as i64)])
            }
            Datum::Aggregate(variant, fields) => {
                let layout = self.layout(ty);
                match layout.tag {
                    Tag::None => {}
                    Tag::Inline(tag) => image.write(at, &[Value::Const(tag, (*variant).into())]),
                    Tag::Boxed(plain) => image.write(at, &[int(i64::from(variant ^ plain) << BOX_TAG_SHIFT)]),
                }
                for (index, field) in (0..).zip(fields) {
                    let offset = layout.offsets[*variant as usize][index as usize];
                    self.write_datum(image, at + offset, self.types.field(ty, *variant, index), field);
                }
            }
        }
    }

    pub(super) fn site(&mut self, span: Span) -> Value {
        self.bytes(self.types.program.sources.location(span).as_bytes())
    }

    pub(super) fn c_variable(&mut self, name: &str) -> Value {
        let import = || Data::declaration(name.to_string(), Linkage::Import);
        Value::Data(
            *self.constants.c_variables.entry(name.to_owned()).or_insert_with(|| self.program.data.push(import())),
            0,
        )
    }

    pub(super) fn descriptor(&mut self, body: InstanceId) -> Value {
        if let Some(&id) = self.constants.descriptors.get(&body) {
            return Value::Data(id, 0);
        }
        let methods = self.analysis.instances[body].methods.iter().map(|method| Entry::Method(method.0));
        let entries: Vec<Entry> = [Entry::Call, Entry::Drop, Entry::Result].into_iter().chain(methods).collect();
        let bytes = vec![0; (entry_offset(entries[entries.len() - 1]) + ENTRY_BYTES) as usize];
        let address = |entry| Some((entry_offset(entry), Value::Func(self.entry_func(body, entry)?)));
        let addresses = entries.into_iter().filter_map(address).collect();
        let id = self.constant_data("descriptor", bytes, addresses);
        self.constants.descriptors.insert(body, id);
        Value::Data(id, 0)
    }

    /// The library's `ErrorRecord`: the type's id, the site, two function values with no environment, and no trace.
    pub(super) fn error_record(&mut self, ty: Ty, site: Span) -> Value {
        let mut bytes = vec![0; 72];
        bytes[..8].copy_from_slice(&self.type_id(ty).to_le_bytes());
        let [show, release] = self.analysis.error_functions[&ty].map(|body| self.descriptor(body));
        let addresses = vec![(8, self.site(site)), (24, show), (40, release)];
        Value::Data(self.constant_data("error", bytes, addresses), 0)
    }

    /// Two of a program's types share one of these with a chance of 1 in 2⁶⁴.
    pub(super) fn type_id(&self, ty: Ty) -> i64 {
        self.types.identity(ty) as i64
    }

    /// The memory of all the globals, which belongs to the unit that starts the program, and their places in it.
    pub(super) fn globals(&mut self) -> &(DataId, GlobalOffsets) {
        self.constants.globals.get_or_insert_with(|| {
            let offsets = GlobalOffsets::new(self.types, &self.layouts);
            let linkage = match self.job {
                None => Linkage::Local,
                Some(job) if job.is_last() => Linkage::Shared,
                Some(_) => Linkage::Elsewhere,
            };
            let bytes = vec![0; if linkage.is_defined() { offsets.of(None) as usize } else { 0 }];
            (self.program.data.push(Data { bytes, ..Data::declaration("globals".into(), linkage) }), offsets)
        })
    }

    pub(super) fn global(&mut self, global: GlobalId) -> Value {
        let (memory, offsets) = self.globals();
        Value::Data(*memory, offsets.of(Some(global)) as i32)
    }
}
