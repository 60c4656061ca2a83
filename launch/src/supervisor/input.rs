//! Copies standard input to every rank, for `--stdin all`.

use std::io::{self, PipeWriter};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::stdio::stdin;

/// Starts the thread that fills `pipes`. It keeps pace with the quickest reader, and holds what the slowest has
/// yet to read, since a rank that never reads must not starve the others.
pub(super) fn copy_to(pipes: Vec<PipeWriter>) -> io::Result<()> {
    pipes.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
    let copy = move || {
        // Each pipe has its place in `held`.
        let mut readers = Vec::from_iter(pipes.into_iter().map(|pipe| (pipe, 0)));
        let (mut held, mut has_ended, mut chunk) = (Vec::new(), false, vec![0; 64 << 10]);
        while let Some(slowest) = readers.iter().map(|&(_, place)| place).min() {
            if slowest > held.len() / 2 {
                held.drain(..slowest);
                readers.iter_mut().for_each(|(_, place)| *place -= slowest);
            }
            let behind = readers.iter().filter(|&&(_, place)| place < held.len());
            let mut waits = Vec::from_iter(behind.map(|(pipe, _)| PollFd::new(pipe, PollFlags::OUT)));
            let wants_more = !has_ended && waits.len() < readers.len();
            waits.extend(wants_more.then(|| PollFd::from_borrowed_fd(stdin(), PollFlags::IN)));
            let _ = retry_on_intr(|| poll(&mut waits, None));
            if wants_more && waits.last().is_some_and(|input| !input.revents().is_empty()) {
                match rustix::io::read(stdin(), &mut chunk) {
                    Ok(count @ 1..) => held.extend_from_slice(&chunk[..count]),
                    Err(Errno::AGAIN | Errno::INTR) => {}
                    _ => has_ended = true,
                }
            }
            readers.retain_mut(|(pipe, place)| match rustix::io::write(pipe, &held[*place..]) {
                Ok(count) => {
                    *place += count;
                    !has_ended || *place < held.len()
                }
                Err(error) => error == Errno::AGAIN,
            });
        }
    };
    std::thread::Builder::new().name("headway-input".into()).spawn(copy).map(drop)
}
