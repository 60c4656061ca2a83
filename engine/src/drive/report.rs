//! What a rank is stuck on, for when the job runs out of time.

use std::fmt::Write as _;
use std::io::Write as _;
use std::time::Duration;

use crate::core::Driver;
use crate::engine::Engine;
use crate::lane::Lane;

/// The most lines of each sort.
const LINES: usize = 10;
/// The exit status of a job that ran out of time, as for `timeout(1)`.
const TIMED_OUT: i32 = 124;

impl Engine {
    /// What this rank waits for, what has arrived unmatched, and with whom it is out of credit.
    pub fn report(&self) -> String {
        let mut sections: Vec<_> = self.with_lane(Driver::Helper, |Lane { core, protocols, .. }| {
            protocols.all().flat_map(|protocol| protocol.report(core)).collect()
        });
        if !sections.iter().flatten().any(|line| line.starts_with("waits")) {
            sections.insert(0, vec!["waits for no message".to_owned()]);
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
