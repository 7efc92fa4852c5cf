//! How types, conventions and hints are said in LLVM.
//!
//! No parameter or result is ever `noundef`: a variable that was never set may be passed and returned.

use bide_lir::{Convention, Function, Hint, Linkage, ParamKind, Signature, Type};
use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::context::Context;
use inkwell::llvm_sys::LLVMCallConv;
use inkwell::types::{BasicType, BasicTypeEnum, FunctionType, IntType};
use inkwell::values::FunctionValue;

pub(crate) type Attributes = Vec<(AttributeLoc, Attribute)>;

/// Of slots, data and allocations.
pub(crate) const ALIGNMENT: u32 = 8;

/// An attribute of our own, which marks what `Hint::Stops` does but LLVM never infers.
pub(crate) const STOPS: &str = "bide-stops";
/// The same for `Hint::Panics`.
pub(crate) const PANICS: &str = "bide-panics";

pub(crate) const PLAIN: u32 = LLVMCallConv::LLVMFastCallConv as u32;

// The C API takes the arguments of these attributes as bare numbers.
const PRESERVE_NONE: u32 = 21;
const ASYNCHRONOUS_TABLES: u64 = 2;

/// In blocks.
const LARGEST_VECTORISED_FRAGMENT: usize = 400;
const KIND_ALLOC: u64 = 1;
const KIND_FREE: u64 = 4;
const SIZE_IS_FIRST_ARGUMENT: u64 = u32::MAX as u64;
const ARGUMENT_MEMORY: u64 = 0b11;
const INACCESSIBLE_MEMORY: u64 = 0b11 << 2;

pub(crate) fn value_type(context: &Context, ty: Type) -> BasicTypeEnum<'_> {
    match ty {
        Type::I8 | Type::I16 | Type::I32 | Type::I64 => bits_type(context, ty).into(),
        Type::F32 => context.f32_type().into(),
        Type::F64 => context.f64_type().into(),
        Type::Ptr => context.ptr_type(AddressSpace::default()).into(),
    }
}

/// The integer that is as wide as `ty`.
pub(crate) fn bits_type(context: &Context, ty: Type) -> IntType<'_> {
    match ty {
        Type::I8 => context.i8_type(),
        Type::I16 => context.i16_type(),
        Type::I32 | Type::F32 => context.i32_type(),
        Type::I64 | Type::F64 | Type::Ptr => context.i64_type(),
    }
}

/// Several results travel as a struct, which LLVM returns through memory once the registers run out.
pub(crate) fn function_type<'c>(context: &'c Context, signature: &Signature) -> FunctionType<'c> {
    let (declared, is_variadic) = match signature.convention {
        Convention::Variadic { fixed } => (&signature.params[..fixed as usize], true),
        _ => (&signature.params[..], false),
    };
    let params: Vec<_> = declared.iter().map(|param| value_type(context, param.ty).into()).collect();
    let results: Vec<_> = signature.results.iter().map(|&ty| value_type(context, ty)).collect();
    match results[..] {
        [] => context.void_type().fn_type(&params, is_variadic),
        [result] => result.fn_type(&params, is_variadic),
        _ => context.struct_type(&results, false).fn_type(&params, is_variadic),
    }
}

pub(crate) fn convention(signature: &Signature) -> u32 {
    match signature.convention {
        Convention::C | Convention::Variadic { .. } => LLVMCallConv::LLVMCCallConv as u32,
        // On x86-64 only this returns four words in registers, as a function does that gives a text or unwinds.
        Convention::Plain if signature.results.len() == 4 => LLVMCallConv::LLVMSwiftCallConv as u32,
        Convention::Plain => PLAIN,
        // A fragment then saves no registers, and its arguments sit in those that its own calls preserve.
        Convention::Fragment => PRESERVE_NONE,
    }
}

pub(crate) fn definition_attributes(
    context: &Context,
    function: &Function,
    tune_generic: bool,
    is_optimised: bool,
) -> Attributes {
    let mut set = Set::new(context);
    set.flags(AttributeLoc::Function, &["nounwind"]);
    set.number(AttributeLoc::Function, "uwtable", ASYNCHRONOUS_TABLES);
    // A large frame must not step over the guard page.
    set.text("probe-stack", "inline-asm");
    if tune_generic {
        set.text("tune-cpu", "generic");
    }
    for (index, param) in (0..).zip(&function.signature.params) {
        if let ParamKind::Exclusive(bytes @ 1..) = param.kind {
            set.flags(AttributeLoc::Param(index), &["noalias"]);
            // So that a load need not wait for the checks before it.
            set.number(AttributeLoc::Param(index), "dereferenceable", bytes.into());
        }
    }
    if !is_optimised {
        set.flags(AttributeLoc::Function, &["noinline", "optnone"]);
    } else if function.hint.is_cold() {
        set.flags(AttributeLoc::Function, &["noinline", "optsize"]);
    }
    // This turns the vectorisers off. One of them takes many seconds over the joins of a huge fragment.
    let is_huge = function.body.as_ref().is_some_and(|body| body.blocks.len() > LARGEST_VECTORISED_FRAGMENT);
    if is_huge && function.signature.convention == Convention::Fragment {
        set.flags(AttributeLoc::Function, &["noimplicitfloat"]);
    }
    match function.hint {
        Hint::Stops => set.text(STOPS, ""),
        Hint::Panics => set.text(PANICS, ""),
        _ => {}
    }
    set.hint(function.hint);
    set.attributes
}

