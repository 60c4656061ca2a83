//! One rank's reads and writes through its view.
//!
//! A read may cover the holes between small pieces. A write never does, since others may be writing there.

use headway_engine::Buffer;
use headway_engine::window::Window;

use super::disk::{Direction, Disk, Piece, Way};
use super::hints::{Hints, Switch};
use super::view::View;
use crate::error::{Result, require_room};

/// Memory with gaps is packed so many bytes at a time.
const STAGE: usize = 1 << 20;
pub(super) const BATCH: usize = 4096;
/// Copying so many bytes takes about as long as a system call.
const WORTH_A_CALL: u64 = 4096;

/// What an access works with.
pub(super) struct Mover<'a> {
    pub disk: &'a Disk,
    pub way: Way<'a>,
    /// Knows which ranks share this one's host.
    pub window: &'a Window,
    pub view: &'a View,
    pub hints: &'a Hints,
    pub direction: Direction,
}

/// An empty vector with room for `len` bytes.
pub(super) fn room(len: usize) -> Result<Vec<u8>> {
    require_room(len, "buffer a file's data").map(|()| Vec::with_capacity(len))
}

impl Mover<'_> {
    /// As [`Disk::transfer`].
    pub unsafe fn pieces(&mut self, pieces: &[Piece]) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.disk.transfer(&mut self.way, self.direction, pieces) }
    }

    /// Moves `memory` from or to the view from `place` on, and tells how many of its bytes the file has.
    ///
    /// # Safety
    /// It must be valid for the direction.
    pub unsafe fn alone(&mut self, place: u64, memory: &Buffer) -> Result<usize> {
        if let Some(start) = memory.start() {
            // SAFETY: the caller's promise.
            return unsafe { self.contiguous(place, start, memory.len()) };
        }
        let (mut stage, mut done) = (room(STAGE.min(memory.len()))?, 0);
        while done < memory.len() {
            let stage = &mut stage.spare_capacity_mut()[..STAGE.min(memory.len() - done)];
            // SAFETY: the caller's promise, and what is taken from the stage has been put there.
            let moved = unsafe {
                if self.direction == Direction::Write {
                    memory.read(done, stage);
                }
                let moved = self.contiguous(place + done as u64, stage.as_mut_ptr().cast(), stage.len())?;
                if self.direction == Direction::Read && moved > 0 {
                    memory.write(done, stage[..moved].assume_init_ref());
                }
                moved
            };
            done += moved;
            if moved < stage.len() {
                break;
            }
        }
        Ok(done)
    }

    unsafe fn contiguous(&mut self, place: u64, start: *mut u8, len: usize) -> Result<usize> {
        let sieves = self.direction == Direction::Read && self.hints.sieve_reads != Switch::Disable;
        let reach = if sieves { self.hints.sieve_bytes as u64 } else { u64::MAX };
        let (mut batch, mut sieve, mut done) = (Vec::<Piece>::new(), Vec::new(), 0);
        while done < len {
            let mut listed = done;
            batch.clear();
            self.view.for_runs(place + done as u64..place + len as u64, |offset, len| {
                let piece = Piece { offset, memory: start.wrapping_add(listed), len };
                let is_far = batch.first().is_some_and(|first| piece.end().abs_diff(first.offset) > reach);
                let is_full = batch.len() == BATCH || is_far;
                match batch.last_mut() {
                    Some(last) if last.end() == offset && !is_far => last.len += len,
                    Some(last) if is_full || offset < last.end() => return false,
                    _ => batch.push(piece),
                }
                listed += len;
                true
            });
            let span = batch[batch.len() - 1].end() - batch[0].offset;
            let pays = self.hints.sieve_reads == Switch::Enable || span <= batch.len() as u64 * WORTH_A_CALL;
            // SAFETY: the pieces lie in the caller's memory.
            done += unsafe {
                match sieves && pays && batch.len() > 1 {
                    true => self.sift(&batch, span as usize, &mut sieve),
                    false => self.pieces(&batch),
                }
            }?;
            if done < listed {
                break;
            }
        }
        Ok(done)
    }

    /// Reads ascending pieces with one call, which covers their whole `span`.
    unsafe fn sift(&mut self, pieces: &[Piece], span: usize, sieve: &mut Vec<u8>) -> Result<usize> {
        if sieve.capacity() < span {
            *sieve = room(span)?;
        }
        let whole = Piece { offset: pieces[0].offset, memory: sieve.as_mut_ptr(), len: span };
        // SAFETY: the sieve has room.
        let end = whole.offset + unsafe { self.pieces(&[whole]) }? as u64;
        let copy = |piece: &Piece| {
            let len = piece.len.min((end - piece.offset) as usize);
            // SAFETY: those bytes have been read, and the caller vouches for the piece.
            unsafe {
                whole
                    .memory
                    .add((piece.offset - whole.offset) as usize)
                    .copy_to_nonoverlapping(piece.memory, len)
            };
            len
        };
        Ok(pieces.iter().take_while(|piece| piece.offset < end).map(copy).sum())
    }
}
