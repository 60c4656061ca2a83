//! The steps by which a job is ended. It is told the time, and sends no signal itself.

use std::time::{Duration, Instant};

/// How long the other ranks run on after a failure. Often all fail alike, and only one says why.
pub(super) const AFTER_FAILURE: Duration = Duration::from_millis(100);
/// How long processes that the ranks started may outlive them, to finish their output.
pub(super) const AFTER_SUCCESS: Duration = Duration::from_secs(1);
/// From `SIGTERM` to `SIGKILL`, short enough that a failed job is gone within a second.
const TO_TERMINATE: Duration = Duration::from_millis(400);
/// From a user's signal to `SIGKILL`.
const TO_HANDLE_SIGNAL: Duration = Duration::from_secs(1);
/// `SIGKILL` is repeated for processes forked meanwhile, until only the unkillable can be left.
const BETWEEN_KILLS: Duration = Duration::from_millis(50);
const KILLS: u32 = 200;

/// What is to be done next, and when.
#[derive(Clone, Copy, Default)]
pub(super) struct Ending(Option<(Instant, Step)>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    Terminate,
    /// With the number of earlier rounds.
    Kill(u32),
    GiveUp,
}

impl Ending {
    pub(super) fn deadline(&self) -> Option<Instant> {
        self.0.map(|(deadline, _)| deadline)
    }

    /// Begins to end the job at `when`, unless it is ending sooner.
    pub(super) fn begin_at(&mut self, when: Instant) {
        if self.0.is_none_or(|(deadline, step)| step == Step::Terminate && when < deadline) {
            self.0 = Some((when, Step::Terminate));
        }
    }

    /// The processes have had a signal from the user, which takes the place of `SIGTERM`.
    pub(super) fn signalled(&mut self, now: Instant) {
        if self.0.is_none_or(|(_, step)| step == Step::Terminate) {
            self.0 = Some((now + TO_HANDLE_SIGNAL, Step::Kill(0)));
        }
    }

    pub(super) fn kill_at_once(&mut self, now: Instant) {
        self.0 = Some((now, Step::Kill(0)));
    }

    /// The step to take now, if one is due.
    pub(super) fn due(&mut self, now: Instant) -> Option<Step> {
        let (_, step) = self.0.filter(|&(deadline, _)| deadline <= now)?;
        self.0 = Some(match step {
            Step::Terminate => (now + TO_TERMINATE, Step::Kill(0)),
            Step::Kill(round @ ..KILLS) => (now + BETWEEN_KILLS, Step::Kill(round + 1)),
            Step::Kill(_) | Step::GiveUp => (now, Step::GiveUp),
        });
        Some(step)
    }
}
