//! The digest of a body's contents: of all in it that lowering reads.
//!
//! Each struct is taken apart field by field, so that one which gains a field does not compile until it is covered.
//! What a body calls or makes is left out, since that depends on the instance.

use std::mem::discriminant;

use bide_support::{Digest, Digester};
use bide_syntax::Span;
use bide_types::items::GlobalId;
use bide_types::ty::Ty;

use super::Digests;
use crate::bodies::Built;
use crate::build::literal;
use crate::ir::*;

impl Digests<'_> {
    /// `offset_of` gives where a global lies in the memory of all globals, or for `None`, where that memory ends.
    pub fn body(&self, built: &Built, offset_of: &dyn Fn(Option<GlobalId>) -> u32) -> Digest {
        let mut writer = Writer { digests: self, offset_of, out: Digester::default() };
        self.add_def(&built.def, &mut writer.out);
        built.def.type_arguments().iter().for_each(|&ty| writer.ty(ty));
        built.def.declaration(self.types.program).into_iter().for_each(|span| writer.span(span));
        writer.body(&built.body, &built.order);
        writer.out.digest()
    }
}

struct Writer<'a> {
    digests: &'a Digests<'a>,
    offset_of: &'a dyn Fn(Option<GlobalId>) -> u32,
    out: Digester,
}

