//! The frames of one task: whose turn it is, and when a cancellation takes effect.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use super::cleanup::seen_from_outside;
use super::{Exit, Outcome, Running, Value};

#[derive(Default)]
pub struct Scheduler {
    queue: RefCell<VecDeque<Rc<Frame>>>,
    current: RefCell<Rc<Frame>>,
}

#[derive(Default)]
pub struct Frame {
    body: RefCell<Option<Running<'static>>>,
    outcome: RefCell<Option<Outcome>>,
    awaiter: RefCell<Option<Rc<Frame>>>,
    cancelled: Cell<bool>,
    /// The cancellation arrived during the cleanup or `shield` that is still running.
    interrupted: Cell<bool>,
    /// How many cleanups and `shield`s it is in.
    protections: Cell<usize>,
}

impl Frame {
    pub fn done(&self) -> bool {
        self.outcome.borrow().is_some()
    }

    pub(super) fn collect(&self) -> Outcome {
        seen_from_outside(self.outcome.replace(Some(Ok(Value::Nothing))).expect("the frame has ended"))
    }
}

impl Scheduler {
    pub(super) fn run(&self, main: Running<'static>) {
        let main = self.start(main);
        while !main.done() {
            let next = self.queue.borrow_mut().pop_front().expect("no program deadlocks");
            self.resume(&next);
        }
    }

    pub(super) fn start(&self, body: Running<'static>) -> Rc<Frame> {
        let frame = Rc::new(Frame { body: Some(body).into(), ..Frame::default() });
        self.resume(&frame);
        frame
    }

    fn resume(&self, frame: &Rc<Frame>) {
        let mut body = frame.body.take().expect("the frame is waiting");
        let previous = self.current.replace(frame.clone());
        let polled = body.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        self.current.replace(previous);
        match polled {
            Poll::Pending => *frame.body.borrow_mut() = Some(body),
            Poll::Ready(outcome) => {
                frame.outcome.replace(Some(outcome));
                frame.awaiter.take().inspect(|awaiter| self.resume(awaiter));
            }
        }
    }

    pub(super) async fn yield_now(&self) -> Outcome<()> {
        self.check()?;
        self.queue.borrow_mut().push_back(self.current());
        hand_back().await;
        self.check()
    }

    /// Waits until one of the frames has ended.
    pub(super) async fn wait(&self, frames: &[Rc<Frame>]) -> Outcome<()> {
        self.check()?;
        if !frames.iter().any(|frame| frame.done()) {
            frames.iter().for_each(|frame| *frame.awaiter.borrow_mut() = Some(self.current()));
            hand_back().await;
            frames.iter().for_each(|frame| *frame.awaiter.borrow_mut() = None);
        }
        self.check()
    }

    /// Cancels the frame and waits for it, which nothing cuts short.
    pub(super) async fn cancel(&self, frame: &Rc<Frame>) -> Outcome {
        self.signal(frame);
        self.protect(self.wait(std::slice::from_ref(frame))).await?;
        frame.collect()
    }

    pub fn signal(&self, frame: &Rc<Frame>) {
        if frame.done() || frame.cancelled.replace(true) {
            return;
        }
        if frame.protections.get() > 0 {
            frame.interrupted.set(true);
        } else {
            self.queue.borrow_mut().retain(|queued| !Rc::ptr_eq(queued, frame));
            self.resume(frame);
        }
    }

    pub async fn protect<T>(&self, work: impl Future<Output = T>) -> T {
        self.current().protections.update(|count| count + 1);
        let result = work.await;
        self.current().protections.update(|count| count - 1);
        result
    }

    /// Whether a cancellation arrived during the protection that has just ended. Once asked, it is held for a wait.
    pub fn take_interruption(&self) -> bool {
        self.current().protections.get() == 0 && self.current().interrupted.take()
    }

    pub(super) fn check(&self) -> Outcome<()> {
        let frame = self.current();
        if frame.cancelled.get() && frame.protections.get() == 0 { Err(Exit::Leave(vec![])) } else { Ok(()) }
    }

    fn current(&self) -> Rc<Frame> {
        self.current.borrow().clone()
    }
}

/// Returns control to whoever polled, once.
pub async fn hand_back() {
    let mut resumed = false;
    poll_fn(|_| if std::mem::replace(&mut resumed, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}
