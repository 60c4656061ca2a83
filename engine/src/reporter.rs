//! What the layer above knows of a communicator's collectives, and the hang report needs.

use headway_transport::Peer;

/// It is asked in the lane, so it must not call the engine. Questions and answers are words of its own choosing.
pub trait Reporter: Send + Sync {
    /// The call whose messages have `tag`, in words.
    fn describe(&self, tag: u32) -> String;

    /// The question about each call that is under way here. Its lower half is the call's tag.
    fn unfinished(&self) -> Vec<u64>;

    /// Whom to ask `question`: each one's process, and the id that it has registered for the context.
    fn members(&self, question: u64) -> Vec<(Peer, u32)>;

    /// How far this rank has come with the call that another asks about.
    fn answer(&self, question: u64) -> u64;

    /// What the answers of the [`members`](Self::members) show, as lines that follow "rank 3".
    fn findings(&self, question: u64, answers: &[Option<u64>]) -> Vec<String>;
}
