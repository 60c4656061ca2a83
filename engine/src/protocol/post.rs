//! Posting receives and probes in the lane.

use headway_matching::Pattern;

use super::arrival::{Arrival, Summary};
use crate::lane::Core;
use crate::request::{Request, Stage};
use crate::{Error, Result};

impl Core {
    /// Matches a receive whose body is filled in, or leaves it to wait.
    #[inline]
    pub fn post(&mut self, request: Request) {
        let (context, pattern) = (request.body().context, Pattern::from_bits(request.body().key));
        let posted = self
            .check_running()
            .and_then(|()| self.spaces.get(context).ok_or_else(Error::stopped)?.post(pattern, request));
        match posted {
            Ok(Some(arrival)) => self.meet(request, arrival),
            Ok(None) => {
                self.trace(|tracer| tracer.waits(request));
                if self.has_losses {
                    self.fail_if_hopeless(request);
                }
            }
            Err(why) => self.fail(request, why),
        }
    }

    #[cold]
    fn fail_if_hopeless(&mut self, request: Request) {
        let (context, pattern) = (request.body().context, Pattern::from_bits(request.body().key));
        if let Err(why) = self.check_hope(context, pattern)
            && self.unpost(request)
        {
            self.fail(request, why);
        }
    }

    /// Fails if no message for `pattern` can come any more.
    fn check_hope(&mut self, context: u32, pattern: Pattern) -> Result<()> {
        self.check_running()?;
        let members = self.spaces.get(context).filter(|_| self.has_losses).map(|space| space.members.clone());
        members.and_then(|members| self.hopeless(&members, pattern)).map_or(Ok(()), Err)
    }

    /// The oldest waiting message for `pattern`, and if `claiming` the message itself.
    pub fn look(
        &mut self,
        context: u32,
        pattern: Pattern,
        claiming: bool,
    ) -> Result<Option<(Summary, Option<Arrival>)>> {
        let space = self.spaces.get(context).ok_or_else(Error::stopped)?;
        let found = match claiming {
            true => space.take_message(pattern).map(|arrival| (arrival.summary, Some(arrival))),
            false => space.peek_message(pattern).map(|summary| (summary, None)),
        };
        if found.is_none() {
            self.check_hope(context, pattern)?;
        }
        Ok(found)
    }

    /// Completes a probe whose body is filled in, or leaves it to wait.
    pub fn probe(&mut self, request: Request) {
        let body = request.body();
        let context = body.context;
        match self.look(context, Pattern::from_bits(body.key), body.stage == Stage::Claiming) {
            Ok(Some((summary, claimed))) => {
                (request.body().key, request.body().len) = (summary.key, summary.len);
                if claimed.is_some() {
                    request.extra().claimed = claimed;
                }
                self.complete(request);
            }
            Ok(None) => self.spaces.get(context).expect("it has just been looked in").probes.push(request),
            Err(why) => self.fail(request, why),
        }
    }

    /// Lets the waiting probes of `context` look again.
    #[cold]
    pub fn answer_probes(&mut self, context: u32) {
        for _ in 0..self.spaces.get(context).map_or(0, |space| space.probes.len()) {
            if let Some(space) = self.spaces.get(context) {
                let request = space.probes.remove(0);
                self.probe(request);
            }
        }
    }
}
