//! How the ranks of a host come by one segment, with no word from the launcher and none from absent ranks.
//!
//! The first to come binds a socket that is named after the job, and makes the segment. Each later one is given
//! the segment together with that socket, and then gives both to others. So the name is bound for as long as
//! any rank has the segment, and one network namespace never has two.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use headway_sync::fence::{self, Reach};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{Errno, pread, pwrite, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags,
    SendAncillaryBuffer, SendAncillaryMessage, SendFlags, Shutdown, SocketAddrUnix, SocketFlags, SocketType,
};

use super::segment::Segment;
use crate::Error;

/// How long a name may be bound and give nothing, before it is taken for a stranger's.
const PATIENCE: Duration = Duration::from_secs(20);
/// Between two tries, while a rank is between binding and listening, or is short of descriptors.
const PAUSE: Duration = Duration::from_millis(1);

/// A rank's part in handing out the segment. If it is dropped unfinished, it goes on until the process ends.
pub struct Handout {
    /// It holds a byte that says whether the host is crowded, and then one for each rank that has come.
    roll: Arc<OwnedFd>,
    server: Option<(Arc<OwnedFd>, JoinHandle<()>)>,
}

enum Answer {
    /// The segment, the roll and the listener.
    Given([OwnedFd; 3]),
    /// Nobody had the name, and this listener now has.
    First(OwnedFd),
    Later,
    /// Another user has the name.
    Stranger,
}

impl Handout {
    /// The segment of the `ranks` that `job` has on this host, of which this one has the place `index`.
    /// The first to come says for all whether the host `is_crowded`.
    pub fn join(
        job: u64,
        ranks: usize,
        index: usize,
        is_crowded: bool,
    ) -> Result<(Self, Arc<Segment>), Error> {
        let name = SocketAddrUnix::new_abstract_name(format!("headway-job-{job:016x}").as_bytes())
            .expect("the name is short");
        let mut since = Instant::now();
        let (segment, roll, listener) = loop {
            let answer = if ranks > 1 { ask(&name) } else { Ok(Answer::Stranger) };
            let listener = match answer.map_err(Error::while_trying("reach the other ranks on this host"))? {
                // An earlier program in this rank's place has had that segment, and another rank still has.
                Answer::Given([_, roll, _]) if read(&roll, 1 + index, 1)? == [1] => {
                    since = Instant::now();
                    std::thread::sleep(10 * PAUSE);
                    continue;
                }
                Answer::Given([segment, roll, listener]) => {
                    break (Segment::adopt(segment)?, roll, Some(listener));
                }
                Answer::Later if since.elapsed() < PATIENCE => {
                    std::thread::sleep(PAUSE);
                    continue;
                }
                Answer::First(listener) => Some(listener),
                // The other ranks will find this one apart from them.
                Answer::Later | Answer::Stranger => None,
            };
            let segment = Segment::create(ranks)?;
            let roll = memfd_create("headway-roll", MemfdFlags::CLOEXEC)
                .map_err(Error::while_trying("create shared memory"))?;
            write(&roll, 0, is_crowded.into())?;
            break (segment, roll, listener);
        };
        write(&roll, 1 + index, 1)?;
        let (segment, roll) = (Arc::new(segment), Arc::new(roll));
        let start = |listener: OwnedFd| {
            let spare = roll.try_clone().map_err(Error::while_trying("keep a descriptor for other ranks"))?;
            let listener = Arc::new(listener);
            let held = (Arc::clone(&listener), segment.clone(), roll.clone());
            // Shared memory needs this soon, and it is far slower once there is a second thread.
            fence::enable(Reach::Host);
            headway_sync::spawn_thread("headway-handout", move || serve(&held.0, &held.1, &held.2, spare))
                .map(|thread| (listener, thread))
                .map_err(Error::while_trying("start a thread"))
        };
        let server = listener.map(start).transpose()?;
        Ok((Self { roll, server }, segment))
    }

    /// What the first to come has said.
    pub fn is_crowded(&self) -> Result<bool, Error> {
        Ok(read(&self.roll, 0, 1)? == [1])
    }

    /// Ends it for all `ranks`, once each has a segment. Returns the places of those that have another one.
    pub fn finish(self, ranks: usize) -> Result<Vec<usize>, Error> {
        if let Some((listener, thread)) = self.server {
            // That wakes every process that waits in `accept`.
            net::shutdown(&listener, Shutdown::Both).map_err(Error::while_trying("close a Unix socket"))?;
            let _ = thread.join();
        }
        let roll = read(&self.roll, 1, ranks)?;
        Ok((0..ranks).filter(|&index| roll[index] == 0).collect())
    }
}

