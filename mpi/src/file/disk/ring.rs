//! io_uring, which has many pieces under way at once.
//!
//! A ring interrupts the thread that submits to it, so only Headway's own threads have one.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use headway_engine::mark_defined;
use io_uring::types::Fd;
use io_uring::{IoUring, opcode};
use rustix::io::Errno;

use super::{Direction, Piece};

const DEPTH: usize = 64;

/// Empty once the kernel has refused it.
pub struct Ring(Option<IoUring>);

impl Ring {
    /// None where io_uring is forbidden.
    pub fn new() -> Option<Self> {
        let ring = IoUring::builder().dontfork().build(DEPTH as u32).ok()?;
        ring.submit().is_ok().then_some(Self(Some(ring)))
    }

    /// Tries once to move the `longest` start of each piece, and gives the bytes moved of each. One that fails has
    /// none, so that the plain call that completes it finds the cause.
    ///
    /// # Safety
    /// Their memory must be valid for the direction.
    pub(super) unsafe fn attempt(
        &mut self,
        file: &File,
        direction: Direction,
        pieces: &[Piece],
        longest: usize,
    ) -> io::Result<Vec<usize>> {
        let Some(mut ring) = self.0.take() else { return Ok(Vec::new()) };
        let (file, mut moved) = (Fd(file.as_raw_fd()), vec![0; pieces.len()]);
        for (pieces, moved) in pieces.chunks(DEPTH).zip(moved.chunks_mut(DEPTH)) {
            for (index, &Piece { offset, memory, len }) in pieces.iter().enumerate() {
                let len = len.min(longest) as u32;
                let entry = match direction {
                    Direction::Read => opcode::Read::new(file, memory, len).offset(offset).build(),
                    Direction::Write => opcode::Write::new(file, memory, len).offset(offset).build(),
                };
                // SAFETY: the caller's promise, and the entry is waited for below.
                unsafe { ring.submission().push(&entry.user_data(index as u64)) }
                    .expect("the ring was empty");
            }
            let mut left = pieces.len();
            while left > 0 {
                if let Err(why) = ring.submit_and_wait(left)
                    && !matches!(Errno::from_io_error(&why), Some(Errno::INTR | Errno::AGAIN | Errno::BUSY))
                    && ring.submission().len() == left
                {
                    // Nothing is under way, and what was not submitted goes with the ring.
                    return Err(why);
                }
                for done in ring.completion() {
                    moved[done.user_data() as usize] = done.result().max(0) as usize;
                    left -= 1;
                }
            }
        }
        if direction == Direction::Read {
            pieces.iter().zip(&moved).for_each(|(piece, &len)| mark_defined(piece.memory, len));
        }
        self.0 = Some(ring);
        Ok(moved)
    }
}
