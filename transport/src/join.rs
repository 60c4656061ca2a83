//! Start-up: which transports a rank opens.

use std::sync::Arc;

use headway_settings::{Settings, TransportKind};
use serde::{Deserialize, Serialize};

use crate::directory::host_name;
use crate::host::{Host, Neighbourhood};
use crate::shm::{self, Segment, Shm, Socket};
use crate::tcp::Tcp;
use crate::{Card, Directory, Error, Network, Peer, Roster, Secret, Transport, fallback, random, verbs};

/// What rank 0 draws for its job.
#[derive(Serialize, Deserialize)]
struct JobKeys {
    job: u64,
    secret: Secret,
}

const JOB_KEYS: &str = "job";

/// The transports between hosts, opened.
struct Others {
    transports: Vec<Box<dyn Transport>>,
    card: Card,
    /// Why verbs is not among them, if it was tried.
    no_verbs: Option<Error>,
}

impl Network {
    /// Opens this rank's transports. All ranks of the job call it together.
    pub fn join(roster: Arc<dyn Roster>, settings: &Settings) -> Result<Self, Error> {
        let (me, size) = (roster.rank(), roster.size());
        let barrier = || if size > 1 { roster.barrier() } else { Ok(()) };
        let socket = Socket::open()?;
        let own_ticket = socket.ticket()?;
        let mut host = Host::report(&*roster, own_ticket)?;
        let (one_host, is_first) = (host.ranks.len() == size as usize, host.is_first());
        let only_shm = settings.transport == Some(TransportKind::Shm);
        if only_shm && !one_host {
            return Err(Error("HEADWAY_TRANSPORT=shm cannot join several hosts: unset it".into()));
        }
        let wants_shm = only_shm || settings.transport.is_none();
        // Made now, so that a failure is told by this rank alone while the others wait at the barrier.
        let segment = (is_first && wants_shm).then(|| Segment::create(host.ranks.len())).transpose()?;
        let mut keys = JobKeys { job: random()?, secret: random()? };
        if me == 0 && size > 1 {
            roster.publish(JOB_KEYS, &keys)?;
        }
        barrier()?;

        if me != 0 {
            keys = roster.look_up(JOB_KEYS)?;
        }
        let directory = Arc::new(Directory::new(roster.clone(), keys.job, keys.secret));
        let publish = |loopback_only| {
            let others = Others::open(&directory, settings, loopback_only)?;
            others.card.publish(&*roster).map(|()| others)
        };
        host.survey()?;
        let mut others = (!one_host).then(|| publish(false)).transpose()?;
        barrier()?;

        let Neighbourhood { neighbours, apart, ticket } = host.neighbourhood()?;
        if only_shm && !apart.is_empty() {
            return Err(Error(
                "HEADWAY_TRANSPORT=shm cannot join several network namespaces: unset it".into(),
            ));
        }
        let (sharers, ticket) = if wants_shm { (neighbours, ticket) } else { (vec![Peer(me)], own_ticket) };
        let needs_others = sharers.len() < size as usize || settings.transport == Some(TransportKind::Verbs);
        let mut network =
            Self::new(Shm::open(socket, segment, sharers, Peer(me), ticket)?, directory.clone());
        network.card.host = host_name();
        // On one host, only the survey tells where to listen, and whether at all.
        if one_host && needs_others {
            others = Some(publish(apart.is_empty())?);
            barrier()?;
        }
        directory.set_apart(apart);
        if let Some(others) = others {
            if settings.transport.is_none() && is_first {
                fallback::tell(&*roster, &others.card, others.no_verbs.as_ref());
            }
            network.adopt(others)?;
        }
        Ok(network)
    }

    fn adopt(&mut self, others: Others) -> Result<(), Error> {
        self.card = Card { shm: std::mem::take(&mut self.card.shm), ..others.card };
        others.transports.into_iter().try_for_each(|transport| self.add(transport))
    }

    /// Makes sure that the transports between hosts are open, and listen beyond loopback unless `loopback_only`.
    pub(crate) fn listen(&mut self, settings: &Settings, loopback_only: bool) -> Result<(), Error> {
        if self.others.is_empty() {
            return self.adopt(Others::open(self.directory(), settings, loopback_only)?);
        }
        let addresses = [&mut self.card.verbs, &mut self.card.tcp].into_iter().filter(|it| !it.is_empty());
        for (transport, address) in self.others.iter_mut().zip(addresses).filter(|_| !loopback_only) {
            transport.listen_everywhere(settings)?;
            *address = transport.address();
        }
        Ok(())
    }
}

impl Others {
    fn open(directory: &Arc<Directory>, settings: &Settings, loopback_only: bool) -> Result<Self, Error> {
        let (mut transports, mut no_verbs) = (Vec::new(), None);
        let only_verbs = settings.transport == Some(TransportKind::Verbs);
        let mut card =
            Card { host: host_name(), has_rdma_device: fallback::host_has_device(), ..Default::default() };
        if only_verbs || settings.transport.is_none() {
            match verbs::open(directory, settings, loopback_only) {
                Ok(verbs) => {
                    card.verbs = verbs.address();
                    transports.push(verbs);
                }
                Err(why) if only_verbs => {
                    return Err(Error(format!("cannot use verbs on {}: {why}", card.host)));
                }
                Err(why) => no_verbs = Some(why),
            }
        }
        if !only_verbs {
            let tcp = Tcp::new(directory.clone(), settings, loopback_only)?;
            card.tcp = tcp.address();
            transports.push(Box::new(tcp));
        }
        Ok(Self { transports, card, no_verbs })
    }
}

/// Each transport's name, with lines on how it works on this host, or why it does not.
pub fn describe(settings: &Settings) -> Vec<(&'static str, Vec<String>)> {
    vec![
        ("shm", shm::describe(settings)),
        ("tcp", Tcp::describe(settings)),
        ("verbs", verbs::describe(settings)),
    ]
}
