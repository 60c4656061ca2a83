//! Start-up: which transports a rank opens.
//!
//! A rank [opens](Network::open) them with no help from the others, some of which may never start. If all do,
//! they [assemble](Assembly::attend), which tells who cannot share memory and passes the cards round.

use std::sync::Arc;

use headway_settings::{Settings, TransportKind};

use crate::directory::host_name;
use crate::shm::{self, Handout, Shm, Socket};
use crate::tcp::Tcp;
use crate::{Card, Directory, Error, Network, Peer, Roster, Transport, fallback, random, verbs};

/// The transports between hosts, opened.
struct Others {
    transports: Vec<Box<dyn Transport>>,
    card: Card,
    /// Why verbs is not among them, if it was tried.
    no_verbs: Option<Error>,
}

/// What is left of a rank's start-up once its transports are open.
pub struct Assembly {
    roster: Arc<dyn Roster>,
    settings: Settings,
    handout: Handout,
    /// The job's ranks on this host, in order.
    ranks: Vec<Peer>,
    /// This rank's card, if some peer needs it.
    card: Option<Card>,
    no_verbs: Option<Error>,
}

/// See [`Assembly::notice`].
pub struct Notice {
    roster: Arc<dyn Roster>,
    card: Option<Card>,
}

impl Notice {
    /// Gives it to the launcher.
    pub fn post(self) -> Result<(), Error> {
        self.card.map_or(Ok(()), |card| card.post(&*self.roster))
    }
}

/// Something to do with the network, wherever that is kept by now.
pub type Step<'a> = &'a mut dyn FnMut(&mut Network) -> Result<(), Error>;

impl Assembly {
    /// What lets the ranks that have started reach this one, whether or not the others ever start.
    pub fn notice(&self) -> Notice {
        Notice { roster: self.roster.clone(), card: self.card.clone() }
    }

    /// Waits for all ranks of the job. It gives `take` the steps that need the network, none of which blocks.
    pub fn attend(self, mut take: impl FnMut(Step) -> Result<(), Error>) -> Result<(), Error> {
        let Self { roster, settings, handout, ranks, mut card, no_verbs } = self;
        let barrier = || if roster.size() > 1 { roster.barrier() } else { Ok(()) };
        let one_host = ranks.len() == roster.size() as usize;
        card.iter().filter(|_| !one_host).try_for_each(|card| card.publish(&*roster))?;
        barrier()?;

        let apart = Vec::from_iter(handout.finish(ranks.len())?.into_iter().map(|index| ranks[index]));
        let is_split = !apart.is_empty();
        if is_split && settings.transport == Some(TransportKind::Shm) {
            return Err(Error(
                "HEADWAY_TRANSPORT=shm cannot join several network namespaces: unset it".into(),
            ));
        }
        take(&mut |network| {
            network.directory().set_apart(apart.clone());
            // On one host, only now is it known whether to listen beyond loopback.
            if one_host && is_split {
                network.listen(&settings, false)?;
                card = Some(network.card.clone());
            }
            Ok(())
        })?;
        let Some(card) = card else { return Ok(()) };
        if one_host {
            card.publish(&*roster)?;
            barrier()?;
        }
        if settings.transport.is_none() && ranks[0] == Peer(roster.rank()) {
            fallback::tell(&*roster, &card, no_verbs.as_ref());
        }
        Ok(())
    }
}

impl Network {
    /// Opens this rank's transports and attends the assembly. All ranks of the job call it together.
    pub fn join(roster: Arc<dyn Roster>, settings: &Settings) -> Result<Self, Error> {
        let (mut network, assembly) = Self::open(roster, settings)?;
        assembly.attend(|step| step(&mut network))?;
        Ok(network)
    }

    /// Opens this rank's transports, and waits for no other rank.
    pub fn open(roster: Arc<dyn Roster>, settings: &Settings) -> Result<(Self, Assembly), Error> {
        let ranks = Vec::from_iter(roster.ranks_here().into_iter().map(Peer));
        let one_host = ranks.len() == roster.size() as usize;
        let only_shm = settings.transport == Some(TransportKind::Shm);
        if only_shm && !one_host {
            return Err(Error("HEADWAY_TRANSPORT=shm cannot join several hosts: unset it".into()));
        }
        if ranks.len() > shm::MAX_WRITERS {
            return Err(Error(format!(
                "{} ranks on one host: the limit is {}",
                ranks.len(),
                shm::MAX_WRITERS
            )));
        }
        let index = ranks.binary_search(&Peer(roster.rank())).expect("a rank is on its own host");
        // A launcher may take one machine for several hosts, and each has a segment of its own.
        let name = roster.job() ^ u64::from(ranks[0].0);
        let (handout, segment) = Handout::join(name, ranks.len(), index, roster.is_crowded())?;
        let directory = Arc::new(Directory::new(roster.clone(), roster.job(), random()?));
        directory.set_crowded(one_host && handout.is_crowded()?);
        let mut network =
            Self::new(Shm::open(segment, Socket::open()?, ranks.clone(), index)?, directory.clone());
        network.shm.is_wanted = only_shm || settings.transport.is_none();
        network.card = bare_card(&directory);

        let (mut card, mut no_verbs) = (None, None);
        let has_shm_for_all = one_host && (network.shm.is_wanted || ranks.len() == 1);
        if !has_shm_for_all || settings.transport == Some(TransportKind::Verbs) {
            let mut others = Others::open(&directory, settings, one_host)?;
            (card, no_verbs) = (Some(others.card.clone()), others.no_verbs.take());
            network.adopt(others)?;
        }
        let settings = settings.clone();
        Ok((network, Assembly { roster, settings, handout, ranks, card, no_verbs }))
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

/// This rank's card before it has any address.
fn bare_card(directory: &Directory) -> Card {
    Card { host: host_name(), secret: directory.secret(), ..Card::default() }
}

impl Others {
    fn open(directory: &Arc<Directory>, settings: &Settings, loopback_only: bool) -> Result<Self, Error> {
        let (mut transports, mut no_verbs) = (Vec::new(), None);
        let only_verbs = settings.transport == Some(TransportKind::Verbs);
        let mut card = bare_card(directory);
        card.has_rdma_device = fallback::host_has_device();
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
