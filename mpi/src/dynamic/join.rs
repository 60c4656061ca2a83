//! Making an intercommunicator of the two ends of a socket.
//!
//! Each end opens a port and writes its name. The lower name accepts, and the higher connects. A name is
//! taken out of the socket only when it has served or its port is closed, so after a cancel at one end the
//! other end's join goes on, and meets the next one.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_lite::future::or;
use headway_engine::Engine;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};

use super::address::{Address, MAX_PORT_NAME};
use super::agreement::own_card;
use super::condition::Flag;
use super::control::garbled;
use super::handshake::{self, Card};
use super::port::OwnPort;
use super::work::{Stop, Work, cancelled, sleep_until};
use crate::error::{Error, ErrorClass, Result, error};
use crate::{Communicator, Mpi, Request};

/// A name is padded with spaces to this length, so that nothing after it is read.
const RECORD: usize = MAX_PORT_NAME + 1;
/// The first and the longest pause between two looks at the socket.
const PAUSES: (Duration, Duration) = (Duration::from_micros(250), Duration::from_millis(50));

impl Mpi {
    /// Returns an intercommunicator with the process that calls this on the other end of `socket`, a
    /// connected stream socket. It leaves nothing in the socket, and reads nothing of the program's.
    pub fn join(&self, socket: impl AsFd) -> Result<Communicator> {
        self.start_join(socket)?.wait()
    }

    /// Starts [`join`](Self::join). After a cancel, the socket is good only for another join.
    pub fn start_join(&self, socket: impl AsFd) -> Result<Request<Communicator>> {
        self.joining(socket).start()
    }

    /// The work of a join.
    pub(crate) fn joining(&self, socket: impl AsFd) -> Work<Communicator> {
        let (alone, socket) = (self.alone().clone(), rustix::io::fcntl_dupfd_cloexec(socket, 0));
        Work::new(self.engine(), |cancel| async move {
            let (engine, socket) = (alone.engine(), socket.map_err(broken)?);
            let (port, (reserved, card)) = (alone.process().ports.open(engine)?, own_card(engine, None)?);
            write(engine, &socket, &port.name).await?;
            loop {
                let theirs =
                    or(async { Err(cancelled(&cancel).await) }, async { Ok(peek(engine, &socket).await?) });
                let theirs = theirs.await?;
                let address =
                    theirs.parse().map_err(|_| error!(Other, "the socket's other end is not joining"))?;
                let accepts = port.name < theirs;
                let met = match accepts {
                    true => accept(engine, &port, address, &card, &cancel).await,
                    false => {
                        handshake::connect(engine, address, std::slice::from_ref(&card), cancelled(&cancel))
                            .await
                    }
                };
                let is_stale = matches!(met, Err(Stop::Failed(class, _)) if class == ErrorClass::Port as i32);
                if met.is_ok() || is_stale {
                    rustix::net::recv(&socket, &mut [0; RECORD], RecvFlags::DONTWAIT).map_err(broken)?;
                }
                if !is_stale {
                    return Ok(alone.found_with(reserved, &[card.contexts], &met?, accepts)?);
                }
            }
        })
    }
}

/// Accepts for as long as the other end's port is open. A knock there is never accepted, but is refused
/// once that is closed. So the name of a cancelled join never stands for the next join's.
async fn accept(
    engine: &Arc<Engine>,
    port: &OwnPort,
    other: Address,
    card: &Card,
    cancel: &Flag,
) -> Result<Vec<Card>, Stop> {
    let knocking = async { Ok(handshake::knock(engine.clone(), other).await?) };
    let (line, _) = or(async { Err(cancelled(cancel).await) }, knocking).await?;
    let refused = async { handshake::hear(&line).await.err().unwrap_or_else(garbled).into() };
    handshake::accept(engine, &port.port, std::slice::from_ref(card), or(cancelled(cancel), refused)).await
}

fn broken(why: Errno) -> Error {
    match why {
        Errno::BADF | Errno::NOTSOCK | Errno::NOTCONN => {
            error!(Argument, "a join needs a connected socket: {why}")
        }
        _ => error!(Other, "the socket to join over has failed: {why}"),
    }
}

/// Tries until `attempt` gives something, or an error that is not for lack of bytes or room.
async fn retry<T>(engine: &Arc<Engine>, mut attempt: impl FnMut() -> Result<Option<T>, Errno>) -> Result<T> {
    let mut pause = PAUSES.0;
    loop {
        match attempt() {
            Ok(Some(result)) => return Ok(result),
            Ok(None) | Err(Errno::AGAIN | Errno::INTR) => sleep_until(engine, Instant::now() + pause).await?,
            Err(why) => return Err(broken(why)),
        }
        pause = PAUSES.1.min(2 * pause);
    }
}

async fn write(engine: &Arc<Engine>, socket: &OwnedFd, name: &str) -> Result {
    let (record, mut written) = (format!("{name:RECORD$}"), 0);
    let attempt = || {
        written += rustix::net::send(
            socket,
            &record.as_bytes()[written..],
            SendFlags::DONTWAIT | SendFlags::NOSIGNAL,
        )?;
        Ok((written == RECORD).then_some(()))
    };
    retry(engine, attempt).await
}

/// The next name in the socket, which stays there.
async fn peek(engine: &Arc<Engine>, socket: &OwnedFd) -> Result<String> {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let attempt = || {
        let mut state = [PollFd::new(socket, PollFlags::RDHUP)];
        let has_hung_up = poll(&mut state, Some(&Timespec::default()))? > 0;
        let mut record = [0; RECORD];
        match rustix::net::recv(socket, &mut record, RecvFlags::DONTWAIT | RecvFlags::PEEK)?.0 {
            RECORD => Ok(Some(String::from_utf8_lossy(&record).trim_end().to_owned())),
            _ if has_hung_up => Err(Errno::CONNRESET),
            _ => Ok(None),
        }
    };
    retry(engine, attempt).await
}
