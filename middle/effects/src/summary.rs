//! Finds what functions do for any arguments, as a reference must say it. A program's own analysis knows only the
//! arguments that the program gives.
//!
//! A generic function is analysed with its own type parameters as arguments. Some of the code that it runs is then
//! *open*, which means that a caller supplies it: the destructor and the methods of a type parameter, and the function
//! values, `dyn`s, generators and tasks that can be passed in. Effects are solved once for each function alone,
//! with the open code doing nothing, and again with that code doing all that its promises allow. What differs depends on
//! the arguments.

use bide_types::Program;
use bide_types::items::{Callee, FnId, FnKind, Resolved};
use bide_types::ty::{Promises, TyKind};

use crate::causes::EffectKind;
use crate::effects::{ErrorType, Exits};
use crate::*;
use bide_mir::ir::RESULT;

/// What a function can do. For one that gives a generator, that includes what the generator does.
#[derive(Clone, Default, PartialEq)]
pub struct Summary {
    /// Whether it can suspend, whatever it is given.
    pub suspends: bool,
    /// The types that it can throw, whatever it is given. `Error` stands for any.
    pub errors: Vec<Ty>,
    /// Whether it suspends only for some arguments.
    pub arguments_suspend: bool,
    /// Whether some arguments make it throw other errors.
    pub arguments_throw: bool,
}

/// Summarises each of `functions`, in a program whose types and ownership are sound. It fails if they outgrow a limit
/// on instances.
pub fn summarise(program: &Program, functions: &[FnId]) -> Result<Vec<Summary>, Vec<Diagnostic>> {
    let mut types = Types::new(program);
    (types.elides, types.verifies) = (false, false);
    let mut analysis = Analysis::new(Arc::new(types), Bodies::default());
    let callees: Vec<_> =
        functions.iter().map(|&func| Callee { func, args: program.general_arguments(func) }).collect();
    let sites = analysis.add_roots(&callees);
    if !analysis.diagnostics.is_empty() {
        return Err(analysis.diagnostics);
    }

    let least = analysis.effects_alone(&sites);
    analysis.assume_the_most(&analysis.open_classes(&callees));
    analysis.unsolved.extend(analysis.instances.keys());
    analysis.solve();

    let types = &analysis.types;
    let summary = |(index, callee): (usize, &Callee)| {
        let is_open =
            callee.args.iter().any(|arg| arg.has_params()) || parameters(types, callee).any(|ty| types.holds_code(ty));
        let most = is_open.then(|| analysis.effects_of_all(&sites[index]));
        compare(types, &least[index], most.as_ref().unwrap_or(&least[index]))
    };
    Ok(callees.iter().enumerate().map(summary).collect())
}

/// MIR leaves a call of a trait's method as it is if any of its types has a parameter. Returns what such a call
/// reaches, if the outside of its `Self` is enough to tell.
pub(crate) fn past_trait(types: &Types, def: &Def) -> Option<Def> {
    let Def::Function(callee) = def else { return None };
    if !callee.args.iter().any(|arg| arg.has_params()) || matches!(callee.args[0].kind(), TyKind::Param(_)) {
        return None;
    }
    match types.program.resolve(callee) {
        Resolved::Function(function) => Some(Def::Function(function)),
        Resolved::Structural(method, ty) => Some(Def::Structural(method, ty)),
        Resolved::Dynamic => Some(Def::Dispatch(callee.clone())),
    }
}

