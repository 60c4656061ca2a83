//! Ports and their names.
//!
//! A process's ports share one context, where a task answers every knock. So a client learns at once that
//! a port is closed, and a port that nobody knocks on costs nothing.

use std::collections::{HashMap, VecDeque};
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use headway_engine::{Context, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::handshake::{self, Client, Knock};
use super::letter;
use super::watched::Watched;
use super::work::in_background;
use crate::error::{Error, ErrorClass, Result, error};
use crate::{Mpi, lock};

/// The most bytes in a port name. With its terminator it fills C's `MPI_MAX_PORT_NAME`.
pub const MAX_PORT_NAME: usize = 1023;

/// Its number is the version of the name and of the handshake.
const PREFIX: &str = "headway1-";
const CHECKSUM: usize = 4;

pub(super) type Secret = [u8; 16];

/// What a port name holds.
#[derive(Serialize, Deserialize)]
pub(super) struct Address {
    pub secret: Secret,
    pub context: u32,
    pub introduction: Vec<u8>,
}

impl Address {
    fn name(&self) -> String {
        let bytes = postcard::to_stdvec(self).expect("a vector has room for any address");
        PREFIX.to_owned() + &URL_SAFE_NO_PAD.encode([&Sha256::digest(&bytes)[..CHECKSUM], &bytes].concat())
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let read = || {
            let bytes = URL_SAFE_NO_PAD.decode(name.trim().strip_prefix(PREFIX)?).ok()?;
            let (checksum, bytes) = bytes.split_at_checked(CHECKSUM)?;
            postcard::from_bytes(bytes).ok().filter(|_| Sha256::digest(bytes).starts_with(checksum))
        };
        // The message leaves the name out: most of a damaged one is still a secret.
        read().ok_or_else(|| {
            error!(Port, "this is not a port name, or not all of one; one starts with {PREFIX:?}")
        })
    }
}

/// An open port: where accepts and clients meet.
pub(super) type Port = Watched<Hall>;

#[derive(Default)]
pub(super) struct Hall {
    pub is_closed: bool,
    /// The clients that have knocked and still wait.
    pub clients: usize,
    /// The numbers of the accepts that wait, oldest first.
    pub accepts: VecDeque<u64>,
    pub accepts_ever: u64,
    /// The clients that are bound to an accept which has yet to pick them up.
    pub matches: HashMap<u64, Client>,
}

fn close(port: &Port) {
    port.change(|hall| hall.is_closed = true);
}

type Open = Arc<Mutex<HashMap<Secret, Arc<Port>>>>;

/// The ports of a process.
#[derive(Default)]
pub(crate) struct Ports {
    /// The context that clients knock on, from the first port on.
    door: Mutex<Option<u32>>,
    open: Open,
}

impl Ports {
    pub(super) fn open(&self, engine: &Arc<Engine>) -> Result<OwnPort> {
        let (introduction, context) = (engine.introduction()?, self.door(engine)?);
        let mut secret = Secret::default();
        rustix::io::retry_on_intr(|| {
            rustix::rand::getrandom(&mut secret, rustix::rand::GetRandomFlags::empty())
        })
        .map_err(|why| error!(Other, "cannot make a port's secret: {why}"))?;
        let name = Address { secret, context, introduction }.name();
        if name.len() > MAX_PORT_NAME {
            return Err(error!(Port, "this host's addresses do not fit a port name; set HEADWAY_INTERFACE"));
        }
        let port = Arc::<Port>::default();
        lock(&self.open).insert(secret, port.clone());
        Ok(OwnPort { name, port, entry: Some((self.open.clone(), secret)) })
    }

    fn door(&self, engine: &Arc<Engine>) -> Result<u32> {
        let mut door = lock(&self.door);
        if let Some(id) = *door {
            return Ok(id);
        }
        let reserved = engine.reserve_context()?;
        let (id, context) = (reserved.id(), reserved.bind(0, Arc::default()).internal);
        context.set_name("the ports of this rank");
        in_background(engine, answer_knocks(context, self.open.clone()))?;
        Ok(*door.insert(id))
    }

    pub(super) fn find(&self, name: &str) -> Result<Arc<Port>> {
        let secret = name.parse::<Address>()?.secret;
        lock(&self.open).get(&secret).cloned().ok_or_else(not_open)
    }

    pub(super) fn close(&self, name: &str) -> Result {
        let secret = name.parse::<Address>()?.secret;
        let port = lock(&self.open).remove(&secret);
        port.map(|port| close(&port)).ok_or_else(not_open)
    }
}

fn not_open() -> Error {
    error!(Port, "the port has been closed, or was opened by another process")
}

/// Runs until the engine stops.
async fn answer_knocks(door: Context, open: Open) {
    loop {
        match letter::receive::<Knock>(&door, None, 0).await {
            Ok(knock) => {
                let port = lock(&open).get(&knock.secret).cloned();
                let _ = in_background(door.engine(), handshake::attend(door.engine().clone(), knock, port));
            }
            Err(why) if [ErrorClass::Other, ErrorClass::NoMemory].contains(&why.class()) => break,
            Err(_garbled) => {}
        }
    }
    let ports = std::mem::take(&mut *lock(&open));
    ports.values().for_each(|port| close(port));
}

/// A port that is closed when this is dropped.
pub(super) struct OwnPort {
    pub name: String,
    pub port: Arc<Port>,
    entry: Option<(Open, Secret)>,
}

impl OwnPort {
    /// Leaves the port open until it is closed by name.
    pub fn keep(mut self) -> String {
        self.entry = None;
        std::mem::take(&mut self.name)
    }
}

impl Drop for OwnPort {
    fn drop(&mut self) {
        if let Some((open, secret)) = &self.entry {
            lock(open).remove(secret);
            close(&self.port);
        }
    }
}

impl Mpi {
    /// Opens a port to [accept](crate::Communicator::accept) on, and returns its name. It never waits.
    ///
    /// The name is one word of ASCII. It holds a secret: whoever has it is trusted like a rank of this job.
    pub fn open_port(&self) -> Result<String> {
        Ok(self.world().process().ports.open(self.engine())?.keep())
    }

    /// Closes a port of this process. The accepts and clients that wait on it fail. It never waits.
    pub fn close_port(&self, port: &str) -> Result {
        self.world().process().ports.close(port)
    }
}
