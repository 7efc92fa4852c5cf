//! Declares one part's functions and defines its data.
//!
//! Local names get a prefix that no C name has. Otherwise LLVM would take a program's own `strlen` for the C
//! library's, and bind the calls that it makes up to a program's own `memcpy`.

use bide_lir::{self as lir, DataId, FuncId, Linkage, Value};
use cranelift_entity::SecondaryMap;
use inkwell::GlobalVisibility;
use inkwell::context::Context;
use inkwell::module::{self, Module};
use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicValueEnum, FunctionValue, GlobalValue, PointerValue};
use rustc_hash::FxHashSet;
use target_lexicon::Architecture;

use crate::partition::{Item, Part, Role};
use crate::{Options, abi};

pub(crate) struct Symbols<'a, 'c> {
    pub context: &'c Context,
    pub module: &'a Module<'c>,
    pub lir: &'a lir::Module,
    pub architecture: Architecture,
    /// `None` unless this part holds the body.
    pub definitions: SecondaryMap<FuncId, Option<FunctionValue<'c>>>,
    functions: SecondaryMap<FuncId, Option<GlobalValue<'c>>>,
    data: SecondaryMap<DataId, Option<GlobalValue<'c>>>,
}

/// A stretch of a datum.
enum Piece<'a> {
    Bytes(&'a [u8]),
    Address(Value),
}

impl<'a, 'c> Symbols<'a, 'c> {
    pub fn declare(
        context: &'c Context,
        module: &'a Module<'c>,
        lir: &'a lir::Module,
        part: &Part,
        unoptimised: &FxHashSet<Item>,
        options: &Options,
    ) -> Self {
        let (definitions, functions, data) = Default::default();
        let architecture = options.target.architecture;
        let mut symbols = Symbols { context, module, lir, architecture, definitions, functions, data };
        let (imports, others): (Vec<(Item, Role)>, Vec<_>) =
            part.items.iter().partition(|pair| pair.0.linkage(lir) == Linkage::Import);
        for &(item, role) in &others {
            match item {
                Item::Func(id) => {
                    symbols.declare_function(id, role, options.cpu.is_none(), !unoptimised.contains(&item))
                }
                Item::Data(id) => symbols.declare_datum(id, role),
            }
        }
        // Imports come last, since one may name an export.
        for (item, _) in imports {
            symbols.import(item);
        }
        for (item, role) in others {
            if let (Item::Data(id), Role::Private | Role::Shared | Role::Copied) = (item, role) {
                let fields: Vec<_> = pieces(&lir.data[id]).iter().map(|piece| symbols.constant(piece)).collect();
                symbols.datum(id).set_initializer(&context.const_struct(&fields, true));
            }
        }
        symbols
    }

