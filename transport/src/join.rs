//! Start-up: which transports a rank opens, and which one it uses for each peer.

use std::sync::Arc;

use headway_settings::{Settings, TransportKind};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::directory::host_name;
use crate::network::Router;
use crate::shm::{self, Opening};
use crate::tcp::Tcp;
use crate::{Card, Directory, Error, Network, Peer, Roster, Secret, Transport, fallback, random, verbs};

/// What rank 0 draws for its job.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct JobKeys {
    job: u64,
    secret: Secret,
}

const JOB_KEYS: &str = "job";

impl Network {
    /// Opens this rank's transports. All ranks of the job call it together.
    pub fn join(roster: Arc<dyn Roster>, settings: &Settings) -> Result<Self, Error> {
        let (me, size) = (roster.rank(), roster.size());
        let neighbours: Vec<_> =
            (0..size).filter(|&rank| roster.host_of(rank) == roster.host_of(me)).map(Peer).collect();
        let one_host = neighbours.len() == size as usize;
        let first_on_host = neighbours.first() == Some(&Peer(me));
        let sharers = match settings.transport {
            Some(TransportKind::Shm) if !one_host => {
                return Err(Error("HEADWAY_TRANSPORT=shm cannot join several hosts: unset it".into()));
            }
            None | Some(TransportKind::Shm) => neighbours,
            Some(_) => vec![Peer(me)],
        };
        let needs_network = sharers.len() < size as usize || settings.transport == Some(TransportKind::Verbs);

        let opening = Opening::begin(&*roster, sharers)?;
        let mut keys: JobKeys = random()?;
        if size > 1 {
            if me == 0 {
                roster.put(JOB_KEYS, keys.as_bytes())?;
            }
            roster.barrier()?;
            keys = JobKeys::read_from_bytes(&roster.get(JOB_KEYS)?)
                .map_err(|_| Error("all ranks must use the same version of Headway".into()))?;
        }
        let shm = opening.finish(&*roster)?;

        let directory = Arc::new(Directory::new(roster.clone(), keys.job, keys.secret));

        let mut network =
            Self::new(shm, directory.clone(), router(directory.clone(), Vec::new(), Vec::new()));
        network.card.host = host_name();
        if needs_network {
            let no_verbs = network.open_others(settings, one_host)?;
            network.card.publish(&*roster)?;
            roster.barrier()?;
            if settings.transport.is_none() && first_on_host {
                fallback::tell(&directory, &network.card, no_verbs.as_ref());
            }
        }
        Ok(network)
    }

    /// Opens the transports between hosts. Tells why verbs is not among them, if it was tried.
    pub(crate) fn open_others(
        &mut self,
        settings: &Settings,
        one_host: bool,
    ) -> Result<Option<Error>, Error> {
        let directory = self.directory().clone();
        let (others, no_verbs) = open_others(&directory, settings, one_host, &mut self.card)?;
        let kinds = others.iter().map(|(kind, _)| *kind).collect();
        others.into_iter().try_for_each(|(_, transport)| self.add(transport))?;
        self.router = router(directory, self.card.verbs.clone(), kinds);
        Ok(no_verbs)
    }
}

type Other = (TransportKind, Box<dyn Transport>);

/// Opens the transports between hosts, best first, and writes their addresses on `card`.
/// Also tells why verbs is not among them, if it was tried.
fn open_others(
    directory: &Arc<Directory>,
    settings: &Settings,
    one_host: bool,
    card: &mut Card,
) -> Result<(Vec<Other>, Option<Error>), Error> {
    let (mut others, mut no_verbs): (Vec<Other>, _) = (Vec::new(), None);
    let only_verbs = settings.transport == Some(TransportKind::Verbs);
    card.has_rdma_device = fallback::host_has_device();
    if only_verbs || settings.transport.is_none() {
        match verbs::open(directory, settings, one_host) {
            Ok(verbs) => {
                card.verbs = verbs.address();
                others.push((TransportKind::Verbs, verbs));
            }
            Err(why) if only_verbs => return Err(Error(format!("cannot use verbs on {}: {why}", card.host))),
            Err(why) => no_verbs = Some(why),
        }
    }
    if !only_verbs {
        let tcp = Tcp::new(directory.clone(), settings, one_host)?;
        card.tcp = tcp.address();
        others.push((TransportKind::Tcp, Box::new(tcp)));
    }
    Ok((others, no_verbs))
}

/// Each transport's name, with lines on how it works on this host, or why it does not.
pub fn describe(settings: &Settings) -> Vec<(&'static str, Vec<String>)> {
    vec![
        ("shm", shm::describe(settings)),
        ("tcp", Tcp::describe(settings)),
        ("verbs", verbs::describe(settings)),
    ]
}

/// Chooses the best of `kinds` that the peer has too.
fn router(directory: Arc<Directory>, verbs_address: Vec<u8>, kinds: Vec<TransportKind>) -> Router {
    Box::new(move |peer| {
        let card = directory.card(peer)?;
        let offers = |kind: &TransportKind| match kind {
            // With no other choice, verbs itself says why it cannot reach the peer.
            TransportKind::Verbs => kinds.len() == 1 || verbs::joins(&verbs_address, &card.verbs).is_ok(),
            TransportKind::Tcp => !card.tcp.is_empty(),
            TransportKind::Shm => false,
        };
        let none =
            || Error("it has no transport in common with this rank: set HEADWAY_TRANSPORT alike".into());
        kinds.iter().position(offers).ok_or_else(none)
    })
}
