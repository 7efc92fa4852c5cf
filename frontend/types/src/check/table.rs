//! Inference variables and unification.

use ena::unify::{InPlaceUnificationTable, NoError, UnifyKey, UnifyValue};
use rustc_hash::FxHashMap;

use crate::ty::{MAX_DEPTH, MAX_NODES, Ty, TyKind};

/// What is known of a type that is otherwise unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Any,
    /// As of the literal `1`, which may yet be a float.
    Number,
    Integer,
    Float,
}

impl Class {
    const ALL: [Class; 4] = [Class::Any, Class::Number, Class::Integer, Class::Float];

    pub fn default_ty(self) -> Ty {
        match self {
            Class::Any => Ty::void(),
            Class::Number | Class::Integer => Ty::int(),
            Class::Float => Ty::float(),
        }
    }

    fn meet(self, other: Class) -> Option<Class> {
        match (self, other) {
            (Class::Any, it) | (it, Class::Any) => Some(it),
            (Class::Number, it) | (it, Class::Number) => Some(it),
            _ => (self == other).then_some(self),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Var(u32);

#[derive(Clone, Copy, Debug)]
enum Value {
    Open(Class),
    Known(Ty),
}

impl UnifyKey for Var {
    type Value = Value;

    fn index(&self) -> u32 {
        self.0
    }

    fn from_index(index: u32) -> Self {
        Var(index)
    }

    fn tag() -> &'static str {
        "Var"
    }
}

impl UnifyValue for Value {
    type Error = NoError;

    /// `Table` has already found the two compatible.
    fn unify_values(a: &Self, b: &Self) -> Result<Self, NoError> {
        Ok(match (*a, *b) {
            (Value::Open(a), Value::Open(b)) => Value::Open(a.meet(b).unwrap_or(a)),
            (Value::Known(ty), _) | (_, Value::Known(ty)) => Value::Known(ty),
        })
    }
}

pub(crate) struct Table {
    vars: InPlaceUnificationTable<Var>,
    /// Each variable as a type.
    types: Vec<Ty>,
    /// The class of each type parameter, from its bounds.
    params: Vec<Class>,
    /// The steps left to the current walk. Shared variables let a type be exponentially larger than it looks.
    fuel: u32,
    /// Set when a walk has run out of them.
    pub overflowed: bool,
}

impl Table {
    pub fn new(params: Vec<Class>) -> Table {
        Table { vars: InPlaceUnificationTable::new(), types: Vec::new(), params, fuel: 0, overflowed: false }
    }

    pub fn fresh(&mut self, class: Class) -> Ty {
        let ty = Ty::new(TyKind::Infer(self.vars.new_key(Value::Open(class)).0));
        self.types.push(ty);
        ty
    }

    /// `ty` with its outermost part as known as it can be.
    pub fn shallow(&mut self, ty: Ty) -> Ty {
        let TyKind::Infer(index) = ty.kind() else { return ty };
        let root = self.vars.find(Var(*index));
        match self.vars.probe_value(root) {
            Value::Known(known) => known,
            Value::Open(_) => self.types[root.0 as usize],
        }
    }

    /// The class of `ty`, if it is an unknown.
    pub fn open(&mut self, ty: Ty) -> Option<Class> {
        let TyKind::Infer(index) = ty.kind() else { return None };
        match self.vars.probe_value(Var(*index)) {
            Value::Open(class) => Some(class),
            Value::Known(_) => None,
        }
    }

    /// The kind of number that `ty` is certain to be.
    pub fn class(&mut self, ty: Ty) -> Class {
        match self.shallow(ty).kind() {
            TyKind::Int(_) => Class::Integer,
            TyKind::Float(_) => Class::Float,
            TyKind::Param(index) => self.params[*index as usize],
            _ => self.open(ty).unwrap_or(Class::Any),
        }
    }

    /// Adds to what is known of `ty`, if it is an unknown that can be of this class.
    pub fn narrow(&mut self, ty: Ty, class: Class) {
        if let TyKind::Infer(index) = ty.kind() {
            self.vars.union_value(Var(*index), Value::Open(class));
        }
    }

    /// Stops the integer literals in `ty` from becoming floats.
    pub fn settle_integers(&mut self, ty: Ty) {
        for var in self.unknowns(ty) {
            if self.open(var) == Some(Class::Number) {
                self.narrow(var, Class::Integer);
            }
        }
    }

    /// Makes the two the same, or else changes nothing.
    pub fn unify(&mut self, a: Ty, b: Ty) -> bool {
        a == b || self.attempt(a, b, true)
    }

    pub fn can_unify(&mut self, a: Ty, b: Ty) -> bool {
        a == b || self.attempt(a, b, false)
    }

    fn attempt(&mut self, a: Ty, b: Ty, keep: bool) -> bool {
        let snapshot = self.vars.snapshot();
        self.fuel = 2 * MAX_NODES;
        let unified = self.relate(a, b);
        if unified && keep {
            self.vars.commit(snapshot)
        } else {
            self.vars.rollback_to(snapshot)
        }
        unified
    }

    fn relate(&mut self, a: Ty, b: Ty) -> bool {
        let (a, b) = (self.shallow(a), self.shallow(b));
        if a == b {
            return true;
        }
        match (a.kind(), b.kind()) {
            (&TyKind::Infer(x), &TyKind::Infer(y)) => {
                let compatible = self.class(a).meet(self.class(b)).is_some();
                if compatible {
                    self.vars.union(Var(x), Var(y));
                }
                compatible
            }
            (&TyKind::Infer(var), _) => self.bind(var, b),
            (_, &TyKind::Infer(var)) => self.bind(var, a),
            (TyKind::Error, _) | (_, TyKind::Error) => true,
            _ if !self.spend(1) => true,
            (a, b) => a.same_shape(b) && a.parts().zip(b.parts()).all(|(a, b)| self.relate(a, b)),
        }
    }

    fn bind(&mut self, var: u32, ty: Ty) -> bool {
        let unknown = self.types[var as usize];
        let allowed = match (self.class(unknown), self.class(ty)) {
            (Class::Any, _) => true,
            (_, Class::Any) => ty.is_error(),
            (Class::Number, _) => true,
            // An integer literal is a value of any `T: Number`.
            (Class::Integer, _) if matches!(ty.kind(), TyKind::Param(_)) => true,
            (ours, theirs) => ours == theirs,
        };
        let mut inside = Vec::new();
        self.collect_unknowns(ty, 0, &mut inside);
        if !allowed || inside.contains(&unknown) {
            return false;
        }
        self.vars.union_value(Var(var), Value::Known(if self.fuel == 0 { Ty::error() } else { ty }));
        true
    }

    fn spend(&mut self, steps: u32) -> bool {
        self.fuel = self.fuel.saturating_sub(steps);
        self.overflowed |= self.fuel == 0;
        self.fuel > 0
    }

    pub fn unknowns(&mut self, ty: Ty) -> Vec<Ty> {
        let mut found = Vec::new();
        self.fuel = MAX_NODES;
        self.collect_unknowns(ty, 0, &mut found);
        found
    }

    fn collect_unknowns(&mut self, ty: Ty, depth: u32, found: &mut Vec<Ty>) {
        let ty = self.shallow(ty);
        if matches!(ty.kind(), TyKind::Infer(_)) {
            found.push(ty);
        } else if ty.has_unknowns() && self.spend(if depth < MAX_DEPTH { 1 } else { u32::MAX }) {
            ty.kind().parts().for_each(|part| self.collect_unknowns(part, depth + 1, found));
        }
    }

    /// `ty` with all that is known filled in, and `leaf` in place of each unknown.
    pub fn resolve(&mut self, ty: Ty, leaf: fn(Class) -> Ty, memo: &mut FxHashMap<Ty, Ty>) -> Ty {
        let ty = self.shallow(ty);
        if !ty.has_unknowns() {
            return ty;
        }
        if let Some(class) = self.open(ty) {
            return leaf(class);
        }
        if let Some(&resolved) = memo.get(&ty) {
            return resolved;
        }
        let mut resolved = ty.map_parts(|part| self.resolve(part, leaf, memo));
        if resolved.nodes() > MAX_NODES {
            (resolved, self.overflowed) = (Ty::error(), true);
        }
        memo.insert(ty, resolved);
        resolved
    }

    /// What is known of `ty`, in a form that outlives this table: each `Infer` holds only a class.
    pub fn template(&mut self, ty: Ty) -> Ty {
        self.resolve(ty, |class| Ty::new(TyKind::Infer(class as u32)), &mut FxHashMap::default())
    }

    pub fn instantiate(&mut self, template: Ty) -> Ty {
        match template.kind() {
            _ if !template.has_unknowns() => template,
            TyKind::Infer(class) => self.fresh(Class::ALL[*class as usize]),
            _ => template.map_parts(|part| self.instantiate(part)),
        }
    }
}