impl Writer<'_> {
    fn body(&mut self, body: &Body, order: &[BlockId]) {
        // The rest serve only the checks and the making of the body.
        let Body { locals, blocks, params, captures, caller, machine, is_glue, .. } = body;
        let machine = machine.map(|MachineLocals { header, signal }| (header, signal));
        self.out.add((locals.len(), params, captures, caller, machine, is_glue));
        for LocalDecl { ty, kind, name, span, pinned, role, parents } in locals.values() {
            self.ty(*ty);
            self.out.add((kind, name, pinned, discriminant(role), &parents[..]));
            if !name.is_empty() {
                self.span(*span);
            }
        }
        for &id in order {
            let Block { statements, end, span } = &blocks[id];
            self.out.add((id, statements.len()));
            for (statement, span) in statements {
                self.statement(statement);
                self.span(*span);
            }
            self.end(end);
            self.span(*span);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        self.out.add(discriminant(statement));
        match statement {
            Statement::Assign(place, value) => {
                self.place(place);
                self.rvalue(value);
            }
            Statement::Bind { local, place, exclusive } => {
                self.out.add((local, exclusive));
                self.place(place);
            }
            Statement::Low { op, args, results } => {
                self.out.add((op, results));
                self.operands(args);
            }
            Statement::Hold => {}
            Statement::Mark { is_stop, variables } => self.out.add((is_stop, variables)),
            Statement::Dead(locals) => self.out.add(locals),
            Statement::Forget(local) | Statement::Adopt(local) => self.out.add(local),
            Statement::AllowThrow(ty) => self.ty(*ty),
        }
    }

    fn rvalue(&mut self, value: &Rvalue) {
        use Rvalue::*;
        self.out.add(discriminant(value));
        match value {
            Use(operand) | Function { env: operand, def: _, captures: _ } => self.operand(operand),
            Copy(place) | Move(place) | Borrow(place) | Bits(place) | Address(place) | Tag(place) | BoxOf(place) => {
                self.place(place)
            }
            Take { place, unless } => {
                self.out.add(unless);
                self.place(place);
            }
            Aggregate(variant, fields) => {
                self.out.add(variant);
                self.operands(fields);
            }
            Machine(_, args) => self.operands(args),
            Frame(_, kind, args) => {
                self.out.add(discriminant(kind));
                self.operands(args);
            }
            ErrorRecord(ty, span) => {
                self.ty(*ty);
                self.span(*span);
            }
            Delegates(local) => self.out.add(local),
            CurrentFrame => {}
        }
    }

    fn end(&mut self, end: &End) {
        self.out.add((discriminant(end), end.successors(), end.unwind()));
        match end {
            End::Goto(_) | End::Return | End::Unwind | End::Finish | End::Unreachable | End::SwitchOut(_) => {}
            End::If(operand, ..) | End::Panic { message: operand, unwind: _ } => self.operand(operand),
            // Which exits these pass on shows in the live edges of each instance.
            End::Raise { exit, source: _, unwind: _ } => self.operand(exit),
            End::Forward { exit, missed: _, may_throw: _, unwind: _ } => self.out.add(exit),
            End::Catch { exit, test, filter: _, hit: _, miss: _ } => {
                self.out.add(exit);
                self.operand(test);
            }
            End::Switch(value, cases, default) => {
                self.out.add((cases, default));
                self.operand(value);
            }
            End::Call(call) => {
                let Call { target, args, dest, waits, next: _, unwind: _, lent_functions: _ } = &**call;
                self.out.add((dest, waits));
                self.target(target);
                self.operands(args);
            }
            End::Drop(drop) => {
                let Drop { place, count, style, waits, path, next: _, unwind: _ } = &**drop;
                self.out.add((style, waits, path));
                self.place(place);
                self.operands(count.as_slice());
            }
            End::Check { failed, message, next: _, unwind: _ } => {
                self.out.add(message);
                self.operand(failed);
            }
            End::Release { path, next: _, unwind: _ } => self.out.add(path),
            End::Yield(pause) => {
                let Yield { pause, resume, dropped } = &**pause;
                self.out.add((pause, resume, dropped));
            }
            End::Recurse { args, next: _, unwind: _ } => self.operands(args),
        }
    }

    fn target(&mut self, target: &Target) {
        self.out.add(discriminant(target));
        match target {
            Target::Def(_) | Target::Outermost(_) | Target::Destructor(_) => {}
            Target::Entry(local, entry) => self.out.add((local, entry)),
            Target::Extern(func) => {
                let function = &self.digests.types.program.functions[*func];
                self.out.add((&function.name, function.params.len(), function.is_variadic));
                function.params.iter().map(|param| param.ty).chain([function.result]).for_each(|ty| self.ty(ty));
            }
        }
    }

    fn place(&mut self, Place { base, path }: &Place) {
        self.out.add((discriminant(base), path));
        match *base {
            Base::Local(local) => self.out.add(local),
            Base::Global(global) => {
                self.out.add((self.offset_of)(Some(global)));
                self.ty(self.digests.types.global(global));
                // Lowering reads a global that is a literal without loading it.
                let body = self.digests.types.program.global_body(global);
                let constant = literal(&body.exprs[body.value].kind, body.exprs[body.value].ty);
                self.out.add(constant.is_some());
                constant.iter().for_each(|constant| self.constant(constant));
            }
        }
    }

    fn operands(&mut self, operands: &[Operand]) {
        self.out.add(operands.len());
        operands.iter().for_each(|operand| self.operand(operand));
    }

    fn operand(&mut self, operand: &Operand) {
        self.out.add(discriminant(operand));
        match operand {
            Operand::Const(constant) => self.constant(constant),
            Operand::Read(local) | Operand::Move(local) => self.out.add(local),
        }
    }

    fn data(&mut self, data: &[Datum]) {
        self.out.add(data.len());
        for datum in data {
            self.out.add(discriminant(datum));
            match datum {
                Datum::Literal(constant) => self.constant(constant),
                Datum::Aggregate(variant, fields) => {
                    self.out.add(variant);
                    self.data(fields);
                }
                Datum::List(items) => self.data(items),
            }
        }
    }

    fn constant(&mut self, constant: &Const) {
        use Const::*;
        self.out.add(discriminant(constant));
        match constant {
            Scalar(ty, bits) => self.out.add((ty, bits)),
            Zeroed(ty) | SizeOf(ty) | TypeId(ty) | IsCounted(ty) => self.ty(*ty),
            Str(text) | CVariable(text) => self.out.add(text),
            Elements(elements) => {
                self.ty(elements.0);
                self.data(&elements.1);
            }
            Reaches(attribute) => self.out.add(attribute),
            Site(span) => self.span(*span),
            GlobalsSize => self.out.add((self.offset_of)(None)),
            Globals | IsOptimised | Suspends | RecursesNatively | OwnDescriptor => {}
        }
    }

    fn ty(&mut self, ty: Ty) {
        self.out.add(self.digests.ty(ty));
    }

    fn span(&mut self, span: Span) {
        self.digests.add_span(span, &mut self.out);
    }
}
