//! Drops values, and decides what a cleanup does to the exit that was under way.

use std::rc::Rc;

use super::{Exit, Outcome, Running, Value, World};

impl World {
    /// Drops the values last first, on the way out with `outcome`.
    pub(super) async fn discard(&self, mut outcome: Outcome, values: Vec<Value>) -> Outcome {
        for value in values.into_iter().rev() {
            outcome = self.clean(outcome, self.destroy(value), false).await;
        }
        outcome
    }

    /// Runs one cleanup. `keeps_result` says that the frame's outermost function has its result.
    pub(super) async fn clean(&self, outcome: Outcome, cleanup: Running<'_>, keeps_result: bool) -> Outcome {
        let cleaned = self.scheduler.protect(cleanup).await;
        let interrupted = self.scheduler.take_interruption();
        let (exit, abandoned) = match (outcome, cleaned) {
            (Ok(value) | Err(Exit::Return(value)), Err(failure)) => (failure, value),
            (outcome, cleaned @ Err(_)) | (outcome @ Err(Exit::Failure(_) | Exit::Leave(_)), cleaned) => {
                return combine(outcome, cleaned);
            }
            (outcome, _) if !interrupted || keeps_result => return outcome,
            (Ok(value) | Err(Exit::Return(value)), _) => (Exit::Leave(vec![]), value),
            _ => return Err(Exit::Leave(vec![])),
        };
        Box::pin(self.clean(Err(exit), self.destroy(abandoned), false)).await
    }

    pub(super) fn destroy(&self, value: Value) -> Running<'_> {
        Box::pin(async move {
            match value {
                Value::Nothing => Ok(Value::Nothing),
                Value::Token(token, id) => self.drop_token(token, id).await,
                Value::Parts(parts) => {
                    let mut outcome = Ok(Value::Nothing);
                    for part in parts {
                        outcome = combine(outcome, self.destroy(part).await);
                    }
                    outcome
                }
                Value::Shared(copy) => self.destroy(Rc::into_inner(copy).unwrap_or_default()).await,
                Value::Generator(generator) => self.close(&generator).await,
                Value::Frame(frame) => self.destroy(self.scheduler.cancel(&frame).await?).await,
            }
        })
    }
}

/// The first error wins, and later ones follow it.
fn combine(mut first: Outcome, later: Outcome) -> Outcome {
    match (&mut first, later) {
        (Err(Exit::Failure(errors) | Exit::Leave(errors)), Err(Exit::Failure(more))) => errors.extend(more),
        (_, Err(failure)) => return Err(failure),
        (_, Ok(_)) => {}
    }
    first
}

/// What the owner of a frame or generator sees once it has ended.
pub(super) fn seen_from_outside(outcome: Outcome) -> Outcome {
    match outcome {
        Err(Exit::Leave(errors)) if errors.is_empty() => Ok(Value::Nothing),
        Err(Exit::Leave(errors)) => Err(Exit::Failure(errors)),
        outcome => outcome,
    }
}
