//! How values lie in memory and in registers.
//!
//! Structs and tuples are laid out as C would. An enum is a tag and then its variants' fields, overlaid. A boxed enum
//! is one word: a tag in the top 16 bits, and below them the address of a count and the fields, or zero. The tag is the
//! variant, exclusive-ored with the first that has fields, so that one's word is a plain address.

use std::cell::RefCell;
use std::rc::Rc;

use bide_lir::Type;
use bide_types::items::GlobalId;
use bide_types::lang::LangType;
use bide_types::ty::Ty;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Roots;
use crate::ir::integer_of_size;
use bide_mir::build::scalar_type;
use bide_mir::types::Types;

/// A value with more scalars than this lives in memory.
pub(super) const MAX_SCALARS: usize = 6;
pub(super) const BOX_TAG_SHIFT: u64 = 48;

pub(crate) struct Layouts<'a> {
    known: RefCell<FxHashMap<Ty, Rc<Layout>>>,
    counted: Option<&'a FxHashSet<Ty>>,
    /// The types for which an answer has come from `counted`.
    pub asked_if_counted: RefCell<FxHashSet<Ty>>,
}

pub(super) struct Layout {
    pub size: u32,
    pub align: u32,
    /// The scalars that make up the value, by offset, if it can live in registers.
    pub scalars: Option<Vec<(u32, Type)>>,
    pub tag: Tag,
    /// By variant. For a boxed enum, see `Layouts::in_box`.
    pub offsets: Vec<Vec<u32>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tag {
    None,
    /// At offset 0.
    Inline(Type),
    /// With the variant whose tag is zero.
    Boxed(u32),
}

/// Where each of the user's globals lies in the one block of memory that holds them all.
pub(crate) struct GlobalOffsets(Vec<u32>);

impl GlobalOffsets {
    pub fn new(types: &Types, layouts: &Layouts) -> GlobalOffsets {
        let mut offsets = vec![0];
        for (global, decl) in &types.program.globals {
            let size =
                if decl.is_stored { layouts.of(types, types.global(global)).size.next_multiple_of(8) } else { 0 };
            offsets.push(offsets[offsets.len() - 1] + size);
        }
        GlobalOffsets(offsets)
    }

    /// Returns the offset of a global, or for `None` the size of the block, which is never empty.
    pub fn of(&self, global: Option<GlobalId>) -> u32 {
        global.map_or_else(|| self.0[self.0.len() - 1].max(8), |global| self.0[global.as_u32() as usize])
    }
}

/// Returns the types whose counts matter, given the types of all the copies in the program.
pub(super) fn counted_types(types: &Types, mut copies: Vec<Ty>) -> FxHashSet<Ty> {
    // `Bytes` shares with `str`, and the lowering itself calls code that copies errors.
    copies.extend([Ty::u8(), types.error].map(|item| types.lang_type(LangType::List, &[item])));
    let mut copied = FxHashSet::default();
    while let Some(ty) = copies.pop() {
        if copied.insert(ty) && !types.facts(ty).boxed {
            copies.extend((0..types.variant_count(ty)).flat_map(|variant| types.fields(ty, variant)));
        }
    }
    copied
}

impl<'a> Layouts<'a> {
    pub fn new(roots: &'a Roots) -> Self {
        Layouts { known: RefCell::default(), counted: roots.counted.as_ref(), asked_if_counted: RefCell::default() }
    }

    /// A box that is never shared needs no count.
    pub fn is_counted(&self, ty: Ty) -> bool {
        self.counted.is_none_or(|counted| {
            self.asked_if_counted.borrow_mut().insert(ty);
            counted.contains(&ty)
        })
    }

    pub(super) fn of(&self, types: &Types, ty: Ty) -> Rc<Layout> {
        if let Some(layout) = self.known.borrow().get(&ty) {
            return layout.clone();
        }
        let layout = Rc::new(match scalar_type(ty) {
            Some(scalar) => single(scalar, Tag::None),
            None if types.facts(ty).boxed => {
                let first = (0..types.variant_count(ty)).find(|&variant| !types.fields(ty, variant).is_empty());
                single(Type::I64, Tag::Boxed(first.unwrap_or(0)))
            }
            None if types.adt(ty).is_some_and(|adt| adt.is_enum) => self.inline_enum(types, ty),
            None => self.record(types, &types.fields(ty, 0), 0),
        });
        self.known.borrow_mut().insert(ty, layout.clone());
        layout
    }

    /// The box of one variant: its fields come after the count, if it has one.
    pub(super) fn in_box(&self, types: &Types, ty: Ty, variant: u32) -> Layout {
        self.record(types, &types.fields(ty, variant), if self.is_counted(ty) { 8 } else { 0 })
    }

    fn record(&self, types: &Types, fields: &[Ty], start: u32) -> Layout {
        let (mut size, mut align, mut scalars, mut offsets) = (start, 1, Some(Vec::new()), Vec::new());
        for &field in fields {
            let field = self.of(types, field);
            let offset = size.next_multiple_of(field.align);
            offsets.push(offset);
            (size, align) = (offset + field.size, align.max(field.align));
            scalars = scalars.zip(field.scalars.as_ref()).and_then(|(mut all, more): (Vec<_>, _)| {
                all.extend(more.iter().map(|&(at, ty)| (offset + at, ty)));
                (all.len() <= MAX_SCALARS).then_some(all)
            });
        }
        Layout { size: size.next_multiple_of(align), align, scalars, tag: Tag::None, offsets: vec![offsets] }
    }

    fn inline_enum(&self, types: &Types, ty: Ty) -> Layout {
        let variants: Vec<Vec<Ty>> = (0..types.variant_count(ty)).map(|variant| types.fields(ty, variant)).collect();
        let tag = if variants.len() <= 256 { Type::I8 } else { Type::I32 };
        let align = variants.iter().flatten().map(|&field| self.of(types, field).align).fold(tag.size(), u32::max);
        let mut layout = Layout { size: align, align, ..single(tag, Tag::Inline(tag)) };
        for fields in &variants {
            let variant = self.record(types, fields, align);
            layout.size = layout.size.max(variant.size.next_multiple_of(align));
            layout.scalars = layout.scalars.zip(variant.scalars).and_then(|(all, more)| overlay(all, more));
            layout.offsets.extend(variant.offsets);
        }
        layout
    }
}

fn single(scalar: Type, tag: Tag) -> Layout {
    Layout { size: scalar.size(), align: scalar.size(), scalars: Some(vec![(0, scalar)]), tag, offsets: Vec::new() }
}

/// Scalars at one offset share an integer wide enough for either. Any other overlap keeps the enum in memory.
fn overlay(mut all: Vec<(u32, Type)>, more: Vec<(u32, Type)>) -> Option<Vec<(u32, Type)>> {
    for (offset, ty) in more {
        match all.binary_search_by_key(&offset, |scalar| scalar.0) {
            Ok(at) if all[at].1 == ty => {}
            Ok(at) => all[at].1 = integer_of_size(ty.size().max(all[at].1.size())),
            Err(at) => all.insert(at, (offset, ty)),
        }
    }
    let apart = all.windows(2).all(|pair| pair[0].0 + pair[0].1.size() <= pair[1].0);
    (apart && all.len() <= MAX_SCALARS).then_some(all)
}
