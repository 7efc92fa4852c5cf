//! Types as a debugger shows them: as they lie in memory, with the variants of an enum side by side.

use bide_lir::{DebugType, Form};
use bide_types::ty::{Ty, TyKind};

use super::Lowerer;
use super::layout::Tag;

impl Lowerer<'_, '_> {
    pub(super) fn debug_type(&mut self, ty: Ty) -> &'static DebugType {
        if let Some(&Some(known)) = self.debug_types.get(&ty) {
            return known;
        }
        self.debug_types.insert(ty, None);
        let made = new(self.types.show(ty), self.layout(ty).size, self.form(ty));
        self.debug_types.insert(ty, Some(made));
        made
    }

    fn form(&mut self, ty: Ty) -> Form {
        match (ty.kind(), self.layout(ty).tag) {
            (TyKind::Int(int), _) if int.signed => Form::Signed,
            (TyKind::Int(_), _) | (_, Tag::Boxed(_)) => Form::Unsigned,
            (TyKind::Float(_), _) => Form::Float,
            (TyKind::Bool, _) => Form::Bool,
            (TyKind::Char, _) => Form::Character,
            // A type that is still being described is one that points to itself.
            (TyKind::Ptr(to), _) => {
                Form::Pointer((self.debug_types.get(to) != Some(&None)).then(|| self.debug_type(*to)))
            }
            _ if ty == self.types.str => {
                let byte = new("char".into(), 1, Form::Character);
                let (short, long) =
                    (new(String::new(), 15, Form::Array(byte)), new(String::new(), 8, Form::Pointer(Some(byte))));
                Form::Record(vec![("short".into(), 0, short), ("long".into(), 0, long)])
            }
            (_, Tag::Inline(tag)) => {
                let variants = &self.types.adt(ty).expect("an enum").variants;
                let names = Form::Enumeration(variants.iter().map(|variant| variant.name.clone()).collect());
                let mut members = vec![("tag".to_owned(), 0, new(String::new(), tag.size(), names))];
                for (index, variant) in (0..).zip(variants).filter(|(_, variant)| !variant.fields.is_empty()) {
                    members.push((
                        variant.name.clone(),
                        0,
                        new(String::new(), self.layout(ty).size, self.fields(ty, index)),
                    ));
                }
                Form::Record(members)
            }
            (TyKind::Never, _) => Form::Record(Vec::new()),
            _ => self.fields(ty, 0),
        }
    }

    fn fields(&mut self, ty: Ty, variant: u32) -> Form {
        let (types, layout) = (self.types, self.layout(ty));
        let declared = types.adt(ty).filter(|adt| !adt.is_enum).map(|adt| &adt.variants[0].fields);
        let member = |(index, field): (usize, Ty)| {
            let name = declared.map_or_else(|| format!("_{index}"), |fields| fields[index].name.clone());
            (name, layout.offsets[variant as usize][index], self.debug_type(field))
        };
        Form::Record(types.fields(ty, variant).into_iter().enumerate().map(member).collect())
    }
}

fn new(name: String, size: u32, form: Form) -> &'static DebugType {
    Box::leak(Box::new(DebugType { name, size, form }))
}
