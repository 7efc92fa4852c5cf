//! Makes a random program that the compiler must accept.
//!
//! Moves are tracked in source order and never undone at a join, so a variable that any path has moved is not used
//! again until its own block assigns it. Each call gets a function of its own, so only `Recurse` recurses.

use fastrand::Rng;

use crate::ast::{
    Block, Expression, Function, FunctionId, FunctionKind, Place, Program, Shape, Statement, Token, Type, Variable,
};

const SCENARIOS: usize = 5;
/// How many statements and calls a scenario gets before only leaves are made.
const FUEL: usize = 30;
const MAX_NESTING: usize = 5;

pub fn program(seed: u64) -> Program {
    let mut maker = Maker { random: Rng::with_seed(seed), ..Maker::default() };
    let scenario = |_| {
        maker.fuel = FUEL;
        maker.throwing_odds = [4, 8, 30][maker.random.usize(..3)];
        maker.function(&Type::Token(Token::Quiet), &[], false, 0)
    };
    let scenarios = (0..SCENARIOS).map(scenario).collect();
    Program { functions: maker.functions.into_iter().flatten().collect(), scenarios, recovers: seed.is_multiple_of(2) }
}

#[derive(Default)]
struct Maker {
    random: Rng,
    /// `None` while the body is being made.
    functions: Vec<Option<Function>>,
    locals: Vec<Local>,
    names: usize,
    fuel: usize,
    /// One token in so many throws. A scenario where many do ends early, so it varies.
    throwing_odds: usize,
}

struct Local {
    variable: Variable,
    ty: Type,
    /// For each field. A value without fields uses both as one.
    moved: [bool; 2],
    /// A `defer` uses it, so it must stay whole.
    pinned: bool,
    writable: bool,
}

/// What the code at some position may do. The `usize`s other than `nesting` index `Maker::locals`.
#[derive(Clone, Copy, Default)]
struct Site<'a> {
    nesting: usize,
    block_start: usize,
    /// Earlier locals are outside the innermost loop.
    movable_from: usize,
    /// Earlier locals are outside the innermost cleanup.
    cleanup_start: usize,
    in_loop: bool,
    in_defer: bool,
    returns: Option<&'a Type>,
    yields: Option<&'a Type>,
    itself: Option<(FunctionId, &'a [Type])>,
}

impl Site<'_> {
    fn cleanup(self, cleanup_start: usize) -> Self {
        Site { cleanup_start, in_loop: false, returns: None, yields: None, ..self }
    }
}

impl Maker {
    fn function(&mut self, result: &Type, types: &[Type], generates: bool, nesting: usize) -> FunctionId {
        let id = self.functions.len();
        self.functions.push(None);
        let outer = std::mem::take(&mut self.locals);
        let parameters = types.iter().map(|ty| (self.declare(ty, true), ty.clone())).collect();
        let site = Site { nesting: nesting + 1, ..Site::default() };
        let (kind, body) = match result {
            Type::Gen(item) if generates => self.generator_body(item, Site { itself: Some((id, types)), ..site }),
            _ => {
                let statements = self.statements(Site { returns: Some(result), ..site }, 2..6);
                (FunctionKind::Plain, Block { statements, value: Some(self.expression(result, site)) })
            }
        };
        self.locals = outer;
        self.functions[id] = Some(Function { parameters, result: result.clone(), body, kind });
        id
    }

    fn generator_body(&mut self, item: &Type, site: Site) -> (FunctionKind, Block) {
        let kind = if self.one_in(4) { FunctionKind::Eager } else { FunctionKind::Generator };
        let (mut statements, yielding) = (vec![], Site { yields: Some(item), ..site });
        if kind == FunctionKind::Eager {
            statements.extend(self.statements(site, 1..3));
            statements.push(Statement::InitYield);
        }
        statements.extend(self.statements(yielding, 1..4));
        statements.push(Statement::Yield(self.expression(item, site)));
        if let Some((id, types)) = site.itself.filter(|_| self.one_in(3)) {
            statements.push(Statement::Recurse(id, self.expressions(types, site)));
        }
        statements.extend(self.statements(yielding, 0..3));
        (kind, Block { statements, value: None })
    }

