//! Generators. A body runs in the frame of whoever asks it for a value, so its waits pass through `next`.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::task::Poll;

use super::cleanup::seen_from_outside;
use super::frames::hand_back;
use super::{Exit, Outcome, Running, Value, World};

#[derive(Default)]
pub struct Generator {
    /// `None` after the end.
    pub(super) body: RefCell<Option<Running<'static>>>,
    yielded: RefCell<Option<Value>>,
    dropped: Cell<bool>,
}

impl Generator {
    pub(super) async fn next(&self) -> Outcome<Option<Value>> {
        let Some(mut body) = self.body.take() else { return Ok(None) };
        let item = poll_fn(|context| match body.as_mut().poll(context) {
            Poll::Ready(outcome) => Poll::Ready(outcome.map(|_| None)),
            Poll::Pending => self.yielded.take().map_or(Poll::Pending, |item| Poll::Ready(Ok(Some(item)))),
        });
        let item = item.await?;
        self.body.replace(item.is_some().then_some(body));
        Ok(item)
    }

    pub(super) async fn give(&self, item: Value) -> Outcome {
        self.yielded.replace(Some(item));
        hand_back().await;
        self.check()
    }

    pub(super) fn check(&self) -> Outcome {
        if self.dropped.get() { Err(Exit::Leave(vec![])) } else { Ok(Value::Nothing) }
    }
}

impl World {
    pub(super) async fn close(&self, generator: &Generator) -> Outcome {
        generator.dropped.set(true);
        seen_from_outside(generator.next().await.map(Option::unwrap_or_default))
    }
}
