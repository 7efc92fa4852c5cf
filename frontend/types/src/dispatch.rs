//! What can be done through a `dyn`: the traits that it has, the methods that it dispatches, and whether it moves.
//!
//! Each method that can be called through a `dyn` has a numbered *slot*. The first slot prints the value, and the
//! second prints it by a format such as `{value:.2}`.

use crate::Program;
use crate::decls::Owner;
use crate::items::{Callee, FnId, Structural, TraitId};
use crate::lang::{LangFn, LangTrait, TraitMethod};
use crate::ty::{Mode, TraitRef, Ty};

/// The compiler or the unsafe core relies on which types implement these.
const CLOSED: [LangTrait; 4] = [LangTrait::Number, LangTrait::Ascii, LangTrait::Drop, LangTrait::Counted];

impl Program {
    /// The traits that the value in a `dyn` is known to implement. One that names `Self` in its arguments is left out,
    /// as the `dyn` is another type than that value's. Any other type gives none.
    pub(crate) fn dyn_traits(&self, object: Ty) -> impl Iterator<Item = TraitRef> {
        TraitRef::of_dyn(object).into_iter().flat_map(move |of| {
            let args = of.with_self(object);
            let is_known = |above: &&TraitRef| !above.as_dyn().contains(Ty::param(0));
            self.traits[of.id()].implied.iter().filter(is_known).map(move |above| above.subst(&args))
        })
    }

    /// Why a method of the trait cannot be called through a `dyn`, if it cannot.
    pub(crate) fn why_undispatchable(&self, of: TraitId, method: FnId) -> Option<&'static str> {
        let (function, info) = (&self.functions[method], &self.fn_info[method]);
        let mut others = function.params.iter().skip(1).map(|param| param.ty).chain([function.result]);
        if !info.has_self {
            Some("it takes no `self`")
        } else if function.generics.len() > info.inherited {
            Some("it has type parameters")
        } else if others.any(|ty| ty.contains(Ty::param(0))) {
            Some("it names `Self` beside its receiver")
        } else if self.traits[of].structural.is_some() || self.is_closed(of) {
            Some("the compiler gives its trait a meaning of its own")
        } else {
            None
        }
    }

    pub(crate) fn is_closed(&self, of: TraitId) -> bool {
        let is_closed = |above: &TraitRef| CLOSED.iter().any(|&item| self.lang_trait(item) == Some(above.id()));
        self.traits[of].implied.iter().any(is_closed)
    }

    /// Type arguments that stand for all that the function can be given. They are its own parameters, except that one
    /// which only a number or a character can fill is such a type.
    pub fn general_arguments(&self, function: FnId) -> Vec<Ty> {
        let argument = |(index, bounds): (usize, &Vec<TraitRef>)| {
            let is_closed = bounds.iter().any(|bound| self.is_closed(bound.id()));
            let fits = |&ty: &Ty| is_closed && bounds.iter().all(|&bound| self.implements(ty, bound, &[]).is_ok());
            [Ty::int(), Ty::float(), Ty::u8()].into_iter().find(fits).unwrap_or(Ty::param(index))
        };
        self.fn_info[function].bounds.iter().enumerate().map(argument).collect()
    }

    /// A method of the trait or of one that it requires which keeps a `dyn` from meeting the trait as a bound.
    pub(crate) fn first_undispatchable(&self, of: TraitId) -> Option<(FnId, &'static str)> {
        let required = self.traits[of].implied.iter().filter(|above| !self.is_show(above.id()));
        required.into_iter().find_map(|above| {
            let names_self =
                above.as_dyn().contains(Ty::param(0)).then_some("its trait is given `Self` as an argument");
            let reason = |&method| Some((method, names_self.or(self.why_undispatchable(above.id(), method))?));
            self.traits[above.id()].methods.iter().find_map(reason)
        })
    }

    /// Whether this is a method of `Eq`, `Ord`, `Hash` or `Show`, which no `impl` may let suspend.
    pub fn is_structural_member(&self, function: FnId) -> bool {
        matches!(self.fn_info[function].owner, Owner::Trait(id) if self.traits[id].structural.is_some())
    }

    pub(crate) fn is_show(&self, id: TraitId) -> bool {
        self.traits[id].structural == Some(Structural::Show)
    }

    /// The methods in the slots of a `dyn`, each with the `dyn` as its `Self`.
    pub fn slots(&self, object: Ty) -> impl Iterator<Item = Callee> {
        let printing = [self.trait_method(TraitMethod::ShowInto), self.lang_fn(LangFn::FormatWith)];
        printing.map(|func| Callee { func, args: vec![object] }).into_iter().chain(self.dyn_traits(object).flat_map(
            move |of| {
                let methods = self.traits[of.id()].methods.iter();
                let dispatched = methods.filter(move |&&func| self.why_undispatchable(of.id(), func).is_none());
                dispatched.map(move |&func| Callee { func, args: of.with_self(object) })
            },
        ))
    }

    /// The slot through which a call goes, if it is one of a method of a `dyn`.
    pub fn slot_of(&self, callee: &Callee) -> Option<u32> {
        let object = *callee.args.first().filter(|&&first| TraitRef::of_dyn(first).is_some())?;
        self.slots(object).position(|slot| slot == *callee).map(|position| position as u32)
    }

    /// Whether `ty` is a `dyn` with a method that takes `mut self` or `own self`, and so is a move type.
    pub fn is_moving_dyn(&self, ty: Ty) -> bool {
        let writes =
            |&method: &FnId| self.fn_info[method].has_self && self.functions[method].params[0].mode != Mode::Read;
        let has_writer = |above: &TraitRef| self.traits[above.id()].methods.iter().any(writes);
        TraitRef::of_dyn(ty).is_some_and(|of| self.traits[of.id()].implied.iter().any(has_writer))
    }

    /// Whether a call of the function may reach a generator, which keeps its arguments.
    pub fn keeps_arguments(&self, function: FnId) -> bool {
        self.fn_info[function].keeps_arguments
    }

    /// A name for the trait that is the same in every build: the file that declares it, and its name there.
    pub fn trait_identity(&self, id: TraitId) -> (bool, &str, &str) {
        let file = self.traits[id].span.file;
        (self.is_library(file), self.sources.name(file), &self.traits[id].name)
    }
}