impl Analysis<'_> {
    /// Discovers all that the callees reach. Returns, for each, the sites that run when it is used.
    fn add_roots(&mut self, callees: &[Callee]) -> Vec<Vec<Site>> {
        let types = self.types.clone();
        // C functions and intrinsics have no body, so the root of one is a function that only calls it.
        let def = |callee: &Callee| match types.program.functions[callee.func].kind {
            FnKind::Defined | FnKind::Required => Def::Function(callee.clone()),
            FnKind::Extern | FnKind::Intrinsic(_) => Def::Adapter(callee.clone()),
        };
        let defs: Vec<Def> = callees.iter().map(def).collect();
        let ids = self.bodies.ids(&types, &defs);
        let roots: Vec<_> = ids.into_iter().map(|def| self.instance(Key::plain(def), None)).collect();
        self.discover();
        if !self.diagnostics.is_empty() {
            return Vec::new();
        }
        let is_machine = |ty: Ty| matches!(ty.kind(), TyKind::Adt(id, _) if *id == types.machine);
        let sites_of = |(callee, root): (&Callee, InstanceId)| {
            let mut sites = vec![Site::Instance(root)];
            if types.facts(types.result(callee)).carries.is_some_and(is_machine) {
                let origin = self.origin(root, RESULT);
                sites.extend([Entry::Call, Entry::Drop, Entry::Init].map(|entry| Site::Value(origin, entry)));
            }
            sites
        };
        let sites = callees.iter().zip(roots).map(sites_of).collect();
        self.discover();
        sites
    }

    /// Returns the classes of the values that a caller can supply.
    fn open_classes(&self, callees: &[Callee]) -> Vec<ClassId> {
        let (types, mut supplied) = (&self.types, FxHashSet::default());
        let mut work: Vec<Ty> = callees.iter().flat_map(|callee| parameters(types, callee)).collect();
        // A caller's `impl` supplies what a trait's method returns.
        work.extend(callees.iter().filter(|it| types.program.is_trait_member(it.func)).map(|it| types.result(it)));
        while let Some(ty) = work.pop() {
            if types.facts(ty).endless || !supplied.insert(ty) {
                continue;
            }
            work.extend(ty.kind().parts());
            if let (Some(adt), TyKind::Adt(_, args)) = (types.adt(ty), ty.kind()) {
                let fields = adt.variants.iter().flat_map(|variant| &variant.fields);
                work.extend(fields.filter(|field| field.public || adt.is_enum).map(|field| field.ty.subst(args)));
                // A builder such as `Gen[T]` holds the machine of a caller's generator in a private field.
                work.extend(types.facts(ty).carries.filter(|_| !args.is_empty()));
            }
        }
        let is_open = |&class: &ClassId| match self.classes[class].key {
            ClassKey::Type(ty) | ClassKey::Results(ty, _) => ty.has_params() || supplied.contains(&ty),
            ClassKey::Def(_) => false,
        };
        self.classes.keys().filter(is_open).collect()
    }

    /// Gives all open code every effect that it may have.
    fn assume_the_most(&mut self, open: &[ClassId]) {
        let types = self.types.clone();
        let program = types.program;
        let anything = allowed(&types, Promises::default(), &[]);
        for &class in open {
            let (call, methods) = match self.classes[class].key {
                ClassKey::Type(ty) if matches!(ty.kind(), TyKind::Dyn(..)) => (None, program.slots(ty).collect()),
                ClassKey::Type(ty) => (Some(allowed(&types, ty.promises(), &[])), Vec::new()),
                _ => (Some(anything.clone()), Vec::new()),
            };
            let method = |(slot, it): (u32, Callee)| (Entry::Method(slot), allowed_in_method(&types, it.func));
            let entries = [Entry::Drop, Entry::Init].map(|entry| (entry, anything.clone())).into_iter();
            let entries = entries.chain(call.map(|it| (Entry::Call, it))).chain((0..).zip(methods).map(method));
            for (entry, effects) in entries {
                let known = &mut self.classes[class].effects;
                known.resize(known.len().max(entry.index() + 1), Effects::default());
                known[entry.index()].add(&effects);
            }
        }
        for instance in self.instances.values_mut() {
            let is_parameter = |ty: &Ty| matches!(ty.kind(), TyKind::Param(_));
            let effects = match &instance.built.def {
                Def::Drop(ty) if is_parameter(ty) => anything.clone(),
                Def::Function(Callee { func, args })
                    if program.is_trait_member(*func)
                        && (is_parameter(&args[0]) || program.functions[*func].kind == FnKind::Required) =>
                {
                    allowed_in_method(&types, *func)
                }
                _ => continue,
            };
            instance.effects[Entry::Call.index()].add(&effects);
        }
    }
}

fn compare(types: &Types, least: &Effects, most: &Effects) -> Summary {
    let thrown = |effects: &Effects| -> Vec<Ty> {
        effects.exits.errors.iter().map(|error| types.with_id(error.as_u32())).collect()
    };
    let mut errors = thrown(least);
    errors.retain(|error| !error.has_params());
    let arguments_throw = thrown(most).len() > errors.len();
    errors.sort_by_cached_key(|&error| (error == types.error, types.show(error)));
    let suspends = EffectKind::Suspends.holds(least);
    Summary { suspends, errors, arguments_suspend: !suspends && EffectKind::Suspends.holds(most), arguments_throw }
}

/// The most that an `impl` of a trait's method may do.
fn allowed_in_method(types: &Types, id: FnId) -> Effects {
    let method = &types.program.functions[id];
    let nosuspend = method.nosuspend || types.program.is_structural_member(id);
    allowed(types, Promises { nosuspend, nothrow: method.nothrow }, &method.throws)
}

/// The most that code may do under these promises. An empty `throws` allows any error.
fn allowed(types: &Types, promises: Promises, throws: &[Ty]) -> Effects {
    let errors = match throws {
        _ if promises.nothrow => IdSet::default(),
        [] => [ErrorType::ANY].into_iter().collect(),
        _ => throws.iter().map(|&ty| ErrorType::from_u32(types.id(ty))).collect(),
    };
    let waits = !promises.nosuspend;
    Effects { waits, exits: Exits { cancels: waits, errors, ..Exits::default() }, ..Effects::default() }
}

fn parameters<'a>(types: &'a Types, callee: &'a Callee) -> impl Iterator<Item = Ty> {
    types.program.functions[callee.func].params.iter().map(|param| param.ty.subst(&callee.args))
}
