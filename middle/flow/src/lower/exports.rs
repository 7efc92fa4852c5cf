//! The descriptors of a library: constant data for each export, which `std/core/host.bide` reads.

use bide_lir::{Data, DataId, Linkage, Value};
use bide_mir::exports::{self, is_lang};
use bide_mir::interface::{Access, ExportKind};
use bide_mir::ir::Def;
use bide_types::items::{FnId, Function};
use bide_types::lang::LangType;
use bide_types::ty::{Ty, TyKind};
use rustc_hash::FxHashMap;

use super::Lowerer;
use super::export_shapes::{Role, Shapes, Start};

/// As `CallKind` in `runtime-c/host.c`.
#[derive(Clone, Copy)]
enum CallKind {
    Task,
    Plain,
    /// It ignores cancellation.
    Shielded,
    /// It owns a handle, so it starts even if it has been cancelled.
    Consuming,
}

/// The offsets in the library's `HostExport`.
const KIND: usize = 8;
const NEXT_AND_CLOSE: [u32; 2] = [16, 24];
const FUNCTION: u32 = 40;
const RECORD: u32 = 48;
const THROWN: u32 = 56;
const EXPORT_BYTES: usize = 64;

struct Writer<'l, 'a, 'p> {
    shapes: Shapes<'l, 'a, 'p>,
    thrown: Start,
    /// By the type of a stream or a task.
    pulls: FxHashMap<Ty, [Value; 2]>,
}

impl Lowerer<'_, '_> {
    /// Gives the descriptors that are symbols.
    pub(super) fn export_descriptors(&mut self, symbols: &[String]) -> Vec<Value> {
        let (types, mut shapes) = (self.types, Shapes::new(self));
        let thrown = shapes.thrown(&exports::accepted(types).thrown);
        let mut writer = Writer { shapes, thrown, pulls: FxHashMap::default() };
        let mut descriptors: Vec<_> = exports::functions(types).map(|(id, it)| writer.export(id, it)).collect();
        for object in exports::objects(types).map(exports::object_type) {
            let (body, param) = (exports::closer(types, object), Role::Object(object, Access::Consumed));
            descriptors.push(writer.with_one(CallKind::Shielded, &body, (object.ptr(), param), Ty::void()));
        }
        let mut named: Vec<_> = symbols.iter().cloned().zip(descriptors).collect();
        for (symbol, body, argument) in exports::services(types) {
            let descriptor = writer.with_one(CallKind::Plain, &body, (argument, Role::Value(argument)), Ty::void());
            named.push((symbol.to_owned(), descriptor));
        }
        writer.shapes.finish();
        let export = |(name, id): (String, DataId)| {
            let data: &mut Data = &mut self.program.data[id];
            (data.name, data.linkage) = (name, Linkage::Export);
            Value::Data(id, 0)
        };
        named.into_iter().map(export).collect()
    }
}

impl Writer<'_, '_, '_> {
    fn export(&mut self, func: FnId, function: &Function) -> DataId {
        let types = self.shapes.cx.types;
        let role = |(index, ty): (usize, Ty)| match exports::access(types, function, index) {
            Some(access) => Role::Object(ty, access),
            None if matches!(ty.kind(), TyKind::Fn(..)) || is_lang(types, ty, LangType::Gen) => {
                Role::Peer(ty, function.nosuspend)
            }
            None => Role::Value(ty),
        };
        let params: Vec<Role> = function.params.iter().map(|param| param.ty).enumerate().map(role).collect();
        let kind = match exports::kind(types, function) {
            ExportKind::Plain => CallKind::Plain,
            _ if params.iter().any(|role| matches!(role, Role::Object(_, Access::Consumed))) => CallKind::Consuming,
            _ => CallKind::Task,
        };
        let record = self.shapes.call(exports::arguments_type(types, function), params, function.result);
        let descriptor = self.descriptor(kind, &exports::body(func), record);
        let pulls = self.pulls(function.result).into_iter().flatten();
        self.shapes.cx.program.data[descriptor].addresses.extend(NEXT_AND_CLOSE.into_iter().zip(pulls));
        descriptor
    }

    fn pulls(&mut self, handle: Ty) -> Option<[Value; 2]> {
        let types = self.shapes.cx.types;
        let [next, close] = exports::pulls(types, handle)?;
        if !self.pulls.contains_key(&handle) {
            let next_kind = if is_lang(types, handle, LangType::Task) { CallKind::Consuming } else { CallKind::Task };
            let pulls = [(next_kind, next), (CallKind::Shielded, close)].map(|(kind, (body, result))| {
                Value::Data(self.with_one(kind, &body, (handle, Role::Value(handle)), result), 0)
            });
            self.pulls.insert(handle, pulls);
        }
        Some(self.pulls[&handle])
    }

    /// A descriptor for a function of the library, which has one parameter.
    fn with_one(&mut self, kind: CallKind, body: &Def, (stored, role): (Ty, Role), result: Ty) -> DataId {
        let record = self.shapes.call(Ty::new(TyKind::Tuple(vec![stored])), vec![role], result);
        self.descriptor(kind, body, record)
    }

    fn descriptor(&mut self, kind: CallKind, body: &Def, record: Start) -> DataId {
        let mut bytes = vec![0; EXPORT_BYTES];
        bytes[KIND] = kind as u8;
        let addresses = vec![
            (0, self.shapes.cx.c_variable("bide_host_entries")),
            (FUNCTION, self.shapes.function_value(body)),
            (RECORD, self.shapes.address(record)),
            (THROWN, self.shapes.address(self.thrown)),
        ];
        self.shapes.cx.constant_data("export", bytes, addresses)
    }
}
