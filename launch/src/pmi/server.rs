//! The launcher's side of PMI 1.1, for the ranks of one `MPI_COMM_WORLD`. It does no I/O.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::{Line, MAPPING_KEY, MAX_LINE, OWN_LAUNCHER, PARENT_KEY};

/// What the launcher must do about a request.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    /// Send this line to the rank that asked.
    Reply(String),
    /// Send this line to every rank.
    ReplyToAll(&'static str),
    /// Nothing yet.
    Wait,
    /// Carry the output of a rank that this one spawns, whose pipes came with the request.
    Carry { spawned: u32 },
    /// End the job.
    Abort { code: i32, reason: String },
    /// End the job, because the request is not PMI.
    Garbled,
}

/// How far a rank has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Started,
    Initialised,
    InBarrier,
    Finalized,
}

pub(crate) struct Server {
    pub(crate) universe: Option<u32>,
    /// For each rank, the number of its program and its stage.
    ranks: Vec<(usize, Stage)>,
    in_barrier: usize,
    /// Ranks find each other by it, so no other job has it.
    name: u64,
    store: HashMap<String, String>,
}

impl Server {
    /// Serves one rank for each of `appnums`, all on one host.
    pub(crate) fn new(appnums: impl Iterator<Item = usize>) -> Self {
        let ranks = Vec::from_iter(appnums.map(|appnum| (appnum, Stage::Started)));
        let store = HashMap::from([(MAPPING_KEY.to_owned(), format!("(vector,(0,1,{}))", ranks.len()))]);
        Self {
            ranks,
            in_barrier: 0,
            name: RandomState::new().hash_one(std::process::id()),
            store,
            universe: None,
        }
    }

    /// Makes these the ranks of a spawn, which can ask for `greeting`.
    pub(crate) fn set_parent(&mut self, greeting: &[u8]) {
        self.store.insert(PARENT_KEY.to_owned(), hex::encode(greeting));
    }

    pub(crate) fn is_spawned(&self) -> bool {
        self.store.contains_key(PARENT_KEY)
    }

    pub(crate) fn stage(&self, rank: usize) -> Stage {
        self.ranks[rank].1
    }

    /// Whether some rank waits for all the others.
    pub(crate) fn barrier_is_open(&self) -> bool {
        self.in_barrier > 0
    }

    pub(crate) fn answer(&mut self, rank: usize, request: &Line) -> Answer {
        let size = self.universe.map_or(-1, i64::from);
        let (appnum, stage) = &mut self.ranks[rank];
        Answer::Reply(match (request.command(), *stage, request.get("key")) {
            ("init", Stage::Started | Stage::Finalized, _) => {
                *stage = Stage::Initialised;
                let (word, name) = OWN_LAUNCHER;
                format!("cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1 {word}={name}")
            }
            ("get_maxes", ..) => {
                format!("cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max={MAX_LINE}")
            }
            ("get_appnum", ..) => format!("cmd=appnum rc=0 appnum={appnum}"),
            ("get_universe_size", ..) => format!("cmd=universe_size rc=0 size={size}"),
            ("get_my_kvsname", ..) => format!("cmd=my_kvsname rc=0 kvsname={:016x}", self.name),
            ("put", _, Some(key)) => {
                self.store.insert(key.to_owned(), request.get("value").unwrap_or_default().to_owned());
                "cmd=put_result rc=0".to_owned()
            }
            ("get", _, Some(key)) => match self.store.get(key) {
                Some(value) => format!("cmd=get_result rc=0 value={value}"),
                None => "cmd=get_result rc=-1 msg=key_not_found".to_owned(),
            },
            ("barrier_in", Stage::Initialised, _) => return self.enter_barrier(rank),
            ("finalize", Stage::Initialised, _) => {
                *stage = Stage::Finalized;
                "cmd=finalize_ack rc=0".to_owned()
            }
            ("carry_output", ..) => return Answer::Carry { spawned: request.number("rank").unwrap_or(0) },
            ("abort", ..) => {
                let reason =
                    request.get("reason").and_then(|text| hex::decode(text).ok()).unwrap_or_default();
                let reason = String::from_utf8_lossy(&reason).into_owned();
                return Answer::Abort { code: request.number("exitcode").unwrap_or(1), reason };
            }
            _ => return Answer::Garbled,
        })
    }

    fn enter_barrier(&mut self, rank: usize) -> Answer {
        self.ranks[rank].1 = Stage::InBarrier;
        self.in_barrier += 1;
        if self.in_barrier < self.ranks.len() {
            return Answer::Wait;
        }
        self.in_barrier = 0;
        self.ranks.iter_mut().for_each(|(_, stage)| *stage = Stage::Initialised);
        Answer::ReplyToAll("cmd=barrier_out rc=0")
    }
}
