//! A message that a matched probe has taken.

use std::sync::Arc;

use headway_transport::Buffer;

use super::contexts::Context;
use crate::core::{REPORTS, RequestId, Stage};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::status::Status;
use crate::tagged::protocol::{Arrival, Summary};

/// A message that no other receive can get. Dropping it discards it and releases its sender.
pub struct Message {
    engine: Arc<Engine>,
    context: u32,
    stage: Stage,
    summary: Summary,
    arrival: Option<Arrival>,
}

impl Message {
    pub(super) fn new(context: &Context, arrival: Arrival) -> Self {
        Self {
            engine: context.engine.clone(),
            context: context.id,
            stage: context.posted(),
            summary: arrival.summary,
            arrival: Some(arrival),
        }
    }

    /// Its source, tag and length.
    pub fn status(&self) -> Status {
        Status::of(self.summary.key, self.summary.len, self.context)
    }

    fn start(&mut self, buffer: Buffer) -> Result<RequestId> {
        self.engine.with_tagged(|tagged, core| {
            let (request, id) = core.begin(REPORTS)?;
            request.set_buffer(buffer);
            request.body().context.set(self.context);
            request.body().stage.set(self.stage);
            tagged.meet(core, request, self.arrival.take().ok_or_else(Error::stopped)?);
            Ok(id)
        })
    }

    /// Puts it back among the unmatched messages, in its old place.
    pub fn give_back(mut self) {
        if let Some(arrival) = self.arrival.take() {
            self.engine.with_tagged(|tagged, core| tagged.restore(core, self.context, arrival));
        }
    }

    /// Starts to receive it.
    ///
    /// # Safety
    /// The buffer must be writable, and left alone, until the request is complete.
    pub unsafe fn start_receive(mut self, buffer: Buffer) -> Result<RequestId> {
        self.start(buffer)
    }

    /// Receives it. Any error is in the status.
    ///
    /// # Safety
    /// The buffer must be writable, and left alone, during the call.
    pub unsafe fn receive(mut self, buffer: Buffer) -> Status {
        self.start(buffer).and_then(|id| self.engine.wait(id)).unwrap_or_else(Status::failed)
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        if self.arrival.is_some() {
            // It can fail only if the engine has stopped, and then nobody waits.
            let _ = self.start(Buffer::empty()).and_then(|id| self.engine.detach(id, ()));
        }
    }
}
