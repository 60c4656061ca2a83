//! Publishing port names. Each request has a thread of its own for the store, so a slow one delays no other.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_lite::future::or;
use headway_engine::Engine;

use super::address::MAX_PORT_NAME;
use super::condition::{Condition, Flag};
use super::store::{Entry, Store};
use super::work::{Deadline, Stop, Work};
use crate::error::{Error, ErrorClass, Result, error};
use crate::{Mpi, Request, lock};

/// How often a look-up that waits for a name looks.
const LOOK: Duration = Duration::from_millis(20);

/// What a request and its thread share.
struct Errand<T> {
    outcome: Option<Result<T>>,
    /// The thread has gone too far for a cancel.
    is_committed: bool,
    /// The request has ended, so whatever the thread makes is dropped.
    is_abandoned: bool,
}

impl<T> Default for Errand<T> {
    fn default() -> Self {
        Self { outcome: None, is_committed: false, is_abandoned: false }
    }
}

/// Runs `body` on a new thread, and waits for it until `deadline` or a cancel that is in time.
async fn run_errand<T: Send + 'static>(
    engine: &Arc<Engine>,
    cancel: &Flag,
    deadline: Deadline,
    body: impl FnOnce(&Condition<Errand<T>>) -> Result<T> + Send + 'static,
) -> Result<T, Stop> {
    let errand = Arc::<Condition<Errand<T>>>::default();
    let shared = errand.clone();
    let work = move || {
        let mut outcome = Some(body(&shared));
        shared.change(|errand| errand.outcome = outcome.take_if(|_| !errand.is_abandoned));
    };
    headway_engine::spawn_thread("headway-names", work)
        .map_err(|why| error!(NoMemory, "cannot start a thread: {why}"))?;
    let cancelled = async {
        cancel.raised().await;
        if errand.change(|errand| {
            errand.is_abandoned = !errand.is_committed;
            errand.is_committed
        }) {
            std::future::pending::<()>().await;
        }
        Stop::Cancelled
    };
    let done = async {
        errand.until(|errand| errand.outcome.is_some()).await;
        Stop::TimedOut
    };
    let unless_done = or(or(cancelled, done), deadline.with_grace().passed(engine)).await;
    let outcome = errand.change(|errand| {
        errand.is_abandoned = true;
        errand.outcome.take()
    });
    Ok(outcome.ok_or(unless_done)??)
}

fn failed(class: ErrorClass, to: &str, service: &str, store: &Store, why: io::Error) -> Error {
    let why = headway_transport::Error::from(why);
    Error::new(class, format_args!("cannot {to} {service:?} in {}: {why}", store.directory().display()))
}

impl Mpi {
    /// Publishes `port` as `service`, which is any text, until it is unpublished or MPI stops here. It is
    /// an error if a running process has published that name.
    ///
    /// ```
    /// let mpi = headway_mpi::init()?;
    /// let (service, port) = (format!("ocean/{}", std::process::id()), mpi.open_port()?);
    /// mpi.publish(&service, &port, None)?;
    /// assert_eq!(mpi.look_up(&service, None)?, port);
    /// mpi.unpublish(&service, &port, None)?;
    /// # Ok::<(), headway_mpi::Error>(())
    /// ```
    pub fn publish(&self, service: &str, port: &str, timeout: Option<Duration>) -> Result {
        self.start_publish(service, port, timeout)?.wait()
    }

    /// Starts [`publish`](Self::publish). If it is cancelled, the name never shows.
    pub fn start_publish(&self, service: &str, port: &str, timeout: Option<Duration>) -> Result<Request<()>> {
        self.publishing(service, port, timeout).start()
    }

    /// The port that is published as `service`. With a `timeout`, it waits that long for the name to appear.
    pub fn look_up(&self, service: &str, timeout: Option<Duration>) -> Result<String> {
        self.start_look_up(service, timeout)?.wait()
    }

    /// Starts [`look_up`](Self::look_up).
    pub fn start_look_up(&self, service: &str, timeout: Option<Duration>) -> Result<Request<String>> {
        self.looking_up(service, timeout).start()
    }

