//! Takes typed bodies over from an earlier version of a program, for editors.
//!
//! A typed body depends on its own text and on the program's declarations. So if an edit has changed only what is
//! inside functions, every id means what it did, and the bodies of the other files still hold.

use std::sync::Arc;

use bide_syntax::FileId;

use crate::Program;
use crate::check::body_syntax;

impl Program {
    /// Takes over the bodies of the files whose text has not changed, unless a declaration has. `earlier` must have no
    /// errors.
    pub fn reuse_bodies(&mut self, earlier: &Program) {
        let is_same = |file| Arc::ptr_eq(&self.syntax[file as usize], &earlier.syntax[file as usize]);
        let has_same_outline = |file: FileId| {
            self.sources.name(file) == earlier.sources.name(file)
                && (is_same(file.0) || self.outline(file) == earlier.outline(file))
        };
        let generators = |program: &Program| program.functions.values().map(|it| it.is_generator).collect::<Vec<_>>();
        if !self.diagnostics.is_empty()
            || self.syntax.len() != earlier.syntax.len()
            || !self.files().all(has_same_outline)
            || generators(self) != generators(earlier)
        {
            return;
        }
        self.reused = self.files().filter(|file| is_same(file.0)).collect();
        for (id, info) in &mut self.fn_info {
            if self.reused.contains(&self.functions[id].span.file) {
                info.body = earlier.fn_info[id].body.clone();
            }
        }
        let named = earlier.named_imports.lock().expect("no holder of the lock panics");
        let kept = named.iter().filter(|(file, _)| self.reused.contains(file)).cloned();
        self.named_imports.get_mut().expect("no holder of the lock panics").extend(kept);
    }

    /// Whether the file's bodies come from an earlier version, which had the same declarations.
    pub fn is_reused(&self, file: FileId) -> bool {
        self.reused.contains(&file)
    }

    /// The text of a file around the bodies on which nothing else depends. A derived hash does depend on an `eq`.
    fn outline(&self, file: FileId) -> Vec<&str> {
        let own = self.functions.iter().filter(|(_, it)| it.span.file == file && !it.must_not_suspend);
        let mut bodies: Vec<_> = own.filter_map(|(id, _)| Some(body_syntax(self, id)?.span)).collect();
        bodies.sort();
        let (text, mut parts, mut from) = (self.sources.text(file), Vec::new(), 0);
        for body in bodies {
            parts.push(&text[from..body.start as usize]);
            from = body.end as usize;
        }
        parts.push(&text[from..]);
        parts
    }
}
