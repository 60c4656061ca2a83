//! A launcher that takes its time to give out addresses holds up nobody.

use std::sync::{Arc, RwLock};

use headway_settings::Settings;
use headway_transport::{Error, LocalRoster, Network, NoRoom, Roster};

use crate::rank::run;

/// It answers no look-up while the lock is held for writing.
struct Slow(Arc<dyn Roster>, Arc<RwLock<()>>);

impl Roster for Slow {
    fn job(&self) -> u64 {
        self.0.job()
    }

    fn rank(&self) -> u32 {
        self.0.rank()
    }

    fn size(&self) -> u32 {
        self.0.size()
    }

    fn host_of(&self, rank: u32) -> u32 {
        self.0.host_of(rank)
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        self.0.put(key, value)
    }

    fn barrier(&self) -> Result<(), Error> {
        self.0.barrier()
    }

    fn get(&self, key: &str) -> Result<Vec<u8>, Error> {
        // Were this the rank's own thread, which holds the lock, it would wait for ever.
        assert!(self.1.try_read().is_ok() || std::thread::current().name() == Some("headway-lookup"));
        let _open = self.1.read();
        self.0.get(key)
    }
}

/// Ranks 0 and 1 share a host. Rank 2 is reached by tcp, or by verbs where there is a device.
#[test]
fn the_first_send_to_another_host_waits_for_no_launcher() {
    let mut settings = Settings::from_env().unwrap();
    (settings.transport, settings.interface) = (None, Some("127.0.0.1".into()));
    let locks: [Arc<RwLock<()>>; 3] = Default::default();
    let networks = std::thread::scope(|scope| {
        let rosters = LocalRoster::job(vec![0, 0, 1]).into_iter().zip(locks.clone());
        let join =
            |(roster, lock)| scope.spawn(|| Network::join(Arc::new(Slow(roster, lock)), &settings).unwrap());
        Vec::from_iter(rosters.map(join)).into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    run(networks, |mut rank| {
        if rank.me == 0 {
            let closed = locks[0].write();
            assert_eq!(rank.try_send(2, b"far"), Err(NoRoom::Connecting));
            rank.send(1, b"near");
            assert_eq!(rank.receive(), (1, b"near".to_vec()));
            assert_eq!(rank.try_send(2, b"far"), Err(NoRoom::Connecting));
            drop(closed);
            rank.send(2, b"far");
            assert_eq!(rank.receive(), (2, b"far".to_vec()));
        } else {
            let (peer, frame) = rank.receive();
            rank.send(peer, &frame);
        }
        rank.close();
    });
}