    fn block(&mut self, site: Site, may_jump: bool) -> Block {
        let site = Site { nesting: site.nesting + 1, block_start: self.locals.len(), ..site };
        let mut statements = self.statements(site, 1..4);
        if may_jump && self.one_in(2) {
            statements.push(self.jump(site));
        }
        self.locals.truncate(site.block_start);
        Block { statements, value: None }
    }

    fn statements(&mut self, site: Site, count: std::ops::Range<usize>) -> Vec<Statement> {
        let count = self.random.usize(count);
        let mut statements = vec![];
        while statements.len() < count {
            statements.extend(if self.one_in(2) && self.spend(site) { self.compound(site) } else { self.simple(site) });
        }
        statements
    }

    fn jump(&mut self, site: Site) -> Statement {
        match (self.random.usize(..6), site.returns) {
            (0 | 1, _) if site.in_loop => Statement::Break,
            (2, _) if site.in_loop => Statement::Continue,
            (0..5, Some(result)) => Statement::Return(self.expression(result, site)),
            (0..4, _) if site.yields.is_some() => Statement::YieldReturn,
            _ => Statement::Throw(self.name()),
        }
    }

    fn simple(&mut self, site: Site) -> Option<Statement> {
        self.fuel = self.fuel.saturating_sub(self.random.usize(..2));
        Some(match self.random.usize(..16) {
            0..3 => Statement::Pause,
            3..6 => {
                let ty = self.ty(2);
                let value = self.expression(&ty, site);
                self.bind(ty, value)
            }
            6 | 7 => {
                let (ty, value) = self.read(site, |_| true)?;
                if self.one_in(2) { Statement::Drop(ty, value) } else { self.bind(ty, value) }
            }
            8 => self.assignment(site)?,
            9 => Statement::Look(self.pick(site, |_, _, ty| !matches!(ty, Type::Frame(_)))?.1, self.name()),
            10 => Statement::Temporaries(Box::new([(); 2].map(|()| {
                let ty = self.ty(1);
                (ty.clone(), self.fresh(&ty, site))
            }))),
            11..14 => self.advance(site)?,
            _ => Statement::Yield(self.expression(site.yields?, site)),
        })
    }

    fn compound(&mut self, site: Site) -> Option<Statement> {
        let looping = |start| Site { in_loop: true, movable_from: start, ..site };
        Some(match self.random.usize(..17) {
            0 => Statement::Scope(self.block(site, false)),
            1..4 => Statement::If(self.block(site, true), self.block(site, false)),
            4 => Statement::Repeat(self.block(looping(self.locals.len()), true)),
            5..8 => {
                let held = self.read(site, |ty| matches!(ty, Type::Gen(_)));
                let (ty, source) = held.unwrap_or_else(|| {
                    let item = self.ty(0);
                    (Type::Gen(item.clone().into()), self.fresh(&Type::Gen(item.into()), site))
                });
                let (Type::Gen(item), start) = (ty, self.locals.len()) else { unreachable!("it is a generator") };
                let statement = Statement::For(self.declare(&item, false), source, self.block(looping(start), true));
                self.locals.truncate(start);
                statement
            }
            8 | 9 => Statement::Defer(self.block(Site { in_defer: true, ..site.cleanup(self.locals.len()) }, false)),
            10..13 | 16 => {
                let (body, clauses) = (self.block(site, false), self.random.usize(..3));
                let catch = (clauses != 0).then(|| self.block(site, false));
                Statement::Try {
                    body,
                    catch,
                    finally: (clauses != 1).then(|| self.block(site.cleanup(self.locals.len()), false)),
                }
            }
            13 if site.yields.is_some() => {
                Statement::YieldEach(self.expression(&Type::Gen(site.yields?.clone().into()), site))
            }
            13 => Statement::Shield(self.block(site, false)),
            // A frame may not be alive at a `yield`.
            _ if site.itself.is_some() => return None,
            _ => {
                let result = self.ty(0);
                let (id, arguments) = self.call(&result, false, site);
                self.bind(Type::Frame(result.into()), Expression::Async(id, arguments))
            }
        })
    }