    pub fn function_address(&self, id: FuncId) -> PointerValue<'c> {
        self.functions[id].expect("every function is declared").as_pointer_value()
    }

    pub fn data_address(&self, id: DataId, offset: i32) -> PointerValue<'c> {
        let offset = self.context.i64_type().const_int(offset as u64, true);
        // SAFETY: one index is what a step over bytes takes.
        unsafe { self.datum(id).as_pointer_value().const_gep(self.context.i8_type(), &[offset]) }
    }

    fn datum(&self, id: DataId) -> GlobalValue<'c> {
        self.data[id].expect("every datum is declared")
    }

    fn declare_function(&mut self, id: FuncId, role: Role, tune_generic: bool, is_optimised: bool) {
        let function = &self.lir.functions[id];
        let ty = abi::function_type(self.context, &function.signature);
        let declared = self.module.add_function(&symbol(self.lir, &function.name, function.linkage, role), ty, None);
        // Internal rather than private, so that profilers and debuggers see the name.
        restrict(declared.as_global_value(), function.linkage, role, module::Linkage::Internal);
        declared.set_call_conventions(abi::convention(&function.signature));
        for (place, attribute) in abi::definition_attributes(self.context, function, tune_generic, is_optimised) {
            declared.add_attribute(place, attribute);
        }
        self.definitions[id] = Some(declared).filter(|_| role != Role::Declared);
        self.functions[id] = Some(declared.as_global_value());
    }

    fn declare_datum(&mut self, id: DataId, role: Role) {
        let data = &self.lir.data[id];
        let fields: Vec<_> = pieces(data).iter().map(|piece| self.piece_type(piece)).collect();
        let global = self.module.add_global(
            self.context.struct_type(&fields, true),
            None,
            &symbol(self.lir, &data.name, data.linkage, role),
        );
        restrict(global, data.linkage, role, module::Linkage::Private);
        global.set_constant(!data.writable);
        global.set_alignment(abi::ALIGNMENT);
        self.data[id] = Some(global);
    }

    fn import(&mut self, item: Item) {
        let module = self.module;
        let known = |name| module.get_function(name).map(FunctionValue::as_global_value).or(module.get_global(name));
        match item {
            Item::Func(id) => {
                let function = &self.lir.functions[id];
                self.functions[id] = known(&function.name).or_else(|| {
                    let ty = abi::function_type(self.context, &function.signature);
                    let declared = module.add_function(&function.name, ty, None);
                    declared.set_call_conventions(abi::convention(&function.signature));
                    Some(declared.as_global_value())
                });
            }
            Item::Data(id) => {
                let (name, unknown_size) = (&self.lir.data[id].name, self.context.i8_type().array_type(0));
                self.data[id] = known(name).or_else(|| Some(module.add_global(unknown_size, None, name)));
            }
        }
    }

    fn piece_type(&self, piece: &Piece) -> BasicTypeEnum<'c> {
        match piece {
            Piece::Bytes(bytes) => self.context.i8_type().array_type(bytes.len() as u32).into(),
            Piece::Address(_) => abi::value_type(self.context, lir::Type::Ptr),
        }
    }

    fn constant(&self, piece: &Piece) -> BasicValueEnum<'c> {
        match *piece {
            Piece::Bytes(bytes) => self.context.const_string(bytes, false).into(),
            Piece::Address(Value::Func(id)) => self.function_address(id).into(),
            Piece::Address(Value::Data(id, offset)) => self.data_address(id, offset).into(),
            Piece::Address(other) => unreachable!("a datum holds {other}, which is not a constant address"),
        }
    }
}

/// A local name that parts share must differ from those of the program's other units.
fn symbol(lir: &lir::Module, name: &str, linkage: Linkage, role: Role) -> String {
    if linkage == Linkage::Local && role != Role::Private && !lir.name.is_empty() {
        linkage.symbol(&format!("{name}~{}", lir.name))
    } else {
        linkage.symbol(name)
    }
}

/// Shows a symbol that is not C's to no more than the parts and units that use it.
fn restrict(global: GlobalValue, linkage: Linkage, role: Role, private: module::Linkage) {
    match (linkage, role) {
        (Linkage::Export | Linkage::Import, _) => return,
        (Linkage::Local, Role::Private) => return global.set_linkage(private),
        (_, Role::Copied) => global.set_linkage(module::Linkage::AvailableExternally),
        _ => {}
    }
    global.set_visibility(GlobalVisibility::Hidden);
}

fn pieces(data: &lir::Data) -> Vec<Piece<'_>> {
    let mut addresses = data.addresses.clone();
    addresses.sort_by_key(|address| address.0);
    let mut pieces = Vec::new();
    let mut at = 0;
    for (offset, value) in addresses {
        pieces.extend([Piece::Bytes(&data.bytes[at..offset as usize]), Piece::Address(value)]);
        at = (offset + lir::Type::Ptr.size()) as usize;
    }
    pieces.push(Piece::Bytes(&data.bytes[at..]));
    pieces.retain(|piece| !matches!(piece, Piece::Bytes([])));
    pieces
}
