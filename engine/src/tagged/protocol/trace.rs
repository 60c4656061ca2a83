//! What the lane tells the trace.
//!
//! Frames from a peer arrive in order, so both ends can number messages by counting first frames, and
//! nothing is added to the wire.

use headway_trace::{End, Identity, Recorder};
use headway_transport::{Buffer, Directory, Peer};

use super::arrival::Summary;
use super::frame::Address;
use super::matchers::SHUTDOWN;
use crate::core::{Request, RequestId, Setup};
use crate::error::{Error, ErrorKind, Result};

/// Messages so far, in each direction.
#[derive(Clone, Copy, Default)]
struct Counts {
    sent: u64,
    arrived: u64,
}

/// What is remembered of a request that had to wait.
#[derive(Clone, Copy)]
struct Waited {
    id: RequestId,
    since: u64,
    /// A send's number, once its first frame has left.
    sequence: Option<u64>,
    /// Whether the program has asked for the send back. Shutting down withdraws sends too, as unmatched.
    is_cancelled: bool,
}

pub struct Tracer {
    recorder: Recorder,
    /// By peer.
    counts: Vec<Counts>,
    /// By the index of the request.
    waited: Vec<Option<Waited>>,
}

fn grown<T: Clone + Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if index >= items.len() {
        items.resize(index + 1, T::default());
    }
    &mut items[index]
}

impl Tracer {
    /// Starts this rank's trace, if the settings ask for one.
    pub fn start(
        &Setup { settings, size: ranks, job }: &Setup<'_>,
        directory: &Directory,
    ) -> Result<Option<Box<Self>>> {
        let Some(mut folder) = settings.trace.clone() else { return Ok(None) };
        let me = directory.me();
        // A spawned job inherits the setting, and would replace its parents' files.
        if job.is_some_and(|job| job.parent().is_ok_and(|parent| parent.is_some())) {
            folder.push(format!("spawned-{:016x}", me.job));
        }
        let identity = Identity { job: me.job, rank: me.rank, ranks, host: directory.host_of(Peer(me.rank)) };
        let recorder =
            Recorder::create(&folder, identity).map_err(|why| Error::new(ErrorKind::Start, why))?;
        Ok(recorder.map(|recorder| Box::new(Self { recorder, counts: Vec::new(), waited: Vec::new() })))
    }

    pub fn finish(self) {
        self.recorder.finish();
    }

    /// The user's context `id` has a new name, or none.
    pub fn named(&mut self, id: u32, name: &str) {
        self.recorder.name(id, name);
    }

    /// A receive has found no message, or a send has been queued.
    #[inline(never)]
    pub fn waits(&mut self, request: Request) {
        let (id, since) = (request.id(), self.recorder.now());
        *grown(&mut self.waited, id.index() as usize) =
            Some(Waited { id, since, sequence: None, is_cancelled: false });
    }

    /// The first frame of a send has been written.
    #[inline(never)]
    pub fn sent(&mut self, request: Request, address: Address, buffer: &Buffer) {
        let sent = &mut grown(&mut self.counts, address.peer.index()).sent;
        let sequence = std::mem::replace(sent, *sent + 1);
        let since = self.waited(request).map(|waited| {
            waited.sequence = Some(sequence);
            waited.since
        });
        if let Some(end) = end(request, address.peer, sequence, address.key, buffer.base()) {
            let time = since.unwrap_or_else(|| self.recorder.now());
            self.recorder.send(time, end, buffer.len() as u64);
        }
    }

    /// The first frame of a message has come. Returns the low half of its number, to be kept with it.
    #[inline(never)]
    pub fn arrived(&mut self, peer: Peer) -> u32 {
        let arrived = &mut grown(&mut self.counts, peer.index()).arrived;
        std::mem::replace(arrived, *arrived + 1) as u32
    }

    /// A receive has met its message.
    #[inline(never)]
    pub fn met(&mut self, request: Request, summary: &Summary) {
        let arrived = grown(&mut self.counts, summary.peer.index()).arrived;
        let sequence = arrived - u64::from((arrived as u32).wrapping_sub(summary.sequence));
        if let Some(end) = end(request, summary.peer, sequence, summary.key, request.body().base.get()) {
            let time = self.recorder.now();
            let posted = self.waited(request).map_or(time, |waited| waited.since);
            self.recorder.receive(time, end, posted);
        }
    }

    /// The program has asked to cancel an operation.
    pub fn cancels(&mut self, request: Request) {
        if let Some(waited) = self.waited(request) {
            waited.is_cancelled = true;
        }
    }

    /// A send has come back unmatched.
    pub fn withdrawn(&mut self, request: Request, peer: Peer) {
        if let Some(&mut Waited { sequence: Some(sequence), is_cancelled: true, .. }) = self.waited(request) {
            let time = self.recorder.now();
            self.recorder.withdrawal(time, peer.0, sequence);
        }
    }

    fn waited(&mut self, request: Request) -> Option<&mut Waited> {
        let id = request.id();
        self.waited.get_mut(id.index() as usize)?.as_mut().filter(|waited| waited.id == id)
    }
}

/// This rank's end of a message, unless that belongs to shutting down and not to the program.
fn end(request: Request, peer: Peer, sequence: u64, key: u64, buffer: *const u8) -> Option<End> {
    let (context, internal) = (request.body().context.get() & !1, request.body().context.get() & 1 == 1);
    let (tag, buffer) = (key as u32, buffer.addr() as u64);
    (context != SHUTDOWN).then_some(End { peer: peer.0, sequence, context, internal, tag, buffer })
}
