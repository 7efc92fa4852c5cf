//! Says what a program must print, by interpreting it under the rules of the language reference.
//!
//! Frames and generators are Rust futures that are polled by hand. Leaving early, cancellation included, is an `Exit`
//! that travels as an `Err`, so no Bide value is ever dropped by Rust's own rules.

mod cleanup;
mod evaluate;
mod frames;
mod generators;

use std::cell::{Cell, RefCell};

use std::pin::Pin;
use std::rc::Rc;

use self::frames::{Frame, Scheduler};
use self::generators::Generator;
use crate::ast::{Fault, FunctionId, Program, Token};

pub fn trace(program: &Rc<Program>) -> Vec<String> {
    let mut trace = vec![];
    for &scenario in &program.scenarios {
        for fault in program.faults() {
            for point in 1.. {
                let world = World::run(program, scenario, fault, point);
                trace.push(format!("run {scenario} {fault:?} {point}"));
                trace.extend(world.lines.take());
                if !world.struck() {
                    break;
                }
            }
        }
    }
    trace
}

/// One run of one scenario.
struct World {
    program: Rc<Program>,
    fault: Fault,
    points_left: Cell<i64>,
    coin: Cell<usize>,
    /// For each token made, how often it was dropped.
    drops: RefCell<Vec<usize>>,
    lines: RefCell<Vec<String>>,
    scheduler: Scheduler,
}

#[derive(Clone, Default)]
enum Value {
    /// Also what a move leaves behind.
    #[default]
    Nothing,
    Token(Token, usize),
    /// In the order in which they are dropped.
    Parts(Vec<Value>),
    Shared(Rc<Value>),
    Generator(Rc<Generator>),
    Frame(Rc<Frame>),
}

enum Exit {
    Break,
    Continue,
    Return(Value),
    /// The first error wins.
    Failure(Errors),
    /// The frame was cancelled or the generator dropped: no `catch` sees these errors on the way out.
    Leave(Errors),
}

#[derive(PartialEq)]
enum Error {
    Thrown(String),
    Panic,
}

type Errors = Vec<Error>;
type Outcome<T = Value> = Result<T, Exit>;
type Running<'a> = Pin<Box<dyn Future<Output = Outcome> + 'a>>;

fn throw<T>(text: String) -> Outcome<T> {
    Err(Exit::Failure([Error::Thrown(text)].into()))
}

/// What `prelude.bide` does.
impl World {
    fn run(program: &Rc<Program>, scenario: FunctionId, fault: Fault, point: i64) -> Rc<World> {
        let world = Rc::new(World {
            program: program.clone(),
            fault,
            points_left: point.into(),
            coin: scenario.into(),
            drops: RefCell::default(),
            lines: RefCell::default(),
            scheduler: Scheduler::default(),
        });
        world.scheduler.run(Box::pin(world.clone().drive(scenario)));
        assert!(world.drops.borrow().iter().all(|&count| count == 1), "the model must drop each token exactly once");
        world
    }

    async fn drive(self: Rc<Self>, scenario: FunctionId) -> Outcome {
        let task = self.start(scenario, vec![], !self.program.recovers);
        while !(task.done() || self.fault == Fault::Cancel && self.struck()) {
            self.scheduler.yield_now().await?;
        }
        self.print("cancel");
        match self.scheduler.cancel(&task).await {
            Ok(result) => {
                self.print(format!("result {}", !matches!(result, Value::Nothing)));
                self.destroy(result).await?;
            }
            Err(Exit::Failure(errors)) if !errors.contains(&Error::Panic) => self.report(&errors),
            Err(_) => self.print("panicked"),
        }
        Ok(Value::Nothing)
    }

    async fn pause(&self) -> Outcome {
        self.print("pause");
        let hit = self.fault != Fault::Abandon && self.strikes();
        self.scheduler.yield_now().await?;
        match self.fault {
            Fault::Throw if hit => throw("fault".to_owned()),
            Fault::Panic if hit => Err(Exit::Failure([Error::Panic].into())),
            _ => Ok(Value::Nothing),
        }
    }

    fn struck(&self) -> bool {
        self.points_left.get() <= 0
    }

    fn strikes(&self) -> bool {
        self.points_left.update(|left| left - 1);
        self.points_left.get() == 0
    }

    fn abandons(&self) -> bool {
        self.fault == Fault::Abandon && self.strikes()
    }

    fn flip(&self) -> bool {
        self.coin.update(|coin| (coin * 75 + 74) % 65537);
        self.coin.get().is_multiple_of(2)
    }

    fn fresh(&self, token: Token) -> Value {
        self.drops.borrow_mut().push(0);
        let id = self.drops.borrow().len();
        self.print(format!("new {id}"));
        Value::Token(token, id)
    }

    async fn drop_token(&self, token: Token, id: usize) -> Outcome {
        self.drops.borrow_mut()[id - 1] += 1;
        self.print(format!("drop {id}"));
        match token {
            Token::Quiet => {}
            Token::Throws => throw(format!("token {id}"))?,
            Token::Waits => {
                self.pause().await?;
                self.print(format!("closed {id}"));
            }
        }
        Ok(Value::Nothing)
    }

    fn report(&self, errors: &Errors) {
        for error in errors {
            if let Error::Thrown(text) = error {
                self.print(format!("caught {text}"));
            }
        }
    }

    fn print(&self, line: impl Into<String>) {
        self.lines.borrow_mut().push(line.into());
    }
}