fn read(roll: &OwnedFd, from: usize, len: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = vec![0; len];
    retry_on_intr(|| pread(roll, &mut bytes[..], from as u64))
        .map_err(Error::while_trying("read shared memory"))?;
    Ok(bytes)
}

fn write(roll: &OwnedFd, at: usize, byte: u8) -> Result<(), Error> {
    retry_on_intr(|| pwrite(roll, &[byte], at as u64))
        .map(drop)
        .map_err(Error::while_trying("allocate shared memory"))
}

fn ask(name: &SocketAddrUnix) -> Result<Answer, Errno> {
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    match retry_on_intr(|| net::connect(&socket, name)) {
        Err(Errno::CONNREFUSED) => {
            return match net::bind(&socket, name) {
                Err(Errno::ADDRINUSE) => Ok(Answer::Later),
                bound => bound.and_then(|()| net::listen(&socket, i32::MAX)).map(|()| Answer::First(socket)),
            };
        }
        connected => connected?,
    }
    if !is_own_user(&socket) {
        return Ok(Answer::Stranger);
    }
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let (mut control, mut byte) = (RecvAncillaryBuffer::new(&mut space), [0]);
    let mut data = [IoSliceMut::new(&mut byte)];
    match retry_on_intr(|| net::recvmsg(&socket, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC)) {
        Ok(message) if message.flags.contains(ReturnFlags::CTRUNC) => return Err(Errno::MFILE),
        Ok(_) | Err(Errno::CONNRESET) => {}
        Err(errno) => return Err(errno),
    }
    Ok(match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(given)) => {
            Vec::from_iter(given).try_into().map_or(Answer::Later, Answer::Given)
        }
        _ => Answer::Later,
    })
}

/// The `spare` descriptor makes room for a connection when the process has no other, so that no taker waits for ever.
fn serve(listener: &OwnedFd, segment: &Segment, roll: &OwnedFd, spare: OwnedFd) {
    let mut spare = Some(spare);
    loop {
        match net::accept_with(listener, SocketFlags::CLOEXEC) {
            Ok(taker) if is_own_user(&taker) => {
                let given = [segment.as_fd(), roll.as_fd(), listener.as_fd()];
                let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
                let mut control = SendAncillaryBuffer::new(&mut space);
                control.push(SendAncillaryMessage::ScmRights(&given));
                // A taker that gets nothing asks again.
                let _ = net::sendmsg(&taker, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL);
                let _ = net::shutdown(&taker, Shutdown::Both);
                spare.get_or_insert(taker);
            }
            Ok(_) => {}
            Err(Errno::MFILE) if spare.is_some() => spare = None,
            // Linux takes a descriptor for the connection before it sees that the listener is shut.
            Err(Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::INTR) if !is_shut(listener) => {
                std::thread::sleep(PAUSE);
            }
            Err(_) => return,
        }
    }
}

fn is_shut(listener: &OwnedFd) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    poll(&mut [PollFd::new(listener, PollFlags::RDHUP)], Some(&Timespec::default())) == Ok(1)
}

/// Whether a process of this user made the other end. Any process on the host can reach an abstract name.
fn is_own_user(socket: &OwnedFd) -> bool {
    headway_sync::peer_credentials(socket.as_fd()).uid == rustix::process::geteuid().as_raw()
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    fn inode(segment: &Segment) -> u64 {
        rustix::fs::fstat(segment).unwrap().st_ino
    }

    #[test]
    fn ranks_that_come_at_once_get_one_segment_and_the_first_one_s_word() {
        let job = crate::random().unwrap();
        let first = Handout::join(job, 20, 7, true).unwrap();
        let join = |index| std::thread::spawn(move || Handout::join(job, 20, index, false).unwrap());
        let others = Vec::from_iter((8..19).chain(0..7).map(join));
        let others = Vec::from_iter(others.into_iter().map(|thread| thread.join().unwrap()));
        for (handout, segment) in others {
            assert_eq!((inode(&segment), handout.is_crowded()), (inode(&first.1), Ok(true)));
            assert_eq!(handout.finish(20), Ok(vec![19]));
        }
    }

    #[test]
    fn a_second_program_in_a_rank_s_place_waits_for_a_new_segment() {
        let job = crate::random().unwrap();
        let (handout, old) = Handout::join(job, 2, 0, false).unwrap();
        let second = std::thread::spawn(move || Handout::join(job, 2, 0, false).unwrap());
        std::thread::sleep(20 * PAUSE);
        assert!(!second.is_finished());
        handout.finish(2).unwrap();
        assert_ne!(inode(&second.join().unwrap().1), inode(&old));
    }
}
