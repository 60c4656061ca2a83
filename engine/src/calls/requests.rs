//! Testing, waiting for, cancelling and releasing requests.
//!
//! A request is *complete* when its buffer is free, which never needs the program. It is *released*
//! when the program takes its status, and its id is then stale.

use std::any::Any;

use crate::core::{Driver, Extra, Request, RequestId, RequestName, Table};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::status::Status;

impl Engine {
    /// The live request with this [`index`](RequestId::index).
    pub fn request_at(&self, index: u32) -> Option<RequestId> {
        let id = self.requests.at(index)?.id();
        (id.index() == index && self.requests.find(id).is_ok()).then_some(id)
    }

    /// Whether the request is complete. It drives no progress.
    #[inline]
    pub fn is_complete(&self, id: RequestId) -> Result<bool> {
        Ok(self.requests.find(id)?.is_complete())
    }

    /// Whether the request is complete. If it is not, this drives progress once and looks again.
    #[inline]
    pub fn test(&self, id: RequestId) -> Result<bool> {
        let request = self.requests.find(id)?;
        if !request.is_complete() {
            self.keeper(id).progress();
        }
        Ok(request.is_complete())
    }

    /// The status of the request, if it is complete. It drives no progress and releases nothing.
    pub fn status(&self, id: RequestId) -> Result<Option<Status>> {
        let request = self.requests.find(id)?;
        Ok(request.is_complete().then(|| request.status(id)))
    }

    /// Releases a complete request. The outer error says that `id` is no such request.
    #[inline(always)]
    pub fn release(&self, id: RequestId) -> Result<Status> {
        match self.release_plain(id) {
            Some(status) => Ok(status),
            None => self.release_any(id).map(|(status, _)| status),
        }
    }

    /// Releases the request if it has simply succeeded and that takes no lock. It drives no progress.
    #[inline(always)]
    pub fn release_plain(&self, name: impl RequestName) -> Option<Status> {
        let request = self.requests.at(name.slot())?;
        let engine = self.near(request.id().lane())?;
        let id = request.plainly_complete(name, engine.lanes.own)?;
        let mut lane = engine.enter()?;
        let status = request.plain_status(id);
        lane.core.free.end_plain(request, id);
        Some(status)
    }

    /// Does [`release_plain`](Self::release_plain) to `ids` in turn for as long as it can, overwrites
    /// those with `null`, and returns their number. Entries that are `null` already are passed over.
    /// `each` gets every status, or `None` for those, and must not call the engine.
    #[inline(never)]
    fn release_plain_run<N: RequestName>(
        &self,
        ids: &mut [N],
        null: N,
        each: &mut impl FnMut(Option<Status>),
    ) -> usize {
        let Some(mut lane) = self.enter() else { return 0 };
        let (requests, own): (&Table, _) = (&self.requests, self.lanes.own);
        lane.core.free.in_registers(|free| {
            let mut released = 0;
            while let Some(place) = ids.get_mut(released) {
                let name = *place;
                match requests.at(name.slot()).and_then(|it| Some((it, it.plainly_complete(name, own)?))) {
                    Some((request, id)) => {
                        each(Some(request.plain_status(id)));
                        free.end_plain(request, id);
                    }
                    None if name == null => each(None),
                    None => break,
                }
                *place = null;
                released += 1;
            }
            released
        })
    }

