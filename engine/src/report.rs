//! What a rank is stuck on, for when the job runs out of time.

use std::fmt::Write as _;
use std::io::Write as _;
use std::time::Duration;

use crate::lane::Lane;
use crate::progress::Driver;
use crate::protocol::{Role, SendStage};
use crate::request::Stage;
use crate::{Engine, Pattern};

/// The most lines of each sort.
const LINES: usize = 10;
/// The exit status of a job that ran out of time, as for `timeout(1)`.
const TIMED_OUT: i32 = 124;

fn or_any(number: Option<u32>, name: &str) -> String {
    number.map_or_else(|| format!("any {name}"), |number| format!("{name} {number}"))
}

impl Lane {
    /// Where an operation of the space `id` with this `tag` belongs, in words.
    fn place(&mut self, id: u32, tag: Option<u32>) -> String {
        let name =
            self.core.spaces.get(id & !1).map(|space| space.name.clone()).filter(|name| !name.is_empty());
        let name =
            name.map_or_else(|| "an unnamed communicator".to_owned(), |name| name.escape_debug().to_string());
        if id & 1 == 0 {
            format!("with {} on {name}", or_any(tag, "tag"))
        } else {
            format!("in a collective on {name}")
        }
    }

    fn sections(&mut self) -> [Vec<String>; 4] {
        let contents: Vec<_> =
            self.core.spaces.iter().map(|space| (space.id, space.contents(true))).collect();
        let (mut receives, mut unmatched) = (Vec::new(), Vec::new());
        for (id, (waiting, messages)) in contents {
            for (pattern, request) in waiting {
                let what = if request.body().stage == Stage::Posted { "receive" } else { "probe a message" };
                receives.push(format!(
                    "waits to {what} from {} {}",
                    or_any(pattern.source(), "rank"),
                    self.place(id, pattern.tag())
                ));
            }
            for message in messages {
                let key = Pattern::from_bits(message.key);
                let (source, place) = (or_any(key.source(), "rank"), self.place(id, key.tag()));
                unmatched
                    .push(format!("has an unmatched message of {} bytes from {source} {place}", message.len));
            }
        }
        let operations = self.core.operations.iter().map(|(_, operation)| {
            let body = operation.request.body();
            let (verb, key, state) = match operation.role {
                Role::Send { address, stage: SendStage::Queued } => {
                    ("send to", address.key, "the peer takes no frames")
                }
                Role::Send { address, stage: SendStage::Matched } => {
                    ("send to", address.key, "it is under way")
                }
                Role::Send { address, .. } => ("send to", address.key, "no receive has matched it"),
                Role::Receive { .. } => ("receive from", body.key, "it is under way"),
            };
            (verb, operation.peer, operation.buffer.len, body.context, key as u32, state)
        });
        let operations =
            operations.collect::<Vec<_>>().into_iter().map(|(verb, peer, len, id, tag, state)| {
                format!(
                    "waits to {verb} {} {} ({len} bytes): {state}",
                    self.core.directory.name(peer),
                    self.place(id, Some(tag))
                )
            });
        let operations = operations.collect();
        let starved = self.peers_out_of_credit().into_iter().map(|peer| {
            format!(
                "is out of credit with {}, which holds too many of its messages unmatched",
                self.core.directory.name(peer)
            )
        });
        [receives, operations, unmatched, starved.collect()]
    }
}

impl Engine {
    /// What this rank waits for, what has arrived unmatched, and with whom it is out of credit.
    pub fn report(&self) -> String {
        let mut sections = self.with_lane(Driver::Helper, Lane::sections);
        if sections[0].is_empty() && sections[1].is_empty() {
            sections[0].push("waits for no message".to_owned());
        }
        let mut report = String::new();
        for lines in sections {
            let more =
                lines.len().checked_sub(LINES + 1).map(|more| format!("... and {} more like that", more + 1));
            for line in lines.into_iter().take(LINES).chain(more) {
                writeln!(report, "headway: rank {} {line}", self.rank()).expect("a string takes any text");
            }
        }
        report
    }

    /// Reports, gives the other ranks the time to do so too, and ends the job.
    pub(crate) fn time_out(&self, limit: Duration) -> ! {
        static REPORTED: std::sync::Once = std::sync::Once::new();
        // The job ends whether or not anybody can be told why.
        REPORTED.call_once(|| drop(std::io::stderr().write_all(self.report().as_bytes())));
        std::thread::sleep(Duration::from_millis(700));
        self.abort(TIMED_OUT, &format!("its time limit of {} s is up", limit.as_secs_f64()))
    }
}
