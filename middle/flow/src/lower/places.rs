//! Reading and writing places and operands.

use bide_lir::{self as lir, Type, Value, Values, Var};
use bide_support::Optimisation;
use bide_types::ty::Ty;
use smallvec::SmallVec;

use super::abi::Pass;
use super::function::{Function, Storage};
use super::layout::{BOX_TAG_SHIFT, Tag};
use crate::ir::int;
use bide_effects::Origin;
use bide_mir::build::literal;
use bide_mir::ir::*;

/// Where a value of some type is.
#[derive(Clone)]
pub(super) enum Location {
    /// The scalars of a whole local with their offsets, and the offset of the part that is meant.
    Scalars(SmallVec<[(u32, Value); 2]>, u32),
    Memory(Value, i32),
}

impl Location {
    fn at(self, bytes: u32) -> Location {
        match self {
            Location::Scalars(scalars, offset) => Location::Scalars(scalars, offset + bytes),
            Location::Memory(address, offset) => Location::Memory(address, offset + bytes as i32),
        }
    }
}

fn scalar_at(scalars: &[(u32, Value)], offset: u32) -> Value {
    scalars.iter().find(|scalar| scalar.0 == offset).expect("a part's scalars are among the whole's").1
}

impl Function<'_, '_, '_> {
    fn holding(&mut self, ty: Ty, values: impl IntoIterator<Item = Value>) -> Location {
        let layout = self.cx.layout(ty);
        Location::Scalars(layout.scalars.iter().flatten().map(|scalar| scalar.0).zip(values).collect(), 0)
    }

    pub fn local(&mut self, local: Local) -> Location {
        match self.storage(local) {
            Storage::Vars(vars) if vars.len() <= 1 => {
                Location::Scalars(vars.into_iter().map(|var| (0, Value::Var(var))).collect(), 0)
            }
            Storage::Vars(vars) => self.holding(self.ty(local), vars.into_iter().map(Value::Var)),
            Storage::Slot(slot) => Location::Memory(Value::Slot(slot, 0), 0),
            Storage::Pointer(var) => Location::Memory(Value::Var(var), 0),
        }
    }

    pub fn locate(&mut self, place: &Place) -> (Location, Ty) {
        let (mut location, mut ty) = match place.base {
            Base::Local(local) => (self.local(local), self.ty(local)),
            Base::Global(global) => (Location::Memory(self.cx.global(global), 0), self.cx.types.global(global)),
        };
        for &step in &place.path {
            location = match step {
                Step::Deref => Location::Memory(self.read(&location, ty)[0], 0),
                Step::Field(field) => location.at(self.cx.layout(ty).offsets[0][field as usize]),
                Step::Payload { variant, field } if let Tag::Boxed(plain) = self.cx.layout(ty).tag => {
                    let offset = self.cx.layouts.in_box(self.cx.types, ty, variant).offsets[0][field as usize];
                    let word = self.read(&location, ty)[0];
                    let address =
                        if variant == plain { self.cursor.bits(word, Type::Ptr) } else { self.untagged(word) };
                    Location::Memory(address, offset as i32)
                }
                Step::Payload { variant, field } => {
                    location.at(self.cx.layout(ty).offsets[variant as usize][field as usize])
                }
            };
            ty = step.apply(self.cx.types, ty);
        }
        (location, ty)
    }

    /// Like `locate`, but sees through a global that is a literal.
    pub fn locate_for_reading(&mut self, place: &Place) -> (Location, Ty) {
        if let Base::Global(global) = place.base
            && let body = self.cx.types.program.global_body(global)
            && let value = &body.exprs[body.value]
            && let Some(constant) = literal(&value.kind, value.ty).filter(|_| place.path.is_empty())
        {
            return (self.operand(&Operand::Const(constant), value.ty), value.ty);
        }
        self.locate(place)
    }

    /// The address in the word of a boxed enum.
    pub fn untagged(&mut self, word: Value) -> Value {
        let address = self.cursor.binary(lir::BinaryOp::And, word, int((1i64 << BOX_TAG_SHIFT) - 1));
        self.cursor.bits(address, Type::Ptr)
    }

    pub fn address(&mut self, location: &Location) -> Value {
        let Location::Memory(address, offset) = *location else { unreachable!("an addressed local is in memory") };
        self.cursor.offset(address, offset)
    }

    pub fn read_scalar(&mut self, location: &Location, offset: u32, ty: Type) -> Value {
        match location {
            Location::Scalars(scalars, base) => self.cursor.bits(scalar_at(scalars, base + offset), ty),
            Location::Memory(address, base) => self.cursor.load(*address, base + offset as i32, ty),
        }
    }

    pub fn write_scalar(&mut self, location: &Location, offset: u32, value: Value) {
        match location {
            Location::Scalars(scalars, base) => {
                let Value::Var(var) = scalar_at(scalars, base + offset) else {
                    unreachable!("a constant is never written")
                };
                self.cursor.copy(var, value);
            }
            Location::Memory(address, base) => self.cursor.store(*address, base + offset as i32, value),
        }
    }

    /// The scalars of a small value.
    pub fn read(&mut self, location: &Location, ty: Ty) -> Values {
        let layout = self.cx.layout(ty);
        layout.scalars.iter().flatten().map(|&(offset, ty)| self.read_scalar(location, offset, ty)).collect()
    }

    pub fn write(&mut self, location: &Location, ty: Ty, values: &[Value]) {
        for (&(offset, ty), &value) in self.cx.layout(ty).scalars.iter().flatten().zip(values) {
            let value = self.cursor.bits(value, ty);
            self.write_scalar(location, offset, value);
        }
    }

    pub fn transfer(&mut self, to: &Location, from: &Location, ty: Ty) {
        let layout = self.cx.layout(ty);
        if layout.scalars.is_some() {
            let values = self.read(from, ty);
            return self.write(to, ty, &values);
        }
        if !matches!((to, from), (Location::Memory(a, x), Location::Memory(b, y)) if (a, x) == (b, y)) {
            let (to, from) = (self.address(to), self.address(from));
            self.cursor.move_bytes(to, from, layout.size);
        }
    }

    /// Writes a struct, tuple or variant.
    pub fn build(&mut self, to: Location, ty: Ty, variant: u32, fields: &[Operand]) {
        let layout = self.cx.layout(ty);
        if let Tag::Boxed(plain) = layout.tag {
            let mut word = int(i64::from(variant ^ plain) << BOX_TAG_SHIFT);
            if !fields.is_empty() {
                let contents = self.cx.layouts.in_box(self.cx.types, ty, variant);
                let memory = self.allocate(int(contents.size));
                if self.cx.layouts.is_counted(ty) {
                    self.cursor.store(memory, 0, int(1));
                }
                self.write_fields(&Location::Memory(memory, 0), ty, variant, fields, &contents.offsets[0]);
                let address = self.cursor.bits(memory, Type::I64);
                word = self.cursor.binary(lir::BinaryOp::Or, address, word);
            }
            return self.write(&to, ty, &[word]);
        }
        // What a variant does not use is zero, so that no older pointer can seem to live on in it.
        let zeros = layout.scalars.iter().flatten().map(|&(_, ty)| Value::Const(ty, 0));
        let staged: Vec<Var> = zeros.filter(|_| layout.tag != Tag::None).map(|zero| self.fresh_copy(zero)).collect();
        let target =
            if staged.is_empty() { to.clone() } else { self.holding(ty, staged.iter().map(|&var| Value::Var(var))) };
        if let Tag::Inline(tag) = layout.tag {
            self.write_scalar(&target, 0, Value::Const(tag, variant.into()));
        }
        self.write_fields(&target, ty, variant, fields, &layout.offsets[variant as usize]);
        if !staged.is_empty() {
            self.transfer(&to, &target, ty);
        }
    }

    pub fn fresh_copy(&mut self, value: Value) -> Var {
        let var = self.cursor.var(self.cursor.ty(value));
        self.cursor.copy(var, value);
        var
    }

    fn write_fields(&mut self, to: &Location, ty: Ty, variant: u32, fields: &[Operand], offsets: &[u32]) {
        for ((field, ty), &offset) in fields.iter().zip(self.cx.types.fields(ty, variant)).zip(offsets) {
            let from = self.operand(field, ty);
            self.transfer(&to.clone().at(offset), &from, ty);
        }
    }

    pub fn operand(&mut self, operand: &Operand, ty: Ty) -> Location {
        match operand {
            Operand::Read(local) | Operand::Move(local) => self.local(*local),
            Operand::Const(Const::Zeroed(ty)) if self.layout(*ty).scalars.is_none() => {
                let size = self.layout(*ty).size;
                let (slot, zeros) =
                    (self.cursor.body.slots.push(size.next_multiple_of(8)), self.cx.bytes(&vec![0; size as usize]));
                self.cursor.move_bytes(Value::Slot(slot, 0), zeros, size);
                Location::Memory(Value::Slot(slot, 0), 0)
            }
            Operand::Const(_) => {
                let values = self.scalars(operand);
                self.holding(ty, values)
            }
        }
    }

    pub fn scalar(&mut self, operand: &Operand) -> Value {
        self.scalars(operand)[0]
    }

    /// The scalars of a small operand.
    pub fn scalars(&mut self, operand: &Operand) -> Values {
        let constant = match operand {
            Operand::Const(constant) => constant,
            Operand::Read(local) | Operand::Move(local) => {
                if let Some(Storage::Vars(vars)) = &self.storage[*local] {
                    return vars.iter().map(|&var| Value::Var(var)).collect();
                }
                let location = self.local(*local);
                return self.read(&location, self.ty(*local));
            }
        };
        let flag = |value: bool| Value::Const(Type::I8, value.into());
        let value = match constant {
            Const::Scalar(ty, bits) => Value::Const(*ty, *bits),
            Const::Zeroed(ty) => {
                return self.layout(*ty).scalars.iter().flatten().map(|s| Value::Const(s.1, 0)).collect();
            }
            Const::Str(text) => return self.cx.text(text).map(|word| self.cursor.bits(word, Type::I64)).into(),
            Const::Elements(elements) => self.cx.immortal_buffer(self.concrete.fill(elements.0), &elements.1),
            Const::Site(span) => self.site(*span),
            Const::SizeOf(ty) => int(self.layout(*ty).size),
            Const::TypeId(ty) => int(self.cx.type_id(self.concrete.fill(*ty))),
            Const::CVariable(name) => self.cx.c_variable(name),
            Const::Globals => Value::Data(self.cx.globals().0, 0),
            Const::GlobalsSize => int(self.cx.globals().1.of(None)),
            Const::Reaches(attribute) => flag(self.cx.analysis.reached.contains(&(*attribute, true))),
            Const::IsOptimised => flag(self.cx.program.does(Optimisation::Assumptions)),
            Const::Suspends => flag(self.waits),
            // Values of known origin nest only as deeply as their origins do.
            Const::RecursesNatively => {
                let origins = &self.cx.analysis.instances[self.concrete.instance].key.params;
                flag(!self.waits && !matches!(origins[..], [(_, Origin::Known(_))]))
            }
            Const::IsCounted(ty) => flag(self.cx.layouts.is_counted(self.concrete.fill(*ty))),
            Const::OwnDescriptor => self.cx.descriptor(self.concrete.instance),
        };
        [value].into_iter().collect()
    }

    pub fn site(&mut self, span: bide_syntax::Span) -> Value {
        match self.body.caller {
            Some(caller) => self.scalar(&Operand::Read(caller)),
            None => self.cx.site(span),
        }
    }

    /// An argument as it travels.
    pub fn give(&mut self, operand: &Operand, pass: &Pass) -> Values {
        let ty = match operand {
            _ if let Pass::Scalars(types) = pass => {
                let values = self.scalars(operand);
                return values.into_iter().zip(types).map(|(value, &ty)| self.cursor.bits(value, ty)).collect();
            }
            Operand::Const(Const::Zeroed(ty)) => self.concrete.fill(*ty),
            _ => Ty::void(),
        };
        let location = self.operand(operand, ty);
        match pass {
            Pass::Words(count) => {
                // The value may end before its last word does, so it goes through a slot that does not.
                let ty = operand.local().map_or(ty, |local| self.ty(local));
                let padded = match self.cx.layout(ty).size % 8 {
                    0 => location,
                    _ => {
                        let slot = Location::Memory(Value::Slot(self.cursor.body.slots.push(8 * count), 0), 0);
                        self.transfer(&slot, &location, ty);
                        slot
                    }
                };
                (0..*count).map(|word| self.read_scalar(&padded, 8 * word, Type::I64)).collect()
            }
            _ => [self.address(&location)].into_iter().collect(),
        }
    }

    /// Stores in a local what has travelled by value.
    pub fn accept(&mut self, local: Local, pass: &Pass, values: &[Value]) {
        let location = self.local(local);
        match pass {
            Pass::Words(_) => {
                (0..).zip(values).for_each(|(word, &value)| self.write_scalar(&location, 8 * word, value))
            }
            _ => self.write(&location, self.ty(local), values),
        }
    }
}
