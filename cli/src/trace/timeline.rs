//! The timeline, in the JSON trace event format that Perfetto opens: a track for each rank, a slice for
//! each end of a message, and a flow (an arrow) from each send to its receive.

use std::io::{self, Write};

use headway_trace::{Message, Trace};
use serde::Serialize;
use serde_json::json;

use super::summary::delay;

/// An end has no length of its own, so it is drawn this long unless the next one comes sooner.
const LONGEST_SLICE_NS: u64 = 1000;
/// Room for an arrow to start strictly inside its slice, and for a gap before the next.
const SHORTEST_STEP_NS: u64 = 4;

/// One end of a message, on the track of its rank.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Mark {
    time: u64,
    is_receive: bool,
    message: usize,
    rank: u32,
    length: u64,
}

#[derive(Serialize)]
struct Event<'a> {
    ph: &'a str,
    name: &'a str,
    cat: &'a str,
    pid: u32,
    tid: u32,
    ts: f64,
    #[serde(flatten)]
    rest: Rest<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Rest<'a> {
    Slice { dur: f64, args: Details<'a> },
    Flow { id: usize, bp: &'a str },
}

#[derive(Serialize)]
struct Details<'a> {
    from: u32,
    to: u32,
    sequence: u64,
    tag: u32,
    communicator: &'a str,
    buffer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sender_late_by_us: Option<f64>,
}

pub(super) fn write(trace: &Trace, mut out: impl Write) -> io::Result<()> {
    write!(
        out,
        r#"{{"displayTimeUnit":"ns","otherData":{{"format":"headway-timeline","version":1}},"traceEvents":["#
    )?;
    let mut separator = "\n";
    for rank in trace.ranks.iter().map(|rank| rank.rank) {
        for (name, value) in [("process_name", format!("rank {rank}")), ("thread_name", "messages".into())] {
            let event = json!({"ph": "M", "name": name, "pid": rank, "tid": rank, "args": {"name": value}});
            write!(out, "{}{event}", std::mem::replace(&mut separator, ",\n"))?;
        }
    }
    for mark in marks(trace) {
        let message = &trace.messages[mark.message];
        let name = match (mark.is_receive, message.sent, message.received) {
            (true, ..) => "receive",
            (_, _, Some(_)) => "send",
            (_, Some(sent), _) if sent.withdrawn => "send (cancelled)",
            _ => "send (unmatched)",
        };
        let cat = if message.internal { "collective" } else { "message" };
        let mut emit = |ph, name, time, rest| {
            out.write_all(separator.as_bytes())?;
            let event = Event { ph, name, cat, pid: mark.rank, tid: mark.rank, ts: microseconds(time), rest };
            io::Result::Ok(serde_json::to_writer(&mut out, &event)?)
        };
        emit(
            "X",
            name,
            mark.time,
            Rest::Slice { dur: microseconds(mark.length), args: details(message, &mark) },
        )?;
        if message.sent.is_some() && message.received.is_some() {
            let phase = if mark.is_receive { "f" } else { "s" };
            emit(phase, "message", mark.time + 1, Rest::Flow { id: mark.message + 1, bp: "e" })?;
        }
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}

fn details<'a>(message: &'a Message, mark: &Mark) -> Details<'a> {
    let buffer = if mark.is_receive {
        message.received.map(|end| end.buffer)
    } else {
        message.sent.map(|end| end.buffer)
    };
    Details {
        from: message.sender,
        to: message.receiver,
        sequence: message.sequence,
        tag: message.tag,
        communicator: &message.communicator,
        buffer: format!("{:#x}", buffer.unwrap_or(0)),
        bytes: message.sent.map(|sent| sent.bytes),
        sender_late_by_us: Some(delay(message))
            .filter(|&delay| delay > 0 && mark.is_receive)
            .map(microseconds),
    }
}

/// Every end, placed so that the slices of a rank never overlap and no arrow points back in time. Perfetto
/// would tie such an arrow to the wrong slice or drop it, and the clocks of two hosts do differ.
fn marks(trace: &Trace) -> Vec<Mark> {
    let mut marks = Vec::new();
    for (index, message) in trace.messages.iter().enumerate() {
        let mark = |rank, time, is_receive| Mark {
            time,
            is_receive,
            message: index,
            rank,
            length: LONGEST_SLICE_NS,
        };
        let sent = message.sent.map(|sent| sent.time);
        marks.extend(sent.map(|time| mark(message.sender, time, false)));
        marks.extend(
            message.received.map(|end| mark(message.receiver, end.time.max(sent.unwrap_or(0)), true)),
        );
    }
    marks.sort_unstable();
    let mut sent_at = vec![0; trace.messages.len()];
    let mut last_of_rank = std::collections::HashMap::new();
    for index in 0..marks.len() {
        let Mark { mut time, is_receive, message, rank, .. } = marks[index];
        if is_receive {
            time = time.max(sent_at[message] + SHORTEST_STEP_NS);
        }
        if let Some(last) = last_of_rank.insert(rank, index) {
            let last = &mut marks[last];
            time = time.max(last.time + SHORTEST_STEP_NS);
            last.length = last.length.min(time - last.time - 1);
        }
        (marks[index].time, sent_at[message]) = (time, time);
    }
    marks
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}
