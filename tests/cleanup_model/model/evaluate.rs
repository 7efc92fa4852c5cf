//! Runs calls, blocks, statements and expressions.

use std::collections::HashMap;
use std::mem::take;
use std::rc::Rc;

use super::frames::Frame;
use super::generators::Generator;
use super::{Error, Exit, Outcome, Running, Value, World, throw};
use crate::ast::{Block, DEPTH, Expression, FunctionId, FunctionKind, Place, Shape, Statement, TURNS, Token, Variable};

/// One call of a function.
struct Activation {
    world: Rc<World>,
    variables: HashMap<Variable, Value>,
    /// It is the first function of its frame.
    outermost: bool,
    generator: Rc<Generator>,
    depth: usize,
}

enum Cleanup<'a> {
    Drop(Variable),
    Run(&'a Block),
}

impl World {
    pub(super) fn start(self: &Rc<Self>, id: FunctionId, arguments: Vec<Value>, outermost: bool) -> Rc<Frame> {
        self.scheduler.start(Activation { outermost, ..Activation::new(self) }.run(id, arguments))
    }
}

impl Activation {
    fn new(world: &Rc<World>) -> Self {
        let (variables, generator) = Default::default();
        Activation { world: world.clone(), variables, outermost: false, generator, depth: 0 }
    }