    /// Like `release_plain_run`, but waits for those that are pending.
    /// It keeps to the lane of the first. If any is no request, it releases only what is complete already.
    #[inline(always)]
    pub fn wait_plain_run<N: RequestName>(
        &self,
        ids: &mut [N],
        null: N,
        each: &mut impl FnMut(Option<Status>),
    ) -> usize {
        let requests: &Table = &self.requests;
        let find = |&name: &N| requests.at(name.slot()).filter(|request| request.has_id(name));
        let first = ids.iter().find(|&&id| id != null).and_then(find);
        let Some(engine) = first.and_then(|request| self.near(request.id().lane())) else { return 0 };
        let mut released = engine.release_plain_run(ids, null, each);
        let last = ids.last().and_then(find);
        // What has arrived already need not be checked first.
        if released < ids.len() && engine.take_arrivals(last) {
            released += engine.release_plain_run(&mut ids[released..], null, each);
        }
        if released == ids.len() || !ids[released..].iter().all(|id| find(id).is_some() || *id == null) {
            return released;
        }
        while let Some(next) = ids.get(released).and_then(find)
            && !next.is_complete()
            && next.id().lane() == engine.lanes.own
        {
            engine.wait_for_pending(next, last);
            released += engine.release_plain_run(&mut ids[released..], null, each);
        }
        released
    }

    #[inline(never)]
    pub(crate) fn release_any(&self, id: RequestId) -> Result<(Status, Option<Box<Extra>>)> {
        let request = self.requests.find(id)?;
        if !request.is_complete() {
            return Err(Error::new(ErrorKind::Request, "the request is not complete"));
        }
        let outcome = (request.status(id), request.take_extra());
        if request.is_pooled() {
            self.requests.end(request, id);
        } else {
            self.keeper(id).with_lane(Driver::Starter, |lane| lane.core.free.end_plain(request, id));
        }
        Ok(outcome)
    }

    /// Waits for the request and releases it. The outer error says that `id` is no such request.
    #[inline(always)]
    pub fn wait(&self, id: RequestId) -> Result<Status> {
        let request = self.requests.find(id)?;
        if let Some(status) = self.near(id.lane()).and_then(|engine| engine.wait_briefly(request, id)) {
            return Ok(status);
        }
        self.keeper(id).wait_for(request);
        self.release(id)
    }

    /// Waits until all the requests are complete. It releases none.
    #[inline]
    pub fn wait_all(&self, ids: &[RequestId]) -> Result<()> {
        ids.iter().try_for_each(|&id| self.requests.find(id).map(drop))?;
        // The last is most often the last to complete, and then one wait serves all.
        ids.iter()
            .rev()
            .try_for_each(|&id| self.requests.find(id).map(|request| self.keeper(id).wait_for(request)))
    }

    /// Waits until one of the requests is complete, and gives its place. It releases none.
    pub fn wait_any(&self, ids: &[RequestId]) -> Result<usize> {
        if ids.is_empty() {
            return Err(Error::new(ErrorKind::Request, "there is no request to wait for"));
        }
        ids.iter().try_for_each(|&id| self.requests.find(id).map(drop))?;
        let requests = || ids.iter().filter_map(|id| self.requests.at(id.index()));
        let first = || requests().position(Request::is_complete);
        let (engine, is_one_lane) = (self.keeper(ids[0]), ids.iter().all(|id| id.lane() == ids[0].lane()));
        loop {
            if let Some(place) = first() {
                return Ok(place);
            }
            if is_one_lane {
                engine.wait_until(None, &requests, || first().is_some());
            } else {
                engine.wait_across(requests(), || first().is_some())?;
            }
        }
    }

    /// Asks for the request to be cancelled. It still has to complete, and its status tells whether it was.
    pub fn cancel(&self, id: RequestId) -> Result<()> {
        let request = self.requests.find(id)?;
        let engine = self.keeper(id);
        let mut lane = engine.lane_for(request);
        if !request.is_complete() {
            lane.cancel(request);
        }
        Ok(())
    }

    /// Gives up the id. The operation goes on, and `keep` is dropped when it is complete.
    pub fn detach(&self, id: RequestId, keep: impl Any + Send) -> Result<()> {
        let request = self.requests.find(id)?;
        let mut keep = Some(keep);
        if !request.is_complete() {
            self.keeper(id).with_lane(Driver::Starter, |_| {
                if !request.is_complete() {
                    request.with_extra(|extra| extra.detached = keep.take().map(|keep| Box::new(keep) as _));
                }
            });
        }
        if keep.is_some() { self.release(id).map(drop) } else { Ok(()) }
    }
}
