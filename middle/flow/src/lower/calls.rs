//! Calls and drops, in the convention that the callee's effects ask for.

use bide_lir::{self as lir, Comparison, Convention, FuncId, Hint, Type, Value, Values};
use bide_syntax::Span;
use bide_types::items::FnId;
use bide_types::lang::LangFn;
use bide_types::ty::{Ty, TyKind};

use super::abi::{Abi, Pass};
use super::constants::entry_offset;
use super::function::Function;
use super::places::Location;
use super::roots::Concrete;
use crate::ir::{Op, int};
use bide_effects::{Origin, Site};
use bide_mir::build::Passing;
use bide_mir::ir::*;

impl Function<'_, '_, '_> {
    pub fn call(&mut self, block: BlockId, call: &Call) {
        self.describe_caller(block);
        let site = self.cx.analysis.instances[self.concrete.instance].sites[block];
        let abi = match (site, &call.target) {
            (Some(Site::Instance(_)), _) => self.cx.abi(self.callee(block)),
            (_, &Target::Entry(value, entry)) => self.entry_abi(call, value, entry),
            (_, &Target::Extern(func)) => return self.call_extern(func, call),
            _ => unreachable!("a call has a site"),
        };
        let mut args = Values::new();
        if let Pass::Address(_) = abi.result {
            args.push(self.result_address(call.dest));
        }
        let result_address = args.first().copied();
        call.args.iter().zip(&abi.params).for_each(|(arg, pass)| args.extend(self.give(arg, pass)));
        let results = match (site, &call.target) {
            (Some(Site::Value(origin, entry)), &Target::Entry(value, _)) => {
                self.call_entry((value, origin, entry), &abi, args, call.waits)
            }
            (Some(Site::Instance(_)), _) => {
                let callee = self.cx.func(self.callee(block));
                self.call_func(callee, args, call.waits)
            }
            _ => unreachable!("a call has a site"),
        };
        let (exit, values) = results.split_at(if abi.unwinds { 2 } else { 0 });
        if abi.unwinds && self.live_edges.contains(block) {
            self.unwind_if(block, call.unwind, exit, |_| {});
        }
        let (to, ty) = (self.local(call.dest), self.ty(call.dest));
        match (result_address, &to) {
            (Some(address), Location::Scalars(..)) => {
                self.transfer(&to, &Location::Memory(address, 0), ty);
                let Value::Slot(slot, _) = address else { unreachable!("a slot of its own") };
                self.cursor.emit(Op::Dead(slot), [], []);
            }
            (Some(_), _) => {}
            (None, _) => self.write(&to, ty, values),
        }
        self.jump(call.next);
    }

    /// What the direct call or the drop at the end of a block runs.
    fn callee(&self, block: BlockId) -> Concrete {
        let (analysis, id) = (self.cx.analysis, self.concrete.instance);
        let Some(Site::Instance(instance)) = analysis.instances[id].sites[block] else { unreachable!("not direct") };
        self.resolve(Concrete { instance, replaced: analysis.replaced_at(id, block) })
    }

    /// What runs for an instance that the body names.
    pub fn resolve(&self, named: Concrete) -> Concrete {
        self.cx.roots.resolve(self.cx.analysis, self.concrete.fill_in(named))
    }

    fn result_address(&mut self, dest: Local) -> Value {
        match self.local(dest) {
            Location::Scalars(..) => {
                let size = self.cx.layout(self.ty(dest)).size;
                Value::Slot(self.cursor.body.slots.push(size.next_multiple_of(8)), 0)
            }
            memory => self.address(&memory),
        }
    }

    fn entry_abi(&self, call: &Call, value: Local, entry: Entry) -> Abi {
        let ty = self.ty(value);
        let mut params = vec![Pass::Scalars(vec![Type::Ptr])];
        match (ty.kind(), entry) {
            (_, Entry::Method(slot)) => {
                let declared = bide_mir::build::Signature::of_slot(self.cx.types, ty, slot).params;
                params.extend(declared[1..].iter().map(|&(ty, how)| self.cx.pass(ty, how.local_kind())));
            }
            (TyKind::Fn(declared, ..), Entry::Call) => {
                let kinds = Passing::of_function_type(ty).into_iter().map(Passing::local_kind);
                params.extend(declared.iter().zip(kinds).map(|(param, kind)| self.cx.pass(param.1, kind)));
            }
            _ => {
                let signal = call.args.get(1).and_then(Operand::local);
                params.extend(signal.map(|signal| self.cx.pass(self.ty(signal), LocalKind::Owned)));
            }
        }
        Abi { params, result: self.cx.pass_result(self.ty(call.dest)), unwinds: true }
    }

    fn call_entry(
        &mut self,
        (value, origin, entry): (Local, Origin, Entry),
        abi: &Abi,
        args: Values,
        waits: Waits,
    ) -> Vec<Value> {
        let may_be_inner = matches!(entry, Entry::Call | Entry::Drop) && self.cx.analysis.delegates(origin);
        let results = self.cursor.vars(&abi.results());
        match origin {
            Origin::Known(body) if !may_be_inner => match self.cx.entry_func(body, entry) {
                Some(callee) => return self.call_func(callee, args, waits),
                // The value has no such entry, so there is no exit, and nothing reads the other results.
                None => {
                    self.cursor.body.may_be_unset.extend(results[1..].iter().copied());
                    self.cursor.copy(results[0], int(0));
                }
            },
            _ => {
                let descriptor = match self.ty(value).kind() {
                    TyKind::Fn(..) | TyKind::Dyn(..) => self.scalars(&Operand::Read(value))[1],
                    _ => self.cursor.load(args[usize::from(matches!(abi.result, Pass::Address(_)))], 0, Type::Ptr),
                };
                let offset = entry_offset(entry) as i32;
                let (code, after) = (self.cursor.load(descriptor, offset, Type::Ptr), self.cursor.new_block());
                if self.cx.analysis.effects_at(Site::Value(origin, entry)).is_some_and(|effects| effects.waits) {
                    let (size, waiting, plain) = (
                        self.cursor.load(descriptor, offset + 8, Type::I64),
                        self.cursor.new_block(),
                        self.cursor.new_block(),
                    );
                    let is_waiting = self.cursor.compare(Comparison::Ne, size, int(0));
                    self.cursor.end(lir::End::Branch(is_waiting, waiting, plain), waiting);
                    let op = Op::WaitIndirect { now: waits != Waits::Freely };
                    self.cursor.emit(op, [code, size].into_iter().chain(args.clone()), results.clone());
                    self.cursor.end(lir::End::Jump(after), plain);
                }
                let op = Op::Low(lir::Op::CallIndirect(Box::new(abi.signature(true))));
                self.cursor.emit(op, [code].into_iter().chain(args), results.clone());
                self.cursor.goto(after);
            }
        }
        results.into_iter().map(Value::Var).collect()
    }

    fn call_func(&mut self, callee: FuncId, args: impl IntoIterator<Item = Value>, waits: Waits) -> Vec<Value> {
        let func = &self.cx.program.funcs[callee];
        if waits == Waits::Afar && !func.waits() {
            let stand_in = self.cx.on_fresh_stack(callee);
            self.cursor.body.blocks[self.cursor.block].cold = true;
            return self.call_func(stand_in, args, Waits::Freely);
        }
        let may_suspend = waits == Waits::Freely || (waits == Waits::IfSuspending && self.waits);
        let is_now = func.waits() && !may_suspend;
        let results = self.cursor.vars(&func.signature.results);
        self.cursor.emit(if is_now { Op::CallNow(callee) } else { Op::call(callee) }, args, results.clone());
        results.into_iter().map(Value::Var).collect()
    }

    /// Gives the results after any exit, which is ignored.
    pub fn call_instance(
        &mut self,
        callee: Concrete,
        args: impl IntoIterator<Item = Value>,
        waits: Waits,
    ) -> Vec<Value> {
        let (func, unwinds) = (self.cx.func(callee), self.cx.abi(callee).unwinds);
        self.call_func(func, args, waits).split_off(if unwinds { 2 } else { 0 })
    }

    /// Calls a library function that cannot unwind.
    pub fn call_support(&mut self, item: LangFn, args: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let callee = self.cx.roots.support[&item];
        self.call_instance(callee.into(), args, Waits::Now)
    }

    fn call_extern(&mut self, func: FnId, call: &Call) {
        let function = &self.cx.types.program.functions[func];
        let further = call.args[function.params.len()..]
            .iter()
            .map(|arg| self.ty(arg.local().expect("a promoted argument is in a local")));
        let params: Vec<Ty> = function.params.iter().map(|declared| declared.ty).chain(further).collect();
        let mut signature = self.cx.c_signature(&params, function.result);
        if function.is_variadic {
            signature.convention = Convention::Variadic { fixed: function.params.len() as u32 };
        }
        let hint = if function.result == Ty::never() { Hint::Stops } else { Hint::None };
        let callee = self.cx.program.import(&function.name, signature, hint);
        let args: Vec<Value> = call.args.iter().flat_map(|arg| self.scalars(arg)).collect();
        let results = self.call_func(callee, args, Waits::Freely);
        self.accept(call.dest, &Pass::Scalars(Vec::new()), &results);
        self.jump(call.next);
    }

    pub fn drop(&mut self, block: BlockId, drop: &Drop) {
        let instance = &self.cx.analysis.instances[self.concrete.instance];
        let Some(Site::Instance(glue)) = instance.sites[block] else { unreachable!("a drop has glue") };
        let effects = self.cx.analysis.effects(glue, Entry::Call);
        let holds = effects.waits && drop.waits == Waits::Freely && instance.key.style.is_none();
        let fails = !effects.exits.errors.is_empty() || (effects.exits.panics && instance.recovers);
        let (location, ty) = self.locate(&drop.place);
        let args = match &drop.count {
            Some(count) => [self.address(&location), self.scalar(count)].into(),
            None => self.lend(&location, ty),
        };
        if holds {
            self.hold();
        }
        let glue = self.cx.func(self.callee(block));
        let exit = self.call_func(glue, args, drop.waits);
        if fails {
            self.unwind_if(block, drop.unwind, &exit, |this| {
                if holds {
                    this.release(None)
                }
            });
        }
        if holds {
            self.release(
                self.cx.analysis.leaves_after(self.concrete.instance, drop.path).then_some((block, drop.unwind)),
            );
        }
        self.jump(drop.next);
    }

    pub fn hold(&mut self) {
        let frame = self.cursor.value(Op::Frame, [], Type::Ptr);
        self.call_support(LangFn::HoldBegin, [frame]);
    }

    /// Ends a hold. If a cancellation arrived during it, takes this block's edge, if one is given.
    pub fn release(&mut self, leave: Option<(BlockId, Edge)>) {
        let frame = self.cursor.value(Op::Frame, [], Type::Ptr);
        let is_late = self.call_support(LangFn::HoldEnd, [frame])[0];
        if let Some((block, edge)) = leave {
            let (cold, next) = (self.cursor.cold_block(), self.cursor.new_block());
            self.cursor.end(lir::End::Branch(is_late, cold, next), cold);
            let exit = self.call_support(LangFn::ExitCancelled, []);
            self.unwind(block, edge, &exit);
            self.cursor.block = next;
        }
    }

    /// Calls the first of `functions`, which stops the program, or if the panic can be recovered, the second.
    pub fn panic(&mut self, block: BlockId, functions: (LangFn, LangFn), mut args: Vec<Value>, span: Span, edge: Edge) {
        self.cursor.body.blocks[self.cursor.block].cold = true;
        self.describe_caller(block);
        args.push(self.site(span));
        let exit = self.call_support(if self.live_edges.contains(block) { functions.1 } else { functions.0 }, args);
        self.unwind(block, edge, &exit);
    }
}