    /// Withdraws a name that this process has published with `port`.
    pub fn unpublish(&self, service: &str, port: &str, timeout: Option<Duration>) -> Result {
        self.start_unpublish(service, port, timeout)?.wait()
    }

    /// Starts [`unpublish`](Self::unpublish), which cannot be cancelled.
    pub fn start_unpublish(
        &self,
        service: &str,
        port: &str,
        timeout: Option<Duration>,
    ) -> Result<Request<()>> {
        self.unpublishing(service, port, timeout).start()
    }

    fn store(&self) -> Store {
        Store::new(self.engine().settings().name_dir)
    }

    pub(crate) fn publishing(&self, service: &str, port: &str, timeout: Option<Duration>) -> Work<()> {
        let (process, store) = (self.world().process().clone(), self.store());
        let late = error!(Service, "publishing {service:?} in {} timed out", store.directory().display());
        let (name, deadline) = ((service.to_owned(), port.to_owned()), Deadline::after(timeout));
        let work = Work::new(self.engine(), |cancel| async move {
            let (service, port) = name.clone();
            if port.len() > MAX_PORT_NAME {
                return Err(error!(
                    Port,
                    "a port name has at most {MAX_PORT_NAME} bytes, not {}",
                    port.len()
                )
                .into());
            }
            let entry = run_errand(&process.engine, &cancel, deadline, move |errand| {
                let commit = |errand: &mut Errand<Entry>| {
                    errand.is_committed = !errand.is_abandoned;
                    errand.is_committed
                };
                let published = store.publish(&service, &port, || errand.change(commit));
                published.map_err(|why| failed(ErrorClass::Service, "publish", &service, &store, why))
            });
            let entry = entry.await?;
            // An earlier entry can be here only if its file was removed by hand, and the path is the new one's.
            let earlier = lock(&process.published.0).insert(name.0, (name.1, entry));
            earlier.into_iter().for_each(|(_, entry)| entry.disown());
            Ok(())
        });
        work.timing_out_with(late)
    }

    pub(crate) fn looking_up(&self, service: &str, timeout: Option<Duration>) -> Work<String> {
        let (engine, store, service) = (self.engine().clone(), self.store(), service.to_owned());
        let absent =
            error!(Name, "no running process has published {service:?} in {}", store.directory().display());
        let (start, deadline, late) = (Instant::now(), Deadline::after(timeout), absent.clone());
        let look = move |errand: &Condition<Errand<String>>| loop {
            let found = store.look_up(&service);
            if let Some(port) =
                found.map_err(|why| failed(ErrorClass::Name, "look up", &service, &store, why))?
            {
                return Ok(port);
            }
            let left = timeout.unwrap_or_default().saturating_sub(start.elapsed());
            if left.is_zero() || errand.read(|errand| errand.is_abandoned) {
                return Err(absent);
            }
            std::thread::sleep(left.min(LOOK));
        };
        Work::new(self.engine(), |cancel| async move { run_errand(&engine, &cancel, deadline, look).await })
            .timing_out_with(late)
    }

    pub(crate) fn unpublishing(&self, service: &str, port: &str, timeout: Option<Duration>) -> Work<()> {
        let (engine, store, service) = (self.engine().clone(), self.store(), service.to_owned());
        let late = error!(Service, "unpublishing {service:?} in {} timed out", store.directory().display());
        let entry = {
            let mut published = lock(&self.world().process().published.0);
            let is_own = published.get(&service).is_some_and(|(known, _)| known.trim() == port.trim());
            is_own.then(|| published.remove(&service)).flatten()
        };
        let Some((_, mut entry)) = entry else {
            let why = error!(Service, "this process has not published {service:?} with that port");
            return Work::done(&engine, Err(why));
        };
        let remove = move |_: &Condition<Errand<()>>| {
            entry.remove().map_err(|why| failed(ErrorClass::Service, "unpublish", &service, &store, why))
        };
        let deadline = Deadline::after(timeout);
        Work::new(
            self.engine(),
            |_| async move { run_errand(&engine, &Flag::default(), deadline, remove).await },
        )
        .timing_out_with(late)
    }
}