    fn run(mut self, id: FunctionId, arguments: Vec<Value>) -> Running<'static> {
        Box::pin(async move {
            let program = self.world.program.clone();
            let function = &program.functions[id];
            let parameters = function.parameters.iter().map(|(variable, _)| *variable);
            self.variables.extend(parameters.clone().zip(arguments));
            let mut outcome = self.generator.check();
            if outcome.is_ok() {
                outcome = self.block(&function.body).await;
            }
            match self.unwind(outcome, parameters.map(Cleanup::Drop).collect()).await {
                Err(Exit::Return(result)) => Ok(result),
                outcome => outcome,
            }
        })
    }

    async fn call(&mut self, id: FunctionId, depth: usize, arguments: &[Expression]) -> Outcome {
        let arguments = self.expressions(arguments).await?;
        let callee = Activation { depth, ..Activation::new(&self.world) };
        let (generator, kind) = (callee.generator.clone(), self.world.program.functions[id].kind);
        if kind == FunctionKind::Plain {
            return callee.run(id, arguments).await;
        }
        generator.body.replace(Some(callee.run(id, arguments)));
        if kind == FunctionKind::Eager {
            generator.next().await?;
        }
        Ok(Value::Generator(generator))
    }

    fn block<'a>(&'a mut self, block: &'a Block) -> Running<'a> {
        Box::pin(async move {
            let mut cleanups = vec![];
            let body = async {
                for statement in &block.statements {
                    self.statement(statement, &mut cleanups).await?;
                }
                let Some(result) = &block.value else { return Ok(Value::Nothing) };
                Err(Exit::Return(self.expression(result).await?))
            };
            let outcome = body.await;
            self.unwind(outcome, cleanups).await
        })
    }

    async fn unwind(&mut self, mut outcome: Outcome, cleanups: Vec<Cleanup<'_>>) -> Outcome {
        let world = self.world.clone();
        for cleanup in cleanups.into_iter().rev() {
            let keeps_result = self.outermost && matches!(outcome, Err(Exit::Return(_)));
            let cleanup = match cleanup {
                Cleanup::Drop(variable) => world.destroy(self.take(variable)),
                Cleanup::Run(block) => self.block(block),
            };
            outcome = world.clean(outcome, cleanup, keeps_result).await;
        }
        outcome
    }

    async fn statement<'a>(&mut self, statement: &'a Statement, cleanups: &mut Vec<Cleanup<'a>>) -> Outcome {
        let world = self.world.clone();
        match statement {
            Statement::Pause => return world.pause().await,
            Statement::Let(variable, _, value) => {
                let value = self.expression(value).await?;
                self.variables.insert(*variable, value);
                cleanups.push(Cleanup::Drop(*variable));
            }
            Statement::Assign(place, value) => {
                let value = self.expression(value).await?;
                return world.discard(Ok(Value::Nothing), vec![std::mem::replace(self.place(place), value)]).await;
            }
            Statement::Drop(_, value) => {
                return world.discard(Ok(Value::Nothing), vec![self.expression(value).await?]).await;
            }
            Statement::Look(_, mark) => world.print(format!("look {mark}")),
            Statement::Temporaries(pair) => {
                let temporaries = self.expressions(pair.iter().map(|(_, value)| value)).await?;
                return world.discard(world.pause().await, temporaries).await;
            }
            Statement::Scope(body) => return self.block(body).await,
            Statement::If(then, otherwise) => return self.block(if world.flip() { then } else { otherwise }).await,
            Statement::Repeat(body) => {
                for _ in 0..TURNS {
                    if !goes_on(self.block(body).await)? {
                        break;
                    }
                }
            }
            Statement::For(item, source, body) => {
                let source = self.expression(source).await?;
                return self.consume(source, Some((*item, body))).await;
            }
            Statement::Defer(body) => cleanups.push(Cleanup::Run(body)),
            Statement::Try { body, catch, finally } => return self.attempt(body, catch, finally).await,
            Statement::Shield(body) => {
                let outcome = world.scheduler.protect(self.block(body)).await;
                world.scheduler.take_interruption();
                return outcome;
            }
            Statement::Break => return Err(Exit::Break),
            Statement::Continue => return Err(Exit::Continue),
            Statement::Return(result) => return Err(Exit::Return(self.expression(result).await?)),
            Statement::Throw(mark) => return throw(format!("error {mark}")),
            Statement::Yield(item) => {
                let item = self.expression(item).await?;
                return self.generator.give(item).await;
            }
            Statement::YieldEach(source) => {
                let source = self.expression(source).await?;
                return self.consume(source, None).await;
            }
            Statement::Recurse(_, _) if self.depth == 0 => {}
            Statement::Recurse(id, arguments) => {
                let source = self.call(*id, self.depth - 1, arguments).await?;
                return self.consume(source, None).await;
            }
            Statement::YieldReturn => return Err(Exit::Return(Value::Nothing)),
            Statement::InitYield => return self.generator.give(Value::Nothing).await,
        }
        Ok(Value::Nothing)
    }

    async fn attempt(&mut self, body: &Block, catch: &Option<Block>, finally: &Option<Block>) -> Outcome {
        let outcome = match (self.block(body).await, catch) {
            (Err(Exit::Failure(errors)), Some(catch)) if !errors.contains(&Error::Panic) => {
                self.world.report(&errors);
                self.block(catch).await
            }
            (outcome, _) => outcome,
        };
        self.unwind(outcome, finally.iter().map(Cleanup::Run).collect()).await
    }

    /// A `for` with this variable and body, or else a `yield foreach`.
    async fn consume(&mut self, source: Value, turn: Option<(Variable, &Block)>) -> Outcome {
        let Value::Generator(generator) = &source else { unreachable!("only generators are consumed") };
        let world = self.world.clone();
        let turns = async {
            while let Some(item) = generator.next().await? {
                let Some((variable, body)) = turn else {
                    self.generator.give(item).await?;
                    continue;
                };
                self.variables.insert(variable, item);
                let outcome = if world.abandons() { Err(Exit::Break) } else { self.block(body).await };
                if !goes_on(self.unwind(outcome, vec![Cleanup::Drop(variable)]).await)? {
                    break;
                }
            }
            Ok(Value::Nothing)
        };
        let outcome = turns.await;
        let keeps_result = self.outermost && matches!(outcome, Err(Exit::Return(_)));
        world.clean(outcome, world.destroy(source), keeps_result).await
    }

    async fn expressions<'a>(&mut self, all: impl IntoIterator<Item = &'a Expression>) -> Outcome<Vec<Value>> {
        let mut values = vec![];
        for expression in all {
            match self.expression(expression).await {
                Ok(value) => values.push(value),
                exit => return self.world.discard(exit, values).await.map(|_| vec![]),
            }
        }
        Ok(values)
    }

    fn expression<'a>(&'a mut self, expression: &'a Expression) -> Running<'a> {
        Box::pin(async move {
            let world = self.world.clone();
            match expression {
                Expression::New(token) => Ok(world.fresh(*token)),
                Expression::Move(place) => Ok(take(self.place(place))),
                Expression::Copy(place) => Ok(self.place(place).clone()),
                Expression::Build(shape, parts) => {
                    let parts = Value::Parts(self.expressions(parts).await?);
                    Ok(match shape {
                        Shape::Closure | Shape::Cell => Value::Shared(parts.into()),
                        Shape::Owner => Value::Parts(vec![world.fresh(Token::Quiet), parts]),
                        _ => parts,
                    })
                }
                Expression::Call(id, arguments) => self.call(*id, DEPTH, arguments).await,
                Expression::Async(id, arguments) => {
                    Ok(Value::Frame(world.start(*id, self.expressions(arguments).await?, true)))
                }
                Expression::Hide(value) => self.expression(value).await,
                Expression::Await(variable) => {
                    let frame = self.take_frame(*variable);
                    match world.scheduler.wait(std::slice::from_ref(&frame)).await {
                        Ok(()) => frame.collect(),
                        Err(exit) => world.discard(Err(exit), vec![Value::Frame(frame)]).await,
                    }
                }
                Expression::Cancel(variable) => {
                    let outcome = world.scheduler.cancel(&self.take_frame(*variable)).await;
                    world.clean(outcome, world.destroy(Value::Nothing), false).await
                }
                Expression::Next(variable) => match &self.variables[variable] {
                    Value::Generator(generator) => generator.next().await.map(Option::unwrap_or_default),
                    _ => unreachable!("only generators are asked"),
                },
                Expression::Select(first, second) => select(&world, [*first, *second]).await,
            }
        })
    }

    fn take(&mut self, variable: Variable) -> Value {
        take(self.place(&Place { variable, field: None }))
    }

    fn take_frame(&mut self, variable: Variable) -> Rc<Frame> {
        let Value::Frame(frame) = self.take(variable) else { unreachable!("only frames and tasks are ended") };
        frame
    }

    fn place(&mut self, place: &Place) -> &mut Value {
        match (self.variables.get_mut(&place.variable).expect("it is declared"), place.field) {
            (Value::Parts(parts), Some((_, index))) => &mut parts[index],
            (whole, _) => whole,
        }
    }
}

