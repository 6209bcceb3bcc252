//! A request's body that fails where its client sends it too slowly.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::BoxError;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

/// Each byte earns time at this rate, so a trickle cannot keep a connection for ever.
const LEAST_BYTES_PER_SECOND: f64 = 4096.0;

pub struct Paced {
    body: Incoming,
    patience: Duration,
    /// Set when the body is first waited for.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl Paced {
    /// The client may fall `patience` behind the least rate.
    pub fn new(body: Incoming, patience: Duration) -> Self {
        Self { body, patience, deadline: None }
    }
}

impl Body for Paced {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { body, patience, deadline } = self.get_mut();
        let Poll::Ready(frame) = Pin::new(body).poll_frame(context) else {
            ready!(deadline.get_or_insert_with(|| Box::pin(sleep(*patience))).as_mut().poll(context));
            return Poll::Ready(Some(Err("the body arrives too slowly".into())));
        };
        if let (Some(deadline), Some(Ok(frame))) = (deadline, &frame) {
            let earned =
                Duration::from_secs_f64(frame.data_ref().map_or(0, Bytes::len) as f64 / LEAST_BYTES_PER_SECOND);
            let later = (deadline.deadline() + earned).min(Instant::now() + *patience);
            deadline.as_mut().reset(later);
        }
        Poll::Ready(frame.map(|frame| frame.map_err(Into::into)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