    fn assignment(&mut self, site: Site) -> Option<Statement> {
        let index = self.random.choice(0..self.locals.len()).filter(|&index| self.locals[index].writable)?;
        let whole = Place { variable: self.locals[index].variable, field: None };
        let ty = self.locals[index].ty.clone();
        let value = match &ty {
            Type::Holder(shape @ (Shape::Struct | Shape::Tuple), parts) if self.locals[index].moved == [false; 2] => {
                let field = self.random.usize(..2);
                let value = self.expression(&parts[field], Site { movable_from: usize::MAX, ..site });
                return Some(Statement::Assign(Place { field: Some((*shape, field)), ..whole }, value));
            }
            _ => self.expression(&ty, site),
        };
        if index >= site.block_start {
            self.locals[index].moved = [false; 2];
        }
        Some(Statement::Assign(whole, value))
    }

    /// Asks a generator for a value, or ends a frame or task.
    fn advance(&mut self, site: Site) -> Option<Statement> {
        let (index, place, ty) = self.pick(site, |index, local, ty| match ty {
            _ if local.ty != *ty => false,
            Type::Gen(_) => local.writable,
            Type::Task(_) | Type::Frame(_) => index >= site.movable_from && !local.pinned,
            _ => false,
        })?;
        let optional = |ty| Type::Holder(Shape::Option, vec![ty]);
        let (ty, value) = match ty {
            Type::Gen(item) => return Some(self.bind(optional(*item), Expression::Next(place.variable))),
            Type::Task(result) | Type::Frame(result) if self.one_in(3) => {
                (optional(*result), Expression::Cancel(place.variable))
            }
            Type::Task(result) | Type::Frame(result) => (*result, Expression::Await(place.variable)),
            _ => return None,
        };
        self.locals[index].moved = [true; 2];
        Some(self.bind(ty, value))
    }

    fn expressions(&mut self, types: &[Type], site: Site) -> Vec<Expression> {
        types.iter().map(|ty| self.expression(ty, site)).collect()
    }

    fn expression(&mut self, ty: &Type, site: Site) -> Expression {
        let held = if self.one_in(3) { None } else { self.read(site, |found| found == ty) };
        held.map_or_else(|| self.fresh(ty, site), |(_, value)| value)
    }

    /// An expression that is not a place.
    fn fresh(&mut self, ty: &Type, site: Site) -> Expression {
        if self.one_in(7) && self.spend(site) {
            if self.one_in(4) {
                let [first, second] = [(); 2].map(|()| self.function(ty, &[], false, site.nesting + 1));
                return Expression::Select(first, second);
            }
            let (id, arguments) = self.call(ty, false, site);
            return Expression::Call(id, arguments);
        }
        match ty {
            Type::Token(token) => Expression::New(*token),
            Type::Holder(shape, parts) => {
                let types = match shape {
                    Shape::Enum | Shape::Option if self.one_in(3) => parts[..parts.len() - 1].to_vec(),
                    Shape::List => vec![parts[0].clone(); self.random.usize(1..4)],
                    Shape::Map => vec![parts[0].clone(); 2],
                    _ => parts.clone(),
                };
                Expression::Build(*shape, self.expressions(&types, site))
            }
            Type::Gen(_) => {
                let (id, arguments) = self.call(ty, true, site);
                let call = Expression::Call(id, arguments);
                if self.one_in(3) { Expression::Hide(call.into()) } else { call }
            }
            Type::Task(result) | Type::Frame(result) => {
                let (id, arguments) = self.call(result, false, site);
                Expression::Async(id, arguments)
            }
        }
    }

    fn call(&mut self, result: &Type, generates: bool, site: Site) -> (FunctionId, Vec<Expression>) {
        self.fuel = self.fuel.saturating_sub(2);
        let count = self.random.usize(..3);
        let argument = |_| {
            let held = if self.one_in(2) { self.read(site, |_| true) } else { None };
            held.unwrap_or_else(|| {
                let ty = self.ty(0);
                (ty.clone(), self.fresh(&ty, site))
            })
        };
        let (types, arguments): (Vec<_>, _) = (0..count).map(argument).unzip();
        (self.function(result, &types, generates, site.nesting), arguments)
    }