async fn select(world: &Rc<World>, calls: [FunctionId; 2]) -> Outcome {
    world.scheduler.check()?;
    let mut arms: Vec<Rc<Frame>> = vec![];
    for id in calls {
        if !arms.iter().any(|arm| arm.done()) {
            arms.push(world.start(id, vec![], true));
        }
    }
    let mut outcome = world.scheduler.wait(&arms).await.map(|()| Value::Nothing);
    if let Some(winner) = arms.iter().position(|arm| arm.done()) {
        outcome = arms.remove(winner).collect();
    }
    arms.iter().for_each(|loser| world.scheduler.signal(loser));
    for loser in &arms {
        world.scheduler.protect(world.scheduler.wait(std::slice::from_ref(loser))).await?;
    }
    // The reference leaves open when a loser's result or error goes: here after all have ended, last arm first.
    let losers = Value::Parts(arms.into_iter().rev().map(Value::Frame).collect());
    // A cancellation that arrives after an arm has won is held.
    world.clean(outcome, world.destroy(losers), true).await
}

/// Whether a loop takes another turn after a body that ended so.
fn goes_on(outcome: Outcome) -> Outcome<bool> {
    match outcome {
        Ok(_) | Err(Exit::Continue) => Ok(true),
        Err(Exit::Break) => Ok(false),
        Err(exit) => Err(exit),
    }
}