/// A kernel unwinds and is tuned as the function that calls it.
pub(crate) fn copy_for_kernel(host: FunctionValue, kernel: FunctionValue, with_avx2: bool) {
    let (context, place) = (host.get_type().get_context(), AttributeLoc::Function);
    let flags =
        ["nounwind", "uwtable"].map(|name| host.get_enum_attribute(place, Attribute::get_named_enum_kind_id(name)));
    let features = with_avx2.then(|| context.create_string_attribute("target-features", "+avx2"));
    let attributes = flags.into_iter().chain([host.get_string_attribute(place, "tune-cpu"), features]);
    attributes.flatten().for_each(|attribute| kernel.add_attribute(place, attribute));
}

/// An import's attributes go on its calls, since imports that differ may share one declaration.
pub(crate) fn call_attributes(context: &Context, signature: &Signature, callee: Option<&Function>) -> Attributes {
    let mut set = Set::new(context);
    set.flags(AttributeLoc::Function, &["nounwind"]);
    for (index, param) in (0..).zip(&signature.params) {
        if signature.convention.is_c() && matches!(param.ty, Type::I8 | Type::I16) {
            set.flags(
                AttributeLoc::Param(index),
                &[if param.kind == ParamKind::Signed { "signext" } else { "zeroext" }],
            );
        }
    }
    if let Some(import) = callee.filter(|callee| callee.linkage == Linkage::Import) {
        set.hint(import.hint);
        set.allocator(import.hint);
    }
    set.attributes
}

struct Set<'c> {
    context: &'c Context,
    attributes: Attributes,
}

impl<'c> Set<'c> {
    fn new(context: &'c Context) -> Self {
        Set { context, attributes: Vec::new() }
    }

    fn hint(&mut self, hint: Hint) {
        match hint {
            Hint::None | Hint::Apart | Hint::Once | Hint::Frees => {}
            Hint::Cold | Hint::Panics | Hint::Reports => self.flags(AttributeLoc::Function, &["cold"]),
            Hint::Stops => self.flags(AttributeLoc::Function, &["cold", "noreturn"]),
            Hint::Piece { has_loop: true } => self.flags(AttributeLoc::Function, &["noinline"]),
            Hint::Piece { has_loop: false } => self.flags(AttributeLoc::Function, &["noinline", "optsize"]),
            Hint::Allocates => {
                self.flags(AttributeLoc::Return, &["noalias", "nonnull"]);
                self.number(AttributeLoc::Function, "allocsize", SIZE_IS_FIRST_ARGUMENT);
            }
        }
    }

    /// Lets LLVM remove an allocation that nothing reads, and keep values in registers across one. It holds only
    /// for an allocator whose state lies outside the module.
    fn allocator(&mut self, hint: Hint) {
        let (kind, memory) = match hint {
            Hint::Piece { .. } => return,
            Hint::Allocates => (KIND_ALLOC, INACCESSIBLE_MEMORY),
            Hint::Frees => {
                self.flags(AttributeLoc::Param(0), &["allocptr"]);
                (KIND_FREE, INACCESSIBLE_MEMORY | ARGUMENT_MEMORY)
            }
            Hint::None | Hint::Once | Hint::Apart | Hint::Cold | Hint::Panics | Hint::Reports | Hint::Stops => return,
        };
        self.flags(AttributeLoc::Function, &["willreturn"]);
        self.number(AttributeLoc::Function, "allockind", kind);
        self.number(AttributeLoc::Function, "memory", memory);
        self.text("alloc-family", "bide");
    }

    fn flags(&mut self, place: AttributeLoc, names: &[&str]) {
        for name in names {
            self.number(place, name, 0);
        }
    }

    fn number(&mut self, place: AttributeLoc, name: &str, value: u64) {
        let kind = Attribute::get_named_enum_kind_id(name);
        self.attributes.push((place, self.context.create_enum_attribute(kind, value)));
    }

    fn text(&mut self, name: &str, value: &str) {
        self.attributes.push((AttributeLoc::Function, self.context.create_string_attribute(name, value)));
    }
}
