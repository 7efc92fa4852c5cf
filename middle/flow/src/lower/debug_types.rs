//! Types as a debugger shows them: as they lie in memory. src/debugging/printers.py reads these shapes.
//!
//! An enum with fields is a record of its `tag` and an overlay for each variant that has fields. A boxed enum has its
//! whole `word` too, and each of its overlays is a pointer to a box, but for the tag in its top bits.

use std::sync::OnceLock;

use bide_lir::{DebugType, Form};
use bide_types::ty::{Ty, TyKind};

use super::Lowerer;
use super::layout::{BOX_TAG_SHIFT, Tag};

/// A type that is first reached through this many others is shown without its contents. Through a pointer, a generic type
/// can lead to ever larger ones.
const DEEPEST_TYPE: u32 = 100;

type Member = (String, u32, &'static DebugType);

impl Lowerer<'_, '_> {
    pub(super) fn debug_type(&mut self, ty: Ty) -> &'static DebugType {
        self.described(ty, 0)
    }

    fn described(&mut self, ty: Ty, depth: u32) -> &'static DebugType {
        if let Some(&known) = self.debug_types.get(&ty) {
            return known;
        }
        let (name, size) = (self.types.show(ty), self.layout(ty).size);
        if depth == DEEPEST_TYPE {
            return new(name, size, Form::Record(Vec::new()));
        }
        let made = &*Box::leak(Box::new(DebugType { name, size, form: OnceLock::new() }));
        self.debug_types.insert(ty, made);
        let form = self.form(ty, depth + 1);
        made.form.get_or_init(|| form);
        made
    }

    fn form(&mut self, ty: Ty, depth: u32) -> Form {
        let layout = self.layout(ty);
        match (ty.kind(), layout.tag) {
            (TyKind::Int(int), _) if int.signed => Form::Signed,
            (TyKind::Int(_), _) => Form::Unsigned,
            (TyKind::Float(_), _) => Form::Float,
            (TyKind::Bool, _) => Form::Bool,
            (TyKind::Char, _) => Form::Character,
            (TyKind::Ptr(to), _) => Form::Pointer(self.described(*to, depth)),
            (TyKind::Never, _) => Form::Record(Vec::new()),
            (_, Tag::None) => self.fields(ty, 0, layout.offsets.first().map_or(&[], |offsets| offsets), depth),
            (_, Tag::Inline(tag)) => {
                let (names, variants) = (self.tags(ty, 0), self.variants(ty, depth));
                if variants.is_empty() {
                    return names;
                }
                Form::Record(
                    [("tag".into(), 0, new(String::new(), tag.size(), names))].into_iter().chain(variants).collect(),
                )
            }
            (_, Tag::Boxed(plain)) => {
                let tag = ("tag".into(), BOX_TAG_SHIFT as u32 / 8, new(String::new(), 2, self.tags(ty, plain)));
                let word = ("word".into(), 0, new("u64".into(), 8, Form::Unsigned));
                Form::Record([tag, word].into_iter().chain(self.variants(ty, depth)).collect())
            }
        }
    }

    /// `plain` is the variant whose tag is zero.
    fn tags(&self, ty: Ty, plain: u32) -> Form {
        let variants = &self.types.adt(ty).expect("an enum").variants;
        Form::Enumeration((0..).zip(variants).map(|(index, variant)| (variant.name.clone(), index ^ plain)).collect())
    }

    fn variants(&mut self, ty: Ty, depth: u32) -> Vec<Member> {
        let (types, layout) = (self.types, self.layout(ty));
        let variants = (0..).zip(&types.adt(ty).expect("an enum").variants);
        let overlay = |(index, name): (u32, &String)| {
            let in_box = matches!(layout.tag, Tag::Boxed(_)).then(|| self.layouts.in_box(types, ty, index));
            let (size, offsets) = match &in_box {
                Some(in_box) => (in_box.size, &in_box.offsets[0]),
                None => (layout.size, &layout.offsets[index as usize]),
            };
            let fields = new(String::new(), size, self.fields(ty, index, offsets, depth));
            // gdb crashes on a type that contains itself, even in an empty array.
            let item = if in_box.is_some() { new(String::new(), 8, Form::Pointer(fields)) } else { fields };
            (name.clone(), 0, new(String::new(), 0, Form::Overlay(item)))
        };
        variants.filter(|(_, it)| !it.fields.is_empty()).map(|(index, it)| (index, &it.name)).map(overlay).collect()
    }

    /// A field that has only a position is named `_0`, `_1` and so on.
    fn fields(&mut self, ty: Ty, variant: u32, offsets: &[u32], depth: u32) -> Form {
        let types = self.types;
        let declared = types.adt(ty).map(|adt| &adt.variants[variant as usize].fields);
        let member = |(index, (field, &offset)): (usize, (Ty, &u32))| {
            let name = declared
                .map(|fields| &fields[index].name)
                .filter(|name| name.starts_with(|c: char| !c.is_ascii_digit()));
            (name.cloned().unwrap_or_else(|| format!("_{index}")), offset, self.described(field, depth))
        };
        Form::Record(types.fields(ty, variant).into_iter().zip(offsets).enumerate().map(member).collect())
    }
}

fn new(name: String, size: u32, form: Form) -> &'static DebugType {
    Box::leak(Box::new(DebugType { name, size, form: form.into() }))
}
