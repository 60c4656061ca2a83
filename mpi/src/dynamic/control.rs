//! Control messages: values of any size, sent between tasks. All of this may be dropped half way, as a lost race does.
//!
//! A value's first message has its length and its beginning. What does not fit follows in a second.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use headway_engine::{Buffer, Context, Engine, Member, Pattern, RequestId, Reservation, SendMode, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, error};

/// The most bytes in a first message. It needs no answer, so it can go to a process that knows no way back.
const FIRST: usize = 2048;
/// Room for the addresses of a million ranks.
const LONGEST: usize = 1 << 30;

/// A request of the engine, and the bytes that it works on.
pub(super) struct Started {
    engine: Arc<Engine>,
    id: Option<RequestId>,
    bytes: Vec<u8>,
    cancels: bool,
}

impl Started {
    /// If it is dropped, the request goes on.
    pub fn new(engine: &Arc<Engine>, id: RequestId, bytes: Vec<u8>) -> Self {
        Self { engine: engine.clone(), id: Some(id), bytes, cancels: false }
    }

    pub fn cancelled_if_dropped(mut self) -> Self {
        self.cancels = true;
        self
    }
}

impl Future for Started {
    type Output = Result<(Status, Vec<u8>)>;

    fn poll(mut self: Pin<&mut Self>, task: &mut task::Context) -> Poll<Self::Output> {
        let id = self.id.expect("a future is not polled after its end");
        let status = ready!(Pin::new(&mut self.engine.completion(id)).poll(task));
        self.id = None;
        Poll::Ready(Ok((status.into_result()?, std::mem::take(&mut self.bytes))))
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let Some(id) = self.id else { return };
        if self.cancels {
            crate::requests::cancel(&self.engine, id);
        }
        // The engine refuses only an id that has been released.
        let _ = self.engine.detach(id, std::mem::take(&mut self.bytes));
    }
}

/// A value on its way, which goes on if this is dropped.
pub(super) struct Sending(Vec<Result<Started>>);

impl Sending {
    /// Ready when the value has left, or its receiver is lost. The next receive from there reports that.
    pub async fn gone(self) {
        for message in self.0.into_iter().flatten() {
            let _ = message.await;
        }
    }
}

pub(super) fn send(context: &Context, to: usize, tag: u32, value: &impl Serialize) -> Sending {
    let mut first = postcard::to_extend(value, vec![0; 8]).expect("a vector has room for any value");
    let len = first.len() as u64;
    first[..8].copy_from_slice(&len.to_le_bytes());
    let second = (first.len() > FIRST).then(|| first.split_off(FIRST));
    let start = |bytes: Vec<u8>| {
        let buffer = Buffer::contiguous(bytes.as_ptr(), bytes.len());
        // SAFETY: `Started` keeps the bytes until the request is complete.
        let id = unsafe { context.start_send(to as u32, tag, buffer, SendMode::Standard) }?;
        Ok(Started::new(context.engine(), id, bytes))
    };
    Sending(std::iter::once(first).chain(second).map(start).collect())
}

fn start_receive(context: &Context, from: Option<u32>, tag: u32, room: usize) -> Result<Started> {
    let mut bytes = vec![0; room];
    let buffer = Buffer::contiguous(bytes.as_mut_ptr(), room);
    // SAFETY: `Started` keeps the bytes until the request is complete.
    let id = unsafe { context.start_receive(Pattern::new(from, Some(tag)), buffer) }?;
    Ok(Started::new(context.engine(), id, bytes).cancelled_if_dropped())
}

/// The error for a value that makes no sense here.
pub(super) fn garbled() -> Error {
    error!(Internal, "a handshake is garbled: both sides must use the same version of Headway")
}

pub(super) async fn receive<T: DeserializeOwned>(
    context: &Context,
    from: Option<usize>,
    tag: u32,
) -> Result<T> {
    let (status, mut bytes) = start_receive(context, from.map(|rank| rank as u32), tag, FIRST)?.await?;
    bytes.truncate(status.bytes);
    let len = bytes.first_chunk().map(|len| u64::from_le_bytes(*len) as usize);
    let len = len.filter(|&len| len <= LONGEST).ok_or_else(garbled)?;
    if len > FIRST {
        bytes.extend(start_receive(context, Some(status.source), tag, len - FIRST)?.await?.1);
    }
    postcard::from_bytes(&bytes[8..]).map_err(|_| garbled())
}

/// A context whose one member, rank 0, is `other`.
pub(super) fn line_to(own: Reservation, other: Member) -> Context {
    own.bind(0, [other].into_iter().collect()).internal
}
