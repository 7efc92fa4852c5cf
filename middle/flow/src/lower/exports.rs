//! The constant data of a library: a descriptor for each export, and one table of the shapes of all their values.
//!
//! `std/core/host.bide` reads the descriptors, and `host_value.bide` gives the format of the table.

use bide_lir::{Data, DataId, Linkage, Value};
use bide_types::lang::LangType;
use bide_types::ty::{Ty, TyKind};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::layout::{Layout, Tag};
use bide_mir::exports::{self, is_lang};
use bide_mir::interface::ExportKind;
use bide_mir::ir::Def;
use bide_mir::types::arguments;

/// As `CallKind` in `runtime-c/host.c`.
#[derive(Clone, Copy)]
enum CallKind {
    Task,
    Plain,
    Shielded,
}

#[derive(Clone, Copy)]
enum ShapeKind {
    Number,
    Bool,
    Text,
    List,
    Record,
    Enum,
    Boxed,
}

/// The offsets in the library's `HostExport`.
const KIND: usize = 8;
const NEXT_AND_CLOSE: [u32; 2] = [16, 24];
const FUNCTION: u32 = 40;
const RECORD: u32 = 48;
const EXPORT_BYTES: usize = 56;

struct Writer<'l, 'a, 'p> {
    cx: &'l mut Lowerer<'a, 'p>,
    table: DataId,
    words: Vec<i64>,
    shapes: FxHashMap<Ty, usize>,
    /// The words that are to refer to the shape of a type.
    references: Vec<(usize, Ty)>,
    /// By the type of an item.
    streams: FxHashMap<Ty, [Value; 2]>,
}

impl Lowerer<'_, '_> {
    /// Gives the descriptors that are symbols.
    pub(super) fn export_descriptors(&mut self, library: &str) -> Vec<Value> {
        let (types, table) = (self.types, self.constant_data("shapes", Vec::new(), Vec::new()));
        let (words, shapes, references, streams) = Default::default();
        let mut writer = Writer { cx: self, table, words, shapes, references, streams };
        let nothing = types.lang_type(LangType::HostRecord, &[Ty::void(); 2]);
        let globals = writer.descriptor(CallKind::Plain, &exports::set_globals(types), nothing);
        let mut symbols = vec![("bide_host_globals".to_owned(), globals)];
        for (func, function) in exports::functions(types) {
            let kind =
                if exports::kind(types, function) == ExportKind::Plain { CallKind::Plain } else { CallKind::Task };
            let descriptor = writer.descriptor(kind, &exports::body(func), exports::record_type(types, function));
            if let Some(item) = exports::stream_item(types, function) {
                let pulls = writer.stream(function.result, item);
                writer.cx.program.data[descriptor].addresses.extend(NEXT_AND_CLOSE.into_iter().zip(pulls));
            }
            symbols.push((format!("{library}_{}", function.name), descriptor));
        }
        writer.finish_table();
        let export = |(name, id): (String, DataId)| {
            let data: &mut Data = &mut self.program.data[id];
            (data.name, data.linkage) = (name, Linkage::Export);
            Value::Data(id, 0)
        };
        symbols.into_iter().map(export).collect()
    }
}

impl Writer<'_, '_, '_> {
    fn descriptor(&mut self, kind: CallKind, body: &Def, record: Ty) -> DataId {
        let body = self.cx.roots.exports[body];
        let mut bytes = vec![0; EXPORT_BYTES];
        bytes[KIND] = kind as u8;
        let addresses = vec![
            (0, self.cx.c_variable("bide_host_entries")),
            (FUNCTION, self.cx.descriptor(body)),
            (RECORD, Value::Data(self.table, 8 * self.shape(record) as i32)),
        ];
        self.cx.constant_data("export", bytes, addresses)
    }

    fn stream(&mut self, generator: Ty, item: Ty) -> [Value; 2] {
        if let Some(&pulls) = self.streams.get(&item) {
            return pulls;
        }
        let types = self.cx.types;
        let [next, close] = exports::stream_bodies(types, item);
        let pulls = [
            (CallKind::Task, next, types.lang_type(LangType::Option, &[item])),
            (CallKind::Shielded, close, Ty::void()),
        ];
        let pulls = pulls.map(|(kind, body, result)| {
            Value::Data(self.descriptor(kind, &body, types.lang_type(LangType::HostRecord, &[generator, result])), 0)
        });
        self.streams.insert(item, pulls);
        pulls
    }

    fn finish_table(mut self) {
        while let Some((at, ty)) = self.references.pop() {
            self.words[at] = self.shape(ty) as i64 - at as i64;
        }
        self.cx.program.data[self.table].bytes = self.words.iter().flat_map(|word| word.to_le_bytes()).collect();
    }

    /// Where in the table a type's shape starts.
    fn shape(&mut self, ty: Ty) -> usize {
        if let Some(&start) = self.shapes.get(&ty) {
            return start;
        }
        let (types, layout) = (self.cx.types, self.cx.layout(ty));
        self.shapes.insert(ty, self.words.len());
        match ty.kind() {
            TyKind::Int(_) | TyKind::Float(_) => self.begin(ShapeKind::Number, layout.size),
            TyKind::Bool => self.begin(ShapeKind::Bool, layout.size),
            // The host holds a generator's one word as the name of its stream.
            _ if is_lang(types, ty, LangType::Gen) => self.begin(ShapeKind::Number, layout.size),
            _ if ty == types.str => self.begin(ShapeKind::Text, layout.size),
            _ if is_lang(types, ty, LangType::List) => {
                let start = self.begin(ShapeKind::List, layout.size);
                self.refer(arguments(ty)[0]);
                start
            }
            _ if layout.tag == Tag::None => self.record(layout.size, &layout.offsets[0], types.fields(ty, 0)),
            _ => self.choice(ty, &layout),
        }
    }

    fn choice(&mut self, ty: Ty, layout: &Layout) -> usize {
        let types = self.cx.types;
        let (kind, detail, plain) = match layout.tag {
            Tag::Inline(tag) => (ShapeKind::Enum, tag.size(), 0),
            Tag::Boxed(plain) => (ShapeKind::Boxed, self.cx.layouts.is_counted(ty).into(), plain),
            Tag::None => unreachable!("an enum has a tag"),
        };
        let (start, count) = (self.begin(kind, layout.size), types.variant_count(ty));
        self.words
            .extend([if is_lang(types, ty, LangType::Option) { 1 } else { 4 }, detail, plain, count].map(i64::from));
        let first = self.words.len();
        self.words.resize(first + count as usize, 0);
        for (at, variant) in (first..).zip(0..count) {
            let fields = types.fields(ty, variant);
            let record = if let Tag::Boxed(_) = layout.tag {
                let contents = self.cx.layouts.in_box(types, ty, variant);
                self.record(contents.size, &contents.offsets[0], fields)
            } else {
                self.record(layout.size, &layout.offsets[variant as usize], fields)
            };
            self.words[at] = (record - at) as i64;
        }
        start
    }

    fn record(&mut self, size: u32, offsets: &[u32], fields: Vec<Ty>) -> usize {
        let start = self.begin(ShapeKind::Record, size);
        self.words.push(fields.len() as i64);
        for (&offset, field) in offsets.iter().zip(fields) {
            self.words.push(offset.into());
            self.refer(field);
        }
        start
    }

    fn begin(&mut self, kind: ShapeKind, size: u32) -> usize {
        self.words.extend([kind as i64, size.into()]);
        self.words.len() - 2
    }

    fn refer(&mut self, ty: Ty) {
        self.references.push((self.words.len(), ty));
        self.words.push(0);
    }
}
