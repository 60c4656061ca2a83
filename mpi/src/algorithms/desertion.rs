//! Leaving a call whose next steps depend on what earlier ones have brought.
//!
//! A rank that dies in a step may have served some ranks and not others. Those others cannot know which steps the
//! first go on to, so they cannot play their part. They tell every rank instead, and whoever hears of it waits no more.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use headway_engine::{Buffer, Pattern, RequestId, SendMode};

use super::failure::{Failure, NOTICE_BYTES};
use super::ledger::desertion_tag;
use super::team::Team;
use crate::error::Result;

pub(super) struct Desertion {
    team: Arc<Team>,
    tag: u32,
    /// For a notice from any rank.
    receive: RequestId,
    notice: Vec<u8>,
    /// Set once the receive is released.
    heard: OnceLock<Option<Failure>>,
    has_left: AtomicBool,
}

impl Desertion {
    /// Listens for the call that has `tag`.
    pub fn new(team: &Arc<Team>, tag: u32) -> Result<Self> {
        let (tag, mut notice) = (desertion_tag(tag), vec![0; NOTICE_BYTES]);
        let into = Buffer::contiguous(notice.as_mut_ptr(), notice.len());
        // SAFETY: the bytes are kept until the request is complete.
        let receive = unsafe { team.context.start_receive(Pattern::new(None, Some(tag)), into) }?;
        Ok(Self { team: team.clone(), tag, receive, notice, heard: OnceLock::new(), has_left: false.into() })
    }

    /// Waits until `message` is complete or a rank has left. In that case it cancels the message, and gives the cause.
    pub fn interrupts(&self, message: RequestId) -> Option<Failure> {
        let engine = &self.team.engine;
        if self.heard.get().is_none() && !self.has_left.load(Relaxed) {
            engine.wait_any(&[message, self.receive]).ok().filter(|&first| first == 1)?;
            let status = engine.wait(self.receive).ok().and_then(|status| status.into_result().ok());
            let _ = self.heard.set(status.and_then(|status| Failure::decode(&self.notice[..status.bytes])));
        }
        // The receive fails only when all ranks are lost, and then the message does too.
        let cause = self.heard.get().cloned().flatten();
        if cause.is_some() || self.has_left.load(Relaxed) {
            let _ = engine.cancel(message);
        }
        cause
    }

    /// Tells all ranks of `failure`, once. One that has told this rank may have died before it told the rest.
    pub fn leave(&self, failure: &Failure) {
        if self.has_left.swap(true, Relaxed) {
            return;
        }
        let Team { engine, context, rank, size, .. } = &*self.team;
        let notice = Arc::new(failure.encode());
        for to in (0..*size).filter(|to| to != rank) {
            let bytes = Buffer::contiguous(notice.as_ptr(), notice.len());
            // SAFETY: the request keeps the bytes.
            let sent = unsafe { context.start_send(to as u32, self.tag, bytes, SendMode::Standard) };
            // That fails only for a rank that is lost.
            let _ = sent.and_then(|request| engine.detach(request, notice.clone()));
        }
    }
}

impl Drop for Desertion {
    fn drop(&mut self) {
        if self.heard.get().is_none() {
            let _ = self.team.engine.cancel(self.receive);
            let _ = self.team.engine.detach(self.receive, std::mem::take(&mut self.notice));
        }
    }
}
