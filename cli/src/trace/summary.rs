//! The summary: who sent how much to whom, who kept whom waiting, and what no receive met.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use headway_trace::{Ending, Message, Trace};

/// The messages from one rank to another.
#[derive(Default)]
struct Pair {
    sender: u32,
    receiver: u32,
    messages: u64,
    bytes: u64,
    /// How many of the messages belong to collective operations.
    internal: u64,
    /// How many of the program's own were sent after their receive was posted, and by how long.
    late: u64,
    total_delay: u64,
    longest_delay: u64,
}

impl Pair {
    fn of(messages: &[Message]) -> Self {
        let mut pair = Self { sender: messages[0].sender, receiver: messages[0].receiver, ..Self::default() };
        for message in messages.iter().filter(|message| !is_withdrawn(message)) {
            pair.messages += 1;
            pair.internal += u64::from(message.internal);
            pair.bytes = pair.bytes.saturating_add(message.sent.map_or(0, |sent| sent.bytes));
            let delay = delay(message);
            if delay > 0 && !message.internal {
                pair.late += 1;
                pair.total_delay = pair.total_delay.saturating_add(delay);
                pair.longest_delay = pair.longest_delay.max(delay);
            }
        }
        pair
    }
}

/// How long the receive had been posted when the send began.
pub(super) fn delay(message: &Message) -> u64 {
    message.sent.zip(message.received).map_or(0, |(sent, received)| sent.time.saturating_sub(received.posted))
}

fn is_withdrawn(message: &Message) -> bool {
    message.sent.is_some_and(|sent| sent.withdrawn)
}

pub(super) struct Summary<'a> {
    pub trace: &'a Trace,
    /// The most lines in each table.
    pub top: usize,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { trace, top } = *self;
        let count =
            |wanted: fn(&Message) -> bool| trace.messages.iter().filter(|message| wanted(message)).count();
        let matched = count(|message| message.received.is_some());
        // Only a rank whose records are whole can show that it never received something.
        let is_whole = |rank| {
            let place = trace.ranks.binary_search_by_key(&rank, |known| known.rank);
            place
                .is_ok_and(|place| matches!(trace.ranks[place].ending, Ending::Finished | Ending::Unfinished))
        };
        let waiting =
            trace.messages.iter().filter(|message| message.received.is_none() && !is_withdrawn(message));
        let (unmatched, unknown): (Vec<_>, Vec<_>) = waiting.partition(|message| is_whole(message.receiver));
        write!(
            out,
            "Ranks: {}. Messages: {}, of which {matched} matched, {} unmatched",
            trace.size,
            trace.messages.len(),
            unmatched.len()
        )?;
        for (number, what) in
            [(count(is_withdrawn), "cancelled"), (unknown.len(), "sent to a rank whose trace lacks them")]
        {
            if number > 0 {
                write!(out, ", {number} {what}")?;
            }
        }
        writeln!(out)?;
        write_notes(trace, out)?;

        let same_pair = |a: &Message, b: &Message| (a.sender, a.receiver) == (b.sender, b.receiver);
        let mut pairs: Vec<Pair> = trace.messages.chunk_by(same_pair).map(Pair::of).collect();
        pairs.sort_by_key(|pair| Reverse(pair.bytes));
        let peer = |peer: u32| if peer < trace.size { peer.to_string() } else { format!("other-{peer}") };
        let heads = ["from", "to", "messages", "bytes", "in collectives"];
        table(out, "Traffic between ranks", heads, top, &pairs, |pair| {
            [
                peer(pair.sender),
                peer(pair.receiver),
                pair.messages.to_string(),
                pair.bytes.to_string(),
                pair.internal.to_string(),
            ]
        })?;

        pairs.retain(|pair| pair.late > 0);
        pairs.sort_by_key(|pair| Reverse(pair.total_delay));
        let heads = ["sender", "receiver", "messages", "total wait", "longest wait"];
        table(out, "Late senders (the receive was posted first)", heads, top, &pairs, |pair| {
            [
                peer(pair.sender),
                peer(pair.receiver),
                pair.late.to_string(),
                time(pair.total_delay),
                time(pair.longest_delay),
            ]
        })?;

        let heads = ["from", "to", "sequence", "tag", "bytes", "sent at", "communicator"];
        table(out, "Unmatched messages", heads, top, &unmatched, |message| {
            let (bytes, sent) = message.sent.map_or((0, 0), |sent| (sent.bytes, sent.time));
            let tag = if message.internal { "collective".into() } else { message.tag.to_string() };
            // Quoted, so that a name cannot pass for another line or steer the terminal.
            let name = format!("{:?}", message.communicator);
            [
                peer(message.sender),
                peer(message.receiver),
                message.sequence.to_string(),
                tag,
                bytes.to_string(),
                time(sent),
                name,
            ]
        })
    }
}

fn write_notes(trace: &Trace, out: &mut fmt::Formatter) -> fmt::Result {
    const MOST_NAMED: usize = 16;
    for (ending, note) in [
        (Ending::Unfinished, "Ranks that did not finish (killed, aborted or still running)"),
        (Ending::Stopped, "Ranks that stopped tracing early, for want of disk space"),
    ] {
        let ranks = trace.ranks.iter().filter(|rank| rank.ending == ending);
        let mut ranks: Vec<String> = ranks.map(|rank| rank.rank.to_string()).collect();
        if ranks.len() > MOST_NAMED {
            let more = ranks.split_off(MOST_NAMED).len();
            ranks.push(format!("and {more} more"));
        }
        if !ranks.is_empty() {
            writeln!(out, "{note}: {}", ranks.join(", "))?;
        }
    }
    match trace.older.first() {
        Some(first) => writeln!(
            out,
            "Files of an older job, not used: {}, from {} on",
            trace.older.len(),
            first.display()
        ),
        None => Ok(()),
    }
}

fn time(nanoseconds: u64) -> String {
    format!("{:.3?}", Duration::from_nanos(nanoseconds))
}

fn table<T, const N: usize>(
    out: &mut fmt::Formatter,
    title: &str,
    heads: [&str; N],
    top: usize,
    rows: &[T],
    cells: impl Fn(&T) -> [String; N],
) -> fmt::Result {
    if rows.is_empty() {
        return writeln!(out, "\n{title}: none");
    }
    writeln!(out, "\n{title}")?;
    out.write_str(&crate::table::render(&heads, rows.iter().take(top).map(|row| cells(row).into())))?;
    if rows.len() > top {
        writeln!(out, "  and {} more (see --top)", rows.len() - top)?;
    }
    Ok(())
}
