//! A job whose ranks are threads of one process, for tests and benchmarks.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Barrier, Mutex, PoisonError};

use crate::{Error, Roster};

struct Job {
    number: u64,
    hosts: Vec<u32>,
    values: Mutex<HashMap<String, Vec<u8>>>,
    barrier: Barrier,
}

/// One rank's view of a job inside this process.
pub struct LocalRoster {
    rank: u32,
    job: Arc<Job>,
}

impl LocalRoster {
    /// The rosters of a job whose ranks are said to be on these `hosts`.
    pub fn job(hosts: Vec<u32>) -> Vec<Arc<dyn Roster>> {
        let (number, size) = (RandomState::new().hash_one(std::process::id()), hosts.len());
        let job = Arc::new(Job { number, hosts, values: Mutex::default(), barrier: Barrier::new(size) });
        (0..size as u32).map(|rank| Arc::new(Self { rank, job: job.clone() }) as Arc<dyn Roster>).collect()
    }
}

impl Roster for LocalRoster {
    fn job(&self) -> u64 {
        self.job.number
    }

    fn rank(&self) -> u32 {
        self.rank
    }

    fn size(&self) -> u32 {
        self.job.hosts.len() as u32
    }

    fn host_of(&self, rank: u32) -> u32 {
        self.job.hosts[rank as usize]
    }

    fn put(&self, key: &str, value: &[u8]) -> Result<(), Error> {
        self.job.values.lock().unwrap_or_else(PoisonError::into_inner).insert(key.into(), value.into());
        Ok(())
    }

    fn barrier(&self) -> Result<(), Error> {
        self.job.barrier.wait();
        Ok(())
    }

    fn get(&self, key: &str) -> Result<Vec<u8>, Error> {
        let values = self.job.values.lock().unwrap_or_else(PoisonError::into_inner);
        values.get(key).cloned().ok_or_else(|| Error(format!("no rank has published {key}")))
    }
}
