//! An operation, and how it is cut into requests.

use std::ops::Range;

use headway_transport::{Buffer, Network, NoRoom, Peer};
use zerocopy::IntoBytes;

use super::frame::{HEAD, Head, Kind, MOST};
use super::operator::{Operator, WIDEST};
use super::place::{Blocks, Place};

/// One put, get or accumulate.
pub struct Access {
    /// The bytes at the target.
    pub place: Place,
    /// `None` for a put or a get.
    pub operator: Option<&'static Operator>,
    /// What is put or combined. It is empty for a get.
    pub operand: Buffer,
    /// Where the target's former bytes go.
    pub result: Option<Buffer>,
}

/// The room for blocks and bytes in a request to `peer`.
pub fn room(network: &mut Network, peer: Peer) -> usize {
    (network.limits(peer).frame - HEAD).min(MOST)
}

/// The way to one target.
pub struct Outlet<'a> {
    pub network: &'a mut Network,
    pub peer: Peer,
    pub window: u64,
    /// Room to work in.
    pub blocks: &'a mut Vec<Blocks>,
}

impl Outlet<'_> {
    pub fn send(&mut self, head: Head) -> Result<(), NoRoom> {
        self.network.send_bytes(self.peer, head.as_bytes()).map(drop)
    }

    /// Sends the request for as many packed bytes from `from` on as fit one, and tells which those are.
    ///
    /// # Safety
    /// The operand must be readable, or if it is short be in `short`.
    #[inline]
    pub unsafe fn send_request(
        &mut self,
        kind: Kind,
        access: &Access,
        short: &[u8; WIDEST],
        from: usize,
    ) -> Result<Range<usize>, NoRoom> {
        let Access { place, operator, operand, .. } = access;
        if kind == Kind::Describe {
            return self.send(Head::new(self.window, kind, 0, 0)).map(|()| 0..0);
        }
        let (unit, room) = (operator.map_or(1, Operator::size), room(self.network, self.peer));
        let len = place.cut(from, unit, room, kind != Kind::Check, self.blocks);
        let (mut head, blocks) = Head::naming(self.window, kind, self.blocks);
        head.operator = operator.map_or(0, |it| it.code);
        let carried = if operand.is_empty() { 0 } else { operator.map_or(len, |it| it.operand_len(len)) };
        // SAFETY: the three pieces fill the frame, and the caller vouches for the operand.
        unsafe {
            self.network.send(self.peer, HEAD + blocks.len() + carried, |frame| {
                let (start, rest) = frame.split_at_mut(HEAD);
                let (middle, end) = rest.split_at_mut(blocks.len());
                start.write_copy_of_slice(head.as_bytes());
                middle.write_copy_of_slice(blocks);
                match operand.len() {
                    0 => {}
                    1..=WIDEST => _ = end.write_copy_of_slice(&short[from..from + carried]),
                    _ => operand.read(from, end),
                }
            })
        }?;
        Ok(from..from + len)
    }
}
