//! The ports of a process.
//!
//! They share one context, where a task answers every knock. So a client learns at once that a port is closed,
//! and a port that nobody knocks on costs nothing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures_lite::future::or;
use headway_engine::{Context, Engine};
use headway_transport::Place;

use super::address::{Address, MAX_PORT_NAME, Secret};
use super::control;
use super::handshake::{self, Knock, Port};
use super::queue::Queue;
use super::work::in_background;
use crate::error::{Error, ErrorClass, Result, error};
use crate::lock;

fn close(port: &Port) {
    port.change(Queue::close);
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
    /// Opens a port for clients anywhere.
    pub(super) fn open(&self, engine: &Arc<Engine>) -> Result<OwnPort> {
        self.open_for(engine, None, None)
    }

    /// Opens a port whose clients' roots are all at `audience`, for a group that is all at `place`.
    pub(super) fn open_for(
        &self,
        engine: &Arc<Engine>,
        audience: Option<Place>,
        place: Option<Place>,
    ) -> Result<OwnPort> {
        let (introduction, context) = (engine.introduction(audience)?, self.door(engine)?);
        let mut secret = Secret::default();
        rustix::io::retry_on_intr(|| {
            rustix::rand::getrandom(&mut secret, rustix::rand::GetRandomFlags::empty())
        })
        .map_err(|why| error!(Other, "cannot make a port's secret: {why}"))?;
        let name = Address { secret, context, introduction, place }.name();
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
        let (id, context) = (reserved.id(), reserved.bind(0, Default::default()).internal);
        context.set_name("the ports of this rank");
        let shortages = report_shortages(engine.clone(), self.open.clone());
        in_background(engine, or(answer_knocks(context, self.open.clone()), shortages))?;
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
        match control::receive::<Knock>(&door, None, 0).await {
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

/// A client that this process has no descriptor for cannot even say which port it wants, so all ports are told.
async fn report_shortages(engine: Arc<Engine>, open: Open) {
    loop {
        let why = error!(Other, "a client has been turned away: {}", engine.turned_away().await);
        let ports: Vec<_> = lock(&open).values().cloned().collect();
        ports.iter().for_each(|port| port.change(|queue| queue.shortage = Some(why.clone())));
    }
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
