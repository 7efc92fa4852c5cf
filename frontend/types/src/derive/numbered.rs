//! Writes `from` for an enum whose variants have numbers.

use bide_syntax::ast::{Item, ItemKind, TypeKind};

/// Gives nothing for an enum that is malformed; `collect` reports that.
pub(super) fn source(item: &Item) -> Option<String> {
    let ItemKind::Enum(syntax) = &item.kind else { return None };
    let TypeKind::Path(path) = &syntax.number_type.as_ref()?.kind else { return None };
    let [number_type] = &path.names[..] else { return None };
    let (min, max) = crate::collect::integer_named(&number_type.name).map(|int| (int.min(), int.max()))?;
    let mut arms = String::new();
    for variant in &syntax.variants {
        let has_fields = !matches!(variant.fields, bide_syntax::ast::VariantFields::Unit);
        let (number, _) = variant.number.filter(|(number, _)| (min..=max).contains(number) && !has_fields)?;
        arms += &format!("            {number} => Some(Self.{})\n", variant.name.name);
    }
    let (name, number_type) = (&syntax.name.name, &number_type.name);
    syntax.generics.is_empty().then(|| {
        format!(
            "impl source.{name} {{
    /// Returns the variant that has this number.
    pub fn from(number: {number_type}) -> Self? {{
        match number {{
{arms}            _ => None
        }}
    }}
}}
"
        )
    })
}
