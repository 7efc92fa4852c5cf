//! A loaded program, and the questions that later passes ask of it.

use bide_syntax::{Diagnostic, Sources};
use cranelift_entity::PrimaryMap;

use crate::hir::Body;
use crate::items::{Adt, AdtId, Callee, FnId, Function, Global, GlobalId, Resolved};
use crate::ty::Ty;

/// Where source text comes from.
pub trait Loader {
    /// The library's files: a name such as `core/list.bide` or `os.bide`, and the text.
    fn library(&self) -> &[(&'static str, &'static str)];
    /// The file name and text of the user's module `a.b`, or why there is none.
    fn module(&mut self, path: &[&str]) -> Result<(String, String), String>;
}

pub fn load(_root_name: String, _root_text: String, _loader: &mut dyn Loader) -> Program {
    unimplemented!()
}

pub struct Program {
    pub sources: Sources,
    pub adts: PrimaryMap<AdtId, Adt>,
    pub functions: PrimaryMap<FnId, Function>,
    pub globals: PrimaryMap<GlobalId, Global>,
    pub main: Option<FnId>,
    pub tests: Vec<FnId>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Program {
    pub fn body(&self, _function: FnId) -> &Body { unimplemented!() }
    pub fn global_body(&self, _global: GlobalId) -> &Body { unimplemented!() }
    pub fn resolve(&self, _callee: &Callee) -> Resolved { unimplemented!() }
    pub fn lang_fn(&self, _name: &str) -> FnId { unimplemented!() }
    pub fn lang_adt(&self, _name: &str) -> AdtId { unimplemented!() }
    pub fn method(&self, _adt: AdtId, _name: &str) -> Option<FnId> { unimplemented!() }
    pub fn trait_method(&self, _of: &str, _name: &str) -> FnId { unimplemented!() }
    pub fn show(&self, _ty: Ty, _generics: &[String]) -> String { unimplemented!() }
}
