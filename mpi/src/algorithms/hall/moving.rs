//! Barrier, broadcast, allgather and all-to-all in a hall. Long data goes a segment in each round.
//!
//! Whoever runs a collective vouches for the program's buffers. With the rules of the rounds, that is what each `unsafe`
//! block here rests on.

use headway_engine::Buffer;

use super::memory::{Owner, filled};
use super::rounds::{Kind, Lengths, Visit};
use crate::algorithms::limits::HALL_SEGMENT_BYTES;

impl Visit<'_> {
    /// Returns once every rank has called it, or on any rank but the `root` at once, if there is one.
    #[inline]
    pub async fn barrier(self, root: Option<usize>) -> Option<()> {
        let (round, header) = (self.begin().await?, self.header(Kind::Barrier, root, 0, Lengths::Any));
        self.arrive(round, header, |_, _| ());
        if root.is_some_and(|root| root != self.link.rank) {
            self.leave().await;
            return Some(());
        }
        self.meet(round, header, root.unwrap_or(0)).await.map(drop)
    }

    /// The root waits for nobody, unless it is several rounds ahead.
    #[inline]
    pub async fn broadcast(self, buffer: &Buffer, root: usize) -> Option<()> {
        let (memory, call) = (&self.hall.memory, self.link.call);
        let header = self.header(Kind::Broadcast, Some(root), buffer.len(), Lengths::Unread);
        let mut offset = 0;
        loop {
            // All ranks take as many rounds as the root, whatever their own lengths.
            let (round, len);
            if self.link.rank == root {
                let piece = HALL_SEGMENT_BYTES.min(buffer.len() - offset);
                self.allocate(piece);
                round = self.begin().await?;
                len = (!call.has_failed()).then_some(buffer.len());
                if len.is_some() {
                    // SAFETY: see above.
                    unsafe { self.put(buffer, offset, memory.bytes(Owner::rank(root), round, piece), piece) };
                }
            } else {
                round = self.next().await?;
                len = self.check(self.follow(root, round).await?, header);
                match len {
                    Some(len) if len != buffer.len() => self.mismatch(len, buffer.len()),
                    Some(len) if !call.has_failed() => {
                        let piece = HALL_SEGMENT_BYTES.min(len - offset);
                        // SAFETY: see above.
                        unsafe {
                            buffer.write(offset, filled(memory.bytes(Owner::rank(root), round, piece), piece))
                        };
                    }
                    _ => {}
                }
            }
            self.arrive(round, header, |_, _| ());
            self.leave().await;
            offset += HALL_SEGMENT_BYTES;
            if offset >= len? {
                return Some(());
            }
        }
    }

    /// Copies each rank's `own` block to its `place` at every other rank, or only at the `root`.
    #[inline]
    pub async fn allgather(
        self,
        own: &Buffer,
        place: impl Fn(usize) -> Buffer,
        root: Option<usize>,
    ) -> Option<()> {
        self.exchange(Kind::Allgather, root, |_| own.clone(), place).await
    }

    /// A rank's `outgoing` blocks are of one length. They may be the `incoming` ones.
    #[inline]
    pub async fn alltoall(
        self,
        outgoing: impl Fn(usize) -> Buffer,
        incoming: impl Fn(usize) -> Buffer,
    ) -> Option<()> {
        self.exchange(Kind::Alltoall, None, outgoing, incoming).await
    }

    /// In each round a rank puts in the next piece of each of its blocks, and takes its own from every other rank.
    async fn exchange(
        self,
        kind: Kind,
        root: Option<usize>,
        outgoing: impl Fn(usize) -> Buffer,
        incoming: impl Fn(usize) -> Buffer,
    ) -> Option<()> {
        let (memory, link) = (&self.hall.memory, self.link);
        let (blocks, mine) = if matches!(kind, Kind::Alltoall) { (link.size, link.rank) } else { (1, 0) };
        let (header, step) =
            (self.header(kind, root, outgoing(0).len(), Lengths::Any), HALL_SEGMENT_BYTES / blocks);
        self.allocate(blocks * step.min(header.len));
        let mut offset = 0;
        loop {
            let round = self.begin().await?;
            // Where the piece of one of the blocks of `len` bytes of `rank` lies, and its length.
            let piece = |rank, len: usize, block| {
                let piece = step.min(len.saturating_sub(offset));
                (memory.bytes(Owner::rank(rank), round, blocks * piece).wrapping_add(block * piece), piece)
            };
            if offset < header.len && !link.call.has_failed() {
                for block in (0..blocks).filter(|&block| blocks == 1 || block != mine) {
                    let (start, len) = piece(link.rank, header.len, block);
                    // SAFETY: see above.
                    unsafe { self.put(&outgoing(block), offset, start, len) };
                }
            }
            self.arrive(round, header, |_, _| ());
            let longest = self.meet(round, header, 0).await?;
            for rank in link.others().filter(|_| root.is_none_or(|root| root == link.rank)) {
                let (sent, place) =
                    (self.check(memory.cell(Owner::rank(rank), round), header)?, incoming(rank));
                // Programs do give generous counts for blocks that end with them. A root passes its blocks on.
                if sent > place.len() || sent < place.len() && (sent == 0 || root.is_some()) {
                    self.mismatch(sent, place.len());
                } else if offset < sent {
                    let (start, len) = piece(rank, sent, mine);
                    // SAFETY: see above.
                    unsafe { place.write(offset, filled(start, len)) };
                }
            }
            offset += step;
            if offset >= longest {
                return Some(());
            }
        }
    }
}
