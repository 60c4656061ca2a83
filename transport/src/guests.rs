//! The network's part in reaching the processes of other jobs.

use headway_settings::{Settings, TransportKind};

use crate::routes::Route;
use crate::{Error, FINALIZED, Network, Peer, Place, Sink, Transport};

impl Network {
    /// Where this process is, and whether it shares memory with other jobs there.
    fn locate(&mut self, settings: &Settings) -> Result<(Place, bool), Error> {
        let wants_shm = settings.transport.is_none_or(|kind| kind == TransportKind::Shm);
        let found = self.place.map_or_else(|| Place::here(wants_shm), Ok)?;
        Ok(*self.place.insert(found))
    }

    /// Where this process is, unless `/proc` does not tell.
    pub fn place(&mut self, settings: &Settings) -> Option<Place> {
        self.locate(settings).ok().map(|(place, _)| place)
    }

    /// Opens this rank to other jobs, and returns what they need to reach it. That includes its secret.
    ///
    /// If all who are to use it are at one place, that is the `audience`. For its own place a process begins to
    /// listen on no interface, or only on loopback if it does not share memory.
    pub fn introduction(&mut self, settings: &Settings, audience: Option<Place>) -> Result<Vec<u8>, Error> {
        let (directory, located) = (self.directory().clone(), self.locate(settings));
        let is_near = located.as_ref().is_ok_and(|&(place, _)| Some(place) == audience);
        if let Ok((place, true)) = located {
            self.card.shm = self.shm.admit_guests(&directory, place);
        }
        if settings.transport == Some(TransportKind::Shm) {
            located.map_err(Error::while_trying("share memory with other jobs"))?;
        } else if !is_near || self.card.shm.is_empty() {
            self.listen(settings, is_near)?;
        }
        self.has_guests = true;
        directory.introduction(self.card.clone())
    }

    /// Counts an introduction, and tells whether to [`check`](Self::check) before it. A check looks at every
    /// guest, so that is only so often that the cost of each introduction stays the same.
    pub fn is_check_due(&mut self) -> bool {
        self.introductions = (self.introductions + 1) % (self.directory.guest_count() / 32 + 1);
        self.introductions == 0
    }

    /// The peer whose introduction this is. This rank must have made its own.
    pub fn introduce(&mut self, introduction: &[u8]) -> Result<Peer, Error> {
        let (peer, card) = self.directory().introduce(introduction)?;
        if self.directory().is_guest(peer) {
            self.shm.meet(peer, &card.shm);
        }
        Ok(peer)
    }

    /// Reports the guests that have closed in order as lost: unlike a rank of this job, one may be missed.
    pub(crate) fn see_guests_off(&mut self, sink: &mut dyn Sink) {
        for peer in if self.others.is_empty() { Vec::new() } else { self.directory.guests() } {
            if let Route::Other(index) = self.routes.get(peer)
                && let transport = &mut self.others[usize::from(index)]
                && transport.has_left(peer)
            {
                transport.forget(peer);
                self.routes.set(peer, Route::Unreachable);
                sink.lost(peer, Error(FINALIZED.into()));
            }
        }
    }

    /// Frees all that is kept about a guest that is lost. If it is used again, it is lost again.
    pub fn forget(&mut self, peer: Peer) {
        self.shm.forget(peer);
        // Verbs may have tried a peer that tcp then took over.
        self.others.iter_mut().for_each(|other| other.forget(peer));
        self.routes.set(peer, Route::Unknown);
        self.directory().forget(peer);
    }
}