    /// Moves or copies out of a place.
    fn read(&mut self, site: Site, wanted: impl Fn(&Type) -> bool) -> Option<(Type, Expression)> {
        let (index, place, ty) = self.pick(site, |index, local, ty| {
            let movable = index >= site.movable_from && !local.pinned && !matches!(ty, Type::Frame(_));
            wanted(ty) && (movable || ty.is_copyable())
        })?;
        if ty.is_copyable() {
            return Some((ty, Expression::Copy(place)));
        }
        match place.field {
            Some((_, field)) => self.locals[index].moved[field] = true,
            None => self.locals[index].moved = [true; 2],
        }
        Some((ty, Expression::Move(place)))
    }

    /// Chooses among the places that surely hold a value.
    fn pick(&mut self, site: Site, fits: impl Fn(usize, &Local, &Type) -> bool) -> Option<(usize, Place, Type)> {
        let mut places = vec![];
        for (index, local) in self.locals.iter().enumerate() {
            // A cancellation may have ended it inside `next`, and asking it again would then panic.
            if index < site.cleanup_start && matches!(local.ty, Type::Gen(_)) {
                continue;
            }
            let place = |field| Place { variable: local.variable, field };
            places.extend((local.moved == [false; 2]).then(|| (index, place(None), local.ty.clone())));
            if let Type::Holder(shape @ (Shape::Struct | Shape::Tuple), parts) = &local.ty {
                let fields = (0..2).filter(|&field| !local.moved[field]);
                places.extend(fields.map(|field| (index, place(Some((*shape, field))), parts[field].clone())));
            }
        }
        places.retain(|(index, _, ty)| fits(*index, &self.locals[*index], ty));
        let chosen = self.random.choice(places)?;
        self.locals[chosen.0].pinned |= site.in_defer;
        Some(chosen)
    }

    fn ty(&mut self, depth: usize) -> Type {
        const PAIRS: [Shape; 3] = [Shape::Struct, Shape::Tuple, Shape::Enum];
        const BOXES: [Shape; 6] = [Shape::Option, Shape::List, Shape::Map, Shape::Owner, Shape::Closure, Shape::Cell];
        match if depth == 0 { 0 } else { self.random.usize(..12) } {
            4 | 5 => Type::Holder(PAIRS[self.random.usize(..3)], vec![self.ty(depth - 1), self.ty(depth - 1)]),
            6..9 => match BOXES[self.random.usize(..6)] {
                // A closure's type does not name its capture, so a `None` or `Neither` there could not be inferred.
                Shape::Closure => Type::Holder(Shape::Closure, vec![self.ty(0)]),
                shape => Type::Holder(shape, vec![self.ty(depth - 1)]),
            },
            9 | 10 if self.fuel > 0 => Type::Gen(self.ty(0).into()),
            11 if self.fuel > 0 => Type::Task(self.ty(0).into()),
            _ if self.one_in(self.throwing_odds) => Type::Token(Token::Throws),
            _ if self.one_in(2) => Type::Token(Token::Waits),
            _ => Type::Token(Token::Quiet),
        }
    }

    fn bind(&mut self, ty: Type, value: Expression) -> Statement {
        Statement::Let(self.declare(&ty, !matches!(ty, Type::Frame(_))), ty, value)
    }

    fn declare(&mut self, ty: &Type, writable: bool) -> Variable {
        let variable = self.name();
        self.locals.push(Local { variable, ty: ty.clone(), moved: [false; 2], pinned: false, writable });
        variable
    }

    fn name(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn spend(&mut self, site: Site) -> bool {
        let affordable = self.fuel > 0 && site.nesting < MAX_NESTING;
        self.fuel -= usize::from(affordable);
        affordable
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.random.usize(..odds) == 0
    }
}
