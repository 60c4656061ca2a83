//! What a rank is stuck on, for when the job runs out of time.

use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::core::Driver;
use crate::engine::Engine;
use crate::lane::Lane;
use crate::reporter::Reporter;

/// The most lines of each sort.
const LINES: usize = 10;
/// The exit status of a job that ran out of time, as for `timeout(1)`.
const TIMED_OUT: i32 = 124;
/// The time between the turns in which ranks may call the roll.
const TURN: Duration = Duration::from_millis(10);
/// How long after the time is up a rank stops waiting for answers, and how long after it ends the job.
const GRACE: (Duration, Duration) = (Duration::from_millis(550), Duration::from_millis(700));

impl Engine {
    /// What this rank waits for, what has arrived unmatched, and with whom it is out of credit.
    pub fn report(&self) -> String {
        let lanes = self.in_each_lane(|Lane { core, protocols, .. }| {
            protocols.all().flat_map(|protocol| protocol.report(core)).collect::<Vec<_>>()
        });
        let mut sections = lanes.concat();
        if !sections.iter().flatten().any(|line| line.starts_with("waits")) {
            sections.insert(0, vec!["waits for no message".to_owned()]);
        }
        self.signed(sections)
    }

    fn in_each_lane<R>(&self, act: impl Fn(&mut Lane) -> R) -> Vec<R> {
        self.and_further().map(|engine| engine.with_lane(Driver::Helper, &act)).collect()
    }

    /// Has `reporter` speak for the collectives of `contexts` in roll calls.
    pub fn register_reporter(&self, contexts: &[u32], reporter: &Arc<dyn Reporter>) {
        self.with_lane(Driver::Starter, |lane| lane.protocols.roll_call.register(contexts, reporter));
    }

    /// Takes [that](Self::register_reporter) back.
    pub fn deregister_reporter(&self, contexts: &[u32], reporter: &Arc<dyn Reporter>) {
        self.with_lane(Driver::Starter, |lane| lane.protocols.roll_call.deregister(contexts, reporter));
    }

    /// Asks the other ranks about this one's unfinished collectives, unless one of them has asked.
    fn call_the_roll(&self) {
        self.in_each_lane(|lane| lane.protocols.roll_call.ask(&mut lane.core));
    }

    /// What the answers to [that](Self::call_the_roll) show so far.
    fn findings(&self) -> String {
        self.signed(self.in_each_lane(|lane| lane.protocols.roll_call.findings()).concat())
    }

    /// The first lines of each section, with this rank's name.
    fn signed(&self, sections: Vec<Vec<String>>) -> String {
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
        let print = |text: String| drop(std::io::stderr().write_all(text.as_bytes()));
        let start = Instant::now();
        let serve_until = |time: Duration, is_done: &dyn Fn() -> bool| {
            while start.elapsed() < time && !is_done() {
                if self.and_further().filter(|engine| engine.drive(Driver::Helper, None)).count() == 0 {
                    std::thread::sleep(TURN / 2);
                }
            }
        };
        REPORTED.call_once(|| {
            print(self.report());
            // Of any run of ranks, one has more trailing zeros than the rest. It asks first, and they need not.
            serve_until(
                TURN * (self.size().ilog2() + 1).saturating_sub(self.rank().trailing_zeros()),
                &|| false,
            );
            self.call_the_roll();
            serve_until(GRACE.0, &|| {
                !self.in_each_lane(|lane| lane.protocols.roll_call.is_answered()).contains(&false)
            });
            print(self.findings());
            serve_until(GRACE.1, &|| false);
        });
        self.abort(TIMED_OUT, &format!("its time limit of {} s is up", limit.as_secs_f64()))
    }
}
