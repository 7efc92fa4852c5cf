//! Static data: strings, source locations, descriptors, error records and the globals' memory.

use std::rc::Rc;

use bide_lir::{Data, DataId, Linkage, Value};
use bide_syntax::Span;
use bide_types::items::GlobalId;
use bide_types::ty::Ty;
use rustc_hash::FxHashMap;

use super::Lowerer;
use bide_effects::InstanceId;
use bide_mir::ir::Entry;

/// The entries of a descriptor, in order. Each is a function's address, then its context's size, or 0 if it is plain.
pub(super) const DESCRIPTOR: [Entry; 3] = [Entry::Call, Entry::Drop, Entry::Result];
pub(super) const ENTRY_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct Constants {
    bytes: FxHashMap<Rc<[u8]>, DataId>,
    c_variables: FxHashMap<Rc<str>, DataId>,
    descriptors: FxHashMap<InstanceId, DataId>,
    /// The memory of the globals, and the offset of each.
    globals: Option<(DataId, Vec<u32>)>,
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

    /// A buffer with so many owners that it is neither written nor freed. `scalars` make up its values.
    pub(super) fn immortal_buffer(&mut self, ty: Ty, scalars: Vec<Value>) -> Value {
        let (offsets, size) = (self.scalar_offsets(ty), self.layout(ty).size as usize);
        let len = scalars.len() / offsets.len();
        let (mut bytes, mut addresses) = ([1 << 62, len as u64].map(u64::to_le_bytes).concat(), Vec::new());
        let header = bytes.len();
        bytes.resize(header + len * size, 0);
        for (index, scalar) in scalars.into_iter().enumerate() {
            let at = header + index / offsets.len() * size + offsets[index % offsets.len()] as usize;
            match scalar {
                Value::Const(ty, bits) => {
                    bytes[at..][..ty.size() as usize].copy_from_slice(&bits.to_le_bytes()[..ty.size() as usize])
                }
                address => addresses.push((at as u32, address)),
            }
        }
        let id = self.constant_data("list", bytes, addresses);
        self.program.data[id].writable = true;
        Value::Data(id, header as i32)
    }

    /// Of a number, a string or a tuple of them, however many it has.
    fn scalar_offsets(&self, ty: Ty) -> Vec<u32> {
        let layout = self.layout(ty);
        match &layout.scalars {
            Some(scalars) => scalars.iter().map(|scalar| scalar.0).collect(),
            None => {
                let of_part = |(part, &at)| self.scalar_offsets(part).into_iter().map(move |offset| at + offset);
                self.types.fields(ty, 0).into_iter().zip(&layout.offsets[0]).flat_map(of_part).collect()
            }
        }
    }

    pub(super) fn site(&mut self, span: Span) -> Value {
        self.bytes(self.types.program.sources.location(span).as_bytes())
    }

    pub(super) fn c_variable(&mut self, name: &Rc<str>) -> Value {
        let import = || Data {
            name: name.to_string(),
            linkage: Linkage::Import,
            writable: true,
            bytes: Vec::new(),
            addresses: Vec::new(),
        };
        Value::Data(
            *self.constants.c_variables.entry(name.clone()).or_insert_with(|| self.program.data.push(import())),
            0,
        )
    }

    pub(super) fn descriptor(&mut self, body: InstanceId) -> Value {
        if let Some(&id) = self.constants.descriptors.get(&body) {
            return Value::Data(id, 0);
        }
        let entry = |(index, entry)| Some(((index * ENTRY_BYTES) as u32, Value::Func(self.entry_func(body, entry)?)));
        let addresses = DESCRIPTOR.into_iter().enumerate().filter_map(entry).collect();
        let id = self.constant_data("descriptor", vec![0; DESCRIPTOR.len() * ENTRY_BYTES], addresses);
        self.constants.descriptors.insert(body, id);
        Value::Data(id, 0)
    }

    /// The library's `ErrorRecord`: the type's id, the site, two function values with no environment, and no trace.
    pub(super) fn error_record(&mut self, ty: Ty, site: Span) -> Value {
        let mut bytes = vec![0; 72];
        bytes[..4].copy_from_slice(&self.types.id(ty).to_le_bytes());
        let [show, release] = self.analysis.error_functions[&ty].map(|body| self.descriptor(body));
        let addresses = vec![(8, self.site(site)), (24, show), (40, release)];
        Value::Data(self.constant_data("error", bytes, addresses), 0)
    }

    /// The memory of all the globals, and its size.
    pub(super) fn globals(&mut self) -> (DataId, u32) {
        if self.constants.globals.is_none() {
            let (mut offsets, mut size) = (Vec::new(), 0);
            for (global, decl) in &self.types.program.globals {
                offsets.push(size);
                size += if decl.in_std { 0 } else { self.layout(self.types.global(global)).size.next_multiple_of(8) };
            }
            let id = self.constant_data("globals", vec![0; size.max(8) as usize], Vec::new());
            self.program.data[id].writable = true;
            self.constants.globals = Some((id, offsets));
        }
        let id = self.constants.globals.as_ref().expect("just made").0;
        (id, self.program.data[id].bytes.len() as u32)
    }

    pub(super) fn global(&mut self, global: GlobalId) -> Value {
        let (id, _) = self.globals();
        Value::Data(id, self.constants.globals.as_ref().expect("just made").1[global.as_u32() as usize] as i32)
    }
}
