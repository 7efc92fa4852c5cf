//! The one table of the shapes of all the values that cross to and from a host. `std/core/host_shape.bide` gives its format.

use bide_lir::{DataId, Value};
use bide_mir::exports::{self, Conversion, is_lang};
use bide_mir::interface::Access;
use bide_mir::ir::Def;
use bide_mir::types::arguments;
use bide_types::lang::LangType;
use bide_types::ty::{Ty, TyKind};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::layout::{Layout, Tag};

#[derive(Clone, Copy)]
enum ShapeKind {
    Number,
    Bool,
    Text,
    Bytes,
    List,
    Record,
    Enum,
    Boxed,
    Converted,
    Object,
}

/// What a value is to a call. Only a parameter's shape depends on more than its type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Value(Ty),
    /// A host's function or stream, and whether the export is `nosuspend`.
    Peer(Ty, bool),
    Object(Ty, Access),
}

/// Where a shape starts in the table.
pub(super) type Start = usize;

pub(super) struct Shapes<'l, 'a, 'p> {
    pub cx: &'l mut Lowerer<'a, 'p>,
    table: DataId,
    words: Vec<i64>,
    starts: FxHashMap<Role, Start>,
    /// The words that are to refer to a shape.
    references: Vec<(usize, Role)>,
}

impl<'l, 'a, 'p> Shapes<'l, 'a, 'p> {
    pub fn new(cx: &'l mut Lowerer<'a, 'p>) -> Self {
        let table = cx.constant_data("shapes", Vec::new(), Vec::new());
        Shapes { cx, table, words: Vec::new(), starts: FxHashMap::default(), references: Vec::new() }
    }

    pub fn address(&self, start: Start) -> Value {
        Value::Data(self.table, 8 * start as i32)
    }

    pub fn function_value(&mut self, body: &Def) -> Value {
        self.cx.descriptor(self.cx.roots.exports[body])
    }

    /// The shape of a call's record. `arguments` is a tuple, with a field for each of `params`.
    pub fn call(&mut self, arguments: Ty, params: Vec<Role>, result: Ty) -> Start {
        let inner = self.cx.layout(arguments);
        let outer = self.cx.layout(exports::record(self.cx.types, arguments, result));
        let params = self.fields(&inner, params);
        let start = self.begin(ShapeKind::Record, outer.size);
        self.words.extend([2, outer.offsets[0][0].into()]);
        self.words.extend([params as i64 - self.words.len() as i64, outer.offsets[0][1].into()]);
        self.refer(Role::Value(result));
        start
    }

    /// The types of errors, as a record whose offsets are their ids.
    pub fn thrown(&mut self, thrown: &[(Ty, Ty)]) -> Start {
        let start = self.begin(ShapeKind::Record, 0);
        self.words.push(thrown.len() as i64);
        for &(ty, crossing) in thrown {
            self.words.push(self.cx.type_id(ty));
            self.refer(Role::Value(crossing));
        }
        start
    }

    pub fn finish(mut self) {
        while let Some((at, role)) = self.references.pop() {
            self.words[at] = self.shape(role) as i64 - at as i64;
        }
        self.cx.program.data[self.table].bytes = self.words.iter().flat_map(|word| word.to_le_bytes()).collect();
    }

    fn shape(&mut self, role: Role) -> Start {
        if let Some(&start) = self.starts.get(&role) {
            return start;
        }
        self.starts.insert(role, self.words.len());
        match role {
            Role::Value(ty) => self.value(ty),
            Role::Peer(ty, is_plain) => {
                self.converted(ty, exports::conversion(self.cx.types, ty, is_plain).expect("a peer is converted"))
            }
            Role::Object(ty, access) => self.object(ty, access),
        }
    }

    fn value(&mut self, ty: Ty) -> Start {
        let (types, layout) = (self.cx.types, self.cx.layout(ty));
        match ty.kind() {
            TyKind::Int(_) | TyKind::Float(_) => self.begin(ShapeKind::Number, layout.size),
            TyKind::Bool => self.begin(ShapeKind::Bool, layout.size),
            // The host holds the one word of a generator or a task as its handle.
            _ if exports::pulls(types, ty).is_some() => self.begin(ShapeKind::Number, layout.size),
            _ if exports::is_object(types, ty) => self.object(ty, Access::Consumed),
            _ if ty == types.str => self.begin(ShapeKind::Text, layout.size),
            _ if is_lang(types, ty, LangType::List) && arguments(ty)[0] == Ty::u8() => {
                self.begin(ShapeKind::Bytes, layout.size)
            }
            _ if is_lang(types, ty, LangType::List) => {
                let start = self.begin(ShapeKind::List, layout.size);
                self.refer(Role::Value(arguments(ty)[0]));
                start
            }
            _ if let Some(conversion) = exports::conversion(types, ty, false) => self.converted(ty, conversion),
            _ if layout.tag == Tag::None => self.fields(&layout, values(types.fields(ty, 0))),
            _ => self.choice(ty, &layout),
        }
    }

    fn object(&mut self, ty: Ty, access: Access) -> Start {
        let size = self.cx.layout(ty).size;
        let start = self.begin(ShapeKind::Object, size);
        self.words.extend([self.cx.type_id(ty), access as i64]);
        start
    }

    fn converted(&mut self, ty: Ty, conversion: Conversion) -> Start {
        let size = self.cx.layout(ty).size;
        let start = self.begin(ShapeKind::Converted, size);
        self.refer(Role::Value(conversion.wire));
        self.refer(Role::Value(conversion.call));
        for body in [Some(conversion.make), conversion.open, Some(conversion.release)] {
            // A function value is two words, of which the first is null here.
            let address = body.map(|body| (8 * (self.words.len() as u32 + 1), self.function_value(&body)));
            self.cx.program.data[self.table].addresses.extend(address);
            self.words.extend([0, 0]);
        }
        start
    }

    fn choice(&mut self, ty: Ty, layout: &Layout) -> Start {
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
            let fields = values(types.fields(ty, variant));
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

    /// Numbers that lie in order with no padding are encoded just as they lie, so they cross as one long number.
    fn fields(&mut self, layout: &Layout, fields: Vec<Role>) -> Start {
        let end = fields.iter().zip(&layout.offsets[0]).try_fold(0, |end, (field, &offset)| match field {
            &Role::Value(ty) if offset == end && matches!(ty.kind(), TyKind::Int(_) | TyKind::Float(_)) => {
                Some(end + self.cx.layout(ty).size)
            }
            _ => None,
        });
        if end == Some(layout.size) {
            return self.begin(ShapeKind::Number, layout.size);
        }
        self.record(layout.size, &layout.offsets[0], fields)
    }

    fn record(&mut self, size: u32, offsets: &[u32], fields: Vec<Role>) -> Start {
        let start = self.begin(ShapeKind::Record, size);
        self.words.push(fields.len() as i64);
        for (&offset, field) in offsets.iter().zip(fields) {
            self.words.push(offset.into());
            self.refer(field);
        }
        start
    }

    fn begin(&mut self, kind: ShapeKind, size: u32) -> Start {
        self.words.extend([kind as i64, size.into()]);
        self.words.len() - 2
    }

    fn refer(&mut self, role: Role) {
        self.references.push((self.words.len(), role));
        self.words.push(0);
    }
}

fn values(types: Vec<Ty>) -> Vec<Role> {
    types.into_iter().map(Role::Value).collect()
}
